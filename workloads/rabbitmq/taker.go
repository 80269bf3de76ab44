package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/workloads/target"
	"github.com/mqbench/mqbench/workloads/wire"
)

// A taker is a subscription to one of the user's queues.
type taker struct {
	*subscription
	target *existing
	marks  wire.Reader
	// closed tells why the latest channel was.
	closed <-chan *amqp.Error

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
	looks := e.unseen[queue].Load()
	t := &taker{subscription: &subscription{broker: e.broker, queue: queue, options: options}, target: e, marks: e.wire.Reader()}
	t.taking, t.stop = context.WithCancel(e.taking)
	err := e.broker.subscribe(ctx, t.subscription, t.attach)
	if looks && !e.unseen[queue].Load() && refusal(err) != nil {
		return e.Subscribe(ctx, queue, options) // streams, and quorum queues with a single active consumer, allow no look
	}
	return t, err
}

func (t *taker) name() string { return t.broker.layout.queues[t.queue].name }

// Stop implements target.Stoppable.
func (t *taker) Stop() { t.stop() }

func (t *taker) attach(session *session, ch *amqp.Channel) (func(), error) {
	if t.target.wire.Careful && t.metUnreadable() {
		t.deliver(target.Delivery{Stamp: target.Stamp{ID: wire.Foreign}, Tag: t.last})
	}
	t.closed = ch.NotifyClose(make(chan *amqp.Error, 1))
	awaitClose := closing(ch)
	t.use(session, ch)
	// The first message is taken alone, and not by a consumer. A queue of other messages thus has only that one
	// returned, a step nearer to a delivery limit, and is not deleted for having lost its last consumer.
	if t.taking.Err() == nil && t.target.unseen[t.queue].Swap(false) {
		if d, got, err := ch.Get(t.name(), false); err != nil {
			return nil, err
		} else if got {
			t.store(arrivalOf(&d))
		}
	}
	if t.taking.Err() != nil {
		return awaitClose, nil
	}
	tag, awaitLast, err := t.listen(session, ch, t.name(), t.store)
	if err != nil {
		return nil, err
	}
	return func() {
		var cancelled sync.WaitGroup
		cancelled.Add(1)
		unneeded := context.AfterFunc(t.taking, func() {
			defer cancelled.Done()
			t.target.stopping.Add(1)
			t.broker.cancel(ch, tag)
		})
		awaitLast()
		if !unneeded() {
			cancelled.Wait()
			t.target.stopping.Add(-1)
			awaitClose() // it may have acknowledgements to send
		}
	}, nil
}

// metUnreadable reports whether the library closed the last connection over a frame, such as one with very many headers.
// That message has been returned, and must not be once more.
func (t *taker) metUnreadable() bool {
	select {
	case reason := <-t.closed:
		return reason != nil && !reason.Server && reason.Code == amqp.FrameError && errors.Is(t.socket.err(), net.ErrClosed)
	default:
		return false
	}
}

func (t *taker) store(a arrival) {
	d := target.Delivery{Stamp: t.marks.Stamp(a.mark), Tag: t.base + a.tag, Redelivered: a.redelivered}
	if a.dead {
		d.Via = wire.DeadLetter
	}
	if a.ofAStream {
		t.broker.faults.doubt(fmt.Sprintf("%q is a stream, which is read only from its end, and by each consumer", t.name()))
	}
	if a.returns > 0 && t.mustStay(&d) && t.target.taking.Err() == nil {
		t.broker.faults.warn(fmt.Sprintf("the foreign message in %q has now been returned %d times, and a quorum queue drops "+
			"or dead-letters one that passes its delivery limit, which is 20 by default", t.name(), a.returns+1))
	}
	t.deliver(d)
}

func (t *taker) mustStay(d *target.Delivery) bool {
	return d.Stamp.ID == wire.Foreign && t.target.wire.Careful
}

// deliver stops every consumer at a message that must stay, without waiting for the engine to come to it.
// After Close nobody would, and the next consumer meets it instead.
func (t *taker) deliver(d target.Delivery) {
	if t.push(d); t.mustStay(&d) && t.lifetime.Err() == nil {
		t.target.stopTaking()
	}
}

// cancel has the broker send no more to a channel's consumer.
func (c *client) cancel(ch *amqp.Channel, tag string) {
	for _, a := range c.attached() {
		if a.channel == ch {
			a.calling.Lock()
			_ = ch.Cancel(tag, false) // fails only on a closed channel, which gets no more either
			a.calling.Unlock()
		}
	}
}
