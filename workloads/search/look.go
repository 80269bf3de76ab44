package search

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/aclements/go-moremath/stats"

	"github.com/mqbench/mqbench/workloads/job"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
)

const (
	// A steady simulation starts with firstSamples of a part's messages, or firstCycles of a consumer's
	// round trip and work if that is longer. Each further effort is growth times as long.
	firstSamples = 4000
	firstCycles  = 50
	growth       = 4
	// closedCycles is firstCycles for a closed loop, whose rate moves by one part in as many.
	closedCycles = 200
	// tooClose is how narrow a p99's interval may get around its limit before the search stops asking.
	tooClose = 0.03
	// creep is the share of the deliveries that may pile up in a long probe on the wall clock.
	creep = 0.002
	// longestWallProbe bounds a first probe on the wall clock whose length the search chooses.
	longestWallProbe = time.Minute
)

// repeats are how many loads in steps have been simulated before each effort, and after the last.
// If none of 60 misses a target, then with 95% confidence 19 in 20 meet it.
var repeats = []int{0, 2, 6, 12, 24, 40, 60}

// A wallPlan gives a first probe on the wall clock its samples, and says how many times longer the later ones are.
type wallPlan struct{ samples, longer float64 }

// A look is what the runs of one effort say of a part at one setting.
type look struct {
	at     setting
	effort int
	// shortfall is the likeliest judgement, and ruling is Untold until that is beyond chance.
	shortfall result.Shortfall
	ruling    result.Ruling
	// final says that no more effort would help.
	final    bool
	readings []reading
}

func (k *look) passes() bool { return k.shortfall == "" }

// A reading is what one run says of a part.
type reading struct {
	ruling    result.Ruling
	shortfall result.Shortfall
	doubt     result.Doubt
	// p99s has one for each member, or the whole run's. used is the greatest share of its limit that one takes, and p90 and p50 likewise.
	p99s           []time.Duration
	used, p90, p50 float64
	// spread is how far the interval of the p99 behind used reaches.
	spread float64
	rate   float64
	// shed says that copies were dropped, queue names the one that is worst off, and limit is what gave way.
	shed  bool
	queue string
	limit result.Limit
}

func (l *lab) mostEffort() int {
	if l.virtual() {
		return len(repeats) - 2
	}
	return 2
}

// length returns how long a part's runs are. Simulated lengths are powers of two, so that parts can share runs.
func (p *part) length(at setting, effort int) time.Duration {
	own, all := p.rates(at)
	cycle := 0.0
	for _, i := range p.members {
		cycle = max(cycle, (p.job.Services[i].RTT + p.job.Services[i].LongestWork()).Seconds())
	}
	seconds := func(s float64) time.Duration { return time.Duration(min(s*1e9, float64(scenario.MaxDuration))) }
	switch window := cmp.Or(p.base.Duration, p.job.Duration); {
	case !p.virtual() && !p.job.Steady():
		return window
	case !p.virtual():
		return time.Duration(float64(p.wallLength(at)) * []float64{1, p.wall.longer}[min(effort, 1)])
	case !p.job.Steady():
		// The steps repeat until a p99 has its samples.
		passes := min(powerOfTwo(1.2*result.TailSamples/own/window.Seconds()), powerOfTwo(job.MostUntilKnown/50/all/window.Seconds()))
		return window * time.Duration(clamp(passes, 1, float64(scenario.MaxDuration/window)))
	}
	cycles := float64(firstCycles)
	if !p.job.OpenLoop {
		cycles = closedCycles
	}
	wanted := max(firstSamples/own, cycles*cycle) * math.Pow(growth, float64(effort))
	return seconds(max(min(powerOfTwo(wanted), powerOfTwo(job.MostUntilKnown/all)/2), powerOfTwo(10*cycle)))
}

// wallLength returns the length of a first probe on the wall clock, which is the same for all parts.
func (l *lab) wallLength(at setting) time.Duration {
	if l.base.Duration > 0 {
		return l.base.Duration
	}
	length := time.Second
	for _, p := range append([]*part{l.whole}, l.parts...) {
		if own, _ := p.rates(setting{factor: at.factor}); l.job.OpenLoop && own > 0 {
			length = max(length, min(job.TimeFor(l.wall.samples, own), longestWallProbe))
		}
	}
	return max(length, 20*l.theory.Cycle).Round(100 * time.Millisecond)
}

// latest returns the look of the most effort so far, which is at least the first.
func (p *part) latest(at setting) *look { return p.look(at, max(len(p.looks[at])-1, 0)) }

// more looks harder at a setting that chance could still decide, and reports whether it did.
func (p *part) more(k *look) bool {
	if k.ruling != result.Untold || k.final {
		return false
	}
	p.look(k.at, k.effort+1)
	return true
}

// look makes the runs of one effort at a setting, unless it has done so before.
func (p *part) look(at setting, effort int) *look {
	if known := p.looks[at]; effort < len(known) && known[effort] != nil {
		return known[effort]
	}
	k := &look{at: at, effort: effort, shortfall: result.FallsBehind, ruling: result.Missed, final: true}
	if p.hopeless(at) {
		return k
	}
	o := &order{batch: batch{at.factor, p.length(at, effort), effort, effort + 1}, at: at}
	seeds := p.virtual() && !p.job.Steady() && p.job.Random
	if seeds {
		if o.from, o.to = repeats[effort], repeats[effort+1]; effort > 0 {
			k.readings = slices.Clone(p.look(at, effort-1).readings)
		}
	}
	if p.place(o); p.err != nil {
		return k
	}
	for _, c := range o.cells {
		k.readings = append(k.readings, p.read(c, effort))
	}
	worst := slices.MaxFunc(k.readings, func(a, b reading) int {
		return cmp.Or(cmp.Compare(a.ruling, b.ruling), cmp.Compare(a.shortfall, b.shortfall))
	})
	k.shortfall, k.ruling, k.final = worst.shortfall, worst.ruling, effort == p.mostEffort()
	switch {
	case seeds:
		p.ruleOnSeeds(k)
	case p.virtual():
		p.ruleOnLength(k, worst)
	default:
		p.ruleOnWall(k)
	}
	if k.final && k.ruling == result.Untold {
		if k.shortfall = result.TooClose; worst.doubt != "" {
			k.shortfall = result.Doubted
		}
	}
	for _, c := range o.cells {
		c.Typical.Rejected = cmp.Or(c.Typical.Rejected, string(k.shortfall))
	}
	for len(p.looks[at]) <= effort {
		p.looks[at] = append(p.looks[at], nil)
	}
	p.looks[at][effort] = k
	return k
}

// ruleOnSeeds asks that nearly every load meets the target. One that misses rules the setting out. It is sure
// before the last effort only if, going by the spread of the p99s so far, 99 in 100 would meet it.
func (p *part) ruleOnSeeds(k *look) {
	const leastSpread, fewestSeeds = 0.05, 12
	if k.ruling != result.Met || k.final {
		k.final = k.final || len(k.readings) >= fewestSeeds
		return
	}
	var logs []float64
	for _, r := range k.readings {
		logs = append(logs, math.Log(max(r.used, 1e-3)))
	}
	// This is near the one-sided tolerance factor of a normal distribution, for 99% of it with 95% confidence.
	factor := 2.33 + 4.9/math.Sqrt(float64(len(logs)))
	if len(logs) < fewestSeeds || stats.Mean(logs)+factor*max(stats.StdDev(logs), leastSpread) > 0 {
		k.ruling = result.Untold
	}
}

// ruleOnLength judges one simulation, of a steady load or one without chance.
func (p *part) ruleOnLength(k *look, r reading) {
	k.final = k.final || p.length(k.at, k.effort+1) == p.length(k.at, k.effort) || r.doubt == "" && r.spread < tooClose
	switch short := p.job.Random && !k.final; {
	case short && k.effort == 0 && k.ruling == result.Met:
		k.ruling = result.Untold // so short a run may have met none of the queue's long swings
	case short && k.effort < 2 && k.shortfall == result.FallsBehind && !r.shed:
		k.ruling = result.Untold // or it may have ended in one
	case k.ruling == result.Untold && (r.p50 > 1 || r.p90 > 1 && k.effort >= 2):
		// If only one message in 100 were late in the long run, at most one run in 50 could have half of them late.
		k.ruling = result.Missed
	}
}

// ruleOnWall trusts no single probe, as other work on the machine may have spoilt it: a longer one must pass, or two must fail.
func (p *part) ruleOnWall(k *look) {
	failed := slices.ContainsFunc(p.looks[k.at], func(earlier *look) bool { return earlier != nil && !earlier.passes() })
	if !k.final && (k.effort == 0 || k.ruling == result.Missed && !failed) {
		k.ruling = result.Untold
	}
}

// read applies a part's targets to one run.
func (p *part) read(c *result.Cell, effort int) reading {
	run := c.Typical
	r := reading{rate: run.DeliverRate}
	if run.Load != nil {
		r.limit = run.Load.Limit
	}
	if p == p.whole {
		p.readWhole(&r, c)
	} else {
		r.queue, r.rate = p.queueName(p.queues[0]), 0
		for _, i := range p.members {
			s := &run.Services[i]
			r.rate += s.DeliverRate
			r.addTail(c.ServiceP99(s.Name, 0), s.Latency, s.MaxP99)
		}
		r.shed = slices.ContainsFunc(run.Queues, func(q result.Queue) bool { return q.Name == r.queue && q.Shed > 0 })
	}
	if slices.Max(r.p99s) < 0 {
		r.doubt = result.FewSamples
		r.add(result.Untold, result.Doubted)
	}
	// A first probe is too short to tell so little growth from noise, and a random load's backlog swings by more.
	const jitter = 10
	if load := run.Load; load != nil && !p.virtual() && effort > 0 && p.job.Steady() && (!p.job.Random || !p.job.Timed) &&
		load.BacklogGrowth > creep*run.DeliverRate && load.BacklogGrowth*run.Measured > jitter {
		r.add(result.Missed, result.Creeps)
	}
	return r
}

func (p *part) readWhole(r *reading, c *result.Cell) {
	run, limits := c.Typical, p.base.Thresholds
	r.addTail(c.Latency.P99, run.Latency, limits.MaxP99)
	if limits.MinRate > 0 && c.RateAtLeast(limits.MinRate) != result.Met {
		r.add(c.RateAtLeast(limits.MinRate), result.TooSlow)
	}
	if run.Fairness.Busy < limits.MinFairness {
		r.add(result.Missed, result.Unfair)
	}
	if r.shed = run.ShedShare() > 0; !p.job.OpenLoop {
		if limits.MaxP99 == 0 {
			r.doubt = "" // only the rate counts
		}
		r.doubt = cmp.Or(run.DeliverRateDoubt(), r.doubt)
	}
	worst := time.Duration(-1)
	for _, q := range run.Queues {
		wait := q.Latency.P99
		if q.Overloaded {
			wait += result.MaxLatency
		}
		if !q.Holding && wait > worst {
			worst, r.queue = wait, q.Name
		}
	}
}

// add notes how one target stands, and the shortfall that it is likely to have.
func (r *reading) add(ruling result.Ruling, shortfall result.Shortfall) {
	if ruling > r.ruling || r.shortfall == "" {
		r.shortfall = cmp.Or(shortfall, r.shortfall)
	}
	r.ruling = max(r.ruling, ruling)
}

// addTail notes a p99, or -1 if there is none, as for a consumer that only stands by. Without a limit, it only must not be overloaded.
func (r *reading) addTail(tail result.Tail, l result.Latency, limit time.Duration) {
	if l.Count == 0 {
		r.p99s = append(r.p99s, -1)
		return
	}
	r.p99s, r.doubt = append(r.p99s, l.P99), cmp.Or(r.doubt, tail.Doubt)
	switch {
	case tail.Doubt == result.Survivors:
		r.add(result.Missed, result.FallsBehind)
	case tail.Doubt == result.HarnessLimit:
		r.add(result.Untold, result.Doubted)
	case limit > 0 && l.P99 > limit:
		r.add(tail.Within(limit), result.TooLate)
	case limit > 0:
		r.add(tail.Within(limit), "")
	}
	if share := func(d time.Duration) float64 { return float64(d) / float64(limit) }; limit > 0 && share(l.P99) >= r.used {
		r.used, r.p90, r.p50, r.spread = share(l.P99), share(l.P90), share(l.P50), tail.Spread()
	}
}

func (k *look) median(figure func(reading) float64) float64 {
	return result.Estimated(k.readings, figure).Median
}

// wait returns the p99 by which settings are compared: the worst member's, or +Inf under overload.
func (k *look) wait() float64 {
	if k.shortfall == result.FallsBehind || k.readings == nil {
		return math.Inf(1)
	}
	return k.median(func(r reading) float64 { return float64(slices.Max(r.p99s)) })
}

func (k *look) rate() float64 { return k.median(func(r reading) float64 { return r.rate }) }

// doubt returns one that some run has of its figures, other than overload.
func (k *look) doubt() (doubt result.Doubt) {
	for _, r := range k.readings {
		if r.doubt != result.Survivors {
			doubt = cmp.Or(doubt, r.doubt)
		}
	}
	return doubt
}

// trial sums a look up for the nth member, or for the whole run.
func (p *part) trial(k *look, nth int) *result.Trial {
	t := &result.Trial{
		Prefetch: k.at.prefetch, Runs: len(k.readings), DeliverRate: k.rate(), Load: p.strain(k.at).peak, Shortfall: k.shortfall, Doubt: k.doubt(),
	}
	if p != p.whole {
		s := p.service(p.members[nth], k.at)
		t.Consumers, t.Prefetch = s.Consumers, s.Prefetch
	}
	if !math.IsInf(k.wait(), 1) {
		p99 := result.Estimated(k.readings, func(r reading) float64 { return float64(max(r.p99s[nth], 0)) })
		t.P99, t.WorstP99 = time.Duration(p99.Median), time.Duration(slices.Max(p99.Values))
	}
	return t
}
