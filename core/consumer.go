package core

import (
	"cmp"
	"math"
)

// MaxPrefetch is the greatest prefetch that AMQP can ask for.
const MaxPrefetch = math.MaxUint16

// ConsumeOptions configure a Consumer.
type ConsumeOptions struct {
	// Prefetch is the most deliveries that may be dispatched and not yet settled.
	// Zero means no limit, except as [Limits.Prefetch] says. A stream refuses it.
	Prefetch int
	// AutoAck settles each delivery as Receive returns it. Prefetch is then ignored.
	// A stream refuses it.
	AutoAck bool
	// FromFirst starts a consumer of a stream at the oldest message kept, and not at the
	// next to arrive. Other queues refuse it.
	FromFirst bool
	// OnDelivery, if set, is for a consumer that uses Poll in place of Receive. It is called
	// when a delivery is dispatched, and then not again until Poll has taken all. The
	// queue is locked meanwhile, so it must be brief and must not call the broker.
	OnDelivery func()
}

// A Delivery is one copy of a message, as a consumer gets it.
type Delivery struct {
	Message     *Message
	ID          ID
	Tag         uint64
	Redelivered bool
}

// A Consumer is a subscription to a queue, on a channel of its own: its tags count
// from 1. One goroutine at a time may call Receive; any may call the other methods.
type Consumer struct {
	// The lock of the queue's shard guards what changes. All that a delivery touches,
	// up to the first of slots, lies in one cacheLine.
	queue      *queue
	next       *Consumer // in the queue's rotation; nil outside it
	room       int       // what is left of the prefetch
	held       ring      // dispatched and not settled, with consecutive tags
	firstTag   uint64    // of held's first entry
	onDelivery func()
	received   int32 // how many of held Receive has returned
	waiting    bool  // Receive is blocked or Poll has taken all, and nobody is about to tell
	active     bool  // is subscribed, and not waiting to be the single active consumer
	closed     bool
	autoAck    bool
	slots      [2]entry // held's, until it needs more

	skipped  skippedList
	receiver *receiver // made on first use
	ended    error     // why nothing more is dispatched
	offset   int64     // in a stream, of the next entry to be sent
	_        [24]byte  // rounds the size up to where the allocator aligns it to cacheLine
}

// Consume subscribes to a queue. The consumer joins the end of its rotation.
func (b *Broker) Consume(queue string, options ConsumeOptions) (*Consumer, error) {
	if options.Prefetch < 0 || options.Prefetch > MaxPrefetch {
		return nil, invalid("prefetch must be from 0 to %d, not %d", MaxPrefetch, options.Prefetch)
	}
	q := b.queue(queue)
	if q == nil {
		return nil, noQueue(queue)
	}
	if err := q.checkConsumer(options); err != nil {
		return nil, err
	}
	c := &Consumer{queue: q, autoAck: options.AutoAck, firstTag: 1}
	c.onDelivery, c.waiting = options.OnDelivery, options.OnDelivery != nil
	c.held.slots = c.slots[:]
	q.Lock()
	defer q.Unlock()
	switch {
	case b.closed.Load():
		return nil, ErrClosed
	case q.stopped:
		return nil, noQueue(queue)
	}
	c.room = cmp.Or(q.limits.Prefetch(options.Prefetch, options.AutoAck), math.MaxInt)
	if c.offset = q.endOffset(); options.FromFirst {
		c.offset = q.taken
	}
	q.subscribe(c)
	return c, nil
}

// give dispatches e to c.
func (c *Consumer) give(e entry) {
	c.held.push(e)
	c.took(1)
}

// took accounts for n entries added to held.
func (c *Consumer) took(n int) {
	c.room -= n
	c.queue.unacked += n
	c.wake()
}

// wake calls OnDelivery, or has a blocked Receive woken once the shard is unlocked.
func (c *Consumer) wake() {
	if !c.waiting {
		return
	}
	c.waiting = false
	if c.onDelivery != nil {
		c.onDelivery()
	} else {
		c.queue.shard.wake(c.receiver)
	}
}

// Poll is Receive that does not wait. It returns 0 if nothing has been dispatched.
// If it fills buf there may be more, and OnDelivery does not tell of those.
func (c *Consumer) Poll(buf []Delivery) int {
	q := c.queue
	q.Lock()
	n := c.take(buf)
	c.waiting = c.onDelivery != nil && n < len(buf)
	q.Unlock()
	return n
}

func (c *Consumer) take(buf []Delivery) int {
	received := int(c.received)
	n := min(len(buf), c.held.len-received)
	if n == 0 {
		return 0
	}
	first, second := c.held.span(received, n)
	tag := c.firstTag + uint64(received)
	if deliver(buf, first, tag); len(second) > 0 {
		deliver(buf[len(first):], second, tag+uint64(len(first)))
	}
	c.received += int32(n)
	if c.autoAck {
		c.settleHeld(n, acked)
	}
	return n
}

func deliver(buf []Delivery, entries []entry, firstTag uint64) {
	buf = buf[:len(entries)]
	for i := range entries {
		e, d := &entries[i], &buf[i]
		d.Message, d.ID, d.Tag, d.Redelivered = e.Message, e.ID, firstTag+uint64(i), e.ordinal&redelivered != 0
	}
}

// Cancel ends the subscription. What has been dispatched can still be received and
// settled. An auto-delete queue goes with its last consumer.
func (c *Consumer) Cancel() { c.finish(false) }

// Close cancels c and requeues all that it has not settled, received or not. On a quorum
// queue that counts towards the delivery limit of each.
func (c *Consumer) Close() { c.finish(true) }

func (c *Consumer) finish(closing bool) {
	q := c.queue
	q.Lock()
	subscribed := c.ended == nil
	if subscribed {
		q.unsubscribe(c)
		c.end(ErrCancelled)
	}
	if closing {
		c.closed, c.ended, c.received = true, ErrClosed, int32(c.held.len)
		c.settleAll(abandoned)
		c.held = ring{}
	}
	c.refill()
	q.Unlock()
	if subscribed && q.declared.AutoDelete {
		q.broker.removeIfUnused(q)
	}
}

func (c *Consumer) end(reason error) {
	c.ended, c.active = reason, false
	c.unwatch()
	c.wake()
}
