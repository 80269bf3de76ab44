// Package chart draws the HTML report's charts as SVG, all in one style.
package chart

import (
	"bytes"
	"fmt"
	"image/color"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// A Chart is series on a pair of axes, which fit themselves to the points.
// It has no title or legend, as the page sets text better.
type Chart struct {
	Width, Height float64 // in CSS pixels
	X, Y          Axis
	Series        []Series
	// Bands are ranges of X to shade as trouble, and Stripes those to shade in grey.
	Bands, Stripes [][2]float64
}

// A Series is points of one colour. Points that an axis cannot show are left out.
type Series struct {
	Name   string
	Color  Color
	Style  Style
	Points []Point
}

// A Style is how a series is drawn.
type Style int

// The styles of a Series. Bars and Dots stand side by side at each whole X.
const (
	Line Style = iota
	Faint
	Dashed
	DottedLine // a line with a dot at each point
	Dots
	Bars
)

// A Point has a whisker from Low to High if they differ.
type Point struct {
	X, Y      float64
	Low, High float64
	// Doubtful draws a hollow dot or a pale bar.
	Doubtful bool
}

// A Color is 0xRRGGBB.
type Color uint32

// RGBA implements color.Color.
func (c Color) RGBA() (r, g, b, a uint32) { return c.faded(0xff).RGBA() }

func (c Color) faded(alpha uint8) color.NRGBA {
	return color.NRGBA{R: uint8(c >> 16), G: uint8(c >> 8), B: uint8(c), A: alpha}
}

// String writes the colour as CSS does.
func (c Color) String() string { return fmt.Sprintf("#%06x", uint32(c)) }

// Grey is for series that only give context.
const Grey Color = 0x9aa4b2

// Colors is how many series Palette tells apart.
const Colors = 10

// Palette returns the colour of the nth series.
func Palette(n int) Color {
	return [Colors]Color{0x2563c9, 0xe0730f, 0x0f9370, 0xb5409b, 0x4bb0dd, 0x7a5a2b, 0xc9a400, 0x7b5cd6, 0xf08ca8, 0x2b3340}[n%Colors]
}

const (
	ink       Color = 0x566173
	gridColor Color = 0xe7eaef
	bandColor Color = 0xd33c3c
)

// SVG returns the chart as an element for an HTML page, or nil if it has no point to show.
func (c Chart) SVG() ([]byte, error) {
	var xs, ys []float64
	for _, s := range c.Series {
		for _, p := range s.Points {
			if c.shows(p) {
				xs, ys = append(xs, p.X), append(ys, p.Y)
				if c.showsWhisker(p) {
					ys = append(ys, p.Low, p.High)
				}
			}
		}
	}
	if len(xs) == 0 {
		return nil, nil
	}
	p := plot.New()
	p.BackgroundColor = nil
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Horizontal.Width = gridColor, 1
	grid.Vertical = grid.Horizontal
	if c.X.Categories != nil {
		grid.Vertical.Color = nil
	}
	p.Add(grid, drawing(c))
	c.X.fit(&p.X, xs, c.Width/80)
	c.Y.fit(&p.Y, ys, c.Height/45)
	p.Y.Width = 0
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Color, axis.Padding = Grey, 0
		axis.Tick.Length, axis.Tick.Color = 6, color.Transparent
		axis.Tick.Label.Font = font.Font{Typeface: "Liberation", Variant: "Sans", Size: 12}
		axis.Label.TextStyle.Font = axis.Tick.Label.Font
		axis.Tick.Label.Color, axis.Label.TextStyle.Color, axis.Label.Padding = ink, ink, 5
	}

	canvas := vgsvg.New(vg.Length(c.Width), vg.Length(c.Height))
	p.Draw(draw.Crop(draw.New(canvas), 2, -8, 2, -6))
	var out bytes.Buffer
	if _, err := canvas.WriteTo(&out); err != nil {
		return nil, err
	}
	_, element, _ := bytes.Cut(out.Bytes(), []byte("<svg")) // without the XML prologue
	return append([]byte("<svg"), element...), nil
}

func (c Chart) shows(p Point) bool { return c.X.shows(p.X) && c.Y.shows(p.Y) }

func (c Chart) showsWhisker(p Point) bool {
	return p.High > p.Low && c.Y.shows(p.Low) && c.Y.shows(p.High)
}

// A drawing is a Chart as a plot.Plotter.
type drawing Chart

func (d drawing) Plot(canvas draw.Canvas, p *plot.Plot) {
	toX, toY := p.Transforms(&canvas)
	shade := func(c color.Color, ranges [][2]float64) {
		for _, r := range ranges {
			if left, right := toX(math.Max(r[0], p.X.Min)), toX(math.Min(r[1], p.X.Max)); left < right {
				fill(canvas, c, left, right, canvas.Min.Y, canvas.Max.Y)
			}
		}
	}
	shade(Grey.faded(0x30), d.Stripes)
	shade(bandColor.faded(0x22), d.Bands)
	slot := min((toX(1)-toX(0))*0.8/vg.Length(len(d.Series)), 56)
	for i, s := range d.Series {
		var shift vg.Length
		if s.Style == Bars || s.Style == Dots {
			shift = slot * (vg.Length(i) - vg.Length(len(d.Series)-1)/2)
		}
		var points []Point
		var line []vg.Point
		for _, point := range s.Points {
			if Chart(d).shows(point) {
				points = append(points, point)
				line = append(line, vg.Point{X: toX(d.X.place(point.X)) + shift, Y: toY(d.Y.place(point.Y))})
			}
		}
		if stroke := s.stroke(); stroke.Width > 0 && len(line) > 1 {
			canvas.StrokeLines(stroke, line)
		}
		for j, point := range points {
			at, whisker := line[j], draw.LineStyle{Color: s.Color, Width: 1.2}
			if s.Style == Bars {
				shade := s.Color.faded(0xff)
				if point.Doubtful {
					shade.A = 0x55
				}
				fill(canvas, shade, at.X-slot*0.45, at.X+slot*0.45, canvas.Min.Y, at.Y)
				whisker.Color = Palette(Colors - 1)
			}
			if Chart(d).showsWhisker(point) {
				low, high := toY(d.Y.place(point.Low)), toY(d.Y.place(point.High))
				canvas.StrokeLines(whisker, []vg.Point{{X: at.X, Y: low}, {X: at.X, Y: high}},
					[]vg.Point{{X: at.X - 3, Y: low}, {X: at.X + 3, Y: low}}, []vg.Point{{X: at.X - 3, Y: high}, {X: at.X + 3, Y: high}})
			}
			if s.Style == Dots || s.Style == DottedLine || s.Style != Bars && len(line) == 1 {
				dot(canvas, s, at, point.Doubtful)
			}
		}
	}
}

func (s Series) stroke() draw.LineStyle {
	switch s.Style {
	case Line, DottedLine:
		return draw.LineStyle{Color: s.Color, Width: 2}
	case Faint:
		return draw.LineStyle{Color: s.Color.faded(0x77), Width: 1}
	case Dashed:
		return draw.LineStyle{Color: s.Color, Width: 2, Dashes: []vg.Length{5, 4}}
	}
	return draw.LineStyle{}
}

func dot(canvas draw.Canvas, s Series, at vg.Point, hollow bool) {
	radius := vg.Length(3.8)
	if s.Style == Dots {
		radius = 5.5
	}
	draw.CircleGlyph{}.DrawGlyph(withColor(canvas, s.Color), draw.GlyphStyle{Radius: radius}, at)
	if hollow {
		draw.CircleGlyph{}.DrawGlyph(withColor(canvas, color.White), draw.GlyphStyle{Radius: radius - 1.5}, at)
	}
}

func withColor(canvas draw.Canvas, c color.Color) *draw.Canvas {
	canvas.SetColor(c)
	return &canvas
}

func fill(canvas draw.Canvas, c color.Color, left, right, bottom, top vg.Length) {
	canvas.FillPolygon(c, []vg.Point{{X: left, Y: bottom}, {X: right, Y: bottom}, {X: right, Y: top}, {X: left, Y: top}})
}
