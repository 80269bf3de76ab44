package rabbitmq

import (
	"context"
	"fmt"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/workloads/target"
	"github.com/mqbench/mqbench/workloads/wire"
)

// firstLookLimit is how long a queue that held messages gets to deliver its first.
const firstLookLimit = time.Second

// A taker is a subscription to one of the user's queues.
type taker struct {
	*subscription
	target *existing

	taking context.Context // ends with Stop
	stop   context.CancelFunc
}

func (e *existing) Subscribe(ctx context.Context, queue int, options target.SubscribeOptions) (target.Subscription, error) {
	if e.replies != nil {
		e.replies.mu.Lock()
		defer e.replies.mu.Unlock()
		e.replies.options = options
		return e.replies, nil
	}
	t := &taker{subscription: &subscription{broker: e.broker, queue: queue, options: options}, target: e}
	t.taking, t.stop = context.WithCancel(e.taking)
	return t, e.broker.subscribe(ctx, t.subscription, t.attach)
}

// Stop implements target.Stoppable.
func (t *taker) Stop() { t.stop() }

func (t *taker) attach(session *session, ch *amqp.Channel) (func(), error) {
	name, awaitClose := t.broker.layout.queues[t.queue].name, closing(ch)
	t.use(session, ch)
	if t.taking.Err() == nil && t.target.unseen[t.queue].Swap(false) {
		if err := t.lookAtFirst(ch, name); err != nil {
			return nil, err
		}
	}
	if t.taking.Err() != nil {
		return awaitClose, nil
	}
	deliveries, err := consume(ch, name, t.options, nil)
	if err != nil {
		return nil, err
	}
	return func() {
		var cancelled sync.WaitGroup
		cancelled.Add(1)
		unneeded := context.AfterFunc(t.taking, func() {
			defer cancelled.Done()
			t.target.stopping.Add(1)
			t.broker.cancel(ch)
		})
		for d := range deliveries {
			t.store(&d)
		}
		if !unneeded() {
			cancelled.Wait()
			t.target.stopping.Add(-1)
			awaitClose() // it may have acknowledgements to send
		}
	}, nil
}

// lookAtFirst takes one message alone. A queue of other messages thus has only its first returned,
// and not a whole prefetch of them, each of which would be a step nearer to a delivery limit.
func (t *taker) lookAtFirst(ch *amqp.Channel, name string) error {
	deliveries, err := consume(ch, name, target.SubscribeOptions{Prefetch: 1}, nil)
	if err != nil {
		return err
	}
	var got []amqp.Delivery
	select {
	case d, open := <-deliveries:
		if open {
			got = append(got, d)
		}
	case <-time.After(firstLookLimit):
	}
	if err := ch.Cancel(consumerTag, false); err != nil {
		return err
	}
	for d := range deliveries {
		got = append(got, d)
	}
	for i := range got {
		t.store(&got[i])
	}
	return nil
}

func (t *taker) store(d *amqp.Delivery) {
	w := t.target.wire
	delivery := target.Delivery{Stamp: w.Any(markOf(d.Headers)), Tag: t.base + d.DeliveryTag, Redelivered: d.Redelivered}
	if len(d.Headers) > 1 {
		if d.Headers["x-death"] != nil {
			delivery.Via = wire.DeadLetter
		}
		if d.Headers[streamOffset] != nil {
			t.broker.faults.doubt(fmt.Sprintf("%q is a stream, which is read only from its end, and by each consumer", t.broker.layout.queues[t.queue].name))
		}
	}
	if delivery.Stamp.ID == wire.Foreign && w.Careful {
		t.target.stopTaking() // without waiting for the engine to come to it
	}
	t.push(delivery)
}

// cancel has the broker send no more to a channel's consumer.
func (c *client) cancel(ch *amqp.Channel) {
	for _, a := range c.attached() {
		if a.channel == ch {
			a.calling.Lock()
			_ = ch.Cancel(consumerTag, false) // fails only on a closed channel, which gets no more either
			a.calling.Unlock()
		}
	}
}
