package reports

import (
	"fmt"
	"strings"
	"time"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/reports/chart"
	"github.com/mqbench/mqbench/reports/verdict"
	"github.com/mqbench/mqbench/workloads/result"
)

// A systemView is the part of a page that shows one cell queue by queue.
type systemView struct {
	Label  string
	Map    systemMap
	Tables []section
	// The weakest queues have Figures, and the others small Cards, which Stripes shades as an SVG path.
	Figures []facet
	Cards   []card
	Stripes string
	Note    string
}

type card struct {
	Name, Class string
	Sparks      []spark
}

// A spark is a line without axes, as SVG points in a box of sparkWidth by sparkHeight.
type spark struct{ Note, Points string }

const (
	sparkWidth, sparkHeight = 240, 50
	maxQueueFigures         = 4
)

func newSystemView(c *result.Cell) *systemView {
	run, queues := c.Typical, verdict.Standings(c)
	v := &systemView{Label: c.Label, Map: newSystemMap(run, queues), Tables: system(c, queues, onPage)}
	base, unit := overTime(run)
	base.Width, base.Height = halfWidth, 170
	for _, s := range base.Stripes {
		v.Stripes += fmt.Sprintf("M%.1f 0H%.1fV%dH%.1[1]fZ", sparkWidth*s[0]*unit/run.Measured, sparkWidth*s[1]*unit/run.Measured,
			sparkHeight)
	}
	if base.Stripes != nil {
		v.Note = "Every other step is shaded. "
	}
	for _, q := range queues {
		if len(q.Series) == 0 || len(v.Figures)+len(v.Cards) == result.MaxQueueSeries {
			continue
		}
		var depths, tails []chart.Point
		for _, p := range q.Series {
			depths = append(depths, chart.Point{X: p.Time / unit, Y: float64(p.Depth)})
			tails = append(tails, chart.Point{X: p.Time / unit, Y: float64(p.P99)})
		}
		if len(v.Figures) < maxQueueFigures {
			depth, wait := figure{Title: "Ready messages", Chart: base}, figure{Title: "p99 wait", Chart: base}
			depth.Y, depth.Series = chart.Axis{Step: 1}, []chart.Series{{Color: chart.Palette(0), Points: depths}}
			wait.Y, wait.Series = timeAxis(), []chart.Series{{Color: chart.Palette(1), Points: tails}}
			v.Figures = append(v.Figures, facet{clip(q.Label, 2*maxNameWidth), []figure{depth, wait}})
			continue
		}
		v.Cards = append(v.Cards, card{clip(q.Label, onPage.name), stateClass(q.State), []spark{
			newSpark(depths, run.Measured/unit, func(most float64) string { return "ready, up to " + units.Count(int64(most)) }),
			newSpark(tails, run.Measured/unit, func(most float64) string { return "p99, up to " + units.Duration(time.Duration(most)) }),
		}})
	}
	if drawn := len(v.Figures) + len(v.Cards); drawn < len(queues) {
		v.Note += fmt.Sprintf("%s of %s queues are drawn.", units.Count(drawn), units.Count(len(queues)))
	}
	return v
}

func newSpark(points []chart.Point, length float64, note func(most float64) string) spark {
	most := 0.0
	for _, p := range points {
		most = max(most, p.Y)
	}
	var line strings.Builder
	for _, p := range points {
		fmt.Fprintf(&line, "%.0f,%.0f ", sparkWidth*min(p.X/length, 1), sparkHeight*(1-p.Y/max(most, 1)))
	}
	return spark{note(most), line.String()}
}

// stateClass returns the CSS class that colours a queue.
func stateClass(s verdict.State) string {
	return [...]string{"plain", "easy", "tight", "behind", "broken", "broken"}[s]
}
