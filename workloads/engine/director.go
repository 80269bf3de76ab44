package engine

import (
	"context"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/mqbench/mqbench/internal/machine"
	"github.com/mqbench/mqbench/workloads/audit"
	"github.com/mqbench/mqbench/workloads/clock"
	"github.com/mqbench/mqbench/workloads/target"
)

const (
	// knownTo is how near to a simulation's p99 its interval must lie before one without a length ends.
	knownTo = 0.05
	// fewestKnown is the fewest deliveries that such a simulation makes.
	fewestKnown = 20_000
)

// A director makes a run's tasks, and leads them through its phases. None of them knows of it.
type director struct {
	*shared
	producers []*producer
	services  []service
	pools     []*pool
	confirms  *confirms
	deployer  *deployer
	churner   *churner
	watcher   *watcher
	sampler   *sampler
	ender     Ender        // nil unless the target may end the window
	intake    Intake       // nil unless another process publishes
	tasks     []clock.Task // that act on the timeline

	endSending context.CancelFunc
	progress   func(Progress)
	started    time.Time // when the clock read 0
	// first and last are taken as the window begins and ends.
	first, last snapshot
	checked     int64 // the attempts by the last look at how well p99 is known
}

// A snapshot is the totals that have no count of their own for the window.
type snapshot struct {
	time, cpu time.Duration
	entered   []int64
}

func newDirector(running context.Context, s *shared, progress func(Progress)) *director {
	j := s.job
	d := &director{shared: s, progress: progress, started: time.Now().Add(-s.clock.Now())}
	var sending context.Context
	sending, d.endSending = context.WithCancel(running)
	var senders []audit.Producer
	for flow := range j.Flows {
		for n := range j.Flows[flow].Producers {
			p := newProducer(s, flow, n, len(d.producers))
			d.producers, senders = append(d.producers, p), append(senders, audit.Producer{Flow: p.flow.Flow, First: p.sequence})
		}
	}
	s.window = newWindow(j.Window, func(stamp target.Stamp) int { return d.producers[stamp.Producer()].sizeOf(stamp) })
	s.ledger = audit.New(j.Plan, senders, s.window)
	d.confirms = &confirms{Ledger: s.ledger, shared: s, producers: d.producers, last: make([]time.Duration, len(senders))}
	d.services, d.pools = newServices(s, d.producers)
	d.deployer, d.watcher = newDeployer(running, s, d.services), newWatcher(running, s, d.producers, d.pools)
	d.sampler = newSampler(s, d.services, d.pools, d.watcher, d.deployer)
	d.churner = &churner{shared: s, sending: sending}
	d.tasks = []clock.Task{d.deployer.task, d.watcher.task}
	for _, p := range d.producers {
		p.sending, p.onEnd, d.tasks = sending, d.watcher.producerEnded, append(d.tasks, p.task)
	}
	for _, p := range d.pools {
		d.tasks = append(d.tasks, p.task)
	}
	return d
}

// setUp does all that comes before the load.
func (d *director) setUp(ctx context.Context, broker target.Target) (err error) {
	j := d.job
	d.deployer.target, d.watcher.target, d.churner.target = broker, broker, broker
	for i, p := range d.producers {
		if p.publisher, err = broker.Publisher(ctx, i); err != nil {
			return err
		}
	}
	if j.Churn > 0 {
		d.churner.changes, _ = j.Plan.Churn() // the job has checked it
		d.tasks = append(d.tasks, d.clock.NewTask(d.churner.step))
	}
	if j.Backlog > 0 {
		err = d.fillBacklog(ctx)
	} else {
		err = d.deployer.start(ctx)
	}
	if err != nil {
		return err
	}
	if !j.Virtual {
		runtime.GC() // so that no run pays for the garbage of set-up, or of the run before
	}
	d.ender, _ = broker.(Ender)
	if d.intake, _ = broker.(Intake); d.intake != nil {
		d.progress(Progress{Phase: "waiting for messages"})
		d.intake.Await(ctx)
	}
	if !j.StartAt.IsZero() {
		d.progress(Progress{Phase: "waiting to start"})
		d.sleep(ctx, j.StartAt.Sub(d.started))
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return d.err()
}

// fillBacklog publishes the backlog, and gives it time to reach its queues.
func (d *director) fillBacklog(ctx context.Context) error {
	d.progress(Progress{Phase: "filling the backlog"})
	for _, p := range d.producers {
		if err := p.sendBacklog(ctx); err != nil {
			return err
		}
	}
	for limit := d.clock.Now() + stallLimit; d.clock.Now() < limit && ctx.Err() == nil; {
		if seen, err := d.watcher.poll(ctx); err != nil || !seen.InTransit {
			return err
		}
		d.sleep(ctx, d.clock.Now()+d.job.Broker.DrainPoll)
	}
	return ctx.Err()
}

func (d *director) sleep(ctx context.Context, until time.Duration) {
	if err := d.clock.Sleep(ctx, until); err != nil {
		d.fail(err)
	}
}

// announce has every task act on a timeline.
func (d *director) announce(t *timeline) *timeline {
	d.timeline.Store(t)
	for _, task := range d.tasks {
		task.Wake()
	}
	return t
}

// drive takes a run from the start of its load to the end of its drain.
func (d *director) drive(ctx context.Context) {
	j := d.job
	d.first = snapshot{d.clock.Now(), machine.CPUTime(), make([]int64, len(j.Plan.Queues))}
	d.sampler.begin(d.first.time)
	t := d.announce(newTimeline(j, d.first.time))
	if d.intake != nil {
		d.intake.Begin()
	}
	if j.Warmup > 0 {
		d.pass(ctx, "warming up", t.start, t.from)
		d.first = d.snapshot()
	}
	d.pass(ctx, measuring, t.from, t.to)
	d.last = d.snapshot()

	t = d.announce(t.cutAt(d.clock.Now(), j.Grace))
	d.pass(ctx, "draining", d.clock.Now(), t.graceEnd)
	t = d.announce(t.cutAt(d.clock.Now(), 0))
	d.endSending()
	limit := t.to + drainLimit
	if j.Live.Reply {
		limit += j.Live.ReplyTimeout
	}
	if j.Virtual {
		limit = t.graceEnd + drainLimit + j.Hold
	}
	d.pass(ctx, "draining", d.clock.Now(), limit)
	// A simulation that is cut short leaves its backlog undrained, which takes no time.
	if ctx.Err() != nil && !j.Virtual {
		d.pass(context.WithoutCancel(ctx), "stopping", d.clock.Now(), d.clock.Now()+hurriedDrain)
	}
}

func (d *director) snapshot() snapshot {
	return snapshot{d.clock.Now(), machine.CPUTime(), d.ledger.Entered()}
}

const measuring = "measuring"

// pass lets a phase go by, and samples it on a grid of ticks. It returns early once the run has drained or must stop.
func (d *director) pass(ctx context.Context, phase string, from, to time.Duration) {
	over := func() bool {
		return d.clock.Now() >= to || ctx.Err() != nil || d.err() != nil || d.watcher.drained.Load() || phase == measuring && d.enough()
	}
	for last := over(); !last; {
		tick := d.sampler.tick(phase == measuring, to-from)
		d.sleep(ctx, min(from+(d.clock.Now()-from).Truncate(tick)+tick, to))
		last = over()
		update := d.sampler.sample(phase == measuring, last)
		update.Phase = phase
		d.progress(update)
	}
}

// known reports whether a simulation without a length knows the p99 of the run, and of each service that has a limit on it.
// It looks only each time that the run has grown by half, so that it does not wait for a lucky moment.
func (d *director) known() bool {
	p := d.pools[0]
	if !d.job.UntilKnown || p.attempts < max(d.checked+d.checked/2, fewestKnown) {
		return false
	}
	d.checked = p.attempts
	vague := func(l *Latencies) bool {
		tail := l.Wait.Tail(math.Sqrt(d.job.Swing / (d.clock.Now() - d.first.time).Seconds()))
		return float64(tail.High-tail.Low) > 2*knownTo*float64(l.Wait.Quantile(0.99)) || tail.Error > 0.25 && l.Wait.Count() > 0
	}
	return !vague(p.all) && !slices.ContainsFunc(d.services, func(s service) bool {
		return s.MaxP99 > 0 && s.latencies != nil && vague(s.latencies)
	})
}
