package reports

import (
	"fmt"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// How a figure over several repeats is written.

func intervalTitle(repeats int) string {
	if repeats < result.RepeatsForInterval {
		return "range"
	}
	return "95% interval"
}

func interval(e result.Estimate, write func(float64) string) string {
	if len(e.Values) < 2 {
		return ""
	}
	return write(e.Low) + " to " + write(e.High)
}

// plusMinus writes how far an estimate's interval reaches from its median.
func plusMinus(e result.Estimate) string {
	if len(e.Values) < 2 {
		return ""
	}
	return fmt.Sprintf("±%.0f%%", 100*e.Spread())
}

// median writes an estimate, marked if it is a lower bound.
func median(e result.Estimate, write func(float64) string) string {
	if len(e.Values) == 0 {
		return absent
	}
	return boundMark(e.LowerBound) + write(e.Median)
}

func boundMark(lowerBound bool) string {
	if lowerBound {
		return "≥"
	}
	return ""
}

// percentile is median for a latency.
func percentile(e result.Estimate) string { return median(e, units.Nanoseconds) }
