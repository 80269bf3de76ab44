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
	// rateStep is the ratio of two neighbouring rates on the ladder that Capacity searches.
	rateStep = 1.02
	// fewestMessages is how many the lowest rate sends in a first probe on the wall clock.
	fewestMessages = 10
	// simulatedRange is how many times lower than its ceiling a simulated rate may be.
	simulatedRange = 10_000
)

// Capacity finds the highest rate, or the greatest factor on the rates of all flows, at which every threshold
// is met and no backlog grows. The answer is within 4% of one that surely fails, unless its Next says otherwise.
func Capacity(ctx context.Context, s scenario.Scenario, runner Runner) (Outcome, error) {
	flatOut, relative := s, s.OpenLoop()
	if s = s.Clone(); !relative {
		flowsOf(&s)[0].Rate = 1
	}
	l, err := (&record{ctx: ctx, runner: runner}).open(s)
	if err != nil {
		return Outcome{}, err
	}
	guess := 1.0
	if guide := l.guide(); guide != nil {
		guess = guide.ladder().climb(0).Factor
	} else if l.theory.Limited {
		guess = 0
	} else if !relative && !l.virtual() {
		// A closed loop shows roughly where the ceiling is.
		flatOut.Clock, flatOut.Duration = l.base.Clock, cmp.Or(flatOut.Duration, time.Second)
		for _, run := range l.run(flatOut, batch{to: 1}) {
			l.keep(probe{run: run})
			guess = run.PublishRate
		}
	}
	answer := l.ladder().climb(guess)
	factor := l.whole.at.factor
	if !relative {
		answer.Factor = 0
	}
	return l.outcome(answer, "rate", factor)
}

// A ladder is the rates that Capacity may try, as factors on the scenario's own. Rung 0 is the highest, and each next is one step lower.
type ladder struct {
	*lab
	judged []*part
	// rate is that of all flows at a factor of 1, and top is the factor of rung 0.
	rate, top float64
	lowest    int
	verdicts  map[int]verdict
}

// A verdict is the worst look among the parts at one rung.
type verdict struct {
	*look
	part *part
}

func (l *lab) ladder() *ladder {
	l.wall = wallPlan{samples: 0.4 * result.TailSamples, longer: 4}
	d := &ladder{lab: l, judged: slices.DeleteFunc(slices.Clone(l.parts), (*part).idle), verdicts: map[int]verdict{}}
	limits := l.base.Thresholds
	looser := func(s scenario.NamedService) bool { return s.MaxP99 == 0 || s.MaxP99 > limits.MaxP99 }
	if len(d.judged) == 0 || limits.MinFairness > 0 || limits.MaxP99 > 0 && slices.ContainsFunc(l.base.Services, looser) {
		d.judged = append(d.judged, l.whole)
	}
	messages, _ := l.job.Offered(l.job.Duration)
	d.rate = messages / l.job.Duration.Seconds()
	// The ceiling itself has no room for the least delay, so the ladder starts half a step below it.
	d.top = min(1/l.whole.strain(today).mean/math.Sqrt(rateStep), scenario.MaxRate/d.rate)
	bottom := min(d.top, 1) / simulatedRange
	if l.theory.Limited {
		bottom = d.top / simulatedRange
	}
	if !l.virtual() && l.job.Steady() {
		bottom = fewestMessages / cmp.Or(l.base.Duration, 10*time.Second).Seconds() / d.rate
		if l.theory.Limited {
			bottom = min(bottom, d.top/4)
		}
	}
	d.lowest = max(d.rung(bottom), 0)
	return d
}

func (d *ladder) rung(factor float64) int {
	return ceil(math.Log(d.top/factor)/math.Log(rateStep) - 0.3)
}

// factor returns that of a rung, rounded for the user who writes it down: as a rate without flows or services.
func (d *ladder) factor(rung int) float64 {
	return significant(d.top/math.Pow(rateStep, float64(rung)), 3)
}

// judge returns how a rung stands at some effort. A part is not asked again once it is sure, there or at a higher rate that it meets.
func (d *ladder) judge(rung, effort int) verdict {
	if v, known := d.verdicts[rung]; known && (v.ruling != result.Untold || v.final || v.effort >= effort) {
		return v
	}
	at := setting{factor: d.factor(rung)}
	if rung < 0 && !d.whole.hopeless(at) {
		return verdict{&look{at: at, shortfall: result.Doubted, ruling: result.Missed, final: true}, d.whole}
	}
	var verdicts []verdict
	asked := d.judged
	if d.whole.hopeless(at) {
		asked = []*part{d.whole}
	}
	d.together(asked, nil, func(p *part) { verdicts = append(verdicts, verdict{p.lookUnlessSure(at, effort), p}) })
	stage := func(v verdict) int {
		return slices.Index([]bool{v.ruling == result.Met, v.passes(), v.ruling == result.Untold && !v.final, v.ruling == result.Untold, true}, true)
	}
	used := func(v verdict) float64 { return v.median(func(r reading) float64 { return r.used }) }
	d.verdicts[rung] = slices.MaxFunc(verdicts, func(a, b verdict) int {
		return cmp.Or(cmp.Compare(stage(a), stage(b)), cmp.Compare(used(a), used(b)))
	})
	return d.verdicts[rung]
}

func (p *part) lookUnlessSure(at setting, effort int) *look {
	var met *look
	for tried, looks := range p.looks {
		k := looks[len(looks)-1]
		switch {
		case tried == at && (k.ruling != result.Untold || k.final):
			return k
		case tried.factor > at.factor && k.ruling == result.Met && p.virtual() && (met == nil || tried.factor < met.at.factor):
			met = k
		}
	}
	if met != nil {
		return met
	}
	return p.look(at, effort)
}

// climb finds the highest rung that surely holds, starting at a factor, or where theory suggests if that is 0.
func (d *ladder) climb(guess float64) *result.Answer {
	n := 0
	if guess = cmp.Or(guess, 1/d.whole.strain(today).peak); guess < d.top {
		n = d.rung(guess)
	}
	effort := 0
	is := func(rung int, ruling result.Ruling) bool { return d.judge(rung, effort).ruling == ruling }
	for ; ; effort++ {
		n = least(n, 0, d.lowest, func(rung int) bool { return d.judge(rung, effort).passes() })
		if effort == d.mostEffort() {
			n = least(n, min(n, d.lowest), d.lowest, func(rung int) bool { return is(rung, result.Met) })
			break
		}
		// One rung may lie too near the truth ever to be told from it.
		if n > d.lowest && is(d.lowest, result.Missed) || n <= d.lowest && is(n, result.Met) && (is(n-1, result.Missed) || is(n-2, result.Missed)) {
			break
		}
		if n < d.lowest && d.virtual() && d.job.Steady() && effort > 0 && is(n-1, result.Missed) && is(n+1, result.Met) {
			n++
			break
		}
	}
	trial := func(v verdict) *result.Trial {
		t := v.part.trial(v.look, 0)
		t.Consumers, t.Prefetch, t.Rate = 0, 0, significant(v.at.factor*d.rate, 6)
		return t
	}
	chosen := d.judge(min(n, d.lowest), effort)
	answer := &result.Answer{Chosen: trial(chosen)}
	d.whole.at.factor = d.factor(min(n, d.lowest))
	next := chosen
	switch {
	case n > d.lowest:
		answer.Obstacle = chosen.part.obstacle(chosen.look)
	case n == 0 && !d.whole.hopeless(setting{factor: d.factor(-1)}):
		answer.Obstacle = result.Unbounded
		return answer
	default:
		if next = d.judge(n-1, effort); next.ruling != result.Missed && is(n-2, result.Missed) {
			next = d.judge(n-2, effort)
		}
		answer.Factor, answer.Rate, answer.Next = d.factor(n), significant(d.factor(n)*d.rate, 6), trial(next)
	}
	answer.Queue, answer.Limit = next.weakest()
	return answer
}

// weakest returns the queue that gives way, or else what did.
func (v verdict) weakest() (queue string, limit result.Limit) {
	if v.readings == nil {
		return v.part.queueName(v.part.strain(v.at).queue), ""
	}
	r := slices.MaxFunc(v.readings, func(a, b reading) int { return cmp.Compare(a.used, b.used) })
	switch {
	case r.limit == result.LimitBroker || r.limit == result.LimitGenerator:
		return "", r.limit
	case !v.part.job.Timed:
		return "", ""
	}
	return r.queue, ""
}
