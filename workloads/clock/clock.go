// Package clock runs tasks in real or in simulated time.
//
// A task is a function that does what is due and says when it is next needed.
// [Wall] gives each task a goroutine and a precise timer. [Virtual] runs all of
// them on its caller's goroutine, and jumps from one deadline to the next.
package clock

import (
	"context"
	"math"
	"time"
)

// What a Step may return in place of a deadline.
const (
	// Again is a deadline that has always passed.
	Again time.Duration = 0
	// Never is later than any time in a run, and safe to add a run's times to.
	Never time.Duration = math.MaxInt64 / 4
)

// A Step does a task's work, and returns when it is to be called again. It may be called sooner.
type Step func() (next time.Duration)

// A Task is a Step that a Clock calls, never twice at once.
type Task interface {
	// Wake has the Step called soon. It does not block.
	Wake()
}

// A Clock counts time from its own making.
type Clock interface {
	Now() time.Duration
	// NewTask returns a task that waits for its first Wake.
	NewTask(Step) Task
	// Sleep lets the tasks run until a time, until ctx ends or until Rouse. It is for
	// the one goroutine that owns the clock, and fails if the tasks cannot go on.
	Sleep(ctx context.Context, until time.Duration) error
	// Rouse ends the Sleep that is under way, or else the next one.
	Rouse()
	// Stop waits for the steps that are under way, and calls no more.
	Stop()
}
