package workloads

import (
	"context"
	"runtime"
	"time"

	"github.com/mqbench/mqbench/workloads/target"
)

// setUp does all that comes before the clock starts.
func (r *run) setUp(ctx context.Context, pools *pools) (err error) {
	for i, p := range r.producers {
		p.publisher, err = r.target.Publisher(ctx, i)
		if err != nil {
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
		case <-pools.receiving.Done():
			return context.Cause(pools.receiving)
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// fillBacklog publishes the backlog, and gives it time to reach its queues.
func (r *run) fillBacklog(ctx context.Context) error {
	r.progress(Progress{Phase: "filling the backlog"})
	for _, p := range r.producers {
		if err := p.sendBacklog(ctx); err != nil {
			return err
		}
	}
	for limit := r.now() + stallLimit; r.now() < limit && ctx.Err() == nil; {
		status, err := r.watcher.poll(ctx)
		if err != nil || !status.InTransit {
			return err
		}
		time.Sleep(r.watcher.drainPoll)
	}
	return ctx.Err()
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
