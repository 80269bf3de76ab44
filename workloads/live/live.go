// Package live runs the engine on one side of a user's own system: publish, or consume.
//
// Each side is a target that wraps the broker's. The publishing one notes what was sent and watches the user's
// queues. The consuming one decides which deliveries the engine may settle, and notes what was taken.
// Neither can tell alone whether a message was lost: result.Merge sets the two records against each other.
package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/mqbench/mqbench/workloads/engine"
	"github.com/mqbench/mqbench/workloads/job"
	"github.com/mqbench/mqbench/workloads/judge"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/target"
	"github.com/mqbench/mqbench/workloads/wire"
)

// An Opener returns a target for exchanges and queues that exist, whose stamps travel as the wire says.
type Opener func(ctx context.Context, setup target.Setup, w *wire.Wire) (target.Target, error)

// A side wraps a target.
type side interface {
	open(ctx context.Context, setup target.Setup, inner target.Opener) (target.Target, error)
	// correct replaces what the engine cannot know of one side, and returns why the side stopped the run, if it did.
	correct(seen *engine.Observations) error
	// describe finishes the judged run.
	describe(out *result.Run, seen *engine.Observations)
}

// Run is engine.Run and judge.Run for the job of publish or consume. It also returns the broker's product and version.
func Run(ctx context.Context, j *job.Job, o engine.Options, open Opener) (run *result.Run, broker string, err error) {
	w, running := wire.New(j.Instance), ctx
	var s side
	if j.Live.Side == result.Publishing {
		if s, err = newSender(j, w, o.Clock); err != nil {
			return nil, "", err
		}
	} else {
		// An interrupt is one of the ways for consume to end, and it then settles what it holds.
		s, running = newReceiver(ctx, j, w, o.Clock), context.WithoutCancel(ctx)
	}
	o.Open = func(_ context.Context, setup target.Setup) (target.Target, error) {
		w.Epoch = setup.Started
		return s.open(ctx, setup, func(ctx context.Context, setup target.Setup) (target.Target, error) { return open(ctx, setup, w) })
	}
	seen, err := engine.Run(running, j, o)
	if seen == nil {
		return nil, "", err
	}
	seen.Failure = cmp.Or(s.correct(seen), err)
	run, err = judge.Run(j, seen)
	run.Live = &result.Live{Side: j.Live.Side, ID: idOf(w.Run), Replies: j.Live.Reply}
	if s.describe(run, seen); !j.Live.Reply {
		run.Audit.Unverified = cmp.Or(run.Audit.Unverified, result.OneSided)
	}
	return run, seen.Report.Broker, errors.Join(seen.Failure, err)
}

func idOf(run uint64) string { return fmt.Sprintf("%016x", run) }
