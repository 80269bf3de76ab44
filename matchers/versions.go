package matchers

import "sync/atomic"

// versions tell a cache which answers a change of bindings may have made stale.
//
// Each word and each whole key hashes to a counter. A change increments one
// counter that every key it can affect depends on. An answer is valid while the
// counters that its key depends on have not moved.
type versions struct {
	counters   []atomic.Uint64
	dependents []int32 // how many entries depend on each counter
}

const maxCounters = 4096

// These counters come before the hashed ones.
const (
	anyChange     = iota // advances on every change
	onlyWildcards        // advances for a pattern with no literal word
	fixedCounters
)

// dependencies are the counters of a key, of its words, and onlyWildcards.
type dependencies [8]uint16

// newVersions takes a power of two.
func newVersions(hashed int) versions {
	return versions{make([]atomic.Uint64, fixedCounters+hashed), make([]int32, fixedCounters+hashed)}
}

func (c *versions) of(hash uint32) uint16 {
	return uint16(fixedCounters + int(hash)&(len(c.counters)-fixedCounters-1))
}

func (c *versions) dependenciesOf(key string) (list dependencies) {
	list[0] = c.of(hashText(key))
	n := 1
	for word := range words(key) {
		if n == len(list)-1 {
			return dependencies{anyChange} // too many words to list
		}
		list[n] = c.of(hashText(word))
		n++
	}
	for ; n < len(list); n++ {
		list[n] = onlyWildcards
	}
	return list
}

// advance records a change to pattern, on the counter that the fewest entries depend on.
func (c *versions) advance(pattern string) {
	counter := uint16(onlyWildcards)
	if !hasWildcard(pattern) {
		counter = c.of(hashText(pattern))
	}
	for hash := range literalHashes(pattern) {
		if other := c.of(hash); counter == onlyWildcards || c.dependents[other] < c.dependents[counter] {
			counter = other
		}
	}
	c.counters[counter].Add(1)
	c.counters[anyChange].Add(1)
}

func (c *versions) changes() uint64 { return c.counters[anyChange].Load() }

// sum changes whenever a counter on the list does, since counters only rise.
func (c *versions) sum(list *dependencies) uint64 {
	r := c.counters
	return r[list[0]].Load() + r[list[1]].Load() + r[list[2]].Load() + r[list[3]].Load() +
		r[list[4]].Load() + r[list[5]].Load() + r[list[6]].Load() + r[list[7]].Load()
}
