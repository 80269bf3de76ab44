package workloads

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/mqbench/mqbench/internal/machine"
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
			r.consumers = append(r.consumers, &consumer{run: r, queue: queue, work: s.WorkOf(n), reader: r.ledger.Reader(queue), recorder: recorder})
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
		Size: s.Size, Producers: len(r.producers), Consumers: len(r.consumers), Events: &r.events,
	})
	if err != nil {
		return nil, interruptedOr(ctx, err)
	}
	pools := newPools(ctx)
	if err = r.setUp(ctx, pools); err == nil {
		r.drive(ctx, pools)
	}
	r.window.close()
	if failure := pools.stop(); err == nil {
		err = failure
	}
	r.finished = r.now()

	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeLimit)
	defer cancel()
	var closeErr error
	r.report, closeErr = r.target.Close(closing)
	if err == nil && closeErr == nil && !r.watcher.drained && r.watcher.err != nil {
		err = fmt.Errorf("the broker did not come back: %w", r.watcher.err)
	}
	if err = interruptedOr(ctx, err); err == nil {
		err, closeErr = closeErr, nil
	}
	if r.timeline.Load().start == never {
		return nil, err
	}
	if closeErr != nil {
		r.report.Warnings = append(r.report.Warnings, closeErr.Error())
	}
	outcome, summaryErr := r.summarize(err)
	return outcome, errors.Join(err, summaryErr)
}

// interruptedOr returns ctx's error if it has ended, as that is then the cause of any other.
func interruptedOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// setUp does all that comes before the clock starts.
func (r *run) setUp(ctx context.Context, pools *pools) (err error) {
	for i, p := range r.producers {
		if p.publisher, err = r.target.Publisher(ctx, i); err != nil {
			return err
		}
	}
	if r.scenario.Backlog > 0 {
		err = r.fillBacklog(ctx)
	} else {
		err = r.subscribe(ctx, pools)
	}
	if err != nil {
		return err
	}
	runtime.GC() // so that no run pays for the garbage of set-up, or of the run before
	if at := r.scenario.StartAt; !at.IsZero() {
		r.progress(Progress{Phase: "waiting to start"})
		select {
		case <-time.After(time.Until(at)):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (r *run) fillBacklog(ctx context.Context) error {
	r.progress(Progress{Phase: "filling the backlog"})
	for _, p := range r.producers {
		if err := p.sendBacklog(ctx); err != nil {
			return err
		}
	}
	for limit := r.now() + stallLimit; r.now() < limit; time.Sleep(r.watcher.drainPoll) {
		if status, err := r.watcher.poll(ctx); err != nil || !status.InTransit {
			return err
		}
	}
	return nil
}

// subscribe starts the consumers one by one, which fixes each queue's rotation.
func (r *run) subscribe(ctx context.Context, pools *pools) error {
	s := &r.scenario
	for _, c := range r.consumers {
		subscription, err := r.target.Subscribe(ctx, c.queue, target.SubscribeOptions{Prefetch: s.Prefetch, AutoAck: s.AutoAck})
		if err != nil {
			return err
		}
		hangUp := func() {}
		if s.RTT > 0 {
			link, err := newLink(pools.simulating, subscription, s.RTT, r.timers)
			if err != nil {
				return err
			}
			pools.Go(func() error { return link.carryDeliveries(pools.receiving) })
			pools.Go(func() error { return link.carryAcks(pools.receiving, s.AckEvery > 1) })
			subscription, hangUp = link, link.hangUp
		}
		c.subscription = subscription
		r.joined.Add(1)
		pools.Go(func() error {
			defer hangUp()
			return c.consume(pools.receiving, pools.simulating)
		})
	}
	return nil
}

// drive takes a run from the start of its load to the end of its drain.
func (r *run) drive(ctx context.Context, pools *pools) {
	s := &r.scenario
	published := r.activity().published
	cpu, cpuFrom := machine.CPUTime(), r.now()
	t := newTimeline(*s, r.plan, cpuFrom)
	r.sampler.lastTick = tally{time: t.start, published: published}
	r.sampler.lastPoint = r.sampler.lastTick
	r.timeline.Store(t)
	drained := r.launch(pools)

	// stopped ends with an interrupt, or with the first failure in the pools.
	stopped, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(pools.receiving, stop)()

	if s.Warmup > 0 {
		r.sampleUntil(stopped, "warming up", t.start, t.from, nil)
		cpu, cpuFrom = machine.CPUTime(), r.now()
	}
	var counted <-chan struct{}
	if s.Count > 0 {
		counted = drained
	}
	if stopped.Err() == nil {
		r.sampleUntil(stopped, measuringPhase, t.from, t.to, counted)
	}
	r.cpu, r.cpuSpan = machine.CPUTime()-cpu, r.now()-cpuFrom

	if stopped.Err() == nil {
		pools.endMeasuring()
		if !s.OpenLoop() {
			r.window.close()
		}
		r.sampleUntil(stopped, "draining", r.now(), t.graceEnd, drained)
	}
	r.timeline.Store(t.cutAt(r.now()))
	pools.endSimulating()
	r.window.close()
	r.sampleUntil(stopped, "draining", r.now(), min(t.to, r.now())+drainLimit, drained)
	if ctx.Err() != nil {
		r.sampleUntil(pools.receiving, "stopping", r.now(), r.now()+hurriedDrain, drained)
	}
}

// launch starts the load. The channel closes when the watcher has ended.
func (r *run) launch(pools *pools) (drained <-chan struct{}) {
	s := &r.scenario
	sent, watched := make(chan struct{}), make(chan struct{})
	var sending atomic.Int64
	sending.Store(int64(len(r.producers)))
	for _, p := range r.producers {
		pools.Go(func() error {
			defer func() {
				if sending.Add(-1) == 0 {
					close(sent)
				}
			}()
			if s.OpenLoop() {
				return p.openLoop(pools.simulating, pools.measuring)
			}
			return p.closedLoop(pools.simulating)
		})
	}
	if s.Churn > 0 {
		pools.Go(func() error { return r.churn(pools.simulating, pools.measuring) })
	}
	pools.Go(func() error {
		defer close(watched)
		if s.Backlog > 0 {
			if err := r.subscribe(pools.receiving, pools); err != nil {
				return unlessEnded(pools.receiving, err)
			}
		}
		return r.watcher.watch(pools.receiving, sent)
	})
	return watched
}

const measuringPhase = "measuring"

// sampleUntil samples on a grid of ticks from one time to another, or until ctx ends or done closes.
func (r *run) sampleUntil(ctx context.Context, phase string, from, to time.Duration, done <-chan struct{}) {
	tick := r.sampler.tick
	for last := from >= to; !last; {
		next := min(from+(r.now()-from)/tick*tick+tick, to)
		select {
		case <-time.After(next - r.now()):
			last = r.now() >= to
		case <-ctx.Done():
			last = true
		case <-done:
			last = true
		}
		r.sampler.sample(phase, phase == measuringPhase, last)
	}
}
