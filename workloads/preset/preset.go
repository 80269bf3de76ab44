// Package preset holds the built-in workloads: each a topology with traffic to match.
//
// To add one, write a file like pubsub.go and list it in [All].
package preset

import (
	"fmt"
	"time"

	"github.com/mqbench/mqbench/core"
)

// A Preset is a named way to build a Workload.
type Preset struct {
	Name string
	// Defaults has 0 for Bindings or Keys where the preset has no use for them.
	Defaults  Shape
	Consumers int     // for each queue, by default
	Zipf      bool    // keys are zipf-distributed by default, not uniform
	Rate      float64 // the default rate; 0 is closed loop
	Build     func(Shape) Workload
}

// A Shape is the size of a Workload. Bindings is at least Queues.
type Shape struct {
	Queues, Bindings, Keys int
	Seed                   uint64
}

// A Workload is a topology and the distinct messages to publish on it, the most
// popular first. Each message reaches at least one queue.
type Workload struct {
	Topology core.Topology
	Messages []core.Message
	// Holding names the queues that get no consumers.
	Holding []string
	// Delays, if set, is each message's requested delay, which is taken off its latency.
	Delays []time.Duration
}

// All returns the presets in the order that help lists them.
func All() []Preset {
	return []Preset{simple, workQueue, pubsub, routing, topic, headers, delayTTL, delayExchange}
}

// Names returns the names of All.
func Names() []string {
	var names []string
	for _, p := range All() {
		names = append(names, p.Name)
	}
	return names
}

// Find returns the preset with the given name, or the zero Preset.
func Find(name string) Preset {
	for _, p := range All() {
		if p.Name == name {
			return p
		}
	}
	return Preset{}
}

// numberedQueues returns a workload with queues named stem-1 to stem-count.
func numberedQueues(stem string, count int) Workload {
	var w Workload
	for i := range count {
		w.Topology.Queues = append(w.Topology.Queues, core.Queue{Name: fmt.Sprintf("%s-%d", stem, i+1), Durable: true})
	}
	return w
}

// addExchange declares an exchange and deals out count bindings to the queues in
// turn. binding gives each one's key and arguments.
func (w *Workload) addExchange(x core.Exchange, count int, binding func(i int) (string, core.Table)) {
	x.Durable = true
	t := &w.Topology
	t.Exchanges = append(t.Exchanges, x)
	t.Bindings = make([]core.Binding, count)
	for i := range t.Bindings {
		key, arguments := binding(i)
		t.Bindings[i] = core.Binding{Source: x.Name, Destination: t.Queues[i%len(t.Queues)].Name, RoutingKey: key, Arguments: arguments}
	}
}

// addMessages makes count messages for an exchange. message gives each one's key and headers.
func (w *Workload) addMessages(exchange string, count int, message func(i int) (string, core.Table)) {
	w.Messages = make([]core.Message, count)
	for i := range w.Messages {
		key, headers := message(i)
		w.Messages[i] = core.Message{Exchange: exchange, RoutingKey: key, Headers: headers}
	}
}
