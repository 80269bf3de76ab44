package core

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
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
	// The lock of the queue's shard guards what changes. What each delivery touches
	// comes first, to span few cache lines.
	held           ring // dispatched and not settled, with consecutive tags
	room           int  // what is left of the prefetch
	queue          *queue
	previous, next *Consumer // in the queue's rotation; nil outside it
	nextWoken      *Consumer
	firstTag       uint64 // of held's first entry
	received       int    // how many of held Receive has returned
	waiting        bool   // Receive is blocked or Poll has taken all, and nobody is about to tell
	receiving      bool   // Receive has let go of the lock to wait
	closed         bool
	autoAck        bool
	active         bool // is subscribed, and not waiting to be the single active consumer
	onDelivery     func()
	wakeup         sync.Cond

	ended        error           // why nothing more is dispatched
	watched      <-chan struct{} // of the context whose end calls interrupt
	stopWatching func() bool
	skipped      skippedList
	offset       int64 // in a stream, of the next entry to be sent
}

var errConcurrentReceive = errors.New("two goroutines are receiving from one consumer")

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
	c.wakeup.L = q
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
		c.queue.shard.wake(c)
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

// Receive waits until a delivery has been dispatched, fills buf with as many as
// there are, and returns their number. Only when there are none does it return an
// error: that of ctx, ErrCancelled or ErrClosed. It allocates only when it
// blocks under another context than the last time.
func (c *Consumer) Receive(ctx context.Context, buf []Delivery) (int, error) {
	q := c.queue
	q.Lock()
	for c.received == c.held.len && len(buf) > 0 {
		if err := c.wait(ctx); err != nil {
			q.Unlock()
			return 0, err
		}
	}
	n := c.take(buf)
	q.Unlock()
	return n, nil
}

func (c *Consumer) take(buf []Delivery) int {
	n := min(len(buf), c.held.len-c.received)
	if n > 0 {
		first, second := c.held.span(c.received, n)
		tag := c.firstTag + uint64(c.received)
		deliver(buf, first, tag)
		deliver(buf[len(first):], second, tag+uint64(len(first)))
		c.received += n
		if c.autoAck {
			c.settleHeld(n, acked)
		}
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

// wait lets go of the lock until c is woken, unless there is a reason not to wait.
func (c *Consumer) wait(ctx context.Context) error {
	switch {
	case c.ended != nil:
		return c.ended
	case c.receiving:
		return errConcurrentReceive
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// A select would have all the consumers of one context fight over its channel.
	if done := ctx.Done(); done != c.watched {
		c.unwatch()
		c.watched, c.stopWatching = done, context.AfterFunc(ctx, c.interrupt)
	}
	c.waiting, c.receiving = true, true
	c.wakeup.Wait()
	c.receiving, c.queue.shard.waking = false, false
	return nil
}

func (c *Consumer) interrupt() {
	c.queue.Lock()
	c.wake()
	c.queue.Unlock()
}

func (c *Consumer) unwatch() {
	if c.stopWatching != nil {
		c.stopWatching()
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
		c.closed, c.ended, c.received = true, ErrClosed, c.held.len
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
	if c.next != nil {
		c.queue.leave(c)
	}
	c.wake()
}
