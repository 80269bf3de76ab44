package main

import (
	"math"
	"strings"
	"time"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// A check holds one figure of a command against what it should be. Checks with
// the same command share one run of it.
type check struct {
	command string
	figure  figure
	want    bounds
}

// A figure is read from each run of a trial, or from the trial as a whole.
type figure struct {
	name  string
	write format
	read  func(trial, *result.Run) float64
}

// bounds are inclusive. The zero value expects nothing.
type bounds struct {
	low, high float64
	set       bool
}

func between(low, high float64) bounds { return bounds{low, high, true} }
func atMost(high float64) bounds       { return between(math.Inf(-1), high) }
func exactly(x float64) bounds         { return between(x, x) }
func near(x, fraction float64) bounds  { return between(x*(1-fraction), x*(1+fraction)) }

func (b bounds) judge(x float64, write format) (expected, verdict string) {
	switch {
	case !b.set:
		return "", ""
	case b.low == b.high:
		expected = write(b.low)
	case math.IsInf(b.low, -1):
		expected = "at most " + write(b.high)
	default:
		expected = write(b.low) + " to " + write(b.high)
	}
	return expected, met(b.low <= x && x <= b.high)
}

func whole(x float64) string { return units.Count(int64(math.Round(x))) }

func yesOrNo(name string, read func(*result.Run) bool) figure {
	return figure{name, func(x float64) string { return [...]string{"no", "yes"}[int(x)] }, func(_ trial, r *result.Run) float64 {
		if read(r) {
			return 1
		}
		return 0
	}}
}

func shares(r *result.Run) []float64 {
	var total float64
	parts := make([]float64, len(r.Consumers))
	for _, c := range r.Consumers {
		total += float64(c.Delivered)
	}
	for i, c := range r.Consumers {
		parts[i] = float64(c.Delivered) / total
	}
	return parts
}

var (
	delivered  = figure{"delivered", units.Rate, func(_ trial, r *result.Run) float64 { return r.DeliverRate }}
	published  = figure{"published", whole, func(_ trial, r *result.Run) float64 { return float64(r.Audit.Published) }}
	unsent     = figure{"unsent", whole, func(_ trial, r *result.Run) float64 { return float64(r.Audit.Unsent) }}
	churned    = figure{"binds and unbinds a second", whole, func(_ trial, r *result.Run) float64 { return r.Churned }}
	p50        = figure{"p50", units.Nanoseconds, func(_ trial, r *result.Run) float64 { return float64(r.Latency.P50) }}
	p99        = figure{"p99", units.Nanoseconds, func(_ trial, r *result.Run) float64 { return float64(r.Latency.P99) }}
	longest    = figure{"highest latency", units.Nanoseconds, func(_ trial, r *result.Run) float64 { return float64(r.Latency.Max) }}
	cores      = figure{"cores used", units.Number, func(_ trial, r *result.Run) float64 { return r.Generator.Cores }}
	firstShare = figure{"first consumer's share", percent, func(_ trial, r *result.Run) float64 { return shares(r)[0] }}
	firstBusy  = figure{"first consumer busy", percent, func(_ trial, r *result.Run) float64 { return r.Consumers[0].Utilization }}
	memory     = figure{"peak memory", megabytes, func(t trial, _ *result.Run) float64 { return t.PeakBytes }}
	taken      = figure{"time taken", units.Seconds, func(t trial, _ *result.Run) float64 { return t.Seconds }}
	prefetch   = figure{"answer", whole, func(t trial, _ *result.Run) float64 { return float64(t.file.Answer.Prefetch) }}
	capacity   = figure{"answer", units.Rate, func(t trial, _ *result.Run) float64 { return t.file.Answer.Rate }}
	overloaded = yesOrNo("called overloaded", func(r *result.Run) bool { return r.Load.Overloaded })
	lowerBound = yesOrNo("p99 marked as a lower bound", func(r *result.Run) bool { return r.Latency.IsLowerBound(r.Latency.P99) })
	burst      = figure{"most sent in one interval", whole, func(_ trial, r *result.Run) (most float64) {
		var from float64
		for _, p := range r.Series {
			most, from = max(most, math.Round(p.PublishRate*(p.Time-from))), p.Time
		}
		return most
	}}
)

// frozen ends a command whose process is stopped for one second, halfway through.
const frozen = ", frozen for 1 s"

var floorChecks = []check{
	{"run --rate 100000 --repeat 3", p50, atMost(100e3)},
	{"run --rate 100000 --repeat 3", p99, bounds{}},
	{"run --rate 100000 --repeat 3", cores, bounds{}},
	{"run --rate 1000 --repeat 3", p50, bounds{}},
	{"run --rate 1000 --repeat 3", p99, bounds{}},
	{"run --rate 1000 --repeat 3", cores, atMost(0.2)},
}

var accuracyChecks = []check{
	{"run --workload work-queue -y 2 --work 5ms/50ms --count 100 --prefetch 0", firstShare, exactly(0.5)},
	{"run --workload work-queue -y 2 --work 5ms/50ms --count 100 --prefetch 1", firstShare, between(0.88, 0.92)},
	{"run --workload work-queue -y 2 --work 5ms/50ms --prefetch 0", delivered, near(40, 0.1)},
	{"run --workload work-queue -y 2 --work 5ms/50ms --prefetch 0", firstShare, near(0.5, 0.1)},
	{"run --workload work-queue -y 2 --work 5ms/50ms --prefetch 0", firstBusy, near(0.1, 0.2)},
	{"run --workload simple --work 1ms --rate 2000", overloaded, exactly(1)},
	{"run --workload simple --work 1ms --rate 2000", lowerBound, exactly(1)},
	{"run --workload simple --rtt 100ms --work 4ms --prefetch 1", firstBusy, near(4.0/104, 0.05)},
	{"run --workload simple --rtt 100ms --work 4ms --prefetch 13", firstBusy, near(0.5, 0.05)},
	{"run --workload simple --rtt 100ms --work 4ms --prefetch 26", firstBusy, between(0.95, 1.005)},
	{"run --workload simple --rate 5000", delivered, near(5000, 0.01)},
	{"run --workload simple --work 100us", delivered, near(10_000, 0.05)},
	{"run --workload simple --rate 1000 -z 10s" + frozen, p99, near(900e6, 0.05)},
	{"run --workload simple --rate 1000 -z 10s" + frozen, unsent, exactly(0)},
	{"run --workload simple --rate 1000 -z 10s" + frozen, delivered, near(1000, 0.01)},
	{"run --workload simple --rate-steps 10:1s,0:1s,10:1s", published, exactly(20)},
	{"run --workload simple --rate-steps 10:1s,0:1s,10:1s", burst, atMost(2)},
	{"run --workload simple -x 1 --prefetch 256 -z 2s", memory, atMost(200e6)},
	{"run --workload simple -x 1 --prefetch 256 -z 20s", memory, atMost(200e6)},
	{"tune --workload simple --rtt 100ms --work 4ms", prefetch, between(24, 28)},
	{"tune --workload simple --rtt 100ms --work 4ms", taken, atMost(1)},
	{"capacity --workload work-queue -y 4 --work 1ms --max-p99 50ms", capacity, near(4000, 0.05)},
	{"capacity --workload work-queue -y 4 --work 1ms --max-p99 50ms", taken, atMost(60)},
}

func floor(l *lab, p *page) { p.set("floor", l.tabulate(floorChecks)) }

func accuracy(l *lab, p *page) { p.set("accuracy", l.tabulate(accuracyChecks)) }

func (l *lab) tabulate(checks []check) string {
	t := newTable("`mqbench`", "Took", "Figure", "Measured", "Expected", "Met")
	for i, c := range checks {
		line, freeze := strings.CutSuffix(c.command, frozen)
		j := job{line: pick(l, line, shortened(line))}
		if freeze {
			j.freeze, j.after = time.Second, pick(l, 5*time.Second, time.Second)
		}
		tried := l.try(j)
		var values []float64
		for i := range tried.file.Runs {
			values = append(values, c.figure.read(tried, &tried.file.Runs[i]))
		}
		measured := result.NewEstimate(values)
		expected, verdict := c.want.judge(measured.Median, c.figure.write)
		command, took := code(j.line)+c.command[len(line):], units.Seconds(tried.Seconds)
		if i > 0 && checks[i-1].command == c.command {
			command, took = "", ""
		}
		t.row(command, took, c.figure.name, spread(measured, c.figure.write), expected, verdict)
	}
	return t.String()
}

// shortened cuts a command's time for the quick mode, at the cost of some checks.
func shortened(line string) string {
	switch {
	case strings.Contains(line, " -z "):
		return strings.NewReplacer("-z 2s", "-z 200ms", "-z 5s", "-z 500ms", "-z 10s", "-z 2s", "-z 20s", "-z 1s").Replace(line)
	case strings.Contains(line, "--count"), strings.Contains(line, "--rate-steps"):
		return line
	}
	return line + " -z 200ms --warmup 150ms"
}
