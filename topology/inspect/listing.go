package inspect

import (
	"slices"
	"strings"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/amqpjson"
	"github.com/mqbench/mqbench/core/definitions"
)

// Declared returns what t itself declares, in its order: without repeats,
// built-in or omitted exchanges, or the default exchange's implicit bindings.
func Declared(t core.Topology) core.Topology {
	t = distinct(t)
	t.Exchanges = slices.DeleteFunc(t.Exchanges, func(x core.Exchange) bool {
		return definitions.IsReserved(x.Name) || x.Type == definitions.Omitted
	})
	t.Bindings = slices.DeleteFunc(t.Bindings, core.Binding.IsImplicit)
	return t
}

// Listed returns what rabbitmqctl lists on a broker that has t, sorted: the
// built-in exchanges and the default exchange's bindings are there too.
func Listed(t core.Topology) core.Topology {
	t.Exchanges = slices.Concat(core.BuiltinExchanges(), t.Exchanges)
	t.Bindings = slices.Grow(slices.Clip(t.Bindings), len(t.Queues))
	for _, q := range t.Queues {
		t.Bindings = append(t.Bindings, core.Binding{Destination: q.Name, RoutingKey: q.Name})
	}
	t = distinct(t)
	slices.SortFunc(t.Exchanges, func(a, b core.Exchange) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(t.Queues, func(a, b core.Queue) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(t.Bindings, compareBindings)
	return t
}

func compareBindings(a, b core.Binding) int {
	if a.Source != b.Source {
		return strings.Compare(a.Source, b.Source)
	}
	if a.Destination != b.Destination {
		return strings.Compare(a.Destination, b.Destination)
	}
	return strings.Compare(a.RoutingKey, b.RoutingKey)
}

// distinct returns a copy of t with only the first of each exchange, queue and binding.
func distinct(t core.Topology) core.Topology {
	t.Exchanges = firsts(t.Exchanges, func(x core.Exchange) string { return x.Name })
	t.Queues = firsts(t.Queues, func(q core.Queue) string { return q.Name })
	t.Bindings = firsts(t.Bindings, identify)
	return t
}

func firsts[T any, K comparable](items []T, key func(T) K) []T {
	seen, kept := make(map[K]struct{}, len(items)), make([]T, 0, len(items))
	for _, item := range items {
		if seen[key(item)] = struct{}{}; len(seen) > len(kept) {
			kept = append(kept, item)
		}
	}
	return kept
}

// A bindingID is equal for bindings that the broker holds as one.
type bindingID struct {
	source, destination, key, arguments string
	toExchange                          bool
}

func identify(b core.Binding) bindingID {
	id := bindingID{source: b.Source, destination: b.Destination, key: b.RoutingKey, toExchange: b.ToExchange}
	if len(b.Arguments) > 0 {
		id.arguments = amqpjson.Format(b.Arguments)
	}
	return id
}
