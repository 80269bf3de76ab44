package result

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/internal/units"
)

// IsSearch reports whether the runs are the probes of a search, finished or not.
func (f *File) IsSearch() bool { return f.Search != "" || f.Answer != nil }

// Simulated reports whether every run was made on the virtual clock.
func (f *File) Simulated() bool {
	return len(f.Runs) > 0 && !slices.ContainsFunc(f.Runs, func(r Run) bool { return !r.Simulated() })
}

// Reason words the error that cut a measurement short, for the Incomplete fields. It is empty for nil.
func Reason(err error) string {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, context.Canceled):
		return "interrupted"
	}
	return strings.ReplaceAll(err.Error(), "\n", "; ")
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

// Findings describes each audit fault, and each gate that is not met. Any finding fails a job.
func (f *File) Findings() []string { return f.FindingsIn(f.Cells()) }

// FindingsIn is Findings for a caller that has f's cells at hand.
func (f *File) FindingsIn(cells []*Cell) []string {
	const maxUntold = 3 // a short run leaves every service of a large system untold, for one reason
	var findings []string
	for _, c := range cells {
		if faults := c.Audit.FaultList(); faults != "" {
			findings = append(findings, c.Prefix()+"the audit found faults: "+faults)
		}
		var untold []string
		for _, gate := range f.Gates(c) {
			switch gate.Ruling {
			case Missed:
				findings = append(findings, c.Prefix()+gate.Finding)
			case Untold:
				untold = append(untold, c.Prefix()+gate.Finding)
			}
		}
		if more := len(untold) - maxUntold; more > 1 {
			untold = append(untold[:maxUntold], c.Prefix()+units.Count(more)+" more limits cannot be told")
		}
		findings = append(findings, untold...)
	}
	return findings
}
