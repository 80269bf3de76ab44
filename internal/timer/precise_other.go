//go:build !linux

package timer

import (
	"context"
	"math"
)

// Precise returns the most exact Timer that the system has: here, Go's own.
func Precise(ctx context.Context) (Timer, error) { return Standard(ctx) }

// Most returns how many Precise timers can exist at once: here, any number.
func Most() int { return math.MaxInt }
