package pattern_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/matchers"
	"github.com/mqbench/mqbench/topology/internal/pattern"
)

// all returns every key of up to length of the given words.
func all(length int, words ...string) []string {
	keys := []string{""}
	for i := 0; strings.Count(keys[i], ".") < length-1; i++ {
		for _, word := range words {
			keys = append(keys, strings.TrimPrefix(keys[i]+"."+word, "."))
		}
	}
	return keys
}

func TestIntersectAgreesWithMatching(t *testing.T) {
	patterns, keys := all(3, "a", "b", "*", "#"), all(4, "a", "b")
	for _, a := range patterns {
		for _, b := range patterns {
			inBoth := func(key string) bool { return matchers.Matches(a, key) && matchers.Matches(b, key) }
			both, found := pattern.Intersect(pattern.Topic(a), pattern.Topic(b))
			if found != slices.ContainsFunc(keys, inBoth) {
				t.Fatalf("%q and %q: found is %v", a, b, found)
			}
			for count := range 3 {
				if key := both.Fill(func() string { return "c" }, func() int { return count }); found && !inBoth(key) {
					t.Fatalf("%q and %q give %q, but not both match %q", a, b, both, key)
				}
			}
		}
	}
}

func TestIndexYieldsRarestWordFirst(t *testing.T) {
	keys := []string{"order.eu", "order.us", "Order.Asia.order", "stock.eu"}
	index := pattern.NewIndex(len(keys), func(i int) string { return keys[i] })
	if got := slices.Collect(index.Sharing(pattern.Topic("order.*.ASIA"), 2)); !slices.Equal(got, []int{2, 0, 1}) {
		t.Errorf("got %v", got)
	}
}
