// Package timer sleeps to within tens of microseconds without spinning.
//
// Go's own timers wake an idle Linux process about a millisecond late, which
// would ruin pacing and simulated work.
package timer

import "time"

// A Timer lets one goroutine sleep, and any other wake it.
type Timer interface {
	// SleepUntil waits for the deadline, or for Wake.
	SleepUntil(deadline time.Time)
	// Wake ends the sleep that is under way, or else the next one.
	Wake()
	// Close frees the timer.
	Close()
}

// A Factory makes timers: Precise or Standard.
type Factory func() (Timer, error)

// Standard returns a Timer on Go's own timers, which follows testing/synctest's clock.
func Standard() (Timer, error) { return standard{time.NewTimer(0), make(chan struct{}, 1)}, nil }

type standard struct {
	timer *time.Timer
	woken chan struct{}
}

func (s standard) SleepUntil(deadline time.Time) {
	s.timer.Reset(time.Until(deadline))
	select {
	case <-s.timer.C:
	case <-s.woken:
	}
}

func (s standard) Wake() {
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

func (s standard) Close() { s.timer.Stop() }
