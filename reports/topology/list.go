package topology

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/amqpjson"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/topology/inspect"
)

// A List writes one kind of object from a file, as text or JSON.
type List func(w io.Writer, format string, file *definitions.File) error

// NewList returns the List of "exchanges", "queues" or "bindings". Its text is
// tab-separated, in the named columns or else in rabbitmqctl's default ones.
func NewList(kind string, columns []string) (List, error) {
	switch kind {
	case "exchanges":
		return exchangeListing.list(columns)
	case "queues":
		return queueListing.list(columns)
	case "bindings":
		return bindingListing.list(columns)
	}
	return nil, fmt.Errorf("cannot list %q: choose exchanges, queues or bindings%s",
		kind, text.Suggestion(kind, []string{"exchanges", "queues", "bindings"}))
}

// A listing shows objects of type T, which JSON has as J.
type listing[T, J any] struct {
	// only returns t without what this listing does not need, and items picks them out.
	only     func(t core.Topology) core.Topology
	items    func(t core.Topology) []T
	defaults []string
	columns  map[string]func(T) string
	json     func(item T, vhost string) J
}

func (l listing[T, J]) list(columns []string) (List, error) {
	if len(columns) == 0 {
		columns = l.defaults
	}
	cells := make([]func(T) string, len(columns))
	for i, column := range columns {
		if cells[i] = l.columns[column]; cells[i] == nil {
			return nil, fmt.Errorf("no column %q: choose from %s", column, strings.Join(slices.Sorted(maps.Keys(l.columns)), ", "))
		}
	}
	return func(w io.Writer, format string, file *definitions.File) error {
		p := newPrinter(w)
		if format == JSON {
			items := l.items(inspect.Declared(l.only(file.Topology)))
			printJSONArray(p, items, func(item T) J { return l.json(item, file.Vhost) })
			p.print("\n")
			return p.finish()
		}
		p.print(strings.Join(columns, "\t"), "\n")
		for _, item := range l.items(inspect.Listed(l.only(file.Topology))) {
			separator := ""
			for _, cell := range cells {
				p.print(separator, text.Printable(cell(item)))
				separator = "\t"
			}
			p.print("\n")
		}
		return p.finish()
	}, nil
}

type exchangeJSON struct {
	Name       string            `json:"name"`
	Vhost      string            `json:"vhost,omitzero"`
	Type       core.ExchangeType `json:"type"`
	Durable    bool              `json:"durable"`
	AutoDelete bool              `json:"auto_delete"`
	Internal   bool              `json:"internal"`
	Arguments  amqpjson.Table    `json:"arguments"`
}

var exchangeListing = listing[core.Exchange, exchangeJSON]{
	only:     func(t core.Topology) core.Topology { return core.Topology{Exchanges: t.Exchanges} },
	items:    func(t core.Topology) []core.Exchange { return t.Exchanges },
	defaults: []string{"name", "type"},
	columns: map[string]func(core.Exchange) string{
		"name":        func(x core.Exchange) string { return x.Name },
		"type":        func(x core.Exchange) string { return string(x.Type) },
		"durable":     func(x core.Exchange) string { return strconv.FormatBool(x.Durable) },
		"auto_delete": func(x core.Exchange) string { return strconv.FormatBool(x.AutoDelete) },
		"internal":    func(x core.Exchange) string { return strconv.FormatBool(x.Internal) },
		"arguments":   func(x core.Exchange) string { return erlang(x.Arguments) },
	},
	json: func(x core.Exchange, vhost string) exchangeJSON {
		return exchangeJSON{x.Name, vhost, x.Type, x.Durable, x.AutoDelete, x.Internal, amqpjson.Table(x.Arguments)}
	},
}

type queueJSON struct {
	Name       string         `json:"name"`
	Vhost      string         `json:"vhost,omitzero"`
	Durable    bool           `json:"durable"`
	AutoDelete bool           `json:"auto_delete"`
	Arguments  amqpjson.Table `json:"arguments"`
}

// A listedQueue is a queue as declared, with the policies that it gets.
type listedQueue struct {
	core.Queue
	policies core.PolicyChoice
}

func listedQueues(t core.Topology) []listedQueue {
	choices := map[string]core.PolicyChoice{}
	if len(t.Policies) > 0 {
		if model, err := definitions.NewModel(t); err == nil {
			for _, choice := range model.Policies {
				if choice.Type != "" {
					choices[choice.Name] = choice
				}
			}
		}
	}
	queues := make([]listedQueue, len(t.Queues))
	for i, q := range t.Queues {
		queues[i] = listedQueue{q, choices[q.Name]}
	}
	return queues
}

func policyName(p *core.Policy) string { return cmp.Or(p, &core.Policy{}).Name }

var queueListing = listing[listedQueue, queueJSON]{
	only: func(t core.Topology) core.Topology {
		return core.Topology{Queues: t.Queues, Policies: t.Policies, Version: t.Version}
	},
	items:    listedQueues,
	defaults: []string{"name", "messages", "consumers"},
	columns: map[string]func(listedQueue) string{
		"name": func(q listedQueue) string { return q.Name },
		// A file declares no messages or consumers, so these are as just after an import.
		"messages":    func(listedQueue) string { return "0" },
		"consumers":   func(listedQueue) string { return "0" },
		"type":        func(q listedQueue) string { return string(q.Type()) },
		"durable":     func(q listedQueue) string { return strconv.FormatBool(q.Durable) },
		"auto_delete": func(q listedQueue) string { return strconv.FormatBool(q.AutoDelete) },
		"arguments":   func(q listedQueue) string { return erlang(q.Arguments) },

		"policy":                      func(q listedQueue) string { return policyName(q.policies.Policy) },
		"operator_policy":             func(q listedQueue) string { return policyName(q.policies.Operator) },
		"effective_policy_definition": func(q listedQueue) string { return erlang(q.policies.Definition()) },
	},
	json: func(q listedQueue, vhost string) queueJSON {
		return queueJSON{q.Name, vhost, q.Durable, q.AutoDelete, amqpjson.Table(q.Arguments)}
	},
}

var bindingListing = listing[core.Binding, bindingJSON]{
	only:     func(t core.Topology) core.Topology { return core.Topology{Queues: t.Queues, Bindings: t.Bindings} },
	items:    func(t core.Topology) []core.Binding { return t.Bindings },
	defaults: []string{"source_name", "source_kind", "destination_name", "destination_kind", "routing_key", "arguments"},
	columns: map[string]func(core.Binding) string{
		"source_name":      func(b core.Binding) string { return b.Source },
		"source_kind":      func(core.Binding) string { return "exchange" },
		"destination_name": func(b core.Binding) string { return b.Destination },
		"destination_kind": core.Binding.DestinationKind,
		"routing_key":      func(b core.Binding) string { return b.RoutingKey },
		"arguments":        func(b core.Binding) string { return erlang(b.Arguments) },
	},
	json: newBindingJSON,
}

// erlang writes a table or one of its values as the Erlang term that rabbitmqctl prints.
func erlang(value any) string {
	var parts []string
	switch value := value.(type) {
	case nil:
		return "undefined"
	case core.Table:
		if len(value) == 0 {
			return "[]"
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, "{"+erlang(key)+","+erlang(value[key])+"}")
		}
	case []any:
		for _, element := range value {
			parts = append(parts, erlang(element))
		}
	default:
		return amqpjson.Format(value)
	}
	return "[" + strings.Join(parts, ",") + "]"
}
