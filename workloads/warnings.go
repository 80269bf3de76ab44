package workloads

import (
	"fmt"
	"slices"
	"time"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
	"github.com/mqbench/mqbench/workloads/target"
)

// notes says how the run was set up, where a user might expect otherwise.
func (r *run) notes() []string {
	s, notes := &r.scenario, slices.Clone(r.plan.Notes)
	if s.Embedded() && s.Size.Max() > target.StampSize {
		notes = append(notes, "The embedded broker passes bodies by reference, so size only narrows the in-flight window and fills byte limits.")
	}
	if s.AutoAck {
		notes = append(notes, "With auto-ack the broker ignores the prefetch.")
	}
	return notes
}

// lateEnough is the delay past --start-at that is worth a warning.
const lateEnough = 100 * time.Millisecond

// warnings says what weakens the run's figures.
func (r *run) warnings(out *result.Run) []string {
	s := &r.scenario
	warnings := append([]string{}, r.report.Warnings...)
	add := func(when bool, warning string) {
		if when {
			warnings = append(warnings, warning)
		}
	}
	if out.Load != nil && out.Load.Overloaded {
		warnings = append(warnings, "Overloaded: "+r.overloadSymptom(out)+". "+r.overloadCause(out))
	}
	add(r.generatorSaturated(out), fmt.Sprintf("The generator was the bottleneck: it used %s of the %s it has. Spread the load with --instance.",
		units.Number(out.Generator.Cores), units.Plural(processors, "core", "cores")))
	add(out.Latency.Unfinished > 0 && s.OpenLoop(), fmt.Sprintf("%s had not reached a consumer by the end, so latencies from %s up are lower bounds.",
		units.Plural(out.Latency.Unfinished, "copy", "copies"), units.Duration(out.Latency.UnfinishedFrom)))
	shed := r.ledger.Shed()
	add(shed > 0, fmt.Sprintf("%s expired or overflowed before reaching a consumer. Latency covers only what was delivered.", units.Plural(shed, "copy", "copies")))
	add(shed == 0 && r.unsteady(out), "Deliveries were above what the consumers can sustain, as the in-flight window was still filling. Give a longer --warmup.")
	add(out.MatcherUnused && s.Matcher != scenario.Find("matcher").Default, "The topology has no topic binding, so the matcher plays no part.")
	for _, outage := range out.Outages {
		warnings = append(warnings, fmt.Sprintf("A connection was down for %s, from %.1f s into the run: %s", units.Seconds(outage.Duration), outage.Start, outage.Cause))
	}
	held := r.watcher.latest.Load().held
	add(held > 0, fmt.Sprintf("%s still waited in holding queues at the end. They count as undrained, and took up the in-flight window of %s.",
		units.Plural(held, "copy", "copies"), units.Count(s.InFlight)))
	add(out.Audit.Undrained > 0 && r.plan.LongDelayed(time.Second) > 0, "Messages wait in a delayed exchange for longer than a run waits for them. Those still there count as undrained.")
	add(s.Count == 0 && s.Warmup < r.plan.Hold, fmt.Sprintf("The topology holds messages back for up to %s, so deliveries were still building up in the window. Give a --warmup that long.",
		units.Duration(r.plan.Hold)))
	add(out.Incomplete == "" && out.DeliverRate == 0, "Nothing was delivered in the measured window.")
	add(out.Incomplete == "" && out.DeliverRate > 0 && out.Latency.Count == 0, "No message was sent in the measured window, so there is no latency. Give a longer --duration.")
	add(out.Incomplete == "" && out.Churned*out.Measured < heldShare*r.churnRate()*out.Measured-2, fmt.Sprintf(
		"The churn was not held: %s binds and unbinds a second of %s.", units.Number(out.Churned), units.Number(r.churnRate())))
	if !s.StartAt.IsZero() {
		late := r.base.Add(r.timeline.Load().start).Sub(s.StartAt)
		add(late > lateEnough, fmt.Sprintf("The load started %s after --start-at, so it overlapped other instances that much less.", units.Duration(late)))
	}
	return warnings
}

// unsteady reports whether a timed closed loop clearly outran its predicted rate.
func (r *run) unsteady(out *result.Run) bool {
	const margin = 1.1
	if r.scenario.OpenLoop() || r.scenario.Count > 0 || out.PredictedRate == 0 {
		return false
	}
	// Where the window starts and ends decides one acknowledgement's worth for each consumer.
	return (out.DeliverRate-margin*out.PredictedRate)*out.Measured > float64(len(r.consumers)*r.scenario.AckEvery)
}

func (r *run) overloadSymptom(out *result.Run) string {
	offered, behind := units.Rate(out.Load.Offered), r.fellBehind(out)
	var symptom string
	switch {
	case behind && out.PublishRate < heldShare*out.Load.Offered:
		symptom = fmt.Sprintf("the rate of %s was not held, as only %s were sent", offered, units.Rate(out.PublishRate))
	case behind:
		symptom = fmt.Sprintf("the rate of %s was not held, as messages were sent late", offered)
	default:
		symptom = fmt.Sprintf("%s were sent, but not consumed as fast", offered)
	}
	if r.scenario.RateSteps != nil {
		symptom = "on average over the steps, " + symptom
	}
	if out.Load.BacklogGrowth >= 1 {
		symptom += fmt.Sprintf(", and the backlog grew by %s a second", units.Number(out.Load.BacklogGrowth))
	}
	return symptom
}

func (r *run) overloadCause(out *result.Run) string {
	window := units.Count(r.scenario.InFlight)
	if out.Load.Limit == result.LimitGenerator && r.windowTooSmall(out) {
		return fmt.Sprintf("The in-flight window of %s was the limit: raise --in-flight.", window)
	}
	cause := map[result.Limit]string{
		result.LimitGenerator: "The generator was the limit.",
		result.LimitBroker:    "The broker was the limit.",
		result.LimitConsumers: "The consumers were the limit.",
	}[out.Load.Limit]
	if share := r.fullShare(out); share > growthShare {
		cause += fmt.Sprintf(" The in-flight window of %s was full for %s of the time.", window, units.Percent(share))
	}
	return cause
}
