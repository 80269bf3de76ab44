package search

import (
	"math"
	"slices"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/job"
	"github.com/mqbench/mqbench/workloads/plan"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// A setting is what a search varies. Consumers and prefetch are those of a part's
// largest service, and 0 leaves them as they are. The factor multiplies every flow's rate.
type setting struct {
	consumers, prefetch int
	factor              float64
}

var today = setting{factor: 1}

// A part is searched on its own: the services of one queue, which change in proportion, or else the whole run.
type part struct {
	*testbed
	queues  []int
	members []int // into the job's services
	flows   []int // that can reach it
	// feeders are the other parts whose dead letters can reach it.
	feeders []*part
	// consumers and busy are the most that a member has, and needs as its prefetch never to be idle.
	consumers, busy int
	// hold is the longest that copies may wait in a holding queue before they load it.
	hold time.Duration

	// at is its setting in the runs of other parts, and in the end its answer.
	at     setting
	done   bool
	trials map[setting][]*trial // by effort
	submit func(*request)
}

// split makes the testbed's parts.
func (tb *testbed) split() {
	j := tb.job
	tb.whole = &part{}
	ofQueue := map[int]*part{}
	for queue, members := range j.ServicesOf {
		if members != nil && tb.theory.Queues[queue].Offered > 0 {
			tb.whole.queues, tb.whole.members = append(tb.whole.queues, queue), append(tb.whole.members, members...)
		}
		if members != nil && tb.base.Services != nil {
			ofQueue[queue] = &part{queues: []int{queue}, members: members}
			tb.parts = append(tb.parts, ofQueue[queue])
		}
	}
	for i, f := range j.Flows {
		tb.whole.flows = append(tb.whole.flows, i)
		var fed []int
		for _, lane := range f.Lanes {
			fed = append(fed, int(lane.Queue))
		}
		for queue := range reach(j.Plan, fed) {
			if p := ofQueue[queue]; p != nil {
				p.flows = append(p.flows, i)
			}
		}
	}
	for _, from := range tb.parts {
		for queue := range reach(j.Plan, from.queues) {
			if p := ofQueue[queue]; p != nil && p != from {
				p.feeders = append(p.feeders, from)
			}
		}
	}
	held := reach(j.Plan, j.Plan.Holding())
	for _, p := range append([]*part{tb.whole}, tb.parts...) {
		if j.Plan.Delaying() || slices.ContainsFunc(p.queues, func(queue int) bool { return held[queue] }) {
			p.hold = j.Hold
		}
		p.testbed, p.at, p.trials, p.consumers, p.busy = tb, today, map[setting][]*trial{}, 1, 1
		p.submit = func(req *request) { tb.serve(req.batch, map[*part]*request{p: req}) }
		for _, i := range p.members {
			p.consumers, p.busy = max(p.consumers, j.Services[i].Consumers), max(p.busy, busyPrefetch(j.Services[i]))
		}
	}
}

// reach returns some queues, and all that their dead letters can come to.
func reach(p *plan.Plan, queues []int) map[int]bool {
	seen := map[int]bool{}
	for next := slices.Clone(queues); len(next) > 0; next = next[1:] {
		if !seen[next[0]] {
			seen[next[0]] = true
			for _, onward := range p.Queues[next[0]].Onward {
				next = append(next, int(onward))
			}
		}
	}
	return seen
}

// waits reports whether a part that feeds p is still being searched. Of two that feed each other, the first queue goes first.
func (p *part) waits() bool {
	return slices.ContainsFunc(p.feeders, func(f *part) bool {
		return !f.done && (f.queues[0] < p.queues[0] || !slices.Contains(f.feeders, p))
	})
}

// busyPrefetch returns the least prefetch with which, in theory, no consumer of a service is idle. Without work there is none, and it is 1.
func busyPrefetch(s job.Service) (busy int) {
	for n, work := range s.Work {
		s.Window = 0
		if most := s.ConsumerRate(n); work.Max() > 0 {
			busy = max(busy, least(1, s.AckEvery, scenario.MaxPrefetch-1, func(window int) bool {
				s.Window = window
				return s.ConsumerRate(n) >= most*(1-1e-9)
			}))
		}
	}
	return max(busy, s.AckEvery)
}

// service returns a member at a setting.
func (p *part) service(index int, at setting) *job.Service {
	s := p.job.Services[index]
	share := func(count, of, all int) int { return max(1, int(math.Round(float64(count)*float64(of)/float64(all)))) }
	if at.prefetch > 0 && !s.AutoAck {
		if s.Prefetch = at.prefetch; p != p.whole && len(p.members) > 1 {
			s.Prefetch = max(s.AckEvery, share(at.prefetch, busyPrefetch(s), p.busy))
		}
		s.Window = p.job.Plan.Queues[s.Queue].Prefetch(s.Prefetch, false)
	}
	if at.consumers > 0 {
		s.Consumers, s.ConsumerSteps = max(len(s.Work), share(at.consumers, s.Consumers, p.consumers)), slices.Clone(s.ConsumerSteps)
		for i, step := range s.ConsumerSteps {
			if step.Consumers > 0 {
				s.ConsumerSteps[i].Consumers = share(s.Consumers, step.Consumers, p.job.Services[index].Consumers)
			}
		}
	}
	return &s
}

// apply gives a scenario a part's consumers and prefetch.
func (p *part) apply(s *scenario.Scenario, at setting) {
	switch {
	case p != p.whole:
		for _, i := range p.members {
			s.Services[i].Service = p.service(i, at).Service
		}
	case at.prefetch > 0:
		s.Prefetch = at.prefetch
	}
}

// anyMember reports whether a test holds for some member.
func (p *part) anyMember(test func(*job.Service) bool) bool {
	return slices.ContainsFunc(p.members, func(i int) bool { return test(&p.job.Services[i]) })
}

func (p *part) capacity(queue int, at setting) float64 {
	return p.job.CapacityWith(queue, p.job.Duration, func(i int) *job.Service { return p.service(i, at) })
}

// A utilization is what theory expects of a part's fullest queue: the rate of attempts over
// what its consumers can take, in the mean and in the busiest step.
type utilization struct {
	mean, peak float64
	queue      int
}

func (p *part) utilization(at setting) (most utilization) {
	for _, queue := range p.queues {
		q, capacity := p.theory.Queues[queue], p.capacity(queue, at)
		if mean := at.factor * q.Offered / capacity; p.job.OpenLoop && mean > most.mean {
			most = utilization{mean, mean, queue}
			if !math.IsInf(q.Capacity, 1) {
				most.peak = at.factor * q.PeakLoad * q.Capacity / capacity
			}
		}
	}
	return most
}

// unsustainable reports whether theory says that a part falls behind. Where chance plays a part, it does so at full load too.
func (p *part) unsustainable(at setting) bool {
	const rounding = 1e-9
	load := p.utilization(at).mean
	return load > 1+rounding || p.job.Random && load > 1-rounding
}

// rates returns how many attempts a second a part's consumers make at a setting, and how many all the consumers in its probes do.
func (p *part) rates(at setting) (own, all float64) {
	pace := math.Inf(1)
	for _, queue := range p.queues {
		own += p.theory.Queues[queue].Offered
		pace = min(pace, p.capacity(queue, at)/p.theory.Queues[queue].Offered)
	}
	if !p.job.OpenLoop {
		return own * pace, own * pace
	}
	for _, flow := range p.flows {
		all += p.job.Flows[flow].AttemptRate()
	}
	return own * at.factor, all * at.factor
}

func (p *part) idle() bool { return p.theory.Queues[p.queues[0]].Offered == 0 }

// leastPrefetch returns what one acknowledgement covers.
func (p *part) leastPrefetch() (lowest int) {
	for _, i := range p.members {
		lowest = max(lowest, p.job.Services[i].AckEvery)
	}
	return lowest
}

func (p *part) queueName(queue int) string { return p.job.Plan.Topology.Queues[queue].Name }

// obstacle says why a part misses its target, given the trial that came nearest.
func (p *part) obstacle(nearest *trial) result.Obstacle {
	passes := func(s *job.Service, wait time.Duration) bool {
		limit := s.MaxP99
		if p == p.whole {
			limit = p.base.Thresholds.MaxP99
		}
		return limit > 0 && wait > limit
	}
	late := nearest.shortfall == result.TooLate
	switch {
	case nearest.shortfall == result.Doubted:
		return result.Undecided
	case p.anyMember(func(s *job.Service) bool { return passes(s, s.RTT/2) }):
		return result.RoundTrip
	case late && p.anyMember(func(s *job.Service) bool {
		return slices.ContainsFunc(s.ConsumerSteps, func(step scenario.ConsumerStep) bool {
			return step.Consumers == 0 && passes(s, step.Duration)
		})
	}):
		return result.NoConsumers
	case late && p.anyMember(func(s *job.Service) bool { return passes(s, p.heldFor(s.Queue)) }):
		return result.Held
	}
	return result.OutOfRange
}

// heldFor returns the longest that the topology may hold a message back on its way to a queue.
func (p *part) heldFor(queue int) time.Duration {
	layout := p.job.Plan
	for _, holding := range layout.Holding() {
		if layout.Queues[holding].Fed && reach(layout, []int{holding})[queue] || layout.Delaying() {
			return layout.Hold(result.MaxLatency)
		}
	}
	return 0
}

// serial reports why more consumers add nothing to a part's queue, if they do not.
func (p *part) serial() result.Obstacle {
	switch q := &p.job.Plan.Queues[p.queues[0]]; {
	case len(p.queues) > 1:
	case q.SingleActive:
		return result.SingleActive
	case q.Type == core.Stream:
		return result.Stream
	}
	return ""
}
