package matchers

import (
	"slices"
	"strings"
	"sync"
)

type trie struct {
	mu   sync.RWMutex
	root node
}

type node struct {
	children map[string]*node
	dests    map[uint32]bool
}

func newTrie() Matcher  { return &trie{} }
func newRegex() Matcher { return &trie{} }

// NewCached returns a matcher that answers as inner does.
func NewCached(inner Matcher) Matcher { return inner }

func splitWords(s string) []string {
	if s == "" {
		return nil
	}
	return strings.Split(s, ".")
}

func (t *trie) find(pattern string) *node {
	n := &t.root
	for _, w := range splitWords(pattern) {
		if n.children == nil {
			n.children = map[string]*node{}
		}
		if n.children[w] == nil {
			n.children[w] = &node{}
		}
		n = n.children[w]
	}
	return n
}

func (t *trie) Bind(pattern string, dest uint32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.find(pattern)
	if n.dests == nil {
		n.dests = map[uint32]bool{}
	}
	n.dests[dest] = true
}

func (t *trie) Unbind(pattern string, dest uint32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.find(pattern).dests, dest)
}

func (t *trie) Match(key string, dst []uint32) []uint32 {
	t.mu.RLock()
	defer t.mu.RUnlock()
	start := len(dst)
	dst = t.root.match(splitWords(key), dst)
	slices.Sort(dst[start:])
	return dst[:start+len(slices.Compact(dst[start:]))]
}

func (n *node) match(words []string, dst []uint32) []uint32 {
	if n == nil {
		return dst
	}
	for i := range len(words) + 1 {
		dst = n.children["#"].match(words[i:], dst)
	}
	if len(words) == 0 {
		for d := range n.dests {
			dst = append(dst, d)
		}
		return dst
	}
	return n.children["*"].match(words[1:], n.children[words[0]].match(words[1:], dst))
}
