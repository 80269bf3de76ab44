package plan

import (
	"fmt"
	"slices"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/matchers"
)

// crossCheckBudget is about how many bytes of patterns one plan compares with its sample.
const crossCheckBudget = 10_000_000

// A crossCheck compares a sample of the planning broker's topic matches with
// the naive matcher, so that the audit does not rely on the very matcher that it tests.
type crossCheck struct {
	every, calls int
	err          error // the first disagreement
}

// newCrossCheck samples evenly among the messages, and never fewer than two of them.
func newCrossCheck(bindings []core.Binding, messages int) *crossCheck {
	size := len(bindings) + 1
	for i := range bindings {
		size += len(bindings[i].RoutingKey)
	}
	samples := max(2, crossCheckBudget/size)
	return &crossCheck{every: max(1, messages/samples)}
}

func (c *crossCheck) wrap(inner matchers.Matcher) matchers.Matcher {
	return &checkedMatcher{Matcher: inner, check: c}
}

// A checkedMatcher serves a broker that is declared once and used by one goroutine.
type checkedMatcher struct {
	matchers.Matcher
	check    *crossCheck
	bindings []TopicBinding
}

func (m *checkedMatcher) Bind(pattern string, dest uint32) {
	m.Matcher.Bind(pattern, dest)
	m.bindings = append(m.bindings, TopicBinding{Pattern: pattern, Dest: dest})
}

func (m *checkedMatcher) Match(key string, dst []uint32) []uint32 {
	before := len(dst)
	dst = m.Matcher.Match(key, dst)
	c := m.check
	sampled := c.calls%c.every == 0 && c.err == nil
	c.calls++
	if sampled && !Agrees(m.bindings, key, dst[before:]) {
		c.err = fmt.Errorf("the trie and the naive matcher disagree on the key %q, so the audit cannot be trusted: "+
			"this is a fault in mqbench", key)
	}
	return dst
}

// A TopicBinding is a binding as a matcher sees it.
type TopicBinding struct {
	Pattern string
	Dest    uint32
}

// Agrees reports whether a matcher's answer for a key has just what the naive matcher finds, once each.
func Agrees(bindings []TopicBinding, key string, answer []uint32) bool {
	var want []uint32
	for _, b := range bindings {
		if matchers.Matches(b.Pattern, key) {
			want = append(want, b.Dest)
		}
	}
	slices.Sort(want)
	return slices.Equal(slices.Compact(want), slices.Sorted(slices.Values(answer)))
}
