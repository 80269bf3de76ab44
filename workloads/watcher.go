package workloads

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mqbench/mqbench/workloads/target"
)

const (
	pollInterval = 100 * time.Millisecond
	// quietPolls in a row must see nothing move, so that a pause of this whole process is no silence.
	quietPolls = 3
	// transitLimit is how long, beyond the plan's holds, a drain waits for messages that do not move.
	transitLimit = 3 * time.Second
	// answerLimit is how long a poll has gone unanswered, when the run ends, on a broker that counts as gone.
	answerLimit  = 5 * time.Second
	longestPause = 2 * time.Second
)

// A patience is how closely one kind of broker is watched.
type patience struct {
	drainPoll time.Duration
	// settle is how long an empty broker must be silent before missing copies are given up.
	settle time.Duration
}

var (
	embeddedPatience = patience{drainPoll: time.Millisecond, settle: 50 * time.Millisecond}
	realPatience     = patience{drainPoll: 25 * time.Millisecond, settle: time.Second}
)

// A sighting is one answer from Target.Status.
type sighting struct {
	target.Status
	ready, held int // summed over the consumed queues, and the holding ones
}

// A watcher polls the broker. It frees the window of copies that were lost, so
// that the load goes on, and decides when a run has drained.
type watcher struct {
	run *run
	patience
	latest atomic.Pointer[sighting]

	// These are read once the watcher has ended.
	err     error // of the last poll
	drained bool
}

func newWatcher(r *run) *watcher {
	w := &watcher{run: r, patience: realPatience}
	if r.scenario.Embedded() {
		w.patience = embeddedPatience
	}
	w.settle += r.scenario.RTT
	w.latest.Store(&sighting{})
	return w
}

// watch returns once the producers have finished, which closes sent, and nothing more will arrive.
func (w *watcher) watch(ctx context.Context, sent <-chan struct{}) error {
	r := w.run
	var last activity
	stillSince, quietSince, polls := r.now(), r.now(), 0
	drainFrom := never
	for {
		draining := drainFrom != never
		began := r.now()
		status, err := w.poll(ctx)
		if ctx.Err() != nil {
			return nil
		}
		now, current := r.now(), r.activity()
		moved := current != last
		last = current
		if moved || !draining && r.nothingDue(now) {
			stillSince = now
		}
		polls++
		if moved || err != nil || !w.idle(status, current) {
			quietSince, polls = now, 0
		}
		w.drained = w.judge(status, draining, polls, now-quietSince)
		if w.drained {
			return nil
		}
		// Only a count run has no fixed end.
		stalled := now - stillSince
		if r.scenario.Count > 0 && stalled > stallLimit+w.settle+r.scenario.LongestWork() {
			return w.stallError(stalled)
		}

		// A broker that is slow to answer is asked less often.
		pause, wake := max(pollInterval, 10*(now-began)), sent
		if draining {
			// So is one whose drain goes on, as that of a count run is being measured.
			pause, wake = max(w.drainPoll, now-began, min((now-drainFrom)/20, pollInterval)), nil
		}
		select {
		case <-time.After(min(pause, longestPause)):
		case <-wake:
			drainFrom = r.now()
		case <-ctx.Done():
			return nil
		}
	}
}

// poll asks the broker once, and keeps the answer as the latest.
func (w *watcher) poll(ctx context.Context) (*sighting, error) {
	limited, cancel := context.WithTimeout(ctx, stallLimit)
	defer cancel()
	began := w.run.now()
	status, err := w.run.target.Status(limited)
	waited := w.run.now() - began
	switch {
	case ctx.Err() == nil:
		w.err = err
	case err != nil && waited >= answerLimit:
		w.err = fmt.Errorf("no answer in %v", waited.Round(time.Second))
	}
	if err != nil {
		return nil, err
	}
	seen := &sighting{Status: status}
	for queue, ready := range status.Ready {
		if w.run.plan.Queues[queue].Holding {
			seen.held += ready
		} else {
			seen.ready += ready
		}
	}
	w.latest.Store(seen)
	return seen, nil
}

// idle reports whether no consumer has, or is about to get, anything to do.
func (w *watcher) idle(status *sighting, current activity) bool {
	// An acknowledgement that covers several messages leaves the last few waiting for ever.
	tails := len(w.run.consumers) * (w.run.scenario.AckEvery - 1)
	return status.ready == 0 && status.Unacked <= tails && current.received == current.finished
}

// judge acts on a broker that has been idle and silent for some polls, and reports whether the drain is over.
func (w *watcher) judge(status *sighting, draining bool, polls int, quiet time.Duration) (drained bool) {
	window := w.run.window
	window.reclaim()
	if polls == 0 {
		return false
	}
	if draining && !status.InTransit && window.outstanding() <= 0 {
		return true
	}
	needed := w.settle
	if status.InTransit {
		needed += transitLimit
	}
	if status.InTransit || status.held > 0 {
		needed += w.run.plan.Hold
	}
	if polls < quietPolls || quiet < needed {
		return false
	}
	if !draining && !status.InTransit {
		window.forgive(max(0, window.used.Load()-int64(status.held)))
	}
	return draining
}

func (w *watcher) stallError(stalled time.Duration) error {
	if w.err != nil {
		return fmt.Errorf("the broker has been away for %v: %w", stalled.Round(time.Second), w.err)
	}
	if w.latest.Load().held > 0 {
		return fmt.Errorf("nothing moved for %v, as holding queues keep the in-flight window full: raise --in-flight", stalled.Round(time.Second))
	}
	return fmt.Errorf("nothing moved for %v: the broker takes or delivers no messages", stalled.Round(time.Second))
}

// absence returns an error if the run ended undrained, with the broker away.
func (w *watcher) absence() error {
	if w.drained || w.err == nil {
		return nil
	}
	return fmt.Errorf("the broker did not come back: %w", w.err)
}

// endedEmpty reports whether a queue is known to have had nothing more to give.
func (w *watcher) endedEmpty(queue int) bool {
	status := w.latest.Load()
	return w.drained && !status.InTransit && status.Ready[queue] == 0
}

// An activity is the counters that change when anything in a run moves.
type activity struct{ published, received, finished, used int64 }

func (r *run) activity() activity {
	a := activity{used: r.window.used.Load()}
	for _, p := range r.producers {
		a.published += p.published.Load()
	}
	for _, c := range r.consumers {
		a.finished += c.finished.Load()
		a.received += c.received.Load()
	}
	return a
}

// nothingDue reports whether every producer is waiting for its schedule, or has finished it.
func (r *run) nothingDue(now time.Duration) bool {
	behind := func(p *producer) bool { return time.Duration(p.dueSince.Load()) <= now }
	return r.scenario.OpenLoop() && !slices.ContainsFunc(r.producers, behind)
}
