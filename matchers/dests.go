package matchers

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
)

// scanLimit is the most ids that are searched one by one.
const scanLimit = 16

// A destSet holds the destinations of one pattern. Adding and removing take
// constant time and need a lock. appendTo needs none, but beside a change it
// may give a mixture of old and new.
type destSet struct {
	size      atomic.Uint32
	ids       atomic.Pointer[[]uint32] // the first size are in use
	positions map[uint32]uint32        // of each id, once there are over scanLimit
}

func (s *destSet) members() []uint32 {
	size := s.size.Load() // before ids, which only grows
	if ids := s.ids.Load(); ids != nil {
		return (*ids)[:size]
	}
	return nil
}

func (s *destSet) position(id uint32) (at uint32, found bool) {
	if s.positions != nil {
		at, found = s.positions[id]
		return at, found
	}
	i := slices.Index(s.members(), id)
	return uint32(i), i >= 0
}

func (s *destSet) add(id uint32) {
	if _, found := s.position(id); found {
		return
	}
	members := s.members()
	if len(members) == cap(members) {
		grown := make([]uint32, max(2*len(members), 2))
		copy(grown, members)
		s.ids.Store(&grown)
	}
	if len(members) == scanLimit && s.positions == nil {
		s.positions = make(map[uint32]uint32)
		for at, member := range members {
			s.positions[member] = uint32(at)
		}
	}
	s.put(uint32(len(members)), id)
	s.size.Add(1)
}

// remove reports whether the set is left empty.
func (s *destSet) remove(id uint32) (empty bool) {
	if at, found := s.position(id); found {
		last := s.size.Load() - 1
		if at != last {
			s.put(at, s.members()[last])
		}
		delete(s.positions, id)
		s.size.Store(last)
	}
	return s.size.Load() == 0
}

func (s *destSet) put(at, id uint32) {
	atomic.StoreUint32(&(*s.ids.Load())[at], id)
	if s.positions != nil {
		s.positions[id] = at
	}
}

func (s *destSet) appendTo(dst []uint32) []uint32 {
	members := s.members()
	dst = slices.Grow(dst, len(members))
	added := dst[len(dst):][:len(members)]
	for i := range members {
		added[i] = atomic.LoadUint32(&members[i])
	}
	return dst[:len(dst)+len(members)]
}

// dropRepeats removes repeated ids from dst[start:].
func dropRepeats(dst []uint32, start int) []uint32 {
	ids := dst[start:]
	if len(ids) > scanLimit {
		return dst[:start+keepDistinct(ids)]
	}
	var seen uint64 // a Bloom filter, which spares most ids the search
	kept := 0
	for _, id := range ids {
		bit := uint64(1) << (id & 63)
		if seen&bit == 0 || !slices.Contains(ids[:kept], id) {
			seen |= bit
			ids[kept] = id
			kept++
		}
	}
	return dst[:start+kept]
}

var distinctTables = sync.Pool{New: func() any { return new([]uint32) }}

// keepDistinct moves the distinct ids to the front and returns their number.
func keepDistinct(ids []uint32) (kept int) {
	pooled := distinctTables.Get().(*[]uint32)
	defer distinctTables.Put(pooled)
	order := bits.Len(uint(len(ids))) + 1
	*pooled = slices.Grow((*pooled)[:0], 1<<order)
	table := (*pooled)[:1<<order] // a position in ids plus 1, or 0 if free
	clear(table)

	for _, id := range ids {
		i := int(uint64(id) * golden >> ((64 - order) & 63))
		for table[i] != 0 && ids[table[i]-1] != id {
			i = (i + 1) & (len(table) - 1)
		}
		if table[i] == 0 {
			ids[kept] = id
			kept++
			table[i] = uint32(kept)
		}
	}
	return kept
}
