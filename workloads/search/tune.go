package search

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/mqbench/mqbench/workloads/dist"
	"github.com/mqbench/mqbench/workloads/job"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
)

const (
	// throughputSlack is how far below the best throughput a prefetch may be.
	throughputSlack = 0.05
	// latencySlack is the same for p99, which is noisier.
	latencySlack = 0.10
)

// Tune finds the smallest prefetch within 5% of the best throughput. In an open loop it finds the smallest that holds the
// rate within 10% of the lowest p99. A prefetch that misses a threshold is never chosen. Each service gets one of its own.
func Tune(ctx context.Context, s scenario.Scenario, runner Runner) (Outcome, error) {
	tb, err := (&history{ctx: ctx, runner: runner}).open(s)
	if err != nil {
		return Outcome{}, err
	}
	return tb.outcome(tb.tune(), "prefetch", 1)
}

func (tb *testbed) tune() *result.Answer {
	tb.wall = wallPlan{samples: 1.2 * result.TailSamples, longer: 2}
	answer, hints := &result.Answer{}, &result.Answer{}
	if tb.base.Services != nil && !tb.job.OpenLoop {
		return tb.tuneFlatOut()
	}
	if simulation := tb.simulation(); simulation != nil {
		hints = simulation.tune()
	}
	if tb.base.Services == nil {
		p := tb.whole
		t := p.tune(hints.Prefetch)
		answer.Chosen, answer.Obstacle, p.at = p.summary(t.chosen, 0), t.obstacle, t.chosen.at
		if t.obstacle == "" {
			answer.Prefetch, answer.Best = t.chosen.at.prefetch, p.summary(t.best, 0)
			if t.below != nil {
				answer.Next = p.summary(t.below, 0)
			}
		}
		return answer
	}
	answer.Services = map[string]result.Sizing{}
	tb.together(tb.parts, (*part).waits, func(p *part) {
		t, now := tuning{}, &trial{at: today}
		if !p.idle() {
			now = p.try(today, 0)
		}
		why := p.untunable()
		if why == "" {
			t = p.tune(hints.Services[tb.job.Services[p.members[0]].Name].Prefetch)
			if p.at = t.chosen.at; tb.virtual() {
				now = p.try(today, t.chosen.effort)
			}
		}
		for nth, i := range p.members {
			answer.Services[tb.job.Services[i].Name] = p.tuned(nth, t, now, why)
		}
		p.done = true
	})
	return answer
}

func (p *part) untunable() result.Kept {
	switch {
	case p.idle():
		return result.NoTraffic
	case !p.anyMember(func(s *job.Service) bool { return !s.AutoAck && (s.TakesTime() || !p.virtual()) }):
		return result.NoEffect
	}
	return ""
}

func (p *part) tuned(nth int, t tuning, now *trial, why result.Kept) result.Sizing {
	switch {
	case why != "":
		return p.kept(nth, now, why)
	case t.obstacle != "":
		return p.blocked(nth, t.chosen, now, t.obstacle)
	}
	return p.sizing(nth, t.chosen, now)
}

// tuneFlatOut tunes the services of a closed loop. There the slowest would pace the rest, so each queue is loaded on its own.
func (tb *testbed) tuneFlatOut() *result.Answer {
	answer := &result.Answer{Services: map[string]result.Sizing{}}
	for _, p := range tb.parts {
		t, now, why, own := tuning{}, &trial{at: today}, p.untunable(), p
		if why == "" && tb.err == nil {
			alone, err := tb.open(p.alone())
			if err != nil {
				tb.err = err
				break
			}
			alone.wall, own = tb.wall, alone.parts[slices.Index(tb.parts, p)]
			t = own.tune(0)
			now, p.at = own.try(today, 0), t.chosen.at
		}
		for nth := 0; nth < len(p.members) && tb.err == nil; nth++ {
			answer.Services[tb.job.Services[p.members[nth]].Name] = own.tuned(nth, t, now, why)
		}
	}
	return answer
}

// alone returns the scenario with all traffic sent straight to a part's queue, and no time taken by any other service.
func (p *part) alone() scenario.Scenario {
	s := p.base.Clone()
	f := flowsOf(&s)[0]
	f.Exchange, f.RoutingKeys, f.Traffic = "", []string{p.queueName(p.queues[0])}, ""
	for i := range s.Services {
		if other := &s.Services[i]; !slices.Contains(p.members, i) {
			other.Work, other.RTT, other.ConsumerSteps = []dist.Dist[time.Duration]{{}}, 0, nil
		}
	}
	return s
}

// A tuning is the chosen prefetch, the best one, and the one just below the chosen. With an obstacle, chosen came nearest.
type tuning struct {
	chosen, best, below *trial
	obstacle            result.Obstacle
}

// tune searches again and again, on new loads and with more effort, until two searches agree on figures that are not doubted.
// It starts from a hint, unless that is 0.
func (p *part) tune(hint int) (t tuning) {
	var found []int
	doublings, start := 2, cmp.Or(hint, p.busy)
	if hint > 0 {
		doublings = 1
	}
	for effort := 0; ; effort++ {
		t = p.tuneOnce(start, cmp.Or(hint, p.busy), doublings, effort)
		prefetch := t.chosen.at.prefetch
		doubted := t.chosen.doubt() != "" || t.best.doubt() != "" && t.best.rate() < p.ceiling()
		if t.obstacle != "" {
			prefetch = 0
		}
		agrees := slices.ContainsFunc(found, func(earlier int) bool { return 20*max(earlier-prefetch, prefetch-earlier) <= prefetch })
		last := effort == p.mostEffort() || p.err != nil || t.chosen.readings == nil ||
			p.virtual() && p.job.Steady() && p.length(t.chosen.at, effort+1) == p.length(t.chosen.at, effort)
		// Thresholds are gates: only a sure ruling passes one.
		sure := t.chosen.ruling != result.Untold || t.chosen.final || !p.virtual()
		if last || !doubted && sure && (agrees || p.virtual() && !p.job.Random) {
			if doubted && t.obstacle == "" {
				t.obstacle = result.Undecided
			}
			return t
		}
		found = append(found, prefetch)
		if t.obstacle == "" {
			start, hint, doublings = t.best.at.prefetch, prefetch, 1
		}
	}
}

// ceiling returns the most that any prefetch can sustain in a closed loop on the wall clock, or +Inf.
// A short probe shows more only while the in-flight window fills.
func (p *part) ceiling() float64 {
	if p.virtual() || p.job.OpenLoop || !p.theory.Limited {
		return math.Inf(1)
	}
	most, _ := p.rates(setting{prefetch: scenario.MaxPrefetch, factor: 1})
	return most
}

// tuneOnce doubles the prefetch from start until it has gained nothing so many times, or halves it while that gains.
// Then it searches, from a guess, for the smallest that is near enough to the best.
func (p *part) tuneOnce(start, guess, doublings, effort int) tuning {
	at := func(prefetch int) *trial { return p.try(setting{prefetch: prefetch, factor: 1}, effort) }
	ceiling := p.ceiling()
	slack, merit := throughputSlack, func(tr *trial) float64 { return min(tr.rate(), ceiling) }
	if p.job.OpenLoop {
		const floor = float64(time.Microsecond) // a shorter wait is as good as none
		slack, merit = latencySlack, func(tr *trial) float64 { return 1 / (tr.wait() + floor) }
	}
	keepsUp := func(prefetch int) bool { return !p.unsustainable(setting{prefetch: prefetch, factor: 1}) }
	low := least(start, p.leastPrefetch(), scenario.MaxPrefetch, keepsUp)
	if low > scenario.MaxPrefetch {
		return tuning{chosen: at(start), best: at(start), obstacle: cmp.Or(p.serial(), result.TooFewConsumers)}
	}
	best := at(max(start, low))
	// better takes a trial as the best if it is, and reports whether it gains much.
	better := func(tr *trial) bool {
		if tr.passes() != best.passes() {
			if tr.passes() {
				best = tr
			}
			return tr.passes()
		}
		gains := merit(tr) > (1+slack/2)*merit(best) || p.job.OpenLoop && tr.rate() > (1+throughputSlack)*best.rate()
		if merit(tr) > merit(best) || gains {
			best = tr
		}
		return gains
	}
	first := best.at.prefetch
	for n, flat := first, 0; flat < doublings && n < scenario.MaxPrefetch && (1+slack/2)*best.rate() < ceiling; {
		if n, flat = min(2*n, scenario.MaxPrefetch), flat+1; better(at(n)) {
			flat = 0
		}
	}
	for n := first; n > low && (best.at.prefetch == n || !best.passes()); {
		n = max(n/2, low)
		better(at(n))
	}
	if !best.passes() {
		obstacle := p.obstacle(best)
		if best.shortfall == result.FallsBehind && p.virtual() {
			obstacle = result.TooFewConsumers
		}
		return tuning{chosen: best, best: best, obstacle: obstacle}
	}
	// Flat out, a threshold on latency may cut the throughput off between two doublings.
	if n, above := best.at.prefetch, min(2*best.at.prefetch, scenario.MaxPrefetch); !p.job.OpenLoop && !at(above).passes() {
		better(at(least(n+1, n+1, above, func(n int) bool { return !at(n).passes() }) - 1))
	}
	// Prefetches within a fortieth of each other are not told apart.
	grain := max(1, int(math.Floor(float64(min(guess, best.at.prefetch))/40)))
	prefetch := func(n int) int { return clamp(n*grain, low, best.at.prefetch) }
	n := least(guess/grain, low/grain, (best.at.prefetch+grain-1)/grain, func(n int) bool {
		tr := at(prefetch(n))
		return tr.passes() && merit(tr) >= (1-slack)*merit(best)
	})
	t := tuning{chosen: at(prefetch(n)), best: best}
	if below := min(prefetch(n-1), t.chosen.at.prefetch-1); below >= p.leastPrefetch() {
		t.below = at(below)
	}
	return t
}
