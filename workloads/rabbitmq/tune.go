package rabbitmq

import (
	"os"
	"runtime"
)

// ballast is untouched memory that keeps collections at least this many bytes apart. The library
// makes over 2 kB of garbage for each message, and a run's own heap is small. More gains nothing.
const ballast = 16 << 20

// Tune makes the whole process collect garbage less often, until restore is called.
// The setting is the same from first to last, and GOGC in the environment turns it off.
func Tune() (restore func()) {
	var weight []byte
	if os.Getenv("GOGC") == "" {
		weight = make([]byte, ballast)
	}
	return func() { runtime.KeepAlive(weight) }
}
