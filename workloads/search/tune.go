package search

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
)

const (
	// throughputSlack is how far below the best throughput a prefetch may be.
	throughputSlack = 0.05
	// latencySlack is the same for p99, which is noisier.
	latencySlack = 0.10
	// flatRungs is how many doublings in a row must gain nothing to end the ladder.
	flatRungs = 2
	// clearLead is how far the best prefetch must beat the chosen one for its own probes to matter.
	clearLead = 1.02
	// majority is how many probes settle a setting.
	majority = 3
)

// Tune finds the smallest prefetch within 5% of the best throughput. For an
// open-loop scenario it finds the smallest that holds the rate within 10% of the
// lowest p99. A prefetch that misses the scenario's thresholds is never chosen.
func Tune(ctx context.Context, s scenario.Scenario, probe Probe) (Outcome, error) {
	reject := func(run *result.Run) string { return shortfall(run, s.Thresholds) }
	t := tuner{log: newLog[int](probe, reject), scenario: s, slack: throughputSlack}
	if s.OpenLoop() {
		t.slack = latencySlack
	}
	for prefetch := t.next(); prefetch > 0 && t.probes < maxProbes; prefetch = t.next() {
		s.Prefetch = prefetch
		if _, err := t.try(ctx, prefetch, s); err != nil {
			return t.outcome(nil), err
		}
	}
	return t.outcome(t.answer()), nil
}

type tuner struct {
	*log[int]
	scenario scenario.Scenario
	slack    float64
}

// score is higher for a better prefetch, and 0 for one that misses the target.
func (t *tuner) score(prefetch int) float64 {
	return t.median(prefetch, func(run *result.Run) float64 {
		switch {
		case run.Rejected != "":
			return 0
		case t.scenario.OpenLoop():
			return 1 / max(p99(run), 1)
		}
		return run.DeliverRate
	})
}

// standing returns the best prefetch, the smallest near enough to it, and the
// one tried just below that. Each is 0 if there is none.
func (t *tuner) standing() (best, chosen, below int) {
	tried := t.tried()
	best = slices.MaxFunc(tried, func(a, b int) int { return cmp.Compare(t.score(a), t.score(b)) })
	if t.score(best) == 0 {
		return 0, 0, 0
	}
	i := slices.IndexFunc(tried, func(prefetch int) bool { return t.score(prefetch) >= (1-t.slack)*t.score(best) })
	if i > 0 {
		below = tried[i-1]
	}
	return best, tried[i], below
}

// next returns the prefetch to probe, or 0 when the search is over.
func (t *tuner) next() int {
	if rung := t.nextRung(); rung > 0 {
		return rung
	}
	best, chosen, below := t.standing()
	if chosen == 0 {
		// One bad probe must not hide the only prefetch that would do.
		return t.unsettled(t.fastest(), t.scenario.AckEvery)
	}
	if below > 0 && chosen-below > max(1, chosen/20) {
		return (below + chosen) / 2
	}
	if t.score(best) > clearLead*t.score(chosen) && len(t.runs[best]) < majority {
		return best
	}
	return t.unsettled(chosen, below)
}

// nextRung returns the next prefetch of the doubling ladder, or 0 once doubling has stopped helping.
func (t *tuner) nextRung() int {
	var bestRate, bestScore float64
	for rung, flat := t.scenario.AckEvery, 0; flat < flatRungs; rung = min(2*rung, scenario.MaxPrefetch) {
		if t.runs[rung] == nil {
			return rung
		}
		rate, score := t.median(rung, deliverRate), t.score(rung)
		flat++
		if rate > bestRate*(1+throughputSlack) || score > bestScore*(1+t.slack) {
			flat, bestRate, bestScore = 0, max(bestRate, rate), max(bestScore, score)
		}
		if rung == scenario.MaxPrefetch {
			break
		}
	}
	return 0
}

func (t *tuner) unsettled(prefetches ...int) int {
	for _, prefetch := range prefetches {
		if prefetch > 0 && len(t.runs[prefetch]) < majority {
			return prefetch
		}
	}
	return 0
}

func (t *tuner) fastest() int {
	return slices.MaxFunc(t.tried(), func(a, b int) int { return cmp.Compare(t.median(a, deliverRate), t.median(b, deliverRate)) })
}

func (t *tuner) answer() *result.Answer {
	best, chosen, below := t.standing()
	if chosen == 0 {
		fastest, tried := t.fastest(), t.tried()
		return &result.Answer{Summary: fmt.Sprintf("No prefetch from %d to %d meets the target (%s). The most delivered was %s, at prefetch %d, with a p99 of %s.",
			tried[0], tried[len(tried)-1], targetOf(t.scenario), units.Rate(t.median(fastest, deliverRate)), fastest, t.p99At(fastest))}
	}
	rate, latency := t.median(chosen, deliverRate), t.p99At(chosen)
	summary := fmt.Sprintf("Use prefetch %d: it is the smallest within 5%% of the best throughput, with %s against %s, and a p99 of %s.",
		chosen, units.Rate(rate), units.Rate(t.median(best, deliverRate)), latency)
	if t.scenario.OpenLoop() {
		summary = fmt.Sprintf("Use prefetch %d: it is the smallest that holds the rate within 10%% of the lowest p99, with %s against %s.",
			chosen, latency, t.p99At(best))
	}
	return &result.Answer{Prefetch: chosen, Summary: summary + t.certainty(chosen, below) + t.theory()}
}

// certainty says how well the probes at the answer agree.
func (t *tuner) certainty(chosen, below int) string {
	figure, format := deliverRate, units.Rate
	if t.scenario.OpenLoop() {
		figure, format = p99, units.Nanoseconds
	}
	low, high := math.Inf(1), 0.0
	for i := range t.runs[chosen] {
		low, high = min(low, figure(&t.runs[chosen][i])), max(high, figure(&t.runs[chosen][i]))
	}
	sentence := fmt.Sprintf(" Its %s ranged from %s to %s", units.Plural(len(t.runs[chosen]), "probe", "probes"), format(low), format(high))
	switch {
	case t.probes >= maxProbes || high-low > t.slack*high:
		return sentence + ", which is too noisy to tell it from its neighbours: a longer --duration would help."
	case below > 0:
		return sentence + fmt.Sprintf(", and prefetch %d fell short.", below)
	}
	return sentence + "."
}

// theory says what prefetch keeps the fastest consumer busy over the round trip.
func (t *tuner) theory() string {
	s := &t.scenario
	work := s.LongestWork()
	for _, speed := range s.Work {
		work = min(work, time.Duration(speed.Mean()))
	}
	if s.RTT == 0 || work == 0 {
		return ""
	}
	return fmt.Sprintf(" Queuing theory says that a consumer is never idle from prefetch %d: the round trip over the work, plus what one acknowledgement covers.",
		int((s.RTT+work-1)/work)+s.AckEvery)
}
