package core

import "time"

// An alarm calls ring, in a goroutine, no later than the earliest deadline set
// since it last rang. Its owner's lock guards it.
type alarm struct {
	ring     func()
	timer    *time.Timer   // made on first use
	deadline time.Duration // on the broker's clock; 0 while none is set
}

func (a *alarm) set(deadline, now time.Duration) {
	if deadline == never || a.deadline > 0 && a.deadline <= deadline {
		return
	}
	a.deadline = deadline
	if a.timer == nil {
		a.timer = time.AfterFunc(deadline-now, a.ring)
	} else {
		a.timer.Reset(deadline - now)
	}
}

// rang must be called by ring.
func (a *alarm) rang() { a.deadline = 0 }

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}
