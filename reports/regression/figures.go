package regression

import (
	"math"
	"slices"
	"time"

	"github.com/mqbench/mqbench/workloads/result"
)

// Other work on a machine adds milliseconds to p99, for seconds on end, so two
// processes can differ significantly with nothing changed. A change in p99 under
// schedulerNoise needs more evidence than a test, and one under timerNoise never counts.
const (
	schedulerNoise = 10 * time.Millisecond
	timerNoise     = 50 * time.Microsecond
)

// steadySpread is the widest scatter of delivery rates on a machine that is otherwise idle.
const steadySpread = 0.15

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

// apart reports whether two estimates' intervals lie farther apart than either is wide.
func apart(x, y result.Estimate) bool {
	return max(y.Low-x.High, x.Low-y.High) > max(x.High-x.Low, y.High-y.Low)
}

// testRate tests the delivery rate. Where the embedded broker ran flat out, that
// rate follows the share of the processor that other programs left it. Unless the
// change is plain, the test is then on deliveries per second of processor time.
func testRate(before, after *result.Cell, embedded bool, tolerance, alpha float64) Test {
	t := test(before.DeliverRate, after.DeliverRate, -1, tolerance, alpha)
	unpaced := embedded && !slices.ContainsFunc(slices.Concat(before.Counted, after.Counted), func(r *result.Run) bool {
		return r.PredictedRate > 0 || r.Generator.Cores == 0
	})
	steady := max(t.Old.Spread(), t.New.Spread()) <= steadySpread
	plain := t.Outcome != Noise && (steady || apart(t.Old, t.New) || t.Change <= -0.5 || t.Change >= 1)
	if !unpaced || plain || t.Outcome == Same || t.Outcome == Untestable {
		return t
	}
	perCore := func(r *result.Run) float64 { return r.DeliverRate / r.Generator.Cores }
	efficiency := test(result.Estimated(before.Counted, perCore), result.Estimated(after.Counted, perCore), -1, tolerance, alpha)
	t.P, t.Outcome = efficiency.P, Noise
	if efficiency.Outcome == Regressed && t.Change < 0 || efficiency.Outcome == Improved && t.Change > 0 {
		t.Outcome = efficiency.Outcome
	}
	return t
}

func testP99(before, after *result.Cell, tolerance, alpha float64) Test {
	x, y := before.Latency.P99.Estimate, after.Latency.P99.Estimate
	t := test(x, y, +1, tolerance, alpha)
	if t.Outcome == Regressed && !stands(before, after, alpha) || t.Outcome == Improved && !stands(after, before, alpha) {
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

// stands reports whether a significant rise in p99 is more than scheduling. A
// small one is if the two samples are apart, or if
// at a fixed load the median rose too, which brief stalls leave alone.
func stands(low, high *result.Cell, alpha float64) bool {
	x, y := low.Latency.P99.Estimate, high.Latency.P99.Estimate
	if rise := y.Median - x.Median; rise < float64(timerNoise) || rise >= float64(schedulerNoise) {
		return rise >= float64(schedulerNoise)
	}
	if apart(x, y) {
		return true
	}
	x, y = low.Latency.P50, high.Latency.P50
	return high.OpenLoop() && y.Median-x.Median > float64(2*timerNoise) && test(x, y, +1, DefaultTolerance, alpha).Outcome == Regressed
}
