// Package search finds settings by running a scenario many times: [Tune] a
// prefetch, and [Capacity] a rate.
//
// Both keep every probe and decide afresh after each one. A setting that the
// answer rests on is probed until a majority agrees, so one noisy probe costs
// time and changes nothing.
package search

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// maxProbes ends a search on a machine too noisy to settle.
const maxProbes = 60

// A Probe runs one scenario, as workloads.Runner.Run does.
type Probe func(context.Context, scenario.Scenario) (*result.Run, error)

// An Outcome is a search's probes, in order of the searched setting, and its
// answer. The answer is nil if the search was cut short.
type Outcome struct {
	Runs   []result.Run
	Answer *result.Answer
}

// Base returns the scenario that a search of the named setting starts from.
// Unless the values give a length, probes are as short as they can be and still tell.
func Base(values *scenario.Values, searched string) (scenario.Scenario, error) {
	// A stand-in for the searched setting lets the others be checked against it.
	withSearched := values.Clone()
	if err := withSearched.Set(searched, strconv.Itoa(scenario.MaxPrefetch)); err != nil {
		return scenario.Scenario{}, err
	}
	s, err := withSearched.Single()
	if err != nil {
		return s, err
	}
	cycle := s.RTT + s.LongestWork()
	if !values.Has("duration") && s.RateSteps == nil {
		s.Duration = max(time.Second, 10*cycle)
	}
	if !values.Has("warmup") {
		s.Warmup = max(min(s.Warmup, s.Duration/2), 2*cycle)
	}
	return s, nil
}

// A log holds the probes made at each value of the searched setting.
type log[K int | float64] struct {
	probe  Probe
	reject func(*result.Run) string // says why a probe is ruled out, if it is
	runs   map[K][]result.Run
	probes int
}

func newLog[K int | float64](probe Probe, reject func(*result.Run) string) *log[K] {
	return &log[K]{probe: probe, reject: reject, runs: map[K][]result.Run{}}
}

func (l *log[K]) try(ctx context.Context, at K, s scenario.Scenario) (*result.Run, error) {
	run, err := l.probe(ctx, s)
	l.probes++
	if err == nil {
		run.Rejected = l.reject(run)
	}
	if run != nil {
		l.runs[at] = append(l.runs[at], *run)
	}
	return run, err
}

func (l *log[K]) tried() []K { return slices.Sorted(maps.Keys(l.runs)) }

func (l *log[K]) outcome(answer *result.Answer) Outcome {
	outcome := Outcome{Answer: answer}
	for _, at := range l.tried() {
		outcome.Runs = append(outcome.Runs, l.runs[at]...)
	}
	return outcome
}

// median returns the middle value of a figure over the probes at one setting.
func (l *log[K]) median(at K, figure func(*result.Run) float64) float64 {
	var values []float64
	for i := range l.runs[at] {
		values = append(values, figure(&l.runs[at][i]))
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// p99At writes the median p99 at one setting, marked if any probe's is only a lower bound.
func (l *log[K]) p99At(at K) string {
	text := units.Nanoseconds(l.median(at, p99))
	if slices.ContainsFunc(l.runs[at], func(run result.Run) bool { return run.Latency.IsLowerBound(run.Latency.P99) }) {
		return "≥" + text
	}
	return text
}

// shortfall says how a run missed its rate or the thresholds. It is empty if it met them.
func shortfall(run *result.Run, limits result.Thresholds) string {
	latency := run.Latency
	switch {
	case run.Load != nil && run.Load.Overloaded:
		return "overloaded"
	case latency.Count == 0:
		return "no latency"
	case limits.MaxP99 > 0 && latency.P99 > limits.MaxP99:
		return "p99 too high"
	case limits.MaxP99 > 0 && latency.IsLowerBound(latency.P99):
		return "p99 unknown"
	case run.DeliverRate < limits.MinRate:
		return "too slow"
	case run.Fairness.Busy < limits.MinFairness:
		return "unfair"
	}
	return ""
}

// targetOf lists what a scenario's probes must meet.
func targetOf(s scenario.Scenario) string {
	var parts []string
	if s.OpenLoop() {
		parts = append(parts, "no overload")
	}
	if limit := s.Thresholds.MaxP99; limit > 0 {
		parts = append(parts, "a p99 of at most "+units.Duration(limit))
	}
	if limit := s.Thresholds.MinRate; limit > 0 {
		parts = append(parts, "at least "+units.Rate(limit))
	}
	if limit := s.Thresholds.MinFairness; limit > 0 {
		parts = append(parts, fmt.Sprintf("a fairness of at least %v", limit))
	}
	return cmp.Or(strings.Join(parts, ", "), "a measured latency")
}

func deliverRate(run *result.Run) float64 { return run.DeliverRate }

func p99(run *result.Run) float64 { return float64(run.Latency.P99) }
