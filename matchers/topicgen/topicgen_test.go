package topicgen

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/matchers"
)

func distinct(items []string) int {
	return len(slices.Compact(slices.Sorted(slices.Values(items))))
}

func countMatches(bindings []string, key string) (n int) {
	for _, pattern := range bindings {
		if matchers.Matches(pattern, key) {
			n++
		}
	}
	return n
}

func TestBindingsAreDistinctAndMixed(t *testing.T) {
	for _, scheme := range Schemes() {
		bindings := scheme.Bindings(5000, 1)
		var stars, hashes int
		for _, pattern := range bindings {
			if strings.Contains(pattern, "*") {
				stars++
			}
			if strings.HasSuffix(pattern, ".#") {
				hashes++
			}
		}
		if n := distinct(bindings); n != 5000 || stars != 1000 || hashes != 500 {
			t.Errorf("%s: %d distinct, %d with *, %d with #", scheme.Name, n, stars, hashes)
		}
	}
}

func TestKeysMatchAsPromised(t *testing.T) {
	sizes := []struct{ bindings, keys, unmatched int }{
		{1, 1, 0}, {1, 2000, 500}, {2, 40, 40}, {7, 1000, 0}, {50, 600, 90}, {500, 60, 9},
	}
	for _, scheme := range Schemes() {
		for _, size := range sizes {
			t.Run(fmt.Sprint(scheme.Name, size), func(t *testing.T) {
				bindings := scheme.Bindings(size.bindings, 2)
				keys := scheme.Keys(bindings, size.keys, float64(size.unmatched)/float64(size.keys), 3)
				if len(keys) != size.keys || distinct(keys) != size.keys {
					t.Fatalf("got %d keys, %d distinct", len(keys), distinct(keys))
				}
				var unmatched, crowded int
				for _, key := range keys {
					if words := strings.Count(key, ".") + 1; words < 3 || words > 6 || strings.ContainsAny(key, "*#") {
						t.Fatalf("bad key %q", key)
					}
					switch n := countMatches(bindings, key); {
					case n == 0:
						unmatched++
					case n > 4:
						crowded++
					}
				}
				if unmatched != size.unmatched || crowded > size.keys/10 {
					t.Errorf("%d keys match nothing and %d match more than four bindings", unmatched, crowded)
				}
			})
		}
	}
}

func TestSeedDecidesEverything(t *testing.T) {
	scheme := Schemes()[0]
	bindings := scheme.Bindings(100, 1)
	for name, generate := range map[string]func(seed uint64) string{
		"Bindings": func(seed uint64) string { return fmt.Sprint(scheme.Bindings(100, seed)) },
		"Keys":     func(seed uint64) string { return fmt.Sprint(scheme.Keys(bindings, 300, 0.1, seed)) },
		"Zipf":     func(seed uint64) string { return fmt.Sprint(Zipf(50, 200, seed)) },
		"Uniform":  func(seed uint64) string { return fmt.Sprint(Uniform(50, 200, seed)) },
	} {
		if first := generate(1); first != generate(1) || first == generate(2) {
			t.Errorf("%s does not follow its seed", name)
		}
	}
}

func frequencies(keys int, stream []uint32) []int {
	counts := make([]int, keys)
	for _, index := range stream {
		counts[index]++
	}
	return counts
}

func TestUniformIsEven(t *testing.T) {
	counts := frequencies(7, Uniform(7, 73, 1))
	if slices.Min(counts) != 10 || slices.Max(counts) != 11 {
		t.Errorf("counts are %v", counts)
	}
}

func TestZipfIsSkewed(t *testing.T) {
	counts := frequencies(10_000, Zipf(10_000, 100_000, 1))
	top := 0
	for _, n := range counts[:100] {
		top += n
	}
	if counts[0] < 14_000 || counts[0] > 16_000 || top < 63_000 || top > 67_000 {
		t.Errorf("of 100,000, the first key has %d and the first hundred have %d", counts[0], top)
	}
	if got := Zipf(1, 3, 1); !slices.Equal(got, []uint32{0, 0, 0}) {
		t.Errorf("one key gives %v", got)
	}
}

func TestCursorReadsEveryKeyOfAStreamInTurn(t *testing.T) {
	scheme := Schemes()[0]
	bindings := scheme.Bindings(1, 1)
	stream := Mixes()[0].Stream(scheme, bindings, 1)
	if n := distinct(stream); n != 512 {
		t.Fatalf("the hot stream has %d distinct keys", n)
	}
	m, err := matchers.New("trie")
	if err != nil {
		t.Fatal(err)
	}
	m.Bind(bindings[0], 3)
	cursor := NewCursor(m, stream[:512])
	for range 2 * 512 {
		cursor.Match()
	}
	const matching = 435 // 85% of 512
	if cursor.Sum != 2*matching*3 {
		t.Errorf("the ids add up to %d", cursor.Sum)
	}
}
