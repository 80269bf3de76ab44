package plan

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/mqbench/mqbench/core"
)

// churnLive is how many churned bindings exist at a time.
const churnLive = 32

// A Churn makes bindings that come and go beside the real ones and change no
// route: each is a real binding narrowed by a word that no message has.
type Churn struct {
	bindings []core.Binding
	types    map[string]core.ExchangeType
	word     string
}

// Churn returns the plan's source of churned bindings.
func (p *Plan) Churn() (*Churn, error) {
	if len(p.Topology.Bindings) == 0 {
		return nil, errors.New("--churn needs a topology with bindings, and this one uses only the default exchange")
	}
	return p.ChurnOf(p.Topology.Bindings), nil
}

// ChurnOf is Churn for some of the plan's bindings.
func (p *Plan) ChurnOf(bindings []core.Binding) *Churn {
	c := &Churn{bindings: bindings, types: p.ExchangeTypes(), word: "mqbench-churn"}
	for slices.ContainsFunc(p.Messages, func(m core.Message) bool { return strings.Contains(m.RoutingKey, c.word) }) {
		c.word += "x"
	}
	return c
}

// Step returns the nth change, counted from 0: a binding to make, or an earlier one to remove.
func (c *Churn) Step(n uint64) (binding core.Binding, bind bool) {
	switch {
	case n < churnLive:
		return c.binding(n), true
	case n%2 == 0:
		return c.binding((n - churnLive) / 2), false
	}
	return c.binding((n-churnLive)/2 + churnLive), true
}

func (c *Churn) binding(n uint64) core.Binding {
	const scatter = 2_654_435_761 // a prime, so that changes land all over the bindings
	b := c.bindings[n*scatter%uint64(len(c.bindings))]
	word := c.word + "-" + strconv.FormatUint(n, 10)
	switch {
	case c.types[b.Source] == core.Headers:
		b.Arguments = b.Arguments.With(c.word, word)
	case len(b.RoutingKey)+len(word) < core.MaxNameBytes:
		b.RoutingKey += "." + word
	default:
		b.RoutingKey = word
	}
	return b
}
