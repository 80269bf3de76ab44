package workloads

import (
	"context"
	"strings"
	"testing"
	"time"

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

func TestCountThatIsOverAtOnceIsNoPeakRate(t *testing.T) {
	if doubt := onFakeClock(t, "workload=simple count=100", nil).RateDoubt; doubt != result.FewDeliveries {
		t.Errorf("without work: doubted as %q", doubt)
	}
	if doubt := onFakeClock(t, "workload=simple count=100 work=50us", nil).RateDoubt; doubt != "" {
		t.Errorf("with work: doubted as %q", doubt)
	}
}

func TestOnePauseWidensTheIntervalOfAnAmpleRun(t *testing.T) {
	const settings = "workload=work-queue consumers=4 work=1ms prefetch=10 arrival=poisson rate="
	pause := func() target.Opener { return stalling(time.Second, 30*time.Millisecond).open }
	if l := onFakeClock(t, settings+"2000", pause()).Latency; l.Doubt != "" || l.P99 < 10*time.Millisecond || l.P99High < l.P99*3/2 {
		t.Errorf("at half the capacity: p99 %v, up to %v, doubted as %q", l.P99, l.P99High, l.Doubt)
	}
	if l := onFakeClock(t, settings+"3400", pause()).Latency; l.Doubt != result.SlowQueue {
		t.Errorf("near the capacity: doubted as %q", l.Doubt)
	}
}

func TestLossIsNeitherGrowthNorShrinkage(t *testing.T) {
	lossy := rewriting(func(nth int, send target.Send) []target.Send {
		if nth%2 == 0 {
			return nil
		}
		return []target.Send{send}
	})
	run := onFakeClock(t, "workload=simple rate=1000", lossy.open)
	if run.Load.Overloaded || run.Load.BacklogGrowth != 0 || run.Audit.Lost != run.Audit.Published/2 || run.Audit.Lost == 0 {
		t.Errorf("got %+v, with the audit %+v", run.Load, run.Audit)
	}
}

func TestLongDelayIsAWarningAndNoOverload(t *testing.T) {
	for milliseconds, want := range map[string]string{"2000": "Give a --warmup that long", "60000": "wait in a delayed exchange"} {
		run := onFakeClock(t, delayedTraffic(t, milliseconds)+"warmup=500ms", nil)
		if run.Load.Overloaded || !strings.Contains(strings.Join(run.Warnings, " "), want) {
			t.Errorf("%s ms: %+v, warnings %q", milliseconds, run.Load, run.Warnings)
		}
	}
}

func TestRatePastWhatSlowConsumersCanTakeIsOverload(t *testing.T) {
	for settings, overloaded := range map[string]bool{
		"work=500ms rate=4": true, "work=1s rate=3": true, "work=200ms rate=5.1": true, "rtt=1s prefetch=10 rate=30": true,
		"work=200ms rate=5": false, "work=300ms rate=10 consumers=3": false, "rtt=1s prefetch=10 rate=9": false,
	} {
		load := onFakeClock(t, "workload=simple "+settings, nil).Load
		if load.Overloaded != overloaded || overloaded && load.Limit != result.LimitConsumers {
			t.Errorf("%s: %+v", settings, load)
		}
	}
}

func TestQueueThatShedsItsLoadIsOverloaded(t *testing.T) {
	for _, arguments := range []string{`"x-max-length": 10`, `"x-message-ttl": 20`, `"x-max-length": 10, "x-dead-letter-exchange": "out"`} {
		for rate, overloaded := range map[string]bool{"900": false, "1050": true} {
			run := onFakeClock(t, deadLetterTopology(t, arguments, "")+"consumers=1 work=1ms prefetch=1 rate="+rate, nil)
			if warned := strings.Contains(strings.Join(run.Warnings, " "), "expired or overflowed"); run.Load.Overloaded != overloaded ||
				warned != overloaded {
				t.Errorf("%s at %s msg/s: %+v, warnings %q", arguments, rate, run.Load, run.Warnings)
			}
		}
	}
}

func TestOverloadNamesItsCause(t *testing.T) {
	for settings, want := range map[string]string{
		"rate-steps=0:1s,3000:300ms work=1ms":         "The consumers were the limit",
		"in-flight=61 rate=1000 rtt=200ms prefetch=0": "window of 61 was the limit: raise --in-flight",
	} {
		if run := onFakeClock(t, "workload=simple "+settings, nil); len(run.Warnings) == 0 || !strings.Contains(run.Warnings[0], want) {
			t.Errorf("%s: warned %q", settings, run.Warnings)
		}
	}
}

func TestCatchingUpOnTheWarmUpIsNotCalledTooFew(t *testing.T) {
	// Nothing goes in the warm-up, and then a little more than the rate.
	broker := stalling(0, 500*time.Millisecond)
	stalled := broker.publish
	broker.publish = func(ctx context.Context, batch []target.Send, next target.Publisher) (int, error) {
		time.Sleep(time.Duration(len(batch)) * 950 * time.Microsecond)
		return stalled(ctx, batch, next)
	}
	if run := onFakeClock(t, "workload=simple rate=1000", broker.open); !strings.Contains(run.Warnings[0], "were sent late") {
		t.Errorf("warned %q", run.Warnings)
	}
}

func TestUnequalQueuesReachTheirSteadyStateOrSaySo(t *testing.T) {
	const unequal = "workload=simple queues=12 key-dist=zipf consumers=2 work=1ms duration=1s "
	run := onFakeClock(t, unequal, nil)
	near(t, "deliver rate over the predicted", run.DeliverRate/run.PredictedRate, 1, 0.1)
	if run := onFakeClock(t, unequal+"in-flight=10000 warmup=0s", nil); !strings.Contains(strings.Join(run.Warnings, " "), "--warmup") {
		t.Errorf("delivered %v of a predicted %v, and warned %q", run.DeliverRate, run.PredictedRate, run.Warnings)
	}
}
