// Package matchertest tests and benchmarks implementations of [matchers.Matcher].
//
//	func TestMine(t *testing.T)      { matchertest.Test(t, newMine) }
//	func BenchmarkMine(b *testing.B) { matchertest.Benchmark(b, newMine) }
package matchertest

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/mqbench/mqbench/matchers"
)

var checks = []struct {
	name string
	run  func(t testing.TB, fresh func() matchers.Matcher)
}{
	{"RabbitMQRoutes", routesAsRabbitMQDid},
	{"TopicRules", followsTheTopicRules},
	{"BindingsAreASet", keepsBindingsAsASet},
	{"AppendsToDst", leavesEarlierIDsAlone},
	{"WideFanOut", namesEachDestinationOnce},
	{"RandomChanges", agreesThroughRandomChanges},
	{"ConcurrentChanges", showsConcurrentChangesAtOnce},
}

// Test checks a matcher against routes recorded from RabbitMQ, against
// [matchers.Matches] through random binds and unbinds, and against the rest of
// the [matchers.Matcher] contract. Each call of newMatcher must return a new, empty
// matcher. Run it with -race too, since it uses a matcher from several goroutines.
func Test(t *testing.T, newMatcher func() matchers.Matcher) {
	for _, check := range checks {
		t.Run(check.name, func(t *testing.T) { check.run(t, newMatcher) })
	}
}

// recordings holds topic exchanges, and where RabbitMQ 4.2.5 routed keys that were published to them.
//
//go:embed rabbitmq.json
var recordings []byte

func routesAsRabbitMQDid(t testing.TB, fresh func() matchers.Matcher) {
	var exchanges []struct {
		Queues [][]string          // the patterns of each
		Routes map[string][]uint32 // positions in Queues, by key
	}
	if err := json.Unmarshal(recordings, &exchanges); err != nil {
		t.Fatal(err)
	}
	for _, x := range exchanges {
		m := fresh()
		var bound []binding
		for dest, patterns := range x.Queues {
			for _, pattern := range patterns {
				m.Bind(pattern, uint32(dest))
				bound = append(bound, binding{pattern, uint32(dest)})
			}
		}
		for _, key := range slices.Sorted(maps.Keys(x.Routes)) {
			expect(t, m, bound, key, x.Routes[key]...)
		}
	}
}

// expect fails unless m gives just want, which is sorted. The message quotes
// those of the bound patterns whose destination is missing, extra or repeated.
func expect(t testing.TB, m matchers.Matcher, bound []binding, key string, want ...uint32) {
	t.Helper()
	got := m.Match(key, nil)
	if slices.Sort(got); slices.Equal(got, want) {
		return
	}
	count := func(ids []uint32, id uint32) int {
		return len(slices.DeleteFunc(slices.Clone(ids), func(other uint32) bool { return other != id }))
	}
	var suspects string
	for _, b := range bound {
		if count(got, b.dest) != count(want, b.dest) {
			suspects += fmt.Sprintf("\n%d is bound with %q", b.dest, b.pattern)
		}
	}
	t.Fatalf("Match(%q) = %.200s, want %.200s%s", key, fmt.Sprint(got), fmt.Sprint(want), suspects)
}
