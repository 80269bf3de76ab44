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
	// bracket is how many steps above the answer one must surely fail.
	bracket = 3
	// fewestMessages is how many the lowest rate sends in a first probe on the wall clock.
	fewestMessages = 10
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
		for _, run := range tb.run(flatOut, batch{to: 1}) {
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
		bottom = fewestMessages / cmp.Or(tb.base.Duration, 10*time.Second).Seconds() / g.rate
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
	g.worst[step] = slices.MaxFunc(trials, func(a, b *trial) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.used(), b.used()))
	})
	return g.worst[step]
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

// highest returns the highest step that surely holds, or one below the lowest, and the effort that it took to know.
func (g *grid) highest(n int) (step, effort int) {
	passes := func(step int) bool { return g.judge(step, effort).passes() }
	holds := func(step int) bool { return g.judge(step, effort).ruling == result.Met }
	fails := func(step int) bool { return !passes(step) && !g.judge(step, effort).open() }
	// Near the limit, a steady random load takes ever longer runs to judge. So only the two ends of a bracket around it are judged.
	costly := g.virtual() && g.job.Steady() && g.job.Random
	for ; ; effort++ {
		if costly && effort >= 2 && n <= g.lowest {
			if n = g.centre(n, effort); holds(n+1) && fails(n+1-bracket) {
				return n + 1, effort
			}
		} else if n = least(n, 0, g.lowest, passes); n > g.lowest && fails(g.lowest) || n <= g.lowest && holds(n) && (fails(n-1) || fails(n-2)) {
			return n, effort
		}
		if effort == g.mostEffort() {
			return least(n, 0, g.lowest, holds), effort
		}
	}
}

// centre moves the bracket from step n+1 to n+1-bracket until its low end passes and its high end does not, and returns the new n.
func (g *grid) centre(n, effort int) int {
	n = max(n, 1)
	for n+bracket < g.lowest && !g.judge(n+1, effort).passes() {
		n += 2
	}
	for n > 1 && g.judge(n+1-bracket, effort).passes() {
		n = max(n-2, 1)
	}
	// An end whose p99 lies on the limit would never be told from it, so it moves away.
	below, above := g.judge(n+1, effort), g.judge(n+1-bracket, effort)
	switch room, excess := -math.Log(below.used()), math.Log(above.used()); {
	case below.open() && 3*room < excess && above.readings != nil && above.ruling == result.Missed:
		return n + 1
	case above.open() && 3*excess < room && below.ruling == result.Met && n > 1:
		return n - 1
	}
	return n
}

// capacity finds the capacity, starting at a factor, or where theory suggests if that is 0.
func (g *grid) capacity(guess float64) *result.Answer {
	n, effort := g.highest(g.step(min(cmp.Or(guess, 1/g.whole.utilization(today).peak), g.top)))
	atRate := func(tr *trial) *result.Trial {
		t := tr.part.summary(tr, 0)
		t.Consumers, t.Prefetch, t.Rate = 0, 0, significant(tr.at.factor*g.rate, 6)
		return t
	}
	chosen := g.judge(min(n, g.lowest), effort)
	answer := &result.Answer{Chosen: atRate(chosen)}
	g.whole.at.factor = g.factor(min(n, g.lowest))
	next := chosen
	switch {
	case n > g.lowest:
		answer.Obstacle = chosen.part.obstacle(chosen)
	case n == 0 && !g.whole.unsustainable(setting{factor: g.factor(-1)}):
		answer.Obstacle = result.Unbounded
		return answer
	default:
		next = g.above(n, effort)
		answer.Factor, answer.Rate, answer.Next = g.factor(n), significant(g.factor(n)*g.rate, 6), atRate(next)
	}
	answer.Queue, answer.Limit = next.weakest()
	return answer
}

// above returns the nearest trial above a step that surely fails, or else that of the next step.
func (g *grid) above(n, effort int) *trial {
	for step := n - 1; step >= n-bracket; step-- {
		if tr := g.worst[step]; tr != nil && tr.ruling == result.Missed {
			return tr
		}
	}
	return g.judge(n-1, effort)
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
