package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// The pause between attempts to reconnect doubles from firstRetry to lastRetry.
	firstRetry = 20 * time.Millisecond
	lastRetry  = 250 * time.Millisecond
	// firstAttachTimeout is how long a new producer or consumer waits for a broker that is away.
	firstAttachTimeout = 10 * time.Second
)

// A link keeps one connection up: it dials again whenever the connection is lost.
type link struct {
	client *client
	name   string // its role and number

	dialling chan struct{} // a lock on next that a context can give up on
	next     int           // the endpoint to try, counting round and round

	mu      sync.Mutex
	current *session
}

func (l *link) endpoint() endpoint { return l.client.endpoints[l.next%len(l.client.endpoints)] }

// live returns the link's session, or nil if it has none that works.
func (l *link) live() *session {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil || l.current.conn.IsClosed() || l.current.socket.err() != nil {
		return nil
	}
	return l.current
}

// session returns a working session. After a failed dial the next call tries the next URL.
func (l *link) session(ctx context.Context) (*session, error) {
	select {
	case l.dialling <- struct{}{}:
		defer func() { <-l.dialling }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if s := l.live(); s != nil {
		return s, nil
	}
	if l.current != nil && errors.Is(l.current.socket.err(), errSilent) && l.endpoint().address == l.current.address {
		l.next++ // a frozen node would keep the next dial waiting too
	}
	s, err := l.client.dial(ctx, l.endpoint(), l.name)
	if err != nil {
		l.next++
		return nil, err
	}
	alarms := s.conn.NotifyBlocked(make(chan amqp.Blocking, 4))
	if !l.client.spawn(func() { l.client.watch(s, alarms) }) {
		s.abort()
		return nil, errClosed
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != nil && l.current.address == s.address {
		l.client.expectHalfOpen(s)
	}
	l.current = s
	return s, nil
}

// expectHalfOpen notes that the broker may keep a lost consumer until it has missed the session's heartbeats.
func (c *client) expectHalfOpen(s *session) {
	c.transit.halfOpenUntil.Store(time.Now().Add(3 * max(s.conn.Config.Heartbeat, time.Second)).UnixNano())
}

// watch accounts for the time that alarms block a session, and ends it with the run.
func (c *client) watch(s *session, alarms <-chan amqp.Blocking) {
	setBlocked := func(alarm amqp.Blocking) {
		switch was := s.blocked.Swap(alarm.Active); {
		case alarm.Active && !was:
			c.faults.block(time.Now(), alarm.Reason)
		case was && !alarm.Active:
			c.faults.unblock(time.Now())
		}
	}
	defer setBlocked(amqp.Blocking{})
	for {
		select {
		case alarm, open := <-alarms:
			if !open {
				s.abort()
				return
			}
			setBlocked(alarm)
		case <-c.running.Done():
			s.close(context.WithoutCancel(c.running))
			return
		}
	}
}

// An attacher sets a new channel to work. It returns serve, which runs until
// that channel is of no more use.
type attacher func(*session, *amqp.Channel) (serve func(), err error)

// An attachment is a channel at work.
type attachment struct {
	session *session
	channel *amqp.Channel
	closed  <-chan *amqp.Error
	serve   func()

	calling sync.Mutex   // the library would mix up the answers to two calls
	pinged  atomic.Int64 // when the ping that awaits its answer began, in Unix nanoseconds
}

func (l *link) attach(ctx context.Context, attach attacher) (*attachment, error) {
	s, err := l.session(ctx)
	if err != nil {
		return nil, err
	}
	ch, err := s.channel()
	if err != nil {
		return nil, err
	}
	a := &attachment{session: s, channel: ch, closed: ch.NotifyClose(make(chan *amqp.Error, 1))}
	if a.serve, err = attach(s, ch); err != nil {
		a.close()
		return nil, s.explain(err)
	}
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	l.client.attachments[a] = true
	return a, nil
}

func (a *attachment) close() {
	a.calling.Lock()
	defer a.calling.Unlock()
	_ = a.channel.Close() // it is of no more use either way
}

// serve runs an attachment until its channel is lost or lifetime ends, and returns since when and why.
func (c *client) serve(lifetime context.Context, a *attachment) (since time.Time, cause error) {
	stop := context.AfterFunc(lifetime, func() {
		if c.running.Err() == nil { // else the whole connection is closing
			a.close()
		}
	})
	a.serve()
	stop()
	since = time.Now()
	a.close()
	s, reason := a.session, <-a.closed
	if lifetime.Err() != nil { // the broker requeues a moment after it has confirmed the close
		c.expectHalfOpen(s)
		c.transit.moves.Add(1)
	}
	c.mu.Lock()
	delete(c.attachments, a)
	c.mu.Unlock()

	switch {
	case errors.Is(s.socket.err(), errSilent):
		since, cause = time.Unix(0, s.socket.heard.Load()), s.explain(amqp.ErrClosed)
	case s.conn.IsClosed() || s.socket.err() != nil:
		cause = s.explain(cmp.Or(reason, amqp.ErrClosed))
	case reason == nil:
		cause = fmt.Errorf("%s cancelled a consumer: its queue was deleted or lost its node", s.address)
	default:
		cause = fmt.Errorf("%s closed a channel: %w", s.address, plain(reason))
	}
	return since, fmt.Errorf("%s: %w", s.name, cause)
}

// A channelUser is a producer, a consumer or the like, which needs a channel for as long as it lives.
type channelUser struct {
	lifetime context.Context // ends with the run, if not before
	attach   attacher
	// fatal, if set, is told why each channel was lost, and may say that another would fare no better.
	fatal func(error) bool
	// ended, if set, is called once the user has no channel and will get none.
	ended func()
}

// keep attaches a channel on the link, and another whenever that is lost. It returns after the first.
func (l *link) keep(ctx context.Context, u channelUser) error {
	first := make(chan error, 1)
	started := l.client.spawn(func() {
		if u.ended != nil {
			defer u.ended()
		}
		limited, cancel := context.WithTimeout(u.lifetime, firstAttachTimeout)
		a, err := l.attach(limited, u.attach)
		if err != nil && !permanent(err) {
			a, err = l.reattach(limited, u, time.Now(), err)
		}
		cancel()
		first <- err
		for err == nil {
			since, cause := l.client.serve(u.lifetime, a)
			if u.lifetime.Err() != nil || u.fatal != nil && u.fatal(cause) {
				return
			}
			a, err = l.reattach(u.lifetime, u, since, cause)
		}
	})
	if !started {
		return errClosed
	}
	select {
	case err := <-first:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// reattach records an outage, and tries to end it until ctx ends.
func (l *link) reattach(ctx context.Context, u channelUser, since time.Time, cause error) (a *attachment, err error) {
	c := l.client
	c.faults.lost(since, cause)
	failed := time.Now()
	err = retry(ctx, func() error {
		if c.repair != nil {
			// A queue whose node is away cannot be declared; the others still work.
			if err := c.repair(ctx, failed); err != nil && refusal(err) == nil {
				return err
			}
		}
		failed = time.Now()
		a, err = l.attach(ctx, u.attach)
		return err
	})
	if left := u.lifetime.Err() != nil && c.running.Err() == nil; err == nil || left {
		c.faults.restored(time.Now())
	}
	return a, err
}

// retry calls try until it succeeds. If ctx ends first, it returns the last
// error that is not merely that ending.
func retry(ctx context.Context, try func() error) error {
	var last error
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		err := try()
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return last
		case <-time.After(pause):
		}
	}
}

// permanent reports whether err is a refusal or a limit that waiting will not lift.
func permanent(err error) bool {
	if refused := refusal(err); refused != nil {
		return refused.Code != amqp.ConnectionForced && refused.Code != amqp.InternalError && refused.Code != amqp.NotFound
	}
	return errors.Is(err, amqp.ErrChannelMax) || errors.Is(err, syscall.EMFILE)
}

// closing returns a function that waits until a channel has closed.
func closing(ch *amqp.Channel) (wait func()) {
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	return func() { <-closed } //nolint:errcheck // the link reports the cause
}
