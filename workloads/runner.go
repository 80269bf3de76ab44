// Package workloads drives a broker with pools of producers and consumers, and
// measures and audits what happens.
//
//	values, _ := scenario.Parse("workload=work-queue", "prefetch=1,10,100")
//	matrix, _ := values.Expand()
//	file, err := new(workloads.Runner).RunMatrix(ctx, matrix)
//
// Package scenario says what to measure, and plan and job compile that. Package engine runs the
// job against a target on a clock, while audit accounts for every message. Package judge
// turns what it saw into a result. docs/method.md says how each figure is measured.
package workloads

import (
	"cmp"
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mqbench/mqbench/internal/timer"
	"github.com/mqbench/mqbench/workloads/clock"
	"github.com/mqbench/mqbench/workloads/embedded"
	"github.com/mqbench/mqbench/workloads/engine"
	"github.com/mqbench/mqbench/workloads/job"
	"github.com/mqbench/mqbench/workloads/judge"
	"github.com/mqbench/mqbench/workloads/live"
	"github.com/mqbench/mqbench/workloads/plan"
	"github.com/mqbench/mqbench/workloads/rabbitmq"
	"github.com/mqbench/mqbench/workloads/reference"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
	"github.com/mqbench/mqbench/workloads/target"
)

// progressInterval is the least real time between two reports of simulations' progress.
const progressInterval = 100 * time.Millisecond

// A Runner runs the cells of one matrix. The zero value is ready to use. Runs on
// the virtual clock may be made from several goroutines; those on the wall clock want the machine to themselves.
type Runner struct {
	// Stdin is read where a scenario names the file "-".
	Stdin io.Reader
	// Password serves the URLs that have none.
	Password string
	// Open, if set, replaces the broker that the scenario chooses.
	Open target.Opener
	// Progress, if set, is called about ten times a second, and never twice at once.
	Progress func(Progress)
	// Warn, if set, is told by Check what a user should know before the run.
	Warn func(warning string)

	timers timer.Factory // nil for timer.Precise

	mu       sync.Mutex
	planner  plan.Planner
	started  int    // runs so far
	broker   string // as the latest run saw it
	reported time.Time
}

// Progress is a view of a run that is under way.
type Progress struct {
	engine.Progress
	Run    int // counted from 1 for each Runner
	Params result.Params
	// Length is that of the window, or 0 if it is not known.
	Length    time.Duration
	Simulated bool
}

// Check refuses a matrix with a cell that cannot run, without touching a broker.
func (r *Runner) Check(m scenario.Matrix) error {
	var warned []string
	for _, cell := range m.Cells {
		j, err := r.Compile(cell)
		if err != nil {
			return err
		}
		for _, warning := range j.Undrained {
			if r.Warn != nil && !slices.Contains(warned, warning) {
				warned = append(warned, warning)
				r.Warn(warning)
			}
		}
	}
	return nil
}

// RunMatrix runs every cell and repeat: simulations on all cores, and others one at a time, with the repeats interleaved
// so that drift in the machine's speed touches all cells alike. After an error, or once ctx has
// ended, the file still holds what was measured.
func (r *Runner) RunMatrix(ctx context.Context, m scenario.Matrix) (*result.File, error) {
	var runs []result.Run
	var err error
	first := m.Cells[0]
	if first.Clock == result.Virtual {
		runs, err = r.simulate(ctx, m)
	} else {
		runs, err = scenario.Interleave(m, func(cell scenario.Scenario, repeat int) (*result.Run, error) {
			run, err := r.RunRepeat(ctx, cell, repeat)
			if err == nil && cell.Repeat > 1 && r.timers == nil {
				run.Reference = reference.Measure() // for compare, which needs repeats
			}
			return run, err
		})
	}
	file := r.File(runs)
	file.Swept, file.Thresholds = m.Swept, first.Thresholds
	if m.Share {
		file.Instance = &first.Instance
	}
	return file, err
}

// simulate goes on after a run has failed, so that the outcome does not depend on how many ran at once.
func (r *Runner) simulate(ctx context.Context, m scenario.Matrix) (runs []result.Run, err error) {
	count := m.Cells[0].Repeat
	made, errs := make([]*result.Run, len(m.Cells)*count), make([]error, len(m.Cells)*count)
	var group errgroup.Group
	// With a few runs, sharing the cores ends sooner than leaving some idle for the last.
	group.SetLimit(runtime.GOMAXPROCS(0) + len(made)%runtime.GOMAXPROCS(0))
	for repeat := range count {
		for cell := range m.Cells {
			group.Go(func() error {
				made[cell*count+repeat], errs[cell*count+repeat] = r.RunRepeat(ctx, m.Cells[cell], repeat)
				return nil
			})
		}
	}
	_ = group.Wait() // the errors are in errs
	for _, run := range made {
		if run != nil {
			runs = append(runs, *run)
		}
	}
	return runs, cmp.Or(errs...)
}

// File returns a result file for runs that this Runner made.
func (r *Runner) File(runs []result.Run) *result.File {
	file := &result.File{Format: result.Format, Environment: Environment(), Runs: runs}
	file.Environment.Broker = r.broker
	return file
}

// Run is RunRepeat for the first repeat.
func (r *Runner) Run(ctx context.Context, s scenario.Scenario) (*result.Run, error) {
	return r.RunRepeat(ctx, s, 0)
}

// RunRepeat measures one cell on fresh broker state. Each repeat, counted from 0, has arrivals, sizes, work and failures of its own,
// which are the same in every cell. If ctx ends or the broker fails once the load has started,
// it returns what was measured beside the error.
func (r *Runner) RunRepeat(ctx context.Context, s scenario.Scenario, repeat int) (*result.Run, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	j, err := r.Compile(s)
	if err != nil {
		return nil, err
	}
	options := engine.Options{Clock: new(clock.Virtual), Open: r.Open, Repeat: repeat, Progress: r.reporter(j)}
	switch {
	case j.Virtual:
	case r.timers != nil:
		options.Clock = clock.NewWall(r.timers)
	default:
		options.Clock = clock.NewWall(timer.Precise)
	}
	if s.Side != "" {
		return r.runLive(ctx, j, options, r.rabbitmq(&s, j.Confirm).OpenExisting)
	}
	switch {
	case r.Open != nil:
	case s.Embedded():
		options.Open = embedded.Options{Matcher: s.Matcher, Shards: s.Shards}.Open
	default:
		options.Open = r.rabbitmq(&s, j.Confirm).Open
	}
	seen, err := engine.Run(ctx, j, options)
	if seen == nil {
		return nil, err
	}
	r.mu.Lock()
	r.broker = cmp.Or(seen.Report.Broker, r.broker)
	r.mu.Unlock()
	run, judgeErr := judge.Run(j, seen)
	return run, errors.Join(err, judgeErr)
}

func (r *Runner) runLive(ctx context.Context, j *job.Job, options engine.Options, open live.Opener) (*result.Run, error) {
	run, broker, err := live.Run(ctx, j, options, open)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.broker = cmp.Or(broker, r.broker)
	return run, err
}

// reporter counts a run, and returns what passes its progress on.
func (r *Runner) reporter(j *job.Job) func(engine.Progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.started++
	update := Progress{Run: r.started, Params: j.Params, Simulated: j.Virtual}
	if !j.UntilKnown {
		update.Length = j.Duration
	}
	return func(p engine.Progress) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.Progress != nil && (!j.Virtual || time.Since(r.reported) >= progressInterval) {
			update.Progress, r.reported = p, time.Now()
			r.Progress(update)
		}
	}
}

func (r *Runner) rabbitmq(s *scenario.Scenario, confirm int) rabbitmq.Options {
	return rabbitmq.Options{
		URLs: s.URLs, Password: r.Password, CAFile: s.CAFile, CertFile: s.CertFile, KeyFile: s.KeyFile, Insecure: s.Insecure,
		Confirm: confirm, Persistent: s.Persistent, Connections: s.Connections, Force: s.Force,
	}
}

// Compile returns a cell's job, or why it cannot be run. It touches no broker.
func (r *Runner) Compile(s scenario.Scenario) (*job.Job, error) {
	options := r.rabbitmq(&s, s.Confirm)
	if !s.Embedded() {
		if err := options.Validate(); err != nil {
			return nil, err
		}
	}
	r.mu.Lock()
	r.planner.Stdin = r.Stdin
	p, err := r.planner.Plan(s)
	r.mu.Unlock()
	switch {
	case err != nil:
		return nil, err
	case s.Embedded():
		return job.Compile(s, p, embedded.Traits)
	}
	if err := options.Admit(p.Topology); err != nil {
		return nil, err
	}
	return job.Compile(s, p, rabbitmq.Traits)
}
