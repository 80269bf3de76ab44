package matchtime

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/matchers"
	"github.com/mqbench/mqbench/workloads/scenario"
)

func matrixOf(t *testing.T, settings string) scenario.Matrix {
	t.Helper()
	values, err := scenario.Parse(strings.Fields(settings)...)
	if err != nil {
		t.Fatal(err)
	}
	m, err := values.Expand()
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestChurnsOwnAllocationsAreLeftOut(t *testing.T) {
	// At this rate each chunk of matches is followed by as many changes, which all allocate.
	runs, err := new(Timer).TimeMatrix(t.Context(), matrixOf(t, "bindings=100 keys=100 churn=1000000000 warmup=1ms duration=5ms"))
	if err != nil {
		t.Fatal(err)
	}
	if run := runs[0]; run.AllocsPerMatch > 0.5 || run.MatchesPerKey < 1 || run.Bindings != 100 {
		t.Errorf("got %+v", run)
	}
}

func TestWorkloadWithoutTopicsIsRefused(t *testing.T) {
	if err := new(Timer).Check(matrixOf(t, "workload=routing")); err == nil || !strings.Contains(err.Error(), "nothing to match") {
		t.Errorf("got %v", err)
	}
}

func TestMemoryOfASmallTopologyIsSteady(t *testing.T) {
	runs, err := new(Timer).TimeMatrix(t.Context(), matrixOf(t, "matcher=regex,trie bindings=10 keys=100 warmup=0s duration=1ms repeat=2"))
	if err != nil {
		t.Fatal(err)
	}
	if first, second := runs[2].BytesPerBinding, runs[3].BytesPerBinding; first <= 0 || second < 0.9*first || second > 1.1*first {
		t.Errorf("a binding took %v bytes, and then %v", first, second)
	}
}

func TestTimesAMatcherRegisteredAfterScenariosWereRead(t *testing.T) {
	name := fmt.Sprint("outside", len(matchers.Names())) // new on each run of -count
	if _, err := scenario.Parse("matcher=" + name); err == nil {
		t.Fatal("an unknown matcher is accepted")
	}
	regex, _ := matchers.Factory("regex")
	matchers.Register(name, regex)
	matrix := matrixOf(t, "matcher="+name+",cached-"+name+" bindings=100 keys=100 duration=1ms warmup=0s")
	if runs, err := new(Timer).TimeMatrix(t.Context(), matrix); err != nil || len(runs) != 2 || runs[1].MatchesPerKey < 1 {
		t.Errorf("got %+v, %v", runs, err)
	}
}
