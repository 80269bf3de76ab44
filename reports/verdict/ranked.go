package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// fairnessMargin is the least loss of fairness that counts as a cost.
const fairnessMargin = 0.02

// byRate ranks cells that each ran as fast as they could.
func (j *judge) byRate(cells []*result.Cell) {
	r := rank(cells, throughput)
	best, repeats := r.best(), fewestRepeats(cells)
	rate := func(c *result.Cell) string { return units.Rate(c.DeliverRate.Median) }
	j.tie = throughput.tie(cells)
	mark(j.marks, r, repeats)
	switch last := r.leaders[len(r.leaders)-1]; {
	case len(cells) == 1:
		j.Headline = fmt.Sprintf("Only %s can be ranked: it delivered %s.", best.Label, rate(best))
		return
	case len(r.rest) == 0:
		j.Headline = fmt.Sprintf("No clear winner: the %scells delivered %s to %s.", j.ranked, units.Number(last.DeliverRate.Median), rate(best))
	case len(r.leaders) == 1:
		j.Headline = fmt.Sprintf("%s %s with %s, %s.", best.Label, wins(repeats), rate(best), gaps(r))
	default:
		j.Headline = fmt.Sprintf("%s tie for the lead, at %s to %s.", j.leaders(r.leaders), units.Number(last.DeliverRate.Median), rate(best))
		j.detail(fmt.Sprintf("The fastest, %s, delivered %s.", best.Label, gaps(r)))
	}
	switch quickest := rank(r.leaders, tail); {
	case len(quickest.rest) > 0:
		j.Chosen = quickest.best()
		slowest := quickest.rest[len(quickest.rest)-1]
		j.detail(fmt.Sprintf("Among the tied cells, %s has the lowest latency, with %s. The highest is %s, with %s.", j.Chosen.Label, p99(j.Chosen), p99(slowest), slowest.Label))
		j.cost(j.Chosen.Label, cells, true)
	case len(r.rest) > 0:
		j.Chosen = best
		j.cost("It", cells, true)
	}
	j.fanOut(cells)
	j.effects(cells, throughput)
}

// leaders names tied cells, by their settings alone if there are only a few.
func (j *judge) leaders(cells []*result.Cell) string {
	if len(cells) <= 3 {
		return labels(cells)
	}
	shared := slices.DeleteFunc(slices.Clone(j.swept), func(name string) bool {
		return slices.ContainsFunc(cells, func(c *result.Cell) bool { return c.Params[name] != cells[0].Params[name] })
	})
	if label := cells[0].Params.Label(shared); label != "" {
		return fmt.Sprintf("%d cells with %s", len(cells), label)
	}
	return fmt.Sprintf("%d cells", len(cells))
}

// gaps compares the best cell with the first and the last that it beats.
func gaps(r ranking[*result.Cell]) string {
	against := func(c *result.Cell) string { return times(throughput.lead(r.best(), c)) }
	next, last := r.rest[0], r.rest[len(r.rest)-1]
	switch {
	case next == last:
		return against(next) + " " + next.Label
	case len(r.leaders) > 1: // a tied cell is the next, and a noisy one may be the slowest
		return fmt.Sprintf("%s %s and %s %s", against(next), next.Label, against(last), last.Label)
	}
	return fmt.Sprintf("%s the next (%s) and %s the slowest (%s)", against(next), next.Label, against(last), last.Label)
}

// byLatency ranks cells that were offered the same load.
func (j *judge) byLatency(cells []*result.Cell) {
	held := slices.DeleteFunc(slices.Clone(cells), (*result.Cell).Overloaded)
	overloaded := slices.DeleteFunc(slices.Clone(cells), func(c *result.Cell) bool { return !c.Overloaded() })
	offered := units.Rate(cells[0].Typical.Load.Offered)
	if len(held) == 0 {
		j.byRate(cells)
		j.Details = slices.Insert(j.Details, 0, j.Headline)
		j.Headline = fmt.Sprintf("No %scell held %s, so they are ranked by what they delivered.", j.ranked, offered)
		return
	}
	r := rank(held, tail)
	best, repeats := r.best(), fewestRepeats(cells)
	j.tie = tail.tie(cells)
	mark(j.marks, ranking[*result.Cell]{r.leaders, slices.Concat(r.rest, overloaded)}, repeats)
	switch last := r.leaders[len(r.leaders)-1]; {
	case len(cells) == 1:
		j.Headline = fmt.Sprintf("%s held %s, with %s.", best.Label, offered, p99(best))
	case len(held) == 1 && j.ranked != "":
		j.Headline = fmt.Sprintf("Of the ranked cells, only %s held %s, with %s.", best.Label, offered, p99(best))
	case len(held) == 1:
		j.Headline = fmt.Sprintf("Only %s held %s, with %s.", best.Label, offered, p99(best))
	case len(r.rest) == 0 && len(overloaded) == 0:
		j.Headline = fmt.Sprintf("No clear winner: every %scell held %s, with %s to %s.", j.ranked, offered, p99(best), atLeast(last.Latency.P99.Estimate))
	case len(r.leaders) == 1:
		j.Headline = fmt.Sprintf("At %s, %s %s with %s.", offered, best.Label, wins(repeats), p99(best))
	default:
		j.Headline = fmt.Sprintf("At %s, %s tie for the lead, with %s to %s.", offered, j.leaders(r.leaders), p99(best), atLeast(last.Latency.P99.Estimate))
	}
	j.slowerTails(r)
	if len(overloaded) > 0 {
		j.detail(fmt.Sprintf("Overloaded at that rate: %s.", labels(overloaded)))
	}
	if len(r.rest)+len(overloaded) > 0 {
		j.Chosen = best
		j.cost(best.Label, held, false)
	}
	j.effects(cells, tail)
}

// slowerTails compares the next and the last cell with the best.
func (j *judge) slowerTails(r ranking[*result.Cell]) {
	if len(r.rest) == 0 {
		return
	}
	against := func(c *result.Cell) string {
		return fmt.Sprintf("%s has %s, %s", c.Label, p99(c), worse(tail, tail.lead(r.best(), c)))
	}
	if len(r.rest) == 1 {
		j.detail(fmt.Sprintf("%s.", against(r.rest[0])))
	} else {
		j.detail(fmt.Sprintf("Next, %s. Last, %s.", against(r.rest[0]), against(r.rest[len(r.rest)-1])))
	}
}

// cost says what the chosen cell, which subject names, gives up against the others.
func (j *judge) cost(subject string, cells []*result.Cell, inLatency bool) {
	chosen := j.Chosen
	var costs []string
	exact := slices.DeleteFunc(slices.Clone(cells), func(c *result.Cell) bool { return c.Latency.P99.LowerBound })
	if inLatency && len(exact) > 0 {
		if quickest := rank(exact, tail).best(); tail.beats(quickest, chosen) {
			costs = append(costs, fmt.Sprintf("%s, against %s with %s", p99(chosen), units.Nanoseconds(quickest.Latency.P99.Median), quickest.Label))
		}
	}
	fairest := slices.MaxFunc(cells, func(a, b *result.Cell) int { return cmp.Compare(a.FairBusy.Median, b.FairBusy.Median) })
	if fairest.FairBusy.Median-chosen.FairBusy.Median > fairnessMargin {
		costs = append(costs, fmt.Sprintf("busy-time fairness %s, against %s with %s", units.Index(chosen.FairBusy.Median), units.Index(fairest.FairBusy.Median), fairest.Label))
	}
	if a := chosen.Audit; a.Dropped > 0 && a.Expected > 0 {
		costs = append(costs, units.Percent(float64(a.Dropped)/float64(a.Expected))+" of its copies were dropped")
	}
	switch fairness := units.Index(chosen.FairBusy.Median); {
	case costs != nil:
		j.detail(fmt.Sprintf("%s comes at a cost: %s.", subject, strings.Join(costs, "; ")))
	case len(cells) == 1:
	case inLatency && chosen.Latency.P99.LowerBound:
		j.detail(fmt.Sprintf("%s has an unknown cost in latency (%s), and no clear one in busy-time fairness (%s).", subject, p99(chosen), fairness))
	case inLatency:
		j.detail(fmt.Sprintf("%s has no clear cost in latency (%s) or busy-time fairness (%s).", subject, p99(chosen), fairness))
	default:
		j.detail(fmt.Sprintf("%s has no clear cost in busy-time fairness (%s).", subject, fairness))
	}
}

// fanOut warns where cells deliver different numbers of copies for each message.
func (j *judge) fanOut(cells []*result.Cell) {
	copies := result.Estimated(cells, (*result.Cell).FanOut).Values
	least, most := copies[0], copies[len(copies)-1]
	if most <= 1.05*least {
		return
	}
	top := slices.MaxFunc(cells, func(a, b *result.Cell) int { return cmp.Compare(a.PublishRate.Median, b.PublishRate.Median) })
	j.detail(fmt.Sprintf("Fan-out inflates deliveries: these cells make %s to %s copies of a message. By messages published, %s is highest, at %s.",
		units.Number(least), units.Number(most), top.Label, units.Rate(top.PublishRate.Median)))
}
