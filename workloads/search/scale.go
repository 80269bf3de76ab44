package search

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/job"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// headrooms are the shares of growth that Scale tells apart.
var headrooms = []float64{0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.75, 1, 2, 4, result.MaxHeadroom}

// Scale finds, in simulation, the fewest consumers with which each service meets its max-p99, and the prefetch
// that serves those best. A service without a target is left as it is, unless it falls behind.
func Scale(ctx context.Context, s scenario.Scenario, runner Runner) (Outcome, error) {
	r := &history{ctx: ctx, runner: runner}
	tb, err := r.open(s)
	if err == nil && s.Services == nil {
		tb, err = r.open(tb.byQueue())
	}
	if err != nil {
		return Outcome{}, err
	}
	for _, p := range tb.parts {
		if !p.idle() && p.unsustainable(today) {
			p.at = setting{p.likelyConsumers(), p.busy, 1} // which spares the others' runs its backlog
		}
	}
	answer := &result.Answer{Services: map[string]result.Sizing{}}
	tb.together(tb.parts, (*part).waits, func(p *part) {
		sizes := p.size()
		for nth, i := range p.members {
			answer.Services[tb.job.Services[i].Name] = sizes(nth)
		}
		p.done = true
	})
	out, err := tb.outcome(answer, "", 1)
	out.Services = tb.scenario(batch{factor: 1}, func(p *part) setting { return p.at }).Services
	return out, err
}

// byQueue returns the scenario with a service for each queue that has consumers and traffic.
func (tb *testbed) byQueue() scenario.Scenario {
	s := tb.base
	for _, queue := range tb.whole.queues {
		name := tb.whole.queueName(queue)
		s.Services = append(s.Services, scenario.NamedService{Name: name, Queue: name, Service: s.Service, MaxP99: s.Thresholds.MaxP99})
	}
	return s
}

// size searches a part, and returns what gives each member's answer.
func (p *part) size() func(nth int) result.Sizing {
	if p.idle() {
		return func(nth int) result.Sizing { return p.kept(nth, &trial{at: today}, result.NoTraffic) }
	}
	now := p.latest(today)
	targeted := p.anyMember(func(s *job.Service) bool { return s.MaxP99 > 0 })
	low, high := p.consumerRange()
	if !targeted {
		if now = p.settled(today); now.passes() {
			return func(nth int) result.Sizing { return p.kept(nth, now, result.NoTarget) }
		}
		// Without a target, no backlog is known to be harmless.
		low = min(high, least(low, low, high, func(n int) bool { return p.utilization(setting{n, p.prefetches()[0], 1}).peak < 1 }))
	}
	n := p.likelyConsumers()
	for sure := false; !sure; {
		n = least(n, low, high, func(n int) bool { return p.bestWith(n).passes() })
		sure = (n == low || !p.more(p.bestWith(n-1))) && (n > high || !p.more(p.bestWith(n)))
	}
	if n > high {
		return p.unmet(p.bestWith(high), now)
	}
	chosen := p.bestWith(n)
	p.at, now = chosen.at, p.latest(today)
	var fewer *trial
	if n > low {
		fewer = p.bestWith(n - 1)
	}
	headroom := p.headroom(chosen)
	return func(nth int) result.Sizing {
		s := p.sizing(nth, chosen, now)
		if s.Headroom = &headroom; fewer != nil {
			s.Fewer = p.summary(fewer, nth)
		}
		return s
	}
}

// settled tries a setting until no more effort is called for.
func (p *part) settled(at setting) *trial {
	tr := p.latest(at)
	for p.more(tr) {
		tr = p.latest(at)
	}
	return tr
}

func (p *part) sizing(nth int, chosen, now *trial) result.Sizing {
	s := &p.job.Services[p.members[nth]]
	return result.Sizing{Trial: *p.summary(chosen, nth), Queue: p.queueName(s.Queue), MaxP99: s.MaxP99, Today: *p.summary(now, nth)}
}

func (p *part) kept(nth int, now *trial, why result.Kept) result.Sizing {
	s := p.sizing(nth, now, now)
	s.Kept = why
	return s
}

// blocked returns the answer of a member that cannot meet its target.
func (p *part) blocked(nth int, nearest, now *trial, obstacle result.Obstacle) result.Sizing {
	s := p.sizing(nth, nearest, now)
	s.Nearest, s.Trial, s.Obstacle = new(s.Trial), result.Trial{}, obstacle
	return s
}

func (p *part) unmet(nearest, now *trial) func(int) result.Sizing {
	obstacle, key := p.obstacle(nearest), ""
	if obstacle == result.OutOfRange {
		obstacle = cmp.Or(p.serial(), obstacle)
	}
	if obstacle == result.SingleActive {
		if key = p.hotKey(); key != "" {
			obstacle = result.HotKey
		}
	}
	p.at = today
	return func(nth int) result.Sizing {
		s := p.blocked(nth, nearest, now, obstacle)
		s.Key = key
		return s
	}
}

// hotKey returns the routing key that a hash sends to a part's queue, if it makes up most of what comes there.
func (p *part) hotKey() string {
	layout, rates, all := p.job.Plan, map[string]float64{}, 0.0
	for _, i := range p.flows {
		f := &p.job.Flows[i]
		for n, share := range f.Shares {
			if message := f.First + uint32(n); slices.Contains(layout.Route(message), int32(p.queues[0])) {
				rate := share * f.Schedule.PeakRate()
				rates[layout.Messages[message].RoutingKey] += rate
				all += rate
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(rates)) {
		if 2*rates[key] > all && layout.Uses(core.ConsistentHash) {
			return key
		}
	}
	return ""
}

// consumerRange returns the counts worth trying. Where more consumers add nothing, they are as many as today.
func (p *part) consumerRange() (low, high int) {
	const ample = 16 // times what keeps up at the peak
	if p.serial() != "" {
		return p.consumers, p.consumers
	}
	for _, i := range p.members {
		low = max(low, len(p.job.Services[i].Work))
	}
	return low, clamp(ample*(p.likelyConsumers()+1), low, scenario.MaxConsumers/len(p.job.Services))
}

// likelyConsumers returns how many keep up at the peak, in theory.
func (p *part) likelyConsumers() int {
	if p.serial() != "" {
		return p.consumers
	}
	ample := setting{prefetch: slices.Max(p.prefetches()), factor: 1}
	return least(p.consumers, 1, scenario.MaxConsumers/len(p.job.Services)-1, func(n int) bool {
		ample.consumers = n
		return p.utilization(ample).peak < 1
	})
}

// prefetches returns those worth trying, the likeliest first. They lie around the one that just keeps a consumer busy:
// below it the round trip wastes time, and above it messages wait behind a slow one while another consumer is free.
func (p *part) prefetches() []int {
	lowest, busy := p.leastPrefetch(), float64(p.busy)
	for _, i := range p.members {
		lowest = max(lowest, p.job.Services[i].Concurrency)
	}
	shares := []float64{1, 0.5, 0.8, 1.5}
	switch {
	case !p.anyMember(func(s *job.Service) bool { return !s.AutoAck }):
		return []int{0}
	case p.anyMember(func(s *job.Service) bool { return s.RTT > 0 && s.LongestWork() == 0 }):
		// Only the prefetch bounds such a consumer's rate, and one can hold all that is under way.
		own, _ := p.rates(today)
		busy = max(busy, 2*max(own, p.job.UnderWay()/p.job.Slowest.Seconds())*p.theory.Cycle.Seconds()+10)
	case p.busy <= lowest:
		shares = shares[:1]
	case p.busy > 2*lowest || p.serial() != "":
		shares = append(shares, 3)
	}
	var all []int
	for _, share := range shares {
		if prefetch := clamp(int(share*busy), lowest, scenario.MaxPrefetch); !slices.Contains(all, prefetch) {
			all = append(all, prefetch)
		}
	}
	return all
}

// bestWith returns the latest trial of the best prefetch for some consumers. Prefetches are ranked by their
// first trials, which share one load, and a higher one must gain as much as Tune asks.
func (p *part) bestWith(consumers int) (best *trial) {
	faster := func(a, b *trial) bool {
		other := p.try(b.at, 0).wait()
		return (1+latencySlack)*p.try(a.at, 0).wait() < other || math.IsInf(other, 1)
	}
	rank := func(tr *trial) int { return min(tr.rank(), 3) } // what is ruled out for good is alike
	for _, prefetch := range slices.Sorted(slices.Values(p.prefetches())) {
		tr := p.latest(setting{consumers, prefetch, 1})
		if best == nil || rank(tr) < rank(best) || rank(tr) == rank(best) && faster(tr, best) {
			best = tr
		}
	}
	return best
}

// headroom returns about how far the traffic can grow before a typical run at a setting misses the target.
func (p *part) headroom(chosen *trial) float64 {
	effort := 0
	if p.job.Steady() && p.job.Random {
		effort = 1
	}
	full := 1/p.utilization(chosen.at).peak - 1
	guess, _ := slices.BinarySearch(headrooms, full*(1-chosen.used()))
	misses := least(guess, 0, len(headrooms)-1, func(i int) bool {
		at := chosen.at
		at.factor += headrooms[i]
		return p.try(at, effort).used() > 1
	})
	if misses == 0 {
		return 0
	}
	return headrooms[misses-1]
}
