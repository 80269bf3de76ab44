package core

import (
	"hash/maphash"
	"math/bits"
)

// A bindingSet holds the bindings of one exchange, under Broker.mu. It is a hash
// table chained through the bindings, which takes a tenth of a map's memory.
// The zero value is empty.
type bindingSet struct {
	chains []*binding // the length is a power of two
	count  int
}

var bindingSeed = maphash.MakeSeed()

func (id bindingID) hash() uint32 {
	return uint32(maphash.String(bindingSeed, id.key) ^ mix(uint64(id.dest), 0))
}

func (s *bindingSet) chain(hash uint32) **binding { return &s.chains[int(hash)&(len(s.chains)-1)] }

// get returns the binding with an id, or nil.
func (s *bindingSet) get(id bindingID) *binding {
	if s.count == 0 {
		return nil
	}
	hash := id.hash()
	for b := *s.chain(hash); b != nil; b = b.next {
		if b.hash == hash && newBindingID(b.dest, b.key, b.arguments) == id {
			return b
		}
	}
	return nil
}

// add inserts a binding that is not in the set.
func (s *bindingSet) add(b *binding) {
	s.reserve(s.count + 1)
	chain := s.chain(b.hash)
	b.next, *chain = *chain, b
	s.count++
}

// remove deletes a binding that is in the set.
func (s *bindingSet) remove(b *binding) {
	link := s.chain(b.hash)
	for *link != b {
		link = &(*link).next
	}
	*link, b.next = b.next, nil
	s.count--
}

// reserve makes room for n bindings.
func (s *bindingSet) reserve(n int) {
	if n <= len(s.chains) {
		return
	}
	old := *s
	*s = bindingSet{chains: make([]*binding, 1<<bits.Len(uint(n)))}
	for b := range old.all {
		s.add(b)
	}
}

// all yields the bindings in no particular order.
func (s *bindingSet) all(yield func(*binding) bool) {
	for _, next := range s.chains {
		for b := next; b != nil; b = next {
			if next = b.next; !yield(b) {
				return
			}
		}
	}
}
