package matchers

import (
	"sync"
	"sync/atomic"
)

// A trie is a tree of patterns with an edge for each word. Binding
// "order.*.paid" to 1 and "order.#" to 2 makes this one:
//
//	root --order--> o --*--> o --paid--> o
//	                |                    |
//	             rest: 2              exact: 1
//
// A pattern's destination is kept on its last node, as "exact" or, if the
// pattern ends in "#", as "rest". Any other "#" is an edge, as "*" is. A match
// (walk.go) reads the key word by word, and from each node that it has reached
// follows that word's edge and the wildcard edges.
//
// Nodes do not point to their children. They all lie in one hash table
// (table.go), placed by the hash of their path from the root. The key alone
// decides that hash, so the processor can fetch a child while it still waits for
// the parent. A node with several destinations keeps them in a destSet (dests.go).
//
// Writers hold mu and change the table in place. Readers use version as a
// sequence lock: they walk without locking or writing anything shared, and walk
// again under mu only if version has moved. So a half-made change may give a
// reader a wrong answer, which it discards, but must never crash or hang it.
type trie struct {
	version   atomic.Uint64 // odd during a change
	root      node
	directory atomic.Pointer[directory]
	lists     listTable

	mu       sync.Mutex
	rootInfo nodeInfo
	nodeIDs  idPool
}

const rootID = 1

func newTrie() Matcher {
	return &trie{root: node{id: rootID}, nodeIDs: idPool{next: rootID + 1}}
}

// An idPool hands out numbers, and reuses those that are released.
type idPool struct {
	next uint32
	free []uint32
}

func (n *idPool) take() uint32 {
	if last := len(n.free) - 1; last >= 0 {
		number := n.free[last]
		n.free = n.free[:last]
		return number
	}
	n.next++
	return n.next - 1
}

func (n *idPool) release(number uint32) { n.free = append(n.free, number) }

func (t *trie) beginChange() {
	t.mu.Lock()
	t.version.Add(1)
}

func (t *trie) endChange() {
	t.version.Add(1)
	t.mu.Unlock()
}

func (t *trie) Bind(pattern string, dest uint32) {
	edges, end := parsePattern(make([]edge, 0, usualEdges), pattern)
	t.beginChange()
	defer t.endChange()
	if t.directory.Load() == nil {
		t.directory.Store(&directory{newSegment(minSlots, 0)})
	}
	if d := *t.directory.Load(); len(d) > 1 {
		d.prefetch(edges)
	}

	n, info := &t.root, &t.rootInfo
	for i := range edges {
		e, parent := &edges[i], n.id
		s := t.directory.Load().segment(e.path)
		slot, found := s.seek(e.path, parent, e.piece)
		if !found {
			n.storeState(n.loadState() | e.bit)
			info.children++
			if s.isCrowded() {
				s = t.rebuild(e.path)
				slot = s.freeSlot(e.path)
			}
			s.nodes[slot].store(node{piece: e.piece, parent: parent, id: t.nodeIDs.take()})
			s.infos[slot] = nodeInfo{path: e.path}
			s.count++
		}
		n, info = &s.nodes[slot], &s.infos[slot]
	}
	t.addDest(n, end, dest)
}

func (t *trie) Unbind(pattern string, dest uint32) {
	edges, end := parsePattern(make([]edge, 0, usualEdges), pattern)
	t.beginChange()
	defer t.endChange()
	if t.directory.Load() == nil {
		return
	}

	n, parents := &t.root, make([]uint32, 0, usualEdges)
	for i := range edges {
		parents = append(parents, n.id)
		if n = t.directory.Load().find(edges[i].path, n.id, edges[i].piece); n == nil {
			return
		}
	}
	if t.removeDest(n, end, dest); n.loadState() == 0 {
		t.prune(edges, parents)
	}
}

// prune removes the node at the end of edges, and each ancestor that is then
// left with no child or destination. parents holds the id of the node that each edge leaves.
func (t *trie) prune(edges []edge, parents []uint32) {
	// Removing a node moves others, so each is sought afresh.
	seek := func(i int) (*segment, int) {
		s := t.directory.Load().segment(edges[i].path)
		slot, _ := s.seek(edges[i].path, parents[i], edges[i].piece)
		return s, slot
	}
	for i := len(edges) - 1; i >= 0; i-- {
		s, slot := seek(i)
		t.nodeIDs.release(s.nodes[slot].id)
		if s.remove(slot); s.isSparse() {
			t.rebuild(edges[i].path)
		}

		parent, parentInfo := &t.root, &t.rootInfo
		if i > 0 {
			s, slot = seek(i - 1)
			parent, parentInfo = &s.nodes[slot], &s.infos[slot]
		}
		// Literal edges share their bits, which therefore stay until no child is left.
		gone := edges[i].bit & (hasAnyWord | hasAnyWords)
		if parentInfo.children--; parentInfo.children == 0 {
			gone = hasEdges
		}
		if parent.storeState(parent.loadState() &^ gone); parent.loadState() != 0 {
			return
		}
	}
}

// rebuild returns the new segment for h.
func (t *trie) rebuild(h path) *segment {
	fresh := t.directory.Load().rebuilt(h)
	t.directory.Store(&fresh)
	return fresh.segment(h)
}

func (t *trie) addDest(n *node, end ending, dest uint32) {
	s := n.loadState()
	switch bound := s &^ hasEdges; {
	case bound&inLists != 0:
		t.lists.get(n.dest)[end].add(dest)
	case bound == 0:
		atomic.StoreUint32(&n.dest, dest)
	case bound != end.bit() || n.dest != dest:
		lists := new(destLists)
		if bound == hasExact {
			lists[exact].add(n.dest)
		} else {
			lists[rest].add(n.dest)
		}
		lists[end].add(dest)
		atomic.StoreUint32(&n.dest, t.lists.add(lists))
		s |= inLists
	}
	n.storeState(s | end.bit())
}

func (t *trie) removeDest(n *node, end ending, dest uint32) {
	s := n.loadState()
	if s&inLists == 0 {
		if n.dest == dest {
			n.storeState(s &^ end.bit())
		}
		return
	}
	if t.lists.get(n.dest)[end].remove(dest) {
		s &^= end.bit()
	}
	if s&^hasEdges == inLists {
		t.lists.remove(n.dest)
		s &^= inLists
	}
	n.storeState(s)
}

// destLists are the destinations of a node that has several, by ending.
type destLists [2]destSet

// A listTable numbers destLists, so that nodes need no pointer to them.
type listTable struct {
	slots   atomic.Pointer[[]atomic.Pointer[destLists]]
	numbers idPool
}

func (t *listTable) add(lists *destLists) (number uint32) {
	number = t.numbers.take()
	if old := t.slots.Load(); old == nil || int(number) == len(*old) {
		grown := make([]atomic.Pointer[destLists], 2*number+1)
		if old != nil {
			copy(grown, *old)
		}
		t.slots.Store(&grown)
	}
	(*t.slots.Load())[number].Store(lists)
	return number
}

func (t *listTable) remove(number uint32) {
	(*t.slots.Load())[number].Store(nil)
	t.numbers.release(number)
}

// get may return nil to a reader that saw number halfway through a change.
func (t *listTable) get(number uint32) *destLists {
	if slots := t.slots.Load(); slots != nil && int(number) < len(*slots) {
		return (*slots)[number].Load()
	}
	return nil
}
