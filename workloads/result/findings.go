package result

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/mqbench/mqbench/internal/units"
)

// IsSearch reports whether the runs are the probes of tune or capacity, finished or not.
func (f *File) IsSearch() bool {
	return f.Answer != nil || len(f.Command) > 1 && (f.Command[1] == "tune" || f.Command[1] == "capacity")
}

// Reason words the error that cut a measurement short, for the Incomplete fields. It is empty for nil.
func Reason(err error) string {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, context.Canceled):
		return "interrupted"
	}
	return err.Error()
}

// EndedEarly says why f holds less than its command asked for, or is empty.
// Such a file passes no gate, whatever its figures.
func (f *File) EndedEarly() string {
	reason := f.Incomplete
	for i := range f.Runs {
		reason = cmp.Or(reason, f.Runs[i].Incomplete)
	}
	if f.IsSearch() && f.Answer == nil {
		return cmp.Or(reason, "stopped between two probes")
	}
	return reason
}

// Findings describes each audit fault and missed threshold. Any finding fails a job.
func (f *File) Findings() []string { return f.FindingsIn(f.Cells()) }

// FindingsIn is Findings for a caller that has f's cells at hand.
func (f *File) FindingsIn(cells []*Cell) []string {
	var findings []string
	for _, c := range cells {
		if faults := c.Audit.FaultList(); faults != "" {
			findings = append(findings, c.Prefix()+"the audit found faults: "+faults)
		}
		for _, missed := range f.Missed(c) {
			findings = append(findings, c.Prefix()+missed)
		}
	}
	return findings
}

// Missed describes each threshold that c's medians do not meet. A search's
// probes are meant to overshoot, so they miss none, and nor does an unmeasured
// cell. One instance of several answers for its share of MinRate.
func (f *File) Missed(c *Cell) []string {
	if f.IsSearch() || c.Typical.Unmeasured() {
		return nil
	}
	var missed []string
	if limit, p99 := f.Thresholds.MaxP99, c.Latency.P99; limit > 0 {
		switch measured := units.Nanoseconds(p99.Median); {
		case len(p99.Values) == 0:
			missed = append(missed, fmt.Sprintf("no latency was measured, so --max-p99 %s is not met", limit))
		case p99.LowerBound:
			missed = append(missed, fmt.Sprintf("p99 is %s or more, so --max-p99 %s is not met", measured, limit))
		case p99.Median > float64(limit):
			missed = append(missed, fmt.Sprintf("p99 is %s, above --max-p99 %s", measured, limit))
		}
	}
	limit, share := f.Thresholds.MinRate, ""
	if f.Instance != nil && f.Instance.Count > 1 {
		limit, share = limit/float64(f.Instance.Count), "this instance's share of "
	}
	if rate := c.DeliverRate.Median; rate < limit {
		missed = append(missed, fmt.Sprintf("%s were delivered, below %s--min-rate %s", units.Rate(rate), share, units.Number(f.Thresholds.MinRate)))
	}
	switch limit, busy := f.Thresholds.MinFairness, c.FairBusy; {
	case limit > 0 && len(busy.Values) == 0:
		missed = append(missed, fmt.Sprintf("nothing was delivered, so --min-fairness %v is not met", limit))
	case busy.Median < limit:
		missed = append(missed, fmt.Sprintf("fairness is %s, below --min-fairness %v", units.Index(busy.Median), limit))
	}
	return missed
}
