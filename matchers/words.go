package matchers

import (
	"hash/maphash"
	"iter"
	"strings"
)

var hashSeed = maphash.MakeSeed()

func hashText(text string) uint32 { return uint32(maphash.String(hashSeed, text)) }

// words yields the words of a key or pattern. The empty string has none.
func words(s string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for more := s != ""; more; {
			var word string
			if word, s, more = strings.Cut(s, "."); !yield(word) {
				return
			}
		}
	}
}

func isWildcard(word string) bool { return word == "*" || word == "#" }

func hasWildcard(pattern string) bool {
	for word := range words(pattern) {
		if isWildcard(word) {
			return true
		}
	}
	return false
}

// literalHashes yields hashText of each word that a key must have to match pattern.
func literalHashes(pattern string) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for word := range words(pattern) {
			if !isWildcard(word) && !yield(hashText(word)) {
				return
			}
		}
	}
}
