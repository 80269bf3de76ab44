package main

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// A corner is a command that is run with size for the letter N, and with ten times that.
type corner struct {
	title, command string
	size           int
}

var loadCorners = []corner{
	{"Headers bindings", "--workload headers --bindings N", 10_000},
	{"Direct bindings", "--workload routing --bindings N --keys N", 100_000},
	{"Topic bindings", "--workload topic --bindings N", 100_000},
	{"Fan-out", "--workload pubsub -y 1 --queues N", 1000},
	{"Competing consumers", "--workload work-queue -y N", 1000},
	{"Queues", "--workload simple --queues N", 10_000},
	{"Prefetch 1", "--workload work-queue --prefetch 1 -y N", 3},
	{"No batching", "--workload simple --batch 1 -x N", 1},
	{"Large bodies", "--workload simple --size NMB", 1},
	{"A chain of exchanges", "--definitions chain-N.json --exchange x0", 3},
	{"A chain of alternate exchanges", "--definitions alternates-N.json --traffic key-1.txt --exchange x0", 3},
	{"Expiry and dead-lettering", "--definitions retries-N.json", 10},
	{"Per-message TTL", "--workload delay-ttl --rate N", 20_000},
	{"Delayed exchange", "--workload delay-exchange --rate N", 20_000},
}

var commandCorners = []corner{
	{"Route one key", "route --definitions topic-N.json --exchange events order.shop1.created", 100_000},
	{"Route N keys", "route --definitions topic-N.json --traffic traffic-N.jsonl --format json", 100_000},
	{"Check", "check --definitions topic-N.json", 100_000},
	{"Check with N keys", "check --definitions topic-N.json --traffic traffic-N.jsonl", 100_000},
	{"List", "list bindings --definitions topic-N.json", 100_000},
	{"A matrix of N cells", "run --prefetch 1..N -z 10ms --warmup 0s", 10},
	{"Report N cells", "report cells-N.json", 100},
	{"Report N cells as HTML", "report cells-N.json --format html", 100},
	{"Simulate N services for a minute", "simulate system-N.yaml -z 1m", 100},
	{"The same, as HTML", "simulate system-N.yaml -z 1m --format html", 100},
	{"Scale N services", "scale system-N.yaml", 10},
	{"Merge N instances", "merge instances-N/*", 10},
}

var stallChecks = []check{
	{"run --bindings 1000000 --rate 10000 -z 5s", p99, bounds{}},
	{"run --bindings 1000000 --rate 10000 -z 5s", longest, bounds{}},
	{"run --bindings 1000000 --rate 10000 -z 5s --churn 200000", p99, bounds{}},
	{"run --bindings 1000000 --rate 10000 -z 5s --churn 200000", longest, bounds{}},
	{"run --bindings 1000000 --rate 10000 -z 5s --churn 200000", churned, bounds{}},
}

// A pair is a figure at a corner's two sizes.
type pair [2]float64

func (p pair) text(write format) string { return write(p[0]) + " → " + write(p[1]) }

func (p pair) growth() string { return times(p[1] / p[0]) }

// at calls measure with each size's command line, and returns the row's first columns.
func (c corner) at(l *lab, measure func(i int, line string)) []string {
	size := c.size
	if l.quick && size >= 100 {
		size /= 10
	}
	for i, n := range []int{size, 10 * size} {
		measure(i, strings.ReplaceAll(c.command, "N", strconv.Itoa(n)))
	}
	return []string{c.title + "<br>" + code(c.command), pair{float64(size), float64(10 * size)}.text(whole)}
}

func corners(l *lab, p *page) {
	const warmup = 600 * time.Millisecond // over the delay workloads' longest delay
	window := pick(l, time.Second, 100*time.Millisecond)
	t := newTable("`mqbench run`", "N", "Deliveries", "CPU for each", "Growth", "Set-up", "Peak memory")
	for _, c := range loadCorners {
		var rate, cost, setUp, peak pair
		row := c.at(l, func(i int, line string) {
			tried := l.try(job{line: "run " + line + " --warmup " + warmup.String() + " -z " + window.String()})
			run := tried.file.Runs[0]
			rate[i], cost[i] = run.DeliverRate, 1e9*run.Generator.Cores/run.DeliverRate
			setUp[i], peak[i] = (run.Started.Sub(tried.Started) - warmup).Seconds(), tried.PeakBytes
		})
		t.row(append(row, rate.text(perSecond), cost.text(units.Nanoseconds), cost.growth(), setUp.text(units.Seconds),
			peak.text(megabytes))...)
	}
	p.set("corners", t.String())

	t = newTable("`mqbench`", "N", "Time", "Growth", "Peak memory")
	for _, c := range commandCorners {
		var seconds, peak pair
		row := c.at(l, func(i int, line string) {
			o := l.do(job{line: "mqbench " + line, finding: true, discard: true})
			seconds[i], peak[i] = o.Seconds, o.PeakBytes
		})
		t.row(append(row, seconds.text(units.Seconds), seconds.growth(), peak.text(megabytes))...)
	}
	var starts []float64
	for round := range 11 {
		starts = append(starts, l.do(job{line: "mqbench --version", round: round}).Seconds)
	}
	p.set("corners-commands", t.String(), "`mqbench --version` starts and ends in "+spread(result.NewEstimate(starts), units.Seconds)+".\n")

	checks := slices.Clone(stallChecks)
	for i := range checks {
		checks[i].command = strings.Replace(checks[i].command, "1000000", pick(l, "1000000", "100000"), 1)
	}
	p.set("corners-stall", l.tabulate(checks))
	l.removeInputs()
}
