package search

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"math"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mqbench/mqbench/workloads/job"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// A lab makes the probes of one scenario on one clock. After an error it makes no more, and
// every setting falls short at once, so the searches end by themselves.
type lab struct {
	*record
	base   scenario.Scenario
	job    *job.Job
	theory job.Theory
	// whole stands for the entire run, and parts for each queue with services.
	whole *part
	parts []*part
	// wall says how long the probes on the wall clock are.
	wall wallPlan
}

// A record is what the labs of one search share.
type record struct {
	ctx    context.Context
	runner Runner
	probes int
	kept   []probe
	err    error
}

// A probe is a run that the result file keeps.
type probe struct {
	at  setting
	run *result.Run
}

// open returns the lab for a scenario. Unless that names a clock, it simulates if the broker is embedded and simulated time bounds the rate.
func (r *record) open(s scenario.Scenario) (*lab, error) {
	compiled := s
	compiled.Duration = cmp.Or(s.Duration, time.Minute)
	j, err := r.runner.Compile(compiled)
	if err != nil {
		return nil, err
	}
	l := &lab{record: r, base: s, job: j, theory: j.Expect(j.Duration)}
	if s.Clock == "" {
		if l.base.Clock = result.Real; s.Embedded() && l.theory.Limited {
			l.base.Clock = result.Virtual
		}
	}
	l.split()
	return l, nil
}

// guide returns the lab that simulates what l measures, or nil if a simulation can say nothing of it.
func (l *lab) guide() *lab {
	if l.virtual() || !l.theory.Limited {
		return nil
	}
	s := l.base
	s.URLs, s.Confirm, s.Clock = nil, 0, result.Virtual
	// The embedded broker refuses only what it does not model, and the real one then decides alone.
	guide, _ := (&record{ctx: l.ctx, runner: l.runner}).open(s)
	return guide
}

func (l *lab) virtual() bool { return l.base.Clock == result.Virtual }

// system reports whether the scenario has flows or services.
func (l *lab) system() bool { return l.base.Flows != nil || l.base.Services != nil }

// A batch is some repeats of a run in which every flow's rate is multiplied by a factor.
type batch struct {
	factor   float64
	length   time.Duration
	from, to int
}

// An order is a part's wish for a batch with one setting. The lab fills in the cells, each of one run.
type order struct {
	batch
	at    setting
	cells []*result.Cell
}

// together runs a search for each part, and lets them share their runs. A search waits while waits says so of its part.
func (l *lab) together(parts []*part, waits func(*part) bool, search func(*part)) {
	type running struct {
		*part
		next  func() (*order, bool)
		order *order
	}
	var searches []*running
	for _, p := range parts {
		next, stop := iter.Pull(func(yield func(*order) bool) {
			p.place = func(o *order) { yield(o) }
			search(p)
		})
		defer stop()
		searches = append(searches, &running{part: p, next: next})
	}
	for len(searches) > 0 {
		searches = slices.DeleteFunc(searches, func(s *running) bool {
			if s.order != nil || waits != nil && waits(s.part) {
				return false
			}
			s.order, _ = s.next()
			return s.order == nil
		})
		// The cheapest batch goes first, so that the dear ones gather as many parts as they can.
		var first *order
		for _, s := range searches {
			if o := s.order; o != nil && (first == nil || cmp.Or(cmp.Compare(o.from, first.from), cmp.Compare(o.length, first.length)) < 0) {
				first = o
			}
		}
		orders := map[*part]*order{}
		for _, s := range searches {
			if s.order != nil && s.order.batch == first.batch {
				orders[s.part], s.order = s.order, nil
			}
		}
		if first != nil {
			l.fill(first.batch, orders)
		}
	}
}

// fill makes the runs of one batch for the parts that ordered it.
func (l *lab) fill(b batch, orders map[*part]*order) {
	s := l.scenario(b, func(p *part) setting {
		if o := orders[p]; o != nil {
			return o.at
		}
		return p.at
	})
	if l.virtual() && l.base.Backlog == 0 {
		l.mute(&s, slices.Collect(maps.Keys(orders)))
	}
	var cells []*result.Cell
	for _, run := range l.run(s, b) {
		if !l.virtual() || !l.system() {
			l.keep(probe{cmp.Or(orders[l.whole], &order{}).at, run})
		}
		cells = append(cells, result.NewCell([]*result.Run{run}))
	}
	for _, o := range orders {
		o.cells = cells
	}
}

// scenario returns that of a batch, with each part at some setting.
func (l *lab) scenario(b batch, at func(*part) setting) scenario.Scenario {
	s := l.base.Clone()
	l.whole.apply(&s, at(l.whole))
	for _, p := range l.parts {
		p.apply(&s, at(p))
	}
	for _, f := range flowsOf(&s) {
		multiply(f, b.factor)
	}
	if s.Duration = b.length; !s.WarmupGiven && l.virtual() && l.job.Steady() {
		s.Warmup = b.length / 10
	}
	return s
}

func flowsOf(s *scenario.Scenario) (flows []*scenario.Flow) {
	for i := range s.Flows {
		flows = append(flows, &s.Flows[i].Flow)
	}
	if flows == nil {
		return []*scenario.Flow{&s.Flow}
	}
	return flows
}

func multiply(f *scenario.Flow, factor float64) {
	// Twelve digits are far more than a run can tell, and keep 6.6 from becoming 6.6000000000000005.
	times := func(rate float64) float64 { return significant(rate*factor, 12) }
	f.Rate = times(f.Rate)
	for i := range f.RateSteps {
		f.RateSteps[i].Rate = times(f.RateSteps[i].Rate)
	}
}

// mute slows the flows that reach none of the parts to a message or so. Taking them out would change what the others draw.
func (l *lab) mute(s *scenario.Scenario, parts []*part) {
	needed := make([]bool, len(l.job.Flows))
	for _, p := range parts {
		for _, flow := range p.flows {
			needed[flow] = true
		}
	}
	for i := range s.Flows {
		if !needed[i] {
			multiply(&s.Flows[i].Flow, min(1, 1/(l.job.Flows[i].Schedule.PeakRate()*s.Duration.Seconds())))
		}
	}
}

// run makes a batch's repeats of a scenario, and returns those that measured anything.
func (l *lab) run(s scenario.Scenario, b batch) []*result.Run {
	if l.err != nil {
		return nil
	}
	runs, errs := make([]*result.Run, b.to-b.from), make([]error, b.to-b.from)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range runs {
		group.Go(func() error {
			runs[i], errs[i] = l.runner.RunRepeat(l.ctx, s, b.from+i)
			return nil
		})
	}
	_ = group.Wait() // the errors are in errs
	l.probes, l.err = l.probes+len(runs), cmp.Or(errs...)
	runs = slices.DeleteFunc(runs, func(run *result.Run) bool { return run == nil })
	if l.err != nil && len(l.kept) == 0 && len(runs) > 0 {
		l.keep(probe{run: runs[0]})
		return nil
	}
	return runs
}

// keep stores a probe. Of a setting's simulated ones, the last is the longest and stands for all.
func (r *record) keep(p probe) {
	r.kept = append(slices.DeleteFunc(r.kept, func(old probe) bool { return old.at == p.at && old.run.Simulated() }), p)
}

// outcome ends a search. Where the probes were of single parts, or theory left none to make, it runs the whole answer once.
func (l *lab) outcome(answer *result.Answer, swept string, factor float64) (Outcome, error) {
	if len(l.kept) == 0 {
		b := batch{factor: factor, length: l.whole.length(setting{factor: factor}, min(2, l.mostEffort()-2)), to: 1}
		for _, run := range l.run(l.scenario(b, func(p *part) setting { return p.at }), b) {
			l.keep(probe{l.whole.at, run})
		}
	}
	var out Outcome
	slices.SortStableFunc(l.kept, func(a, b probe) int {
		return cmp.Or(cmp.Compare(a.at.prefetch, b.at.prefetch), cmp.Compare(a.at.factor, b.at.factor))
	})
	for _, p := range l.kept {
		if p.run.Simulated() && p.at != l.whole.at && len(l.kept) > 1 {
			dropDetail(p.run)
		}
		out.Runs = append(out.Runs, *p.run)
	}
	if !l.system() && swept != "" {
		out.Swept = []string{swept}
	}
	if l.err == nil {
		out.Answer, answer.Probes = answer, l.probes
	}
	return out, l.err
}

// dropDetail leaves a run the figures that a table of probes shows.
func dropDetail(run *result.Run) {
	run.Series = []result.Point{}
	for i := range run.Queues {
		run.Queues[i].Series = nil
	}
	for i := range run.Consumers {
		run.Consumers[i].Latency = nil
	}
}

// powerOfTwo returns the least power of two that is at least x.
func powerOfTwo(x float64) float64 { return math.Exp2(math.Ceil(math.Log2(x))) }
