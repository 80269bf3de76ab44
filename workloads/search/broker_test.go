package search_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/mqbench/mqbench/workloads"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
	"github.com/mqbench/mqbench/workloads/search"
)

// A fakeBroker simulates the probes that a search asks of a real broker, with a round trip that the search does not know of.
type fakeBroker struct {
	workloads.Runner
	rtt time.Duration
	// spoil, if set, changes a probe's figures.
	spoil  func(*scenario.Scenario, *result.Run)
	probes int
}

func (b *fakeBroker) RunRepeat(ctx context.Context, s scenario.Scenario, repeat int) (*result.Run, error) {
	if s.Embedded() {
		return b.Runner.RunRepeat(ctx, s, repeat)
	}
	b.probes++
	s.URLs, s.Clock, s.RTT = nil, result.Virtual, s.RTT+b.rtt
	run, err := b.Runner.RunRepeat(ctx, s, repeat)
	if err == nil && b.spoil != nil {
		b.spoil(&s, run)
	}
	return run, err
}

const onBroker = "url: amqp://127.0.0.1\nworkload: simple\nwork: 5ms\n"

func TestTheBrokerDecides(t *testing.T) {
	tune, capacity := base(t, result.Tune, onBroker+"rtt: 20ms"), base(t, result.Capacity, onBroker+"prefetch: 1\nmax-p99: 100ms")
	for _, c := range []struct {
		rtt              time.Duration
		prefetch, probes int
		rate             float64
	}{
		{rtt: 0, prefetch: 5, rate: 200, probes: 12},
		{rtt: 15 * time.Millisecond, prefetch: 8, rate: 50, probes: 40},
	} {
		broker := &fakeBroker{rtt: c.rtt}
		prefetch, rate := findWith(t, broker, result.Tune, tune).Answer.Prefetch, findWith(t, broker, result.Capacity, capacity).Answer.Rate
		if prefetch != c.prefetch || rate > c.rate*1.01 || rate < 0.95*c.rate || broker.probes > c.probes {
			t.Errorf("got prefetch %d and rate %v in %d probes, want %+v", prefetch, rate, broker.probes, c)
		}
	}
}

func TestTuneIgnoresRatesThatCannotBeSustained(t *testing.T) {
	broker := &fakeBroker{rtt: 5 * time.Millisecond, spoil: func(s *scenario.Scenario, run *result.Run) {
		if s.Prefetch >= 10 {
			run.DeliverRate, run.RateDoubt = run.DeliverRate+3*float64(s.Prefetch), result.Unsteady
		}
	}}
	if answer := findWith(t, broker, result.Tune, base(t, result.Tune, onBroker+"rtt: 20ms")).Answer; answer.Prefetch != 6 {
		t.Errorf("got %+v, want prefetch 6", answer)
	}
}

// An interrupted runner makes only the first, short probes.
type interrupted struct{ workloads.Runner }

func (r *interrupted) RunRepeat(ctx context.Context, s scenario.Scenario, repeat int) (*result.Run, error) {
	if repeat > 0 {
		return nil, context.Canceled
	}
	return r.Runner.RunRepeat(ctx, s, repeat)
}

func TestScaleEndsWhenInterrupted(t *testing.T) {
	s := base(t, result.Scale, "{workload: simple, rate: 10, arrival: poisson, work: 'exp:100ms', max-p99: 2s}")
	if outcome, err := search.Scale(t.Context(), s, new(interrupted)); !errors.Is(err, context.Canceled) || outcome.Answer != nil {
		t.Errorf("got %+v and %v", outcome.Answer, err)
	}
}
