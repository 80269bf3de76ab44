package reports

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/reports/verdict"
	"github.com/mqbench/mqbench/workloads/result"
)

// A report is a result file with what every format for people derives from it.
type report struct {
	*result.File
	cells   []*result.Cell
	verdict verdict.Verdict
}

func newReport(f *result.File) report {
	r := report{File: f, cells: f.Cells()}
	r.verdict = verdict.Of(f, r.cells)
	r.verdict.Caveats = append(r.verdict.Caveats, r.assumptions()...)
	return r
}

// featured returns the cell that the verdict is about, if there is one.
func (r report) featured() *result.Cell {
	if r.single() {
		return r.cells[0]
	}
	return r.verdict.Chosen
}

// single reports whether the report is of one cell, and so shows it in full.
func (r report) single() bool { return len(r.cells) == 1 && !r.IsSearch() }

func (r report) anyCell(test func(*result.Cell) bool) bool { return slices.ContainsFunc(r.cells, test) }

// latencyName returns what the report's percentiles measure.
func (r report) latencyName() string {
	if r.anyCell(func(c *result.Cell) bool { return !c.Typical.Lateness }) {
		return "latency"
	}
	return "lateness"
}

// repeated reports whether some cell's figures cover several runs.
func (r report) repeated() bool {
	return r.anyCell(func(c *result.Cell) bool { return len(c.Counted) > 1 })
}

func describe(f *result.File) document {
	r := newReport(f)
	d := document{title: r.title(), settings: r.settings()}
	switch {
	case r.IsSearch():
		d.add(verdictSection("Answer", r.verdict), r.findings(), r.sizes(), r.probes(), r.forms(), r.stalls(), r.totalAudit())
	case r.single():
		c := r.cells[0]
		queues := verdict.Standings(c)
		d.add(verdictSection("Result", r.verdict), r.findings())
		d.add(system(c, queues, inText)...)
		d.add(rates(c), latency(c), r.forms(), shares(c, queues), fairness(c), r.stalls(), outages(c), r.totalAudit(), generator(r.File, c))
	default:
		d.add(verdictSection("Verdict", r.verdict), r.matrix(), r.findings())
		if c := r.featured(); c != nil && c.Typical.Services != nil {
			queues := queueTable(c, verdict.Standings(c), inText)
			queues.say("These are the queues with " + c.Label + ".")
			d.add(queues)
		}
		d.add(r.forms(), r.stalls(), r.totalAudit())
	}
	d.add(r.notes(), r.warnings())
	return d
}

func (r report) title() string {
	parts := []string{"embedded broker"}
	if r.Simulated() {
		parts[0] = "simulated"
	} else if !r.Environment.Embedded() {
		parts[0] = cmp.Or(r.Environment.Broker, "unknown broker")
	}
	if r.Instance != nil && r.Instance.Count > 1 {
		parts = append(parts, "instance "+r.Instance.String())
	}
	if r.Merged > 0 && r.IsLive() {
		parts = append(parts, units.Plural(r.Merged, "file", "files")+" merged")
	} else if r.Merged > 0 {
		parts = append(parts, units.Plural(r.Merged, "instance", "instances")+" merged")
	}
	repeats := span(r.cells, func(c *result.Cell) float64 { return float64(len(c.Runs)) },
		func(n float64) string { return units.Count(int(n)) })
	length := ""
	if measured := slices.DeleteFunc(slices.Clone(r.Runs), func(run result.Run) bool { return run.Unmeasured() }); len(measured) > 0 {
		length = span(measured, func(r result.Run) float64 { return r.Measured }, units.Span)
	}
	switch {
	case length == "":
		parts = append(parts, "nothing measured")
	case r.Answer != nil && r.Answer.Probes > len(r.Runs):
		parts = append(parts, units.Plural(r.Answer.Probes, "probe", "probes"))
	case r.IsSearch():
		parts = append(parts, units.Plural(len(r.Runs), "probe", "probes")+" of "+length)
	case len(r.Runs) == 1 && r.Simulated():
		parts = append(parts, "one run of "+length)
	case len(r.Runs) == 1:
		parts = append(parts, length+" measured")
	case r.single():
		parts = append(parts, repeats+" runs of "+length)
	case repeats == "1":
		parts = append(parts, fmt.Sprintf("%s cells, one run of %s each", units.Count(len(r.cells)), length))
	default:
		parts = append(parts, fmt.Sprintf("%s cells, %s runs of %s each", units.Count(len(r.cells)), repeats, length))
	}
	return "mqbench: " + strings.Join(parts, ", ")
}

// span writes the range of a figure, or its middle where the ends are within 2%.
func span[T any](items []T, figure func(T) float64, write func(float64) string) string {
	e := result.Estimated(items, figure)
	low, high := e.Values[0], e.Values[len(e.Values)-1]
	if high <= 1.02*low {
		return write(e.Median)
	}
	return write(low) + " to " + write(high)
}

func verdictSection(title string, v verdict.Verdict) section {
	s := section{Title: title, Text: append([]string{v.Headline}, v.Details...)}
	for _, effect := range v.Effects {
		s.say(bullet + effect)
	}
	s.say(v.Caveats...)
	return s
}

const arrow = "◄ "

// pointer marks a row of a table.
func pointer(mark verdict.Mark) string {
	if mark == "" {
		return ""
	}
	return arrow + string(mark)
}
