package reports

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/reports/verdict"
	"github.com/mqbench/mqbench/workloads/result"
)

//go:embed page.html
var pageSource string

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"text":   text.Printable,
		"listed": func(paragraph string) bool { return strings.HasPrefix(paragraph, bullet) },
		"item":   func(paragraph string) string { return text.Printable(strings.TrimPrefix(paragraph, bullet)) },
		"width":  func(fraction float64) string { return fmt.Sprintf("%.1f%%", 100*fraction) },
	}).Parse(pageSource))
})

// maxPanels bounds the cells that a page shows in detail.
const maxPanels = 100

// A page is what page.html shows.
type page struct {
	Title, Date string
	Settings    []string
	Verdict     verdict.Verdict
	Failed      bool
	// Tiles give the main figures of the cell that Featured names.
	Featured string
	Tiles    []tile

	Findings, Warnings, Notes section

	System *systemView
	Facts  []section

	Latency   *figure
	Percents  []section // of a single cell
	SweepName string
	Sweeps    []facet
	SweepNote string
	Matrix    section

	Single     bool
	Panels     []panel
	PanelsNote string

	Audit       section
	Environment [][2]string
	Command     string
	Merged      int
}

type tile struct{ Name, Value, Note string }

// A panel shows one cell in detail.
type panel struct {
	Label, Summary string
	Open           bool
	Shares         section
	Sections       []section
	Figures        []figure
}

func writeHTML(out *bytes.Buffer, f *result.File) error {
	r := newReport(f)
	p := page{
		Title: strings.TrimPrefix(r.title(), "mqbench: "), Settings: r.settings(), Verdict: r.verdict, Single: r.single(),
		Findings: r.findings(), Warnings: r.warnings(), Notes: r.notes(),
		Audit: r.totalAudit(), Environment: environment(f), Command: shellLine(f.Command), Merged: f.Merged,
	}
	p.Failed = p.Findings.Title == failed
	if started := f.Runs[0].Started; !started.IsZero() {
		p.Date = started.UTC().Format("2 January 2006, 15:04 MST")
	}
	featured := r.featured()
	if featured != nil && !featured.Typical.Unmeasured() {
		p.Featured, p.Tiles = featured.Label, tiles(featured)
	}
	if c := cmp.Or(featured, r.cells[0]); isSystem(c.Typical) && !c.Typical.Unmeasured() {
		p.System = newSystemView(c)
	}
	p.Facts = slices.DeleteFunc([]section{r.stalls(), r.forms()}, func(s section) bool { return len(s.Table) == 0 })
	var err error
	if p.Latency, err = r.latencyFigure(featured); err != nil {
		return err
	}
	if c := r.cells[0]; p.Single {
		p.Percents = []section{latency(c)}
	} else {
		p.Matrix = r.matrix()
		p.SweepName, p.Sweeps, p.SweepNote = r.sweepFigures()
	}
	shown := r.cells
	if len(shown) > maxPanels {
		shown = slices.Clone(shown[:maxPanels])
		if featured != nil && !slices.Contains(shown, featured) {
			shown[maxPanels-1] = featured
		}
		p.PanelsNote = fmt.Sprintf("%d of %s cells are shown in detail.", maxPanels, units.Count(len(r.cells)))
	}
	for _, c := range shown {
		p.Panels = append(p.Panels, r.panel(c, c == featured || featured == nil && c == shown[0]))
	}
	return pageTemplate().Execute(out, p)
}

func tiles(c *result.Cell) []tile {
	rate, p99 := c.DeliverRate, c.Latency.P99
	delivered := tile{"Delivered", median(rate, units.Number), "msg/s " + cmp.Or(string(rate.Doubt), plusMinus(rate))}
	wait := tile{"p99 latency", tail(p99), "p50 " + percentile(c.Latency.P50)}
	if p99.Doubt != "" {
		wait.Note = string(p99.Doubt)
	} else if within := interval(p99.Estimate, units.Nanoseconds); within != "" {
		wait.Note = intervalTitle(p99.Estimate) + ": " + within
	}
	if c.Typical.Lateness {
		wait.Name = "p99 lateness"
	}
	third := tile{"Fairness by busy time", median(c.FairBusy, units.Index), median(c.FairMessages, units.Index) + " by messages"}
	if queues := verdict.Standings(c); isSystem(c.Typical) && queues[0].Load > 0 {
		third = tile{"Least room", clip(queues[0].Label, shortNameWidth), units.Percent(queues[0].Load) + " of its capacity at the peak"}
	}
	books := tile{Name: "Audit"}
	if books.Value, books.Note = auditOutcome(c.Audit); c.Audit.Clean() {
		books.Note = units.Plural(c.Audit.Expected, "copy", "copies") + " accounted for"
		if c.Audit.Unroutable > 0 {
			books.Note = units.Plural(c.Audit.Unroutable, "message", "messages") + " reached no queue"
		}
	}
	return []tile{delivered, wait, third, books}
}

func (r report) panel(c *result.Cell, open bool) panel {
	const fewQueues = 5
	queues := verdict.Standings(c)
	p := panel{
		Label: c.Label, Open: open, Shares: shares(c, queues), Figures: r.timeFigures(c.Typical),
		Summary:  strings.TrimSpace(fmt.Sprintf("%s, p99 %s  %s", median(c.DeliverRate, units.Rate), tail(c.Latency.P99), r.status(c))),
		Sections: []section{rates(c), fairness(c), generator(r.File, c), outages(c)},
	}
	if !r.single() {
		p.Sections = append(slices.Insert(p.Sections, 1, latency(c)), audit(c.Audit, len(c.Runs)))
		if isSystem(c.Typical) {
			p.Sections = slices.Insert(p.Sections, 0, queueTable(c, queues, room{fewQueues, onPage.name}))
		}
	}
	return p
}

func environment(f *result.File) [][2]string {
	e := f.Environment
	return [][2]string{
		{"Broker", e.Broker}, {"Processor", e.CPU + ", " + units.Plural(e.Cores, "core", "cores")},
		{"System", e.OS + "/" + e.Arch}, {"mqbench", e.Version + ", built with " + e.Go},
	}
}

var plainWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w@%+=:,./-]+$`) })

// shellLine quotes words for a POSIX shell.
func shellLine(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord().MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
