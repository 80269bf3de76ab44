package core

import "time"

// An alarm calls ring, in a goroutine, no later than the earliest deadline set
// since it last rang. Its owner's lock guards it.
type alarm struct {
	ring     func()
	timer    *time.Timer // made on first use
	armed    bool
	deadline time.Duration // on the broker's clock
}

func (a *alarm) set(deadline, now time.Duration) {
	if deadline == never || a.armed && a.deadline <= deadline {
		return
	}
	a.armed, a.deadline = true, deadline
	if a.timer == nil {
		a.timer = time.AfterFunc(deadline-now, a.ring)
	} else {
		a.timer.Reset(deadline - now)
	}
}

// rang must be called by ring.
func (a *alarm) rang() { a.armed = false }

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}
