package audit

import (
	"iter"
	"maps"
	"math/bits"
	"slices"
)

const (
	fullWord = ^uint64(0)
	// maxWords is how far a rankSet's window grows, in words of 64 ranks.
	maxWords = 1024
)

// A rankSet is a set of numbers that fills up roughly from the bottom. It keeps
// a sliding window of bits, and below it only the words that have holes.
type rankSet struct {
	base  uint64 // the index of words[0]
	words []uint64
	holes map[uint64]uint64
}

// startAt makes an empty set for ranks from first up.
func (s *rankSet) startAt(first uint64) {
	*s = rankSet{base: first / 64, words: []uint64{1<<(first%64) - 1, 0}}
}

// add puts a rank in the set, and reports whether it is new.
func (s *rankSet) add(rank uint64) bool {
	bit := uint64(1) << (rank % 64)
	if rank/64 < s.base {
		word, found := s.holes[rank/64]
		if !found || word&bit != 0 {
			return false
		}
		if word |= bit; word == fullWord {
			delete(s.holes, rank/64)
		} else {
			s.holes[rank/64] = word
		}
		return true
	}
	for rank/64-s.base >= uint64(len(s.words)) {
		s.advance()
	}
	word := &s.words[rank/64-s.base]
	fresh := *word&bit == 0
	*word |= bit
	return fresh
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
	if hasHoles && s.holes == nil {
		s.holes = map[uint64]uint64{}
	}
	for i, word := range s.words[:half] {
		if word != fullWord {
			s.holes[s.base+uint64(i)] = word
		}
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
		indexes := slices.Sorted(maps.Keys(s.holes))
		for index := s.base; index*64 < end; index++ {
			indexes = append(indexes, index)
		}
		for _, index := range indexes {
			for gaps := ^s.word(index); gaps != 0; gaps &= gaps - 1 {
				if rank := index*64 + uint64(bits.TrailingZeros64(gaps)); rank >= end || !yield(rank) {
					return
				}
			}
		}
	}
}
