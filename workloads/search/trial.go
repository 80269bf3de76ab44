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
	// warmupShare is how many times longer than its warm-up it is.
	warmupShare = 10
	// closedCycles is firstCycles for a closed loop, whose rate moves by one part in as many.
	closedCycles = 200
	// tooClose is the share of its limit from which a p99 lies on it: a search does not go on to tell the two apart.
	tooClose = 0.92
	// creep is the share of the deliveries that may pile up in a long probe on the wall clock.
	creep = 0.002
	// longestWallProbe bounds a first probe on the wall clock whose length the search chooses.
	longestWallProbe = time.Minute
	// longestSimulation gives a queue with a message a minute a million samples.
	longestSimulation = 24 * scenario.MaxDuration
)

// repeats are how many loads in steps have been simulated before each effort, and after the last.
// If none of 60 misses a target, then with 95% confidence 19 in 20 meet it.
var repeats = []int{0, 2, 6, 12, 24, 40, 60}

// A wallPlan gives a first probe on the wall clock its samples, and says how many times longer the later ones are.
type wallPlan struct{ samples, longer float64 }

// A trial is what the runs of one effort say of a part at one setting.
type trial struct {
	part   *part
	at     setting
	effort int
	// shortfall is the likeliest judgement, and ruling is Untold until that is beyond chance.
	shortfall result.Shortfall
	ruling    result.Ruling
	// final says that no more effort would help.
	final    bool
	readings []reading
}

func (tr *trial) passes() bool { return tr.shortfall == "" }

// open reports whether more effort could change the judgement.
func (tr *trial) open() bool { return tr.ruling == result.Untold && !tr.final }

// rank orders trials from one that surely passes to one that surely does not.
func (tr *trial) rank() int {
	return slices.Index([]bool{tr.ruling == result.Met, tr.passes(), tr.open(), tr.ruling == result.Untold, true}, true)
}

// A reading is what one run says of a part.
type reading struct {
	ruling    result.Ruling
	shortfall result.Shortfall
	doubt     result.Doubt
	// p99s has one for each member, or the whole run's. used is the greatest share of its limit that one takes, and p90 and p50 likewise.
	p99s           []time.Duration
	used, p90, p50 float64
	// low and high are the interval of used, and needs the seconds that a run needs to end its doubt.
	low, high, needs float64
	rate             float64
	// shed says that copies were dropped, queue names the one that is worst off, and limit is what gave way.
	shed  bool
	queue string
	limit result.Limit
}

func (tb *testbed) mostEffort() int {
	if tb.virtual() {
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
	seconds := func(s float64) time.Duration { return time.Duration(min(s*1e9, float64(longestSimulation))) }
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
	if p.job.OpenLoop {
		wanted = max(wanted, warmupShare*p.hold.Seconds())
	}
	return seconds(max(min(powerOfTwo(wanted), powerOfTwo(job.MostUntilKnown/all)/2), powerOfTwo(10*cycle)))
}

// wallLength returns the length of a first probe on the wall clock, which is the same for all parts.
func (tb *testbed) wallLength(at setting) time.Duration {
	if tb.base.Duration > 0 {
		return tb.base.Duration
	}
	length := time.Second
	for _, p := range append([]*part{tb.whole}, tb.parts...) {
		if own, _ := p.rates(setting{factor: at.factor}); tb.job.OpenLoop && own > 0 {
			length = max(length, min(job.TimeFor(tb.wall.samples, own), longestWallProbe))
		}
	}
	return max(length, 20*tb.theory.Cycle).Round(100 * time.Millisecond)
}

// latest returns the trial of the most effort so far, which is at least the first.
func (p *part) latest(at setting) *trial { return p.try(at, max(len(p.trials[at])-1, 0)) }

// more spends more effort on a setting that chance could still decide, and reports whether it did.
func (p *part) more(tr *trial) bool {
	if !tr.open() || p.err != nil {
		return false
	}
	p.try(tr.at, tr.effort+1)
	return true
}

// try makes the runs of one effort at a setting, unless it has done so before.
func (p *part) try(at setting, effort int) *trial {
	if known := p.trials[at]; effort < len(known) && known[effort] != nil {
		return known[effort]
	}
	tr := &trial{part: p, at: at, effort: effort, shortfall: result.FallsBehind, ruling: result.Missed, final: true}
	if p.unsustainable(at) {
		return tr
	}
	req := &request{batch: batch{at.factor, p.length(at, effort), effort, effort + 1}, at: at}
	seeds := p.virtual() && !p.job.Steady() && p.job.Random
	if seeds {
		if req.from, req.to = repeats[effort], repeats[effort+1]; effort > 0 {
			tr.readings = slices.Clone(p.try(at, effort-1).readings)
		}
	}
	if p.submit(req); p.err != nil {
		return tr
	}
	for _, c := range req.cells {
		tr.readings = append(tr.readings, p.read(c, effort))
	}
	worst := slices.MaxFunc(tr.readings, func(a, b reading) int {
		return cmp.Or(cmp.Compare(a.ruling, b.ruling), cmp.Compare(a.shortfall, b.shortfall))
	})
	tr.shortfall, tr.ruling, tr.final = worst.shortfall, worst.ruling, effort == p.mostEffort()
	switch {
	case seeds:
		p.ruleOnSeeds(tr)
	case p.virtual():
		p.ruleOnLength(tr, worst)
	default:
		p.ruleOnWall(tr)
	}
	if tr.final && tr.ruling == result.Untold {
		if tr.shortfall = result.TooClose; worst.doubt != "" {
			tr.shortfall = result.Doubted
		}
	}
	for _, c := range req.cells {
		c.Typical.Rejected = cmp.Or(c.Typical.Rejected, string(tr.shortfall))
	}
	for len(p.trials[at]) <= effort {
		p.trials[at] = append(p.trials[at], nil)
	}
	p.trials[at][effort] = tr
	return tr
}

// ruleOnSeeds asks that nearly every load meets the target. One that misses rules the setting out. It is sure
// before the last effort only if, going by the spread of the p99s so far, 99 in 100 would meet it.
func (p *part) ruleOnSeeds(tr *trial) {
	const leastSpread, fewestSeeds = 0.05, 12
	if tr.ruling != result.Met || tr.final {
		tr.final = tr.final || len(tr.readings) >= fewestSeeds
		return
	}
	var logs []float64
	for _, r := range tr.readings {
		logs = append(logs, math.Log(max(r.used, 1e-3)))
	}
	// This is near the one-sided tolerance factor of a normal distribution, for 99% of it with 95% confidence.
	factor := 2.33 + 4.9/math.Sqrt(float64(len(logs)))
	if len(logs) < fewestSeeds || stats.Mean(logs)+factor*max(stats.StdDev(logs), leastSpread) > 0 {
		tr.ruling = result.Untold
	}
}

// ruleOnLength judges one simulation, of a steady load or one without chance.
func (p *part) ruleOnLength(tr *trial, r reading) {
	const caution = 4 // the factor by which a run may overstate the length that it needs
	longest := p.length(tr.at, p.mostEffort())
	tr.final = p.length(tr.at, tr.effort) == longest || tr.effort > 0 && r.needs > caution*longest.Seconds()
	if tr.at.consumers > 0 {
		// A count of consumers needs proof only to be recommended, so one that keeps missing or lies on the limit is given up.
		tr.final = tr.final || r.doubt == "" && r.low > tooClose || tr.effort >= 3 && r.used > 1
	}
	switch short := p.job.Random && !tr.final; {
	case short && tr.effort == 0 && tr.ruling == result.Met:
		tr.ruling = result.Untold // so short a run may have met none of the queue's long swings
	case short && tr.effort < 2 && tr.shortfall == result.FallsBehind && !r.shed:
		tr.ruling = result.Untold // or it may have ended in one
	case tr.ruling == result.Untold && (r.p50 > 1 || r.p90 > 1 && tr.effort >= 2):
		// If only one message in 100 were late in the long run, at most one run in 50 could have half of them late.
		tr.ruling = result.Missed
	}
}

// ruleOnWall trusts no single probe, as other work on the machine may have spoilt it: a longer one must pass, or two must fail.
func (p *part) ruleOnWall(tr *trial) {
	failed := slices.ContainsFunc(p.trials[tr.at], func(earlier *trial) bool { return earlier != nil && !earlier.passes() })
	if !tr.final && (tr.effort == 0 || tr.ruling == result.Missed && !failed) {
		tr.ruling = result.Untold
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
func (r *reading) addTail(tail result.Tail, latency result.Latency, limit time.Duration) {
	if latency.Count == 0 {
		r.p99s = append(r.p99s, -1)
		return
	}
	r.p99s, r.doubt = append(r.p99s, latency.P99), cmp.Or(r.doubt, tail.Doubt)
	switch {
	case tail.Doubt == result.Survivors:
		r.add(result.Missed, result.FallsBehind)
	case tail.Doubt == result.HarnessLimit:
		r.add(result.Untold, result.Doubted)
	case limit > 0 && latency.P99 > limit:
		r.add(tail.Within(limit), result.TooLate)
	case limit > 0:
		r.add(tail.Within(limit), "")
	}
	if share := func(d time.Duration) float64 { return float64(d) / float64(limit) }; limit > 0 && share(latency.P99) >= r.used {
		r.used, r.p90, r.p50 = share(latency.P99), share(latency.P90), share(latency.P50)
		r.low, r.high, r.needs = tail.Low/float64(limit), tail.High/float64(limit), tail.Needs
	}
}

func (tr *trial) median(figure func(reading) float64) float64 {
	return result.Estimated(tr.readings, figure).Median
}

// wait returns the p99 by which settings are compared: the worst member's, or +Inf under overload.
func (tr *trial) wait() float64 {
	if tr.shortfall == result.FallsBehind || tr.readings == nil {
		return math.Inf(1)
	}
	return tr.median(func(r reading) float64 { return float64(slices.Max(r.p99s)) })
}

// used returns the share of its limit that the p99 takes in a typical run, or +Inf under overload.
func (tr *trial) used() float64 {
	if math.IsInf(tr.wait(), 1) {
		return math.Inf(1)
	}
	return tr.median(func(r reading) float64 { return r.used })
}

func (tr *trial) rate() float64 { return tr.median(func(r reading) float64 { return r.rate }) }

// doubt returns one that some run has of its figures, other than overload.
func (tr *trial) doubt() (doubt result.Doubt) {
	for _, r := range tr.readings {
		if r.doubt != result.Survivors {
			doubt = cmp.Or(doubt, r.doubt)
		}
	}
	return doubt
}

// summary sums a trial up for the nth member, or for the whole run.
func (p *part) summary(tr *trial, nth int) *result.Trial {
	t := &result.Trial{
		Prefetch: tr.at.prefetch, Runs: len(tr.readings), DeliverRate: tr.rate(), Load: p.utilization(tr.at).peak,
		Shortfall: tr.shortfall, Doubt: tr.doubt(),
	}
	if p != p.whole {
		s := p.service(p.members[nth], tr.at)
		t.Consumers, t.Prefetch = s.Consumers, s.Prefetch
	}
	if !math.IsInf(tr.wait(), 1) {
		p99 := result.Estimated(tr.readings, func(r reading) float64 { return float64(max(r.p99s[nth], 0)) })
		t.P99, t.WorstP99 = time.Duration(p99.Median), time.Duration(slices.Max(p99.Values))
	}
	return t
}
