package verdict

import (
	"cmp"
	"fmt"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// unevenBelow is the fairness under which a lone cell's verdict mentions it.
const unevenBelow = 0.9

// single says how the one cell fared.
func (j *judge) single(c *result.Cell) {
	switch {
	case c.Typical.Live != nil:
		j.live(c)
	case c.Typical.Unmeasured():
		j.headline("Nothing was measured.")
	default:
		j.outcome(c)
		j.doubts(c)
	}
	if gates := j.Gates(c); gates != nil && j.EndedEarly() == "" {
		j.Headline += [...]string{
			result.Met: " The target is met.", result.Untold: " Whether the target is met cannot be told.",
			result.Missed: " The target is missed.",
		}[result.Worst(gates)]
	}
	if faults := c.Audit.FaultList(); faults != "" {
		j.Headline = "The audit found faults: " + faults + ". " + j.Headline
	} else if c.Incomplete != "" {
		j.Headline = "The run ended early. " + j.Headline
	}
	if len(c.FairBusy.Values) > 0 && c.FairBusy.Median < unevenBelow {
		j.detail("The work was shared unevenly: fairness is %s by busy time.", units.Index(c.FairBusy.Median))
	}
}

// outcome leads with the queue that broke, or else with the whole system.
func (j *judge) outcome(c *result.Cell) {
	queues, _ := partition(Standings(c), func(s Standing) bool { return s.State != Holding })
	broken, _ := partition(queues, func(s Standing) bool { return s.State >= Backlogged })
	// An overload that is not the consumers' is no fault of any queue.
	if len(broken) > 0 && (len(queues) > 1 || !c.Overloaded()) && c.Latency.P99.Doubt != result.HarnessLimit {
		j.Headline = trouble(broken[0], c.Typical)
		switch others, sound := list(broken[1:], func(s Standing) string { return s.Label }), queues[len(broken):]; {
		case others != "":
			j.detail("Also in trouble: %s.", others)
		case len(sound) > 0 && sound[0].Load > 0:
			j.detail("Every other queue keeps up. The fullest is %s, %s.", sound[0].Label, room(sound[0], c.Typical))
		}
		return
	}
	switch {
	case !c.OpenLoop():
		j.headline("Flat out, the system delivers %s.", rate(c))
	case c.Overloaded() && c.Overloads[0].Load.Limit == result.LimitGenerator:
		j.headline("mqbench itself could not drive %s, so the system's limit is unknown. It delivered %s.", offered(c), rate(c))
	case c.Overloaded():
		j.headline("The system does not keep up with %s: %s.", offered(c), overload(c))
	default:
		j.headline("The system keeps up with %s%s.", offered(c), waits(c.Latency.P99, c.Typical.Lateness))
	}
	if len(queues) > 1 && queues[0].Load > 0 && !c.Overloaded() {
		j.Headline += fmt.Sprintf(" Queue %s has the least room, %s.", queues[0].Label, room(queues[0], c.Typical))
	}
}

func room(s Standing, run *result.Run) string {
	if run.Steps != nil && s.PeakLoad > 1.1*s.Utilization {
		return "at " + units.Percent(s.Load) + " of its capacity in the busiest step"
	}
	return "at " + units.Percent(s.Load) + " of its capacity"
}

// Recovering reports whether a run ended while the queue worked off the backlog of an earlier step.
func (s Standing) Recovering(run *result.Run) bool {
	if s.State != Overloaded {
		return s.Recovery == nil
	}
	const fallen = 0.9
	return s.Recovery == nil && s.Shed == 0 && run.Steps != nil && s.Series != nil &&
		float64(s.Series[len(s.Series)-1].Depth) < fallen*float64(s.PeakDepth)
}

// trouble says what happened to a queue that broke.
func trouble(s Standing, run *result.Run) string {
	words := "Queue " + s.Label
	switch {
	case s.State == Overloaded && !s.Recovering(run):
		out := " and %s go out"
		if s.DeliverRate >= s.InRate { // each has several readers or attempts
			out = " and need more than its %s deliveries a second"
		}
		words += fmt.Sprintf(" cannot keep up: %s come in"+out, units.Rate(s.InRate), units.Number(s.DeliverRate))
		if s.Shed > 0 {
			return words + ", and " + units.Plural(s.Shed, "message is", "messages are") + " dropped."
		}
		return words + ", and up to " + units.Plural(s.PeakDepth, "message waits", "messages wait") + "."
	case s.State == OffTarget && !s.FellBehind():
		return words + " is too slow" + waits(s.P99, false) + "."
	}
	if peak := units.Plural(s.PeakDepth, "message", "messages"); s.PeakAt > 0 {
		words += fmt.Sprintf(" falls behind: its backlog peaks at %s after %s", peak, units.Span(s.PeakAt))
	} else {
		words += " starts with a backlog of " + peak
	}
	if s.Recovery == nil {
		return words + ", and has not cleared by the end."
	}
	return words + ", and takes " + units.Span(*s.Recovery) + " to clear."
}

// waits continues a sentence with what a p99 means, unless it is doubted.
func waits(t result.Tail, lateness bool) string {
	switch {
	case len(t.Values) == 0 || t.Doubt != "":
		return ""
	case lateness:
		return ": 99% of messages are at most " + units.Nanoseconds(t.Median) + " late"
	case t.Median == 0:
		return ": 99% of messages do not wait"
	}
	return ": 99% of messages wait at most " + units.Nanoseconds(t.Median)
}

// overload says what gave way in an overloaded cell.
func overload(c *result.Cell) string {
	words := "it delivers " + rate(c)
	if c.OpenLoop() && (c.FanOut() >= 1.005 || c.Audit.Rejected+c.Audit.Requeued > 0) {
		words += ", counting every copy and retry"
	}
	if len(c.Overloads) == 0 {
		return words
	}
	switch limit := c.Overloads[0].Load.Limit; limit {
	case result.LimitGenerator:
		return words + ", but mqbench itself was the limit"
	case result.LimitConsumers:
		return words + ", and the consumers are the limit"
	default:
		return words + ", and the " + string(cmp.Or(limit, result.LimitBroker)) + " is the limit"
	}
}

// doubts says which of a lone cell's figures decide nothing, where no finding or headline does.
func (j *judge) doubts(c *result.Cell) {
	simulated := c.Typical.Simulated()
	if doubt := c.DeliverRate.Doubt; doubt != "" && !c.OpenLoop() && j.Thresholds.MinRate == 0 {
		j.caveat("The measured rate is doubted (%s): %s.", doubt, result.Remedy(doubt, 0, simulated))
	}
	if t := c.Latency.P99; t.Doubt != "" && t.Doubt != result.Survivors && c.OpenLoop() && !c.Overloaded() && j.Thresholds.MaxP99 == 0 {
		j.caveat("The p99 of %s is doubted (%s): %s.", units.Nanoseconds(t.Median), t.Doubt, result.Remedy(t.Doubt, t.Needs, simulated))
	}
}
