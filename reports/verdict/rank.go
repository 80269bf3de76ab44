package verdict

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// A margin is the gap that a rerun would repeat, as a factor and a difference.
type margin struct{ factor, difference float64 }

func (m margin) parts(high, low result.Estimate) bool {
	return high.Median > m.factor*low.Median && high.Median-low.Median > m.difference
}

// exceeds reports whether high lies clearly above low: by the margin tested and a
// significant test of the repeats, or by the margin untested and intervals that do not overlap.
func exceeds(high, low result.Estimate, tested, untested margin) bool {
	if repeated(high, low) && tested.parts(high, low) && high.P(low) < result.Significance {
		return true
	}
	return untested.parts(high, low) && high.Low > low.High
}

func repeated(a, b result.Estimate) bool {
	return min(len(a.Values), len(b.Values)) >= result.RepeatsForTest
}

// Rates within tieFactor are equal for any purpose. Where the processor sets a rate, the same
// cell differs by processFactor from one process to the next, and single runs by up to runFactor.
const (
	tieFactor     = 1.04
	processFactor = 1.1
	runFactor     = 2
)

// sustained returns the rate that a cell can keep up. One that outran its consumers while its window filled is held to their limit.
func sustained(c *result.Cell) result.Estimate {
	if limit := c.Typical.PredictedRate; c.DeliverRate.Doubt == result.Unsteady && 0 < limit && limit < c.DeliverRate.Median {
		return result.NewEstimate(slices.Repeat([]float64{limit}, len(c.DeliverRate.Values)))
	}
	return c.DeliverRate
}

// Faster reports whether a clearly delivers more than b.
func Faster(a, b *result.Cell) bool {
	x, y := sustained(a), sustained(b)
	switch {
	case x.Doubt != "" || y.Doubt != "" || sameJob(a, b):
		return false
	case a.Paced() && b.Paced():
		untested := margin{factor: tieFactor}
		if b.Typical.Forms != nil { // work that varies averages out slowly
			untested.factor += 4 / math.Sqrt(y.Median*b.Typical.Measured)
		}
		return exceeds(x, y, margin{factor: tieFactor}, untested)
	}
	untested := margin{factor: runFactor}
	// A lead that vanishes for each second of processor time may only mean that other programs took less of it.
	if b.Embedded && !b.Paced() && x.Median*b.Typical.Generator.Cores < processFactor*y.Median*a.Typical.Generator.Cores {
		untested.factor *= runFactor
	}
	return exceeds(x, y, margin{factor: processFactor}, untested)
}

// level reports whether two rates are known to be about equal, which is more than that neither is faster.
func level(a, b *result.Cell) bool {
	x, y := a.DeliverRate, b.DeliverRate
	return a.Paced() && b.Paced() || repeated(x, y) && max(x.Median, y.Median) < processFactor*min(x.Median, y.Median)
}

// quicker reports whether a clearly has a lower p99 than b.
func quicker(a, b *result.Cell) bool {
	x, y := a.Latency.P99, b.Latency.P99
	if len(x.Values) == 0 || x.Doubt != "" || y.Doubt != "" && y.Doubt != result.StillWaiting || sameJob(a, b) {
		return false
	}
	// On the wall clock, other programs add milliseconds to a tail, and timers microseconds.
	tested, untested := margin{processFactor, float64(50 * time.Microsecond)}, margin{1.5, float64(10 * time.Millisecond)}
	if a.Typical.Simulated() {
		tested, untested = margin{factor: tieFactor}, margin{factor: 1.25}
		if x.Confident && y.Confident {
			untested = tested
		}
	}
	return exceeds(y.Estimate, x.Estimate, tested, untested)
}

// sameJob reports whether two cells differ only in a matcher that neither used.
func sameJob(a, b *result.Cell) bool {
	return a.Typical.MatcherUnused && b.Typical.MatcherUnused && slices.Equal(a.Params.Differing(b.Params), []string{"matcher"})
}

// A measure is a figure that cells of type T are ranked by.
type measure[T any] struct {
	name  string
	score func(T) float64 // above zero, and more is better
	beats func(a, b T) bool
	// worse writes how a figure compares with one whose score is so many times higher.
	worse func(factor float64) string
	write func(T) string
}

var (
	byRate = measure[*result.Cell]{"throughput", func(c *result.Cell) float64 { return sustained(c).Median }, Faster, lower, rate}
	byP99  = measure[*result.Cell]{"p99", func(c *result.Cell) float64 { return 1 / max(c.Latency.P99.Median, 1) }, quicker, higher, p99}
)

// rank splits cells into the best one with those that it does not clearly beat, and the rest. Both run from best to worst.
func (m measure[T]) rank(cells []T) (leaders, rest []T) {
	sorted := slices.SortedStableFunc(slices.Values(cells), func(a, b T) int { return cmp.Compare(m.score(b), m.score(a)) })
	rest, leaders = partition(sorted, func(c T) bool { return m.beats(sorted[0], c) })
	return leaders, rest
}

func partition[T any](items []T, test func(T) bool) (passing, failing []T) {
	for _, item := range items {
		if test(item) {
			passing = append(passing, item)
		} else {
			failing = append(failing, item)
		}
	}
	return passing, failing
}

func higher(factor float64) string {
	switch {
	case factor < 2:
		return units.Percent(factor-1) + " higher"
	case factor > 1e4: // the other is as good as zero
		return "far higher"
	}
	return units.Factor(factor) + " as high"
}

func lower(factor float64) string { return units.Percent(min(1-1/factor, 0.99)) + " lower" }
