package result

import (
	"slices"
	"time"

	"golang.org/x/perf/benchmath"
)

// How many repeats the statistics need.
const (
	RepeatsForTest     = 4 // to tell two samples apart at Significance
	RepeatsForInterval = 6 // for a confidence interval of the median
)

// Significance is the accepted chance of taking noise for a difference.
const Significance = 0.05

// An Estimate is one figure over a cell's repeats.
type Estimate struct {
	// Values are in rising order, and empty if no repeat has the figure.
	Values []float64
	Median float64
	// Low and High bound the median with 95% confidence. With fewer than
	// RepeatsForInterval values, they are the least and the greatest.
	Low, High float64
	// Confident says that Low and High are such an interval, and no mere range.
	Confident bool
	// Doubt says why the figure decides nothing, if it does not.
	Doubt Doubt
	// LowerBound says that the true median may be higher.
	LowerBound bool
}

// NewEstimate sums up values, which it sorts and keeps.
func NewEstimate(values []float64) Estimate {
	if len(values) == 0 {
		return Estimate{}
	}
	summary := benchmath.AssumeNothing.Summary(sample(values), 1-Significance)
	n := len(values)
	return Estimate{
		Values: values,
		Median: (values[(n-1)/2] + values[n/2]) / 2,
		Low:    max(summary.Lo, values[0]),
		High:   min(summary.Hi, values[n-1]),

		Confident: n >= RepeatsForInterval,
	}
}

// moveTo replaces the figure, and stretches the interval to hold it.
func (e *Estimate) moveTo(figure time.Duration) {
	e.Median = float64(figure)
	e.Low, e.High = min(e.Low, e.Median), max(e.High, e.Median)
}

// Spread returns how far the interval reaches from the median, as a fraction of it.
func (e Estimate) Spread() float64 {
	if e.Median <= 0 {
		return 0
	}
	return max(e.High-e.Median, e.Median-e.Low) / e.Median
}

// P returns the chance that noise alone would part the two samples as far as
// they are, in either direction, by the Mann-Whitney U test.
func (e Estimate) P(other Estimate) float64 {
	return benchmath.AssumeNothing.Compare(sample(slices.Clone(e.Values)), sample(slices.Clone(other.Values))).P
}

func sample(values []float64) *benchmath.Sample {
	return benchmath.NewSample(values, &benchmath.DefaultThresholds)
}

// Estimated sums up one figure of each item.
func Estimated[T any](items []T, figure func(T) float64) Estimate {
	values := make([]float64, len(items))
	for i, item := range items {
		values[i] = figure(item)
	}
	return NewEstimate(values)
}

// Group gathers the items that have equal Params, in order of first appearance.
func Group[T any](items []T, params func(T) Params) [][]T {
	var groups [][]T
	index := map[string]int{}
	for _, item := range items {
		key := params(item).Key()
		at, known := index[key]
		if !known {
			at, index[key] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[at] = append(groups[at], item)
	}
	return groups
}
