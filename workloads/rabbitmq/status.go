package rabbitmq

import (
	"context"
	"errors"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/target"
)

func (b *broker) Status(ctx context.Context) (target.Status, error) { return b.status(ctx, b.poll) }

func (b *broker) status(ctx context.Context, poll func(context.Context) (target.Status, error)) (target.Status, error) {
	var status target.Status
	err := b.await(ctx, func() (err error) {
		b.polling.Lock()
		defer b.polling.Unlock()
		status, err = poll(ctx)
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

// ask makes n calls on the control connection, and fails at once if that is down.
func (b *broker) ask(ctx context.Context, n int, use func(ch *amqp.Channel, i int) error) error {
	s := b.control.live()
	if s == nil {
		return errors.New("the broker is away")
	}
	slow := time.AfterFunc(pingTimeout/2, func() { b.spawn(func() { b.replaceIfSilent(s) }) })
	defer slow.Stop()
	return s.callEach(ctx, n, use)
}

func (b *broker) poll(ctx context.Context) (target.Status, error) {
	began, states := time.Now(), make([]amqp.Queue, len(b.layout.queues))
	err := b.ask(ctx, len(states), func(ch *amqp.Channel, i int) (err error) {
		states[i], err = b.layout.queues[i].inspect(ch)
		return err
	})
	if missing(err) {
		_ = b.redeclare(b.running, began) // the next poll tells whether it worked
	}
	if err != nil {
		return target.Status{}, err
	}

	sink := states[len(states)-1]
	status, strangers := b.tally(states[:len(states)-1])
	if b.layout.discards { // else nothing that the audit awaits goes to the sink
		strangers += sink.Consumers - 1
	}
	status.InTransit = b.unsettled(began) || status.InTransit || sink.Messages > 0 ||
		strangers > 0 && began.UnixNano() < b.transit.halfOpenUntil.Load() || began.UnixNano() < b.transit.delayedUntil.Load()
	return status, nil
}

// unsettled reports whether a message may be on its way, held up or unconfirmed.
func (b *broker) unsettled(now time.Time) bool {
	b.mu.Lock()
	publishers := b.publishers
	b.mu.Unlock()
	return b.unflushed(now) || b.faults.ongoing() ||
		slices.ContainsFunc(publishers, func(p *publisher) bool { return p.unconfirmed.Load() > 0 })
}

// tally joins the broker's counts with the subscriptions'. strangers is how many more consumers
// the broker counts than there are: those have left or lost their connection, and still hold deliveries.
func (b *broker) tally(states []amqp.Queue) (status target.Status, strangers int) {
	status.Ready = make([]int, len(states))
	for i, state := range states {
		if b.layout.queues[i].kind != core.Stream {
			status.Ready[i] = state.Messages
			strangers += state.Consumers
		}
	}
	slowest := map[int]int{} // the lowest offset in each stream
	for _, s := range b.liveSubscriptions() {
		if s.lifetime.Err() != nil {
			status.InTransit = true
			continue
		}
		unacked, offset := s.progress()
		status.Unacked += unacked
		if b.layout.queues[s.queue].kind != core.Stream {
			strangers--
			continue
		}
		if lowest, seen := slowest[s.queue]; !seen || offset < lowest {
			slowest[s.queue] = offset
		}
		// The broker's count leaves out what retention has removed, and before 4.0 it is late.
		states[s.queue].Messages = max(states[s.queue].Messages, offset)
	}
	for queue, offset := range slowest {
		status.Ready[queue] = states[queue].Messages - offset
	}
	return status, strangers
}
