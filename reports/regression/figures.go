package regression

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// Other work on a machine adds milliseconds to p99, for seconds on end, so two
// processes can differ significantly with nothing changed. A change in p99 under
// schedulerNoise needs more evidence than a test, and one under timerNoise never counts.
const (
	schedulerNoise = 10 * time.Millisecond
	timerNoise     = 50 * time.Microsecond
)

// A tester holds what all the tests of one comparison share.
type tester struct {
	tolerance float64
	alpha     float64 // the chance of a false alarm that each test may take
}

// leastP returns the one-sided p-value of two samples that do not overlap.
func leastP(n, m int) float64 {
	p := 1.0
	for i := 1; i <= min(n, m); i++ {
		p *= float64(i) / float64(max(n, m)+i)
	}
	return p
}

// testable reports whether so many repeats can show a significant change.
func (t tester) testable(n, m int) bool { return leastP(n, m) <= t.alpha }

// A samplePair is one quantity of both cells, and what is known of its noise.
type samplePair struct {
	before, after result.Estimate
	// worse is the sign of a change that is a loss.
	worse float64
	// drift is the factor, beyond the tolerance, by which two files differ with nothing changed.
	drift float64
	// exact says that drift and the intervals are all the noise there is, so that no repeats are needed.
	exact bool
}

func (t tester) test(f samplePair) Test {
	x, y := f.before, f.after
	out := Test{Old: x, New: y, P: 1, Outcome: Untestable}
	if len(x.Values) == 0 || len(y.Values) == 0 {
		return out
	}
	const least = 1e-9 // a simulated message may not wait at all
	ratio := max(y.Median, least) / max(x.Median, least)
	out.Change, out.P = min(ratio-1, result.MaxFigure), x.P(y)/2
	repeated := t.testable(len(x.Values), len(y.Values))
	switch {
	case !repeated && !f.exact:
	case math.Abs(out.Change) <= t.tolerance:
		out.Outcome = Same
	case ratio/f.drift <= 1+t.tolerance && ratio*f.drift >= 1-t.tolerance,
		repeated && out.P > t.alpha, !repeated && x.Low <= y.High && y.Low <= x.High:
		out.Outcome = Noise
	case out.Change*f.worse > 0:
		out.Outcome = Regressed
	default:
		out.Outcome = Improved
	}
	return out
}

// flatOut reports whether the processor, and no schedule or simulated work, set a cell's rate.
func flatOut(c *result.Cell) bool { return !c.Paced() && (!c.OpenLoop() || c.Overloaded()) }

// random reports whether a cell's load depends on its seed.
func random(c *result.Cell) bool {
	return c.Params["arrival"].Text == "poisson" || c.Typical.Forms != nil || c.Typical.Flows != nil
}

// oneDraw reports whether the cells saw different random loads, and one of them saw the same load in all
// its repeats. The scatter of its repeats then leaves out what another seed would change.
func oneDraw(a, b *result.Cell) bool {
	// The first release, whose runs name no clock, gave every repeat the same arrivals.
	alike := func(c *result.Cell) bool { return c.Typical.Clock == "" || len(c.Counted) == 1 }
	sameLoad := a.Params["seed"] == b.Params["seed"] && a.Typical.Clock == b.Typical.Clock
	return random(a) && !sameLoad && (alike(a) || alike(b))
}

// rate tests the delivery rate.
func (t tester) rate(before, after *result.Cell) Test {
	f := samplePair{before: before.DeliverRate, after: after.DeliverRate, worse: -1, drift: 1, exact: after.Typical.Simulated()}
	if oneDraw(before, after) {
		f.drift += 4 / math.Sqrt(max(f.before.Median*before.Typical.Measured, 1))
	}
	out := t.test(f)
	switch {
	case f.before.Median == 0:
		out.Change, out.Outcome = 0, Untestable
	case out.Outcome != Untestable && flatOut(before) && flatOut(after):
		out = t.throughDrift(out, before, after)
	}
	if out.Outcome != Same && (f.before.Doubt != "" || f.after.Doubt != "") {
		out.Outcome = Untestable
	}
	return out
}

func (t tester) p99(before, after *result.Cell) Test {
	x, y := before.Latency.P99, after.Latency.P99
	f := samplePair{before: x.Estimate, after: y.Estimate, worse: +1, drift: 1}
	switch simulated := after.Typical.Simulated(); {
	case simulated:
		f.exact = x.Confident && y.Confident || !oneDraw(before, after)
	case oneDraw(before, after):
		f.drift = 2
	}
	out := t.test(f)
	slight := out.Outcome == Regressed && !t.beyondScheduling(before, after) ||
		out.Outcome == Improved && !t.beyondScheduling(after, before)
	if slight && !after.Typical.Simulated() {
		out.Outcome = Noise
	}
	switch {
	case y.Doubt == result.Survivors && x.Doubt != result.Survivors && len(x.Values) > 0 && after.OpenLoop():
		out.Outcome = Regressed
	case out.Outcome == Untestable && (x.Doubt == "" || y.Doubt == ""):
	case x.LowerBound && y.LowerBound, x.Doubt == result.Survivors, before.Embedded && after.Embedded && flatOut(before) && flatOut(after):
		out.Outcome = Skipped
	case y.LowerBound && x.Doubt == "" && out.Outcome == Regressed: // a lower bound proves that its own side is the higher
	case y.LowerBound, (x.Doubt != "" || y.Doubt != "") && out.Outcome == Regressed:
		out.Outcome = Untestable
	case x.Doubt != "" || y.Doubt != "":
		out.Outcome = Skipped
	}
	return out
}

// services returns a sentence for each service whose own p99 regressed, which that of all messages can hide.
// Among many services a few rise by chance, so each gets a share of one test's chance of a false alarm.
func (t tester) services(before, after *result.Cell) (failures []string) {
	services := after.Typical.Services
	if len(services) < 2 || oneDraw(before, after) {
		return nil
	}
	t.alpha /= float64(len(services))
	for _, s := range services {
		x, y := before.ServiceP99(s.Name, s.Instance), after.ServiceP99(s.Name, s.Instance)
		f := samplePair{before: x.Estimate, after: y.Estimate, worse: +1, drift: 1, exact: after.Typical.Simulated()}
		if x.Doubt == "" && y.Doubt == "" && t.test(f).Outcome == Regressed && (f.exact || y.Median-x.Median >= float64(schedulerNoise)) {
			failures = append(failures, fmt.Sprintf("the p99 of %s rose from %s to %s",
				result.Qualified(s.Name, s.Instance), units.Nanoseconds(x.Median), units.Nanoseconds(y.Median)))
		}
	}
	return failures
}

// beyondScheduling reports whether a significant rise in p99 is more than scheduling noise. A rise under schedulerNoise
// counts only if the two intervals lie farther apart than either is wide, or if in an open loop
// the median rose too, which brief stalls do not cause.
func (t tester) beyondScheduling(low, high *result.Cell) bool {
	x, y := low.Latency.P99, high.Latency.P99
	if rise := y.Median - x.Median; rise < float64(timerNoise) || rise >= float64(schedulerNoise) {
		return rise >= float64(schedulerNoise)
	}
	if y.Low-x.High > max(x.High-x.Low, y.High-y.Low) {
		return true
	}
	t.tolerance = DefaultTolerance
	p50 := samplePair{before: low.Latency.P50, after: high.Latency.P50, worse: +1, drift: 1}
	return high.OpenLoop() && p50.after.Median-p50.before.Median > float64(2*timerNoise) && t.test(p50).Outcome == Regressed
}

func all(cells []*result.Cell, test func(*result.Run) bool) bool {
	return !slices.ContainsFunc(cells, func(c *result.Cell) bool {
		return slices.ContainsFunc(c.Counted, func(r *result.Run) bool { return !test(r) })
	})
}
