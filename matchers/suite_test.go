package matchers_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/matchers"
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

var topicRules = []struct {
	pattern string
	matches []string
	misses  []string
}{
	{"", []string{""}, []string{".", "a"}},
	{"#", []string{"", ".", "a", "a.b.c"}, nil},
	{"#.#", []string{"", "a", "a.b"}, nil},
	{"*", []string{"a", "*", "#", "\n"}, []string{"", ".", "a.b"}},
	{"*.*", []string{".", "a.", ".b"}, []string{"", "a", ".."}},
	{".", []string{"."}, []string{"", "..", "a."}},
	{".#", []string{".", ".a", ".."}, []string{"", "a", "a."}},
	{"#.", []string{".", "a.", "a.b."}, []string{"", "a", ".a"}},
	{"#.*", []string{"a", "a.b", "."}, []string{""}},
	{"a.#", []string{"a", "a.", "a.b.c"}, []string{"ab.c", "ab", "b.a", ""}},
	{"#.a", []string{"a", "b.a", ".a", "a.a"}, []string{"ba", "a.b"}},
	{"a.#.b", []string{"a.b", "a..b", "a.x.y.b", "a.b.b"}, []string{"a", "ab", "a.xb", "a.b.c"}},
	{"a.*.b", []string{"a..b", "a.x.b"}, []string{"a.b", "a.x.y.b"}},
	{"a*.#b.*", []string{"a*.#b.c"}, []string{"a.b.c", "ax.#b.c", "a*.b.c"}},
	{"a.b", []string{"a.b"}, []string{"A.b", "axb", "a.*", "#", "a.b\n", "a.b\x00", "a.b."}},
	{`[a-z]+.(\E|$).*`, []string{`[a-z]+.(\E|$).c`}, []string{"a..c"}},
	{"\xff.*", []string{"\xff.\xfe"}, []string{"\xfe.a", "\ufffd.a", "\u00ff.a"}},
	{"\u00e9.*", []string{"\u00e9.a"}, []string{"e\u0301.a", "\xe9.a"}},
	{"0123456789abcdef*", []string{"0123456789abcdef*"}, []string{"0123456789abcdefg", "0123456789abcdef"}},
	{"0123456789abcdef.*", []string{"0123456789abcdef.a"}, []string{"0123456789abcdefa", "0123456789abcde.a"}},
	{"#.a", []string{"0123456789abcdef.a"}, []string{"0123456789abcdefa"}},
}

func TestReferenceFollowsTheTopicRules(t *testing.T) {
	for _, rule := range topicRules {
		for _, key := range slices.Concat(rule.matches, rule.misses) {
			if got := matchers.Matches(rule.pattern, key); got != slices.Contains(rule.matches, key) {
				t.Errorf("Matches(%q, %q) = %v", rule.pattern, key, got)
			}
		}
	}
}

func TestTopicRules(t *testing.T) {
	forEachMatcher(t, func(t *testing.T, fresh func() matchers.Matcher) {
		for _, rule := range topicRules {
			m := fresh()
			m.Bind(rule.pattern, 7)
			for _, key := range rule.matches {
				expect(t, m, key, 7)
			}
			for _, key := range rule.misses {
				expect(t, m, key)
			}
		}
	})
}

func TestNewNamesTheChoices(t *testing.T) {
	for _, name := range []string{"", "Trie", "cached-", "cached-tree"} {
		if _, err := matchers.New(name); err == nil || !strings.Contains(err.Error(), "trie, regex, cached") {
			t.Errorf("New(%q) gives error %v", name, err)
		}
	}
}

func TestBindingsAreASet(t *testing.T) {
	forEachMatcher(t, func(t *testing.T, fresh func() matchers.Matcher) {
		m := fresh()
		m.Unbind("a.#", 1)
		expect(t, m, "a")
		m.Bind("a.#", 1)
		m.Bind("a.#", 1)
		m.Bind("a.#.#", 1)
		m.Unbind("a.#", 2)
		expect(t, m, "a", 1)
		m.Unbind("a.#", 1)
		expect(t, m, "a", 1)
		m.Unbind("a.#.#", 1)
		expect(t, m, "a")
	})
}

func TestMatchLeavesEarlierIDsAlone(t *testing.T) {
	forEachMatcher(t, func(t *testing.T, fresh func() matchers.Matcher) {
		m := fresh()
		m.Bind("a", 5)
		m.Bind("*", 5)
		for spare := range 8 {
			got := m.Match("a", append(make([]uint32, 0, 3+spare), 9, 5, 9))
			if !slices.Equal(got, []uint32{9, 5, 9, 5}) {
				t.Fatalf("got %v", got)
			}
			clear(got) // the result is the caller's to change
		}
	})
}

type binding struct {
	pattern string
	dest    uint32
}

func referenceMatches(bindings []binding, key string) []uint32 {
	var dests []uint32
	for _, b := range bindings {
		if matchers.Matches(b.pattern, key) {
			dests = append(dests, b.dest)
		}
	}
	slices.Sort(dests)
	return slices.Compact(dests)
}

// awkwardWords has lengths on each side of 8 and 16, and bytes that are special to something.
var awkwardWords = []string{
	"", "a", "b", "ab", "a\x00", "\x00", "/", "\n", "\xff", "\xae", "é", "a*", "#b", `\`, "1234567", "12345678",
	"123456789", "123456789012345", "1234567890123456", "1234567890123456a", "1234567890123456#",
	strings.Repeat("1234567890123456", 2), strings.Repeat("1234567890123456", 2) + "*",
}

func TestAgreesWithReferenceThroughRandomChanges(t *testing.T) {
	forEachMatcher(t, func(t *testing.T, fresh func() matchers.Matcher) {
		for seed := range uint64(32) {
			rng := rand.New(rand.NewPCG(seed, 0))
			vocabulary := []string{"*", "#"}
			for range 1 + rng.IntN(4) {
				vocabulary = append(vocabulary, awkwardWords[rng.IntN(len(awkwardWords))])
			}
			maxWords, destStep := 1+rng.IntN(10), []uint32{1, 64, 1 << 26, math.MaxUint32}[seed%4]
			topic := func() string {
				words := make([]string, rng.IntN(maxWords+1))
				for i := range words {
					words[i] = vocabulary[rng.IntN(len(vocabulary))]
				}
				return strings.Join(words, ".")
			}
			keys := make([]string, 30) // few, so that a cache is asked again after a change
			for i := range keys {
				keys[i] = topic()
			}

			m := fresh()
			var bound []binding
			for step := range 200 {
				b := binding{topic(), rng.Uint32N(40) * destStep}
				if growing := step < 100; (rng.IntN(4) > 0) == growing {
					m.Bind(b.pattern, b.dest)
					bound = append(bound, b)
				} else {
					if len(bound) > 0 && rng.IntN(8) > 0 {
						b = bound[rng.IntN(len(bound))]
					}
					m.Unbind(b.pattern, b.dest)
					bound = slices.DeleteFunc(bound, func(other binding) bool { return other == b })
				}
				key := keys[rng.IntN(len(keys))]
				expect(t, m, key, referenceMatches(bound, key)...)
			}
		}
	})
}

func FuzzAgreesWithReference(f *testing.F) {
	f.Add("a.#.b", "*.*.#", "a.x.b")
	f.Add("0123456789abcdef0.*", "#.\xff", "0123456789abcdef0.\xff")
	f.Fuzz(func(t *testing.T, first, second, key string) {
		for _, name := range matchers.Names() {
			m := newMatcher(t, name)
			bound := []binding{{first, 1}, {second, 2}}
			for _, b := range bound {
				m.Bind(b.pattern, b.dest)
			}
			for i, b := range bound {
				expect(t, m, key, referenceMatches(bound[i:], key)...)
				m.Unbind(b.pattern, b.dest)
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

func TestWideFanOutNamesEachDestinationOnce(t *testing.T) {
	forEachMatcher(t, func(t *testing.T, fresh func() matchers.Matcher) {
		m := fresh()
		var all, odd []uint32
		for i := range uint32(5000) {
			dest := i * 800_000
			m.Bind("a.#", dest)
			all = append(all, dest)
			if i%2 == 1 {
				m.Bind("*.b", dest)
				odd = append(odd, dest)
			}
		}
		expect(t, m, "a.b", all...)
		for _, dest := range all {
			m.Unbind("a.#", dest)
		}
		expect(t, m, "a.b", odd...)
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
