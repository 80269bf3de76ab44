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

// A testbed makes the probes of one scenario on one clock. After an error it makes no more, and
// every setting falls short at once, so the searches end by themselves.
type testbed struct {
	*history
	base   scenario.Scenario
	job    *job.Job
	theory job.Theory
	// whole stands for the entire run, and parts for each queue with services.
	whole *part
	parts []*part
	// wall says how long the probes on the wall clock are.
	wall wallPlan
}

// A history is what the testbeds of one search share.
type history struct {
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

// open returns the testbed for a scenario.
// Unless that names a clock, it simulates if the broker is embedded and simulated time bounds the rate.
func (r *history) open(s scenario.Scenario) (*testbed, error) {
	if s.Clock == "" {
		if s.Clock = result.Virtual; s.Embedded() {
			if tb, err := r.open(s); err == nil && tb.theory.Limited {
				return tb, nil
			}
		}
		s.Clock = result.Real
	}
	compiled := s
	compiled.Duration = cmp.Or(s.Duration, time.Minute)
	j, err := r.runner.Compile(compiled)
	if err != nil {
		return nil, err
	}
	tb := &testbed{history: r, base: s, job: j, theory: j.Expect(j.Duration)}
	tb.split()
	return tb, nil
}

// simulation returns the testbed that simulates what tb measures, or nil if a simulation can say nothing of it.
func (tb *testbed) simulation() *testbed {
	if tb.virtual() || !tb.theory.Limited {
		return nil
	}
	s := tb.base
	s.URLs, s.Confirm, s.Clock = nil, 0, result.Virtual
	// The embedded broker refuses only what it does not model, and the real one then decides alone.
	simulation, _ := (&history{ctx: tb.ctx, runner: tb.runner}).open(s)
	return simulation
}

func (tb *testbed) virtual() bool { return tb.base.Clock == result.Virtual }

// system reports whether the scenario has flows or services.
func (tb *testbed) system() bool { return tb.base.Flows != nil || tb.base.Services != nil }

// A batch is some repeats of a run in which every flow's rate is multiplied by a factor.
type batch struct {
	factor   float64
	length   time.Duration
	from, to int
}

// A request asks for a batch with a part at one setting. The testbed fills in the cells, each of one run.
type request struct {
	batch
	at    setting
	cells []*result.Cell
}

// together runs a search for each part, and lets them share their runs. A search waits while waits says so of its part.
func (tb *testbed) together(parts []*part, waits func(*part) bool, search func(*part)) {
	type running struct {
		*part
		next    func() (*request, bool)
		request *request
	}
	var searches []*running
	for _, p := range parts {
		next, stop := iter.Pull(func(yield func(*request) bool) {
			p.submit = func(req *request) { yield(req) }
			search(p)
		})
		defer stop()
		searches = append(searches, &running{part: p, next: next})
	}
	for len(searches) > 0 {
		searches = slices.DeleteFunc(searches, func(s *running) bool {
			if s.request != nil || waits != nil && waits(s.part) {
				return false
			}
			s.request, _ = s.next()
			return s.request == nil
		})
		// The cheapest batch goes first, so that the long ones gather as many parts as they can.
		var first *request
		for _, s := range searches {
			if req := s.request; req != nil &&
				(first == nil || req.from < first.from || req.from == first.from && req.length < first.length) {
				first = req
			}
		}
		requests := map[*part]*request{}
		for _, s := range searches {
			if s.request != nil && s.request.batch == first.batch {
				requests[s.part], s.request = s.request, nil
			}
		}
		if first != nil {
			tb.serve(first.batch, requests)
		}
	}
}

// serve makes the runs of one batch for the parts that asked for it.
func (tb *testbed) serve(b batch, requests map[*part]*request) {
	at := func(p *part) setting {
		if req := requests[p]; req != nil {
			return req.at
		}
		return p.at
	}
	groups, separable := [][]*part{slices.Collect(maps.Keys(requests))}, tb.virtual() && tb.base.Backlog == 0
	if separable {
		groups = separate(groups[0])
	}
	scenarios := make([]scenario.Scenario, len(groups))
	for i, group := range groups {
		if scenarios[i] = tb.scenario(b, at); separable {
			tb.mute(&scenarios[i], group)
		}
	}
	for i, runs := range tb.run(b, scenarios...) {
		var cells []*result.Cell
		for _, run := range runs {
			if !tb.virtual() || !tb.system() {
				tb.keep(probe{cmp.Or(requests[tb.whole], &request{}).at, run})
			}
			cells = append(cells, result.NewCell([]*result.Run{run}))
		}
		for _, p := range groups[i] {
			requests[p].cells = cells
		}
	}
}

// separate divides many parts into a few groups, to be simulated in parallel. It does not cut between neighbours that share a flow.
func separate(parts []*part) (groups [][]*part) {
	const mostGroups, fewestParts = 8, 2
	slices.SortFunc(parts, func(a, b *part) int {
		return cmp.Or(slices.Compare(a.flows, b.flows), slices.Compare(a.queues, b.queues))
	})
	size, from, lastFlow := max(fewestParts, len(parts)/mostGroups), 0, -1
	for i, p := range parts {
		if len(p.flows) == 0 {
			continue
		}
		if i-from >= size && p.flows[0] > lastFlow {
			groups, from = append(groups, parts[from:i]), i
		}
		lastFlow = max(lastFlow, slices.Max(p.flows))
	}
	return append(groups, parts[from:])
}

// scenario returns that of a batch, with each part at some setting.
func (tb *testbed) scenario(b batch, at func(*part) setting) scenario.Scenario {
	s := tb.base.Clone()
	tb.whole.apply(&s, at(tb.whole))
	for _, p := range tb.parts {
		p.apply(&s, at(p))
	}
	for _, f := range flowsOf(&s) {
		multiply(f, b.factor)
	}
	if s.Duration = b.length; !s.WarmupGiven && tb.virtual() && tb.job.Steady() {
		s.Warmup = b.length / warmupShare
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
func (tb *testbed) mute(s *scenario.Scenario, parts []*part) {
	needed := make([]bool, len(tb.job.Flows))
	for _, p := range parts {
		for _, flow := range p.flows {
			needed[flow] = true
		}
	}
	for i := range s.Flows {
		if !needed[i] {
			multiply(&s.Flows[i].Flow, min(1, 1/(tb.job.Flows[i].Schedule.PeakRate()*s.Duration.Seconds())))
		}
	}
}

// run makes a batch's repeats of each scenario, and returns those that measured anything.
func (tb *testbed) run(b batch, scenarios ...scenario.Scenario) [][]*result.Run {
	if tb.err != nil {
		return nil
	}
	repeats := b.to - b.from
	runs, errs := make([]*result.Run, len(scenarios)*repeats), make([]error, len(scenarios)*repeats)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range runs {
		group.Go(func() error {
			runs[i], errs[i] = tb.runner.RunRepeat(tb.ctx, scenarios[i/repeats], b.from+i%repeats)
			return nil
		})
	}
	_ = group.Wait() // the errors are in errs
	tb.probes, tb.err = tb.probes+repeats, cmp.Or(errs...)
	if first := cmp.Or(runs...); tb.err != nil && len(tb.kept) == 0 && first != nil {
		tb.keep(probe{run: first})
		return nil
	}
	var each [][]*result.Run
	for own := range slices.Chunk(runs, repeats) {
		each = append(each, slices.DeleteFunc(own, func(run *result.Run) bool { return run == nil }))
	}
	return each
}

// keep stores a probe. Of a setting's simulated ones, the longest stands for all.
func (r *history) keep(p probe) {
	if i := slices.IndexFunc(r.kept, func(old probe) bool { return old.at == p.at && old.run.Simulated() }); i < 0 {
		r.kept = append(r.kept, p)
	} else if p.run.Measured >= r.kept[i].run.Measured {
		r.kept[i] = p
	}
}

// outcome ends a search. Where the probes were of single parts, or theory left none to make, it runs the whole answer once.
func (tb *testbed) outcome(answer *result.Answer, swept string, factor float64) (Outcome, error) {
	if len(tb.kept) == 0 {
		b := batch{factor: factor, length: tb.whole.length(setting{factor: factor}, min(2, tb.mostEffort()-2)), to: 1}
		for _, run := range slices.Concat(tb.run(b, tb.scenario(b, func(p *part) setting { return p.at }))...) {
			tb.keep(probe{tb.whole.at, run})
		}
	}
	var out Outcome
	slices.SortStableFunc(tb.kept, func(a, b probe) int {
		return cmp.Or(cmp.Compare(a.at.prefetch, b.at.prefetch), cmp.Compare(a.at.factor, b.at.factor))
	})
	for _, p := range tb.kept {
		if p.run.Simulated() && p.at != tb.whole.at && len(tb.kept) > 1 {
			dropDetail(p.run)
		}
		out.Runs = append(out.Runs, *p.run)
	}
	if !tb.system() && swept != "" {
		out.Swept = []string{swept}
	}
	if tb.err == nil {
		out.Answer, answer.Probes = answer, tb.probes
	}
	return out, tb.err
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
