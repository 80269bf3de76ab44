package matchertest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mqbench/mqbench/matchers"
)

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

func followsTheTopicRules(t testing.TB, fresh func() matchers.Matcher) {
	for _, rule := range topicRules {
		m := fresh()
		m.Bind(rule.pattern, 7)
		for _, key := range rule.matches {
			expect(t, m, []binding{{rule.pattern, 7}}, key, 7)
		}
		for _, key := range rule.misses {
			expect(t, m, []binding{{rule.pattern, 7}}, key)
		}
	}
}

func keepsBindingsAsASet(t testing.TB, fresh func() matchers.Matcher) {
	m := fresh()
	m.Unbind("a.#", 1)
	expect(t, m, nil, "a")
	m.Bind("a.#", 1)
	m.Bind("a.#", 1)
	m.Bind("a.#.#", 1)
	m.Unbind("a.#", 2)
	expect(t, m, nil, "a", 1)
	m.Unbind("a.#", 1)
	expect(t, m, nil, "a", 1)
	m.Unbind("a.#.#", 1)
	expect(t, m, nil, "a")
}

func leavesEarlierIDsAlone(t testing.TB, fresh func() matchers.Matcher) {
	m := fresh()
	m.Bind("a", 5)
	m.Bind("*", 5)
	for spare := range 8 {
		got := m.Match("a", append(make([]uint32, 0, 3+spare), 9, 5, 9))
		if !slices.Equal(got, []uint32{9, 5, 9, 5}) {
			t.Fatalf("Match(\"a\", [9 5 9]) = %v, want [9 5 9 5]", got)
		}
		clear(got) // the result is the caller's to change
	}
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

func agreesThroughRandomChanges(t testing.TB, fresh func() matchers.Matcher) {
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
			expect(t, m, bound, key, referenceMatches(bound, key)...)
		}
	}
}

func namesEachDestinationOnce(t testing.TB, fresh func() matchers.Matcher) {
	m := fresh()
	var all, odd []uint32
	for i := range uint32(2000) {
		dest := i * 2_000_000
		m.Bind("a.#", dest)
		all = append(all, dest)
		if i%2 == 1 {
			m.Bind("*.b", dest)
			odd = append(odd, dest)
		}
	}
	expect(t, m, nil, "a.b", all...)
	for _, dest := range all {
		m.Unbind("a.#", dest)
	}
	expect(t, m, nil, "a.b", odd...)
}

func showsConcurrentChangesAtOnce(t testing.TB, fresh func() matchers.Matcher) {
	m := fresh()
	steady := []uint32{0, 1, 2, 3}
	for dest, pattern := range []string{"a.#", "a.#", "#.z", "a.*.z"} {
		m.Bind(pattern, uint32(dest))
	}
	var writers, readers sync.WaitGroup
	var done atomic.Bool
	for writer := range uint32(2) {
		// Each batch grows and shrinks the matcher, and moves what the readers are reading.
		writers.Go(func() {
			dest := 100 + writer
			for round := range 600 {
				word := fmt.Sprint(writer, "-", round%150)
				key, bind := "a."+word+".z", round/150%2 == 0
				change := m.Unbind
				if bind {
					change = m.Bind
				}
				change("*."+word+".z", dest)
				change("other."+word, 999)
				change("a.#", 200+dest+2*uint32(round%20))
				if got := m.Match(key, nil); slices.Contains(got, dest) != bind {
					t.Errorf("Match(%q) = %v just after a change; it should include %d: %v", key, got, dest, bind)
					return
				}
			}
		})
		readers.Go(func() {
			for round := 0; !done.Load(); round++ {
				got := m.Match(fmt.Sprint("a.", writer, "-", round%150, ".z"), nil)
				slices.Sort(got)
				if len(got) < 4 || !slices.Equal(got[:4], steady) || slices.Contains(got, 999) ||
					len(slices.Compact(slices.Clone(got))) != len(got) {
					t.Errorf("while other bindings change, a match gives %v; want 0 to 3 among them, no 999 and no repeats", got)
					return
				}
				if round%16 == 0 {
					runtime.Gosched() // so that the writers get a turn on a small machine
				}
			}
		})
	}
	writers.Wait()
	done.Store(true)
	readers.Wait()
}
