package matchers

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A cache starts with minCacheSets of cacheWays entries each, and grows with use.
	cacheWays    = 8
	minCacheSets = 4
	maxCacheSets = 4096
	// maxCacheBytes bounds the keys and answers that a cache holds.
	maxCacheBytes = 16 << 20
	// A full set stores one miss in admitOneIn. A popular key soon gets in, while
	// a stream of rare keys evicts little and allocates little.
	admitOneIn = 64
	// One in measureOneIn of those admissions starts a sample of the hit rate.
	measureOneIn = 512
	sampleSize   = 256
	// With fewer than minHits in a sample the cache costs more than it saves, and is
	// bypassed until the next. A timer ends the bypass, since counting would slow every match.
	minHits    = sampleSize / 8
	bypassTime = 10 * time.Millisecond
)

// The modes of a cache.
const (
	serving   = iota
	measuring // lookups are counted, and every miss is admitted
	bypassed
)

// NewCached returns a matcher that remembers inner's answers, for up to 32,768
// keys and 16 MB of keys and ids. It starts small and grows with use. A change
// of bindings keeps the answers for most keys that the pattern cannot match.
// While keys hardly repeat, it passes nearly all of them straight to inner.
// From here on, inner must be changed only through the result.
func NewCached(inner Matcher) Matcher { return &cached{inner: inner} }

type cached struct {
	inner Matcher
	cache atomic.Pointer[cache] // nil until the first Match
}

// A cache is a set-associative table of answers. A hit takes no lock, and
// writes nothing unless it is part of a sample.
type cache struct {
	tags     []atomic.Uint64 // for each set, a byte of each key's hash; 0 is free
	entries  [][cacheWays]atomic.Pointer[cacheEntry]
	versions versions
	mode     atomic.Uint32

	_      [64]byte      // keeps what is written off the cache line that every match reads
	sample atomic.Uint32 // lookups counted in the low half, and hits in the high half

	mu    sync.Mutex // held to store an entry or advance a counter
	count int
	bytes int
}

// A cacheEntry is the answer for one key. Only changes and sum change once it is stored.
type cacheEntry struct {
	key   packedKey
	dests []uint32
	// The answer is valid while either of these is current. The first is quicker to check.
	changes   atomic.Uint64 // of the anyChange counter
	sum       atomic.Uint64 // of the counters in dependsOn
	dependsOn dependencies
	destSpace [4]uint32 // holds dests, if they fit
}

func (e *cacheEntry) bytes() int { return e.key.size + 4*len(e.dests) }

func newCache(sets int) *cache {
	return &cache{
		tags:     make([]atomic.Uint64, sets),
		entries:  make([][cacheWays]atomic.Pointer[cacheEntry], sets),
		versions: newVersions(min(sets*cacheWays, maxCounters)),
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

// invalidate runs after inner has changed, so any newer cache holds only new answers.
func (m *cached) invalidate(pattern string) {
	if c := m.cache.Load(); c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.versions.advance(pattern)
	}
}

func (m *cached) Match(key string, dst []uint32) []uint32 {
	c := m.cache.Load()
	if c != nil && c.mode.Load() == bypassed {
		return m.inner.Match(key, dst)
	}
	return m.lookUp(c, key, dst)
}

func (m *cached) lookUp(c *cache, key string, dst []uint32) []uint32 {
	if c == nil {
		m.cache.CompareAndSwap(nil, newCache(minCacheSets))
		c = m.cache.Load()
	}
	mode := c.mode.Load()
	var packed packedKey
	hash := packed.pack(key)
	set, tag := int(hash)&(len(c.tags)-1), max(byte(hash>>56), 1)
	tags := c.tags[set].Load()
	for marks := findByte(tags, tag); marks != 0; marks &= marks - 1 {
		way := firstByte(marks)
		e := c.entries[set][way].Load()
		if e == nil || !packed.equals(&e.key) {
			continue
		}
		if mode == measuring {
			c.record(1)
		}
		if e.changes.Load() != c.versions.changes() && e.sum.Load() != c.versions.sum(&e.dependsOn) {
			return m.fill(c, place{set, way, tag}, e, key, dst)
		}
		if len(e.dests) <= len(e.destSpace) && cap(dst)-len(dst) >= len(e.destSpace) {
			*(*[len(e.destSpace)]uint32)(dst[len(dst):cap(dst)]) = e.destSpace // one move, and no loop
			return dst[:len(dst)+len(e.dests)]
		}
		return append(dst, e.dests...)
	}
	if mode == measuring {
		c.record(0)
	}
	if free := findByte(tags, 0); free != 0 {
		return m.fill(c, place{set, firstByte(free), tag}, nil, key, dst)
	}
	if mode != measuring && rand.Uint32()%admitOneIn != 0 {
		return m.inner.Match(key, dst)
	}
	if mode == serving && rand.Uint32()%measureOneIn == 0 {
		c.mode.Store(measuring)
	}
	return m.fill(c, place{set, rand.IntN(cacheWays), tag}, nil, key, dst)
}

// record counts a lookup, and sets the mode once the sample is complete.
func (c *cache) record(hits uint32) {
	sample := c.sample.Add(hits<<16 + 1)
	if uint16(sample) != sampleSize {
		return
	}
	c.sample.Store(0)
	if sample>>16 < minHits {
		c.mode.Store(bypassed)
		time.AfterFunc(bypassTime, func() { c.mode.Store(measuring) })
	} else {
		c.mode.Store(serving)
	}
}

// A place is where an entry goes.
type place struct {
	set, way int
	tag      byte
}

// fill asks inner and keeps the answer. stale is the key's old entry, or nil.
func (m *cached) fill(c *cache, at place, stale *cacheEntry, key string, dst []uint32) []uint32 {
	var dependsOn dependencies
	if stale != nil {
		dependsOn = stale.dependsOn
	} else {
		dependsOn = c.versions.dependenciesOf(key)
	}
	changes := c.versions.changes()
	sum := c.versions.sum(&dependsOn)
	start := len(dst)
	dst = m.inner.Match(key, dst)

	if stale != nil && slices.Equal(stale.dests, dst[start:]) {
		stale.changes.Store(changes)
		stale.sum.Store(sum)
		return dst
	}
	if !c.mu.TryLock() {
		return dst // a later miss will do
	}
	defer c.mu.Unlock()
	if !c.vacate(at, len(key)+4*len(dst[start:])) {
		return dst
	}
	e := &cacheEntry{dependsOn: dependsOn}
	e.key.pack(key)
	e.key.other = strings.Clone(e.key.other) // key may be part of a large buffer
	e.dests = append(e.destSpace[:0], dst[start:]...)
	e.changes.Store(changes)
	e.sum.Store(sum)
	c.store(at, e)
	if sets := len(c.tags); sets < maxCacheSets && c.count > sets*cacheWays/3 {
		m.cache.CompareAndSwap(c, newCache(sets*4))
	}
	return dst
}

// vacate empties a place, and reports whether an entry of this size then fits in the cache.
func (c *cache) vacate(at place, bytes int) bool {
	if old := c.entries[at.set][at.way].Swap(nil); old != nil {
		c.account(old, -1)
	}
	return c.bytes+bytes <= maxCacheBytes
}

func (c *cache) store(at place, e *cacheEntry) {
	c.account(e, 1)
	c.entries[at.set][at.way].Store(e)
	tags, shift := &c.tags[at.set], 8*at.way
	tags.Store(tags.Load()&^(0xff<<shift) | uint64(at.tag)<<shift)
}

func (c *cache) account(e *cacheEntry, sign int) {
	c.count += sign
	c.bytes += sign * e.bytes()
	for _, counter := range e.dependsOn {
		c.versions.dependents[counter] += int32(sign)
	}
}
