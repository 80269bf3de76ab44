package main

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/reports/chart"
	"github.com/mqbench/mqbench/workloads/result"
)

var generatorClaims = []claim{
	{"16 B: messages per CPU-second", "Generator size=16 rate=0", "msg/cpu-s", "mqbench", "plain", 2, 0},
	{"16 B: msg/s", "Generator size=16 rate=0", "msg/s", "mqbench", "plain", 1, 0},
	{"1 KiB: messages per CPU-second", "Generator size=1024 rate=0", "msg/cpu-s", "mqbench", "plain", 1.6, 0},
	{"1 KiB: msg/s", "Generator size=1024 rate=0", "msg/s", "mqbench", "plain", 1, 0},
	{"At 1,000 msg/s: p99", "Generator rate=1000", "p99-ns", "mqbench", "plain", 1, 0},
	{"`publish`, 16 B: messages per CPU-second", "Sides size=16", "msg/publish-cpu-s", "mqbench", "plain", 1.5, 0},
	{"`publish`, 1 KiB: messages per CPU-second", "Sides size=1024", "msg/publish-cpu-s", "mqbench", "plain", 1.5, 0},
	{"`consume`, 16 B: messages per CPU-second", "Sides size=16", "msg/consume-cpu-s", "mqbench", "plain", 1.5, 0},
	{"`consume`, 1 KiB: messages per CPU-second", "Sides size=1024", "msg/consume-cpu-s", "mqbench", "plain", 1.5, 0},
}

// predictions are run on both brokers at prefetch 1, 10 and 100.
var predictions = []string{
	"-y 1 --work 1ms --rtt 5ms",
	"-y 1 --work 4ms --rtt 100ms",
	"-y 3 --work 2ms --rtt 20ms",
	"--work 1ms/1ms/10ms --rtt 5ms",
	"--work 2ms/10ms --rtt 50ms",
}

const predictionTolerance = 0.1

func rabbitmq(l *lab, p *page) {
	if l.measuring && os.Getenv("MQBENCH_TEST_URL") == "" {
		fail("MQBENCH_TEST_URL names no broker")
	}
	all := l.rounds(3, "rabbitmq.test", "-test.benchtime 1x -test.bench Generator|Sides")
	p.set("rabbitmq", sideBySide(all, "mqbench", "The library", generatorClaims))

	t := newTable("`--workload work-queue`", "Prefetch", "Embedded, msg/s", "RabbitMQ, msg/s", "Difference",
		"Embedded shares, %", "RabbitMQ shares, %", "Largest difference", "Within "+units.Percent(predictionTolerance))
	curves := chart.Chart{X: chart.Axis{Title: "prefetch", Log: true}, Y: chart.Axis{Title: "messages a second", Log: true}}
	var broker string
	for i, flags := range predictions {
		line := "run --workload work-queue --prefetch 1,10,100 " + flags + pick(l, " -z 3s --warmup 1s", " -z 300ms --warmup 200ms")
		embedded, actual := l.try(job{line: line}).file, l.try(job{line: line + " --url URL"}).file
		broker = actual.Environment.Broker
		forecast := chart.Series{Name: flags, Color: chart.Palette(i), Style: chart.Line}
		for cell := range embedded.Runs {
			e, a := &embedded.Runs[cell], &actual.Runs[cell]
			rate, share := e.DeliverRate/a.DeliverRate-1, shareError(e, a)
			prefetch := e.Params["prefetch"].Text
			t.row(code(flags), prefetch, units.Number(e.DeliverRate), units.Number(a.DeliverRate), fmt.Sprintf("%+.1f%%", 100*rate),
				split(e), split(a), percent(share), met(max(math.Abs(rate), share) <= predictionTolerance))
			x := get(strconv.ParseFloat(prefetch, 64))
			forecast.Points = append(forecast.Points, chart.Point{X: x, Y: e.DeliverRate})
			// A line of one point is a dot in its true place, where Dots would stand side by side.
			curves.Series = append(curves.Series, chart.Series{Color: forecast.Color, Points: []chart.Point{{X: x, Y: a.DeliverRate}}})
		}
		curves.Series = append(curves.Series, forecast)
	}
	p.set("rabbitmq-prediction", "The real broker is "+broker+".\n", t.String(),
		p.chart("prediction", "Throughput on the embedded broker (lines) and on "+broker+" (dots)", curves))
}

// shareError is the largest difference in a consumer's share, as a fraction of its actual share.
func shareError(predicted, actual *result.Run) (largest float64) {
	want := shares(actual)
	for i, share := range shares(predicted) {
		largest = max(largest, math.Abs(share/want[i]-1))
	}
	return largest
}

func split(r *result.Run) string {
	var parts []string
	for _, share := range shares(r) {
		parts = append(parts, units.Number(100*share))
	}
	return strings.Join(parts, " / ")
}
