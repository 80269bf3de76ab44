package matchers

import (
	"slices"
	"sync/atomic"
	"unsafe"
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

func wordBit(hash uint32) state { return 1 << (uint64(hash) * wordBits >> 32 & 31) }

// A node is half a cache line and holds no pointer, so the garbage collector
// never reads it. Once readers can see a node, its fields are written, and
// read by them, atomically.
type node struct {
	piece         // on the edge from the parent
	parent uint32 // the parent's id, or 0 in a free slot
	id     uint32
	state  uint32
	dest   uint32
}

func (n *node) loadState() state { return state(atomic.LoadUint32(&n.state)) }

// storeState skips a needless store, which would take the cache line from readers.
func (n *node) storeState(s state) {
	if n.loadState() != s {
		atomic.StoreUint32(&n.state, uint32(s))
	}
}

func (n *node) isFree() bool { return atomic.LoadUint32(&n.parent) == 0 }
func (n *node) free()        { atomic.StoreUint32(&n.parent, 0) }

func (n *node) is(parent uint32, p piece) bool {
	return uint64(atomic.LoadUint32(&n.parent)^parent)|(atomic.LoadUint64(&n.lo)^p.lo)|(atomic.LoadUint64(&n.hi)^p.hi) == 0
}

func (n *node) store(from node) {
	atomic.StoreUint64(&n.lo, from.lo)
	atomic.StoreUint64(&n.hi, from.hi)
	atomic.StoreUint32(&n.parent, from.parent)
	atomic.StoreUint32(&n.id, from.id)
	atomic.StoreUint32(&n.state, from.state)
	atomic.StoreUint32(&n.dest, from.dest)
}

// A nodeInfo is what only writers need to know about a node.
type nodeInfo struct {
	path     path
	children uint32
}

// A directory is a hash table of nodes that grows one segment at a time
// (extendible hashing), so no change pauses for longer than it takes to copy a
// few thousand nodes. The low bits of a path pick the segment. The length is a
// power of two, and a published directory is never changed.
type directory []segment

// A segment is a linear-probing table of the nodes whose paths end in the same
// depth bits. It may stand in the directory more than once.
type segment struct {
	nodes []node
	*segmentInfo
}

// A segmentInfo is what only writers need to know about a segment.
type segmentInfo struct {
	infos []nodeInfo // parallel to nodes
	count int
	depth int
}

// element is &s[i] without the bounds check, for an i that a mask or segment.home has bounded.
func element[T any](s []T, i int) *T {
	return (*T)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(s)), uintptr(i)*unsafe.Sizeof(s[0])))
}

func (d directory) segment(h path) *segment {
	if len(d) == 1 {
		return &d[0] // need not wait for h
	}
	return element(d, int(h)&(len(d)-1))
}

// home is the first slot to probe for a path.
func (s *segment) home(h path) int { return int(uint64(h) * uint64(len(s.nodes)) >> 32) }

func (s *segment) next(slot int) int {
	if slot++; slot == len(s.nodes) {
		return 0
	}
	return slot
}

// find returns the child of parent along p, or nil. h is the child's path.
func (d directory) find(h path, parent uint32, p piece) *node {
	s := d.segment(h)
	if slot, found := s.seek(h, parent, p); found {
		return &s.nodes[slot]
	}
	return nil
}

// prefetch reads the home slot of each edge. Their cache misses then overlap, which
// they cannot once atomic stores stand between them.
func (d directory) prefetch(edges []edge) {
	for i := range edges {
		s := d.segment(edges[i].path)
		slot := s.home(edges[i].path)
		atomic.LoadUint32(&s.nodes[slot].parent)
		atomic.LoadUint32(&s.infos[slot].children)
	}
}

// seek returns the slot of a child, or else the free slot where it belongs.
func (s *segment) seek(h path, parent uint32, p piece) (slot int, found bool) {
	for slot = s.home(h); !s.nodes[slot].isFree(); slot = s.next(slot) {
		if s.nodes[slot].is(parent, p) {
			return slot, true
		}
	}
	return slot, false
}

// remove frees a slot, and closes the gap so that no tombstone is left.
func (s *segment) remove(gap int) {
	distance := func(from, to int) int { return (to - from + len(s.nodes)) % len(s.nodes) }
	for slot := s.next(gap); !s.nodes[slot].isFree(); slot = s.next(slot) {
		if distance(s.home(s.infos[slot].path), slot) >= distance(gap, slot) {
			s.nodes[gap].store(s.nodes[slot])
			s.infos[gap] = s.infos[slot]
			gap = slot
		}
	}
	s.nodes[gap].free()
	s.count--
}

const (
	// A segment grows to splitSlots, and is then split in two.
	splitSlots = 8192
	// maxDepth bounds the directory, even if many nodes have the same path.
	maxDepth = 16
	// Segments have spare room until roomyDepth, some 20,000 nodes in all. Collisions
	// cost more than memory does while a trie fits the processor's caches.
	roomyDepth = 4
	minSlots   = 8
)

func slotsFor(count, depth int) int {
	if depth < roomyDepth {
		return max(count*5, minSlots)
	}
	return max(count*5/2, minSlots)
}

func (s *segment) isCrowded() bool { return slotsFor(s.count, s.depth) > len(s.nodes)*3/2 }
func (s *segment) isSparse() bool  { return slotsFor(s.count, s.depth) < len(s.nodes)/4 }

func newSegment(slots, depth int) segment {
	return segment{make([]node, slots), &segmentInfo{infos: make([]nodeInfo, slots), depth: depth}}
}

// freeSlot returns the slot where a new node with path h belongs.
func (s *segment) freeSlot(h path) int {
	slot := s.home(h)
	for !s.nodes[slot].isFree() {
		slot = s.next(slot)
	}
	return slot
}

// copyIn adds a node to a segment that readers cannot see yet.
func (s *segment) copyIn(from *segment, slot int) {
	to := s.freeSlot(from.infos[slot].path)
	s.nodes[to], s.infos[to] = from.nodes[slot], from.infos[slot]
	s.count++
}

// resized returns a copy of s with the given number of slots.
func (s *segment) resized(slots int) segment {
	fresh := newSegment(slots, s.depth)
	// Nodes with many children are visited most, so they go first and get their home slots.
	for _, busy := range [...]bool{true, false} {
		for slot, info := range s.infos {
			if !s.nodes[slot].isFree() && (info.children > 2) == busy {
				fresh.copyIn(s, slot)
			}
		}
	}
	return fresh
}

// split moves the nodes whose paths have bit to a new segment. The others stay,
// so a growing trie leaves no garbage.
func (s *segment) split(bit path) segment {
	s.depth++
	upper := newSegment(len(s.nodes), s.depth)
	// From a free slot on, each node comes after all those that it was displaced by.
	slot := s.freeSlot(0)
	for range s.nodes {
		if slot = s.next(slot); s.nodes[slot].isFree() {
			continue
		}
		n, info := s.nodes[slot], s.infos[slot]
		if info.path&bit != 0 {
			upper.copyIn(s, slot)
			s.nodes[slot].free()
		} else if s.home(info.path) != slot {
			s.nodes[slot].free()
			to := s.freeSlot(info.path)
			s.nodes[to].store(n)
			s.infos[to] = info
		}
	}
	s.count -= upper.count
	return upper
}

// rebuilt returns a directory in which the segment of h is resized to suit its
// count, or split in two.
func (d directory) rebuilt(h path) directory {
	old := d.segment(h)
	slots := slotsFor(old.count, old.depth)
	var fresh segment
	var bit path // of the paths that go to fresh; 0 for all
	switch {
	case old.depth == maxDepth:
		fresh = old.resized(slots)
	case slots > splitSlots && len(old.nodes) == splitSlots:
		bit = 1 << old.depth
		fresh = old.split(bit)
	default:
		fresh = old.resized(min(slots, splitSlots))
	}
	d = slices.Repeat(d, max(1, 2*int(bit)/len(d)))
	for i := range d {
		if d[i].segmentInfo == old.segmentInfo && path(i)&bit == bit {
			d[i] = fresh
		}
	}
	return d
}
