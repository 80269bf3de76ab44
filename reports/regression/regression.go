// Package regression tests whether one result is worse than another.
//
// Cells are paired by their settings. In each pair, the delivery rate and p99
// regress if their medians worsened by more than a tolerance and a one-sided
// Mann-Whitney U test finds the change significant. The accepted chance of a
// false alarm is shared among all the tests of a comparison. A rate that the
// processor set is first adjusted for how fast and how busy the machine was.
package regression

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// DefaultTolerance is the worsening that does not count.
const DefaultTolerance = 0.10

// An Outcome is what a test found.
type Outcome string

// The outcomes of a test. Only Regressed and Untestable fail a comparison.
const (
	Same       Outcome = "same"       // within the tolerance
	Noise      Outcome = "noise"      // beyond the tolerance, but not significant
	Improved   Outcome = "improved"   // significantly, and beyond the tolerance
	Regressed  Outcome = "regressed"  // likewise
	Skipped    Outcome = "skipped"    // p99 is doubted or only follows the rate, so the rate decides
	Untestable Outcome = "untestable" // a regression could not have been found
)

// A Test compares one figure of two cells.
type Test struct {
	Old, New result.Estimate
	// Change is that of the median, as a fraction of the old one.
	Change float64
	// Adjusted is the change without that in the machine. Where it is set, it was tested in place of Change.
	Adjusted *float64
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
	// Services has a sentence for each service whose own p99 regressed.
	Services []string
}

// A Comparison is the outcome for two files. Its lists hold whole sentences.
type Comparison struct {
	Tolerance float64
	// Simulated says that both files were made on the virtual clock.
	Simulated bool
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
	c := &Comparison{Tolerance: tolerance, Simulated: before.Simulated() && after.Simulated()}
	if before.Simulated() != after.Simulated() {
		c.Obstacles = append(c.Obstacles, "one file was simulated and the other measured, and the two clocks are not compared")
		return c
	}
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
	// A pair with a run that ended early is named below.
	if reason := after.EndedEarly(); reason != "" && !slices.ContainsFunc(c.Pairs, func(p Pair) bool { return p.New.Incomplete != "" }) {
		c.Obstacles = append(c.Obstacles, "the new measurement ended early: "+reason)
	}
	t := tester{tolerance, result.Significance / float64(2*len(c.Pairs))}
	var short *Pair
	scatter := 0.0
	for i := range c.Pairs {
		p := &c.Pairs[i]
		p.Rate, p.P99, p.Services = t.rate(p.Old, p.New), t.p99(p.Old, p.New), t.services(p.Old, p.New)
		enough := t.testable(len(p.Old.Counted), len(p.New.Counted)) || after.Simulated() && p.P99.Outcome != Untestable
		if !enough {
			short = p
		} else if p.Rate.Outcome != Regressed && p.Rate.Adjusted == nil {
			scatter = max(scatter, p.Rate.Old.Spread(), p.Rate.New.Spread())
		}
		c.judge(p, enough)
	}
	if scatter > max(tolerance, DefaultTolerance) {
		c.Remarks = append(c.Remarks, fmt.Sprintf(
			"Delivery rates scatter by up to ±%s, so a fall of that size could go unseen. Longer runs or a quieter machine narrow that.",
			units.Percent(scatter)))
	}
	if short != nil {
		needed := result.RepeatsForInterval
		for leastP(needed, needed) > t.alpha/4 { // with room for one stray repeat
			needed++
		}
		c.Obstacles = append(c.Obstacles,
			fmt.Sprintf("%d and %d repeats are too few to tell a change from noise; run both sides with --repeat %d",
				len(short.Old.Counted), len(short.New.Counted), needed))
	}
	return c
}

// judge puts a pair's outcomes into words.
func (c *Comparison) judge(p *Pair, enoughRepeats bool) {
	say := func(list *[]string, sentence string) {
		if p.Label != "" {
			sentence = p.Label + ": " + sentence
		}
		*list = append(*list, sentence)
	}
	switch t := p.Rate; {
	case t.Outcome == Regressed && t.Adjusted != nil:
		say(&c.Failures, fmt.Sprintf("deliveries fell by %s on an equal machine; as measured, they went from %s to %s",
			units.Percent(-*t.Adjusted), units.Number(t.Old.Median), units.Rate(t.New.Median)))
	case t.Outcome == Regressed:
		say(&c.Failures, fmt.Sprintf("deliveries fell by %s, from %s to %s",
			units.Percent(-t.Change), units.Number(t.Old.Median), units.Rate(t.New.Median)))
	case t.Outcome == Noise && *cmp.Or(t.Adjusted, &t.Change) < 0:
		say(&c.Remarks, fmt.Sprintf("Deliveries fell by %s, which noise or drift between processes can explain.",
			units.Percent(-*cmp.Or(t.Adjusted, &t.Change))))
	}
	doubt := cmp.Or(p.P99.New.Doubt, p.P99.Old.Doubt)
	switch t := p.P99; {
	case t.Outcome == Regressed && t.New.Doubt == result.Survivors:
		say(&c.Failures, "the new runs are overloaded, and the old ones were not")
	case t.Outcome == Regressed:
		say(&c.Failures, fmt.Sprintf("p99 rose from %s to %s", units.Nanoseconds(t.Old.Median), units.Nanoseconds(t.New.Median)))
	case t.Outcome == Skipped && doubt != "":
		say(&c.Remarks, fmt.Sprintf("p99 is doubted (%s), so the delivery rate alone was tested.", doubt))
	}
	for _, failure := range p.Services {
		say(&c.Failures, failure)
	}
	if p.Old.Audit.Faults() > 0 {
		say(&c.Remarks, fmt.Sprintf("The old file's audit found faults: %s.", p.Old.Audit.FaultList()))
	}
	if p.Old.Incomplete != "" {
		say(&c.Remarks, "An old run ended early: "+p.Old.Incomplete)
	}
	switch {
	case p.New.Incomplete != "":
		say(&c.Obstacles, "a new run ended early: "+p.New.Incomplete)
	case p.Old.Typical.Incomplete != "":
		say(&c.Obstacles, "every old run ended early")
	case !enoughRepeats:
	case p.Rate.Outcome == Untestable && p.Rate.Old.Median == 0:
		say(&c.Obstacles, "the old runs delivered nothing")
	case p.Rate.Outcome == Untestable:
		say(&c.Obstacles, fmt.Sprintf("the rate changed, but is doubted (%s)", cmp.Or(p.Rate.New.Doubt, p.Rate.Old.Doubt)))
	case p.P99.Outcome == Untestable && doubt != "":
		say(&c.Obstacles, fmt.Sprintf("p99 may have risen, but is doubted (%s)", doubt))
	case p.P99.Outcome == Untestable:
		say(&c.Obstacles, "too few runs measured a latency")
	}
}
