// Package matchtime times topic matchers alone, on a scenario's bindings and keys.
package matchtime

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/mqbench/mqbench/matchers"
	"github.com/mqbench/mqbench/workloads/plan"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// Settings names the settings that a timing takes.
var Settings = []string{
	"workload", "queues", "bindings", "definitions", "vhost", "keys", "key-dist", "traffic", "exchange", "seed",
	"matcher", "churn", "duration", "warmup", "repeat",
}

const (
	// chunk is how many matches share a clock reading.
	chunk = 256
	// fewestBinds is how many binds are timed, over as many fresh matchers as that takes.
	fewestBinds = 20_000
)

// A Timer times the cells of one matrix. The zero value is ready to use.
type Timer struct {
	Stdin io.Reader
	// Progress, if set, is called before each timing, which it counts from 1.
	Progress func(run int, params result.Params)

	planner plan.Planner
	plan    *plan.Plan
	load    *plan.TopicLoad // of plan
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
	if t.load, err = p.TopicLoad(); err != nil {
		return err
	}
	if len(t.load.Lookups) == 0 {
		return errors.New("no message reaches a topic exchange with bindings, so there is nothing to match")
	}
	t.plan = p
	return nil
}

// TimeMatrix times every cell, with the repeats interleaved. After an error it
// still returns what was measured.
func (t *Timer) TimeMatrix(ctx context.Context, m scenario.Matrix) ([]result.MatchRun, error) {
	runs := make([][]result.MatchRun, len(m.Cells))
	for i := range len(m.Cells) * m.Cells[0].Repeat {
		run, err := t.time(ctx, i+1, m.Cells[i%len(m.Cells)])
		if err != nil {
			return slices.Concat(runs...), err
		}
		runs[i%len(m.Cells)] = append(runs[i%len(m.Cells)], run)
	}
	return slices.Concat(runs...), nil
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

	before := liveBytes()
	bound := b.bind()
	run.BytesPerBinding = max(0, liveBytes()-before) / float64(run.Bindings)
	if err := b.verify(); err != nil {
		return run, err
	}
	b.match(ctx, s.Warmup)
	mallocs := allocations()
	tally := b.match(ctx, s.Duration)
	run.AllocsPerMatch = float64(allocations()-mallocs) / float64(tally.matches)
	run.NsPerMatch, run.MatchesPerKey = float64(tally.time)/float64(tally.matches), float64(tally.found)/float64(tally.matches)

	unbound, binds := b.unbind(), run.Bindings
	for ; binds < fewestBinds && ctx.Err() == nil; binds += run.Bindings {
		bound += b.bind()
		unbound += b.unbind()
	}
	run.NsPerBind, run.NsPerUnbind = float64(bound)/float64(binds), float64(unbound)/float64(binds)
	return run, ctx.Err()
}

// A bench is one kind of matcher, with an instance for each topic exchange.
type bench struct {
	load     *plan.TopicLoad
	name     string
	churn    float64
	matchers []matchers.Matcher
	next     int    // in load.Lookups
	changes  uint64 // of churn, so far
	sum      uint32 // of the ids found, so that they are read as a broker would read them
}

func (b *bench) bind() time.Duration {
	b.matchers = make([]matchers.Matcher, b.load.Exchanges)
	for i := range b.matchers {
		b.matchers[i], _ = matchers.New(b.name) // the scenario has checked the name
	}
	start := time.Now()
	for _, binding := range b.load.Bindings {
		b.matchers[binding.Exchange].Bind(binding.Pattern, binding.Dest)
	}
	return time.Since(start)
}

func (b *bench) unbind() time.Duration {
	start := time.Now()
	for _, binding := range b.load.Bindings {
		b.matchers[binding.Exchange].Unbind(binding.Pattern, binding.Dest)
	}
	return time.Since(start)
}

// verify compares a sample with the naive matcher, as the speed of wrong answers is of no interest.
func (b *bench) verify() error {
	const comparisons = 200_000
	for _, lookup := range b.load.Lookups[:min(len(b.load.Lookups), comparisons/len(b.load.Bindings)+1)] {
		var want []uint32
		for _, binding := range b.load.Bindings {
			if binding.Exchange == lookup.Exchange && matchers.Matches(binding.Pattern, lookup.Key) {
				want = append(want, binding.Dest)
			}
		}
		got := b.matchers[lookup.Exchange].Match(lookup.Key, nil)
		slices.Sort(want)
		if slices.Sort(got); !slices.Equal(got, slices.Compact(want)) {
			return fmt.Errorf("the %s matcher gives a wrong answer for the key %q", b.name, lookup.Key)
		}
	}
	return nil
}

type tally struct {
	matches, found int
	time           time.Duration // without the churn's own
}

// match goes on through the key stream for a time, and at least one chunk.
func (b *bench) match(ctx context.Context, length time.Duration) (t tally) {
	lookups, found := b.load.Lookups, make([]uint32, 0, len(b.load.Bindings))
	start, changed := time.Now(), b.changes
	for now := time.Duration(0); t.matches == 0 || now < length && ctx.Err() == nil; {
		next, sum := b.next, b.sum
		for range chunk {
			lookup := &lookups[next]
			found = b.matchers[lookup.Exchange].Match(lookup.Key, found[:0])
			for _, id := range found {
				sum += id
			}
			t.found += len(found)
			if next++; next == len(lookups) {
				next = 0
			}
		}
		b.next, b.sum, t.matches = next, sum, t.matches+chunk
		end := time.Since(start)
		t.time, now = t.time+end-now, end
		if due := changed + uint64(b.churn*now.Seconds()); due > b.changes {
			b.change(min(due-b.changes, chunk))
			now = time.Since(start)
		}
	}
	return t
}

func (b *bench) change(count uint64) {
	for range count {
		if binding, bind := b.load.ChurnStep(b.changes); bind {
			b.matchers[binding.Exchange].Bind(binding.Pattern, binding.Dest)
		} else {
			b.matchers[binding.Exchange].Unbind(binding.Pattern, binding.Dest)
		}
		b.changes++
	}
}

func liveBytes() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func allocations() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}
