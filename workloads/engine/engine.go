// Package engine runs a job against a target, on a clock, and notes what it sees.
//
// Everything that acts is a task of the clock, so the same code runs in real and in simulated time:
//
//   - each producer sends its share of a flow, as its schedule and the in-flight window allow;
//   - a few pools step all the consumers, which time, work on and settle deliveries;
//   - the deployer adds and removes consumers, and the churner bindings;
//   - the watcher polls the broker, and decides when the run has drained.
//
// [Run] itself leads them through warm-up, window, grace and drain by replacing the timeline that they
// all read, and samples the time series meanwhile. It ends with plain [Observations], and judges nothing.
package engine

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/bitmix"
	"github.com/mqbench/mqbench/workloads/audit"
	"github.com/mqbench/mqbench/workloads/clock"
	"github.com/mqbench/mqbench/workloads/job"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/target"
)

// Options say where and how a job is run.
type Options struct {
	// Clock has just been made. A virtual one is the target's too.
	Clock clock.Clock
	Open  target.Opener
	// Repeat numbers the runs of one job from 0. Each draws its own arrivals, sizes, work and failures.
	Repeat int
	// Progress is called on Run's goroutine, for each phase and sample.
	Progress func(Progress)
}

// Progress is a view of the run that is under way.
type Progress struct {
	Phase string
	// Point describes the time since the last Progress.
	Point result.Point
	// Published and Delivered are the run's totals so far.
	Published, Delivered int64
	// Queues describes the series' latest interval. It is valid until the call returns.
	Queues []result.QueueLevel
}

// shared is what the tasks of one run have in common.
type shared struct {
	job      *job.Job
	clock    clock.Clock
	timeline atomic.Pointer[timeline]
	window   *window
	ledger   *audit.Ledger
	seed     uint64

	failed  sync.Once
	failure atomic.Pointer[error]
}

// fail ends the run with the first error that any task gives.
func (s *shared) fail(err error) {
	s.failed.Do(func() {
		s.failure.Store(&err)
		s.clock.Rouse()
	})
}

func (s *shared) err() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Run measures a job on fresh broker state. If ctx ends or the broker fails once the load has
// started, it returns what it saw beside the error. Before that, it returns only the error.
func Run(ctx context.Context, j *job.Job, o Options) (*Observations, error) {
	s := &shared{job: j, clock: o.Clock, seed: bitmix.Of(bitmix.Of(j.Seed) + uint64(o.Repeat))}
	s.timeline.Store(&notStarted)
	// The tasks outlive ctx, as an interrupted run still drains.
	running, endRunning := context.WithCancel(context.WithoutCancel(ctx))
	defer endRunning()
	d := newDirector(running, s, o.Progress)

	o.Progress(Progress{Phase: "setting up"})
	simulated, _ := o.Clock.(core.Clock)
	broker, err := o.Open(ctx, target.Setup{
		Topology: j.Plan.Topology, Messages: j.Plan.Messages, Discards: j.Plan.Discarding(), Unconsumed: j.Plan.Holding(),
		Size: j.LongestBody(), Producers: j.Producers(), Consumers: j.Consumers(), Clock: simulated, Started: d.started, Events: d.confirms,
	})
	opened := err == nil
	if opened {
		if err = d.setUp(ctx, broker); err == nil {
			d.drive(ctx)
		}
	}
	err = cmp.Or(ctx.Err(), err, s.err())
	endRunning()
	s.clock.Stop()
	if !opened {
		return nil, err
	}
	finished := s.clock.Now()

	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeLimit)
	defer cancel()
	report, closeErr := broker.Close(closing)
	if err == nil {
		err = cmp.Or(closeErr, d.watcher.absence())
	} else if closeErr != nil {
		report.Warnings = append(report.Warnings, closeErr.Error())
	}
	if s.timeline.Load().start == clock.Never {
		return nil, err
	}
	return d.observe(report, finished, err), err
}

// unlessEnded drops an error that only says that ctx ended.
func unlessEnded(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// ErrBacklog is in the chain of the error of a simulation whose backlog passed the limit.
var ErrBacklog = errors.New("the backlog passed the simulator's limit")

func perSecond(count int64, span time.Duration) float64 {
	if span <= 0 {
		return 0
	}
	return float64(count) / span.Seconds()
}
