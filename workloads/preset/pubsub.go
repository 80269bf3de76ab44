package preset

import "github.com/mqbench/mqbench/core"

// pubsub copies every message to every queue through a fanout exchange.
var pubsub = Preset{
	Name: "pubsub", Defaults: Shape{Queues: 4}, Consumers: 2,
	Build: func(s Shape) Workload {
		w := numberedQueues("subscriber", s.Queues)
		keyless := func(int) (string, core.Table) { return "", nil }
		w.addExchange(core.Exchange{Name: "news", Type: core.Fanout}, s.Queues, keyless)
		w.addMessages("news", 1, keyless)
		return w
	},
}
