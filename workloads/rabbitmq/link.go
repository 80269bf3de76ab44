package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"sync"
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

// A link is a place for one connection, dialled again whenever that is lost.
type link struct {
	broker *broker
	name   string

	dialling chan struct{} // a lock on next that a context can give up on
	next     int           // the endpoint to try, counting round and round

	mu      sync.Mutex
	current *session
}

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
	e := l.broker.endpoints[l.next%len(l.broker.endpoints)]
	s, err := e.dial(ctx, l.name)
	if err != nil {
		l.next++
		return nil, err
	}
	alarms := s.conn.NotifyBlocked(make(chan amqp.Blocking, 4))
	if !l.broker.spawn(func() { l.broker.watch(s, alarms) }) {
		s.abort()
		return nil, errClosed
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current != nil && l.current.address == s.address {
		l.broker.transit.halfOpenUntil.Store(time.Now().Add(3 * e.heartbeat).UnixNano())
	}
	l.current = s
	return s, nil
}

// watch accounts for the time that alarms block a session, and ends it with the run.
func (b *broker) watch(s *session, alarms <-chan amqp.Blocking) {
	setBlocked := func(alarm amqp.Blocking) {
		switch was := s.blocked.Swap(alarm.Active); {
		case alarm.Active && !was:
			b.faults.block(time.Now(), alarm.Reason)
		case was && !alarm.Active:
			b.faults.unblock(time.Now())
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
		case <-b.running.Done():
			s.close(context.WithoutCancel(b.running))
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
}

func (l *link) attach(ctx context.Context, attach attacher) (attachment, error) {
	s, err := l.session(ctx)
	if err != nil {
		return attachment{}, err
	}
	ch, err := s.conn.Channel()
	if err != nil {
		return attachment{}, s.explain(err)
	}
	a := attachment{session: s, channel: ch, closed: ch.NotifyClose(make(chan *amqp.Error, 1))}
	if a.serve, err = attach(s, ch); err != nil {
		_ = ch.Close()
	}
	return a, s.explain(err)
}

// finish closes a channel that has been served, and returns since when and why it is of no use.
func (a attachment) finish() (time.Time, error) {
	since := time.Now()
	_ = a.channel.Close()
	reason := <-a.closed
	switch {
	case errors.Is(a.session.socket.err(), errSilent):
		since = time.Unix(0, a.session.socket.heard.Load())
	case reason == nil && a.session.socket.err() == nil:
		return since, errors.New("the broker cancelled a consumer: its queue was deleted or lost its node")
	}
	if reason == nil {
		reason = amqp.ErrClosed
	}
	return since, a.session.explain(reason)
}

// A channelUser is a producer, a consumer or the like, which needs a channel for as long as it lives.
type channelUser struct {
	lifetime context.Context // ends with the run, if not before
	attach   attacher
	// fatal, if set, hears why each channel was lost, and may say that another would fare no better.
	fatal func(error) bool
	// ended, if set, is called once the user has no channel and will get none.
	ended func()
}

// keep attaches a channel on the link, and another whenever that is lost. It returns after the first.
func (l *link) keep(ctx context.Context, u channelUser) error {
	first := make(chan error, 1)
	started := l.broker.spawn(func() {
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
			a.serve()
			since, cause := a.finish()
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
func (l *link) reattach(ctx context.Context, u channelUser, since time.Time, cause error) (a attachment, err error) {
	b := l.broker
	b.faults.lost(since, cause)
	failed := time.Now()
	err = retry(ctx, func() error {
		// A queue whose node is away cannot be declared; the others still work.
		if err := b.repair(ctx, failed); err != nil && refusal(err) == nil {
			return err
		}
		failed = time.Now()
		a, err = l.attach(ctx, u.attach)
		return err
	})
	if left := u.lifetime.Err() != nil && b.running.Err() == nil; err == nil || left {
		b.faults.restored(time.Now())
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

// A pool hands out the links of one role.
type pool struct {
	role  string
	size  int // 0: a link for each user
	links map[int]*link
}

// link returns the link of the pool's user with the given index. Links take the URLs in turn.
func (b *broker) link(p *pool, user int) *link {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p.size > 0 {
		user %= p.size
	}
	if p.links[user] == nil {
		p.links[user] = &link{broker: b, name: fmt.Sprint(b.layout.prefix, " ", p.role, " ", user), dialling: make(chan struct{}, 1), next: len(b.links)}
		b.links = append(b.links, p.links[user])
	}
	return p.links[user]
}
