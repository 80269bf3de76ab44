package rabbitmq

import (
	"runtime"
	"testing"
)

func TestGovernorFollowsTheLoad(t *testing.T) {
	g := governor{procs: 1, most: 6}
	for _, step := range []struct {
		cores         float64
		periods, want int
	}{
		{0.6, 100, 1}, {0.9, 1, 2}, {0.9, 100, 2}, {1.9, 1, 4}, {3.9, 1, 6}, {5.9, 5, 6},
		{0.1, calmPeriods - 1, 6}, {2, 1, 6}, {0.1, calmPeriods, 3}, {0.1, 100, 1},
	} {
		for range step.periods {
			g.observe(step.cores)
		}
		if g.procs != step.want {
			t.Fatalf("after %+v: %d processors", step, g.procs)
		}
	}
}

func TestTuneRestoresProcessors(t *testing.T) {
	before := runtime.GOMAXPROCS(0)
	Tune()()
	if after := runtime.GOMAXPROCS(0); after != before {
		t.Errorf("%d processors before, and %d after", before, after)
	}
}
