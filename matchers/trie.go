package matchers

import (
	"sync"
	"sync/atomic"
)

// A trie is a tree of patterns, with its nodes in one hash table.
//
// Writers hold mu and change the table in place. A reader takes no lock and
// writes nothing shared: it checks afterwards that version stood still, and
// only otherwise walks again under mu. So whatever a reader may see halfway
// through a change must be harmless to walk, though it need not be right.
type trie struct {
	version   atomic.Uint64 // odd during a change
	root      node
	directory atomic.Pointer[directory]
	lists     listTable

	mu       sync.RWMutex
	rootNote note
	nodeIDs  numbers
}

const rootID = 1

func newTrie() Matcher {
	return &trie{root: node{id: rootID}, nodeIDs: numbers{next: rootID + 1}}
}

// numbers hands out numbers and reuses those that come back.
type numbers struct {
	next uint32
	free []uint32
}

func (n *numbers) take() uint32 {
	if last := len(n.free) - 1; last >= 0 {
		number := n.free[last]
		n.free = n.free[:last]
		return number
	}
	n.next++
	return n.next - 1
}

func (n *numbers) release(number uint32) { n.free = append(n.free, number) }

func (t *trie) beginChange() {
	t.mu.Lock()
	t.version.Add(1)
}

func (t *trie) endChange() {
	t.version.Add(1)
	t.mu.Unlock()
}

func (t *trie) Bind(pattern string, dest uint32) {
	pieces, end := parsePattern(make([]piece, 0, usualPieces), pattern)
	t.beginChange()
	defer t.endChange()
	if t.directory.Load() == nil {
		t.directory.Store(&directory{newSegment(0, 0)})
	}

	n, nNote, path := &t.root, &t.rootNote, uint32(0)
	for i := range pieces {
		p, parent := pieces[i], n.id
		path = extend(path, p)
		s := t.directory.Load().segment(path)
		slot, found := s.seek(path, parent, p)
		if !found {
			n.storeState(n.loadState() | edgeBit(path, p))
			nNote.children++
			if s.isCrowded() {
				s = t.rebuild(path)
				slot, _ = s.seek(path, parent, p)
			}
			s.nodes[slot].store(&node{lo: p.lo, hi: p.hi, parent: parent, id: t.nodeIDs.take()})
			s.notes[slot] = note{path: path}
			s.count++
		}
		n, nNote = &s.nodes[slot], &s.notes[slot]
	}
	t.addDest(n, end, dest)
}

func (t *trie) Unbind(pattern string, dest uint32) {
	pieces, end := parsePattern(make([]piece, 0, usualPieces), pattern)
	t.beginChange()
	defer t.endChange()
	if t.directory.Load() == nil {
		return
	}

	type step struct{ path, parent uint32 }
	steps := make([]step, 0, usualPieces)
	n, path := &t.root, uint32(0)
	for i := range pieces {
		path = extend(path, pieces[i])
		steps = append(steps, step{path, n.id})
		if n = t.directory.Load().find(path, n.id, pieces[i]); n == nil {
			return
		}
	}
	t.removeDest(n, end, dest)

	// Prune upward. Removing a node moves others, so each is sought afresh.
	var pruned *piece
	for i := len(pieces) - 1; i >= 0; i-- {
		s := t.directory.Load().segment(steps[i].path)
		slot, _ := s.seek(steps[i].path, steps[i].parent, pieces[i])
		dropEdge(&s.nodes[slot], &s.notes[slot], pruned)
		if s.nodes[slot].loadState() != 0 {
			return
		}
		t.nodeIDs.release(s.nodes[slot].id)
		s.remove(slot)
		if s.isSparse() {
			t.rebuild(steps[i].path)
		}
		pruned = &pieces[i]
	}
	dropEdge(&t.root, &t.rootNote, pruned)
}

// dropEdge records that n's child along p, if p is not nil, is gone. A literal
// edge may share its bit with another, so that stays until no child is left.
func dropEdge(n *node, nNote *note, p *piece) {
	if p == nil {
		return
	}
	gone := edgeBit(0, *p) & (hasAnyWord | hasAnyWords)
	if nNote.children--; nNote.children == 0 {
		gone = hasEdges
	}
	n.storeState(n.loadState() &^ gone)
}

// rebuild returns the new segment for path.
func (t *trie) rebuild(path uint32) *segment {
	fresh := t.directory.Load().rebuilt(path)
	t.directory.Store(&fresh)
	return fresh.segment(path)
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
	numbers numbers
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
