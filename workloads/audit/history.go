package audit

import (
	"slices"
	"sync"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/bitmix"
	"github.com/mqbench/mqbench/workloads/target"
)

// A history is the deaths that a copy has been through. An x-death header counts
// them but keeps only part of their order, so they are known by a sum of hashes, and by the last.
type history struct {
	deaths []target.Death // the latest first
	sum    uint64
}

// A copyID tells the copies of one queue apart.
type copyID struct {
	message  uint64 // its stamp's ID
	way      uint64 // 0 for a copy that never died
	requeued bool
}

func hashOf(queue int, reason core.Reason) uint64 {
	return bitmix.Of(uint64(queue)<<8 | uint64(reason[0]))
}

func newHistory(deaths []target.Death) history {
	h := history{deaths: deaths}
	for _, d := range deaths {
		h.sum += hashOf(d.Queue, d.Reason) * uint64(d.Count)
	}
	return h
}

func (h history) way() uint64 {
	if len(h.deaths) == 0 {
		return 0
	}
	return h.sum + bitmix.Of(hashOf(h.deaths[0].Queue, h.deaths[0].Reason))
}

// wayAfter returns the way of the copy's dead letter.
func (h history) wayAfter(queue int, reason core.Reason) uint64 {
	return h.sum + hashOf(queue, reason) + bitmix.Of(hashOf(queue, reason))
}

// earlier returns the history before the latest death. Its way is right, but its list is so only back
// to the last rejection, since which a copy cannot have died twice in one queue.
func (h history) earlier() history {
	return history{h.deaths[1:], h.sum - hashOf(h.deaths[0].Queue, h.deaths[0].Reason)}
}

// unseen reports whether the latest death is one that no consumer reports.
func (h history) unseen() bool { return len(h.deaths) > 0 && h.deaths[0].Reason != core.Rejected }

// rejections returns how often the consumers of a queue have rejected the copy.
func (h history) rejections(queue int) int32 {
	for _, d := range h.deaths {
		if d.Queue == queue && d.Reason == core.Rejected {
			return int32(d.Count)
		}
	}
	return 0
}

// histories numbers the distinct histories, so that a delivery need not carry its own.
type histories struct {
	mu    sync.RWMutex
	all   []history
	index map[uint64]target.Via
}

func (hs *histories) init() { hs.all, hs.index = []history{target.Direct: {}}, map[uint64]target.Via{} }

func (hs *histories) get(via target.Via) history {
	if via == target.Direct {
		return history{}
	}
	hs.mu.RLock()
	defer hs.mu.RUnlock()
	return hs.all[via]
}

// Via names a dead letter's history.
func (l *Ledger) Via(deaths []target.Death) target.Via {
	var key uint64
	for _, d := range deaths {
		key = bitmix.Of(key + hashOf(d.Queue, d.Reason)*uint64(d.Count))
	}
	hs := &l.histories
	hs.mu.Lock()
	defer hs.mu.Unlock()
	via, known := hs.index[key]
	if !known {
		via = target.Via(len(hs.all))
		hs.all, hs.index[key] = append(hs.all, newHistory(slices.Clone(deaths))), via
	}
	return via
}
