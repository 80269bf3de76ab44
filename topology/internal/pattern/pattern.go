// Package pattern reasons about sets of routing keys: it intersects topic
// patterns, makes up keys that fit them, and finds patterns that share words.
// It proposes keys; only the broker decides where a key goes.
package pattern

import "strings"

// A Kind tells a literal word from the wildcards.
type Kind uint8

// The kinds of Word.
const (
	Literal Kind = iota
	One          // *
	Many         // #
)

// A Word is one word of a Pattern. Text is set for every Kind.
type Word struct {
	Text string
	Kind Kind
}

// A Pattern stands for the routing keys that it matches. Patterns are never changed in place.
type Pattern []Word

// Any matches every key.
var Any = Pattern{{"#", Many}}

// Key returns the pattern that matches only key. The empty key has no words.
func Key(key string) Pattern {
	if key == "" {
		return nil
	}
	p := make(Pattern, 0, strings.Count(key, ".")+1)
	for word := range strings.SplitSeq(key, ".") {
		p = append(p, Word{Text: word})
	}
	return p
}

// Topic returns the pattern of a topic exchange's binding key.
func Topic(bindingKey string) Pattern {
	p := Key(bindingKey)
	for i := range p {
		switch p[i].Text {
		case "*":
			p[i].Kind = One
		case "#":
			p[i].Kind = Many
		}
	}
	return p
}

// String returns p as a binding key.
func (p Pattern) String() string {
	words := make([]string, len(p))
	for i, word := range p {
		words[i] = word.Text
	}
	return strings.Join(words, ".")
}

// HasWildcard reports whether p matches more than one key.
func (p Pattern) HasWildcard() bool {
	for _, word := range p {
		if word.Kind != Literal {
			return true
		}
	}
	return false
}

// IsAny reports whether p is a lone #.
func (p Pattern) IsAny() bool { return len(p) == 1 && p[0].Kind == Many }

// Fill returns a key of p, with word() for each * and count() such words for each #.
func (p Pattern) Fill(word func() string, count func() int) string {
	var room [16]string
	words := room[:0]
	for _, w := range p {
		switch w.Kind {
		case Literal:
			words = append(words, w.Text)
		case One:
			words = append(words, word())
		case Many:
			for range count() {
				words = append(words, word())
			}
		}
	}
	return strings.Join(words, ".")
}

// Intersect returns a pattern whose keys all match both a and b, if any key
// does. It takes time proportional to len(a)*len(b) at worst.
func Intersect(a, b Pattern) (both Pattern, found bool) {
	switch {
	case a.IsAny():
		return b, true
	case b.IsAny():
		return a, true
	}
	var room [128]bool
	in := intersection{a: a, b: b, tried: room[:]}
	if size := (len(a) + 1) * (len(b) + 1); size > len(room) {
		in.tried = make([]bool, size)
	}
	return in.from(0, 0, nil)
}

type intersection struct {
	a, b  Pattern
	tried []bool // by position in both
}

// from appends to both what a[i:] and b[j:] have in common.
func (in *intersection) from(i, j int, both Pattern) (Pattern, bool) {
	moreA, moreB := i < len(in.a), j < len(in.b)
	if !moreA && !moreB {
		return both, true
	}
	tried := &in.tried[i*(len(in.b)+1)+j]
	if *tried {
		return nil, false
	}
	*tried = true
	manyA, manyB := moreA && in.a[i].Kind == Many, moreB && in.b[j].Kind == Many
	if manyA && manyB && (len(both) == 0 || both[len(both)-1].Kind != Many) {
		both = append(both, in.a[i])
	}
	if manyA {
		if result, found := in.from(i+1, j, both); found {
			return result, true
		}
	}
	if manyB {
		if result, found := in.from(i, j+1, both); found {
			return result, true
		}
	}
	switch {
	case !moreA || !moreB || manyA && manyB:
		return nil, false
	case manyA:
		return in.from(i, j+1, append(both, in.b[j]))
	case manyB:
		return in.from(i+1, j, append(both, in.a[i]))
	case in.a[i].Kind == One:
		return in.from(i+1, j+1, append(both, in.b[j]))
	case in.b[j].Kind == One || in.a[i] == in.b[j]:
		return in.from(i+1, j+1, append(both, in.a[i]))
	}
	return nil, false
}
