package matchers

import (
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"
)

// A regexMatcher compiles each wildcard pattern to a regular expression and
// files it under the rarest of its literal words, so a key meets only those
// filed under its own words. Patterns without wildcards need just a map.
type regexMatcher struct {
	mu        sync.RWMutex
	literals  map[string]*destSet
	wildcards map[string]*expression
	shelves   map[uint32][]filed // by hashText, or anyKeyShelf
}

// anyKeyShelf holds the patterns that have no literal word.
const anyKeyShelf = 0

type expression struct {
	matches func(subject []byte) bool
	dests   destSet
	shelf   uint32
	at      int // position on the shelf
}

// filed lets a scan of a shelf pass over most expressions without reading them.
type filed struct {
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
		m.shelves = make(map[uint32][]filed)
	}
	dests := m.dests(pattern)
	switch {
	case dests != nil:
	case hasWildcard(pattern):
		e := &expression{matches: compile(pattern)}
		m.file(pattern, e)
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
		m.unfile(pattern, e)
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

func (m *regexMatcher) file(pattern string, e *expression) {
	var filter uint64
	for hash := range literalHashes(pattern) {
		if filter == 0 || len(m.shelves[hash]) < len(m.shelves[e.shelf]) {
			e.shelf = hash
		}
		filter |= filterBits(hash)
	}
	e.at = len(m.shelves[e.shelf])
	m.shelves[e.shelf] = append(m.shelves[e.shelf], filed{filter, e})
	m.wildcards[pattern] = e
}

func (m *regexMatcher) unfile(pattern string, e *expression) {
	delete(m.wildcards, pattern)
	shelf := m.shelves[e.shelf]
	last := len(shelf) - 1
	if last == 0 {
		delete(m.shelves, e.shelf)
		return
	}
	shelf[last].at = e.at
	shelf[e.at], shelf[last] = shelf[last], filed{}
	m.shelves[e.shelf] = shelf[:last]
}

type regexScratch struct {
	subject []byte
	shelves []uint32
}

var regexScratches = sync.Pool{New: func() any { return new(regexScratch) }}

func (m *regexMatcher) Match(key string, dst []uint32) []uint32 {
	scratch := regexScratches.Get().(*regexScratch)
	defer regexScratches.Put(scratch)
	subject, shelves := scratch.subject[:0], scratch.shelves[:0]
	shelves = append(shelves, anyKeyShelf)
	var filter uint64
	for word := range words(key) {
		hash := hashText(word)
		filter |= filterBits(hash)
		shelves = append(shelves, hash)
		subject = appendWord(subject, word)
	}
	scratch.subject, scratch.shelves = subject, shelves

	m.mu.RLock()
	defer m.mu.RUnlock()
	start := len(dst)
	if dests := m.literals[key]; dests != nil {
		dst = dests.appendTo(dst)
	}
	for _, shelf := range dropRepeats(shelves, 0) {
		for _, e := range m.shelves[shelf] {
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
