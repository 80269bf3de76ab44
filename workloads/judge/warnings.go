package judge

import (
	"fmt"
	"time"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// lateEnough is the delay past --start-at that is worth a warning.
const lateEnough = 100 * time.Millisecond

// warnings says what weakens the run's figures.
func (e *evidence) warnings(out *result.Run) []string {
	j := e.job
	warnings := append([]string{}, e.Report.Warnings...)
	add := func(when bool, warning string) {
		if when {
			warnings = append(warnings, warning)
		}
	}
	copies := func(n int64) string { return units.Plural(n, "copy", "copies") }
	if out.Load != nil && out.Load.Overloaded {
		warnings = append(warnings, "Overloaded: "+e.overloadSymptom(out)+". "+e.overloadCause(out))
	}
	add(e.generatorSaturated(),
		fmt.Sprintf("The generator was the bottleneck: it used %s of the %s it has. Spread the load with --instance.",
			units.Number(out.Generator.Cores), units.Plural(e.Cores, "core", "cores")))
	add(out.Latency.Unfinished > 0 && j.OpenLoop,
		fmt.Sprintf("%s had not reached a consumer by the end, so latencies from %s up are lower bounds.",
			copies(out.Latency.Unfinished), units.Duration(out.Latency.UnfinishedFrom)))
	var shed int64
	for i := range out.Queues {
		shed += out.Queues[i].Shed
	}
	add(shed > 0, copies(shed)+" expired or overflowed, or passed a delivery limit. Latency covers only what was delivered.")
	add(e.outranTheory(out),
		"Deliveries were above what the consumers can sustain, as the in-flight window was still filling. Give a longer --warmup.")
	add(j.MatcherUnused && j.MatcherChosen, "The topology has no topic binding, so the matcher plays no part.")
	for _, outage := range out.Outages {
		add(true, fmt.Sprintf("A connection was down for %s, from %.1f s into the run: %s",
			units.Seconds(outage.Duration), outage.Start, outage.Cause))
	}
	add(out.Audit.Undrained > 0 && e.longDelayed(time.Second) > 0,
		"Messages wait in a delayed exchange for longer than a run waits for them. Those still there count as undrained.")
	add(out.RateDoubt == result.Unsteady && j.Warmup < j.Hold, "The topology holds messages back for up to "+units.Duration(j.Hold)+
		", so deliveries were still building up in the window. Give a --warmup that long.")
	complete := out.Incomplete == "" && j.Live.Side == ""
	add(complete && out.DeliverRate == 0, "Nothing was delivered in the measured window.")
	add(complete && out.DeliverRate > 0 && out.Latency.Count == 0,
		"No message was sent in the measured window, so there is no latency. Give a longer --duration.")
	add(complete && float64(e.Churned) < heldShare*j.Churn*out.Measured-2,
		fmt.Sprintf("The churn was not held: %s binds and unbinds a second of %s.", units.Number(out.Churned), units.Number(j.Churn)))
	if !j.StartAt.IsZero() {
		late := e.Started.Add(-j.Warmup).Sub(j.StartAt)
		add(late > lateEnough, "The load started "+units.Duration(late)+
			" after --start-at, so it overlapped other instances that much less.")
	}
	return warnings
}

func (e *evidence) overloadSymptom(out *result.Run) string {
	offered, behind := units.Rate(out.Load.Offered), e.fellBehind()
	var symptom string
	switch {
	case behind && out.PublishRate < heldShare*out.Load.Offered:
		symptom = fmt.Sprintf("the rate of %s was not held, as only %s were sent", offered, units.Rate(out.PublishRate))
	case behind:
		symptom = fmt.Sprintf("the rate of %s was not held, as messages were sent late", offered)
	default:
		symptom = offered + " were sent, but not consumed as fast"
	}
	if e.job.Steps != nil {
		symptom = "on average over the steps, " + symptom
	}
	if out.Load.BacklogGrowth >= 1 {
		symptom += fmt.Sprintf(", and the backlog grew by %s a second", units.Number(out.Load.BacklogGrowth))
	}
	return symptom
}

func (e *evidence) overloadCause(out *result.Run) string {
	window := units.Count(e.job.Window.Copies)
	if out.Load.Limit == result.LimitGenerator && e.windowTooSmall() {
		return fmt.Sprintf("The in-flight window of %s was the limit: raise --in-flight.", window)
	}
	cause := map[result.Limit]string{
		result.LimitGenerator: "The generator was the limit.",
		result.LimitBroker:    "The broker was the limit.",
		result.LimitConsumers: "The consumers were the limit.",
	}[out.Load.Limit]
	if share := e.fullShare(); share > growthShare {
		cause += fmt.Sprintf(" The in-flight window of %s was the limit on the backlog: it was full for %s of the time.",
			window, units.Percent(share))
	}
	return cause
}
