package reports

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/mqbench/mqbench/reports/chart"
	"github.com/mqbench/mqbench/workloads/result"
)

// Bounds on the charts against the swept setting.
const (
	maxSeries = 8  // in one chart
	maxFacets = 12 // rows of charts
)

// A sweep lays a matrix out for charts: one setting along the x axis, as many
// others as fit as series, and a row of charts for each combination of the rest.
type sweep struct {
	name    string
	axis    chart.Axis
	x       map[string]float64 // of each of the setting's values
	ordered bool               // its values are quantities, so lines may join them

	bySeries, byFacet []string
	colors            map[string]int // of each series, by its label
}

// A facet is a row of charts, which share the first one's legend.
type facet struct {
	Label   string
	Figures []figure
}

// quantity returns a setting's value as a number, if it is one or a duration.
func quantity(v result.Value) (float64, bool) {
	if d, err := time.ParseDuration(v.Text); err == nil && !v.Bare {
		return float64(d), true
	}
	return v.Number()
}

func (r report) combinations(names []string) [][]*result.Cell {
	return result.Group(r.cells, func(c *result.Cell) result.Params { return c.Params.Only(names) })
}

func (r report) newSweep(name string) sweep {
	s := sweep{name: name, axis: chart.Axis{Title: clip(name, maxNameWidth)}, x: map[string]float64{}, ordered: true}
	var values []result.Value
	for _, cells := range r.combinations([]string{name}) {
		value := cells[0].Params[name]
		_, ok := quantity(value)
		values, s.ordered = append(values, value), s.ordered && ok
	}
	place := func(v result.Value) float64 {
		x, _ := quantity(v)
		if x == 0 && (name == "prefetch" || name == "rate") { // unlimited
			return result.MaxFigure
		}
		return x
	}
	if s.ordered {
		slices.SortStableFunc(values, func(a, b result.Value) int { return cmp.Compare(place(a), place(b)) })
	}
	// A search's probes crowd around its answer, so they are drawn to scale.
	if least, most := place(values[0]), place(values[len(values)-1]); r.IsSearch() && s.ordered && most < result.MaxFigure {
		s.axis.Log = least > 0 && most > 100*least
		for _, v := range values {
			s.x[v.Text] = place(v)
		}
		return s
	}
	for i, v := range values {
		s.x[v.Text] = float64(i)
		s.axis.Categories = append(s.axis.Categories, settingText(name, v, max(7, 60/len(values))))
	}
	return s
}

// layOut puts on the x axis the swept setting that has the most to show: a
// quantity before a name, and then the one with the most values.
func (r report) layOut() sweep {
	s := r.newSweep(r.Swept[0])
	for _, name := range r.Swept[1:] {
		other := r.newSweep(name)
		if other.ordered && !s.ordered || other.ordered == s.ordered && len(other.x) >= len(s.x) {
			s = other
		}
	}
	for _, name := range slices.Backward(r.Swept) {
		if name == s.name {
			continue
		}
		if wider := append([]string{name}, s.bySeries...); len(r.combinations(wider)) <= maxSeries {
			s.bySeries = wider
		} else {
			s.byFacet = slices.Insert(s.byFacet, 0, name)
		}
	}
	s.colors = map[string]int{}
	for i, cells := range r.combinations(s.bySeries) {
		s.colors[cells[0].Params.Label(s.bySeries)] = i
	}
	return s
}

// sweepFigures draws throughput, p99 and any uneven fairness against a swept setting, which it names.
func (r report) sweepFigures() (name string, rows []facet, note string) {
	if len(r.Swept) == 0 {
		return "", nil, ""
	}
	s := r.layOut()
	rate := plotted{"Deliveries a second", chart.Axis{}, chart.Bars, func(c *result.Cell) result.Estimate { return c.DeliverRate }}
	all := []plotted{rate, {"p99 " + r.latencyName(), timeAxis(), chart.Dots,
		func(c *result.Cell) result.Estimate { return c.Latency.P99.Estimate }}}
	if r.anyCell(func(c *result.Cell) bool { return len(c.FairBusy.Values) > 0 && c.FairBusy.Median < evenAbove }) {
		all = append(all, plotted{"Fairness by busy time", chart.Axis{Include: []float64{1}}, chart.Bars,
			func(c *result.Cell) result.Estimate { return c.FairBusy }})
	}
	for i := range all {
		for _, c := range r.cells { // so that every row has the same scale
			if e := all[i].of(c); len(e.Values) > 0 {
				all[i].axis.Include = append(all[i].axis.Include, e.Low, e.High)
			}
		}
	}
	facets := r.combinations(s.byFacet)
	for _, cells := range facets[:min(len(facets), maxFacets)] {
		var row []figure
		for i, what := range all {
			f := s.figure(cells, what)
			if len(all) > 2 {
				f.Width = thirdWidth
			}
			if i == 0 && len(s.colors) == 1 && s.ordered {
				s.addPrediction(&f, cells)
			}
			row = append(row, f)
		}
		rows = append(rows, facet{cells[0].Params.Label(s.byFacet), row})
	}
	if r.repeated() || r.anyCell(func(c *result.Cell) bool { return c.Latency.P99.Confident }) {
		note = "Whiskers show each figure's interval. "
	}
	if r.anyCell(func(c *result.Cell) bool {
		return doubtful(c) || c.DeliverRate.Doubt != "" || c.Latency.P99.Doubt != ""
	}) {
		note += "Hollow dots and pale bars are doubted figures, or cells that were overloaded, ended early or have audit faults. "
	}
	if r.anyCell(func(c *result.Cell) bool { return c.Latency.P99.LowerBound }) {
		note += "Where the table shows ≥, the true p99 may be higher than drawn. "
	}
	if len(facets) > maxFacets {
		note += fmt.Sprintf("The charts cover %d of %d combinations of the other settings.", maxFacets, len(facets))
	}
	return s.name, rows, note
}

// plotted is a figure of a cell, and how it is drawn against unordered values.
type plotted struct {
	title string
	axis  chart.Axis
	style chart.Style
	of    func(*result.Cell) result.Estimate
}

func doubtful(c *result.Cell) bool {
	return c.Overloaded() || c.Incomplete != "" || c.Audit.Faults() > 0
}

func (s sweep) figure(cells []*result.Cell, what plotted) figure {
	f := figure{Title: what.title, Chart: chart.Chart{Width: halfWidth, Height: 260, X: s.axis, Y: what.axis}}
	if s.ordered {
		what.style = chart.DottedLine
	}
	for _, line := range result.Group(cells, func(c *result.Cell) result.Params { return c.Params.Only(s.bySeries) }) {
		label := line[0].Params.Label(s.bySeries)
		f.Series = append(f.Series, chart.Series{Name: label, Color: chart.Palette(s.colors[label]), Style: what.style,
			Points: s.points(line, what.of)})
	}
	return f
}

func (s sweep) points(cells []*result.Cell, of func(*result.Cell) result.Estimate) []chart.Point {
	var points []chart.Point
	for _, c := range cells {
		if e := of(c); len(e.Values) > 0 {
			points = append(points, chart.Point{
				X: s.x[c.Params[s.name].Text], Y: e.Median, Low: e.Low, High: e.High, Doubtful: doubtful(c) || e.Doubt != "",
			})
		}
	}
	slices.SortStableFunc(points, func(a, b chart.Point) int { return cmp.Compare(a.X, b.X) })
	return points
}

// addPrediction puts what queuing theory gives behind a figure's one series.
func (s sweep) addPrediction(f *figure, cells []*result.Cell) {
	points := s.points(cells, func(c *result.Cell) result.Estimate {
		if c.Typical.PredictedRate == 0 {
			return result.Estimate{}
		}
		return result.NewEstimate([]float64{c.Typical.PredictedRate})
	})
	if len(points) > 0 {
		f.Series[0].Name = "measured"
		f.Series = slices.Insert(f.Series, 0, chart.Series{Name: "predicted", Color: chart.Grey, Style: chart.Dashed, Points: points})
	}
}
