package search

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
)

func base(t *testing.T, searched, settings string) scenario.Scenario {
	t.Helper()
	values, err := scenario.Parse(strings.Fields("workload=simple " + settings)...)
	if err != nil {
		t.Fatal(err)
	}
	s, err := Base(values, searched)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// model is a consumer as queuing theory has it. Its probe number noisy, counted
// from 1, gets a capacity that is off by a factor.
func model(noisy int, factor float64) Probe {
	probes := 0
	return func(_ context.Context, s scenario.Scenario) (*result.Run, error) {
		work := s.LongestWork()
		capacity := min(1/work.Seconds(), float64(s.Prefetch)/(s.RTT+work).Seconds())
		if probes++; probes == noisy {
			capacity *= factor
		}
		run := &result.Run{Params: s.Params(), Measured: s.Duration.Seconds(), PublishRate: capacity, DeliverRate: capacity, Fairness: result.Fairness{Busy: 1}}
		run.Latency = result.Latency{Count: 1, P99: 2 * time.Duration(s.Prefetch) * work}
		if s.OpenLoop() {
			run.Load = &result.Load{Offered: s.Rate, Overloaded: s.Rate > 1.01*capacity, BacklogGrowth: max(0, s.Rate-capacity)}
			run.PublishRate, run.DeliverRate = s.Rate, min(s.Rate, capacity)
			run.Latency.P99 = s.RTT/2 + time.Duration(float64(work)/max(0.001, 1-s.Rate/capacity))
		}
		return run, nil
	}
}

// despiteNoise runs a search clean, and then with each of its probes in turn too slow or too fast.
func despiteNoise(t *testing.T, search func(Probe) (Outcome, error), right func(*result.Answer) bool) {
	t.Helper()
	for noisy := range 30 {
		for _, factor := range []float64{0.5, 0.9, 1.2} {
			outcome, err := search(model(noisy, factor))
			if err != nil || !right(outcome.Answer) || len(outcome.Runs) > 30 {
				t.Errorf("probe %d off by %v: %+v after %d probes (%v)", noisy, factor, outcome.Answer, len(outcome.Runs), err)
			}
		}
	}
}

func TestTuneFindsTheKneeDespiteOneNoisyProbe(t *testing.T) {
	s := base(t, "prefetch", "rtt=100ms work=4ms")
	despiteNoise(t, func(p Probe) (Outcome, error) { return Tune(t.Context(), s, p) }, func(a *result.Answer) bool { return a.Prefetch == 25 })
}

func TestTuneAtARateFindsALowLatency(t *testing.T) {
	s := base(t, "prefetch", "rtt=100ms work=4ms rate=200")
	despiteNoise(t, func(p Probe) (Outcome, error) { return Tune(t.Context(), s, p) },
		func(a *result.Answer) bool { return a.Prefetch >= 24 && a.Prefetch <= 26 })
}

func TestTuneStartsAtWhatOneAckCovers(t *testing.T) {
	outcome, _ := Tune(t.Context(), base(t, "prefetch", "work=1ms ack-every=500"), model(0, 1))
	if outcome.Answer.Prefetch != 500 {
		t.Errorf("got %+v", outcome.Answer)
	}
}

func TestCapacityFindsTheLimitDespiteOneNoisyProbe(t *testing.T) {
	for target, limit := range map[string]float64{"50ms": 980, "2ms": 500} {
		s := base(t, "rate", "work=1ms max-p99="+target)
		despiteNoise(t, func(p Probe) (Outcome, error) { return Capacity(t.Context(), s, p) },
			func(a *result.Answer) bool { return a.Rate <= limit && a.Rate >= 0.95*limit })
	}
}

func TestSearchesSayWhenNothingMeetsTheTarget(t *testing.T) {
	tuned, _ := Tune(t.Context(), base(t, "prefetch", "work=4ms rate=1000"), model(0, 1))
	climbed, _ := Capacity(t.Context(), base(t, "rate", "work=1ms max-p99=1us"), model(0, 1))
	for _, outcome := range []Outcome{tuned, climbed} {
		if a := outcome.Answer; a.Prefetch != 0 || a.Rate != 0 || !strings.HasPrefix(a.Summary, "No ") || len(outcome.Runs) > 15 {
			t.Errorf("got %+v after %d probes", a, len(outcome.Runs))
		}
	}
}

func TestSearchCutShortKeepsItsProbesAndGivesNoAnswer(t *testing.T) {
	probes, inner := 0, model(0, 1)
	outcome, err := Tune(t.Context(), base(t, "prefetch", "rtt=100ms work=4ms"), func(ctx context.Context, s scenario.Scenario) (*result.Run, error) {
		if probes++; probes > 3 {
			return nil, context.Canceled
		}
		return inner(ctx, s)
	})
	if !errors.Is(err, context.Canceled) || len(outcome.Runs) != 3 || outcome.Answer != nil {
		t.Errorf("got %d runs, %+v, %v", len(outcome.Runs), outcome.Answer, err)
	}
}

func TestCapacityRejectsARateWhoseBacklogCreepsUp(t *testing.T) {
	outcome, _ := Capacity(t.Context(), base(t, "rate", "work=1ms max-p99=10s"), model(0, 1))
	if rate := outcome.Answer.Rate; rate > 1000 || rate < 950 {
		t.Errorf("got %+v for a consumer that takes 1,000 a second", outcome.Answer)
	}
}

func TestCapacityMayBeTheLowestRateTried(t *testing.T) {
	// Ten messages in three seconds is a rate that rounds down.
	outcome, _ := Capacity(t.Context(), base(t, "rate", "work=298ms duration=3s max-p99=1h"), model(0, 1))
	if outcome.Answer.Rate != 3.33 {
		t.Errorf("got %+v", outcome.Answer)
	}
}

func TestSearchesSayWhatRuledAProbeOut(t *testing.T) {
	tuned, _ := Tune(t.Context(), base(t, "prefetch", "work=4ms max-p99=1ms min-fairness=0.99"), model(0, 1))
	if summary := tuned.Answer.Summary; !strings.Contains(summary, "p99 of at most 1") || !strings.Contains(summary, "0.99") || tuned.Runs[0].Rejected != "p99 too high" {
		t.Errorf("got %q, and %q for the first probe", summary, tuned.Runs[0].Rejected)
	}
	climbed, _ := Capacity(t.Context(), base(t, "rate", "work=1ms max-p99=10s"), model(0, 1))
	if summary := climbed.Answer.Summary; !strings.Contains(summary, "(backlog grew)") && !strings.Contains(summary, "(overloaded)") {
		t.Errorf("got %q", summary)
	}
}

func TestAnswerKeepsTheMarkOfALowerBound(t *testing.T) {
	inner := model(0, 1)
	outcome, _ := Tune(t.Context(), base(t, "prefetch", "work=4ms rate=1000"), func(ctx context.Context, s scenario.Scenario) (*result.Run, error) {
		run, err := inner(ctx, s)
		run.Latency.Unfinished = 1
		return run, err
	})
	if summary := outcome.Answer.Summary; !strings.Contains(summary, "p99 of ≥") {
		t.Errorf("got %q", summary)
	}
}
