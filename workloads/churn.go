package workloads

import (
	"context"
	"fmt"
)

// churn binds and unbinds on schedule until measuring ends. A change that is
// under way then has until ctx ends.
func (r *run) churn(ctx, measuring context.Context) error {
	changes, err := r.plan.Churn()
	if err != nil {
		return err
	}
	sleeper, err := r.timers(measuring)
	if err != nil {
		return err
	}
	defer sleeper.Close()
	start := r.timeline.Load().start
	for n := uint64(0); sleeper.SleepUntil(r.base.Add(start + timeFor(float64(n), r.churnRate()))); n++ {
		binding, bind := changes.Step(n)
		change := r.target.Unbind
		if bind {
			change = r.target.Bind
		}
		if err := change(ctx, binding); err != nil {
			return unlessEnded(ctx, fmt.Errorf("churning bindings: %w", err))
		}
		if r.timeline.Load().measures(r.now()) {
			r.churned++
		}
	}
	return nil
}

// churnRate returns this instance's share of the changes a second.
func (r *run) churnRate() float64 { return r.scenario.Churn / float64(r.scenario.Instance.Count) }
