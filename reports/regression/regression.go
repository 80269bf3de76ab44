// Package regression tests whether one result is worse than another.
//
// Cells are paired by their settings. In each pair, the delivery rate and p99
// regress if their medians worsened by more than a tolerance and a one-sided
// Mann-Whitney U test finds the change significant. The accepted chance of a
// false alarm is shared among all the tests of a comparison.
package regression

import (
	"fmt"
	"math"
	"time"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// DefaultTolerance is the worsening that is put down to drift between two processes.
const DefaultTolerance = 0.10

// A p99 that is set by scheduling, not by the scenario, moves by far more than
// the tolerance from one process to the next. It must rise by jumpyRise instead.
// That is any p99 in closed loop, and one that rose by less than schedulerNoise.
const (
	jumpyRise      = 1.0
	schedulerNoise = 2 * time.Millisecond
)

// An Outcome is what a test found.
type Outcome string

// The outcomes of a test. Only Regressed and Untestable fail a comparison.
const (
	Same       Outcome = "same"       // within the tolerance
	Noise      Outcome = "noise"      // beyond the tolerance, but not significant
	Improved   Outcome = "improved"   // significantly, and beyond the tolerance
	Regressed  Outcome = "regressed"  // likewise
	Skipped    Outcome = "skipped"    // neither file has an exact figure, so the rate decides
	Untestable Outcome = "untestable" // a regression could not have been found
)

// A Test compares one figure of two cells.
type Test struct {
	Old, New result.Estimate
	// Change is that of the median, as a fraction of the old one.
	Change float64
	// P is the one-sided chance of such a change from noise alone.
	P       float64
	Outcome Outcome
}

// A Pair is one cell of each file, with its tests.
type Pair struct {
	Label    string
	Old, New *result.Cell
	Rate     Test
	P99      Test
}

// A Comparison is the outcome for two files. Its lists hold whole sentences.
type Comparison struct {
	Tolerance float64
	// Swept names the settings that either file swept.
	Swept []string
	Pairs []Pair
	// Failures are regressions, and audit faults in the new file.
	Failures []string
	// Obstacles say why a regression could have gone unseen.
	Obstacles []string
	// Remarks point out what differs between the files, and what was not compared.
	Remarks []string
}

// Compare tests after against before. The tolerance is a fraction.
func Compare(before, after *result.File, tolerance float64) *Comparison {
	c := &Comparison{Tolerance: tolerance}
	newCells := after.Cells()
	c.Remarks = environments(before, after)
	c.pair(before, after, newCells)
	for _, cell := range newCells {
		if faults := cell.Audit.FaultList(); faults != "" {
			c.Failures = append(c.Failures, fmt.Sprintf("%sthe new file's audit found faults: %s", cell.Prefix(), faults))
		}
	}
	if len(c.Pairs) == 0 {
		c.Obstacles = append(c.Obstacles, "no cell has the same settings in both files")
		return c
	}
	alpha := result.Significance / float64(2*len(c.Pairs))
	var short []*Pair
	for i := range c.Pairs {
		p := &c.Pairs[i]
		p.Rate = test(p.Old.DeliverRate, p.New.DeliverRate, -1, tolerance, alpha)
		p.P99 = testP99(p.Old, p.New, tolerance, alpha)
		if leastP(len(p.Old.Counted), len(p.New.Counted)) > alpha {
			short = append(short, p)
		}
		c.judge(p, leastP(len(p.Old.Counted), len(p.New.Counted)) <= alpha)
	}
	if short != nil {
		needed := result.RepeatsForInterval
		for leastP(needed, needed) > alpha/4 { // with room for one stray repeat
			needed++
		}
		c.Obstacles = append(c.Obstacles, fmt.Sprintf("%d and %d repeats are too few to tell a change from noise; run both sides with --repeat %d",
			len(short[0].Old.Counted), len(short[0].New.Counted), needed))
	}
	return c
}

// leastP returns the one-sided p-value of two samples that do not overlap.
func leastP(n, m int) float64 {
	p := 1.0
	for i := 1; i <= min(n, m); i++ {
		p *= float64(i) / float64(max(n, m)+i)
	}
	return p
}

// test compares a figure for which a change with the sign of worse is a loss.
func test(before, after result.Estimate, worse, tolerance, alpha float64) Test {
	t := Test{Old: before, New: after, P: 1, Outcome: Untestable}
	if len(before.Values) == 0 || len(after.Values) == 0 || before.Median == 0 {
		return t
	}
	t.Change, t.P = after.Median/before.Median-1, before.P(after)/2
	switch {
	case leastP(len(before.Values), len(after.Values)) > alpha:
	case math.Abs(t.Change) <= tolerance:
		t.Outcome = Same
	case t.P > alpha:
		t.Outcome = Noise
	case t.Change*worse > 0:
		t.Outcome = Regressed
	default:
		t.Outcome = Improved
	}
	return t
}

func testP99(before, after *result.Cell, tolerance, alpha float64) Test {
	x, y := before.Latency.P99, after.Latency.P99
	t := test(x, y, +1, tolerance, alpha)
	jumpy := !after.OpenLoop() || math.Abs(y.Median-x.Median) < float64(schedulerNoise)
	if jumpy && (t.Outcome == Regressed || t.Outcome == Improved) && max(x.Median, y.Median) <= (1+jumpyRise)*min(x.Median, y.Median) {
		t.Outcome = Noise
	}
	// A lower bound can prove only that its own side is the higher.
	switch {
	case t.Outcome == Untestable:
	case x.LowerBound && y.LowerBound:
		t.Outcome = Skipped
	case y.LowerBound && t.Outcome != Regressed, x.LowerBound && t.Change > tolerance:
		t.Outcome = Untestable
	}
	return t
}

// judge puts a pair's outcomes into words.
func (c *Comparison) judge(p *Pair, enoughRepeats bool) {
	say := func(list *[]string, format string, args ...any) {
		if p.Label != "" {
			format, args = "%s: "+format, append([]any{p.Label}, args...)
		}
		*list = append(*list, fmt.Sprintf(format, args...))
	}
	if t := p.Rate; t.Outcome == Regressed {
		say(&c.Failures, "deliveries fell by %s, from %s to %s", units.Percent(-t.Change), units.Number(t.Old.Median), units.Rate(t.New.Median))
	}
	if t := p.P99; t.Outcome == Regressed {
		say(&c.Failures, "p99 rose by %s, from %s to %s", units.Percent(t.Change), units.Nanoseconds(t.Old.Median), units.Nanoseconds(t.New.Median))
	}
	if t := p.Rate; t.Outcome == Noise && t.Change < 0 {
		say(&c.Remarks, "Deliveries fell by %s, but the repeats scatter too widely to be sure. More or longer runs would tell.", units.Percent(-t.Change))
	}
	if p.P99.Outcome == Skipped {
		say(&c.Remarks, "Both files have only a lower bound for p99, so the delivery rate alone was tested.")
	}
	if p.Old.Audit.Faults() > 0 {
		say(&c.Remarks, "The old file's audit found faults: %s.", p.Old.Audit.FaultList())
	}
	if p.Old.Incomplete != "" {
		say(&c.Remarks, "An old run ended early: %s", p.Old.Incomplete)
	}
	switch {
	case p.New.Incomplete != "":
		say(&c.Obstacles, "a new run ended early: %s", p.New.Incomplete)
	case p.Old.Typical.Incomplete != "":
		say(&c.Obstacles, "every old run ended early")
	case !enoughRepeats:
	case p.Rate.Outcome == Untestable:
		say(&c.Obstacles, "the old runs delivered nothing")
	case p.P99.Outcome == Untestable && (p.P99.Old.LowerBound || p.P99.New.LowerBound):
		say(&c.Obstacles, "p99 is only a lower bound in one file, as messages were still waiting at the end")
	case p.P99.Outcome == Untestable:
		say(&c.Obstacles, "too few runs measured a latency")
	}
}
