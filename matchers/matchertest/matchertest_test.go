package matchertest

import (
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mqbench/mqbench/matchers"
)

// A faulty matcher is a trie with one of its methods replaced.
type faulty struct {
	matchers.Matcher
	unbind func(m matchers.Matcher, pattern string, dest uint32)
	match  func(m matchers.Matcher, key string, dst []uint32) []uint32
}

func (f faulty) Unbind(pattern string, dest uint32) {
	if f.unbind == nil {
		f.unbind = matchers.Matcher.Unbind
	}
	f.unbind(f.Matcher, pattern, dest)
}

func (f faulty) Match(key string, dst []uint32) []uint32 {
	if f.match == nil {
		f.match = matchers.Matcher.Match
	}
	return f.match(f.Matcher, key, dst)
}

// A recorder notes that a check failed, without failing the test.
type recorder struct {
	testing.TB
	failed atomic.Bool
}

func (r *recorder) Errorf(string, ...any) { r.failed.Store(true) }
func (r *recorder) Fatalf(string, ...any) { r.failed.Store(true); runtime.Goexit() }

func TestEachCheckCatchesAFault(t *testing.T) {
	neverUnbinds := faulty{unbind: func(matchers.Matcher, string, uint32) {}}
	foldsCase := faulty{match: func(m matchers.Matcher, key string, dst []uint32) []uint32 { return m.Match(strings.ToLower(key), dst) }}
	faults := map[string]faulty{
		"RabbitMQRoutes": foldsCase, "TopicRules": foldsCase,
		"BindingsAreASet": neverUnbinds, "RandomChanges": neverUnbinds, "ConcurrentChanges": neverUnbinds,
		"AppendsToDst": {match: func(m matchers.Matcher, key string, dst []uint32) []uint32 {
			return slices.Compact(slices.Sorted(slices.Values(m.Match(key, dst))))
		}},
		"WideFanOut": {match: func(m matchers.Matcher, key string, dst []uint32) []uint32 { return m.Match(key, m.Match(key, dst)) }},
	}
	for _, check := range checks {
		r := &recorder{TB: t}
		var running sync.WaitGroup
		running.Go(func() {
			check.run(r, func() matchers.Matcher {
				m := faults[check.name]
				m.Matcher, _ = matchers.New("trie")
				return m
			})
		})
		if running.Wait(); !r.failed.Load() {
			t.Errorf("%s passes a faulty matcher", check.name)
		}
	}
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
