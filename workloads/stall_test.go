package workloads

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/target"
)

func wantOneStall(t *testing.T, run *result.Run, start, length float64) {
	t.Helper()
	if len(run.Stalls) != 1 {
		t.Fatalf("stalls: %+v", run.Stalls)
	}
	near(t, "the stall's start in s", run.Stalls[0].Start, start, 0.02)
	near(t, "its length in s", run.Stalls[0].Duration, length, 0.02)
}

func TestStallIsReportedWhateverTheWindow(t *testing.T) {
	for _, settings := range []string{"workload=simple", "workload=pubsub in-flight=40", "workload=simple in-flight=1"} {
		wantOneStall(t, onFakeClock(t, settings+" rate=200 warmup=0s duration=5s", stalling(time.Second, 2*time.Second).open), 1, 2)
	}
}

func TestOneFrozenProducerAmongSeveralIsAStall(t *testing.T) {
	broker := stalling(time.Second, 2*time.Second)
	frozen := broker.publish
	broker.publish = func(ctx context.Context, batch []target.Send, next target.Publisher) (int, error) {
		if batch[0].Stamp.Producer() == 0 {
			return frozen(ctx, batch, next)
		}
		return next.Publish(ctx, batch)
	}
	wantOneStall(t, onFakeClock(t, "workload=simple producers=3 rate=600 warmup=0s duration=5s", broker.open), 1, 2)
}

func TestOneFrozenConsumerAmongSeveralIsAStall(t *testing.T) {
	var start time.Time
	var first target.Subscription
	var once sync.Once
	broker := &meddler{
		setup: func(*target.Setup) { start = time.Now() },
		receive: func(buf []target.Delivery, next target.Subscription) (int, error) {
			once.Do(func() { first = next })
			if since := time.Since(start); next == first && since >= time.Second && since < 3*time.Second {
				return 0, nil
			}
			return next.Poll(buf)
		},
	}
	broker.subscribed = func(options target.SubscribeOptions) { time.AfterFunc(3*time.Second, options.OnDelivery) }
	wantOneStall(t, onFakeClock(t, "workload=simple consumers=3 rate=600 warmup=0s duration=5s", broker.open), 1, 2)
}

func TestWaitsThatTheRunItselfCausesAreNoStall(t *testing.T) {
	for _, settings := range []string{
		"workload=simple rate=100 work=400ms prefetch=100 in-flight=1",
		"workload=routing queues=4 consumers=1 rate=100 work=400ms in-flight=3 producers=2",
		"workload=simple rate=0.5 work=400ms prefetch=10 requeue=50%",
		"workload=simple consumers=3 rate=20 work=1ms/1ms/900ms prefetch=2 requeue=20%",
		"workload=simple consumers=3 rate=20 work=1ms/1ms/900ms prefetch=2 queue-type=stream",
	} {
		run := onFakeClock(t, settings+" duration=20s", new(meddler).open)
		if run.Stalls != nil || run.Audit.Delivered == 0 {
			t.Errorf("%s: %d deliveries, with the stalls %+v", settings, run.Audit.Delivered, run.Stalls)
		}
	}
}
