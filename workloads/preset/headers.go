package preset

import (
	"strconv"

	"github.com/mqbench/mqbench/core"
)

// headers routes documents by their attributes. Four bindings in five want all
// of a tenant and a format; the fifth takes any of a tenant and an account.
var headers = Preset{
	Name: "headers", Defaults: Shape{Queues: 4, Bindings: 100, Keys: 1000}, Consumers: 2,
	Build: func(s Shape) Workload {
		w := numberedQueues("converter", s.Queues)
		w.addExchange(core.Exchange{Name: "documents", Type: core.Headers}, s.Bindings, func(i int) (string, core.Table) {
			tenant, format := document(i)
			if i%5 == 4 {
				return "", core.Table{"x-match": "any", "tenant": tenant, "account": int64(i)}
			}
			return "", core.Table{"x-match": "all", "tenant": tenant, "format": format}
		})
		w.addMessages("documents", s.Keys, func(i int) (string, core.Table) {
			tenant, format := document(i % s.Bindings)
			return "", core.Table{"tenant": tenant, "format": format, "account": int64(i)}
		})
		return w
	},
}

func document(i int) (tenant, format string) {
	formats := [...]string{"pdf", "csv", "xml"}
	return "tenant-" + strconv.Itoa(i/len(formats)+1), formats[i%len(formats)]
}
