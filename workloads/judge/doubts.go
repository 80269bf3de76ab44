package judge

import (
	"math"
	"strconv"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/workloads/histogram"
	"github.com/mqbench/mqbench/workloads/result"
)

const (
	// mostTailError is the greatest histogram.Tail.Error of a p99 that can be trusted: its tail is then from about six swings of the queue.
	mostTailError = 0.4
	// ampleTailError is that of a run of about sixteen swings.
	ampleTailError = 0.25
	// unsteadyFactor is how far a closed loop's rate may lie above what its consumers can sustain.
	unsteadyFactor = 1.05
	// fewestDeliveries keeps one more or less from moving a rate by over 2%.
	fewestDeliveries = 50
	// briefestPeak is the least time in which a flat-out rate is more than that of starting up.
	briefestPeak = 10 * time.Millisecond
)

// doubtTail gives a latency the interval of its p99, or the reason why that decides nothing. swing is as in job.QueueTheory.
func (e *evidence) doubtTail(l *result.Latency, samples *histogram.Timed, swing float64, overloaded bool) {
	switch length := e.Length.Seconds(); {
	case l.Count == 0:
	case overloaded:
		l.Doubt = result.Survivors
	case l.Count < result.TailSamples:
		l.Doubt, l.Needs = result.FewSamples, length*result.TailSamples/float64(l.Count)
	case e.job.Steady():
		expected := math.Sqrt(swing / length)
		tail := samples.Tail(expected)
		// On the wall clock one pause of the machine can make the whole tail. If the run is ample for its queue,
		// that only widens the interval.
		ample := !e.job.Virtual && expected > 0 && expected <= ampleTailError
		if e.job.Random && e.job.Timed && !ample && tail.Error > mostTailError && tail.High-tail.Low > l.P99/10 {
			// The error falls with the root of the length, and is itself uncertain.
			l.Doubt, l.Needs = result.SlowQueue, 3*length*tail.Error*tail.Error/(mostTailError*mostTailError)
			return
		}
		l.P99Low, l.P99High = min(tail.Low, l.P99), max(tail.High, l.P99)
	}
}

// swing returns job.QueueTheory.Swing for the whole run, weighting each queue by its share of the waits above p99.
func (e *evidence) swing(p99 time.Duration) float64 {
	var past, weighted float64
	for i := range e.Services {
		if l := e.Services[i].Latencies; l != nil {
			count := float64(l.Wait.CountFrom(max(p99, 1)))
			past, weighted = past+count, weighted+count*count*e.theory.Queues[e.job.Services[i].Queue].Swing
		}
	}
	return ratio(weighted, past*past)
}

// doubtRate returns why the run's rate of deliveries decides nothing, if it does not.
func (e *evidence) doubtRate(out *result.Run) result.Doubt {
	j := e.job
	switch {
	case e.generatorSaturated() || out.Load != nil && out.Load.Limit == result.LimitGenerator:
		return result.HarnessLimit
	case j.Count > 0 && !j.OpenLoop && !j.Timed && e.Length < briefestPeak:
		return result.FewDeliveries
	case j.Count > 0:
		return ""
	case e.outranTheory(out) || j.Warmup < j.Hold && e.heldShare(out) > growthShare:
		return result.Unsteady
	case !j.OpenLoop && out.DeliverRate*out.Measured < fewestDeliveries:
		return result.FewDeliveries
	}
	return ""
}

// outranTheory reports whether a timed closed loop was clearly faster than its consumers can sustain.
func (e *evidence) outranTheory(out *result.Run) bool {
	j := e.job
	if j.OpenLoop || j.Count > 0 || out.PredictedRate == 0 || out.ShedShare() > 0 {
		return false
	}
	// Where the window starts and ends decides one acknowledgement's worth for each consumer.
	edges := 0
	for i := range j.Services {
		edges += j.Services[i].Consumers * max(j.Services[i].AckEvery, j.Services[i].Concurrency)
	}
	return (out.DeliverRate-unsteadyFactor*out.PredictedRate)*out.Measured > float64(edges)
}

// heldShare returns the share of the window's deliveries that are missing because the topology's delays fill after the warm-up.
func (e *evidence) heldShare(out *result.Run) float64 {
	filling, held := ratio(float64(e.job.Hold-e.job.Warmup), float64(e.Length)), 0.0
	if e.job.Plan.Delaying() {
		return filling
	}
	for _, q := range out.Queues {
		if q.Holding {
			held += q.InRate
		}
	}
	return filling * ratio(held, max(held, out.DeliverRate))
}

// overtaken says, as a clause, which streams' consumers fell behind their retention, if any did.
func (e *evidence) overtaken(out *result.Run) string {
	var names []string
	p, size := e.job.Plan, e.job.MeanBody()
	for _, q := range out.Queues {
		i := p.QueueIndex(q.Name)
		if p.Queues[i].Type != core.Stream || q.Holding {
			continue
		}
		if p.Topology.Queues[i].Retention().Overtakes(int64(size*float64(q.PeakDepth)), q.Latency.Max) {
			names = append(names, q.Name)
		}
	}
	if names == nil {
		return ""
	}
	return "the consumers of " + text.Some(names, strconv.Quote) +
		" fell behind the stream's retention, where RabbitMQ drops messages unread"
}
