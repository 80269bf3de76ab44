package reports

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/reports/verdict"
	"github.com/mqbench/mqbench/workloads/result"
)

// The sections that list notes, warnings and findings.

// maxRemarks bounds each list of notes, warnings or findings.
const maxRemarks = 12

func (r report) notes() section {
	return list("Notes", r.remarks(func(run *result.Run) []string { return run.Notes }))
}

func (r report) warnings() section {
	warnings := r.remarks(func(run *result.Run) []string {
		if run.Incomplete == "" {
			return run.Warnings
		}
		return append([]string{"The run ended early: " + run.Incomplete}, run.Warnings...)
	})
	if r.Incomplete != "" && !r.anyCell(func(c *result.Cell) bool { return c.Incomplete != "" }) {
		warnings = slices.Insert(warnings, 0, "Not every run was made: "+r.Incomplete)
	}
	return list("Warnings", warnings)
}

// failed is the title of a section that lists findings.
const failed = "FAILED"

// findings lists what fails the result, or else says how it stands to its thresholds.
func (r report) findings() section {
	switch findings := r.FindingsIn(r.cells); {
	case findings != nil:
		return list(failed, findings)
	case r.IsSearch() || r.targets() == "":
		return section{}
	case r.EndedEarly() != "":
		return section{Title: "Untested", Text: []string{"A measurement that ended early cannot pass its thresholds: " + r.targets() + "."}}
	}
	return section{Title: "Passed", Text: []string{"Every threshold is met: " + r.targets() + "."}}
}

func (r report) targets() string {
	t := r.Thresholds
	var limits []string
	if t.MaxP99 > 0 {
		limits = append(limits, "p99 at most "+t.MaxP99.String())
	}
	if t.MinRate > 0 {
		limits = append(limits, "at least "+units.Rate(t.MinRate))
	}
	if t.MinFairness > 0 {
		limits = append(limits, fmt.Sprint("fairness at least ", t.MinFairness))
	}
	if slices.ContainsFunc(r.cells[0].Typical.Services, func(s result.Service) bool { return s.MaxP99 > 0 }) {
		limits = append(limits, "each service's max-p99")
	}
	return strings.Join(limits, ", ")
}

// Alerts returns the warnings and findings that the text format shows, one a
// line, for when another format has taken its place.
func Alerts(f *result.File) []string {
	r := report{File: f, cells: f.Cells()}
	var lines []string
	add := func(kind string, s section) {
		for _, item := range s.Text {
			lines = append(lines, kind+": "+strings.TrimPrefix(item, bullet))
		}
	}
	findings := r.findings()
	if stall := verdict.Stall(r.cells); stall != "" {
		lines = append(lines, "warning: "+stall)
	}
	add("warning", r.warnings())
	add(strings.ToLower(findings.Title), findings)
	return lines
}

// list returns a section of at most maxRemarks items.
func list(title string, items []string) section {
	s := section{Title: title}
	if len(items) == 1 {
		s.say(items...)
		return s
	}
	for _, item := range items[:min(len(items), maxRemarks)] {
		s.say(bullet + item)
	}
	if more := len(items) - maxRemarks; more > 0 {
		s.say(bullet + "and " + units.Count(more) + " more")
	}
	return s
}

// remarks gathers the runs' remarks. Of those that differ only in their figures
// it gives the first, and says how many more runs made one like it.
func (r report) remarks(of func(*result.Run) []string) []string {
	type kind struct {
		first   string
		cell    *result.Cell
		runs    int
		variety bool
	}
	type identity struct {
		wording string
		nth     int // among one run's remarks of that wording
	}
	var kinds []*kind
	index := map[identity]*kind{}
	for _, c := range r.cells {
		for _, run := range c.Runs {
			seen := map[string]int{}
			for _, remark := range of(run) {
				id := identity{wording: strings.Map(withoutFigures, remark)}
				id.nth = seen[id.wording]
				seen[id.wording]++
				k := index[id]
				if k == nil {
					k = &kind{first: remark, cell: c}
					index[id], kinds = k, append(kinds, k)
				}
				k.runs++
				k.variety = k.variety || remark != k.first
			}
		}
	}
	remarks := make([]string, len(kinds))
	for i, k := range kinds {
		switch {
		case k.runs == len(r.Runs) && !k.variety:
			remarks[i] = k.first
		case k.runs == 1 && len(k.cell.Runs) == 1:
			remarks[i] = k.cell.Prefix() + k.first
		case k.runs == 1:
			remarks[i] = fmt.Sprintf("%s%s (In 1 of %d runs.)", k.cell.Prefix(), k.first, len(k.cell.Runs))
		default:
			remarks[i] = fmt.Sprintf("%s%s (Likewise in %s.)", k.cell.Prefix(), k.first, units.Plural(k.runs-1, "other run", "other runs"))
		}
	}
	return remarks
}

func withoutFigures(r rune) rune {
	if unicode.IsDigit(r) || r == ',' || r == '.' {
		return -1
	}
	return r
}
