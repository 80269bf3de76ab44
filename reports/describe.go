package reports

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/reports/verdict"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// maxRemarks bounds each list of notes, warnings, outages or findings.
const maxRemarks = 12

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
func (r report) single() bool { return len(r.cells) == 1 && r.Answer == nil }

func describe(f *result.File) document {
	r := newReport(f)
	d := document{title: r.title(), settings: r.settings()}
	if r.single() {
		c := r.cells[0]
		d.add(rates(c), latency(c), confirms(c), shares(c), fairness(c), audit(c.Audit, len(c.Runs)), generator(r.File, c), outages(c))
	} else {
		d.add(r.matrix(), r.matrixAudit())
	}
	d.add(r.notes(), r.warnings(), r.findings())
	if r.Answer != nil {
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
	length := span(r.Runs, func(r result.Run) float64 { return r.Measured }, units.Seconds)
	switch {
	case r.Answer != nil:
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
	rank := map[string]int{}
	for i, s := range scenario.Settings() {
		rank[s.Name] = i - len(scenario.Settings())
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

func (r report) notes() section {
	return list("Notes", r.remarks(func(run *result.Run) []string { return run.Notes }))
}

func (r report) warnings() section {
	return list("Warnings", r.remarks(func(run *result.Run) []string {
		if run.Incomplete == "" {
			return run.Warnings
		}
		return append([]string{"The run ended early: " + run.Incomplete}, run.Warnings...)
	}))
}

func (r report) findings() section {
	var findings []string
	for _, c := range r.cells {
		for _, finding := range r.FindingsOf(c) {
			findings = append(findings, c.Prefix()+finding)
		}
	}
	if findings == nil && r.Answer == nil && r.Thresholds != (result.Thresholds{}) {
		return section{Title: "Passed", Text: []string{"Every threshold is met: " + thresholds(r.Thresholds) + "."}}
	}
	return list("FAILED", findings)
}

func thresholds(t result.Thresholds) string {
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
	return strings.Join(limits, ", ")
}

// Alerts returns the warnings and findings that the text format shows, one a
// line, for when another format has taken its place.
func Alerts(f *result.File) []string {
	r := report{File: f, cells: f.Cells()}
	var lines []string
	for _, s := range []section{r.warnings(), r.findings()} {
		for _, item := range s.Text {
			lines = append(lines, strings.ToLower(strings.TrimSuffix(s.Title, "s"))+": "+strings.TrimPrefix(item, bullet))
		}
	}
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
