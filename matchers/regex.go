package matchers

import (
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"
)

// A regexMatcher compiles each wildcard pattern to a regular expression, and
// puts it in the bucket of its rarest literal word. A key is tried only against
// the buckets of its own words. Patterns without wildcards need just a map.
type regexMatcher struct {
	mu        sync.RWMutex
	literals  map[string]*destSet
	wildcards map[string]*expression
	buckets   map[uint32][]candidate // by hashText, or anyKeyBucket
}

// anyKeyBucket holds the patterns that have no literal word.
const anyKeyBucket = 0

type expression struct {
	matches func(subject []byte) bool
	dests   destSet
	bucket  uint32
	at      int // position in the bucket
}

// A candidate lets the scan of a bucket skip most expressions without reading them.
type candidate struct {
	words uint64 // a Bloom filter of the pattern's literal words
	*expression
}

func newRegex() Matcher { return &regexMatcher{} }

func (m *regexMatcher) Bind(pattern string, dest uint32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.literals == nil {
		m.literals = make(map[string]*destSet)
		m.wildcards = make(map[string]*expression)
		m.buckets = make(map[uint32][]candidate)
	}
	dests := m.dests(pattern)
	switch {
	case dests != nil:
	case hasWildcard(pattern):
		e := &expression{matches: compile(pattern)}
		m.index(pattern, e)
		dests = &e.dests
	default:
		dests = new(destSet)
		m.literals[pattern] = dests
	}
	dests.add(dest)
}

func (m *regexMatcher) Unbind(pattern string, dest uint32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if dests := m.dests(pattern); dests == nil || !dests.remove(dest) {
		return
	}
	if e := m.wildcards[pattern]; e != nil {
		m.unindex(pattern, e)
	} else {
		delete(m.literals, pattern)
	}
}

// dests returns nil for a pattern that is not bound.
func (m *regexMatcher) dests(pattern string) *destSet {
	if e := m.wildcards[pattern]; e != nil {
		return &e.dests
	}
	return m.literals[pattern]
}

func (m *regexMatcher) index(pattern string, e *expression) {
	var filter uint64
	for hash := range literalHashes(pattern) {
		if filter == 0 || len(m.buckets[hash]) < len(m.buckets[e.bucket]) {
			e.bucket = hash
		}
		filter |= filterBits(hash)
	}
	e.at = len(m.buckets[e.bucket])
	m.buckets[e.bucket] = append(m.buckets[e.bucket], candidate{filter, e})
	m.wildcards[pattern] = e
}

func (m *regexMatcher) unindex(pattern string, e *expression) {
	delete(m.wildcards, pattern)
	bucket := m.buckets[e.bucket]
	last := len(bucket) - 1
	if last == 0 {
		delete(m.buckets, e.bucket)
		return
	}
	bucket[last].at = e.at
	bucket[e.at], bucket[last] = bucket[last], candidate{}
	m.buckets[e.bucket] = bucket[:last]
}

type regexScratch struct {
	subject []byte
	buckets []uint32
}

var regexScratches = sync.Pool{New: func() any { return new(regexScratch) }}

func (m *regexMatcher) Match(key string, dst []uint32) []uint32 {
	scratch := regexScratches.Get().(*regexScratch)
	defer regexScratches.Put(scratch)
	subject, buckets := scratch.subject[:0], scratch.buckets[:0]
	buckets = append(buckets, anyKeyBucket)
	var filter uint64
	for word := range words(key) {
		hash := hashText(word)
		filter |= filterBits(hash)
		buckets = append(buckets, hash)
		subject = appendWord(subject, word)
	}
	scratch.subject, scratch.buckets = subject, buckets

	m.mu.RLock()
	defer m.mu.RUnlock()
	start := len(dst)
	if dests := m.literals[key]; dests != nil {
		dst = dests.appendTo(dst)
	}
	for _, bucket := range dropRepeats(buckets, 0) {
		for _, e := range m.buckets[bucket] {
			if e.words&^filter == 0 && e.matches(subject) {
				dst = e.dests.appendTo(dst)
			}
		}
	}
	return dropRepeats(dst, start)
}

func filterBits(hash uint32) uint64 { return 1<<(hash&63) | 1<<(hash>>6&63) }

// appendWord spells a word as the expressions read it. A dot follows every
// word, which tells no words from one empty word. Each byte becomes a rune of
// its own, because regexp reads all invalid UTF-8 as the same character.
func appendWord(text []byte, word string) []byte {
	for i := range len(word) {
		text = utf8.AppendRune(text, rune(word[i]))
	}
	return append(text, '.')
}

// A pattern over maxRegexpBytes is left to Matches, since regexp limits what it compiles.
const maxRegexpBytes = 1 << 16

// compile returns a test for keys that appendWord has spelled.
func compile(pattern string) func(subject []byte) bool {
	if len(pattern) > maxRegexpBytes {
		spelled := strings.TrimSuffix(string(appendWord(nil, pattern)), ".")
		return func(subject []byte) bool { return Matches(spelled, strings.TrimSuffix(string(subject), ".")) }
	}
	source, end := []string{`^`}, `$`
	if head, found := strings.CutSuffix(pattern, ".#"); found && head != "" {
		pattern, end = head, "" // the rest of the key need not be read
	}
	for word := range words(pattern) {
		switch word {
		case "*":
			source = append(source, `[^.]*\.`)
		case "#":
			source = append(source, `(?:[^.]*\.)*`)
		default:
			source = append(source, regexp.QuoteMeta(string(appendWord(nil, word))))
		}
	}
	return regexp.MustCompile(strings.Join(source, "") + end).Match
}
