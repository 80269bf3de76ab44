package core

import "time"

// A Clock gives a broker its time, for TTLs and delays.
type Clock interface {
	// Now returns the time since the clock started.
	Now() time.Duration
	// NewAlarm returns an Alarm that is not set. It calls ring with no lock of the broker's held.
	NewAlarm(ring func()) Alarm
}

// An Alarm rings once, at the deadline that it was last set to.
type Alarm interface {
	Set(deadline time.Duration)
	Stop()
}

// dateOf returns the time for an x-death header. A Clock of the user's has no date, and gets a fixed one.
func dateOf(clock Clock) time.Time {
	if _, wall := clock.(wallClock); wall {
		return time.Now().Truncate(time.Second)
	}
	return time.Unix(0, 0)
}

type wallClock struct{ started time.Time }

func (c wallClock) Now() time.Duration { return time.Since(c.started) }

func (c wallClock) NewAlarm(ring func()) Alarm {
	return wallAlarm{c, time.AfterFunc(never, ring)}
}

type wallAlarm struct {
	clock wallClock
	timer *time.Timer
}

func (a wallAlarm) Set(deadline time.Duration) { a.timer.Reset(deadline - a.clock.Now()) }

func (a wallAlarm) Stop() { a.timer.Stop() }

// An earliestAlarm calls ring no later than the earliest deadline set since it
// last rang. Its owner's lock guards it.
type earliestAlarm struct {
	ring     func()
	alarm    Alarm         // made on first use
	deadline time.Duration // 0 while none is set
}

func (a *earliestAlarm) set(clock Clock, deadline time.Duration) {
	if deadline == never || a.deadline > 0 && a.deadline <= deadline {
		return
	}
	if a.alarm == nil {
		a.alarm = clock.NewAlarm(a.ring)
	}
	a.deadline = deadline
	a.alarm.Set(deadline)
}

// overdue reports whether the alarm should have rung by now.
func (a *earliestAlarm) overdue(now time.Duration) bool { return a.deadline > 0 && a.deadline <= now }

// rang must be called by ring.
func (a *earliestAlarm) rang() { a.deadline = 0 }

func (a *earliestAlarm) stop() {
	if a.alarm != nil {
		a.alarm.Stop()
	}
}
