package chart

import (
	"encoding/xml"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func labels(t *testing.T, c Chart) []string {
	t.Helper()
	c.Width, c.Height = 400, 240
	svg, err := c.SVG()
	if err != nil {
		t.Fatal(err)
	}
	var tree struct {
		Text []string `xml:"g>text"`
	}
	if err := xml.Unmarshal(svg, &tree); err != nil || regexp.MustCompile(`NaN|Inf`).Match(svg) {
		t.Fatalf("%v in %s", err, svg)
	}
	return tree.Text
}

func TestAxesFitTheirPoints(t *testing.T) {
	points := []Point{{X: 0, Y: 30}, {X: 1, Y: 1_400_000}}
	x := Axis{Categories: []string{"<a>", "b"}}
	for want, y := range map[string]Axis{
		"<a> b 0 500k 1M 1.5M":            {},
		"<a> b 10 100 1k 10k 100k 1M 10M": {Log: true},
	} {
		if got := strings.Join(labels(t, Chart{X: x, Y: y, Series: []Series{{Points: points}}}), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := logMarks(30, 400, 5, 0); !slices.Equal(got, []float64{20, 50, 100, 200, 500}) {
		t.Errorf("a narrow log axis has %v", got)
	}
}

func TestAwkwardPoints(t *testing.T) {
	for _, value := range []float64{0, -1, 1e-300, 1, 1e18, 1e300, math.Inf(1), math.NaN()} {
		for style := Line; style <= Bars; style++ {
			for _, axis := range []Axis{{}, {Tight: true}, {Log: true}, {Log: true, Tight: true, Step: 1}} {
				labels(t, Chart{X: axis, Y: axis, Bands: [][2]float64{{value, 2}}, Series: []Series{
					{Style: style, Points: []Point{{X: 1, Y: 1, High: value}, {X: value, Y: value, Low: value, High: 1}}},
				}})
			}
		}
	}
	if svg, err := (Chart{Y: Axis{Log: true}, Series: []Series{{Points: []Point{{}}}}}).SVG(); svg != nil || err != nil {
		t.Errorf("a chart with nothing to show gave %s (%v)", svg, err)
	}
}
