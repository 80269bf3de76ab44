package clock

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mqbench/mqbench/internal/timer"
)

// Wall is the Clock of real time. Its tasks run in parallel, and may block.
type Wall struct {
	started time.Time
	timers  timer.Factory
	roused  chan struct{}
	failed  chan error
	stopped atomic.Bool
	tasks   []*wallTask
	running sync.WaitGroup
}

// NewWall returns a clock on which each task that sleeps takes one of the timers.
func NewWall(timers timer.Factory) *Wall {
	return &Wall{started: time.Now(), timers: timers, roused: make(chan struct{}, 1), failed: make(chan error, 1)}
}

// Now implements Clock.
func (w *Wall) Now() time.Duration { return time.Since(w.started) }

// NewTask implements Clock.
func (w *Wall) NewTask(step Step) Task {
	t := &wallTask{unparked: make(chan struct{}, 1)}
	w.tasks = append(w.tasks, t)
	w.running.Go(func() { offer(w.failed, t.run(w, step)) })
	return t
}

// Sleep implements Clock.
func (w *Wall) Sleep(ctx context.Context, until time.Duration) error {
	select {
	case <-time.After(until - w.Now()):
	case <-ctx.Done():
	case <-w.roused:
	case err := <-w.failed:
		return err
	}
	return nil
}

// Rouse implements Clock.
func (w *Wall) Rouse() { offer(w.roused, struct{}{}) }

// Stop implements Clock.
func (w *Wall) Stop() {
	w.stopped.Store(true)
	for _, t := range w.tasks {
		t.Wake()
	}
	w.running.Wait()
}

func offer[T any](c chan T, value T) {
	select {
	case c <- value:
	default:
	}
}

// The states of a wallTask.
const (
	running  int32 = iota
	woken          // running, and to step once more
	parked         // waiting without a deadline
	sleeping       // on its timer
)

type wallTask struct {
	state    atomic.Int32
	unparked chan struct{}
	timer    timer.Timer // made for the first sleep
}

func (t *wallTask) run(w *Wall, step Step) (err error) {
	for next := Never; ; next = step() {
		switch {
		case next >= Never:
			if t.state.CompareAndSwap(running, parked) {
				<-t.unparked
			}
		case next > Again:
			if t.timer == nil {
				if t.timer, err = w.timers(); err != nil {
					return err
				}
				defer t.timer.Close()
			}
			if t.state.CompareAndSwap(running, sleeping) {
				t.timer.SleepUntil(w.started.Add(next))
			}
		}
		if t.state.Load() != running {
			t.state.Store(running)
		}
		if w.stopped.Load() {
			return nil
		}
	}
}

func (t *wallTask) Wake() {
	if t.state.Load() == woken {
		return
	}
	switch t.state.Swap(woken) {
	case parked:
		t.unparked <- struct{}{}
	case sleeping:
		t.timer.Wake()
	}
}
