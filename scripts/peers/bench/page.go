package main

import (
	"fmt"
	"html"
	"os"
	"path/filepath"
	"strings"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/reports/chart"
	"github.com/mqbench/mqbench/workloads/result"
)

// A page holds one section's blocks of Markdown by name, and its charts by path.
type page struct{ blocks, charts map[string]string }

func newPage() *page { return &page{map[string]string{}, map[string]string{}} }

func (p *page) set(block string, paragraphs ...string) {
	p.blocks[block] = strings.Join(paragraphs, "\n")
}

// write replaces what stands between each block's markers in BENCHMARKS.md.
func (p *page) write(root string) {
	path := filepath.Join(root, "BENCHMARKS.md")
	text := string(get(os.ReadFile(path)))
	for name, block := range p.blocks {
		begin, end := "<!-- begin "+name+" -->\n", "<!-- end "+name+" -->"
		before, rest, _ := strings.Cut(text, begin)
		_, after, found := strings.Cut(rest, end)
		if !found {
			fail("%s has no markers for %q", path, name)
		}
		text = before + begin + "\n" + block + "\n" + end + after
	}
	for name, svg := range p.charts {
		must(os.MkdirAll(filepath.Join(root, filepath.Dir(name)), 0o755))
		must(os.WriteFile(filepath.Join(root, name), []byte(svg), 0o644))
	}
	must(os.WriteFile(path, []byte(text), 0o644))
}

// chart frames c with a title and a legend of its named series, on white so
// that it also reads on a dark page. It returns the Markdown that shows it.
func (p *page) chart(name, title string, c chart.Chart) string {
	const width, height, heading, legendRow, legendColumns = 860, 340, 44, 22, 4
	c.Width, c.Height = width-24, height
	var legend strings.Builder
	entries, shown := 0, map[string]bool{"": true}
	for _, s := range c.Series {
		if !shown[s.Name] {
			shown[s.Name] = true
			x, y := 20+entries%legendColumns*205, heading+height+24+entries/legendColumns*legendRow
			fmt.Fprintf(&legend, `<circle cx="%d" cy="%d" r="5" fill="%s"/><text x="%d" y="%d">%s</text>`+"\n",
				x+5, y-4, s.Color, x+16, y, html.EscapeString(s.Name))
			entries++
		}
	}
	// The plot gives its size in points, which the frame takes for pixels.
	plot := strings.Replace(string(get(c.SVG())), `pt"`, `"`, 2)
	path := "docs/charts/" + name + ".svg"
	p.charts[path] = fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" `+
		`font-family="Liberation Sans, Arial, sans-serif" font-size="13" fill="#2b3340">
<rect width="100%%" height="100%%" rx="6" fill="white"/>
<text x="20" y="28" font-size="16" font-weight="bold">%s</text>
<g transform="translate(12 %d)">%s</g>
%s</svg>
`, width, heading+height+20+(entries+legendColumns-1)/legendColumns*legendRow, html.EscapeString(title), heading,
		strings.ReplaceAll(plot, "Liberation Sans", "Liberation Sans, Arial, sans-serif"), &legend)
	return fmt.Sprintf("![%s](%s)\n", title, path)
}

func point(x int, e result.Estimate) chart.Point {
	return chart.Point{X: float64(x), Y: e.Median, Low: e.Values[0], High: e.Values[len(e.Values)-1]}
}

type table struct{ strings.Builder }

func newTable(headings ...string) *table {
	t := new(table)
	t.row(headings...)
	t.WriteString(strings.Repeat("|---", len(headings)) + "|\n")
	return t
}

func (t *table) row(cells ...string) { t.WriteString("| " + strings.Join(cells, " | ") + " |\n") }

// A format writes a figure with its unit.
type format func(float64) string

// spread writes the median, then the least and the greatest value if they read differently.
func spread(e result.Estimate, write format) string {
	low, high := write(e.Values[0]), write(e.Values[len(e.Values)-1])
	if low == high {
		return low
	}
	return fmt.Sprintf("%s (%s–%s)", write(e.Median), low, high)
}

func code(s string) string { return "`" + s + "`" }

func times(ratio float64) string { return units.Number(ratio) + "×" }

func perSecond(rate float64) string {
	if rate < 1e6 {
		return units.Number(rate/1e3) + " k/s"
	}
	return units.Number(rate/1e6) + " M/s"
}

func megabytes(bytes float64) string { return units.Number(bytes/1e6) + " MB" }

func percent(fraction float64) string { return fmt.Sprintf("%.1f%%", 100*fraction) }

func met(ok bool) string {
	if ok {
		return "yes"
	}
	return "**no**"
}
