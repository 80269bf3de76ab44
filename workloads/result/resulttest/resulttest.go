// Package resulttest makes up results with chosen figures, for tests.
package resulttest

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/mqbench/mqbench/workloads/result"
)

// Params reads settings written as "prefetch=10 matcher=trie".
func Params(settings string) result.Params {
	params := result.Params{}
	for setting := range strings.FieldsSeq(settings) {
		name, text, _ := strings.Cut(setting, "=")
		params[name] = result.Value{Text: text, Bare: json.Valid([]byte(text))}
	}
	return params
}

// Latency returns just enough samples for a p99, in 100 even steps of which the 99th is p99.
func Latency(p99 time.Duration) result.Latency {
	samples := make([]time.Duration, result.TailSamples)
	for i := range samples {
		samples[i] = p99 * time.Duration(i%100+1) / 99
	}
	return LatencyOf(samples...)
}

// LatencyOf sums up samples, with their histogram.
func LatencyOf(samples ...time.Duration) result.Latency {
	h := result.NewHistogram()
	for _, sample := range samples {
		if err := h.RecordValue(int64(sample)); err != nil {
			panic(err)
		}
	}
	l := result.NewLatency(h, 0, 0)
	var err error
	if l.Histogram, err = result.Encode(h); err != nil {
		panic(err)
	}
	return l
}

// Run returns a clean 2 s run of one queue with two even consumers, which changes
// then alter. It is open loop, and holds its rate, if the settings have a rate.
func Run(settings string, rate float64, p99 time.Duration, changes ...func(*result.Run)) result.Run {
	total := int64(2 * rate)
	r := result.Run{
		Params: Params(settings), Started: time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC),
		Measured: 2, PublishRate: rate, DeliverRate: rate, Latency: Latency(p99),
		Fairness:  result.Fairness{Messages: 1, Busy: 1},
		Consumers: []result.Consumer{{Queue: "tasks", Delivered: total / 2}, {Queue: "tasks", Delivered: total / 2}},
		Audit:     result.Audit{Published: total, Expected: total, Delivered: total},
		Generator: result.Generator{CPU: 1, Cores: 0.5}, Warnings: []string{},
	}
	for i := range 4 {
		r.Series = append(r.Series, result.Point{
			Time: float64(i+1) / 2, PublishRate: rate, DeliverRate: rate, P50: p99 / 2, P99: p99, Depth: i, Unacked: 2, Consumers: 2,
		})
	}
	if offered, _ := r.Params["rate"].Number(); offered > 0 {
		r.Load = &result.Load{Offered: offered}
	}
	for _, change := range changes {
		change(&r)
	}
	return r
}

// Repeats returns one Run for each rate, all with the same p99.
func Repeats(settings string, p99 time.Duration, rates ...float64) []result.Run {
	runs := make([]result.Run, len(rates))
	for i, rate := range rates {
		runs[i] = Run(settings, rate, p99)
	}
	return runs
}

// Overloaded makes an open-loop run one whose consumers fell behind.
func Overloaded(r *result.Run) {
	r.Load.Overloaded, r.Load.Limit, r.Load.BacklogGrowth = true, result.LimitConsumers, r.Load.Offered-r.DeliverRate
	Unfinished(r)
}

// Unfinished makes a run's p90 and all above it lower bounds.
func Unfinished(r *result.Run) {
	r.Latency.Unfinished, r.Latency.UnfinishedFrom = 10, r.Latency.P90
	r.Latency.LowerBounds = []string{"p90", "p99", "p999", "max"}
}

// Simulated puts a run on the virtual clock.
func Simulated(r *result.Run) { r.Clock = result.Virtual }

// Within gives a run's p99 an interval that reaches so far, as a fraction of it.
func Within(reach float64) func(*result.Run) {
	return func(r *result.Run) {
		gap := time.Duration(reach * float64(r.Latency.P99))
		r.Latency.P99Low, r.Latency.P99High = r.Latency.P99-gap, r.Latency.P99+gap
	}
}

// Lossy makes a run lose three copies.
func Lossy(r *result.Run) { r.Audit.Lost, r.Audit.Delivered = 3, r.Audit.Delivered-3 }

// Interrupted makes a run incomplete.
func Interrupted(r *result.Run) { r.Incomplete = "interrupted" }

// Unmeasured makes a run one that was interrupted in its warm-up.
func Unmeasured(r *result.Run) {
	Interrupted(r)
	r.Measured, r.PublishRate, r.DeliverRate, r.Latency, r.Series = 0, 0, 0, result.Latency{}, nil
}

// File returns a file of runs in which the settings that differ are swept.
func File(runs ...result.Run) *result.File {
	f := &result.File{
		Format: result.Format, Command: []string{"mqbench", "run"}, Runs: runs,
		Environment: result.Environment{Version: "v1.0.0", Go: "go1.26.0", OS: "linux", Arch: "amd64", CPU: "Test CPU", Cores: 4,
			Broker: "embedded"},
	}
	for _, r := range runs {
		f.Swept = append(f.Swept, r.Params.Differing(runs[0].Params)...)
	}
	slices.Sort(f.Swept)
	f.Swept = slices.Compact(f.Swept)
	return f
}
