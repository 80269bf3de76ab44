package core

import (
	"context"
	"errors"
	"sync"
)

// A receiver is what a consumer needs to block in Receive. The lock of its shard guards it.
type receiver struct {
	wakeup       sync.Cond
	nextWoken    *receiver
	blocked      bool            // Receive has let go of the lock to wait
	watched      <-chan struct{} // of the context whose end calls interrupt
	stopWatching func() bool
}

var errConcurrentReceive = errors.New("two goroutines are receiving from one consumer")

// Receive waits until a delivery has been dispatched, fills buf with as many as
// there are, and returns their number. Only when there are none does it return an
// error: that of ctx, ErrCancelled or ErrClosed. It allocates only when it
// blocks under another context than the last time.
func (c *Consumer) Receive(ctx context.Context, buf []Delivery) (int, error) {
	q := c.queue
	q.Lock()
	for int(c.received) == c.held.len && len(buf) > 0 {
		if err := c.wait(ctx); err != nil {
			q.Unlock()
			return 0, err
		}
	}
	n := c.take(buf)
	q.Unlock()
	return n, nil
}

// wait lets go of the lock until c is woken, unless there is a reason not to wait.
func (c *Consumer) wait(ctx context.Context) error {
	if c.receiver == nil {
		c.receiver = &receiver{wakeup: sync.Cond{L: c.queue}}
	}
	r := c.receiver
	switch {
	case c.ended != nil:
		return c.ended
	case r.blocked:
		return errConcurrentReceive
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	// A select would have all the consumers of one context fight over its channel.
	if done := ctx.Done(); done != r.watched {
		c.unwatch()
		r.watched, r.stopWatching = done, context.AfterFunc(ctx, c.interrupt)
	}
	c.waiting, r.blocked = true, true
	r.wakeup.Wait()
	r.blocked, c.queue.shard.waking = false, false
	return nil
}

func (c *Consumer) interrupt() {
	c.queue.Lock()
	c.wake()
	c.queue.Unlock()
}

func (c *Consumer) unwatch() {
	if r := c.receiver; r != nil && r.stopWatching != nil {
		r.stopWatching()
	}
}
