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
// [Register] adds a matcher of your own, and package matchertest tests and
// benchmarks it.
package matchers

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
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

var registry = struct {
	sync.Mutex
	names []string // in order of registration
	make  map[string]func() Matcher
}{make: map[string]func() Matcher{}}

func init() {
	Register("trie", newTrie)
	Register("regex", newRegex)
	Register("cached", func() Matcher { return NewCached(newTrie()) })
}

const cachedPrefix = "cached-"

// validName keeps a name usable in a comma list and in the name of a Go benchmark.
var validName = regexp.MustCompile(`^[\pL\pN_.-]+$`)

// Register makes a matcher known to [New] and to scenarios, as name and as
// "cached-" + name. Each call of newMatcher must return a new, empty matcher.
//
// A name has only letters, digits, '_', '.' and '-', and does not start with
// "cached-". Register panics if the name is invalid or taken, or newMatcher is nil.
func Register(name string, newMatcher func() Matcher) {
	registry.Lock()
	defer registry.Unlock()
	var fault string
	switch {
	case !validName.MatchString(name):
		fault = "a name has only letters, digits, '_', '.' and '-'"
	case strings.HasPrefix(name, cachedPrefix):
		fault = cachedPrefix + "NAME already means a cache in front of NAME"
	case registry.make[name] != nil:
		fault = "the name is taken"
	case newMatcher == nil:
		fault = "newMatcher is nil"
	default:
		registry.names, registry.make[name] = append(registry.names, name), newMatcher
		return
	}
	panic(fmt.Sprintf("matchers: cannot register %q: %s", name, fault))
}

// Names lists the matchers that [New] knows in order of registration, the default first.
func Names() []string {
	registry.Lock()
	defer registry.Unlock()
	return slices.Clone(registry.names)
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
	base, withCache := strings.CutPrefix(name, cachedPrefix)
	registry.Lock()
	newMatcher := registry.make[base]
	registry.Unlock()
	switch {
	case newMatcher == nil:
		return nil, fmt.Errorf("unknown matcher %q: choose %s or cached-NAME", name, strings.Join(Names(), ", "))
	case withCache:
		return func() Matcher { return NewCached(newMatcher()) }, nil
	}
	return newMatcher, nil
}
