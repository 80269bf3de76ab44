package reports

import (
	"cmp"
	"html/template"
	"math"
	"slices"
	"strconv"

	"github.com/mqbench/mqbench/reports/chart"
	"github.com/mqbench/mqbench/workloads/result"
)

// The widths of a chart that takes all, half or a third of the page.
const (
	fullWidth  = 1000
	halfWidth  = 490
	thirdWidth = 330
)

// A figure is a chart with the text around it. Its fields are exported for the HTML template.
type figure struct {
	Title, Note string
	OwnLegend   bool
	chart.Chart
}

// Drawn returns the chart's SVG, in which gonum/plot has escaped all text.
func (f figure) Drawn() (template.HTML, error) {
	svg, err := f.SVG()
	return template.HTML(svg), err
}

// Legend returns one series for each name.
func (f figure) Legend() []chart.Series {
	named := slices.DeleteFunc(slices.Clone(f.Series), func(s chart.Series) bool { return s.Name == "" })
	return slices.CompactFunc(named, func(a, b chart.Series) bool { return a.Name == b.Name })
}

func timeAxis() chart.Axis {
	return chart.Axis{Log: true, Write: func(ns float64) string { return chart.Scaled(ns, " ns", " µs", " ms", " s") }}
}

// latencyFigure draws each cell's distribution. Among more cells than colours,
// it picks out the featured one and the extremes of p99.
func (r report) latencyFigure(featured *result.Cell) (*figure, error) {
	f := &figure{Title: "Latency by percentile", Chart: chart.Chart{
		Width: fullWidth, Height: 320, Y: timeAxis(),
		X: chart.Axis{Log: true, Step: 1, Tight: true, Write: func(oneIn float64) string {
			return strconv.FormatFloat(100-100/oneIn, 'g', 8, 64) + "%"
		}},
	}}
	if r.latencyName() == "lateness" {
		f.Title = "Lateness by percentile"
	}
	cells := slices.DeleteFunc(slices.Clone(r.cells), func(c *result.Cell) bool {
		return len(c.Latency.P99.Values) == 0 || slices.ContainsFunc(c.Counted, func(run *result.Run) bool {
			return run.Latency.Count > 0 && run.Latency.Histogram == ""
		})
	})
	picked := cells
	if len(cells) > chart.Colors {
		byP99 := func(a, b *result.Cell) int { return cmp.Compare(a.Latency.P99.Median, b.Latency.P99.Median) }
		picked = []*result.Cell{featured}
		for _, c := range []*result.Cell{slices.MinFunc(cells, byP99), slices.MaxFunc(cells, byP99)} {
			if !slices.Contains(picked, c) {
				picked = append(picked, c)
			}
		}
	}
	var front []chart.Series
	var bounded bool
	for _, c := range cells {
		exact, bounds, err := distribution(c)
		if err != nil {
			return nil, err
		}
		bounded = bounded || len(bounds) > 0
		at := slices.Index(picked, c)
		if at < 0 {
			f.Series = append(f.Series, chart.Series{Name: "other cells", Color: chart.Grey, Style: chart.Faint,
				Points: slices.Concat(exact, bounds)})
			continue
		}
		front = append(front, chart.Series{Name: c.Label, Color: chart.Palette(at), Points: exact},
			chart.Series{Color: chart.Palette(at), Style: chart.Dashed, Points: bounds})
	}
	if r.repeated() {
		f.Note = "A line covers all the repeats of a cell. "
	}
	if bounded {
		f.Note += "Dashed parts are lower bounds: a message still waiting at the end counts at its age then."
	}
	if f.Series = append(f.Series, front...); len(f.Series) == 0 {
		return nil, nil
	}
	return f, nil
}

// distribution returns a cell's latency against "one in so many", split where lower bounds begin.
func distribution(c *result.Cell) (exact, bounds []chart.Point, err error) {
	h, _, err := pooled(c)
	if err != nil {
		return nil, nil, err
	}
	boundsFrom := math.Inf(1)
	for _, run := range c.Counted {
		if run.Latency.Unfinished > 0 {
			boundsFrom = min(boundsFrom, float64(run.Latency.UnfinishedFrom))
		}
	}
	const pointsPerDecade, rarest = 20, 1e6
	last := min(float64(h.TotalCount()), rarest)
	var oneIn, percents []float64
	for i := 0.0; len(oneIn) == 0 || oneIn[len(oneIn)-1] < last; i++ {
		x := min(math.Pow(10, i/pointsPerDecade), max(last, 1))
		oneIn, percents = append(oneIn, x), append(percents, 100-100/x)
	}
	for i, value := range h.ValueAtPercentilesSlice(percents) {
		point := chart.Point{X: oneIn[i], Y: float64(value)}
		if len(bounds) == 0 && (i > 0 || point.Y < boundsFrom) {
			exact = append(exact, point)
		}
		if point.Y >= boundsFrom {
			bounds = append(bounds, point)
		}
	}
	return exact, bounds, nil
}

// overTime returns an empty chart of a run's window, with its steps, outages and stalls shaded, and its unit in seconds.
func overTime(run *result.Run) (c chart.Chart, unit float64) {
	unit, name := 1.0, " s"
	if run.Measured > 3*3600 {
		unit, name = 3600, " h"
	} else if run.Measured > 300 {
		unit, name = 60, " min"
	}
	c = chart.Chart{Width: thirdWidth, Height: 200,
		X: chart.Axis{Tight: true, Write: func(x float64) string { return chart.Compact(x) + name }}}
	span := func(start, duration float64) [2]float64 { return [2]float64{start / unit, (start + duration) / unit} }
	for _, o := range run.Outages {
		c.Bands = append(c.Bands, span(o.Start, o.Duration))
	}
	for _, s := range run.Stalls {
		c.Bands = append(c.Bands, span(s.Start, s.Duration))
	}
	for i := 1; i < len(run.Steps); i += 2 {
		c.Stripes = append(c.Stripes, span(run.Steps[i].Start, run.Steps[i].Duration))
	}
	return c, unit
}

// timeFigures draws a run's series.
func (r report) timeFigures(run *result.Run) []figure {
	if len(run.Series) == 0 {
		return nil
	}
	base, unit := overTime(run)
	line := func(n int, name string, value func(result.Point) float64) chart.Series {
		s := chart.Series{Name: name, Color: chart.Palette(n)}
		for _, p := range run.Series {
			s.Points = append(s.Points, chart.Point{X: p.Time / unit, Y: value(p)})
		}
		return s
	}
	over := func(title string, y chart.Axis, series ...chart.Series) figure {
		f := figure{Title: title, OwnLegend: true, Chart: base}
		f.Y, f.Series = y, series
		return f
	}
	published := line(1, "published", func(p result.Point) float64 { return p.PublishRate })
	published.Style = chart.Dashed
	throughput := over("Messages a second", chart.Axis{}, line(0, "delivered", func(p result.Point) float64 { return p.DeliverRate }),
		published)
	if base.Bands != nil {
		throughput.Note = "Red: outages and stalls."
	}
	waits := over("Latency", timeAxis(),
		line(0, "p50", func(p result.Point) float64 { return float64(p.P50) }),
		line(1, "p99", func(p result.Point) float64 { return float64(p.P99) }))
	if run.Lateness {
		waits.Title = "Lateness"
	}
	if r.Merged > 1 {
		waits.Note = "The highest among the instances."
	}
	return []figure{throughput, waits, over("Queue depth", chart.Axis{Step: 1},
		line(0, "ready", func(p result.Point) float64 { return float64(p.Depth) }),
		line(1, "unacked", func(p result.Point) float64 { return float64(p.Unacked) }))}
}
