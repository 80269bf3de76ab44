// Package matchtime times topic matchers alone, on a scenario's bindings and keys.
package matchtime

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/mqbench/mqbench/workloads/plan"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// Settings names the settings that a timing takes.
var Settings = []string{
	"workload", "queues", "bindings", "definitions", "vhost", "keys", "key-dist", "traffic", "exchange", "seed",
	"matcher", "churn", "duration", "warmup", "repeat",
}

// fewestBinds is how many binds are timed, over as many fresh matchers as that takes.
const fewestBinds = 20_000

// A Timer times the cells of one matrix. The zero value is ready to use.
type Timer struct {
	Stdin io.Reader
	// Progress, if set, is called before each timing, which it counts from 1.
	Progress func(run int, params result.Params)

	planner plan.Planner
	plan    *plan.Plan
	load    *topicLoad // of plan
}

// Check refuses a matrix with a cell that cannot be timed.
func (t *Timer) Check(m scenario.Matrix) error {
	for _, cell := range m.Cells {
		if err := t.prepare(cell); err != nil {
			return err
		}
	}
	return nil
}

func (t *Timer) prepare(s scenario.Scenario) error {
	t.planner.Stdin = t.Stdin
	p, err := t.planner.Plan(s)
	if err != nil || p == t.plan {
		return err
	}
	load, err := newTopicLoad(p)
	if err != nil {
		return err
	}
	if len(load.Lookups) == 0 {
		return errors.New("no message reaches a topic exchange with bindings, so there is nothing to match")
	}
	t.plan, t.load = p, load
	return nil
}

// TimeMatrix times every cell, with the repeats interleaved. After an error it
// still returns what was measured.
func (t *Timer) TimeMatrix(ctx context.Context, m scenario.Matrix) ([]result.MatchRun, error) {
	number := 0
	return scenario.Interleave(m, func(cell scenario.Scenario, _ int) (*result.MatchRun, error) {
		number++
		run, err := t.time(ctx, number, cell)
		if err != nil {
			return nil, err
		}
		return &run, nil
	})
}

func (t *Timer) time(ctx context.Context, number int, s scenario.Scenario) (run result.MatchRun, err error) {
	run.Params = s.Params()
	maps.DeleteFunc(run.Params, func(name string, _ result.Value) bool { return !slices.Contains(Settings, name) })
	if t.Progress != nil {
		t.Progress(number, run.Params)
	}
	if err := t.prepare(s); err != nil {
		return run, err
	}
	b := bench{load: t.load, name: s.Matcher, churn: s.Churn}
	run.Bindings, run.Keys = len(t.load.Bindings), t.load.Keys

	run.BytesPerBinding = b.bytesPerBinding()
	bound := b.bind()
	if err := b.verify(); err != nil {
		return run, err
	}
	b.match(ctx, s.Warmup)
	timing := b.match(ctx, s.Duration)
	run.AllocsPerMatch = timing.allocationsPerMatch()
	if s.Churn > 0 {
		// Telling the churn's allocations apart stops the world, so it gets a short pass of its own.
		b.countChurn = true
		run.AllocsPerMatch = b.match(ctx, s.Duration/10).allocationsPerMatch()
	}
	run.NsPerMatch, run.MatchesPerKey = float64(timing.time)/float64(timing.matches), float64(timing.found)/float64(timing.matches)

	unbound, binds := b.unbind(), run.Bindings
	for ; binds < fewestBinds && ctx.Err() == nil; binds += run.Bindings {
		bound += b.bind()
		unbound += b.unbind()
	}
	run.NsPerBind, run.NsPerUnbind = float64(bound)/float64(binds), float64(unbound)/float64(binds)
	return run, ctx.Err()
}
