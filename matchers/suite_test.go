package matchers_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/matchers"
	"github.com/mqbench/mqbench/matchers/matchertest"
)

func newMatcher(tb testing.TB, name string) matchers.Matcher {
	tb.Helper()
	m, err := matchers.New(name)
	if err != nil {
		tb.Fatal(err)
	}
	return m
}

// bindAll gives each pattern a destination of its own.
func bindAll(tb testing.TB, name string, patterns []string) matchers.Matcher {
	m := newMatcher(tb, name)
	for dest, pattern := range patterns {
		m.Bind(pattern, uint32(dest))
	}
	return m
}

// forEachMatcher runs test on everything in the registry, and on a cache over
// something other than the trie.
func forEachMatcher(t *testing.T, test func(t *testing.T, fresh func() matchers.Matcher)) {
	for _, name := range append(matchers.Names(), "cached-regex") {
		t.Run(name, func(t *testing.T) {
			test(t, func() matchers.Matcher { return newMatcher(t, name) })
		})
	}
}

func expect(t *testing.T, m matchers.Matcher, key string, want ...uint32) {
	t.Helper()
	got := m.Match(key, nil)
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Fatalf("Match(%.300q) = %v, want %v", key, got, want)
	}
}

func TestMatchers(t *testing.T) { forEachMatcher(t, matchertest.Test) }

func TestNewNamesTheChoices(t *testing.T) {
	for _, name := range []string{"", "Trie", "cached-", "cached-tree"} {
		if _, err := matchers.New(name); err == nil || !strings.Contains(err.Error(), "trie, regex, cached") {
			t.Errorf("New(%q) gives error %v", name, err)
		}
	}
}

func TestRegisterRefusesWhatNewCouldNotFind(t *testing.T) {
	trie, _ := matchers.Factory("trie")
	for name, fault := range map[string]string{
		"": "only letters", "a,b": "only letters", "a b": "only letters", "a/b": "only letters",
		"cached-mine": "a cache in front", "trie": "taken", "cached": "taken", "nil": "newMatcher is nil",
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, fault) {
					t.Errorf("the panic is %q, want one with %q", got, fault)
				}
			}()
			if name == "nil" {
				matchers.Register(name, nil)
			}
			matchers.Register(name, trie)
		})
	}
}

func FuzzAgreesWithReference(f *testing.F) {
	f.Add("a.#.b", "*.*.#", "a.x.b")
	f.Add("0123456789abcdef0.*", "#.\xff", "0123456789abcdef0.\xff")
	f.Fuzz(func(t *testing.T, first, second, key string) {
		for _, name := range matchers.Names() {
			m := newMatcher(t, name)
			patterns := []string{first, second}
			var want []uint32
			for dest, pattern := range patterns {
				if m.Bind(pattern, uint32(dest)); matchers.Matches(pattern, key) {
					want = append(want, uint32(dest))
				}
			}
			for dest, pattern := range patterns {
				expect(t, m, key, want...)
				m.Unbind(pattern, uint32(dest))
				want = slices.DeleteFunc(want, func(id uint32) bool { return id == uint32(dest) })
			}
			expect(t, m, key)
		}
	})
}

func TestGrowsAndShrinksWithoutLosingABinding(t *testing.T) {
	const size = 6000
	forEachMatcher(t, func(t *testing.T, fresh func() matchers.Matcher) {
		m := fresh()
		key := func(i uint32) string { return fmt.Sprintf("%d.x.%d", i%1000, i) }
		pattern := func(i uint32) string {
			if i%10 == 0 {
				return strings.Replace(key(i), "x", "*", 1)
			}
			return key(i)
		}
		for i := range uint32(size) {
			m.Bind(pattern(i), i)
		}
		for i := range uint32(size) {
			expect(t, m, key(i), i)
			if i%25 != 0 {
				m.Unbind(pattern(i), i)
				expect(t, m, key(i))
			}
		}
		for i := uint32(0); i < size; i += 25 {
			expect(t, m, key(i), i)
		}
	})
}

// A backtracking matcher would not finish these.
func TestPatternsFullOfHashes(t *testing.T) {
	forEachMatcher(t, func(t *testing.T, fresh func() matchers.Matcher) {
		m := fresh()
		m.Bind(strings.Repeat("#.", 128)+"b", 1)
		m.Bind(strings.Repeat("#.a.", 63)+"b", 2)
		m.Bind(strings.Repeat("#.*.", 63)+"b", 3)
		m.Bind(strings.Repeat("#.", 127)+"#", 4)
		for _, words := range []int{127, 300} {
			expect(t, m, "b."+strings.Repeat("a.", words)+"a", 4)
			expect(t, m, strings.Repeat("a.", words)+"b", 1, 2, 3, 4)
		}
	})
}

func TestVeryLongPatternsAndKeys(t *testing.T) {
	forEachMatcher(t, func(t *testing.T, fresh func() matchers.Matcher) {
		m := fresh()
		word := strings.Repeat("x", 70_000)
		m.Bind(word+".*", 1)
		m.Bind(word+".#.\xff.", 3)
		expect(t, m, word+".\xff.", 3)
		m.Bind(strings.Repeat("*.", 3000)+"#", 2)
		expect(t, m, word+"."+word, 1)
		expect(t, m, word+"y.z")
		expect(t, m, strings.Repeat(".", 2999), 2)
		expect(t, m, strings.Repeat(".", 2998))
	})
}
