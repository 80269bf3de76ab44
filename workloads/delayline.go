package workloads

import (
	"sync"
	"time"

	"github.com/mqbench/mqbench/internal/timer"
)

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
