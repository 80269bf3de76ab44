package matchers

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestRegularNamesSpreadOverTheTable(t *testing.T) {
	formats := []string{"%d", "%07d", "%08d", "%012d", "%015d", "%016d", "%032d", "%-15d", "shop%d.*.x", "aaaaaaaaaaa%d"}
	for _, format := range formats {
		m := newTrie().(*trie)
		for i := range 3000 {
			m.Bind(fmt.Sprintf(format, i), 1)
		}
		var nodes, steps int
		for _, s := range *m.directory.Load() {
			for slot, info := range s.infos {
				if !s.nodes[slot].isFree() {
					nodes++
					steps += (slot - s.home(info.path) + len(s.nodes)) % len(s.nodes)
				}
			}
		}
		if nodes < 3000 || steps > nodes/2 {
			t.Errorf("%s: %d nodes lie %d slots from home in all", format, nodes, steps)
		}
	}
}

func TestTrieGivesMemoryBack(t *testing.T) {
	m := newTrie().(*trie)
	for round, change := range []func(string, uint32){m.Bind, m.Unbind} {
		for i := range 5000 {
			change(fmt.Sprintf("a.%d.*.#.b.#", i), 1)
		}
		if got := m.Match("a.4999.x.b", nil); len(got) != 1-round {
			t.Fatalf("round %d leaves %v", round, got)
		}
	}
	for _, s := range *m.directory.Load() {
		if s.count != 0 || len(s.nodes) > 64 {
			t.Fatalf("a segment keeps %d nodes in %d slots", s.count, len(s.nodes))
		}
	}
	if s := m.root.loadState(); s != 0 {
		t.Errorf("the root's state is %#x", s)
	}
}

func TestSegmentsSplitAndShrinkUnderReaders(t *testing.T) {
	const size, kept = 2 * splitSlots, 500
	m := newTrie().(*trie)
	keys := make([]string, size)
	for i := range keys {
		keys[i] = fmt.Sprintf("%d.x.%d", i%1000, i)
	}
	pattern := func(i uint32) string { return strings.Replace(keys[i], "x", []string{"x", "*", "#"}[i%3], 1) }

	var bound, matches atomic.Uint32 // the first bound patterns are in the trie
	var done atomic.Bool
	var readers sync.WaitGroup
	defer readers.Wait()
	defer done.Store(true)
	for seed := range uint64(2) {
		readers.Go(func() {
			for rng := rand.New(rand.NewPCG(seed, 0)); !done.Load(); {
				i := rng.Uint32N(size)
				before := bound.Load()
				got := m.Match(keys[i], nil)
				mustMatch := i < min(before, bound.Load())
				if (mustMatch || len(got) > 0) && !slices.Equal(got, []uint32{i}) {
					t.Errorf("with %d patterns bound, %q gives %v", before, keys[i], got)
					return
				}
				if matches.Add(1)%64 == 0 {
					runtime.Gosched() // so that the writer gets a turn on one core
				}
			}
		})
	}
	awaitReaders := func(i uint32) {
		for seen := matches.Load(); i%256 == 0 && matches.Load() == seen && !t.Failed(); {
			runtime.Gosched()
		}
	}
	for i := range uint32(size) {
		m.Bind(pattern(i), i)
		bound.Store(i + 1)
		awaitReaders(i)
	}
	grown := *m.directory.Load()
	for i := uint32(size - 1); i >= kept; i-- {
		bound.Store(i)
		m.Unbind(pattern(i), i)
		awaitReaders(i)
	}
	if shrunk := *m.directory.Load(); len(grown) < 4 || len(shrunk[0].nodes) >= len(grown[0].nodes) {
		t.Errorf("%d segments, of which the first went from %d to %d slots", len(grown), len(grown[0].nodes), len(shrunk[0].nodes))
	}
}

// counting counts the questions that a cache passes on.
type counting struct {
	Matcher
	asked int
}

func (c *counting) Match(key string, dst []uint32) []uint32 {
	c.asked++
	return c.Matcher.Match(key, dst)
}

func TestCacheKeepsUnrelatedAnswersThroughAChange(t *testing.T) {
	const keys = 500
	inner := &counting{Matcher: newTrie()}
	m := NewCached(inner)
	misses := func() int {
		inner.asked = 0
		for i := range keys {
			m.Match("order.shop"+strconv.Itoa(i)+".created", nil)
		}
		return inner.asked
	}
	for range 5 {
		misses()
	}
	// A few keys may share a set, or a clock with the pattern.
	for _, pattern := range []string{"order.shop7.created", "order.shop7.web.#", "*.unknown.words.created"} {
		m.Bind(pattern, 1)
		if n := misses(); n > keys/20 {
			t.Errorf("binding %q costs %d misses", pattern, n)
		}
	}
	m.Bind("*.#", 1)
	if first, second := misses(), misses(); first != keys || second > keys/20 {
		t.Errorf("binding *.# costs %d misses, then %d", first, second)
	}
}

func TestCacheIsBypassedOnlyWhileKeysDoNotRepeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner := &counting{Matcher: newTrie()}
		m := NewCached(inner).(*cached)
		m.Bind("#", 7)
		misses := func(keys int, key func(int) string) int {
			inner.asked = 0
			for i := range keys {
				if got := m.Match(key(i), nil); !slices.Equal(got, []uint32{7}) {
					t.Fatalf("%q gives %v", key(i), got)
				}
			}
			return inner.asked
		}
		for round := 0; round == 0 || round < 100 && m.cache.Load().mode.Load() != bypassed; round++ {
			misses(20_000, func(i int) string { return strconv.Itoa(round*20_000 + i) })
		}
		hot := func(int) string { return "hot" }
		if n := misses(1000, hot); n != 1000 {
			t.Errorf("after keys that never repeat, the cache still answers %d times", 1000-n)
		}
		time.Sleep(2 * bypassTime)
		if n := misses(1000, hot); n != 1 {
			t.Errorf("after the bypass, one key misses %d times", n)
		}
	})
}

func TestCacheIsBounded(t *testing.T) {
	for _, load := range []struct{ dests, keys int }{{1, 60_000}, {4000, 3000}} {
		m := NewCached(fixedAnswer{newTrie(), make([]uint32, load.dests)}).(*cached)
		var dst []uint32
		for i := range load.keys {
			dst = m.Match(strconv.Itoa(i), dst[:0])
		}
		c := m.cache.Load()
		var count, bytes int
		for set := range c.entries {
			for way := range cacheWays {
				if e := c.entries[set][way].Load(); e != nil {
					count++
					bytes += e.bytes()
				}
			}
		}
		if count < 500 || count > 32_768 || bytes > 16<<20 {
			t.Errorf("%+v: the cache holds %d entries and %d bytes", load, count, bytes)
		}
	}
}

type fixedAnswer struct {
	Matcher
	dests []uint32
}

func (f fixedAnswer) Match(_ string, dst []uint32) []uint32 { return append(dst, f.dests...) }

func TestPackedKeyKeepsEveryByte(t *testing.T) {
	for size := range 80 {
		key := make([]byte, size)
		equals := func(other string) bool {
			var a, b packedKey
			a.pack(strings.Repeat("\x00", size))
			b.pack(other)
			return a.equals(&b)
		}
		if !equals(string(key)) || equals(string(key)+"\x00") {
			t.Fatalf("wrong about keys of %d bytes", size)
		}
		for i := range key {
			key[i] = 1
			if equals(string(key)) {
				t.Fatalf("missed byte %d of %d", i, size)
			}
			key[i] = 0
		}
	}
}

func TestRegularKeysSpreadOverTheCache(t *testing.T) {
	const sets = 1024
	formats := []string{"%016d", "%024d", "%064d", "%-16d", "%-33d", "order.shop%d.created", "telemetry.rotterdam.%08d.inlet.humidity"}
	for _, format := range formats {
		var perSet [sets]int
		var perTag [256]int
		for i := range 8 * sets {
			hash := new(packedKey).pack(fmt.Sprintf(format, i))
			perSet[hash%sets]++
			perTag[hash>>56]++
		}
		if slices.Max(perSet[:]) > 24 || slices.Max(perTag[:]) > 64 {
			t.Errorf("%s: %d keys share a set and %d a tag", format, slices.Max(perSet[:]), slices.Max(perTag[:]))
		}
	}
}

func TestTrieMatchWaitsOutAHalfMadeChange(t *testing.T) {
	m := newTrie().(*trie)
	m.Bind("a.b", 1)
	whole := m.root.loadState()
	m.beginChange()
	m.root.storeState(0)
	answer := make(chan []uint32, 1)
	go func() { answer <- m.Match("a.b", nil) }()
	stacks := make([]byte, 1<<20)
	for len(answer) == 0 && !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("[sync.Mutex.Lock")) {
		runtime.Gosched()
	}
	m.root.storeState(whole)
	m.endChange()
	if got := <-answer; !slices.Equal(got, []uint32{1}) {
		t.Errorf("got %v", got)
	}
}
