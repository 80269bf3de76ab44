package workloads

import (
	"testing"

	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/target"
)

func TestCountRunIsJudgedOnItsTimeOfSending(t *testing.T) {
	for settings, overloaded := range map[string]bool{
		"work=100ms rate=5000 count=1500": true, // consuming takes 500 times as long as sending
		"work=1ms rate=20000 count=1000":  true, // sent before the first sample
		"work=1ms rate=500 count=50":      false,
		"work=1ms rate=900 count=2000":    false,
	} {
		load := onFakeClock(t, "workload=simple "+settings, nil).Load
		if load.Overloaded != overloaded || overloaded && load.Limit != result.LimitConsumers {
			t.Errorf("%s: %+v", settings, load)
		}
	}
}

func TestCountRunsBacklogStopsGrowingWithItsSchedule(t *testing.T) {
	run := onFakeClock(t, "workload=simple work=1ms rate=4000 count=4000 in-flight=10", nil)
	if !run.Load.Overloaded {
		t.Errorf("got %+v", run.Load)
	}
	near(t, "backlog growth", run.Load.BacklogGrowth, 3000, 50)
}

func TestLossIsNeitherGrowthNorShrinkage(t *testing.T) {
	lossy := rewriting(func(nth int, send target.Send) []target.Send {
		if nth%2 == 0 {
			return nil
		}
		return []target.Send{send}
	})
	if load := onFakeClock(t, "workload=simple rate=1000", lossy.open).Load; load.Overloaded || load.BacklogGrowth != 0 {
		t.Errorf("got %+v", load)
	}
}

func TestLongDelayIsNoOverload(t *testing.T) {
	if load := onFakeClock(t, delayedTraffic(t, "60000"), nil).Load; load.Overloaded {
		t.Errorf("got %+v", load)
	}
}
