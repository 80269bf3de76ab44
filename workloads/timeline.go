package workloads

import (
	"time"

	"github.com/mqbench/mqbench/workloads/plan"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// A timed run ends within 20 s of its window: at most drainLimit, then closeLimit.
const (
	maxGrace   = 8 * time.Second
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
}

// notStarted is the timeline during set-up.
var notStarted = timeline{start: never, from: never, to: never, graceEnd: never, oldest: never}

func newTimeline(s scenario.Scenario, p *plan.Plan, start time.Duration) *timeline {
	t := &timeline{start: start, from: start + s.Warmup, to: never, graceEnd: never}
	if s.Warmup > 0 {
		t.oldest = t.from
	}
	if s.Count == 0 {
		// Long enough for a healthy run's last messages to arrive unaided.
		grace := min(max(s.Duration/4, 250*time.Millisecond), 2*time.Second) + s.RTT + s.LongestWork() + p.Hold
		t.to = t.from + s.Duration
		t.graceEnd = t.to + min(grace, maxGrace)
	}
	return t
}

// cutAt returns the timeline of a run that is stopped at now.
func (t timeline) cutAt(now time.Duration) *timeline {
	t.from, t.to, t.graceEnd = min(t.from, now), min(t.to, now), min(t.graceEnd, now)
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
