package reports

import (
	"fmt"
	"slices"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// How a figure, its interval and its doubt are written.

func intervalTitle(e result.Estimate) string {
	if e.Confident {
		return "95% interval"
	}
	return "range"
}

// interval writes an estimate's interval, unless both ends read the same.
func interval(e result.Estimate, write func(float64) string) string {
	if low, high := write(e.Low), write(e.High); low != high {
		return low + " to " + high
	}
	return ""
}

// plusMinus writes how far an estimate's interval reaches from its median.
func plusMinus(e result.Estimate) string {
	if len(e.Values) < 2 && !e.Confident || e.Doubt != "" {
		return ""
	}
	return fmt.Sprintf("±%.0f%%", 100*e.Spread())
}

// median writes an estimate, marked if it is a lower bound or doubted.
func median(e result.Estimate, write func(float64) string) string {
	if len(e.Values) == 0 {
		return absent
	}
	return boundMark(e.LowerBound) + write(e.Median) + doubtMark(e.Doubt)
}

// percentile is median for a latency.
func percentile(e result.Estimate) string { return median(e, units.Nanoseconds) }

// tail is percentile for a p99.
func tail(t result.Tail) string { return percentile(t.Estimate) }

func boundMark(lowerBound bool) string {
	if lowerBound {
		return "≥"
	}
	return ""
}

// doubtMark follows a doubted figure. A lower bound has a mark of its own.
func doubtMark(doubt result.Doubt) string {
	if doubt == "" || doubt == result.StillWaiting {
		return ""
	}
	return "?"
}

// doubtRemark explains the marks that some doubts make, in one sentence or none.
func doubtRemark(doubts ...result.Doubt) []string {
	var reasons []string
	for _, doubt := range doubts {
		if doubtMark(doubt) != "" && !slices.Contains(reasons, string(doubt)) {
			reasons = append(reasons, string(doubt))
		}
	}
	if reasons == nil {
		return nil
	}
	return []string{"? marks a doubted figure, which decides nothing: " + text.Enumerate(reasons) + "."}
}
