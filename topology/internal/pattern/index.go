package pattern

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// An Index finds, among many binding keys, those that share words with a
// pattern, whatever their letter case.
type Index map[string][]int32

// NewIndex indexes key(0) to key(count-1).
func NewIndex(count int, key func(int) string) Index {
	index := Index{}
	for i := range count {
		for word := range strings.SplitSeq(strings.ToLower(key(i)), ".") {
			if list := index[word]; len(list) == 0 || list[len(list)-1] != int32(i) {
				index[word] = append(list, int32(i))
			}
		}
	}
	return index
}

// Sharing yields the keys that have a literal word of p, rarest word first,
// and at most perWord for each word. A key may come more than once.
func (index Index) Sharing(p Pattern, perWord int) iter.Seq[int] {
	var lists [][]int32
	for _, word := range p {
		if word.Kind == Literal {
			lists = append(lists, index[strings.ToLower(word.Text)])
		}
	}
	slices.SortStableFunc(lists, func(a, b []int32) int { return cmp.Compare(len(a), len(b)) })
	return func(yield func(int) bool) {
		for _, list := range lists {
			for _, i := range list[:min(len(list), perWord)] {
				if !yield(int(i)) {
					return
				}
			}
		}
	}
}
