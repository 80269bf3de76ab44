package plan

import (
	"slices"
	"strings"

	"github.com/mqbench/mqbench/core"
)

// pruneFrom is the fewest bindings for each message at which pruning saves more than it costs.
const pruneFrom = 8

// pruned returns the topology without the direct and topic bindings that no message of
// the sources can match, so that planning need not declare all of a large one. It
// keeps everything where dead-lettering, CC or BCC could bring other routing keys.
func (p *Plan) pruned(sources []flowMessages, messages int) core.Topology {
	t := p.Topology
	deadLetters := func(q core.Queue) bool { limits, _ := q.Limits(); return limits.HasDeadLetterExchange }
	if len(t.Bindings) < pruneFrom*messages || len(t.Policies) > 0 || slices.ContainsFunc(t.Queues, deadLetters) {
		return t
	}
	prefixes := map[string]bool{"": true} // the leading words of each key, from none to all
	for _, source := range sources {
		for _, m := range source.messages {
			if m.Headers["CC"] != nil || m.Headers["BCC"] != nil {
				return t
			}
			for key := m.RoutingKey; key != ""; key = withoutLastWord(key) {
				prefixes[key] = true
			}
		}
	}
	types := p.ExchangeTypes()
	t.Bindings = nil
	for _, b := range p.Topology.Bindings {
		literal := b.RoutingKey
		if wildcard := strings.IndexAny(literal, "*#"); wildcard >= 0 {
			literal = withoutLastWord(literal[:wildcard])
		}
		if kind := types[b.Source]; kind != core.Direct && kind != core.Topic || prefixes[literal] {
			t.Bindings = append(t.Bindings, b)
		}
	}
	return t
}

func withoutLastWord(key string) string { return key[:max(0, strings.LastIndexByte(key, '.'))] }
