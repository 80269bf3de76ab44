package preset

import (
	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/matchers/topicgen"
)

// topic routes business events through a mix of literal and wildcard bindings.
var topic = Preset{
	Name: "topic", Defaults: Shape{Queues: 4, Bindings: 1000, Keys: 10_000}, Consumers: 2, Zipf: true,
	Build: func(s Shape) Workload {
		scheme := topicgen.Schemes()[0]
		patterns := scheme.Bindings(s.Bindings, s.Seed)
		keys := scheme.Keys(patterns, s.Keys, 0, s.Seed)
		w := numberedQueues("service", s.Queues)
		events := core.Exchange{Name: "events", Type: core.Topic}
		w.addExchange(events, len(patterns), func(i int) (string, core.Table) { return patterns[i], nil })
		w.addMessages("events", len(keys), func(i int) (string, core.Table) { return keys[i], nil })
		return w
	},
}
