package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/matchers/topicgen"
	"github.com/mqbench/mqbench/reports/chart"
)

const nats = "gsl sublist"

var matcherClaims = []claim{
	{"`trie`", "Match", "ns/op", "trie", "gsl", 3.5, 1},
	{"`trie`, two goroutines", "MatchTwoGoroutines", "ns/op", "trie", "gsl", 0, 1},
	{"`trie`, under churn", "MatchChurn", "ns/op", "trie", "gsl", 0, 1},
	{"`trie`, one key to 10,000 destinations", "MatchFanOut", "ns/op", "trie", "gsl", 0, 1},
	{"`trie`, unbind and bind", "MatchRebind", "ns/op", "trie", "gsl", 0, 1},
	{"`trie`, bind and unbind beside 10,000 destinations", "MatchFanOutBind", "ns/op", "trie", "gsl", 0, 1},
	{"`trie`, memory at 1M bindings", "MatchSetUp", "B/binding", "trie", "gsl", 0, 3},
	{"`trie`, time to make 1M bindings", "MatchSetUp", "ns/op", "trie", "gsl", 0, 1},
	{"`trie`, the longest bind or unbind", "LongestBind", "max-ns", "trie", "gsl", 0, 1},
	{"`cached`, hot keys", "Match keys=hot", "ns/op", "cached", nats, 0, 1},
	{"`cached`, zipf keys", "Match keys=zipf", "ns/op", "cached", nats, 3, 0},
	{"`cached`, uniform keys", "Match keys=uniform", "ns/op", "cached", nats, 0, 1},
	{"`cached`, two goroutines, hot keys", "MatchTwoGoroutines keys=hot", "ns/op", "cached", nats, 2, 0},
	{"`cached`, two goroutines, zipf keys", "MatchTwoGoroutines keys=zipf", "ns/op", "cached", nats, 0, 0},
	{"`cached`, two goroutines, uniform keys", "MatchTwoGoroutines keys=uniform", "ns/op", "cached", nats, 0, 0},
	{"`cached`, under churn", "MatchChurn", "ns/op", "cached", nats, 0, 1},
	{"`cached`, keys that do not repeat", "Match keys=uniform", "ns/op", "cached", "trie", 0, 0.91},
	{"`regex` at 10,000 bindings", "MatchRegex", "ns/op", "regex", "linear", 100, 0},
}

func matchers(l *lab, p *page) {
	scheme := "scheme=" + topicgen.Schemes()[0].Name
	all := l.rounds(3, "peers.test", pick(l, "-test.benchtime 80ms -test.bench ^BenchmarkMatch|LongestBind",
		"-test.benchtime 20ms -test.bench ^BenchmarkMatch/("+scheme+"|shape|impl)|LongestBind"))

	ratios := newTable("", "Against", "Cells", "Geometric mean", "Worst cell", "Target", "Met")
	losses := newTable("", "Cell", "Ours", "Peer", "Ratio")
	lost, cells := 0, 0
	for _, c := range matcherClaims {
		duels := c.duels(all)
		worst := slices.MinFunc(duels, byRatio)
		target, verdict := c.judge(duels)
		ratios.row(c.title, strings.ReplaceAll(c.peers, " ", " or "), strconv.Itoa(len(duels)), spread(geometricMean(duels), times),
			strings.TrimSuffix(times(worst.ratio().Median)+": "+cellName(worst.ours.cell), ": "), target, verdict)
		if c.peers == "trie" {
			continue // ours, so no peer can win
		}
		for _, d := range duels {
			if cells++; d.ratio().Median < 1 {
				ours, peer := d.medians()
				losses.row(c.title, cellName(d.ours.cell), ours, peer+" ("+d.peer.impl+")", spread(d.ratio(), times))
				lost++
			}
		}
	}
	var allocations float64
	for _, s := range all.find("Match", "allocs/op", "trie") {
		allocations = max(allocations, slices.Max(s.values))
	}
	p.set("matchers", ratios.String(), fmt.Sprintf("The most allocations per match by `trie` in any cell: %g.\n", allocations))
	summary := []string{fmt.Sprintf("The peer is ahead in %d of its %d cells above.\n", lost, cells)}
	if lost > 0 {
		summary = append(summary, losses.String())
	}
	p.set("matchers-losses", summary...)
	title := "Time for a match, " + cellName(scheme) + " scheme (lower is better)"
	p.set("matchers-times", p.chart("matchers", title, matchChart(all, scheme)), matchTimes(all))
}

// cellName turns "scheme=iot bindings=10000 keys=hot" into "iot, 10,000, hot".
func cellName(cell string) string {
	values := strings.Fields(cell)
	for i, setting := range values {
		_, values[i], _ = strings.Cut(setting, "=")
		if n, err := strconv.Atoi(values[i]); err == nil {
			values[i] = units.Count(n)
		}
	}
	return strings.Join(values, ", ")
}

// matchTimes has a row for each scheme and size, and in each cell the mixes' medians.
func matchTimes(all samples) string {
	impls := []string{"trie", "cached", "regex", "gsl", "sublist", "linear"}
	t := newTable(append([]string{"ns per match: hot / zipf / uniform"}, impls...)...)
	for _, first := range all.find("Match keys=hot", "ns/op", "trie") {
		input := strings.TrimSuffix(first.cell, " keys=hot")
		row := []string{cellName(input)}
		for _, impl := range impls {
			var medians []string
			for _, s := range append(all.find("Match "+input, "ns/op", impl), all.find("MatchRegex "+input, "ns/op", impl)...) {
				medians = append(medians, units.Count(int(s.estimate().Median+0.5)))
			}
			row = append(row, strings.Join(medians, " / "))
		}
		t.row(row...)
	}
	return t.String()
}

// matchChart has a stretch of its x axis for each mix of keys, and there a line for each matcher.
func matchChart(all samples, scheme string) chart.Chart {
	c := chart.Chart{
		X: chart.Axis{Title: "bindings and keys"},
		Y: chart.Axis{Log: true, Write: func(ns float64) string { return chart.Scaled(ns, " ns", " µs", " ms") }},
	}
	abbreviate := strings.NewReplacer(",000,000,", "M", ",000,", "k", ",", "")
	for _, mix := range topicgen.Mixes() {
		first := len(c.X.Categories)
		for _, m := range []struct {
			impl, name string
			color      int
		}{{"trie", "mqbench trie", 0}, {"cached", "mqbench cached", 4}, {"gsl", "NATS gsl", 1}, {"sublist", "NATS sublist", 6}} {
			line := chart.Series{Name: m.name, Color: chart.Palette(m.color), Style: chart.DottedLine}
			c.X.Categories = c.X.Categories[:first]
			for i, s := range all.find("Match "+scheme+" keys="+mix.Name, "ns/op", m.impl) {
				line.Points = append(line.Points, point(first+i, s.estimate()))
				c.X.Categories = append(c.X.Categories, abbreviate.Replace(cellName(strings.TrimPrefix(s.cell, scheme))))
			}
			c.Series = append(c.Series, line)
		}
	}
	return c
}
