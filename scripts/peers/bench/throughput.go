package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mqbench/mqbench/reports/chart"
)

var throughputClaims = []claim{
	{"`--workload simple -x 1 --prefetch 256`", "Throughput load=simple", "msg/s", "mqbench", "channel", 2, 0},
	{"`--workload work-queue -x 4 -y 4`", "Throughput load=work-queue", "msg/s", "mqbench", "channel", 2, 0},
	{"`--workload topic --matcher cached --keys 64 --queues 1 -y 1 --prefetch 256`", "Throughput load=topic", "msg/s", "mqbench", "nats", 5,
		0},
}

// peakRates are matrices with a row for each cell.
var peakRates = []string{
	"--workload simple,work-queue,pubsub,routing,topic,headers",
	"--bindings 1000,100000 --matcher trie,regex,cached",
	"--workload work-queue --prefetch 1,10,100,1000",
}

func (l *lab) loadRounds(rounds int, benchmark string) samples {
	return l.rounds(rounds, "peers.test", "-test.benchtime 1x -test.bench "+benchmark+pick(l, " -window 800ms", " -window 300ms"))
}

func throughput(l *lab, p *page) {
	all := l.loadRounds(5, "Throughput")
	bars := chart.Chart{Y: chart.Axis{Title: "messages a second"}, Series: []chart.Series{
		{Name: "mqbench, with acks and audit", Color: chart.Palette(0), Style: chart.Bars},
		{Name: "peer, at its best buffer size", Color: chart.Palette(1), Style: chart.Bars},
	}}
	var allocations float64
	for x, c := range throughputClaims {
		d := c.duels(all)[0]
		bars.X.Categories = append(bars.X.Categories, cellName(d.ours.cell)+" against "+d.peer.impl)
		for i, s := range []*series{d.ours, d.peer} {
			bars.Series[i].Points = append(bars.Series[i].Points, point(x, s.estimate()))
		}
		allocations = max(allocations, slices.Max(all.find(c.query, "allocs/msg", c.ours)[0].values))
	}
	p.set("throughput", sideBySide(all, "mqbench", "Peer", throughputClaims),
		fmt.Sprintf("The most that mqbench allocated in any of these windows: %.1f objects in a million messages.\n", 1e6*allocations),
		p.chart("throughput", "Peak rate in one process (higher is better)", bars))

	t := newTable("`mqbench run`", "Deliveries")
	for _, flags := range peakRates {
		tried := l.try(job{line: "run " + flags + pick(l, " -z 500ms --warmup 100ms --repeat 3", " -z 100ms --warmup 20ms")})
		for _, cell := range tried.cells {
			words := strings.Fields(flags)
			for _, name := range tried.file.Swept {
				words[slices.Index(words, "--"+name)+1] = cell.Params[name].Text
			}
			t.row(code(strings.Join(words, " ")), spread(cell.DeliverRate, perSecond))
		}
	}
	p.set("throughput-peaks", t.String())
}

const profiledLoad = "run --workload simple -x 8 --queues 64 --batch 1"

func shards(l *lab, p *page) {
	all := l.loadRounds(9, "Shards")
	var claims []claim
	for _, s := range all.find("Shards", "msg/s", "sharded") {
		flags := "--" + strings.NewReplacer(" ", " --", "=", " ").Replace(s.cell)
		claims = append(claims, claim{code(flags), "Shards " + s.cell, "msg/s", "sharded", "one-lock", 1, 0})
	}
	p.set("shards", sideBySide(all, "Default", "`--shards 1`", claims))

	var paragraphs []string
	for i, load := range []string{profiledLoad + " --shards 1", profiledLoad} {
		profile := "mutex" + strconv.Itoa(i) + ".pprof"
		tried := l.try(job{line: load + " --mutexprofile " + profile + pick(l, "", " -z 200ms")})
		// Hiding the lock's own frames charges each wait to the function that held the lock.
		top := string(l.do(job{line: `go tool pprof -top -nodecount=5 -unit=ms -hide=^(sync|internal/sync|runtime)\.|\.[uU]nlock$ ` +
			profile}).stdout)
		top = strings.ReplaceAll(top[max(0, strings.Index(top, "Showing")):], "github.com/mqbench/mqbench/", "")
		paragraphs = append(paragraphs, fmt.Sprintf("%s, at %s with the profiler on:\n\n```text\n%s```\n",
			code("mqbench "+load), perSecond(tried.cells[0].DeliverRate.Median), top))
	}
	p.set("shards-profile", paragraphs...)
}
