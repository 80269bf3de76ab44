package topicgen

import (
	"time"

	"github.com/mqbench/mqbench/matchers"
)

// A Cursor feeds a stream of keys to a matcher, round and round, for a benchmark.
type Cursor struct {
	// Sum adds up every id returned, so that the cost of reading them is timed too.
	Sum uint32

	matcher matchers.Matcher
	keys    []string
	at      int
	dests   []uint32
}

// NewCursor starts at the first of keys, which must not be empty.
func NewCursor(m matchers.Matcher, keys []string) *Cursor {
	return &Cursor{matcher: m, keys: keys, dests: make([]uint32, 0, 64)}
}

// Match matches the next key.
func (c *Cursor) Match() {
	c.dests = c.matcher.Match(c.keys[c.at], c.dests[:0])
	for _, id := range c.dests {
		c.Sum += id
	}
	if c.at++; c.at == len(c.keys) {
		c.at = 0
	}
}

// Warm matches for long enough to fill a cache, so that what follows is the steady state.
func (c *Cursor) Warm() {
	for start := time.Now(); time.Since(start) < 50*time.Millisecond; {
		c.Match()
	}
}
