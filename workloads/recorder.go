package workloads

import (
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/mqbench/mqbench/workloads/plan"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/target"
)

const (
	// ownRecorders is the most consumers that get a histogram each, at 270 kB.
	ownRecorders = 256
	// sharedRecorders is how many histograms more consumers than that share.
	sharedRecorders = 16
)

// latencies is a histogram that knows which of its samples are only lower bounds.
type latencies struct {
	histogram      *hdrhistogram.Histogram
	unfinished     int64
	unfinishedFrom time.Duration
}

func newLatencies() latencies {
	return latencies{histogram: result.NewHistogram(), unfinishedFrom: never}
}

// add records count samples. One past the histogram's range becomes a lower bound.
func (l *latencies) add(latency time.Duration, count int64, unfinished bool) {
	if unfinished || latency > result.MaxLatency {
		l.unfinished += count
		l.unfinishedFrom = min(l.unfinishedFrom, clampLatency(latency))
	}
	_ = l.histogram.RecordValues(int64(clampLatency(latency)), count) // fails only out of range
}

func clampLatency(latency time.Duration) time.Duration {
	return min(max(latency, 0), result.MaxLatency)
}

func (l *latencies) merge(other *latencies) {
	l.histogram.Merge(other.histogram)
	l.unfinished += other.unfinished
	l.unfinishedFrom = min(l.unfinishedFrom, other.unfinishedFrom)
}

func (l *latencies) summary() result.Latency {
	return result.NewLatency(l.histogram, l.unfinished, l.unfinishedFrom)
}

// stored is summary with the histogram itself.
func (l *latencies) stored() (summary result.Latency, err error) {
	summary = l.summary()
	summary.Histogram, err = result.Encode(l.histogram)
	return summary, err
}

// newCoarseHistogram is for the time series, where two digits do at a seventh of the size.
func newCoarseHistogram() *hdrhistogram.Histogram {
	return hdrhistogram.New(1, int64(result.MaxLatency), 2)
}

// A recorder holds the latency of every delivery to one or more consumers.
type recorder struct {
	plan *plan.Plan
	// simulated says that deliveries after the grace period came sooner than they would have.
	simulated bool

	mu     sync.Mutex
	window latencies               // of messages scheduled in the window
	recent *hdrhistogram.Histogram // of all deliveries since the last collect
}

func newRecorder(p *plan.Plan, simulated bool) *recorder {
	return &recorder{plan: p, simulated: simulated, window: newLatencies(), recent: newCoarseHistogram()}
}

// record notes that work on a batch starts now.
func (r *recorder) record(batch []target.Delivery, now time.Duration, t *timeline) {
	unfinished, delays := r.simulated && now >= t.graceEnd, r.plan.Delays
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(batch) > 0 {
		// Messages that were sent together share a latency, and so one update.
		scheduled, n := batch[0].Stamp.Time, 1
		latency := now - scheduled
		if delays != nil {
			latency -= delays[r.plan.MessageAt(batch[0].Stamp.Sequence())]
		} else {
			for n < len(batch) && batch[n].Stamp.Time == scheduled {
				n++
			}
		}
		_ = r.recent.RecordValues(int64(clampLatency(latency)), int64(n))
		if t.times(scheduled) {
			r.window.add(latency, int64(n), unfinished)
		}
		batch = batch[n:]
	}
}

// collect moves the recent deliveries into a coarse histogram.
func (r *recorder) collect(into *hdrhistogram.Histogram) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.recent.TotalCount() > 0 {
		into.Merge(r.recent)
		r.recent.Reset()
	}
}
