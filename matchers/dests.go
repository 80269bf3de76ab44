package matchers

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
)

// A destSet holds the destinations of one pattern. Adding and removing take
// constant time and need a lock. appendTo needs none, but beside a change it
// may give a mixture of old and new.
type destSet struct {
	size atomic.Uint32
	ids  atomic.Pointer[[]uint32] // the first size are in use
	// links is a chained hash table of the ids. It has the link that follows each
	// position, and then the head of each chain. A link is a position plus 1, or 0.
	links []uint32
}

func (s *destSet) members() []uint32 {
	size := s.size.Load() // before ids, which only grows
	if ids := s.ids.Load(); ids != nil {
		return (*ids)[:size]
	}
	return nil
}

// linkTo returns the link that leads to id, or else the 0 that ends its chain.
func (s *destSet) linkTo(id uint32) *uint32 {
	ids := *s.ids.Load()
	link := &s.links[len(ids)+int(uint64(id)*golden>>32*uint64(len(ids))>>32)]
	for *link != 0 && ids[*link-1] != id {
		link = &s.links[*link-1]
	}
	return link
}

func (s *destSet) add(id uint32) {
	members := s.members()
	if len(members) == cap(members) {
		grown := make([]uint32, max(2*len(members), 2))
		copy(grown, members)
		s.ids.Store(&grown)
		s.links = make([]uint32, 2*len(grown))
		for at, member := range members {
			*s.linkTo(member) = uint32(at) + 1
		}
	}
	if link, at := s.linkTo(id), len(members); *link == 0 {
		atomic.StoreUint32(&(*s.ids.Load())[at], id)
		s.links[at], *link = 0, s.size.Add(1)
	}
}

// remove reports whether the set is left empty.
func (s *destSet) remove(id uint32) (empty bool) {
	members := s.members()
	if len(members) == 0 {
		return true
	}
	link := s.linkTo(id)
	if *link == 0 {
		return false
	}
	at, last := *link-1, uint32(len(members)-1)
	*link = s.links[at]
	if at != last { // the last id fills the gap
		*s.linkTo(members[last]) = at + 1
		s.links[at] = s.links[last]
		atomic.StoreUint32(&members[at], members[last])
	}
	s.size.Store(last)
	return last == 0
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

// scanLimit is the most ids that are searched one by one.
const scanLimit = 16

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
