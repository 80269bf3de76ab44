package core

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// A backtracking pattern is given up once it has taken patternBudget more than
// patternAllowance for each name.
const (
	patternBudget    = 2 * time.Second
	patternAllowance = 200 * time.Microsecond
)

// A namePattern is the pattern of a policy. RabbitMQ's may look ahead or behind, as
// ^(?!amq\.) does. Those need a backtracking engine, which can take exponential time.
type namePattern struct {
	prefix       string // with which every name that it matches starts
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp // if linear cannot express it
	overspent    time.Duration
	givenUp      bool // it matches nothing from then on
	unanswered   bool // since the last failure of its policySet, a name was not compared
}

func compilePattern(text string) (*namePattern, error) {
	if linear, err := regexp.Compile(text); err == nil {
		return &namePattern{linear: linear, prefix: anchoredPrefix(text)}, nil
	}
	backtracking, err := regexp2.Compile(text)
	if err != nil {
		return nil, err
	}
	backtracking.MatchTimeout = patternBudget
	return &namePattern{backtracking: backtracking}, nil
}

func (p *namePattern) matches(name string) bool {
	if p.linear != nil {
		return p.linear.MatchString(name)
	}
	if p.givenUp {
		p.unanswered = true
		return false
	}
	start := time.Now()
	matched, err := p.backtracking.MatchString(name)
	p.overspent = max(0, p.overspent+time.Since(start)-patternAllowance)
	p.givenUp = err != nil || p.overspent > patternBudget
	p.unanswered = p.givenUp
	return matched
}

// anchoredPrefix returns the literal text after the leading ^ of a valid pattern.
func anchoredPrefix(text string) string {
	parsed, _ := syntax.Parse(text, syntax.Perl)
	if parsed.Op == syntax.OpConcat && parsed.Sub[0].Op == syntax.OpBeginText {
		if next := parsed.Sub[1]; next.Op == syntax.OpLiteral && next.Flags&syntax.FoldCase == 0 {
			return string(next.Rune)
		}
	}
	return ""
}

// A prefixIndex spares a name the patterns that cannot match it, where each queue has a policy of its own.
type prefixIndex struct {
	positions map[string][]int
	lengths   []int // of the prefixes
}

func (x *prefixIndex) add(prefix string, position int) {
	if x.positions == nil {
		x.positions = map[string][]int{}
	}
	x.positions[prefix] = append(x.positions[prefix], position)
	if !slices.Contains(x.lengths, len(prefix)) {
		x.lengths = append(x.lengths, len(prefix))
	}
}

// candidates returns the positions of the prefixes that name starts with, in order.
func (x *prefixIndex) candidates(name string) (positions []int) {
	for _, length := range x.lengths {
		if length <= len(name) {
			positions = append(positions, x.positions[name[:length]]...)
		}
	}
	slices.Sort(positions)
	return positions
}
