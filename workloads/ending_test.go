package workloads

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/mqbench/mqbench/workloads/target"
)

// longTTL holds each message for longer than a run waits for it.
const longTTL = `"x-message-ttl": 10000, "x-dead-letter-exchange": "out"`

// delayedTraffic returns the settings that send one kind of message into the delay-exchange workload.
func delayedTraffic(t *testing.T, milliseconds string) string {
	return "workload=delay-exchange traffic=" + writeFile(t, "traffic.jsonl",
		`{"exchange":"later","routing_key":"jobs-1","headers":{"x-delay":`+milliseconds+`}}`) + " "
}

func after(wait time.Duration) func(interrupt func()) {
	return func(interrupt func()) { time.AfterFunc(wait, interrupt) }
}

func TestProducerMayHaveNothingToSend(t *testing.T) {
	for settings, want := range map[string]int64{"count=2 producers=4": 2, "count=5 producers=4 instance=2/2": 2,
		"count=1 instance=2/2": 0} {
		if run := onFakeClock(t, "workload=simple rate=10 "+settings, nil); run.Audit.Delivered != want {
			t.Errorf("%s: %+v", settings, run.Audit)
		}
	}
}

func TestCountRunGivesUpOnABrokerThatAnswersButTakesNothing(t *testing.T) {
	for _, loop := range []string{"work=10ms", "rate=100"} {
		_, err := tryOnFakeClock(t, "workload=simple count=1000 "+loop, stalling(time.Second, time.Hour).open, after(time.Minute))
		if err == nil || !strings.Contains(err.Error(), "nothing moved") {
			t.Errorf("%s: got %v", loop, err)
		}
	}
}

func TestPauseInTheScheduleIsNoStall(t *testing.T) {
	run := onFakeClock(t, deadLetterTopology(t, `"x-message-ttl": 200000, "x-dead-letter-exchange": "out"`, "")+
		"holding=first count=20 rate-steps=10:1s,0:30s", nil)
	if run.Audit.Published != 20 {
		t.Errorf("got %+v", run.Audit)
	}
}

func TestBrokerIsWatchedThroughAFinalPause(t *testing.T) {
	run := onFakeClock(t, deadLetterTopology(t, longTTL, "")+"holding=first rate-steps=10:1s,0:15s", nil)
	if depth := run.Series[len(run.Series)-1].Depth; depth != 0 || len(run.Warnings) > 0 {
		t.Errorf("ended at a depth of %d, with the warnings %q", depth, run.Warnings)
	}
	wantClean(t, run)
}

func TestBrokerThatFreezesFailsTheRun(t *testing.T) {
	frozen := stalling(time.Second, time.Hour)
	var start time.Time
	frozen.status = func(ctx context.Context) error {
		if start.IsZero() {
			start = time.Now()
		}
		if time.Since(start) > time.Second {
			<-ctx.Done()
		}
		return ctx.Err()
	}
	if run, err := tryOnFakeClock(t, "workload=simple rate=100", frozen.open, nil); err == nil ||
		!strings.Contains(run.Incomplete, "did not come back") {
		t.Errorf("got %v", err)
	}
}

func TestInterruptEndsEveryPhaseSoon(t *testing.T) {
	for phase, settings := range map[string]string{
		"backlog":  delayedTraffic(t, "60000") + "backlog=10",
		"start-at": "workload=simple start-at=2000-01-01T00:05:00Z",
		"warm-up":  "workload=simple work=1ms rtt=1s warmup=1m",
		"window":   "workload=simple work=1m rate=1000 in-flight=10 count=100000",
		"grace":    "workload=simple work=5s rate=10 warmup=0s duration=1s",
		"drain":    delayedTraffic(t, "60000") + "warmup=0s duration=1s",
	} {
		var start, end time.Time
		broker := &meddler{setup: func(*target.Setup) { start = time.Now() }, closed: func() { end = time.Now() }}
		_, err := tryOnFakeClock(t, settings, broker.open, after(2*time.Second))
		if took := end.Sub(start); !errors.Is(err, context.Canceled) || took > 4*time.Second {
			t.Errorf("%s: ended after %v with %v", phase, took, err)
		}
	}
}

func TestConsumersFailureEndsTheRunWithItsCause(t *testing.T) {
	cause := errors.New("the queue was deleted")
	for _, settings := range []string{"", "rtt=1ms", "count=100000", "backlog=5", "start-at=2000-01-01T00:05:00Z"} {
		var start, end time.Time
		broker := &meddler{setup: func(*target.Setup) { start = time.Now() }, closed: func() { end = time.Now() }}
		broker.receive = func([]target.Delivery, target.Subscription) (int, error) { return 0, cause }
		_, err := tryOnFakeClock(t, "workload=simple consumers=20 rate=100 "+settings, broker.open, nil)
		if took := end.Sub(start); !errors.Is(err, cause) || took > 2*time.Second {
			t.Errorf("%q: ended after %v with %v", settings, took, err)
		}
	}
}

func TestLongDrainIsNotPolledFlatOut(t *testing.T) {
	polls := 0
	broker := &meddler{status: func(context.Context) error { polls++; return nil }}
	wantClean(t, onFakeClock(t, "workload=simple work=1s count=20", broker.open))
	if polls == 0 || polls > 400 {
		t.Errorf("the broker was asked %d times in 20 s", polls)
	}
}
