package reports

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/reports/verdict"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// A report is a result file with what every format for people derives from it.
type report struct {
	*result.File
	cells   []*result.Cell
	verdict verdict.Verdict
	marks   map[*result.Cell]verdict.Mark
}

func newReport(f *result.File) report {
	cells := f.Cells()
	v, marks := verdict.Of(f, cells)
	return report{f, cells, v, marks}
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
	if r.single() {
		c := r.cells[0]
		d.add(rates(c), latency(c), confirms(c), shares(c), fairness(c), audit(c.Audit, len(c.Runs)), generator(r.File, c), outages(c))
	} else {
		d.add(r.matrix(), r.totalAudit())
	}
	d.add(r.notes(), r.warnings(), r.findings())
	if r.IsSearch() {
		d.add(verdictSection("Answer", r.verdict))
	} else if !r.single() {
		d.add(verdictSection("Verdict", r.verdict))
	}
	return d
}

func (r report) title() string {
	parts := []string{"embedded broker"}
	if !r.Environment.Embedded() {
		parts[0] = cmp.Or(r.Environment.Broker, "unknown broker")
	}
	if r.Instance != nil && r.Instance.Count > 1 {
		parts = append(parts, "instance "+r.Instance.String())
	}
	if r.Merged > 0 {
		parts = append(parts, units.Plural(r.Merged, "instance", "instances")+" merged")
	}
	repeats := span(r.cells, func(c *result.Cell) float64 { return float64(len(c.Runs)) }, func(n float64) string { return units.Count(int(n)) })
	length := ""
	if measured := slices.DeleteFunc(slices.Clone(r.Runs), func(run result.Run) bool { return run.Unmeasured() }); len(measured) > 0 {
		length = span(measured, func(r result.Run) float64 { return r.Measured }, units.Seconds)
	}
	switch {
	case length == "":
		parts = append(parts, "nothing measured")
	case r.IsSearch():
		parts = append(parts, units.Plural(len(r.Runs), "probe", "probes")+" of "+length)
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

func (r report) settings() []string {
	return sharedSettings(r.cells, func(c *result.Cell) result.Params { return c.Params })
}

// sharedSettings lists what all items have in common, leaving out what is switched off.
func sharedSettings[T any](items []T, params func(T) result.Params) []string {
	shared := maps.Clone(params(items[0]))
	for _, item := range items[1:] {
		p := params(item)
		maps.DeleteFunc(shared, func(name string, value result.Value) bool { return p[name] != value })
	}
	var settings []string
	for _, name := range inHelpOrder(slices.Collect(maps.Keys(shared))) {
		value := shared[name].Text
		if off := slices.Contains([]string{"", "0", "0s", "false"}, value); !off || name == "prefetch" || name == "seed" {
			settings = append(settings, name+"="+value)
		}
	}
	return settings
}

// inHelpOrder sorts names of settings as help lists them, with unknown ones last.
func inHelpOrder(names []string) []string {
	settings, rank := scenario.Settings(), map[string]int{}
	for i, s := range settings {
		rank[s.Name] = i - len(settings) // below the 0 of an unknown name
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(rank[a], rank[b]), cmp.Compare(a, b)) })
	return names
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
