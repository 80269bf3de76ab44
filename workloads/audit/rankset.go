package audit

import (
	"iter"
	"maps"
	"math/bits"
	"slices"
	"sort"
)

const (
	fullWord = ^uint64(0)
	// maxWords is how far a rankSet's window grows, in words of 64 ranks.
	maxWords = 1024
)

// A span is the numbers from start up to, but not including, end.
type span struct{ start, end uint64 }

// extend adds a number to a list of spans, as part of the last if it follows on from that.
func extend(spans []span, n uint64) []span {
	if last := len(spans) - 1; last >= 0 && spans[last].end == n {
		spans[last].end++
		return spans
	}
	return append(spans, span{n, n + 1})
}

// A rankSet is a set of numbers that fills up roughly from the bottom. It keeps
// a sliding window of bits, and below it only what is not full.
type rankSet struct {
	base  uint64 // the index of words[0]
	words []uint64
	holes map[uint64]uint64 // partly filled words, by index
	empty []span            // runs of indexes of empty words, in order
}

// newRankSet returns an empty set for ranks from first up.
func newRankSet(first uint64) rankSet {
	return rankSet{base: first / 64, words: []uint64{1<<(first%64) - 1, 0}}
}

// add puts a rank in the set, and reports whether it is new.
func (s *rankSet) add(rank uint64) bool {
	bit := uint64(1) << (rank % 64)
	if rank/64 < s.base {
		return s.addBelow(rank/64, bit)
	}
	for rank/64-s.base >= uint64(len(s.words)) {
		s.advance()
	}
	word := &s.words[rank/64-s.base]
	fresh := *word&bit == 0
	*word |= bit
	return fresh
}

// addBelow is add for a word that the window has passed.
func (s *rankSet) addBelow(index, bit uint64) bool {
	word := s.word(index)
	if word&bit != 0 {
		return false
	}
	if i, found := s.emptyRun(index); found {
		run := s.empty[i]
		rest := slices.DeleteFunc([]span{{run.start, index}, {index + 1, run.end}}, func(part span) bool { return part.start == part.end })
		s.empty = slices.Replace(s.empty, i, i+1, rest...)
	}
	delete(s.holes, index)
	s.keep(index, word|bit)
	return true
}

// keep stores a word below the window. Empty ones must come in rising order.
func (s *rankSet) keep(index, word uint64) {
	switch word {
	case fullWord:
	case 0:
		s.empty = extend(s.empty, index)
	default:
		if s.holes == nil {
			s.holes = map[uint64]uint64{}
		}
		s.holes[index] = word
	}
}

func (s *rankSet) emptyRun(index uint64) (i int, found bool) {
	i = sort.Search(len(s.empty), func(i int) bool { return s.empty[i].end > index })
	return i, i < len(s.empty) && s.empty[i].start <= index
}

// advance moves the window's end up: by sliding if its lower half is full or it
// is as large as it may be, and else by growing.
func (s *rankSet) advance() {
	half := len(s.words) / 2
	hasHoles := slices.ContainsFunc(s.words[:half], func(word uint64) bool { return word != fullWord })
	if hasHoles && len(s.words) < maxWords {
		s.words = append(s.words, make([]uint64, len(s.words))...)
		return
	}
	for i, word := range s.words[:half] {
		s.keep(s.base+uint64(i), word)
	}
	copy(s.words, s.words[half:])
	clear(s.words[half:])
	s.base += uint64(half)
}

func (s *rankSet) word(index uint64) uint64 {
	if index < s.base {
		if word, found := s.holes[index]; found {
			return word
		}
		if _, found := s.emptyRun(index); found {
			return 0
		}
		return fullWord
	}
	if index-s.base < uint64(len(s.words)) {
		return s.words[index-s.base]
	}
	return 0
}

// missing yields the ranks below end that are not in the set, in order.
func (s *rankSet) missing(end uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		indexes := slices.Collect(maps.Keys(s.holes))
		for _, run := range append(slices.Clone(s.empty), span{s.base, (end + 63) / 64}) {
			for index := run.start; index < run.end; index++ {
				indexes = append(indexes, index)
			}
		}
		slices.Sort(indexes)
		for _, index := range indexes {
			for gaps := ^s.word(index); gaps != 0; gaps &= gaps - 1 {
				if rank := index*64 + uint64(bits.TrailingZeros64(gaps)); rank >= end || !yield(rank) {
					return
				}
			}
		}
	}
}
