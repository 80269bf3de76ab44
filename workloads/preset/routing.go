package preset

import (
	"strconv"

	"github.com/mqbench/mqbench/core"
)

// routing sends each key to one queue through a direct exchange. Each binding
// has a key of its own, so there are at most as many keys as bindings.
var routing = Preset{
	Name: "routing", Defaults: Shape{Queues: 4, Bindings: 100, Keys: 10_000}, Consumers: 2,
	Build: func(s Shape) Workload {
		w := numberedQueues("handler", s.Queues)
		w.addExchange(core.Exchange{Name: "commands", Type: core.Direct}, s.Bindings, func(i int) (string, core.Table) {
			return commands[i%len(commands)] + ".tenant-" + strconv.Itoa(i/len(commands)+1), nil
		})
		w.addMessages("commands", min(s.Keys, s.Bindings), func(i int) (string, core.Table) {
			return w.Topology.Bindings[i].RoutingKey, nil
		})
		return w
	},
}

var commands = []string{
	"invoice.issue", "payment.capture", "payment.refund", "stock.reserve", "email.send", "report.render", "account.close",
}
