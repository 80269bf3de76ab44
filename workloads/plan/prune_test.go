package plan

import (
	"slices"
	"testing"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/matchers"
)

func TestPruningKeepsEveryBindingThatCanMatch(t *testing.T) {
	words := []string{"", "a", "a*", "*", "#"}
	topics := slices.Clone(words)
	for _, first := range words {
		for _, second := range words {
			topics = append(topics, first+"."+second, first+"."+second+".a", "a."+first+"."+second)
		}
	}
	p := new(Plan)
	for _, key := range append(topics, "other") {
		for _, exchange := range []string{"amq.topic", "amq.direct", "amq.fanout"} {
			p.Topology.Bindings = append(p.Topology.Bindings, core.Binding{Source: exchange, RoutingKey: key})
		}
	}
	keeps := func(m core.Message, exchange, key string) bool {
		kept := p.pruned([]flowMessages{{messages: []core.Message{m}}}, 1).Bindings
		return slices.ContainsFunc(kept, func(b core.Binding) bool { return b.Source == exchange && b.RoutingKey == key })
	}
	for _, key := range topics {
		m := core.Message{RoutingKey: key}
		for _, pattern := range topics {
			if matchers.Matches(pattern, key) && !keeps(m, "amq.topic", pattern) {
				t.Errorf("%q is pruned, though it matches %q", pattern, key)
			}
		}
		if !keeps(m, "amq.direct", key) || !keeps(m, "amq.fanout", "other") || keeps(m, "amq.direct", "other") {
			t.Errorf("for %q, the wrong direct or fanout bindings are pruned", key)
		}
	}
	if !keeps(core.Message{Headers: core.Table{"BCC": []any{"other"}}}, "amq.direct", "other") {
		t.Error("a binding that BCC reaches is pruned")
	}
	p.Topology.Queues = []core.Queue{{Name: "q", Arguments: core.Table{"x-dead-letter-exchange": "amq.direct"}}}
	if !keeps(core.Message{}, "amq.direct", "other") {
		t.Error("a binding that a dead letter may reach is pruned")
	}
}
