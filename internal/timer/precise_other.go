//go:build !linux

package timer

import "math"

// Precise returns the most exact Timer that the system has: here, Go's own.
func Precise() (Timer, error) { return Standard() }

// Most returns how many Precise timers can exist at once: here, any number.
func Most() int { return math.MaxInt }
