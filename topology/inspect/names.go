package inspect

import (
	"slices"
	"strings"

	"github.com/mqbench/mqbench/internal/text"
)

// A nameIndex finds the names that a misspelt one may stand for, without comparing it with all:
// a typo leaves either the start or the end of a name whole.
type nameIndex struct {
	names          []string
	byStart, byEnd []spelling // sorted on first use
}

type spelling struct {
	text     string // in lower case, and in byEnd reversed
	position int    // in names
}

func compareSpellings(a, b spelling) int { return strings.Compare(a.text, b.text) }

func spellings(name string, position int) (forward, backward spelling) {
	letters := []rune(strings.ToLower(name))
	forward = spelling{string(letters), position}
	slices.Reverse(letters)
	return forward, spelling{string(letters), position}
}

// near returns the positions, in order, of the names that sort within reach of name by their start or end.
func (s *nameIndex) near(name string, reach int) (positions []int) {
	if s.byStart == nil {
		for i, name := range s.names {
			forward, backward := spellings(name, i)
			s.byStart, s.byEnd = append(s.byStart, forward), append(s.byEnd, backward)
		}
		slices.SortStableFunc(s.byStart, compareSpellings)
		slices.SortStableFunc(s.byEnd, compareSpellings)
	}
	add := func(sorted []spelling, wanted spelling) {
		at, _ := slices.BinarySearchFunc(sorted, wanted, compareSpellings)
		for _, neighbour := range sorted[max(at-reach, 0):min(at+reach, len(sorted))] {
			positions = append(positions, neighbour.position)
		}
	}
	forward, backward := spellings(name, 0)
	add(s.byStart, forward)
	add(s.byEnd, backward)
	slices.Sort(positions)
	return slices.Compact(positions)
}

// suggest returns `; did you mean "x"?`, or nothing.
func (s *nameIndex) suggest(name string) string {
	var choices []string
	for _, position := range s.near(name, 32) {
		choices = append(choices, s.names[position])
	}
	return text.Suggestion(name, choices)
}
