package inspect_test

import (
	"fmt"
	"testing"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/topology/inspect"
	"github.com/mqbench/mqbench/topology/traffic"
)

// Ten times the services should take at most twelve times as long. Each has a retry loop,
// and some have a policy, a dangling binding or a misspelt key.
func BenchmarkCheckAndRoute(b *testing.B) {
	for _, services := range []int{1_000, 10_000} {
		var t core.Topology
		var lines []traffic.Line
		for i := range services {
			work, key := fmt.Sprint("work.", i), fmt.Sprintf("domain%d.eu.paid", i)
			t.Queues = append(t.Queues,
				core.Queue{Name: work, Arguments: core.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": work + ".wait"}},
				core.Queue{Name: work + ".wait",
					Arguments: core.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": work, "x-message-ttl": 9}})
			t.Bindings = append(t.Bindings,
				core.Binding{Source: "amq.topic", Destination: work, RoutingKey: fmt.Sprintf("domain%d.*.paid", i)})
			if i%20 == 0 {
				t.Policies = append(t.Policies,
					core.Policy{Name: work, Pattern: fmt.Sprintf(`\.%d$`, i), Definition: core.Table{"max-length": 9}})
				t.Bindings = append(t.Bindings, core.Binding{Source: "amq.direct", Destination: work + "x"})
				key += "d"
			}
			lines = append(lines, traffic.Line{Message: core.Message{Exchange: "amq.topic", RoutingKey: key}})
		}
		measure := func(name string, use func(*inspect.Inspector)) {
			b.Run(fmt.Sprint(name, "/", services), func(b *testing.B) {
				for b.Loop() {
					model, err := definitions.NewModel(t)
					if err != nil {
						b.Fatal(err)
					}
					in, err := inspect.New(model, core.Options{})
					if err != nil {
						b.Fatal(err)
					}
					use(in)
					in.Close()
				}
			})
		}
		measure("check", func(in *inspect.Inspector) { in.Check(lines) })
		measure("route", func(in *inspect.Inspector) {
			for _, line := range lines {
				in.Route(line)
			}
		})
	}
}
