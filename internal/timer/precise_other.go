//go:build !linux

package timer

import "context"

// Precise returns the most exact Timer that the system has: here, Go's own.
func Precise(ctx context.Context) (Timer, error) { return Standard(ctx) }
