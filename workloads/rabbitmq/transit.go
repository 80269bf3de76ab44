package rabbitmq

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"
)

const (
	// quietBeforePing spares a slow but steady run the cost of pings.
	quietBeforePing = 200 * time.Millisecond
	// pingTimeout is how long a ping goes unanswered on a connection that counts as silent.
	pingTimeout = time.Second
)

// transit knows whether a message may be in a socket or a buffer, where no queue
// counts it. That is ruled out by a ping on every channel, during which nothing else moves.
type transit struct {
	moves atomic.Int64 // rises with every message sent or received
	// These are in Unix nanoseconds.
	delayedUntil atomic.Int64 // until when a delayed exchange may hold a message
	// halfOpenUntil is until when a node that is up may keep a consumer that we have
	// lost or closed. Quorum queues also count the consumers of a dead node, for ever.
	halfOpenUntil atomic.Int64

	mu      sync.Mutex
	seen    int64     // moves at the last look
	seenAt  time.Time // when seen last changed
	flushed int64     // moves when the last pings that were all answered began
	pinging bool
}

// unflushed reports whether anything has moved since the last pings, and sends more once things are quiet.
func (c *client) unflushed(now time.Time) bool {
	t := &c.transit
	t.mu.Lock()
	defer t.mu.Unlock()
	moves := t.moves.Load()
	if moves != t.seen {
		t.seen, t.seenAt = moves, now
	}
	if moves != t.flushed && now.Sub(t.seenAt) >= quietBeforePing && !t.pinging {
		t.pinging = c.spawn(func() {
			var group errgroup.Group
			for _, a := range c.attached() {
				group.Go(a.ping)
			}
			err := group.Wait()
			t.mu.Lock()
			defer t.mu.Unlock()
			if t.pinging = false; err == nil {
				t.flushed = moves
			}
		})
	}
	return moves != t.flushed
}

func (c *client) attached() []*attachment {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.attachments))
}

// ping returns once the broker has read all that was written on the channel
// before, and all that the broker had written by then has arrived.
func ping(ch *amqp.Channel) error { return ch.Flow(true) }

func (a *attachment) ping() error {
	a.calling.Lock()
	defer a.calling.Unlock()
	a.pinged.Store(time.Now().UnixNano())
	defer a.pinged.Store(0)
	return ping(a.channel)
}

// reportSilence records, as the run ends, the connections that have stopped
// answering but have not yet missed enough heartbeats to be dropped.
func (c *client) reportSilence() {
	for _, a := range c.attached() {
		pinged := a.pinged.Load()
		if s := a.session; pinged != 0 && time.Since(time.Unix(0, pinged)) > pingTimeout && !s.blocked.Load() {
			cause := fmt.Errorf("%s: connection to %s went silent", s.name, s.address)
			c.faults.lost(time.Unix(0, min(pinged, s.socket.heard.Load())), cause)
			c.faults.doubt(cause.Error() + ", so the fate of its messages is unknown")
		}
	}
}

// replaceIfSilent ends a session that does not answer a ping while a new connection works.
// The run's result must not wait for the heartbeats of a connection that only watches it.
func (c *client) replaceIfSilent(s *session) {
	waiting, answered := context.WithCancel(c.running)
	defer answered()
	c.spawn(func() {
		defer answered()
		_ = s.call(ping) // an error is an answer too
	})
	ticker := time.NewTicker(pingTimeout)
	defer ticker.Stop()
	for next := slices.IndexFunc(c.endpoints, func(e endpoint) bool { return e.address == s.address }) + 1; ; next++ {
		select {
		case <-waiting.Done():
			return
		case <-ticker.C:
		}
		limited, cancel := context.WithTimeout(waiting, pingTimeout)
		other, err := c.dial(limited, c.endpoints[next%len(c.endpoints)], "check")
		cancel()
		if err != nil {
			continue
		}
		other.close(c.running)
		// A connection that is only busy has been heard from.
		if waiting.Err() == nil && time.Since(time.Unix(0, s.socket.heard.Load())) > pingTimeout/2 {
			s.socket.abort(errSilent)
		}
	}
}
