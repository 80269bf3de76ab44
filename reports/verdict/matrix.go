package verdict

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// matrix chooses among several cells.
func (j *judge) matrix(all []*result.Cell) {
	cells := j.leaveOut(all, unsound)
	open, closed := partition(cells, (*result.Cell).OpenLoop)
	if len(open) > 0 && len(closed) > 0 {
		cells = open
		fastest, _ := byRate.rank(closed)
		j.caveat("In closed loop, which is not ranked with these, %s delivers %s.", fastest[0].Label, rate(fastest[0]))
	}
	switch {
	case len(cells) == 0:
		j.headline("No cell can be ranked.")
	case slices.Equal(j.Swept, []string{"matcher"}) && cells[0].Typical.MatcherUnused:
		j.headline("No matcher is ranked: the topology has no topic binding, so the matcher plays no part.")
	case j.Gates(cells[0]) != nil:
		j.byTarget(cells)
	case len(open) > 0:
		j.byLoad(cells)
	default:
		j.contest(cells, byRate)
	}
	j.guarantees(all)
	if j.EndedEarly() != "" {
		j.caveat("The measurement ended early, so cells or repeats may be missing.")
	}
}

func unsound(c *result.Cell) string {
	switch {
	case c.Audit.Faults() > 0:
		return "audit faults"
	case c.Audit.Unverified != "":
		return "audit unverified"
	case c.Incomplete != "":
		return "ended early"
	case c.DeliverRate.Median == 0:
		return "delivered nothing"
	case c.OpenLoop() && c.Latency.P99.Doubt == result.HarnessLimit:
		return string(result.HarnessLimit)
	}
	return ""
}

// leaveOut returns the cells for which there is no reason to, and names the others.
func (j *judge) leaveOut(cells []*result.Cell, reason func(*result.Cell) string) []*result.Cell {
	kept, left := partition(cells, func(c *result.Cell) bool { return reason(c) == "" })
	if left != nil {
		j.caveat("Not ranked: %s.", list(left, func(c *result.Cell) string { return c.Label + " (" + reason(c) + ")" }))
	}
	return kept
}

func held(c *result.Cell) bool { return !c.Overloaded() && c.Latency.P99.Doubt != result.Survivors }

// rateSettings returns the swept settings that give a rate, of all messages or of one flow.
func (j *judge) rateSettings() []string {
	names, _ := partition(j.Swept, func(name string) bool {
		key := name[strings.LastIndex(name, ".")+1:]
		return key == "rate" || key == "rate-steps"
	})
	return names
}

// atHighestRate returns the passing cells that were offered the most. A pass above a failure of the same settings is taken as chance.
func (j *judge) atHighestRate(cells []*result.Cell, passes func(*result.Cell) bool) (top []*result.Cell, firstFailures []*result.Cell) {
	load := func(c *result.Cell) float64 { return c.Typical.Load.Offered }
	others, most := without(j.Swept, j.rateSettings()...), 0.0
	for _, rising := range result.Group(cells, func(c *result.Cell) result.Params { return c.Params.Only(others) }) {
		slices.SortStableFunc(rising, func(a, b *result.Cell) int { return cmp.Compare(load(a), load(b)) })
		if at := slices.IndexFunc(rising, func(c *result.Cell) bool { return !passes(c) }); at >= 0 {
			rising, firstFailures = rising[:at], append(firstFailures, rising[at])
		}
		if len(rising) > 0 {
			top, most = append(top, rising[len(rising)-1]), max(most, load(rising[len(rising)-1]))
		}
	}
	if j.rateSettings() != nil {
		top, _ = partition(top, func(c *result.Cell) bool { return load(c) >= 0.995*most })
	}
	return top, firstFailures
}

// byLoad ranks open-loop cells by the rate that they held, and then by p99.
func (j *judge) byLoad(cells []*result.Cell) {
	top, failed := j.atHighestRate(cells, held)
	ratesSwept := j.rateSettings() != nil
	switch {
	case top == nil && ratesSwept:
		j.headline("Not even %s is held: %s.", offered(failed[0]), overload(failed[0]))
		return
	case top == nil:
		j.contest(cells, byRate)
		j.Headline = "No cell keeps up with " + offered(cells[0]) + ". " + j.Headline
		return
	case len(top) > 1:
		j.contest(top, byP99)
		if ratesSwept {
			j.Headline = "The highest rate held is " + offered(top[0]) + ". " + j.Headline
		}
	case ratesSwept:
		j.choose(top[0], Highest)
		j.headline("%s holds the highest rate, %s%s.", top[0].Label, offered(top[0]), waits(top[0].Latency.P99, top[0].Typical.Lateness))
	default:
		j.choose(top[0], Best)
		j.headline("Choose %s: it alone keeps up with %s%s.", top[0].Label, offered(top[0]),
			waits(top[0].Latency.P99, top[0].Typical.Lateness))
	}
	switch {
	case len(failed) == 1:
		j.detail("%s does not keep up: %s.", failed[0].Label, overload(failed[0]))
	case failed != nil:
		j.detail("%s do not keep up.", list(failed, label))
	case ratesSwept:
		j.detail("No rate overloaded it. mqbench capacity searches for the limit.")
	}
}

func (j *judge) choose(c *result.Cell, mark Mark) { j.Chosen, j.Marks[c] = c, mark }

// byTarget chooses the cheapest cell that meets every gate; of several rates, at the highest.
func (j *judge) byTarget(cells []*result.Cell) {
	ruling := func(c *result.Cell) result.Ruling { return result.Worst(j.Gates(c)) }
	meets := func(c *result.Cell) bool { return ruling(c) == result.Met }
	passing, _ := partition(cells, meets)
	untold, _ := partition(cells, func(c *result.Cell) bool { return ruling(c) == result.Untold })
	ratesSwept := cells[0].OpenLoop() && j.rateSettings() != nil
	if ratesSwept {
		passing, _ = j.atHighestRate(passing, meets)
	}
	meeting := "meets"
	if untold != nil {
		meeting = "is known to meet"
		j.caveat("Whether the target is met cannot be told for %s.", list(untold, label))
	}
	if passing == nil {
		j.headline("No cell %s the target.", meeting)
		return
	}
	by := byRate
	if cells[0].OpenLoop() {
		by = byP99
	}
	least := cost(slices.MinFunc(passing, func(a, b *result.Cell) int { return slices.Compare(cost(a), cost(b)) }))
	cheapest, costlier := partition(passing, func(c *result.Cell) bool { return slices.Equal(cost(c), least) })
	leaders, _ := by.rank(cheapest)
	switch c := leaders[0]; {
	case costlier == nil && len(passing) > 1:
		j.contest(passing, by)
		j.Headline = units.Count(len(passing)) + " of " + units.Count(len(cells)) + " cells meet the target. " + j.Headline
	case ratesSwept && costlier == nil:
		j.choose(c, Highest)
		j.headline("%s is the highest rate that %s the target, with %s.", c.Label, meeting, by.write(c))
	case costlier == nil:
		j.choose(c, Best)
		j.headline("Choose %s: it alone %s the target, with %s.", c.Label, meeting, by.write(c))
	default:
		j.choose(c, Cheapest)
		j.headline("Choose %s: it is the cheapest that %s the target, with %s.", c.Label, meeting, by.write(c))
		if len(leaders) > 1 {
			j.detail("As cheap, and not clearly worse: %s.", list(leaders[1:], label))
		}
		if best, _ := by.rank(costlier); by.beats(best[0], c) {
			j.detail("%s takes more consumers or prefetch, and has %s.", best[0].Label, by.write(best[0]))
		}
	}
}

// cost returns what a cell takes, the costliest first: consumers, their workers, and messages prefetched.
func cost(c *result.Cell) []float64 {
	services := c.Typical.Services
	if services == nil {
		prefetch, _ := c.Params["prefetch"].Number()
		concurrency, _ := c.Params["concurrency"].Number()
		services = []result.Service{{Consumers: len(c.Typical.Consumers), Concurrency: int(concurrency), Prefetch: int(prefetch)}}
	}
	sum := make([]float64, 3)
	for _, s := range services {
		for i, each := range []int{1, s.Concurrency, cmp.Or(s.Prefetch, math.MaxInt32)} {
			sum[i] += float64(s.Consumers) * float64(each)
		}
	}
	return sum
}

// guarantees says what a swept setting changes besides speed.
func (j *judge) guarantees(cells []*result.Cell) {
	if slices.Contains(j.Swept, "queue-type") {
		j.detail("The queue types differ in more than speed: a quorum queue replicates each message and writes it to disk before " +
			"it is confirmed. A classic queue lives on one node, and keeps only persistent messages through a restart.")
	}
	if slices.Contains(j.Swept, "confirm") &&
		slices.ContainsFunc(cells, func(c *result.Cell) bool { return c.Params["confirm"].Text == "0" }) {
		j.detail("With confirm=0, a publisher never learns that a message was lost.")
	}
}
