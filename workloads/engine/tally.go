package engine

import (
	"time"

	"github.com/mqbench/mqbench/workloads/histogram"
	"github.com/mqbench/mqbench/workloads/job"
	"github.com/mqbench/mqbench/workloads/target"
)

// How many slices of time a run's and a service's latencies are kept in.
const (
	runSlices     = 256
	serviceSlices = 32
)

// cachedServices is about how many services' histograms stay in the processor's cache.
const cachedServices = 256

// Latencies are those of some consumers, for the messages scheduled in the window.
type Latencies struct {
	// Wait runs to the start of a copy's first attempt. Its times count from the start of the window.
	Wait histogram.Timed
	// Done runs to the end of its last. It is empty if no consumer of the run takes time.
	Done histogram.Histogram
}

func newLatencies(j *job.Job, precision histogram.Precision, slices int) *Latencies {
	length := j.Duration
	if length == 0 || j.UntilKnown {
		length = 10 * time.Millisecond
	}
	l := &Latencies{Wait: histogram.NewTimed(precision, slices, length)}
	l.Done.Precision = precision
	return l
}

// Blank returns empty latencies of the same kind.
func (l *Latencies) Blank() *Latencies {
	return &Latencies{Wait: l.Wait.Blank(), Done: histogram.Histogram{Precision: l.Done.Precision}}
}

// Merge adds other, which is of the same kind.
func (l *Latencies) Merge(other *Latencies) {
	l.Wait.MergeTimed(&other.Wait)
	l.Done.Merge(&other.Done)
}

// A tally is what one pool measures over all its consumers.
type tally struct {
	gathered  waits
	pending   histogram.Buffer // for the histograms of services and flows
	all       *Latencies
	recent    histogram.Histogram   // the waits of all first attempts since the last sample
	flows     []histogram.Histogram // nil unless there are several
	steps     []Step                // with one more for the time past the last
	attempts  int64                 // in the whole run
	lastDone  time.Duration
	stalls    []Stall
	heardFrom []time.Duration // by producer: when a batch of deliveries last began with its message

	producers []*producer
	delays    []time.Duration // as plan.Plan.Delays
	// alike says that messages with one scheduled time count alike.
	alike bool
}

func newTally(j *job.Job, producers []*producer) tally {
	t := tally{all: newLatencies(j, histogram.ThreeDigits, runSlices), steps: newSteps(j), producers: producers, delays: j.Plan.Delays}
	if len(j.Flows) > 1 {
		t.flows = newFlows(j)
	}
	t.heardFrom = make([]time.Duration, len(producers))
	t.recent.Precision = histogram.TwoDigits
	t.alike = t.flows == nil && t.delays == nil
	t.pending.Bypassed = len(j.Services) <= cachedServices
	return t
}

func newFlows(j *job.Job) []histogram.Histogram {
	flows := make([]histogram.Histogram, len(j.Flows))
	for i := range flows {
		flows[i].Precision = histogram.TwoDigits
	}
	return flows
}

func newSteps(j *job.Job) []Step {
	steps := make([]Step, len(j.Steps))
	for i := range steps {
		steps[i].Wait.Precision = histogram.TwoDigits
	}
	return steps
}

// countAttempts notes that a consumer starts some attempts at a time.
func (y *tally) countAttempts(c *consumer, count int, at time.Duration, t *timeline) {
	y.attempts += int64(count)
	c.service.attempts += int64(count)
	if t.measures(at) {
		c.seat.Attempts += int64(count)
		if t.steps != nil {
			y.steps[t.stepAt(at)].Attempts += int64(count)
		}
	}
}

// since returns the latency at a time of a message that was sent, less any delay that it asked for.
func (y *tally) since(stamp target.Stamp, at time.Duration) time.Duration {
	if y.delays == nil {
		return at - stamp.Time
	}
	return at - stamp.Time - y.delays[y.producers[stamp.Producer()].flow.MessageAt(stamp.Sequence())]
}

// waits are some first attempts that started together, at messages that were due together.
type waits struct {
	stamp target.Stamp
	at    time.Duration
	count int64
	early bool // they would have started later
}

// recordWait counts a consumer's waits. Those of a whole round are often alike, so they reach the run's histograms only with flush.
func (y *tally) recordWait(c *consumer, w waits, t *timeline) {
	if g := &y.gathered; y.alike && g.stamp.Time == w.stamp.Time && g.at == w.at && g.early == w.early {
		g.count += w.count
	} else {
		y.flush(t)
		*g = w
	}
	s, own := c.service, c.seat.Wait
	if s.latencies == nil && own == nil {
		return
	}
	sample, counts := y.sampleOf(&w), t.times(w.stamp.Time)
	if own != nil && counts {
		own.Add(&sample)
	}
	if s.latencies != nil {
		if y.pending.Add(&s.recent, &sample); counts {
			y.pending.AddAt(&s.latencies.Wait, &sample, w.stamp.Time-t.from)
		}
	}
}

func (y *tally) sampleOf(w *waits) histogram.Sample {
	return histogram.NewSample(y.since(w.stamp, w.at), w.count, w.early)
}

func (y *tally) flush(t *timeline) {
	if g := &y.gathered; g.count > 0 {
		sample := y.sampleOf(g)
		if y.recent.Add(&sample); t.times(g.stamp.Time) {
			y.addWait(&sample, g.stamp, t)
		}
		g.count = 0
	}
}

// addWait counts a wait for the run, its flow and its step.
func (y *tally) addWait(sample *histogram.Sample, stamp target.Stamp, t *timeline) {
	y.all.Wait.AddAt(sample, stamp.Time-t.from)
	if y.flows != nil {
		y.pending.Add(&y.flows[y.producers[stamp.Producer()].flowIndex], sample)
	}
	if t.steps != nil {
		y.steps[t.stepAt(stamp.Time)].Wait.Add(sample)
	}
}

// recordDone notes that the last attempts at some like copies end at a time. With early, they would have ended later.
func (y *tally) recordDone(s *service, stamp target.Stamp, count int64, at time.Duration, early bool, t *timeline) {
	if t.times(stamp.Time) {
		sample := histogram.NewSample(y.since(stamp, at), count, early)
		y.all.Done.Add(&sample)
		if s.latencies != nil {
			y.pending.Add(&s.latencies.Done, &sample)
		}
	}
}
