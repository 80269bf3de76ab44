package machine

import "runtime"

// LiveHeap collects garbage, and returns the bytes that are still in use.
func LiveHeap() float64 {
	runtime.GC()
	runtime.GC() // a sync.Pool lets go at the second
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
