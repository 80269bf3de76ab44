package engine

import (
	"sort"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/mqbench/mqbench/workloads/clock"
	"github.com/mqbench/mqbench/workloads/job"
	"github.com/mqbench/mqbench/workloads/target"
)

// A load is an amount of what a window bounds.
type load struct{ copies, held, bytes int64 }

// A gauge counts one of those against its limit.
type gauge struct {
	used atomic.Int64
	// missing is the part of used that seems lost, and so does not count.
	missing atomic.Int64
	limit   int64
}

func (g *gauge) level() int64 { return max(0, g.used.Load()-g.missing.Load()) }

// fits reports whether there is room for more. An empty gauge has room for one message, whatever that costs.
func (g *gauge) fits(more int64, one bool) bool {
	return more == 0 || g.level()+more <= g.limit || one && g.level() == 0
}

// A window bounds what is published and not yet consumed.
type window struct {
	// wakeAt is the level of copies at or below which a waiting producer is woken. Below the
	// limit, it lets a flat-out producer sleep once for many batches.
	wakeAt int64
	// sizeOf returns a message's size. It is nil if bytes are not bounded.
	sizeOf func(target.Stamp) int

	_      cpu.CacheLinePad
	copies gauge
	// blocked says that a producer waits and no wake-up is on its way.
	blocked atomic.Bool
	_       cpu.CacheLinePad

	held, bytes gauge

	mu      sync.Mutex
	waiting []*waiter // in order
}

// A waiter is a producer's place among those that wait for room.
type waiter struct {
	task   clock.Task
	listed bool
}

func newWindow(limits job.Window, sizeOf func(target.Stamp) int) *window {
	w := &window{wakeAt: limits.Copies - limits.Refill}
	w.copies.limit, w.held.limit, w.bytes.limit = limits.Copies, limits.Held, limits.Bytes
	if limits.Bytes > 0 {
		w.sizeOf = sizeOf
	}
	return w
}

// tryAcquire takes room for as many of the next most messages as fit, where cost gives the load of the first n.
func (w *window) tryAcquire(most int, cost func(n int) load) (n int) {
	fits := func(l load, one bool) bool {
		// Held copies move on whatever the room, so none is sent while the queues with consumers are full.
		return w.copies.fits(max(l.copies, min(l.held, 1)), one) && w.held.fits(l.held, one) && w.bytes.fits(l.bytes, one)
	}
	for {
		used, n, l := w.copies.used.Load(), most, cost(most)
		if (used+l.copies > w.copies.limit || l.held|l.bytes != 0) && !fits(l, most == 1) {
			if n = sort.Search(most-1, func(i int) bool { return !fits(cost(i+1), i == 0) }); n == 0 {
				return 0
			}
			l = cost(n)
		}
		// Producers that race may pass the other two limits by a batch.
		if w.copies.used.CompareAndSwap(used, used+l.copies) {
			w.addOthers(l)
			return n
		}
	}
}

func (w *window) addOthers(l load) {
	if l.held != 0 {
		w.held.used.Add(l.held)
	}
	if l.bytes != 0 {
		w.bytes.used.Add(l.bytes)
	}
}

// acquireOrWait is tryAcquire that, if it returns 0, has the waiter woken once there may be room.
func (w *window) acquireOrWait(most int, cost func(n int) load, who *waiter) (n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.blocked.Store(true)
	if n = w.tryAcquire(most, cost); n == 0 && !who.listed {
		w.waiting, who.listed = append(w.waiting, who), true
	}
	w.blocked.Store(len(w.waiting) > 0)
	return n
}

// wakeNext wakes the producer that has waited longest. Producers wake each other in turn, so that a release never wakes thousands.
func (w *window) wakeNext() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.waiting) > 0 {
		first := w.waiting[0]
		w.waiting, first.listed = append(w.waiting[:0], w.waiting[1:]...), false
		first.task.Wake()
	}
}

// passOn is for a producer that was woken and has had its turn.
func (w *window) passOn() {
	w.mu.Lock()
	others := len(w.waiting) > 0
	w.blocked.Store(others)
	w.mu.Unlock()
	if others && w.copies.level() < w.copies.limit {
		w.wakeNext()
	}
}

// take adds to the load, whatever the limits.
func (w *window) take(l load) {
	w.copies.used.Add(l.copies)
	w.addOthers(l)
}

// release gives back room.
func (w *window) release(l load) {
	w.take(load{-l.copies, -l.held, -l.bytes})
	if w.blocked.Load() && w.copies.level() <= w.wakeAt && w.blocked.CompareAndSwap(true, false) {
		w.wakeNext()
	}
}

// loadOf returns the load of one copy in a queue with consumers.
func (w *window) loadOf(stamp target.Stamp) load {
	if w.sizeOf == nil {
		return load{copies: 1}
	}
	return load{copies: 1, bytes: int64(w.sizeOf(stamp))}
}

// Add implements audit.Window.
func (w *window) Add(stamp target.Stamp, copies int64, holding bool) {
	if holding {
		w.release(load{held: -copies})
	} else {
		w.release(load{copies: -copies, bytes: -copies * w.loadOf(stamp).bytes})
	}
}

// outstanding returns the copies not yet accounted for, missing ones included.
func (w *window) outstanding() int64 { return w.copies.used.Load() + w.held.used.Load() }

// writeOff frees the room of all but so many held copies, as the rest seem lost.
func (w *window) writeOff(held int64) {
	w.copies.missing.Store(w.copies.used.Load())
	w.bytes.missing.Store(w.bytes.used.Load())
	w.held.missing.Store(max(0, w.held.used.Load()-held))
	w.release(load{})
}

// reclaim counts missing copies again once they must have come after all.
func (w *window) reclaim() {
	for _, g := range []*gauge{&w.copies, &w.held, &w.bytes} {
		if used := max(0, g.used.Load()); g.missing.Load() > used {
			g.missing.Store(used)
		}
	}
}
