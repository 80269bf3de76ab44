package engine

import (
	"sort"
	"time"

	"github.com/mqbench/mqbench/workloads/clock"
	"github.com/mqbench/mqbench/workloads/job"
)

const never = clock.Never

// A timed run ends within 20 s of its window: at most drainLimit, then closeLimit.
const (
	drainLimit = 9 * time.Second
	closeLimit = 7 * time.Second
	// hurriedDrain is the drain after an interrupt.
	hurriedDrain = 2 * time.Second
	// stallLimit is how long a run with no fixed end waits for any sign of life.
	stallLimit = 15 * time.Second
)

// A timeline divides a run, on the run's clock. It is replaced, never changed.
type timeline struct {
	start    time.Duration // of the load
	from, to time.Duration // the measured window
	// graceEnd is when producers give up and consumers stop simulating.
	graceEnd time.Duration
	// oldest is the earliest scheduled time whose latency counts. Without a
	// warm-up it is before the start, so that a backlog counts.
	oldest time.Duration
	steps  []time.Duration // as job.Job.Steps
}

// notStarted is the timeline during set-up.
var notStarted = timeline{start: never, from: never, to: never, graceEnd: never, oldest: never}

func newTimeline(j *job.Job, start time.Duration) *timeline {
	t := &timeline{start: start, from: start + j.Warmup, to: never, graceEnd: never, steps: j.Steps}
	if j.Warmup > 0 {
		t.oldest = t.from
	}
	if len(j.Flows) == 0 {
		t.oldest = -never // another process may have sent them at any time
	}
	if j.Duration > 0 {
		t.to, t.graceEnd = t.from+j.Duration, t.from+j.Duration+j.Grace
	}
	return t
}

// cutAt returns the timeline of a run whose window ends by now, and its grace period so much later.
func (t timeline) cutAt(now, grace time.Duration) *timeline {
	t.from, t.to, t.graceEnd = min(t.from, now), min(t.to, now), min(t.graceEnd, now+grace)
	return &t
}

// measures reports whether something done at a time falls in the window.
func (t *timeline) measures(at time.Duration) bool { return at >= t.from && at < t.to }

// times reports whether the latency of a message scheduled at a time counts.
func (t *timeline) times(scheduled time.Duration) bool {
	return scheduled >= t.oldest && scheduled < t.to
}

// overlap returns how much of a span lies in the window.
func (t *timeline) overlap(start, end time.Duration) time.Duration {
	return max(0, min(end, t.to)-max(start, t.from))
}

// stepAt returns the index of the step that a time in the window falls in. Past the last, that is the number of steps.
func (t *timeline) stepAt(at time.Duration) int {
	return sort.Search(len(t.steps)-1, func(i int) bool { return t.steps[i+1] > at-t.from })
}
