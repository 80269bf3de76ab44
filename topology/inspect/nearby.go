package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/topology/internal/pattern"
)

// The search for near misses is bounded. At first it diagnoses all of an exchange's bindings, up to longestScan. Once it
// has made scanEffort diagnoses, it takes only the few bindings that share the message's rarest words, or its start or end.
const (
	scanEffort  = 40_000
	longestScan = 200_000
	sampled     = 12
)

// nearby finds the bindings that come closest to taking a message.
type nearby struct {
	model    *definitions.Model
	bySource map[string]*candidates    // built on first use
	byEnds   map[[2]string]*candidates // by source and queue; built on first use
	spent    int
}

// candidates are the bindings of one exchange, dangling ones included.
type candidates struct {
	bindings  []*core.Binding
	nameIndex               // of their loose keys, filled on first use
	index     pattern.Index // of the same
}

func (c *candidates) with(b *core.Binding) *candidates {
	if c == nil {
		c = &candidates{}
	}
	c.bindings = append(c.bindings, b)
	return c
}

func (n *nearby) eachBinding(visit func(*core.Binding)) {
	for _, bindings := range [][]core.Binding{n.model.Dangling, n.model.Topology.Bindings} {
		for i := range bindings {
			visit(&bindings[i])
		}
	}
}

func (n *nearby) candidatesOf(exchange string) *candidates {
	if n.bySource == nil {
		n.bySource = map[string]*candidates{}
		n.eachBinding(func(b *core.Binding) {
			n.bySource[b.Source] = n.bySource[b.Source].with(b)
		})
		implicit := &candidates{}
		for _, q := range n.model.Topology.Queues {
			implicit.bindings = append(implicit.bindings, &core.Binding{Destination: q.Name, RoutingKey: q.Name})
		}
		n.bySource[""] = implicit
	}
	return n.bySource[exchange]
}

// misses returns at most count of x's bindings, none of which takes m, nearest first.
func (n *nearby) misses(x core.Exchange, m *core.Message, count int) []Miss {
	return n.nearest(n.candidatesOf(x.Name), x, m, count)
}

func (n *nearby) nearest(c *candidates, x core.Exchange, m *core.Message, count int) []Miss {
	if c == nil || x.Routing() == core.ConsistentHash {
		return nil
	}
	if len(c.bindings) <= 3*sampled || n.spent < scanEffort && len(c.bindings) <= longestScan {
		n.spent += len(c.bindings)
		return diagnose(c.bindings, x, m, count)
	}
	if c.index == nil {
		for _, b := range c.bindings {
			c.names = append(c.names, looseKey(x, b.RoutingKey, b.Arguments))
		}
		c.index = pattern.NewIndex(len(c.names), func(i int) string { return c.names[i] })
	}
	key := looseKey(x, m.RoutingKey, m.Headers)
	positions := c.near(key, sampled/2)
	most := len(positions) + sampled
	for i := range c.index.Sharing(pattern.Key(key), sampled) {
		if positions = append(positions, i); len(positions) == most {
			break
		}
	}
	slices.Sort(positions)
	var sample []*core.Binding
	for _, i := range slices.Compact(positions) {
		sample = append(sample, c.bindings[i])
	}
	return diagnose(sample, x, m, count)
}

// between returns the bindings from an exchange to a queue, or nil.
func (n *nearby) between(exchange, queue string) *candidates {
	if n.byEnds == nil {
		n.byEnds = map[[2]string]*candidates{}
		n.eachBinding(func(b *core.Binding) {
			if ends := [2]string{b.Source, b.Destination}; !b.ToExchange {
				n.byEnds[ends] = n.byEnds[ends].with(b)
			}
		})
	}
	return n.byEnds[[2]string{exchange, queue}]
}

// leadingTo returns the nearest of x's bindings to the first few queues, which m does not reach.
func (n *nearby) leadingTo(queues []string, x core.Exchange, m *core.Message) (misses []Miss) {
	for _, queue := range queues[:min(len(queues), missesShown)] {
		misses = append(misses, n.nearest(n.between(x.Name, queue), x, m, 1)...)
	}
	return misses
}

// diagnose returns the nearest count of bindings, leaving out those far behind the first.
func diagnose(bindings []*core.Binding, x core.Exchange, m *core.Message, count int) (misses []Miss) {
	type diagnosed struct {
		*core.Binding
		diagnosis
	}
	all := make([]diagnosed, len(bindings))
	for i, b := range bindings {
		all[i].Binding = b
		switch x.Routing() {
		case core.Direct:
			all[i].diagnosis = diagnoseDirect(b.RoutingKey, m.RoutingKey)
		case core.Topic:
			all[i].diagnosis = diagnoseTopic(b.RoutingKey, m.RoutingKey)
		case core.Headers:
			all[i].diagnosis = diagnoseHeaders(b, m.Headers)
		}
	}
	slices.SortStableFunc(all, func(a, b diagnosed) int { return a.distance - b.distance })
	for _, d := range all {
		if len(misses) == count || all[0].distance < far && d.distance >= far {
			break
		}
		why := fmt.Sprintf("it matches, but %q is not declared", d.Destination)
		if d.distance > 0 {
			why = d.why()
		}
		if !slices.ContainsFunc(misses, func(m Miss) bool { return identify(m.Binding) == identify(*d.Binding) }) {
			misses = append(misses, Miss{*d.Binding, why})
		}
	}
	return misses
}

// looseKey returns what x compares as dotted words, without regard to letter case, types or the kind of separator.
func looseKey(x core.Exchange, key string, table core.Table) string {
	if x.Routing() != core.Headers {
		return dotted(strings.ToLower(key))
	}
	var pairs []string
	for name, value := range table {
		if name != "x-match" {
			pairs = append(pairs, strings.ToLower(name+"="+untyped(value)))
		}
	}
	slices.Sort(pairs)
	return strings.Join(pairs[:min(len(pairs), 64)], ".")
}
