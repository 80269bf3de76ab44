package workloads

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mqbench/mqbench/internal/timer"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/target"
)

const unequalPair = "workload=work-queue consumers=2 work=5ms/50ms "

func TestPrefetchDecidesHowUnequalConsumersShare(t *testing.T) {
	for prefetch, want := range map[int]struct{ fast, seconds float64 }{0: {50, 2.5}, 1: {90, 0.5}, 10: {83, 0.85}} {
		run := onFakeClock(t, unequalPair+fmt.Sprint("count=100 prefetch=", prefetch), nil)
		near(t, "the fast consumer's messages", float64(run.Consumers[0].Delivered), want.fast, 1)
		near(t, "the run's length", run.Measured, want.seconds, 0.06)
		if run.Latency.Count != 100 {
			t.Errorf("recorded %d latencies of 100", run.Latency.Count)
		}
		wantClean(t, run)
	}
}

func TestTimedRunReachesItsSteadyState(t *testing.T) {
	run := onFakeClock(t, unequalPair+"prefetch=0", nil)
	near(t, "deliver rate", run.DeliverRate, 40, 1)
	near(t, "predicted rate", run.PredictedRate, 40, 0)
	near(t, "the fast consumer's utilization", run.Consumers[0].Utilization, 0.1, 0.01)
	near(t, "the slow consumer's utilization", run.Consumers[1].Utilization, 1, 0.001)
	near(t, "fairness of messages", run.Fairness.Messages, 1, 0.001)
	near(t, "fairness of busy time", run.Fairness.Busy, 0.6, 0.01)
	wantClean(t, run)
}

func TestRoundTripMatchesQueuingTheory(t *testing.T) {
	for settings, busy := range map[string]float64{
		"prefetch=1": 4.0 / 104, "prefetch=13": 0.5, "prefetch=26": 1, "prefetch=0": 1, "auto-ack=true": 1,
		"prefetch=20 ack-every=10": 80.0 / 140, "prefetch=17 ack-every=10": 40.0 / 112, "prefetch=35 ack-every=10": 1,
	} {
		run := onFakeClock(t, "workload=simple rtt=100ms work=4ms duration=10s "+settings, nil)
		near(t, settings+": utilization", run.Consumers[0].Utilization, busy, 0.005)
		near(t, settings+": predicted rate", run.PredictedRate, busy*250, 0.01)
		wantClean(t, run)
	}
}

func TestLatencyIncludesHalfTheRoundTrip(t *testing.T) {
	run := onFakeClock(t, "workload=simple rtt=20ms rate=100", nil)
	near(t, "p99 in ms", run.Latency.P99.Seconds()*1000, 10, 0.02)
}

func TestRatesAreHeld(t *testing.T) {
	for settings, want := range map[string]float64{
		"rate=5000": 5000, "rate=5000 producers=7": 5000, "rate=3": 3, "work=100us": 10_000, "rate=3000 instance=2/3": 1000,
	} {
		run := onFakeClock(t, "workload=simple "+settings, nil)
		near(t, settings+": deliver rate", run.DeliverRate, want, 0.5)
		if len(run.Warnings) > 0 {
			t.Errorf("%s: warned %q", settings, run.Warnings)
		}
		wantClean(t, run)
	}
}

func TestIdlenessBanksNoCredit(t *testing.T) {
	// After a second of silence, 100 messages come within 10 ms and take 10 ms each.
	run := onFakeClock(t, "workload=simple work=10ms rate-steps=0:1s,10000:10ms,0:2s", nil)
	near(t, "the longest latency in s", run.Latency.Max.Seconds(), 0.98, 0.005)
}

func TestPoissonArrivalsQueueAsTheoryPredicts(t *testing.T) {
	// An M/D/1 queue at a load of 0.5 makes half of all messages wait, and fixed arrivals none.
	run := onFakeClock(t, "workload=simple rate=500 work=1ms arrival=poisson producers=3 duration=40s", nil)
	near(t, "publish rate", run.PublishRate, 500, 10)
	histogram, err := run.Latency.Histogram.Decode()
	if err != nil {
		t.Fatal(err)
	}
	near(t, "the mean wait in µs", histogram.Mean()/1000, 500, 40)
	if run.Load.Overloaded {
		t.Errorf("a stable queue was called overloaded: %+v", run.Load)
	}
}

func TestOverloadCannotHideInTheDrain(t *testing.T) {
	for _, window := range []string{"", "in-flight=100"} {
		run := onFakeClock(t, "workload=simple work=1ms rate=2000 "+window, nil)
		if !run.Load.Overloaded || run.Load.Limit != result.LimitConsumers || !strings.HasPrefix(run.Warnings[0], "Overloaded") {
			t.Errorf("load %+v, warnings %q", run.Load, run.Warnings)
		}
		if !slices.Contains(run.Latency.LowerBounds, "p99") || run.Latency.Count != 4000 {
			t.Errorf("latency %+v does not hold every scheduled message, with p99 as a lower bound", run.Latency)
		}
		near(t, "backlog growth", run.Load.BacklogGrowth, 1000, 20)
		near(t, "scheduled messages", float64(run.Audit.Published+run.Audit.Unsent), 5000, 0)
		wantClean(t, run)
	}
}

func TestSlightOverloadIsSeenByItsBacklog(t *testing.T) {
	for rate, overloaded := range map[int]bool{990: false, 1040: true} {
		if run := onFakeClock(t, fmt.Sprint("workload=simple work=1ms rate=", rate), nil); run.Load.Overloaded != overloaded {
			t.Errorf("at %d msg/s: %+v", rate, run.Load)
		}
	}
}

// stalling returns a broker that takes no message during a span of the run.
func stalling(from, length time.Duration) *meddler {
	var start time.Time
	return &meddler{
		setup: func(*target.Setup) { start = time.Now() },
		publish: func(ctx context.Context, batch []target.Send, next target.Publisher) (int, error) {
			if since := time.Since(start); since >= from && since < from+length {
				select {
				case <-time.After(from + length - since):
				case <-ctx.Done():
					return 0, ctx.Err()
				}
			}
			return next.Publish(ctx, batch)
		},
	}
}

func TestStallShowsInLatencyAndSkipsNoSend(t *testing.T) {
	run := onFakeClock(t, "workload=simple rate=1000 duration=10s", stalling(4*time.Second, time.Second).open)
	near(t, "p99 in s", run.Latency.P99.Seconds(), 0.9, 0.005)
	if a := run.Audit; a.Published != 10_500 || a.Unsent != 0 || run.Load.Overloaded || run.Latency.Unfinished != 0 {
		t.Errorf("audit %+v, load %+v", a, run.Load)
	}
}

func TestBrokerThatNeverReturnsEndsOnTime(t *testing.T) {
	for _, length := range []string{"duration=2s", "count=5000"} {
		gone := stalling(time.Second, time.Hour)
		var start, end time.Time
		gone.status = func(context.Context) error {
			if end = time.Now(); start.IsZero() {
				start = end
			}
			if time.Since(start) > time.Second {
				return errors.New("connection refused")
			}
			return nil
		}
		run, err := tryOnFakeClock(t, "workload=simple rate=1000 "+length, gone.open, nil)
		if err == nil || !strings.Contains(run.Incomplete, "connection refused") || end.Sub(start) > 20*time.Second {
			t.Fatalf("%s: ended after %v with %v", length, end.Sub(start), err)
		}
		if run.Audit.Delivered != 1000 || run.Audit.Unsent == 0 || run.Load.Limit != result.LimitBroker ||
			!run.Latency.IsLowerBound(run.Latency.P99) {
			t.Errorf("%s: audit %+v, load %+v, latency %+v", length, run.Audit, run.Load, run.Latency)
		}
	}
}

func TestRateStepsMakeNoBurstAfterAPause(t *testing.T) {
	var sent []time.Time
	clock := rewriting(func(_ int, send target.Send) []target.Send {
		sent = append(sent, time.Now())
		return []target.Send{send}
	})
	run := onFakeClock(t, "workload=simple rate-steps=10:1s,0:1s,10:1s", clock.open)
	if len(sent) != 20 || run.Audit.Published != 20 || run.Measured != 3 || run.Load.Overloaded {
		t.Fatalf("sent %d in %v s: %+v", len(sent), run.Measured, run.Load)
	}
	for i, at := range sent {
		if got, want := at.Sub(sent[0]), time.Duration(i+i/10*10)*100*time.Millisecond; got != want {
			t.Errorf("message %d went at %v, want %v", i, got, want)
		}
	}
}

func TestRateStepsRepeatToFillTheRun(t *testing.T) {
	for settings, want := range map[string]int64{"duration=5s": 30, "count=45": 45, "warmup=1s": 20} {
		if run := onFakeClock(t, "workload=simple producers=2 rate-steps=10:1s,0:1s "+settings, nil); run.Audit.Published != want {
			t.Errorf("%s: published %d, want %d", settings, run.Audit.Published, want)
		}
	}
}

func TestBacklogGoesToTheFirstConsumerUnlessPrefetchIsBounded(t *testing.T) {
	for prefetch, want := range map[int][]int64{0: {12, 0, 0}, 2: {4, 4, 4}} {
		run := onFakeClock(t, fmt.Sprint("workload=work-queue work=10ms backlog=12 count=12 prefetch=", prefetch), nil)
		for i, c := range run.Consumers {
			if c.Delivered != want[i] {
				t.Errorf("prefetch %d: consumer %d got %d, want %d", prefetch, i, c.Delivered, want[i])
			}
		}
		wantClean(t, run)
	}
}

func TestInFlightBoundsTheBacklog(t *testing.T) {
	run := onFakeClock(t, "workload=pubsub work=1ms rate=100000 in-flight=200 prefetch=5", nil)
	for _, point := range run.Series {
		if held := point.Depth + point.Unacked; held > 200 || held < 180 {
			t.Fatalf("the broker held %d copies at %v s", held, point.Time)
		}
	}
}

func TestInterruptKeepsWhatWasMeasured(t *testing.T) {
	run, err := tryOnFakeClock(t, "workload=simple work=1ms duration=1h", nil, after(1500*time.Millisecond))
	if !errors.Is(err, context.Canceled) || run.Incomplete != "interrupted" {
		t.Fatalf("got %v", err)
	}
	near(t, "measured time", run.Measured, 1, 0.001)
	near(t, "deliver rate", run.DeliverRate, 1000, 2)
	wantClean(t, run)
}

func TestSeriesStaysBounded(t *testing.T) {
	for _, length := range []string{"duration=200s", "count=2000"} {
		run := onFakeClock(t, "workload=simple rate=10 "+length, nil)
		if n := len(run.Series); n > result.MaxPoints || n < result.MaxPoints/2 {
			t.Errorf("%s: %d points", length, n)
		}
		near(t, "the last point's time", run.Series[len(run.Series)-1].Time, 200, 0.5)
		near(t, "a point's rate", run.Series[100].DeliverRate, 10, 3)
	}
}

func TestDelayWorkloadsShowTheHeadOfLineTrap(t *testing.T) {
	ttl, exchange := onFakeClock(t, "workload=delay-ttl", nil), onFakeClock(t, "workload=delay-exchange", nil)
	near(t, "p99 lateness behind a long TTL, in s", ttl.Latency.P99.Seconds(), 0.49, 0.01)
	near(t, "worst lateness in a delayed exchange, in s", exchange.Latency.Max.Seconds(), 0, 0.001)
	for _, run := range []*result.Run{ttl, exchange} {
		if !run.Lateness || run.Latency.Count != 2000 || len(run.Consumers) != 8 || len(run.Warnings) > 0 {
			t.Errorf("latency %+v, %d consumers, warnings %q", run.Latency, len(run.Consumers), run.Warnings)
		}
		wantClean(t, run)
	}
}

func TestChurnKeepsItsRateAndChangesNoRoute(t *testing.T) {
	for _, workload := range []string{"topic", "routing", "headers", "pubsub"} {
		run := onFakeClock(t, "rate=1000 churn=500 workload="+workload, nil)
		near(t, workload+": churn", run.Churned, 500, 1)
		wantClean(t, run)
	}
}

func TestStartAtDelaysTheLoad(t *testing.T) {
	// The fake clock starts at midnight on 1 January 2000.
	run := onFakeClock(t, "workload=simple rate=10 warmup=0s start-at=2000-01-01T00:05:00Z", nil)
	if got := run.Started.Format(time.TimeOnly); got != "00:05:00" {
		t.Errorf("started at %s", got)
	}
}

func TestCountRunsSeriesEndsWithItsLastMessage(t *testing.T) {
	for count, seconds := range map[int]float64{20: 0.02, 260: 0.26} {
		run := onFakeClock(t, fmt.Sprint("workload=simple work=1ms count=", count), nil)
		near(t, "the last point's time", run.Series[len(run.Series)-1].Time, seconds, 1e-9)
		near(t, "the lowest throughput", float64(run.Throughput.Min), 1000, 20)
	}
}

func TestLongButSteadyWaitIsNoOverload(t *testing.T) {
	// The slow consumer's prefetch buffer holds a second of work, which outlasts the grace period.
	run := onFakeClock(t, "workload=work-queue work=1ms/1ms/10ms rate=1500 warmup=1s", nil)
	if run.Load.Overloaded || !run.Latency.IsLowerBound(run.Latency.P99) {
		t.Errorf("load %+v, latency %+v", run.Load, run.Latency)
	}
}

func TestQueuesLevelsAreFreshInALongRun(t *testing.T) {
	for _, queues := range []int{1, 2} {
		cell := matrixOf(t, fmt.Sprint("workload=pubsub rate=100 rtt=20ms duration=24h queues=", queues)).Cells[0]
		var levels []result.QueueLevel
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
			defer cancel()
			keep := func(p Progress) {
				if ctx.Err() == nil {
					levels = slices.Clone(p.Queues)
				}
			}
			_, _ = (&Runner{Progress: keep, timers: timer.Standard}).Run(ctx, cell) // it ends with the context's error
		})
		if len(levels) != queues {
			t.Fatalf("levels %+v", levels)
		}
		within(t, "deliver rate", levels[0].DeliverRate, 100, 0.03)
		within(t, "p99", levels[0].P99.Seconds(), 0.01, 0.03)
	}
}
