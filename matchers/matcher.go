// Package matchers finds the destinations whose AMQP topic patterns match a
// routing key.
//
// Keys and patterns are words separated by dots. Empty words count, so "a..b"
// has three, but the empty string has none. In a pattern the word "*" stands
// for exactly one word and the word "#" for zero or more. Everything else,
// and all of a key, is plain bytes of any length and value.
//
// [New] makes a matcher by name:
//
//   - "trie" walks a tree of words, without locks or allocation. It is the
//     right choice unless a measurement says otherwise.
//   - "regex" runs regular expressions, indexed so that a key meets few of them.
//   - "cached" remembers the trie's answers, which pays when keys repeat.
//     "cached-NAME" does the same for any other matcher.
//
// To add a matcher, implement [Matcher] in a new file and add a line to the
// registry in matcher.go. The tests, the benchmarks and the command line all
// read that list.
package matchers

import (
	"fmt"
	"strings"
)

// A Matcher holds a set of bindings, each a pattern and a destination id. It
// is safe for concurrent use, and once Bind or Unbind has returned, no Match
// that starts later gives the old answer.
type Matcher interface {
	// Bind adds a binding. Adding one that is already there does nothing.
	Bind(pattern string, dest uint32)
	// Unbind removes a binding, if it is there.
	Unbind(pattern string, dest uint32)
	// Match appends each destination with a pattern that matches key to dst,
	// once and in any order. What dst already holds is left alone, but its spare
	// capacity may be overwritten.
	Match(key string, dst []uint32) []uint32
}

var registry = []struct {
	name string
	make func() Matcher
}{
	{"trie", newTrie},
	{"regex", newRegex},
	{"cached", func() Matcher { return NewCached(newTrie()) }},
}

// Names lists the matchers that [New] knows, the default first.
func Names() []string {
	names := make([]string, len(registry))
	for i, entry := range registry {
		names[i] = entry.name
	}
	return names
}

// New returns an empty matcher. The name is one of [Names], or one of them
// after "cached-" to put a cache in front of it.
func New(name string) (Matcher, error) {
	newMatcher, err := Factory(name)
	if err != nil {
		return nil, err
	}
	return newMatcher(), nil
}

// Factory is [New] for a broker, which needs a matcher for each topic exchange.
func Factory(name string) (func() Matcher, error) {
	base, withCache := strings.CutPrefix(name, "cached-")
	for _, entry := range registry {
		if entry.name != base {
			continue
		}
		if withCache {
			return func() Matcher { return NewCached(entry.make()) }, nil
		}
		return entry.make, nil
	}
	return nil, fmt.Errorf("unknown matcher %q: choose %s or cached-NAME", name, strings.Join(Names(), ", "))
}
