package workloads

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/mqbench/mqbench/internal/timer"
	"github.com/mqbench/mqbench/workloads/target"
)

// A link is a Subscription that is a round trip away: deliveries take half of
// it to come, and acknowledgements half to go back.
type link struct {
	far        target.Subscription
	deliveries *delayLine[target.Delivery]
	acks       *delayLine[uint64]
}

// newLink returns a link whose delays last until simulating ends.
func newLink(simulating context.Context, far target.Subscription, rtt time.Duration, timers timer.Factory) (*link, error) {
	inbound, err := timers(simulating)
	if err != nil {
		return nil, err
	}
	outbound, err := timers(simulating)
	if err != nil {
		inbound.Close()
		return nil, err
	}
	return &link{far, newDelayLine[target.Delivery](rtt/2, inbound), newDelayLine[uint64](rtt-rtt/2, outbound)}, nil
}

// carryDeliveries runs until ctx ends.
func (l *link) carryDeliveries(ctx context.Context) error {
	defer l.deliveries.close()
	buf := make([]target.Delivery, linkBatch)
	for {
		n, err := l.far.Receive(ctx, buf)
		l.deliveries.put(buf[:n])
		if err != nil {
			return unlessEnded(ctx, err)
		}
	}
}

// carryAcks runs until hangUp.
func (l *link) carryAcks(ctx context.Context, multiple bool) error {
	defer l.acks.sleeper.Close()
	tags := make([]uint64, linkBatch)
	for n := l.acks.take(tags); n > 0; n = l.acks.take(tags) {
		if err := l.far.Ack(tags[:n], multiple); err != nil {
			return unlessEnded(ctx, err)
		}
	}
	return nil
}

// hangUp is for the consumer to call when it has ended.
func (l *link) hangUp() {
	l.acks.close()
	l.deliveries.sleeper.Close()
}

// Receive ends when carryDeliveries has, which follows the same context.
func (l *link) Receive(_ context.Context, buf []target.Delivery) (int, error) {
	if n := l.deliveries.take(buf); n > 0 {
		return n, nil
	}
	return 0, io.EOF
}

func (l *link) Ack(tags []uint64, _ bool) error {
	l.acks.put(tags)
	return nil
}

const linkBatch = 64

// A delayLine hands items from one goroutine to another, each a fixed time later.
type delayLine[T any] struct {
	delay   time.Duration
	sleeper timer.Timer
	base    time.Time

	mu       sync.Mutex
	nonEmpty sync.Cond
	incoming []delayed[T]
	closed   bool

	// The taker owns these. It swaps them for incoming when it has taken all.
	outgoing []delayed[T]
	taken    int
}

type delayed[T any] struct {
	item T
	due  time.Duration
}

func newDelayLine[T any](delay time.Duration, sleeper timer.Timer) *delayLine[T] {
	d := &delayLine[T]{delay: delay, sleeper: sleeper, base: time.Now()}
	d.nonEmpty.L = &d.mu
	return d
}

func (d *delayLine[T]) put(items []T) {
	due := time.Since(d.base) + d.delay
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, item := range items {
		d.incoming = append(d.incoming, delayed[T]{item, due})
	}
	d.nonEmpty.Signal()
}

func (d *delayLine[T]) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	d.nonEmpty.Signal()
}

// take waits for items to be due and moves them to buf. It returns 0 once the line is closed and empty.
func (d *delayLine[T]) take(buf []T) (n int) {
	if d.taken == len(d.outgoing) {
		d.mu.Lock()
		for len(d.incoming) == 0 && !d.closed {
			d.nonEmpty.Wait()
		}
		d.incoming, d.outgoing, d.taken = d.outgoing[:0], d.incoming, 0
		d.mu.Unlock()
	}
	waiting := d.outgoing[d.taken:]
	if len(waiting) == 0 {
		return 0
	}
	now := never
	if d.sleeper.SleepUntil(d.base.Add(waiting[0].due)) {
		now = time.Since(d.base)
	}
	for ; n < min(len(buf), len(waiting)) && waiting[n].due <= now; n++ {
		buf[n] = waiting[n].item
	}
	d.taken += n
	return n
}
