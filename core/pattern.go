package core

import (
	"regexp"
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
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp // if linear cannot express it
	overspent    time.Duration
	givenUp      bool // it matches nothing from then on
	unanswered   bool // since the last failure of its policySet, a name was not compared
}

func compilePattern(text string) (*namePattern, error) {
	if linear, err := regexp.Compile(text); err == nil {
		return &namePattern{linear: linear}, nil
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
