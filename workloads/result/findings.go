package result

import (
	"fmt"

	"github.com/mqbench/mqbench/internal/units"
)

// Findings describes each audit fault and missed threshold. Any finding fails a job.
func (f *File) Findings() []string {
	var findings []string
	for _, c := range f.Cells() {
		for _, finding := range f.FindingsOf(c) {
			findings = append(findings, c.Prefix()+finding)
		}
	}
	return findings
}

// Prefix returns the cell's label and a colon, or nothing if it has no label.
func (c *Cell) Prefix() string {
	if c.Label == "" {
		return ""
	}
	return c.Label + ": "
}

// FindingsOf returns the findings in one of f's cells, without its label.
func (f *File) FindingsOf(c *Cell) []string {
	var findings []string
	if faults := c.Audit.FaultList(); faults != "" {
		findings = append(findings, "the audit found faults: "+faults)
	}
	return append(findings, f.Missed(c)...)
}

// Missed describes each threshold that c's medians do not meet. A search's
// probes are meant to overshoot, so they miss none. One instance of several
// answers for its share of MinRate.
func (f *File) Missed(c *Cell) []string {
	if f.Answer != nil {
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
	if busy := c.FairBusy.Median; busy < f.Thresholds.MinFairness {
		missed = append(missed, fmt.Sprintf("fairness is %s, below --min-fairness %v", units.Index(busy), f.Thresholds.MinFairness))
	}
	return missed
}
