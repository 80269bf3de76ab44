package preset

import "github.com/mqbench/mqbench/core"

var (
	simple    = Preset{Name: "simple", Defaults: Shape{Queues: 1}, Consumers: 1, Build: byQueueName("messages")}
	workQueue = Preset{Name: "work-queue", Defaults: Shape{Queues: 1}, Consumers: 3, Build: byQueueName("tasks")}
)

// byQueueName publishes to each queue through the default exchange.
func byQueueName(stem string) func(Shape) Workload {
	return func(s Shape) Workload {
		w := numberedQueues(stem, s.Queues)
		w.addMessages("", s.Queues, func(i int) (string, core.Table) { return w.Topology.Queues[i].Name, nil })
		return w
	}
}
