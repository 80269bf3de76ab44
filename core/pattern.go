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
	literal      string // which every name that it matches contains
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp // if linear cannot express it
	overspent    time.Duration
	givenUp      bool // it matches nothing from then on
	unanswered   bool // since the last failure of its policySet, a name was not compared
}

func compilePattern(text string) (*namePattern, error) {
	if linear, err := regexp.Compile(text); err == nil {
		return &namePattern{linear: linear, literal: requiredLiteral(text)}, nil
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

// requiredLiteral returns the longest plain text that a valid pattern asks for in every case.
func requiredLiteral(text string) (literal string) {
	parsed, _ := syntax.Parse(text, syntax.Perl)
	parts := []*syntax.Regexp{parsed}
	if parsed.Op == syntax.OpConcat {
		parts = parsed.Sub
	}
	for _, part := range parts {
		if part.Op == syntax.OpLiteral && part.Flags&syntax.FoldCase == 0 && len(string(part.Rune)) > len(literal) {
			literal = string(part.Rune)
		}
	}
	return literal
}

// A literalIndex spares a name the patterns that cannot match it, for where each queue has a policy of its own.
type literalIndex struct {
	positions map[string][]int
	lengths   []int // of the literals, except the empty one
}

func (x *literalIndex) add(literal string, position int) {
	if x.positions == nil {
		x.positions = map[string][]int{}
	}
	x.positions[literal] = append(x.positions[literal], position)
	if literal != "" && !slices.Contains(x.lengths, len(literal)) {
		x.lengths = append(x.lengths, len(literal))
	}
}

// candidates returns the positions of the literals that name contains, in order.
func (x *literalIndex) candidates(name string) []int {
	positions := slices.Clone(x.positions[""])
	for _, length := range x.lengths {
		for end := length; end <= len(name); end++ {
			positions = append(positions, x.positions[name[end-length:end]]...)
		}
	}
	slices.Sort(positions)
	return slices.Compact(positions)
}
