package result

import (
	"cmp"
	"math"
	"slices"
)

// addSeries lays every series over the intervals of the one that lasts longest.
func addSeries(parts []*Run) []Point {
	end := func(r *Run) float64 {
		if len(r.Series) == 0 {
			return 0
		}
		return r.Series[len(r.Series)-1].Time
	}
	longest := slices.MaxFunc(parts, func(a, b *Run) int { return cmp.Compare(end(a), end(b)) })
	sum := make([]Point, len(longest.Series))
	for i, p := range longest.Series {
		sum[i].Time = p.Time
	}
	for _, r := range parts {
		overlay(sum, r.Series)
	}
	return sum
}

// overlay adds series to sum, whose intervals may begin and end at other times.
func overlay(sum, series []Point) {
	var sumFrom, seriesFrom float64 // where sum[0] and series[0] begin
	for len(sum) > 0 && len(series) > 0 {
		total, p := &sum[0], series[0]
		if overlap := min(total.Time, p.Time) - max(sumFrom, seriesFrom); overlap > 0 {
			length := total.Time - sumFrom
			total.PublishRate += overlap / length * p.PublishRate
			total.DeliverRate += overlap / length * p.DeliverRate
			// Levels cannot be split, so they come from the interval that covers the middle.
			if middle := (sumFrom + total.Time) / 2; seriesFrom < middle && middle <= p.Time {
				total.Depth += p.Depth
				total.Unacked += p.Unacked
				total.Consumers += p.Consumers
			}
			// Intervals carry no histograms, so a percentile is the highest among the
			// instances, which that of all their messages cannot exceed. A sliver is left out.
			if overlap > min(length, p.Time-seriesFrom)/4 {
				total.P50, total.P99 = max(total.P50, p.P50), max(total.P99, p.P99)
			}
		}
		if p.Time > total.Time {
			sum, sumFrom = sum[1:], total.Time
		} else {
			series, seriesFrom = series[1:], p.Time
		}
	}
}

// spread sums up the delivery rates of a series. Adding the instances' own
// throughput histograms would describe one instance, not their total.
func spread(series []Point) Throughput {
	e := Estimated(series, func(p Point) float64 { return math.Round(p.DeliverRate) })
	if len(e.Values) == 0 {
		return Throughput{}
	}
	return Throughput{Min: int64(e.Values[0]), P50: int64(e.Median), Max: int64(e.Values[len(e.Values)-1])}
}
