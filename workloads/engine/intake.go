package engine

import "context"

// An Ender is a target that may end the window. Like an Intake, it is called on Run's goroutine.
type Ender interface {
	// Ended is asked at every sample, and told whether consumers have work in hand.
	Ended(working bool) bool
}

// An Intake is a target whose messages another process sends, so that only it knows when they begin.
type Intake interface {
	// Await returns once a message has arrived, or none is awaited any more.
	Await(ctx context.Context)
	// Begin lets the consumers have their messages.
	Begin()
}

// enough reports whether the window is over before its time.
func (d *director) enough() bool {
	if d.ender != nil {
		return d.ender.Ended(d.watcher.activity().holding > 0)
	}
	return d.known()
}
