package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mqbench/mqbench/workloads/clock"
	"github.com/mqbench/mqbench/workloads/job"
	"github.com/mqbench/mqbench/workloads/target"
)

const (
	pollInterval = 100 * time.Millisecond
	// quietPolls in a row must see nothing move, so that a pause of this whole process is no silence.
	quietPolls = 3
	// transitLimit is how long, beyond the job's holds, a drain waits for messages that do not move.
	transitLimit = 3 * time.Second
	// answerLimit is how long a poll has gone unanswered, when the run ends, on a broker that counts as gone.
	answerLimit  = 5 * time.Second
	longestPause = 2 * time.Second
	// deliveriesPerPoll, for each queue, keeps polling a small part of what a simulation costs.
	deliveriesPerPoll = 5
)

// A status is one answer from Target.Status.
type status struct {
	target.Status
	ready, held int // summed over the queues with consumers, and the holding ones
}

// A watcher polls the broker. It follows the queues' depths, frees the window of copies
// that were lost so that the load goes on, and decides when a run has drained.
type watcher struct {
	*shared
	task      clock.Task
	running   context.Context
	target    target.Target
	producers []*producer
	pools     []*pool
	sending   atomic.Int64 // producers that have not ended
	interval  time.Duration
	tails     int // deliveries that an acknowledgement of several may leave waiting for ever

	last                              activity
	stillSince, quietSince, drainFrom time.Duration
	quiet                             int   // polls
	failure                           error // of the last poll
	drained                           atomic.Bool
	latest                            atomic.Pointer[status]

	mu        sync.Mutex
	depths    []Depth // by queue
	recent    []int   // by queue: the most since the last sample
	stepPeaks []int
}

func newWatcher(running context.Context, s *shared, producers []*producer, pools []*pool) *watcher {
	j := s.job
	w := &watcher{shared: s, running: running, producers: producers, pools: pools, interval: pollInterval, stillSince: never,
		drainFrom: never}
	w.depths, w.recent, w.stepPeaks = make([]Depth, len(j.Plan.Queues)), make([]int, len(j.Plan.Queues)), make([]int, len(j.Steps))
	if j.Virtual {
		attempts := max(j.Expect(max(j.Duration, time.Second)).Attempts, 1e-3)
		w.interval = max(w.interval, job.TimeFor(float64(deliveriesPerPoll*len(j.Plan.Queues)), attempts))
		if j.Duration > 0 {
			w.interval = min(w.interval, max(j.Duration/100, time.Millisecond))
		}
	}
	for i := range j.Services {
		w.tails += j.Services[i].Consumers * (j.Services[i].AckEvery - 1)
	}
	w.sending.Store(int64(len(producers)))
	w.latest.Store(&status{})
	w.task = s.clock.NewTask(w.step)
	return w
}

// producerEnded is for each producer to call once.
func (w *watcher) producerEnded() {
	if w.sending.Add(-1) == 0 {
		w.task.Wake()
	}
}

// step polls once. The watcher ends when the producers have, and nothing more will arrive.
func (w *watcher) step() time.Duration {
	began, t := w.clock.Now(), w.timeline.Load()
	if w.drained.Load() || t.start == never {
		return never
	}
	// A schedule may end in a pause, and the drain must not start in the window.
	if w.drainFrom == never && w.sending.Load() == 0 && (w.job.Count > 0 || began >= t.to) {
		w.drainFrom = began
	}
	seen, err := w.poll(w.running)
	if w.running.Err() != nil {
		return never
	}
	now, current, draining := w.clock.Now(), w.activity(), w.drainFrom != never
	moved := current != w.last
	if w.last = current; moved || w.stillSince == never || !draining && w.nothingDue(now) || err == nil && w.unserved(now-t.from) {
		w.stillSince = now
	}
	if w.quiet++; moved || err != nil || seen.ready > 0 || seen.Unacked > w.tails || current.holding > 0 {
		w.quietSince, w.quiet = now, 0
	}
	if w.window.reclaim(); w.quiet > 0 && w.settled(seen, draining, now-w.quietSince) {
		w.ledger.Close()
		w.drained.Store(true)
		w.clock.Rouse()
		return never
	}
	if err := w.giveUp(now - w.stillSince); err != nil {
		w.fail(err)
		return never
	}
	return now + w.pause(now-began, now)
}

// pause returns the time until the next poll. A broker that is slow to answer is asked
// less often. So is one whose drain goes on, as that of a count run is being measured.
func (w *watcher) pause(took, now time.Duration) time.Duration {
	longest := max(w.interval, longestPause)
	if w.drainFrom == never {
		return min(max(w.interval, 10*took), longest)
	}
	backedOff := (now - w.drainFrom) / 20
	if !w.job.Virtual || w.job.Count > 0 {
		backedOff = min(backedOff, w.interval)
	}
	return max(w.job.Broker.DrainPoll, min(took, longest), backedOff)
}

// poll asks the broker once, and keeps the answer as the latest.
func (w *watcher) poll(ctx context.Context) (*status, error) {
	limited := ctx
	if !w.job.Virtual {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, stallLimit)
		defer cancel()
	}
	began := w.clock.Now()
	answer, err := w.target.Status(limited)
	switch waited := w.clock.Now() - began; {
	case ctx.Err() == nil:
		w.failure = err
	case err != nil && waited >= answerLimit:
		w.failure = fmt.Errorf("no answer in %v", waited.Round(time.Second))
	}
	if err != nil {
		return nil, err
	}
	seen := &status{Status: answer}
	for queue, ready := range answer.Ready {
		if w.job.Plan.Queues[queue].Holding {
			seen.held += ready
		} else {
			seen.ready += ready
		}
	}
	w.latest.Store(seen)
	w.noteDepths(seen, began)
	return seen, nil
}

func (w *watcher) noteDepths(seen *status, at time.Duration) {
	t := w.timeline.Load()
	if t.start == never && w.job.Warmup == 0 {
		at = t.from // a backlog is there when the window begins
	}
	if at < t.from || at > t.to {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for queue, ready := range seen.Ready {
		w.recent[queue] = max(w.recent[queue], ready)
		switch d := &w.depths[queue]; {
		case ready > d.Peak:
			*d = Depth{Peak: ready, PeakAt: at - t.from, EmptyAt: never}
		case ready == 0:
			d.EmptyAt = min(d.EmptyAt, at-t.from)
		}
	}
	if t.steps != nil {
		w.stepPeaks[t.stepAt(at)] = max(w.stepPeaks[t.stepAt(at)], seen.ready)
	}
}

// settled acts on a broker that has been idle and silent for some time, and reports whether the drain is over.
func (w *watcher) settled(seen *status, draining bool, silence time.Duration) bool {
	if draining && !seen.InTransit && w.window.outstanding() <= 0 {
		return true
	}
	needed := w.job.Broker.Settle
	if seen.InTransit {
		needed += transitLimit
	}
	if seen.InTransit || draining && seen.held > 0 {
		needed += w.job.Hold
	}
	if w.quiet < quietPolls || silence < needed {
		return false
	}
	if !draining && !seen.InTransit {
		w.window.writeOff(int64(seen.held))
	}
	return draining
}

// giveUp returns why the run cannot go on, if it cannot. still is how long nothing has moved.
func (w *watcher) giveUp(still time.Duration) error {
	j := w.job
	switch {
	case j.Virtual && w.ledger.Awaited() > job.MostDeadLetters+j.Backlog:
		return fmt.Errorf("%w of %s dead letters and retries", ErrBacklog, humanize.Comma(job.MostDeadLetters))
	// Only a count run has no fixed end.
	case j.Count == 0 || w.last.holding > 0 || still <= stallLimit+j.Broker.Settle+j.Hold+quietPolls*w.interval:
		return nil
	case w.failure != nil:
		return fmt.Errorf("the broker has been away for %v: %w", still.Round(time.Second), w.failure)
	case w.latest.Load().held > 0:
		return fmt.Errorf("nothing moved for %v, as holding queues keep the in-flight window full: raise --in-flight",
			still.Round(time.Second))
	}
	return fmt.Errorf("nothing moved for %v: the broker takes or delivers no messages", still.Round(time.Second))
}

// absence returns an error if the run ended undrained, with the broker away.
func (w *watcher) absence() error {
	if w.drained.Load() || w.failure == nil {
		return nil
	}
	return fmt.Errorf("the broker did not come back: %w", w.failure)
}

// An activity is the counters that change when anything in a run moves.
type activity struct{ published, moves, holding, outstanding, held int64 }

func (w *watcher) activity() activity {
	a := activity{outstanding: w.window.outstanding(), held: w.window.held.used.Load()}
	for _, p := range w.producers {
		a.published += p.published.Load()
	}
	for _, p := range w.pools {
		a.moves += p.moves.Load()
		a.holding += p.holding.Load()
	}
	return a
}

// nothingDue reports whether every producer is waiting for its schedule, or has finished it.
func (w *watcher) nothingDue(now time.Duration) bool {
	return w.job.OpenLoop && !slices.ContainsFunc(w.producers, func(p *producer) bool { return time.Duration(p.dueSince.Load()) <= now })
}

// unserved reports whether some service is meant to have no consumers at a time in the window.
func (w *watcher) unserved(at time.Duration) bool {
	return w.job.Steps != nil && slices.ContainsFunc(w.job.Services, func(s job.Service) bool {
		consumers, _ := s.ConsumersAt(at)
		return consumers == 0
	})
}
