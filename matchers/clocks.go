package matchers

import "sync/atomic"

// clocks tell a cache which answers a change of bindings may have spoiled.
//
// Each word and each whole key has a clock, which it shares with others of the
// same hash. A change advances one clock that every key it affects is sure to
// watch. An answer holds while the clocks that its key watches stand where they
// did before it was worked out.
type clocks struct {
	readings []atomic.Uint64
	watchers []int32 // how many entries watch each clock
}

const maxClocks = 4096

// These clocks come before the hashed ones.
const (
	anyChange     = iota // advances on every change
	onlyWildcards        // advances for a pattern with no literal word
	fixedClocks
)

// A watchList names the clocks of a key, of its words, and onlyWildcards.
type watchList [8]uint16

// newClocks takes a power of two.
func newClocks(hashed int) clocks {
	return clocks{make([]atomic.Uint64, fixedClocks+hashed), make([]int32, fixedClocks+hashed)}
}

func (c *clocks) of(hash uint32) uint16 {
	return uint16(fixedClocks + int(hash)&(len(c.readings)-fixedClocks-1))
}

func (c *clocks) watchedBy(key string) (list watchList) {
	list[0] = c.of(hashText(key))
	n := 1
	for word := range words(key) {
		if n == len(list)-1 {
			return watchList{anyChange} // too many words to watch one by one
		}
		list[n] = c.of(hashText(word))
		n++
	}
	for ; n < len(list); n++ {
		list[n] = onlyWildcards
	}
	return list
}

// advance records a change to pattern, on the clock that spoils the fewest entries.
func (c *clocks) advance(pattern string) {
	clock := uint16(onlyWildcards)
	if !hasWildcard(pattern) {
		clock = c.of(hashText(pattern))
	}
	for hash := range literalHashes(pattern) {
		if other := c.of(hash); clock == onlyWildcards || c.watchers[other] < c.watchers[clock] {
			clock = other
		}
	}
	c.readings[clock].Add(1)
	c.readings[anyChange].Add(1)
}

func (c *clocks) changes() uint64 { return c.readings[anyChange].Load() }

// sum changes whenever a clock on the list does, since clocks only go forward.
func (c *clocks) sum(list *watchList) uint64 {
	r := c.readings
	return r[list[0]].Load() + r[list[1]].Load() + r[list[2]].Load() + r[list[3]].Load() +
		r[list[4]].Load() + r[list[5]].Load() + r[list[6]].Load() + r[list[7]].Load()
}
