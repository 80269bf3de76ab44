package result

import (
	"cmp"
	"slices"
)

// A Doubt is why a run does not trust one of its own figures. A figure with a
// doubt decides nothing: no verdict, threshold or search rests on it.
type Doubt string

// Doubts about a Latency's p99.
const (
	// FewSamples means that too few samples lie in the tail.
	FewSamples Doubt = "too few samples"
	// SlowQueue means that the run saw too few of the queue's swings.
	SlowQueue Doubt = "too short for its queue"
	// Survivors means that the run was overloaded, or shed or lost over 1% of its
	// copies. The figure then understates what messages met, or grows with the run's length.
	Survivors Doubt = "overloaded"
	// StillWaiting means that the figure is a lower bound. A file says so in Latency.LowerBounds.
	StillWaiting Doubt = "a lower bound"
	// ClocksDisagree means that some messages seemed to arrive before they were due.
	ClocksDisagree Doubt = "the clocks disagree"
)

// Doubts about a Run's DeliverRate.
const (
	// Unsteady means that the window was still filling, or the topology's delays were.
	Unsteady Doubt = "not steady"
	// FewDeliveries means that one message more or less moves the rate by over 2%, or that a flat-out count was over at once.
	FewDeliveries Doubt = "too few deliveries"
	// HarnessLimit means that mqbench's own window or processor set the rate.
	HarnessLimit Doubt = "limited by mqbench"
)

// severity lists the doubts from the least to the most severe.
var severity = []Doubt{"", FewSamples, FewDeliveries, SlowQueue, Unsteady, StillWaiting, HarnessLimit, Survivors, ClocksDisagree}

// bySeverity orders doubts. One from a later release is the most severe.
func bySeverity(a, b Doubt) int {
	return cmp.Compare(uint(slices.Index(severity, a)), uint(slices.Index(severity, b)))
}

func moreSevere(a, b Doubt) Doubt { return slices.MaxFunc([]Doubt{a, b}, bySeverity) }

// middleDoubt returns the most severe doubt that at least half of the repeats reach.
func middleDoubt(doubts []Doubt) Doubt {
	if len(doubts) == 0 {
		return ""
	}
	slices.SortFunc(doubts, bySeverity)
	return doubts[len(doubts)/2]
}

// maxShed is the share of its copies that a run may shed or lose, and still have a p99 that covers them.
const maxShed = 0.01

// P99Doubt returns why the run's p99 decides nothing, if it does not. Unlike Latency.Doubt, it covers older files.
func (r *Run) P99Doubt() Doubt { return r.doubtOf(r.Latency, r.overloaded()) }

// doubtOf returns the doubt about one of the run's latencies.
func (r *Run) doubtOf(l Latency, overloaded bool) Doubt {
	switch {
	case l.Count == 0:
		return ""
	case r.Live != nil && r.Live.Early > 0:
		return ClocksDisagree
	case r.Load != nil && r.Load.Overloaded && r.Load.Limit == LimitGenerator:
		return HarnessLimit
	case overloaded || l.Doubt == Survivors:
		return Survivors
	case l.IsLowerBound(l.P99):
		return StillWaiting
	case l.Doubt == "" && l.Count < TailSamples:
		return FewSamples
	}
	return l.Doubt
}

// overloaded reports whether the run fell behind, or shed its load.
func (r *Run) overloaded() bool {
	return r.Load != nil && r.Load.Overloaded || r.ShedShare() > maxShed
}

// heldBack reports whether something before the queues fell behind, which touches them all.
func (r *Run) heldBack() bool {
	return r.Load != nil && r.Load.Overloaded && r.Load.Limit != LimitConsumers
}

// ShedShare returns the share of the copies that were meant for a consumer and were dropped or lost instead.
func (r *Run) ShedShare() float64 {
	shed := r.Audit.Lost
	if r.Queues == nil { // an older file does not say where copies were dropped
		shed += r.Audit.Dropped
	}
	for i := range r.Queues {
		shed += r.Queues[i].Shed
	}
	return min(1, float64(shed)/float64(max(r.Audit.Expected, 1)))
}

// DeliverRateDoubt returns why the run's rate decides nothing, if it does not. Unlike RateDoubt, it covers older files.
func (r *Run) DeliverRateDoubt() Doubt {
	const unsteadyFactor = 1.1 // of the rate that consumers can sustain
	timed := r.Load == nil && r.Params["count"].Text == ""
	if r.Clock == "" && timed && r.PredictedRate > 0 && r.DeliverRate > unsteadyFactor*r.PredictedRate {
		return Unsteady
	}
	return r.RateDoubt
}
