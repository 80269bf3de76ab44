package workloads

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// pools are a run's goroutines, and the contexts that end them stage by stage.
// Each context ends with the one before it, and all with the first failure.
type pools struct {
	*errgroup.Group
	receiving, simulating, measuring          context.Context
	endReceiving, endSimulating, endMeasuring context.CancelFunc
}

// newPools returns pools that outlive ctx, as an interrupted run still drains.
func newPools(ctx context.Context) *pools {
	p := &pools{}
	ctx, p.endReceiving = context.WithCancel(context.WithoutCancel(ctx))
	p.Group, p.receiving = errgroup.WithContext(ctx)
	p.simulating, p.endSimulating = context.WithCancel(p.receiving)
	p.measuring, p.endMeasuring = context.WithCancel(p.simulating)
	return p
}

// stop ends every goroutine, and returns the first failure.
func (p *pools) stop() error {
	p.endReceiving()
	return p.Wait()
}

// unlessEnded drops an error that only says that ctx ended.
func unlessEnded(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}
