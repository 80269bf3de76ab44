package workloads

import (
	"sort"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"
)

// A window bounds the copies that are published and not yet consumed.
type window struct {
	limit int64
	// wakeAt is the use at or below which a waiting producer is woken. Below the
	// limit, it lets a flat-out producer sleep once for many batches.
	wakeAt int64

	_    cpu.CacheLinePad
	used atomic.Int64
	// parked says that a producer waits and no wake-up is on its way.
	parked atomic.Bool
	_      cpu.CacheLinePad

	// forgiven are copies that seem lost, and no longer count as used.
	forgiven atomic.Int64

	mu      sync.Mutex
	room    sync.Cond
	waiting int
	closed  bool
}

func newWindow(limit, wakeAt int) *window {
	w := &window{limit: int64(limit), wakeAt: int64(wakeAt)}
	w.room.L = &w.mu
	return w
}

// tryAcquire takes room for as many of the next most messages as fit, where
// cost gives the copies that the first n make. An empty window takes any one message.
func (w *window) tryAcquire(most int, cost func(n int) int64) (n int) {
	whole := cost(most)
	for {
		used := w.used.Load()
		n, copies := most, whole
		if room := w.limit - used; copies > room {
			n = sort.Search(most-1, func(i int) bool { return cost(i+1) > room })
			if n == 0 && used > 0 {
				return 0
			}
			n = max(n, 1)
			copies = cost(n)
		}
		if w.used.CompareAndSwap(used, used+copies) {
			return n
		}
	}
}

// acquire is tryAcquire that waits for room. It returns 0 once the window is closed.
func (w *window) acquire(most int, cost func(n int) int64) (n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting++
	for !w.closed {
		w.parked.Store(true)
		n = w.tryAcquire(most, cost)
		if n > 0 {
			break
		}
		w.room.Wait()
	}
	w.waiting--
	// Producers wake each other in turn, so that a release never wakes thousands.
	w.parked.Store(w.waiting > 0)
	if w.waiting > 0 && w.used.Load() < w.limit {
		w.room.Signal()
	}
	return n
}

// release gives back room. A negative count takes it, whatever the limit.
func (w *window) release(copies int) {
	if w.used.Add(-int64(copies)) <= w.wakeAt && w.parked.Load() && w.parked.CompareAndSwap(true, false) {
		w.mu.Lock()
		w.room.Signal()
		w.mu.Unlock()
	}
}

// close sends all waiting producers away, now and later.
func (w *window) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	w.room.Broadcast()
}

// outstanding returns the copies not yet accounted for, forgiven ones included.
func (w *window) outstanding() int64 { return w.used.Load() + w.forgiven.Load() }

// forgive frees the room of copies that seem lost.
func (w *window) forgive(copies int64) {
	w.forgiven.Add(copies)
	w.release(int(copies))
}

// reclaim takes back the room of forgiven copies that came after all, and so were released twice.
func (w *window) reclaim() {
	if used := w.used.Load(); used < 0 {
		w.forgive(-min(-used, w.forgiven.Load()))
	}
}
