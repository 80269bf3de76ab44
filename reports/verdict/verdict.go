// Package verdict says in plain words what a result shows: what won, by how much
// and at what cost, and how far that can be trusted.
//
// Closed-loop cells are ranked by delivery rate, and cells at one offered rate
// by p99. A sweep of the rate itself is judged by the highest rate that held.
// A cell that ended early, has audit faults or lacks a figure is not ranked.
package verdict

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// A Verdict is whole sentences, with users' text unescaped.
type Verdict struct {
	Headline string
	Details  []string
	// Effects say what each swept setting did, or how each group of cells fared.
	Effects []string
	// Caveats say what was left out and how sure the rest is.
	Caveats []string
	// Chosen is the cell to take, if the verdict favours one of several.
	Chosen *result.Cell
}

// A Mark singles out a cell.
type Mark string

// The marks that a verdict gives.
const (
	Best    Mark = "best"    // ahead of every other cell, beyond noise
	Ahead   Mark = "ahead"   // as Best, but with too few repeats for a test
	Tied    Mark = "tied"    // among the leaders, which cannot be told apart
	Highest Mark = "highest" // the highest offered rate that was held
	Answer  Mark = "answer"  // what a search chose
)

// maxListed bounds the cells or values that one sentence or list names.
const maxListed = 6

// maxEffects bounds the groups of cells that each get a line.
const maxEffects = 12

// unevenBelow is the fairness under which a lone cell's verdict mentions it.
const unevenBelow = 0.9

// Of judges f, whose cells are given.
func Of(f *result.File, cells []*result.Cell) (Verdict, map[*result.Cell]Mark) {
	j := judge{swept: f.Swept, marks: map[*result.Cell]Mark{}}
	switch {
	case f.Answer != nil:
		j.search(f.Answer, cells)
	case f.IsSearch():
		j.Headline = "The search ended early, so it has no answer."
	case len(cells) == 1:
		j.single(cells[0])
	default:
		j.matrix(cells)
		if f.EndedEarly() != "" {
			j.Caveats = append(j.Caveats, "The measurement ended early, so cells or repeats may be missing.")
		}
	}
	return j.Verdict, j.marks
}

// A judge builds one verdict.
type judge struct {
	Verdict
	swept []string
	tie   string // of the measure that decided
	// ranked is "ranked " if some cells are not, and else empty. It keeps "every cell" true.
	ranked string
	marks  map[*result.Cell]Mark
}

func (j *judge) detail(sentence string) { j.Details = append(j.Details, sentence) }

func (j *judge) search(answer *result.Answer, cells []*result.Cell) {
	j.Headline = answer.Summary
	if first, rest, more := strings.Cut(answer.Summary, ". "); more {
		j.Headline, j.Details = first+".", []string{rest}
	}
	name, found := "rate", answer.Rate
	if answer.Prefetch > 0 {
		name, found = "prefetch", float64(answer.Prefetch)
	}
	for _, c := range cells {
		if value, ok := c.Params[name].Number(); ok && found > 0 && value == found {
			if j.Chosen == nil || c.Typical.Measured > j.Chosen.Typical.Measured {
				j.Chosen = c
			}
		}
	}
	if j.Chosen != nil {
		j.marks[j.Chosen] = Answer
	}
}

func (j *judge) single(c *result.Cell) {
	switch {
	case c.Typical.Unmeasured():
		j.Headline = "Nothing was measured."
	case !c.OpenLoop():
		j.Headline = fmt.Sprintf("Delivered %s in closed loop, with %s.", units.Rate(c.DeliverRate.Median), p99(c))
	case c.Overloaded():
		j.Headline = fmt.Sprintf("%s was not held: %s.", units.Rate(c.Typical.Load.Offered), overload(c))
	default:
		j.Headline = fmt.Sprintf("Held %s with %s.", units.Rate(c.Typical.Load.Offered), p99(c))
	}
	if faults := c.Audit.FaultList(); faults != "" {
		j.Details, j.Headline = []string{j.Headline}, "The audit found faults: "+faults+"."
	} else if c.Incomplete != "" {
		j.Details, j.Headline = []string{j.Headline}, "The run ended early: "+c.Incomplete
	}
	if len(c.FairBusy.Values) > 0 && c.FairBusy.Median < unevenBelow {
		j.detail(fmt.Sprintf("The work was shared unevenly: fairness is %s by busy time.", units.Index(c.FairBusy.Median)))
	}
}

func (j *judge) matrix(cells []*result.Cell) {
	var closed, open []*result.Cell
	var excluded []string
	for _, c := range cells {
		switch reason := unranked(c); {
		case reason != "":
			excluded = append(excluded, c.Label+" ("+reason+")")
		case c.OpenLoop():
			open = append(open, c)
		default:
			closed = append(closed, c)
		}
	}
	if excluded != nil {
		j.Caveats = append(j.Caveats, "Not ranked: "+enumerate(excluded)+".")
		j.ranked = "ranked "
	}
	ranked := slices.Concat(open, closed)
	if slices.Contains(j.swept, "matcher") && slices.ContainsFunc(ranked, matcherUnused) {
		if len(without(without(j.swept, "matcher"), "rate")) == 0 {
			j.Headline = "No matcher is ranked: the topology has no topic binding, so the matcher plays no part."
			return
		}
		j.Caveats = append(j.Caveats, "Where the topology has no topic binding, the matcher plays no part, and a gap between matchers is noise.")
	}
	switch {
	case len(ranked) == 0:
		j.Headline = "No cell can be ranked."
		return
	case len(open) == 0:
		j.byRate(closed)
	case slices.Contains(j.swept, "rate"):
		j.byLoad(open)
	default:
		j.byLatency(open)
	}
	if len(open) > 0 && len(closed) > 0 {
		fastest := rank(closed, throughput).best()
		j.detail(fmt.Sprintf("In closed loop, which is not ranked with these, %s delivered %s.", fastest.Label, units.Rate(fastest.DeliverRate.Median)))
	}
	j.Caveats = append(j.Caveats, certainty(fewestRepeats(ranked), j.tie))
}

func matcherUnused(c *result.Cell) bool { return c.Typical.MatcherUnused }

func unranked(c *result.Cell) string {
	switch {
	case c.Audit.Faults() > 0:
		return "audit faults"
	case c.Incomplete != "":
		return "ended early"
	case c.DeliverRate.Median == 0:
		return "delivered nothing"
	case len(c.Latency.P99.Values) == 0:
		return "no latency measured"
	}
	return ""
}

func fewestRepeats(cells []*result.Cell) int {
	fewest := math.MaxInt
	for _, c := range cells {
		fewest = min(fewest, len(c.Counted))
	}
	return fewest
}

// certainty says how far a verdict from so many repeats can be trusted. The
// tie is that of the measure that decided, or empty if nothing was ranked.
func certainty(repeats int, tie string) string {
	switch {
	case tie == "" && repeats == 1:
		return "This rests on a single run of each cell. Add --repeat 6 to test it."
	case tie == "":
		return fmt.Sprintf("A rate counts as held if most of its %d repeats held it.", repeats)
	case repeats == 1:
		return "This rests on a single run of each cell, so " + tie + " counts as a tie, and a larger gap may still be noise. Add --repeat 6 to test it."
	case repeats < result.RepeatsForTest:
		return fmt.Sprintf("%d repeats are too few to tell a difference from noise, so no winner is named. Use --repeat 6.", repeats)
	}
	return fmt.Sprintf("A difference counts only if it is beyond the noise of %d repeats (Mann-Whitney U test, p<%v).", repeats, result.Significance)
}

// p99 writes "p99 3 ms", saying so if that is lateness or a lower bound.
func p99(c *result.Cell) string {
	e, words := c.Latency.P99.Estimate, "p99 "
	if len(e.Values) == 0 {
		return "no latency measured"
	}
	if c.Typical.Lateness {
		words += "lateness "
	}
	return words + atLeast(e)
}

// atLeast writes a latency, saying so if it is a lower bound.
func atLeast(e result.Estimate) string {
	if e.LowerBound {
		return "at least " + units.Nanoseconds(e.Median)
	}
	return units.Nanoseconds(e.Median)
}

// overload says what gave way in an overloaded cell.
func overload(c *result.Cell) string {
	delivered := units.Rate(c.DeliverRate.Median) + " were delivered"
	if limit := c.Overloads[0].Load.Limit; limit != "" {
		return fmt.Sprintf("the %s could not keep up, and %s", limit, delivered)
	}
	return delivered
}

// enumerate writes "a, b and c", cut short after maxListed items.
func enumerate(items []string) string {
	if len(items) > maxListed {
		items = append(slices.Clone(items[:maxListed-1]), units.Count(len(items)-maxListed+1)+" more")
	}
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}

func labels(cells []*result.Cell) string {
	names := make([]string, len(cells))
	for i, c := range cells {
		names[i] = c.Label
	}
	return enumerate(names)
}
