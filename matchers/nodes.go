package matchers

import (
	"math/bits"
	"slices"
	"sync/atomic"
)

// A state tells which edges leave a node and what is bound to it.
type state uint32

// The low wordBits of a state are a Bloom filter of the node's literal edges.
const wordBits = 27

const (
	hasAnyWord  state = 1 << (wordBits + iota) // a "*" edge
	hasAnyWords                                // a "#" edge
	hasExact                                   // a binding with that ending
	hasRest
	inLists // dest is not the node's one destination, but a number in the listTable

	hasEdges = hasExact - 1
)

func (e ending) bit() state { return hasExact << e }

// golden is 2⁶⁴ divided by the golden ratio. Multiplying by it spreads nearby
// numbers evenly over the high bits.
const golden = 0x9e3779b97f4a7c15

// A node is half a cache line and holds no pointer, so the garbage collector
// never reads it. Once readers can see a node, its fields are written
// atomically.
type node struct {
	lo, hi uint64 // the piece on the edge from the parent
	parent uint32 // the parent's id, or 0 in a free slot
	id     uint32
	state  uint32
	dest   uint32
}

func (n *node) loadState() state   { return state(atomic.LoadUint32(&n.state)) }
func (n *node) storeState(s state) { atomic.StoreUint32(&n.state, uint32(s)) }

func (n *node) store(from *node) {
	atomic.StoreUint64(&n.lo, from.lo)
	atomic.StoreUint64(&n.hi, from.hi)
	atomic.StoreUint32(&n.parent, from.parent)
	atomic.StoreUint32(&n.id, from.id)
	atomic.StoreUint32(&n.state, from.state)
	atomic.StoreUint32(&n.dest, from.dest)
}

// A note is what only the writer needs to know about a node.
type note struct {
	path     uint32
	children uint32
}

// extend gives the hash of a path followed by one more piece. Nodes are placed
// by this hash, which the key alone decides, so the processor can fetch a
// child from memory while it still waits for the parent.
func extend(path uint32, p piece) uint32 {
	a, b := bits.Mul64(p.lo+uint64(path), p.hi^golden)
	return uint32(a ^ b>>32)
}

func wordBit(path uint32) state { return 1 << (uint64(path) * wordBits >> 32 & 31) }

func edgeBit(path uint32, p piece) state {
	switch p.lo {
	case anyWord:
		return hasAnyWord
	case anyWords:
		return hasAnyWords
	}
	return wordBit(path)
}

func (d directory) first(path uint32) *node {
	s := d.segment(path)
	return &s.nodes[s.home(path)]
}

func (n *node) is(parent uint32, p piece) bool {
	return uint64(atomic.LoadUint32(&n.parent)^parent)|(atomic.LoadUint64(&n.lo)^p.lo)|(atomic.LoadUint64(&n.hi)^p.hi) == 0
}

// A segment is a linear-probing hash table of the nodes whose path hashes end
// in the same depth bits.
type segment struct {
	nodes []node
	*ledger
}

type ledger struct {
	notes []note // parallel to nodes
	count int
	depth int
}

// A directory finds a segment by the low bits of a path hash. Its length is a
// power of two, and it is never changed once published.
type directory []segment

func (d directory) segment(path uint32) *segment { return &d[int(path)&(len(d)-1)] }

func (s *segment) home(path uint32) int { return int(uint64(path) * uint64(len(s.nodes)) >> 32) }

func (s *segment) next(i int) int {
	if i++; i == len(s.nodes) {
		return 0
	}
	return i
}

// find returns the child of parent along p, whose path hash is path, or nil.
func (d directory) find(path, parent uint32, p piece) *node {
	s := d.segment(path)
	for i := s.home(path); ; i = s.next(i) {
		n := &s.nodes[i]
		nParent := atomic.LoadUint32(&n.parent)
		if uint64(nParent^parent)|(atomic.LoadUint64(&n.lo)^p.lo)|(atomic.LoadUint64(&n.hi)^p.hi) == 0 {
			return n
		}
		if nParent == 0 {
			return nil
		}
	}
}

// seek is find for the writer. It returns the child's slot, or else the free
// slot where the child belongs.
func (s *segment) seek(path, parent uint32, p piece) (i int, found bool) {
	for i = s.home(path); s.nodes[i].parent != 0; i = s.next(i) {
		if n := &s.nodes[i]; n.parent == parent && n.lo == p.lo && n.hi == p.hi {
			return i, true
		}
	}
	return i, false
}

// remove frees a slot, and closes the gap so that no tombstone is left.
func (s *segment) remove(gap int) {
	behind := func(from, to int) int { return (to - from + len(s.nodes)) % len(s.nodes) }
	for i := s.next(gap); s.nodes[i].parent != 0; i = s.next(i) {
		if behind(s.home(s.notes[i].path), i) >= behind(gap, i) {
			s.nodes[gap].store(&s.nodes[i])
			s.notes[gap] = s.notes[i]
			gap = i
		}
	}
	atomic.StoreUint32(&s.nodes[gap].parent, 0)
	s.count--
}

const (
	// splitNodes bounds a segment, and with it the pause of a Bind that rebuilds one.
	splitNodes = 4096
	// maxDepth bounds the directory, even if many paths have the same hash.
	maxDepth = 16
	minSlots = 8
)

// slotsFor sizes a segment for count nodes. Collisions cost more than anything
// else in a trie that fits the processor's cache, so a small one is kept sparse.
func slotsFor(count, depth int) int {
	if depth < 4 {
		return max(count*6, minSlots)
	}
	return max(count*5/2, minSlots)
}

func (s *segment) isCrowded() bool { return slotsFor(s.count, s.depth) > len(s.nodes)*3/2 }
func (s *segment) isSparse() bool  { return slotsFor(s.count, s.depth) < len(s.nodes)/4 }

func newSegment(count, depth int) segment {
	slots := slotsFor(count, depth)
	return segment{make([]node, slots), &ledger{notes: make([]note, slots), depth: depth}}
}

// rebuilt returns a directory in which the segment of path is resized to suit
// its count, or split in two.
func (d directory) rebuilt(path uint32) directory {
	old := d.segment(path)
	var halves [2]segment
	var splitBit uint32
	if old.count < splitNodes || old.depth == maxDepth {
		halves[0] = newSegment(old.count, old.depth)
	} else {
		splitBit = 1 << old.depth
		var counts [2]int
		for i, note := range old.notes {
			if old.nodes[i].parent != 0 {
				counts[min(note.path&splitBit, 1)]++
			}
		}
		halves = [2]segment{newSegment(counts[0], old.depth+1), newSegment(counts[1], old.depth+1)}
	}
	for from, note := range old.notes {
		if old.nodes[from].parent == 0 {
			continue
		}
		s := &halves[min(note.path&splitBit, 1)]
		to := s.home(note.path)
		for s.nodes[to].parent != 0 {
			to = s.next(to)
		}
		s.nodes[to], s.notes[to] = old.nodes[from], note
		s.count++
	}

	fresh := slices.Repeat(d, max(1, 2*int(splitBit)/len(d)))
	for i := range fresh {
		if fresh[i].ledger == old.ledger {
			fresh[i] = halves[min(uint32(i)&splitBit, 1)]
		}
	}
	return fresh
}
