package matchers_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/mqbench/mqbench/internal/machine"
	"github.com/mqbench/mqbench/matchers"
	"github.com/mqbench/mqbench/matchers/topicgen"
)

func TestMemoryIsFlatUnderChurn(t *testing.T) {
	const window, rounds = 100, 3000
	forEachMatcher(t, func(t *testing.T, fresh func() matchers.Matcher) {
		m := fresh()
		change := func(apply func(string, uint32), i uint32) {
			pattern := fmt.Sprintf("session.%d.a-word-that-is-longer-than-most%s", i, []string{"", "", ".*", ".#.x"}[i%4])
			apply(pattern, i)
			apply(pattern, i+1)
			apply("session.#", i)
		}
		churn := func(from uint32) float64 {
			for i := from; i < from+rounds; i++ {
				change(m.Bind, i+window)
				change(m.Unbind, i)
				if i%16 == 0 {
					m.Match("session.1", nil)
				}
			}
			return machine.LiveHeap()
		}
		before := churn(0)
		if grown := churn(rounds) - before; grown > 3*rounds {
			t.Errorf("grew by %.0f bytes in %d rounds", grown, rounds)
		}
		const kept = 2*rounds + 4 // in the last window, and bound without a wildcard
		if got := m.Match(fmt.Sprintf("session.%d.a-word-that-is-longer-than-most", kept), nil); len(got) != window {
			t.Errorf("%d destinations are left, want %d", len(got), window)
		}
	})
}

func TestLittleUsedMatchersAreSmall(t *testing.T) {
	forEachMatcher(t, func(t *testing.T, fresh func() matchers.Matcher) {
		all := make([]matchers.Matcher, 1000)
		before := machine.LiveHeap()
		for i := range all {
			all[i] = fresh()
		}
		if each := (machine.LiveHeap() - before) / 1000; each > 256 {
			t.Errorf("an empty matcher takes %.0f bytes", each)
		}
		for _, m := range all {
			m.Bind("a.b", 1)
			expect(t, m, "a.b", 1)
		}
		if each := (machine.LiveHeap() - before) / 1000; each > 3000 {
			t.Errorf("a matcher with one binding takes %.0f bytes", each)
		}
		runtime.KeepAlive(all)
	})
}

func TestTrieAndWarmCacheDoNotAllocate(t *testing.T) {
	for _, name := range []string{"trie", "cached"} {
		for _, scheme := range topicgen.Schemes() {
			bindings := scheme.Bindings(1000, 1)
			keys := scheme.Keys(bindings, 200, 0.15, 1)
			m := bindAll(t, name, append(bindings, "#.error"))
			dests, found := make([]uint32, 0, 64), 0
			matchAll := func() {
				for _, key := range keys {
					found += len(m.Match(key, dests))
				}
			}
			for range 10 {
				matchAll()
			}
			if allocs := testing.AllocsPerRun(20, matchAll); allocs != 0 || found == 0 {
				t.Errorf("%s on %s: %v allocations in %d matches, which found %d", name, scheme.Name, allocs, len(keys), found)
			}
		}
	}
}
