package workloads

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/mqbench/mqbench/internal/machine"
)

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
			err := p.produce(pools.simulating, pools.measuring)
			if err == nil && s.Count == 0 {
				// A schedule may end in a pause, and the drain must not start in the window.
				<-pools.measuring.Done()
			}
			return err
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
		elapsed := (r.now() - from).Truncate(tick)
		next := min(from+elapsed+tick, to)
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
