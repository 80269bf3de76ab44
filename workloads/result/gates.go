package result

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/mqbench/mqbench/internal/units"
)

// MaxDuration is the longest window.
const MaxDuration = 30 * 24 * time.Hour

// A Gate is one limit that a cell was asked to meet, and how it stands.
type Gate struct {
	Ruling Ruling
	// Finding says why the limit is not met, as a clause. It is empty if it is met.
	Finding string

	used float64 // a service's p99 over its limit
}

// Gates rules on the file's thresholds for one cell. A search's probes are meant to overshoot, so
// they have no gates, and nor has an unmeasured cell. One instance of several answers for its share of MinRate.
func (f *File) Gates(c *Cell) []Gate {
	if f.IsSearch() || c.Typical.Unmeasured() {
		return nil
	}
	return c.gates(f.Thresholds, cmp.Or(f.Instance, &Instance{Count: 1}).Count)
}

// Worst returns the worst ruling among gates: Met if there are none.
func Worst(gates []Gate) Ruling {
	worst := Met
	for _, gate := range gates {
		worst = max(worst, gate.Ruling)
	}
	return worst
}

// gates rules on each threshold that is set, and on each service's MaxP99, from the farthest over it.
func (c *Cell) gates(limits Thresholds, instances int) []Gate {
	var gates []Gate
	if limits.MaxP99 > 0 {
		gates = append(gates, c.Latency.P99.gate(limits.MaxP99, "--max-p99"))
	}
	first := len(gates)
	for _, s := range c.Typical.Services {
		if s.MaxP99 > 0 {
			p99 := c.ServiceP99(s.Name, s.Instance)
			gate := p99.gate(s.MaxP99, "its max-p99")
			if gate.used = p99.Median / float64(s.MaxP99); gate.Ruling != Met {
				gate.Finding = Qualified(s.Name, s.Instance) + ": " + gate.Finding
			}
			gates = append(gates, gate)
		}
	}
	slices.SortStableFunc(gates[first:], func(a, b Gate) int { return cmp.Compare(b.used, a.used) })
	if limits.MinRate > 0 {
		gates = append(gates, c.rateGate(limits.MinRate, instances))
	}
	switch limit, busy := limits.MinFairness, c.FairBusy; {
	case limit == 0:
	case len(busy.Values) == 0:
		gates = append(gates, Gate{Ruling: Missed, Finding: fmt.Sprintf("nothing was delivered, so --min-fairness %v is not met", limit)})
	case busy.Median < limit:
		gates = append(gates, Gate{Ruling: Missed,
			Finding: fmt.Sprintf("fairness is %s, below --min-fairness %v", units.Index(busy.Median), limit)})
	default:
		gates = append(gates, Gate{Ruling: Met})
	}
	return gates
}

// Qualified names a queue or a service, with its instance in a merged file.
func Qualified(name string, instance int) string {
	if instance > 0 {
		return fmt.Sprintf("%d: %s", instance, name)
	}
	return name
}

func (c *Cell) rateGate(limit float64, instances int) Gate {
	gate := Gate{Ruling: c.RateAtLeast(limit / float64(instances))}
	rate, name := units.Rate(c.DeliverRate.Median), "--min-rate "+units.Number(limit)
	if instances > 1 {
		name = "this instance's share of " + name
	}
	switch doubt := c.DeliverRate.Doubt; gate.Ruling {
	case Missed:
		gate.Finding = fmt.Sprintf("%s were delivered, below %s", rate, name)
	case Untold:
		gate.Finding = fmt.Sprintf("%s cannot be told, as the rate of %s is doubted (%s); %s", name, rate, doubt,
			Remedy(doubt, 0, c.Typical.Simulated()))
	}
	return gate
}

func (t Tail) gate(limit time.Duration, name string) Gate {
	gate, p99 := Gate{Ruling: t.Within(limit)}, units.Nanoseconds(t.Median)
	name += " " + limit.String()
	remedy := Remedy(t.Doubt, t.NeedsFor(limit), t.simulated)
	switch {
	case gate.Ruling == Met:
	case t.repeats == nil:
		gate.Finding = fmt.Sprintf("no latency was measured, so %s is not met", name)
	case t.LowerBound:
		gate.Finding = fmt.Sprintf("p99 is %s or more, so %s is not met", p99, name)
	case gate.Ruling == Missed && t.Median > float64(limit):
		gate.Finding = fmt.Sprintf("p99 is %s, above %s", p99, name)
	case gate.Ruling == Missed:
		gate.Finding = fmt.Sprintf("%s is not met: under overload, the p99 of %s leaves out the messages that were dropped or piled up",
			name, p99)
	case t.Doubt != "":
		gate.Finding = fmt.Sprintf("%s cannot be told, as the p99 of %s is doubted (%s); %s", name, p99, t.Doubt, remedy)
	default:
		gate.Finding = fmt.Sprintf("%s cannot be told, as p99 lies between %s and %s; %s", name, units.Nanoseconds(t.Low),
			units.Nanoseconds(t.High), remedy)
	}
	return gate
}

// Remedy says, as a clause, what would end a doubt or narrow an interval. needs is a window in seconds, or 0 if it is unknown.
func Remedy(doubt Doubt, needs float64, simulated bool) string {
	remedy := "give a longer --duration"
	switch {
	case doubt == Survivors:
		return "lower the rate, or add consumers"
	case doubt == HarnessLimit:
		return "raise --in-flight, or spread the load with --instance"
	case doubt == ClocksDisagree:
		return "synchronize the machines' clocks"
	case doubt == Unsteady:
		return "give a longer --warmup"
	case needs > MaxDuration.Seconds():
		return "no one run is long enough, so give --repeat"
	case needs > 0:
		remedy = "it needs a --duration of about " + roundedUp(needs)
	}
	if !simulated {
		remedy += ", or use mqbench simulate"
	}
	return remedy
}

// roundedUp writes seconds as a flag's value, with one or two digits.
func roundedUp(seconds float64) string {
	unit := "s"
	for _, larger := range []string{"m", "h"} {
		if seconds > 90 {
			seconds, unit = seconds/60, larger
		}
	}
	return fmt.Sprintf("%.0f%s", math.Ceil(seconds), unit)
}
