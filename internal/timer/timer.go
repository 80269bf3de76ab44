// Package timer sleeps to within tens of microseconds without spinning.
//
// Go's own timers wake an idle Linux process about a millisecond late, which
// would ruin pacing and simulated work.
package timer

import (
	"context"
	"time"
)

// A Timer serves one goroutine, until the context that it was made with ends.
type Timer interface {
	// SleepUntil waits for the deadline. It returns false if the context ended first.
	SleepUntil(deadline time.Time) bool
	// Close frees the timer.
	Close()
}

// A Factory makes timers: Precise or Standard.
type Factory func(ctx context.Context) (Timer, error)

// Standard returns a Timer on Go's own timers, which follows testing/synctest's clock.
func Standard(ctx context.Context) (Timer, error) {
	return standard{ctx, time.NewTimer(0)}, nil
}

type standard struct {
	ctx   context.Context
	timer *time.Timer
}

func (s standard) SleepUntil(deadline time.Time) bool {
	wait := time.Until(deadline)
	if wait <= 0 {
		return s.ctx.Err() == nil
	}
	s.timer.Reset(wait)
	select {
	case <-s.timer.C:
		return true
	case <-s.ctx.Done():
		return false
	}
}

func (s standard) Close() { s.timer.Stop() }
