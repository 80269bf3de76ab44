// Package workloads drives a broker with pools of producers and consumers, and
// measures and audits what happens.
//
//	values, _ := scenario.Parse("workload=work-queue", "prefetch=1,10,100")
//	matrix, _ := values.Expand()
//	file, err := new(workloads.Runner).RunMatrix(ctx, matrix)
//
// Package scenario says what to measure, plan works out the topology and the
// traffic, a target is the broker, audit accounts for every message, and result
// holds the outcome. docs/method.md says how each figure is measured.
package workloads

import (
	"context"
	"io"
	"slices"

	"github.com/mqbench/mqbench/internal/timer"
	"github.com/mqbench/mqbench/workloads/embedded"
	"github.com/mqbench/mqbench/workloads/internal/repeats"
	"github.com/mqbench/mqbench/workloads/plan"
	"github.com/mqbench/mqbench/workloads/rabbitmq"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
	"github.com/mqbench/mqbench/workloads/target"
)

// A Runner runs the cells of one matrix, one at a time. The zero value is ready to use.
type Runner struct {
	// Stdin is read where a scenario names the file "-".
	Stdin io.Reader
	// Password serves the URLs that have none.
	Password string
	// Open, if set, replaces the broker that the scenario chooses.
	Open target.Opener
	// Progress, if set, is called about ten times a second, on the caller's goroutine.
	Progress func(Progress)

	timers  timer.Factory // nil for timer.Precise
	planner plan.Planner
	started int    // runs so far
	broker  string // as the latest run saw it
}

// Progress is a view of the run that is under way.
type Progress struct {
	Run    int // counted from 1 for each Runner
	Params result.Params
	Phase  string
	// Point describes the last tenth of a second.
	Point result.Point
	// Published and Delivered are the run's totals so far.
	Published, Delivered int64
}

// Check refuses a matrix with a cell that cannot run, without touching a broker.
func (r *Runner) Check(m scenario.Matrix) error {
	for _, cell := range m.Cells {
		if _, _, err := r.prepare(cell); err != nil {
			return err
		}
	}
	return nil
}

// RunMatrix runs every cell, with the repeats interleaved so that drift in the
// machine's speed touches all cells alike. After an error, or once ctx has
// ended, the file still holds what was measured.
func (r *Runner) RunMatrix(ctx context.Context, m scenario.Matrix) (*result.File, error) {
	runs, err := repeats.Interleave(m, func(cell scenario.Scenario) (*result.Run, error) { return r.Run(ctx, cell) })
	file, first := r.File(runs), m.Cells[0]
	file.Swept, file.Thresholds = m.Swept, first.Thresholds
	if m.Share {
		file.Instance = &first.Instance
	}
	return file, err
}

// File returns a result file for runs that this Runner made.
func (r *Runner) File(runs []result.Run) *result.File {
	file := &result.File{Format: result.Format, Environment: Environment(), Runs: runs}
	file.Environment.Broker = r.broker
	return file
}

// Run measures one cell on fresh broker state. If ctx ends or the broker fails
// once the load has started, it returns what was measured beside the error.
func (r *Runner) Run(ctx context.Context, s scenario.Scenario) (*result.Run, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s, p, err := r.prepare(s)
	if err != nil {
		return nil, err
	}
	r.started++
	run := newRun(s, p)
	if r.timers != nil {
		run.timers = r.timers
	}
	if r.Progress != nil {
		params := s.Params()
		run.progress = func(update Progress) {
			update.Run, update.Params = r.started, params
			r.Progress(update)
		}
	}
	outcome, err := run.execute(ctx, r.opener(s))
	if run.report.Broker != "" {
		r.broker = run.report.Broker
	}
	return outcome, err
}

func (r *Runner) opener(s scenario.Scenario) target.Opener {
	switch {
	case r.Open != nil:
		return r.Open
	case s.Embedded():
		return embedded.Options{Matcher: s.Matcher, Shards: s.Shards}.Open
	}
	return r.rabbitmq(s).Open
}

func (r *Runner) rabbitmq(s scenario.Scenario) rabbitmq.Options {
	return rabbitmq.Options{
		URLs: s.URLs, Password: r.Password, CAFile: s.CAFile, CertFile: s.CertFile, KeyFile: s.KeyFile, Insecure: s.Insecure,
		Confirm: s.Confirm, Persistent: s.Persistent, QueueType: s.QueueType, Connections: s.Connections, Force: s.Force,
	}
}

// rejectConfirms is the confirm window for a topology with reject-publish
// queues, whose drops a real broker tells of only by nacks.
const rejectConfirms = 1000

// prepare plans a cell, and fills in the settings whose defaults depend on the plan.
func (r *Runner) prepare(s scenario.Scenario) (scenario.Scenario, *plan.Plan, error) {
	if !s.Embedded() {
		if err := r.rabbitmq(s).Validate(); err != nil {
			return s, nil, err
		}
	}
	r.planner.Stdin = r.Stdin
	p, err := r.planner.Plan(s)
	if err != nil {
		return s, nil, err
	}
	if !s.Embedded() {
		if s.Confirm == 0 && slices.ContainsFunc(p.Queues, plan.Queue.Rejects) {
			s.Confirm = rejectConfirms
		}
		if err := r.rabbitmq(s).Admit(p.Topology); err != nil {
			return s, nil, err
		}
	}
	if err := checkFit(s, p, timer.Most()); err != nil {
		return s, nil, err
	}
	if s.InFlight == 0 {
		s.InFlight = defaultInFlight(s, p)
	}
	return s, p, nil
}
