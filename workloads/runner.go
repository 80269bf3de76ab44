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
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mqbench/mqbench/internal/machine"
	"github.com/mqbench/mqbench/internal/timer"
	"github.com/mqbench/mqbench/workloads/embedded"
	"github.com/mqbench/mqbench/workloads/plan"
	"github.com/mqbench/mqbench/workloads/rabbitmq"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
	"github.com/mqbench/mqbench/workloads/target"
)

// maxPairs bounds producers times consumers, and times lanes: the audit keeps state for each pair.
const maxPairs = 10_000_000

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
	first := m.Cells[0]
	runs := make([][]result.Run, len(m.Cells))
	var err error
	for i := 0; i < len(m.Cells)*first.Repeat && err == nil; i++ {
		var run *result.Run
		if run, err = r.Run(ctx, m.Cells[i%len(m.Cells)]); run != nil {
			runs[i%len(m.Cells)] = append(runs[i%len(m.Cells)], *run)
		}
	}
	file := r.File(slices.Concat(runs...))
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
	if params := s.Params(); r.Progress != nil {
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
	if err := checkFit(s, p); err != nil {
		return s, nil, err
	}
	if s.InFlight == 0 {
		s.InFlight = defaultInFlight(s, p)
	}
	return s, p, nil
}

// checkFit refuses settings that cannot work on the planned topology.
func checkFit(s scenario.Scenario, p *plan.Plan) error {
	consumers := len(p.Consumed()) * s.Consumers
	backlog := backlogCopies(s, p)
	switch {
	case consumers == 0:
		return errors.New("every queue is a holding queue, so nothing would be consumed: choose them with --holding")
	case consumers > scenario.MaxConsumers:
		return fmt.Errorf("%d consumers on each of %d queues are more than %s in all", s.Consumers, len(p.Consumed()), humanize.Comma(scenario.MaxConsumers))
	case s.Producers*max(consumers, len(p.Lanes)) > maxPairs:
		return fmt.Errorf("producers times consumers, or times queues, must be at most %s", humanize.Comma(maxPairs))
	case backlog > scenario.MaxInFlight:
		return fmt.Errorf("--backlog %d makes %d copies, and the limit is %s", s.Backlog, backlog, humanize.Comma(scenario.MaxInFlight))
	case s.InFlight > 0 && s.InFlight < backlog:
		return fmt.Errorf("--in-flight %d cannot hold the %d copies of --backlog %d", s.InFlight, backlog, s.Backlog)
	case s.InFlight > 0 && s.InFlight < p.Fanout:
		return fmt.Errorf("--in-flight %d cannot hold one message, which makes up to %d copies", s.InFlight, p.Fanout)
	case !s.StartAt.IsZero() && time.Since(s.StartAt) > s.Warmup+s.Duration+lateStart:
		return fmt.Errorf("--start-at %s has passed", s.StartAt.Format(time.RFC3339))
	case s.Churn > 0:
		_, err := p.Churn()
		return err
	}
	return nil
}

// Environment describes this program and machine. It leaves the broker out.
func Environment() result.Environment {
	return result.Environment{
		Version: Version(), Go: runtime.Version(), OS: runtime.GOOS, Arch: runtime.GOARCH,
		CPU: machine.Processor(), Cores: runtime.NumCPU(),
	}
}

// release is set by the linker in a release build.
var release string

// Version returns mqbench's version: a release's, else what the go command recorded.
func Version() string {
	if release != "" {
		return release
	}
	if info, found := debug.ReadBuildInfo(); found && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
