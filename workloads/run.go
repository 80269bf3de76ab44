package workloads

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/mqbench/mqbench/internal/timer"
	"github.com/mqbench/mqbench/workloads/audit"
	"github.com/mqbench/mqbench/workloads/plan"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
	"github.com/mqbench/mqbench/workloads/target"
)

// A run is one measurement of one cell.
type run struct {
	scenario scenario.Scenario
	plan     *plan.Plan
	timers   timer.Factory
	progress func(Progress)

	base     time.Time // the zero of the run's clock
	timeline atomic.Pointer[timeline]
	schedule *schedule // nil in a closed loop

	target    target.Target
	window    *window
	ledger    *audit.Ledger
	events    events
	producers []*producer
	consumers []*consumer
	joined    atomic.Int64 // consumers that have subscribed
	recorders []*recorder
	watcher   *watcher
	sampler   *sampler

	// These are read once the run has ended.
	churned  int64
	cpu      time.Duration // used during cpuSpan
	cpuSpan  time.Duration
	finished time.Duration // when the drain ended
	report   target.Report
}

func newRun(s scenario.Scenario, p *plan.Plan) *run {
	r := &run{scenario: s, plan: p, timers: timer.Precise, progress: func(Progress) {}, base: time.Now()}
	r.timeline.Store(&notStarted)
	r.events.run, r.events.confirms = r, newLatencies()
	if s.OpenLoop() {
		r.schedule = newSchedule(s)
	}
	r.window = newWindow(s.InFlight, s.InFlight-refill(s, p))

	starts := make([]uint64, s.Producers)
	for i := range starts {
		r.producers = append(r.producers, newProducer(r, i))
		starts[i] = r.producers[i].sequence
	}
	r.ledger = audit.New(p, starts)

	queues := p.Consumed()
	r.recorders = make([]*recorder, len(queues)*s.Consumers)
	if len(r.recorders) > ownRecorders {
		r.recorders = r.recorders[:sharedRecorders]
	}
	for i := range r.recorders {
		r.recorders[i] = newRecorder(p, s.Simulated())
	}
	for _, queue := range queues {
		for n := range s.Consumers {
			recorder := r.recorders[len(r.consumers)%len(r.recorders)]
			r.consumers = append(r.consumers, &consumer{run: r, queue: queue, work: time.Duration(s.WorkOf(n).Mean()), reader: r.ledger.Reader(queue), recorder: recorder})
		}
	}
	r.watcher, r.sampler = newWatcher(r), newSampler(r)
	return r
}

func (r *run) now() time.Duration { return time.Since(r.base) }

// execute returns no result if the load never started.
func (r *run) execute(ctx context.Context, open target.Opener) (*result.Run, error) {
	s, p := &r.scenario, r.plan
	r.progress(Progress{Phase: "setting up"})
	var err error
	r.target, err = open(ctx, target.Setup{
		Topology: p.Topology, Messages: p.Messages, Discards: p.Discarding(), Unconsumed: p.Holding(),
		Size: s.Size.Max(), Producers: len(r.producers), Consumers: len(r.consumers), Events: &r.events,
	})
	if err != nil {
		return nil, interruptedOr(ctx, err)
	}
	pools := newPools(ctx)
	err = r.setUp(ctx, pools)
	if err == nil {
		r.drive(ctx, pools)
	}
	r.window.close()
	err = cmp.Or(err, pools.stop())
	r.finished = r.now()

	err = r.closeTarget(ctx, err)
	if r.timeline.Load().start == never {
		return nil, err
	}
	outcome, summaryErr := r.summarize(err)
	return outcome, errors.Join(err, summaryErr)
}

// closeTarget takes the run's topology down, and returns the error that the run
// ends with. A failure to close is that error, or a warning beside an earlier one.
func (r *run) closeTarget(ctx context.Context, failure error) error {
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeLimit)
	defer cancel()
	var closeErr error
	r.report, closeErr = r.target.Close(closing)
	failure = interruptedOr(ctx, failure)
	if failure == nil {
		return cmp.Or(closeErr, r.watcher.absence())
	}
	if closeErr != nil {
		r.report.Warnings = append(r.report.Warnings, closeErr.Error())
	}
	return failure
}

// interruptedOr returns ctx's error if it has ended, as that is then the cause of any other.
func interruptedOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}
