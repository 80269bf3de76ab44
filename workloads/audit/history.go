package audit

import (
	"slices"
	"sync"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/bitmix"
	"github.com/mqbench/mqbench/workloads/target"
)

// A deathHistory is the deaths that a copy has been through. An x-death header counts them but keeps only part
// of their order, so a history is identified by a sum of the deaths' hashes and by the latest death.
type deathHistory struct {
	deaths []target.Death // the latest first
	sum    uint64
}

// A copyID tells the copies of one queue apart. Two plain words are quick to hash.
type copyID struct {
	message uint64 // its stamp's ID
	history uint64 // its deathHistory's hash
}

// requeued returns the ID that the copy has once it has been given back.
func (id copyID) requeued() copyID { return copyID{id.message, ^id.history} }

func hashOf(queue int, reason core.Reason) uint64 {
	return bitmix.Of(uint64(queue)<<8 | uint64(reason[0]))
}

func newHistory(deaths []target.Death) deathHistory {
	h := deathHistory{deaths: deaths}
	for _, d := range deaths {
		h.sum += hashOf(d.Queue, d.Reason) * uint64(d.Count)
	}
	return h
}

// hash returns the hash that identifies the history. It is 0 for a copy that never died.
func (h deathHistory) hash() uint64 {
	if len(h.deaths) == 0 {
		return 0
	}
	return h.sum + bitmix.Of(hashOf(h.deaths[0].Queue, h.deaths[0].Reason))
}

// hashAfter returns the hash of the history after one more death.
func (h deathHistory) hashAfter(queue int, reason core.Reason) uint64 {
	return h.sum + hashOf(queue, reason) + bitmix.Of(hashOf(queue, reason))
}

// earlier returns the history before the latest death. Its hash is exact. Its list of deaths is exact back
// to the last rejection, as a copy cannot have died twice in one queue since then.
func (h deathHistory) earlier() deathHistory {
	return deathHistory{h.deaths[1:], h.sum - hashOf(h.deaths[0].Queue, h.deaths[0].Reason)}
}

// unreported reports whether the latest death is one that no consumer reports: any but a rejection.
func (h deathHistory) unreported() bool {
	return len(h.deaths) > 0 && h.deaths[0].Reason != core.Rejected
}

// rejections returns how often the consumers of a queue have rejected the copy.
func (h deathHistory) rejections(queue int) int32 {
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
	all   []deathHistory
	index map[uint64]target.Via
}

func (hs *histories) init() {
	hs.all, hs.index = []deathHistory{target.Direct: {}}, map[uint64]target.Via{}
}

func (hs *histories) get(via target.Via) deathHistory {
	if via == target.Direct {
		return deathHistory{}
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
