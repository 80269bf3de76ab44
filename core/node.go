package core

import "sync/atomic"

// A node is a queue or an exchange as routing sees it. It lies apart from the
// queue, so that routing reads no cache line that consumers write.
type node struct {
	id         uint32 // small and dense, as matchers want; used again after deletion
	shard      uint32 // of a queue
	generation uint64 // tells the holders of one id apart
	queue      *queue
	exchange   *exchange
	name       string
	inbound    []*binding // guarded by Broker.mu
	_          [16]byte   // rounds a named node up to cacheLine, so that finding one reads one line
}

// A nodeTable finds nodes by id. Readers take no lock.
type nodeTable struct {
	slots       atomic.Pointer[[]atomic.Pointer[node]]
	generations atomic.Uint64
	issued      uint32
	free        []uint32
}

// add gives n its id.
func (t *nodeTable) add(n *node) {
	if last := len(t.free) - 1; last >= 0 {
		n.id, t.free = t.free[last], t.free[:last]
	} else {
		n.id = t.issued
		t.issued++
	}
	old := t.view().slots
	if int(n.id) == len(old) {
		slots := make([]atomic.Pointer[node], 2*len(old)+16)
		for i := range old {
			slots[i].Store(old[i].Load())
		}
		t.slots.Store(&slots)
	}
	n.generation = t.generations.Add(1)
	(*t.slots.Load())[n.id].Store(n)
}

func (t *nodeTable) remove(n *node) {
	(*t.slots.Load())[n.id].Store(nil)
	t.free = append(t.free, n.id)
}

// A nodeView holds the nodes that existed when it was taken, less some since deleted.
type nodeView struct {
	generations uint64
	slots       []atomic.Pointer[node]
}

func (t *nodeTable) view() nodeView {
	v := nodeView{generations: t.generations.Load()}
	if slots := t.slots.Load(); slots != nil {
		v.slots = *slots
	}
	return v
}

// get returns nil for a node younger than the view: a matcher may have given the
// id for its earlier holder.
func (v *nodeView) get(id uint32) *node {
	if int(id) < len(v.slots) {
		if n := v.slots[id].Load(); n != nil && n.generation <= v.generations {
			return n
		}
	}
	return nil
}
