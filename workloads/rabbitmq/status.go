package rabbitmq

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/mqbench/mqbench/workloads/target"
)

// quietBeforeSweep spares a slow but steady run the cost of sweeps.
const quietBeforeSweep = 200 * time.Millisecond

// transit knows whether a message may be in a socket or a buffer, where no
// queue counts it. That is ruled out by a sweep: a round trip on every
// connection, during which nothing else moves.
type transit struct {
	moves     atomic.Int64 // rises with every message sent or received
	heldUntil atomic.Int64 // until when a delayed exchange may hold one, in Unix nanoseconds
	// halfOpenUntil is until when a node that is up may keep a connection that we
	// have lost. Quorum queues also count the consumers of a dead node, for ever.
	halfOpenUntil atomic.Int64

	mu       sync.Mutex // held during a poll of the broker
	seen     int64      // moves at the last poll
	seenAt   time.Time  // when seen last changed
	swept    atomic.Int64
	sweeping atomic.Bool
}

func (b *broker) Status(ctx context.Context) (target.Status, error) {
	var status target.Status
	err := b.await(ctx, func() (err error) {
		b.transit.mu.Lock()
		defer b.transit.mu.Unlock()
		status, err = b.poll(ctx)
		return err
	})
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return target.Status{}, plainError{"it does not answer, or the node of a queue is down", err}
	case err != nil:
		return target.Status{}, err
	}
	return status, nil
}

func (b *broker) poll(ctx context.Context) (target.Status, error) {
	s := b.control.live()
	if s == nil {
		return target.Status{}, errors.New("the broker is away")
	}
	began, queues := time.Now(), b.layout.queues
	ready := make([]int, len(queues))
	var consumers atomic.Int64
	err := s.callEach(ctx, len(queues), func(ch *amqp.Channel, i int) error {
		state, err := queues[i].inspect(ch)
		ready[i] = state.Messages
		if queues[i].kind != stream {
			consumers.Add(int64(state.Consumers))
		}
		return err
	})
	if missing(err) {
		_ = b.repair(b.running, began) // the next poll tells whether it worked
	}
	if err != nil {
		return target.Status{}, err
	}

	sink := len(queues) - 1
	status := target.Status{Ready: ready[:sink]}
	b.mu.Lock()
	publishers := b.publishers
	b.mu.Unlock()
	subscriptions := b.liveSubscriptions()
	// A stream's length says nothing of what waits in it; its slowest consumer's lag does.
	length := slices.Clone(ready)
	for i, q := range queues {
		if q.kind == stream {
			ready[i] = 0
		}
	}
	expected, leaving := 1, false // the sink has one consumer
	for _, s := range subscriptions {
		if s.lifetime.Err() != nil {
			leaving = true
			continue
		}
		unacked, offset := s.progress()
		status.Unacked += unacked
		if queues[s.queue].kind == stream {
			ready[s.queue] = max(ready[s.queue], length[s.queue]-int(offset))
		} else {
			expected++
		}
	}
	status.InTransit = b.unswept(began) || ready[sink] > 0 || leaving || b.faults.ongoing() ||
		// A consumer beyond ours and the sink's has left or lost its connection, and still holds its deliveries.
		int(consumers.Load()) > expected && began.UnixNano() < b.transit.halfOpenUntil.Load() ||
		began.UnixNano() < b.transit.heldUntil.Load() ||
		slices.ContainsFunc(publishers, func(p *publisher) bool { return p.unconfirmed.Load() > 0 })
	return status, nil
}

// unswept reports whether anything has moved since the last sweep began, and
// starts another once things are quiet.
func (b *broker) unswept(now time.Time) bool {
	t := &b.transit
	moves := t.moves.Load()
	if moves != t.seen {
		t.seen, t.seenAt = moves, now
	}
	if moves == t.swept.Load() {
		return false
	}
	if now.Sub(t.seenAt) >= quietBeforeSweep && t.sweeping.CompareAndSwap(false, true) {
		b.spawn(func() {
			defer t.sweeping.Store(false)
			var group errgroup.Group
			for _, s := range b.sessions() {
				group.Go(s.ping)
			}
			if group.Wait() == nil {
				t.swept.Store(moves)
			}
		})
	}
	return true
}
