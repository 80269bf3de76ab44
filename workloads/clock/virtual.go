package clock

import (
	"context"
	"errors"
	"time"

	"github.com/mqbench/mqbench/core"
)

// mostStepsAtOnce is how many steps at one instant are taken for a loop without end.
const mostStepsAtOnce = 30_000_000

// ErrStuck means that tasks kept each other busy without any time passing.
var ErrStuck = errors.New("the simulated clock cannot advance, as messages go round without taking any time: give --work or --rtt")

// Virtual is the Clock of simulated time, in which a step takes none. All of it,
// Wake included, is for one goroutine, and the same calls give the same order of steps.
// The zero value is ready to use. It is also a core.Clock.
type Virtual struct {
	now      time.Duration
	woken    []*virtualTask // in order
	taken    int            // how many of woken have stepped
	sleeping []*virtualTask // a heap by deadline
	steps    int            // since now changed
	roused   bool
}

type virtualTask struct {
	clock    *Virtual
	step     Step
	deadline time.Duration
	index    int // in the heap, or -1
	woken    bool
}

// Now implements Clock.
func (v *Virtual) Now() time.Duration { return v.now }

// NewTask implements Clock.
func (v *Virtual) NewTask(step Step) Task { return &virtualTask{clock: v, step: step, index: -1} }

// NewAlarm implements core.Clock.
func (v *Virtual) NewAlarm(ring func()) core.Alarm {
	t := &virtualTask{clock: v, index: -1}
	t.step = func() time.Duration {
		t.Stop()
		ring() // which may set the alarm again
		return t.deadline
	}
	return t
}

// Sleep implements Clock.
func (v *Virtual) Sleep(ctx context.Context, until time.Duration) error {
	const stepsBetweenChecks = 1024
	for n := 0; !v.roused && (n%stepsBetweenChecks != 0 || ctx.Err() == nil); n++ {
		t := v.next(until)
		if t == nil {
			return nil
		}
		if v.steps++; v.steps > mostStepsAtOnce {
			return ErrStuck
		}
		t.Set(t.step())
	}
	v.roused = false
	return nil
}

// next returns the task to step, and moves the time on to that. It is nil at until.
func (v *Virtual) next(until time.Duration) *virtualTask {
	if v.taken < len(v.woken) {
		t := v.woken[v.taken]
		if v.taken++; 2*v.taken >= len(v.woken) {
			v.woken, v.taken = append(v.woken[:0], v.woken[v.taken:]...), 0
		}
		t.woken = false
		return t
	}
	var t *virtualTask
	if len(v.sleeping) > 0 && v.sleeping[0].deadline < until {
		t, until = v.sleeping[0], v.sleeping[0].deadline
	}
	if until > v.now {
		v.now, v.steps = until, 0
	}
	return t
}

// Rouse implements Clock.
func (v *Virtual) Rouse() { v.roused = true }

// Stop implements Clock. Nothing runs outside Sleep.
func (v *Virtual) Stop() {}

func (t *virtualTask) Wake() {
	if !t.woken {
		t.woken = true
		t.clock.woken = append(t.clock.woken, t)
	}
}

func (t *virtualTask) Stop() { t.Set(Never) }

// Set moves t to its place in the heap. A task that waits for nothing stays there, at Never.
func (t *virtualTask) Set(deadline time.Duration) {
	v := t.clock
	t.deadline = max(deadline, v.now)
	if t.index < 0 {
		t.index, v.sleeping = len(v.sleeping), append(v.sleeping, t)
	}
	heap, i := v.sleeping, t.index
	for ; i > 0 && heap[(i-1)/2].deadline > t.deadline; i = (i - 1) / 2 {
		heap[i] = heap[(i-1)/2]
		heap[i].index = i
	}
	// Passing equal deadlines gives each task that is due its turn.
	for child := 2*i + 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].deadline < heap[child].deadline {
			child++
		}
		if heap[child].deadline > t.deadline {
			break
		}
		heap[i] = heap[child]
		heap[i].index = i
	}
	heap[i], t.index = t, i
}
