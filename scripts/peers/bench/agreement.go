package main

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// How far a simulated figure may lie from RabbitMQ's, and the waits and depths from which that is asked.
const (
	rateTolerance, queuingTolerance = 0.03, 0.15
	noticeableWait                  = 50 * time.Millisecond
	noticeableDepth                 = 50
)

// varyingWork is run on classic and on quorum queues, at each prefetch.
var varyingWork = []string{
	"-y 12 --rate 120 --work p50=49ms:p99=500ms",
	"-y 4 --rate 30 --work 40ms@90%+700ms@10%",
}

const burstyWork = "--workload work-queue --arrival poisson --rtt 5ms --rate-steps 40:8s,130:8s,40:24s --work exp:50ms"

// features has a scenario for each thing that consumers and queues can do, and a shortened copy of the example.
var features = []struct{ title, flags string }{
	{"The example, 30 times shorter", blackFriday + " --set checkout.rate-steps=40:20s,120:20s,40:40s"},
	{"Concurrency", burstyWork + " -y 1 --concurrency 4 -q 8"},
	{"Rejects", burstyWork + " -y 4 -q 2 --reject 10%"},
	{"Requeues and max-attempts", burstyWork + " -y 4 -q 2 --requeue 20% --max-attempts 2"},
	{"A deploy", "--workload work-queue --rate 60 --arrival poisson --rtt 5ms --work exp:50ms -q 5 --consumer-steps 4:10s,0:5s,6:25s"},
	{"Retries through a shared exchange", "scripts/peers/systems/shared-retries.yaml"},
	{"Classic priorities", "scripts/peers/systems/priorities.yaml --queue-arg x-max-priority=9"},
	{"Quorum priorities", "scripts/peers/systems/priorities.yaml --queue-type quorum"},
	{"Single active consumer", burstyWork + " -y 3 --concurrency 4 -q 8 --queue-arg x-single-active-consumer=true"},
	{"Quorum delivery limit", burstyWork + " -y 5 -q 2 --requeue 30% --queue-type quorum --queue-arg x-delivery-limit=1"},
	{"Quorum prefetch 0", "--workload simple --rtt 4s -q 0 --rate-steps 300:5s,900:8s,100:27s --queue-type quorum"},
	{"Consistent hash", "scripts/peers/systems/hashed.yaml"},
	{"Stream", burstyWork + " -y 2 --concurrency 4 -q 8 --queue-type stream"},
}

// agreement simulates scenarios, and runs the same messages on RabbitMQ.
func agreement(l *lab, p *page) {
	var lines []string
	for _, flags := range varyingWork {
		for _, kind := range []string{"classic", "quorum"} {
			for _, prefetch := range []string{"1", "5", "50"} {
				lines = append(lines, fmt.Sprintf("%s --queue-type %s -q %s", flags, kind, prefetch))
			}
		}
	}
	whole := func(flags string) string {
		return "--workload work-queue --arrival poisson --rtt 2ms " + flags + pick(l, " -z 60s", " -z 2s")
	}
	l.together(lines, whole)
	t := newTable("`--workload work-queue --arrival poisson --rtt 2ms -z 60s`", "msg/s", "Mean wait", "p99 wait", "Met")
	for _, flags := range lines {
		simulated, actual := l.bothClocks(whole(flags))
		var r row
		r.compare(simulated.DeliverRate, actual.DeliverRate, units.Number, rateTolerance, 0)
		r.compareWait(simulated.Latency.Mean, actual.Latency.Mean)
		r.compareWait(simulated.Latency.P99, actual.Latency.P99)
		t.row(slices.Concat([]string{code(flags)}, r.cells, []string{met(!r.missed)})...)
	}
	p.set("agreement", t.String())

	lines = nil
	for _, f := range features {
		lines = append(lines, f.flags)
	}
	short := func(flags string) string { return flags + pick(l, "", " -z 2s") }
	l.together(lines, short)
	t = newTable("Scenario", "Queue", "msg/s", "Peak depth", "p99 wait", "Audits", "Met")
	for _, f := range features {
		simulated, actual := l.bothClocks(short(f.flags))
		title, clean := f.title, simulated.Audit.Clean() && actual.Audit.Clean()
		for i, q := range simulated.Queues {
			if q.Holding {
				continue
			}
			var r row
			r.compare(q.DeliverRate, actual.Queues[i].DeliverRate, units.Number, rateTolerance, 0)
			// RabbitMQ does not tell how far a stream's consumers lag.
			if actual.Params["queue-type"].Text == "stream" {
				r.cells = append(r.cells, "")
			} else {
				r.compare(float64(q.PeakDepth), float64(actual.Queues[i].PeakDepth), units.Number, queuingTolerance, noticeableDepth)
			}
			r.compareWait(q.Latency.P99, actual.Queues[i].Latency.P99)
			t.row(slices.Concat([]string{title, code(q.Name)}, r.cells,
				[]string{map[bool]string{true: "clean", false: "**not clean**"}[clean], met(clean && !r.missed)})...)
			title = ""
		}
	}
	p.set("agreement-features", t.String())
}

// together makes some runs on RabbitMQ at once. They load it lightly, and take their time only to see enough messages.
func (l *lab) together(flags []string, line func(string) string) {
	const most = 7
	for group := range slices.Chunk(flags, most) {
		var running sync.WaitGroup
		for _, f := range group {
			running.Go(func() {
				defer func() { _ = recover() }() // reading the output fails in the same way
				l.try(job{line: "run " + line(f) + " --url URL"})
			})
		}
		running.Wait()
	}
}

func (l *lab) bothClocks(flags string) (simulated, actual *result.Run) {
	return &l.try(job{line: "simulate " + flags}).file.Runs[0], &l.try(job{line: "run " + flags + " --url URL"}).file.Runs[0]
}

// A row gathers pairs of a simulated figure and RabbitMQ's.
type row struct {
	cells  []string
	missed bool
}

// compare adds a pair, which is judged if either is at least from.
func (r *row) compare(simulated, actual float64, write format, tolerance, from float64) {
	cell := write(simulated) + " / " + write(actual)
	if max(simulated, actual) >= from {
		off := simulated/actual - 1
		cell, r.missed = fmt.Sprintf("%s (%+.1f%%)", cell, 100*off), r.missed || math.Abs(off) > tolerance
	}
	r.cells = append(r.cells, cell)
}

func (r *row) compareWait(simulated, actual time.Duration) {
	r.compare(float64(simulated), float64(actual), units.Nanoseconds, queuingTolerance, float64(noticeableWait))
}
