package search

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
)

const (
	// rateStep is the ratio of two neighbouring rates on the grid that Capacity searches.
	rateStep = 1.015
	// bracket is how many steps above the answer a rate must fail, at most.
	bracket = 3
	// On the wall clock, a rate below lowestWallRate takes minutes to give a p99. With a --duration, the lowest sends fewestMessages in it.
	lowestWallRate, fewestMessages = 40, 10
	// simulatedRange is how many times lower than its ceiling a simulated rate may be.
	simulatedRange = 10_000
)

// Capacity finds the highest rate, or the greatest factor on the rates of all flows, at which every threshold
// is met and no backlog grows. The answer is within 5% of one that surely fails, unless its Next says otherwise.
func Capacity(ctx context.Context, s scenario.Scenario, runner Runner) (Outcome, error) {
	flatOut, relative := s, s.OpenLoop()
	if s = s.Clone(); !relative {
		flowsOf(&s)[0].Rate = 1
	}
	tb, err := (&history{ctx: ctx, runner: runner}).open(s)
	if err != nil {
		return Outcome{}, err
	}
	guess := 1.0
	if simulation := tb.simulation(); simulation != nil {
		guess = simulation.grid().capacity(0).Factor
	} else if tb.theory.Limited {
		guess = 0
	} else if !relative && !tb.virtual() {
		// A closed loop shows roughly where the ceiling is.
		flatOut.Clock, flatOut.Duration = tb.base.Clock, cmp.Or(flatOut.Duration, time.Second)
		for _, run := range slices.Concat(tb.run(batch{to: 1}, flatOut)...) {
			tb.keep(probe{run: run})
			guess = run.PublishRate
		}
	}
	answer := tb.grid().capacity(guess)
	factor := tb.whole.at.factor
	if !relative {
		answer.Factor = 0
	}
	return tb.outcome(answer, "rate", factor)
}

// A grid is the rates that Capacity may try, as factors on the scenario's own. Step 0 is the highest, and each next is one step lower.
type grid struct {
	*testbed
	judged []*part
	// rate is that of all flows at a factor of 1, and top is the factor of step 0.
	rate, top float64
	lowest    int
	// worst has the worst trial among the parts, for each step that was judged.
	worst map[int]*trial
}

func (tb *testbed) grid() *grid {
	tb.wall = wallPlan{samples: 0.4 * result.TailSamples, longer: 4}
	g := &grid{testbed: tb, judged: slices.DeleteFunc(slices.Clone(tb.parts), (*part).idle), worst: map[int]*trial{}}
	limits := tb.base.Thresholds
	looser := func(s scenario.NamedService) bool { return s.MaxP99 == 0 || s.MaxP99 > limits.MaxP99 }
	if len(g.judged) == 0 || limits.MinFairness > 0 || limits.MaxP99 > 0 && slices.ContainsFunc(tb.base.Services, looser) {
		g.judged = append(g.judged, tb.whole)
	}
	messages, _ := tb.job.Offered(tb.job.Duration)
	g.rate = messages / tb.job.Duration.Seconds()
	// The ceiling itself has no room for the least delay, so the grid starts half a step below it.
	g.top = min(1/tb.whole.utilization(today).mean/math.Sqrt(rateStep), scenario.MaxRate/g.rate)
	bottom := min(g.top, 1) / simulatedRange
	if tb.theory.Limited {
		bottom = g.top / simulatedRange
	}
	if !tb.virtual() && tb.job.Steady() {
		if bottom = lowestWallRate / g.rate; tb.base.Duration > 0 {
			bottom = fewestMessages / tb.base.Duration.Seconds() / g.rate
		}
		if tb.theory.Limited {
			bottom = min(bottom, g.top/4)
		}
	}
	g.lowest = max(g.step(bottom), 0)
	return g
}

func (g *grid) step(factor float64) int {
	return ceil(math.Log(g.top/factor)/math.Log(rateStep) - 0.3)
}

// factor returns that of a step, rounded for the user who writes it down.
func (g *grid) factor(step int) float64 {
	return significant(g.top/math.Pow(rateStep, float64(step)), 3)
}

// judge returns the worst trial of a step, at some effort.
func (g *grid) judge(step, effort int) *trial {
	if tr, known := g.worst[step]; known && (!tr.open() || tr.effort >= effort) {
		return tr
	}
	at := setting{factor: g.factor(step)}
	if step < 0 && !g.whole.unsustainable(at) {
		return &trial{part: g.whole, at: at, shortfall: result.Doubted, ruling: result.Missed, final: true}
	}
	var trials []*trial
	asked := g.judged
	if g.whole.unsustainable(at) {
		asked = []*part{g.whole}
	}
	g.together(asked, nil, func(p *part) { trials = append(trials, p.tryUnlessSure(at, effort)) })
	worst := *slices.MaxFunc(trials, func(a, b *trial) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.used(), b.used()))
	})
	worst.at, g.worst[step] = at, &worst
	return &worst
}

// tryUnlessSure does not probe a part again once it is sure, at this rate or at a higher one that it meets.
func (p *part) tryUnlessSure(at setting, effort int) *trial {
	var met *trial
	for tried, trials := range p.trials {
		tr := trials[len(trials)-1]
		switch {
		case tried == at && !tr.open():
			return tr
		case tried.factor > at.factor && tr.ruling == result.Met && p.virtual() && (met == nil || tried.factor < met.at.factor):
			met = tr
		}
	}
	if met != nil {
		return met
	}
	return p.try(at, effort)
}

// highest returns the trial of the highest step that surely holds, and the nearest above that does not.
// Both are of the lowest step if none holds.
func (g *grid) highest(n int) (chosen, next *trial) {
	// Near its limit, a steady random load takes long runs to judge, so one run and the trend must serve for several.
	costly := g.virtual() && g.job.Steady() && g.job.Random
	for effort := 0; ; effort++ {
		passes := func(step int) bool { return g.judge(step, effort).passes() }
		holds := func(step int) bool { return g.judge(step, effort).ruling == result.Met }
		fails := func(step int) bool { return !passes(step) && !g.judge(step, effort).open() }
		extrapolated := false
		for moves := 0; costly && effort >= 2 && n <= g.lowest && moves < bracket; moves++ {
			c := g.crossing(n, effort)
			if extrapolated = c.part != nil; !extrapolated {
				break
			}
			if at := (setting{factor: g.factor(n - bracket)}); holds(n) && c.high <= at.factor {
				return g.judge(n, effort), &trial{part: c.part, at: at, shortfall: result.TooLate}
			}
			from := n
			if n = clamp(g.step(c.likely)+1, bracket-1, g.lowest); n == from || c.high > c.low*math.Pow(rateStep, bracket-0.5) {
				break
			}
		}
		if !extrapolated {
			n = least(n, 0, g.lowest, passes)
		}
		last := effort == g.mostEffort()
		if last {
			n = least(n, 0, g.lowest, holds)
		}
		switch {
		case extrapolated && !last:
		case n > g.lowest:
			if last || fails(g.lowest) {
				return g.judge(g.lowest, effort), g.judge(g.lowest, effort)
			}
		case holds(n) && g.judge(n-1, effort).ruling != result.Missed && fails(n-2):
			return g.judge(n, effort), g.judge(n-2, effort) // one step may lie too near the limit ever to be told from it
		case last || holds(n) && fails(n-1):
			return g.judge(n, effort), g.judge(n-1, effort)
		}
	}
}

// A crossing is the factor at which a part's p99 reaches its limit, with its interval.
type crossing struct {
	part              *part
	low, likely, high float64
}

// crossing returns the first among the parts, as seen from a step. It has no part if the p99s show no trend.
func (g *grid) crossing(step, effort int) (first crossing) {
	var all []crossing
	g.together(g.judged, nil, func(p *part) {
		tr := p.tryUnlessSure(setting{factor: g.factor(step)}, effort)
		if c := p.crossing(tr); c.part != nil || tr.ruling != result.Met {
			all = append(all, c)
		}
	})
	if all == nil {
		return first
	}
	return slices.MinFunc(all, func(a, b crossing) int { return cmp.Compare(a.likely, b.likely) })
}

// crossing extrapolates from a trial. A wait is about linear in load/(1-load), and two shorter runs of one seed give the slope.
func (p *part) crossing(tr *trial) crossing {
	const baseline = 0.9 // the factor of the lower run, over the trial's
	load, effort := p.utilization(tr.at).mean, max(tr.effort-2, 1)
	odds := func(load float64) float64 { return load / (1 - load) }
	rise := p.try(tr.at, effort).used() - p.try(setting{factor: significant(baseline*tr.at.factor, 3)}, effort).used()
	slope := rise / (odds(load) - odds(baseline*load))
	if !(slope > 0) || math.IsInf(slope+tr.used(), 1) {
		return crossing{}
	}
	factor := func(used float64) float64 {
		x := clamp(odds(load)+(1-used)/slope, odds(load)/2, 4*odds(load))
		return tr.at.factor / load * x / (1 + x)
	}
	r := tr.readings[0]
	if r.doubt != "" {
		return crossing{p, 0, factor(r.used), math.Inf(1)}
	}
	return crossing{p, factor(r.high), factor(r.used), factor(r.low)}
}

// capacity finds the capacity, starting at a factor, or where theory suggests if that is 0.
func (g *grid) capacity(guess float64) *result.Answer {
	chosen, next := g.highest(g.step(min(cmp.Or(guess, 1/g.whole.utilization(today).peak), g.top)))
	atRate := func(tr *trial) *result.Trial {
		t := tr.part.summary(tr, 0)
		t.Consumers, t.Prefetch, t.Rate = 0, 0, significant(tr.at.factor*g.rate, 6)
		return t
	}
	answer := &result.Answer{Chosen: atRate(chosen)}
	g.whole.at = chosen.at
	switch {
	case chosen == next:
		answer.Obstacle = chosen.part.obstacle(chosen)
	case next.at.factor > g.top && next.shortfall == result.Doubted:
		answer.Obstacle = result.Unbounded
		return answer
	default:
		answer.Factor, answer.Rate, answer.Next = chosen.at.factor, answer.Chosen.Rate, atRate(next)
	}
	answer.Queue, answer.Limit = next.weakest()
	return answer
}

// weakest returns the queue that gives way, or else what did.
func (tr *trial) weakest() (queue string, limit result.Limit) {
	if tr.readings == nil {
		return tr.part.queueName(tr.part.utilization(tr.at).queue), ""
	}
	r := slices.MaxFunc(tr.readings, func(a, b reading) int { return cmp.Compare(a.used, b.used) })
	switch {
	case r.limit == result.LimitBroker || r.limit == result.LimitGenerator:
		return "", r.limit
	case !tr.part.job.Timed:
		return "", ""
	}
	return r.queue, ""
}
