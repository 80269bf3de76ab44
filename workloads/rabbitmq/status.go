package rabbitmq

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/workloads/target"
)

func (b *broker) Status(ctx context.Context) (target.Status, error) {
	var status target.Status
	err := b.await(ctx, func() (err error) {
		b.polling.Lock()
		defer b.polling.Unlock()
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
	ready, sink := make([]int, len(queues)), len(queues)-1
	var consumers atomic.Int64
	slow := time.AfterFunc(pingTimeout/2, func() { b.spawn(func() { b.replaceIfSilent(s) }) })
	defer slow.Stop()
	err := s.callEach(ctx, len(queues), func(ch *amqp.Channel, i int) error {
		state, err := queues[i].inspect(ch)
		ready[i] = state.Messages
		if queues[i].kind != stream && (i < sink || b.layout.discards) {
			consumers.Add(int64(state.Consumers))
		}
		return err
	})
	if missing(err) {
		_ = b.redeclare(b.running, began) // the next poll tells whether it worked
	}
	if err != nil {
		return target.Status{}, err
	}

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
	expected, leaving := 0, false
	if b.layout.discards { // else nothing that the audit awaits goes to the sink
		expected++
	}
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
	status.InTransit = b.unflushed(began) || ready[sink] > 0 || leaving || b.faults.ongoing() ||
		// A consumer beyond ours and the sink's has left or lost its connection, and still holds its deliveries.
		int(consumers.Load()) > expected && began.UnixNano() < b.transit.halfOpenUntil.Load() ||
		began.UnixNano() < b.transit.delayedUntil.Load() ||
		slices.ContainsFunc(publishers, func(p *publisher) bool { return p.unconfirmed.Load() > 0 })
	return status, nil
}
