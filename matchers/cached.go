package matchers

import (
	"hash/maphash"
	"math/rand/v2"
	"sync"
	"sync/atomic"
)

const (
	// A cache starts with minCacheSets of cacheWays entries each, and grows with use.
	cacheWays    = 8
	minCacheSets = 4
	maxCacheSets = 4096
	// maxCacheBytes bounds the keys and answers that a cache holds.
	maxCacheBytes = 16 << 20
	// A full set admits one miss in admitOneIn. Popular keys soon get their
	// turn, and a stream of rare ones neither evicts them nor pays for entries.
	admitOneIn = 64
)

// NewCached returns a matcher that remembers inner's answers for up to 32,768
// keys and 16 MB. A change of bindings drops only answers to keys that share a
// word with the pattern, or all of them if it is nothing but wildcards.
// From here on, inner must be changed only through the result.
func NewCached(inner Matcher) Matcher { return &cached{inner: inner} }

type cached struct {
	inner Matcher
	cache atomic.Pointer[cache] // nil until the first Match
}

// A cache is a set-associative table of answers. A hit takes no lock and
// writes nothing.
//
// Each word has a clock, shared with the words of the same hash. A change
// advances the clock of one word that every key it affects must have. An entry
// holds while the clocks of its key's words stand where they did before the
// answer was worked out.
type cache struct {
	tags    []atomic.Uint64 // for each set, a byte of each entry's hash; 0 is free
	entries [][cacheWays]atomic.Pointer[entry]
	clocks  []atomic.Uint64

	mu       sync.Mutex
	watchers []uint32 // how many entries read each clock
	count    int
	bytes    int
}

// These clocks come before those of words.
const (
	anyChangeClock = iota // advances on every change
	wildcardClock         // advances for a pattern with no literal word
	wordClocks
)

// An entry is one answer, never changed once stored.
type entry struct {
	key     []byte
	dests   []uint32
	changes uint64 // the reading of anyChangeClock
	// Usual keys and answers lie in the entry itself, which saves cache misses.
	destSpace [4]uint32
	keySpace  [80]byte
	clocks    [8]uint16
	sum       uint64 // of the readings of clocks
}

func (e *entry) bytes() int { return len(e.key) + 4*len(e.dests) }

func newCache(sets int) *cache {
	clocks := wordClocks + min(sets*cacheWays, 4096)
	return &cache{
		tags:     make([]atomic.Uint64, sets),
		entries:  make([][cacheWays]atomic.Pointer[entry], sets),
		clocks:   make([]atomic.Uint64, clocks),
		watchers: make([]uint32, clocks),
	}
}

func (m *cached) Bind(pattern string, dest uint32) {
	m.inner.Bind(pattern, dest)
	m.invalidate(pattern)
}

func (m *cached) Unbind(pattern string, dest uint32) {
	m.inner.Unbind(pattern, dest)
	m.invalidate(pattern)
}

// invalidate follows the change to inner, so a cache that is made after the
// one it sees here can only learn the new answers.
func (m *cached) invalidate(pattern string) {
	c := m.cache.Load()
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	quietest := uint16(wildcardClock)
	for hash := range literalHashes(pattern) {
		if clock := c.clockOf(hash); quietest == wildcardClock || c.watchers[clock] < c.watchers[quietest] {
			quietest = clock
		}
	}
	c.clocks[quietest].Add(1)
	c.clocks[anyChangeClock].Add(1)
}

func (m *cached) Match(key string, dst []uint32) []uint32 {
	c := m.cache.Load()
	if c == nil {
		m.cache.CompareAndSwap(nil, newCache(minCacheSets))
		c = m.cache.Load()
	}
	hash := maphash.String(hashSeed, key)
	set, tag := int(hash)&(len(c.tags)-1), max(byte(hash>>56), 1)
	tags := c.tags[set].Load()
	for hits := findByte(tags, tag); hits != 0; hits &= hits - 1 {
		way := firstByte(hits)
		e := c.entries[set][way].Load()
		if e == nil || string(e.key) != key {
			continue
		}
		if e.changes != c.clocks[anyChangeClock].Load() && e.sum != c.read(&e.clocks) {
			return m.learn(c, place{set, way, tag}, key, dst)
		}
		if len(e.dests) <= len(e.destSpace) && cap(dst)-len(dst) >= len(e.destSpace) {
			*(*[4]uint32)(dst[len(dst):cap(dst)]) = e.destSpace
			return dst[:len(dst)+len(e.dests)]
		}
		return append(dst, e.dests...)
	}
	if free := findByte(tags, 0); free != 0 {
		return m.learn(c, place{set, firstByte(free), tag}, key, dst)
	}
	if way := rand.Uint32N(admitOneIn * cacheWays); way < cacheWays {
		return m.learn(c, place{set, int(way), tag}, key, dst)
	}
	return m.inner.Match(key, dst)
}

type place struct {
	set, way int
	tag      byte
}

// learn asks inner and keeps the answer.
func (m *cached) learn(c *cache, at place, key string, dst []uint32) []uint32 {
	e := &entry{clocks: c.clocksOf(key), changes: c.clocks[anyChangeClock].Load()}
	e.sum = c.read(&e.clocks)
	start := len(dst)
	dst = m.inner.Match(key, dst)
	e.key = append(e.keySpace[:0], key...)
	e.dests = append(e.destSpace[:0], dst[start:]...)

	if !c.mu.TryLock() {
		return dst // a later miss will do
	}
	defer c.mu.Unlock()
	c.store(at, e)
	if sets := len(c.tags); sets < maxCacheSets && c.count > sets*cacheWays/3 {
		m.cache.CompareAndSwap(c, newCache(sets*4))
	}
	return dst
}

func (c *cache) store(at place, e *entry) {
	slot := &c.entries[at.set][at.way]
	if old := slot.Load(); old != nil {
		c.account(old, -1)
	}
	if c.bytes+e.bytes() <= maxCacheBytes {
		c.account(e, 1)
	} else {
		e = nil
	}
	slot.Store(e)
	shift := 8 * at.way
	tags := &c.tags[at.set]
	tags.Store(tags.Load()&^(0xff<<shift) | uint64(at.tag)<<shift)
}

func (c *cache) account(e *entry, sign int) {
	c.count += sign
	c.bytes += sign * e.bytes()
	for _, clock := range e.clocks {
		c.watchers[clock] += uint32(sign)
	}
}

func (c *cache) clockOf(wordHash uint32) uint16 {
	return uint16(wordClocks + int(wordHash)&(len(c.clocks)-wordClocks-1))
}

// clocksOf lists the clocks that a key depends on, padded with wildcardClock.
// A key with too many words to list depends on every change.
func (c *cache) clocksOf(key string) (clocks [8]uint16) {
	n := 0
	for word := range words(key) {
		if n == len(clocks)-1 {
			return [8]uint16{anyChangeClock}
		}
		clocks[n] = c.clockOf(hashWord(word))
		n++
	}
	for ; n < len(clocks); n++ {
		clocks[n] = wildcardClock
	}
	return clocks
}

func (c *cache) read(clocks *[8]uint16) (sum uint64) {
	for _, clock := range clocks {
		sum += c.clocks[clock].Load()
	}
	return sum
}
