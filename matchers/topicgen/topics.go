package topicgen

import (
	"hash/maphash"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/mqbench/mqbench/matchers"
)

// Each use of a seed draws from its own sequence.
const (
	bindingSequence = iota + 1
	keySequence
	streamSequence
)

// bindingsPerStem keeps wildcards selective at any size, so that a key matches
// a few bindings whether there are a hundred or a million.
const bindingsPerStem = 6

// shapes gives the kind of each binding in turn: ending in "#", with "*", or
// literal. The first is a wildcard, so any number of keys can match.
const shapes = "#ll*lll*ll"

// Bindings returns n distinct patterns: 70% literal, 20% with "*" and 10%
// ending in "#".
func (s Scheme) Bindings(n int, seed uint64) []string {
	rng := rand.New(rand.NewPCG(seed, bindingSequence))
	patterns := newList(n)
	var words []string
	var lastLiteral []string
	for len(patterns.items) < n {
		shape := shapes[len(patterns.items)%len(shapes)]
		if shape != 'l' && lastLiteral != nil && rng.IntN(2) == 0 {
			words = append(words[:0], lastLiteral...) // so that some bindings overlap
		} else {
			words = s.stem(words[:0], rng.IntN(n/bindingsPerStem+1))
			words = s.complete(rng, words, s.length(rng, 0))
		}
		afterStem := func() int { return s.stemWords() + rng.IntN(len(words)-s.stemWords()) }
		switch shape {
		case '#':
			words = append(words[:afterStem()], "#")
		case '*':
			position := rng.IntN(len(words))
			words[position] = "*"
			if position != len(s.head) && rng.IntN(4) == 0 {
				words[afterStem()] = "*"
			}
		default:
			lastLiteral = append(lastLiteral[:0], words...)
		}
		patterns.add(words)
	}
	return patterns.items
}

// Keys returns n distinct keys of 3 to 6 words, in random order. The share
// unmatched of them narrowly miss every binding. Each of the others matches at
// least one, and typically up to four. The bindings must be a non-empty result
// of this scheme's Bindings.
func (s Scheme) Keys(bindings []string, n int, unmatched float64, seed uint64) []string {
	g := keyMaker{Scheme: s, rng: rand.New(rand.NewPCG(seed, keySequence)), keys: newList(n)}
	misses := int(math.Round(float64(n) * min(max(unmatched, 0), 1)))
	g.addMatching(bindings, n-misses)
	if misses > 0 {
		g.addUnmatched(bindings, n)
	}
	shuffle(g.rng, g.keys.items)
	return g.keys.items
}

type keyMaker struct {
	Scheme
	rng    *rand.Rand
	keys   list
	words  []string // the key in the making
	serial int
}

// addMatching visits the bindings in random order until there are total keys.
// A literal binding has only one key to give, so later rounds leave those out.
func (g *keyMaker) addMatching(bindings []string, total int) {
	round := slices.Clone(bindings)
	shuffle(g.rng, round)
	for len(round) > 0 {
		wild := round[:0]
		for _, pattern := range round {
			if len(g.keys.items) == total {
				return
			}
			free := g.fill(pattern)
			added := g.keys.add(g.words)
			if free < 0 {
				continue
			}
			wild = append(wild, pattern)
			if !added {
				g.words[free] = g.newWord()
				g.keys.add(g.words)
			}
		}
		round = wild
	}
}

// addUnmatched spoils matching keys a word at a time, until there are total keys.
func (g *keyMaker) addUnmatched(bindings []string, total int) {
	bound, err := matchers.New("trie")
	if err != nil {
		panic(err)
	}
	for _, pattern := range bindings {
		bound.Bind(pattern, 0)
	}
	var dests [1]uint32
	for len(g.keys.items) < total {
		g.fill(bindings[g.rng.IntN(len(bindings))])
		for _, position := range g.rng.Perm(len(g.words)) {
			g.words[position] = g.newWord()
			if len(bound.Match(strings.Join(g.words, "."), dests[:0])) == 0 {
				break
			}
		}
		g.keys.add(g.words)
	}
}

// fill makes a key that matches pattern. It returns the position of a word
// that may be anything, or -1 if there is none.
func (g *keyMaker) fill(pattern string) (free int) {
	g.words = slices.AppendSeq(g.words[:0], strings.SplitSeq(pattern, "."))
	if last := len(g.words) - 1; g.words[last] == "#" {
		g.words = g.complete(g.rng, g.words[:last], g.length(g.rng, last+1))
		return last
	}
	free = -1
	for position, word := range g.words {
		if word == "*" {
			g.words[position] = g.word(g.rng, position, len(g.words))
			free = position
		}
	}
	return free
}

// newWord returns a word that no binding and no earlier key has.
func (g *keyMaker) newWord() string {
	g.serial++
	return "id" + strconv.Itoa(g.serial)
}

// A list holds distinct topics in order of arrival.
type list struct {
	items []string
	seen  map[uint64]struct{} // hashes, which the garbage collector need not follow
}

var hashSeed = maphash.MakeSeed()

func newList(size int) list {
	return list{make([]string, 0, size), make(map[uint64]struct{}, size)}
}

// add reports whether the topic was new.
func (l *list) add(words []string) bool {
	topic := strings.Join(words, ".")
	l.seen[maphash.String(hashSeed, topic)] = struct{}{}
	if len(l.seen) == len(l.items) {
		return false
	}
	l.items = append(l.items, topic)
	return true
}

func shuffle[T any](rng *rand.Rand, items []T) {
	rng.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
}
