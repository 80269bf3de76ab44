package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/mqbench/mqbench/workloads/clock"
	"github.com/mqbench/mqbench/workloads/job"
	"github.com/mqbench/mqbench/workloads/plan"
	"github.com/mqbench/mqbench/workloads/target"
)

// A churner binds and unbinds on schedule until the window ends.
type churner struct {
	*shared
	sending  context.Context // a change that is under way has until this ends
	target   target.Target
	changes  *plan.Churn
	made     uint64
	measured int64
}

func (c *churner) step() time.Duration {
	t := c.timeline.Load()
	switch due, now := t.start+job.TimeFor(float64(c.made), c.job.Churn), c.clock.Now(); {
	case now >= t.to:
		return never
	case due > now:
		return due
	}
	binding, bind := c.changes.Step(c.made)
	change := c.target.Unbind
	if bind {
		change = c.target.Bind
	}
	if err := change(c.sending, binding); err != nil {
		if c.sending.Err() == nil {
			c.fail(fmt.Errorf("churning bindings: %w", err))
		}
		return never
	}
	if c.made++; t.measures(c.clock.Now()) {
		c.measured++
	}
	return clock.Again
}
