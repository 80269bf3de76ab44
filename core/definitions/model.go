package definitions

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/amqpjson"
	"github.com/mqbench/mqbench/internal/text"
)

// A Model is a declared topology made fit for the broker.
type Model struct {
	// Topology has its policies resolved, and Broker.Declare accepts it. An
	// exchange whose type is not modelled has a stand-in that routes nowhere.
	Topology core.Topology
	// Dangling holds the bindings left out because an end is not declared.
	Dangling []core.Binding
	// Unfollowed holds, by source, the bindings left out because their source is not modelled.
	Unfollowed map[string][]core.Binding
	// Faults are the other declarations that RabbitMQ would refuse or ignore.
	Faults []Fault
	// Notes has a sentence, safe to print, for each kind of thing left out or not modelled.
	Notes []string
	// Caveats are the Notes, besides those on Dangling and Faults, that can
	// change which queues get a message.
	Caveats []string

	exchanges  map[string]core.Exchange
	queues     map[string]core.Queue
	unmodelled map[string]core.ExchangeType
}

// A Fault is a declaration that RabbitMQ would refuse or ignore. Its text is safe to print.
type Fault struct{ Problem, Fix string }

// NewModel returns the model of t, which it does not change.
func NewModel(t core.Topology) (*Model, error) {
	b := builder{&Model{
		Unfollowed: map[string][]core.Binding{},
		exchanges:  make(map[string]core.Exchange, len(t.Exchanges)),
		queues:     make(map[string]core.Queue, len(t.Queues)),
		unmodelled: map[string]core.ExchangeType{},
	}}
	for _, x := range core.BuiltinExchanges() {
		b.exchanges[x.Name] = x
	}
	for _, x := range t.Exchanges {
		b.addExchange(x)
	}
	for _, q := range t.Queues {
		b.addQueue(q)
	}
	for _, p := range t.Policies {
		b.addPolicy(p)
	}
	if err := b.resolvePolicies(); err != nil {
		return nil, err
	}
	b.Topology.Bindings = make([]core.Binding, 0, len(t.Bindings))
	for _, binding := range t.Bindings {
		b.addBinding(binding)
	}
	b.writeNotes(t)
	return b.Model, nil
}

// NewBroker returns a broker with the model's topology. The caller closes it.
func (m *Model) NewBroker(options core.Options) (*core.Broker, error) {
	broker := core.New(options)
	if err := broker.Declare(m.Topology); err != nil {
		broker.Close()
		return nil, err
	}
	return broker, nil
}

// Exchange returns a declared or built-in exchange as the broker has it.
func (m *Model) Exchange(name string) (x core.Exchange, found bool) {
	x, found = m.exchanges[name]
	return x, found
}

// Queue returns a declared queue as the broker has it.
func (m *Model) Queue(name string) (q core.Queue, found bool) {
	q, found = m.queues[name]
	return q, found
}

// OnlyExchange returns the one declared exchange that takes publishes, or the
// default exchange if there is none. Otherwise its error names the choices.
func (m *Model) OnlyExchange() (string, error) {
	choices := nameSet{}
	only := ""
	for _, x := range m.Topology.Exchanges {
		if !x.Internal && !IsReserved(x.Name) {
			choices[x.Name], only = true, x.Name
		}
	}
	for _, b := range m.Topology.Bindings {
		if IsReserved(b.Source) && !m.exchanges[b.Source].Internal {
			choices[b.Source], only = true, b.Source
		}
	}
	if len(choices) > 1 {
		return "", fmt.Errorf(`the topology has %v, and "" is the default exchange`, choices)
	}
	return only, nil
}

// FedByUnmodelled returns the exchanges and queues that Unfollowed bindings lead to.
func (m *Model) FedByUnmodelled() (exchanges, queues map[string]bool) {
	exchanges, queues = map[string]bool{}, map[string]bool{}
	for _, bindings := range m.Unfollowed {
		for _, b := range bindings {
			if b.ToExchange {
				exchanges[b.Destination] = true
			} else {
				queues[b.Destination] = true
			}
		}
	}
	return exchanges, queues
}

// HasUnmodelled reports whether any exchange is a stand-in. If not, Unmodelled always returns nil.
func (m *Model) HasUnmodelled() bool { return len(m.unmodelled) > 0 }

// UnmodelledType returns the declared type of an exchange that is a stand-in.
func (m *Model) UnmodelledType(exchange string) (declared core.ExchangeType, found bool) {
	declared, found = m.unmodelled[exchange]
	return declared, found
}

// Unmodelled returns an error that names the first stand-in on a route, if there is one.
func (m *Model) Unmodelled(t core.Trace) error {
	for _, hop := range t.Hops {
		switch declared, found := m.unmodelled[hop.Exchange.Name]; {
		case declared == Omitted:
			return fmt.Errorf("exchange %q is internal, so rabbitmqctl left its type out of the export; %s", hop.Exchange.Name, exportAdvice)
		case found:
			return fmt.Errorf("exchange %q has type %q, which is not modelled", hop.Exchange.Name, declared)
		}
	}
	return nil
}

const exportAdvice = "export with GET /api/definitions, or add it to the file"

type builder struct{ *Model }

// refused records a declaration that the broker refuses; err names it.
func (b *builder) refused(err error, fix string) {
	why := err.Error()
	if refusal, ok := errors.AsType[*core.Error](err); ok {
		why = refusal.Reason
	}
	b.Faults = append(b.Faults, Fault{text.Printable(why), fix})
}

func (b *builder) fault(fix, format string, args ...any) {
	b.Faults = append(b.Faults, Fault{fmt.Sprintf(format, args...), fix})
}

// brokersOwn starts the names of exchanges that only the broker and its plugins publish to.
const brokersOwn = "amq.rabbitmq."

const keepOne = "keep one declaration; the first is used here"

func (b *builder) addExchange(x core.Exchange) {
	first, repeated := b.exchanges[x.Name]
	switch {
	case IsReserved(x.Name):
		if !repeated && !strings.HasPrefix(x.Name, brokersOwn) {
			b.fault("rename it", `exchange %q is skipped on import, since names that start with "amq." are reserved`, x.Name)
		}
		return
	case repeated:
		if _, standIn := b.unmodelled[x.Name]; !standIn && (first.Type != x.Type || !sameTable(first.Arguments, x.Arguments)) {
			b.fault(keepOne, "exchange %q is declared twice, differently", x.Name)
		}
		return
	}
	if !slices.Contains(routingTypes, string(x.Routing())) {
		x = b.standIn(x)
	} else if err := x.Validate(); err != nil {
		b.refused(err, "correct the argument; RabbitMQ refuses the exchange as it is")
		x.Type, x.Arguments = x.Routing(), nil
	}
	b.exchanges[x.Name] = x
	b.Topology.Exchanges = append(b.Topology.Exchanges, x)
}

var routingTypes = []string{string(core.Direct), string(core.Fanout), string(core.Topic), string(core.Headers)}

// standIn returns what replaces an exchange whose routing is not known.
func (b *builder) standIn(x core.Exchange) core.Exchange {
	declared := x.Routing()
	if declared == "" {
		declared = x.Type
	}
	b.unmodelled[x.Name] = declared
	if isPlugin := strings.HasPrefix(string(declared), "x-") && declared != core.Delayed; !isPlugin && declared != Omitted {
		field := `"type"`
		if x.Type == core.Delayed {
			field = `the "x-delayed-type" argument`
		}
		b.fault("set "+field+" to direct, fanout, topic or headers", "exchange %q has no valid type: %s is %q", x.Name, field, x.Routing())
	}
	x.Type, x.Arguments = core.Direct, nil
	return x
}

func (b *builder) addQueue(q core.Queue) {
	q.Arguments = withNumbers(q.Arguments, "x-")
	if first, repeated := b.queues[q.Name]; repeated {
		if !sameTable(first.Arguments, q.Arguments) {
			b.fault(keepOne, "queue %q is declared twice, differently", q.Name)
		}
		return
	}
	b.queues[q.Name] = q
	b.Topology.Queues = append(b.Topology.Queues, b.repaired(q))
}

// repaired returns q without what the broker would refuse.
func (b *builder) repaired(q core.Queue) core.Queue {
	err := q.Validate()
	if err == nil {
		return q
	}
	b.refused(err, "correct the argument; RabbitMQ refuses the queue as it is")
	declared := q.Arguments
	q.Arguments = core.Table{}
	for _, key := range modelledQueueArguments {
		if value, given := declared[key]; given {
			if q.Arguments[key] = value; q.Validate() != nil {
				delete(q.Arguments, key)
			}
		}
	}
	return q
}

func (b *builder) addPolicy(p core.Policy) {
	p.Definition = withNumbers(p.Definition, "")
	if err := p.Validate(); err != nil {
		b.refused(err, "correct the policy; it is not applied here")
		return
	}
	b.Topology.Policies = append(b.Topology.Policies, p)
}

func (b *builder) resolvePolicies() (err error) {
	if b.Topology, err = b.Topology.Resolved(); err != nil {
		return err
	}
	for i, x := range b.Topology.Exchanges {
		if _, standIn := b.unmodelled[x.Name]; standIn {
			x.Arguments = nil
		}
		b.Topology.Exchanges[i], b.exchanges[x.Name] = x, x
	}
	for _, q := range b.Topology.Queues {
		b.queues[q.Name] = q
	}
	return nil
}

func (b *builder) addBinding(binding core.Binding) {
	source, hasSource := b.exchanges[binding.Source]
	var hasDestination bool
	if binding.ToExchange {
		_, hasDestination = b.exchanges[binding.Destination]
	} else {
		_, hasDestination = b.queues[binding.Destination]
	}
	_, fromStandIn := b.unmodelled[binding.Source]
	switch {
	case !hasSource && hasDestination && strings.HasPrefix(binding.Source, brokersOwn), fromStandIn && hasDestination:
		b.Unfollowed[binding.Source] = append(b.Unfollowed[binding.Source], binding)
	case !hasSource || !hasDestination:
		b.Dangling = append(b.Dangling, binding)
	case IsImplicit(binding):
	case binding.Source == "" || binding.Destination == "":
		b.fault("bind to and from named exchanges only", "%s is not applied, since the default exchange takes no bindings", Describe(binding))
	default:
		if source.Routing() == core.Headers {
			if _, _, err := binding.HeaderConditions(); err != nil {
				b.refused(err, "correct x-match; RabbitMQ refuses the binding as it is")
				return
			}
		}
		b.Topology.Bindings = append(b.Topology.Bindings, binding)
	}
}

// IsImplicit reports whether b is the binding that every queue has from the default exchange.
func IsImplicit(b core.Binding) bool {
	return b.Source == "" && !b.ToExchange && b.RoutingKey == b.Destination
}

// Describe names a binding in a sentence that is safe to print.
func Describe(b core.Binding) string {
	kind := "queue"
	if b.ToExchange {
		kind = "exchange"
	}
	label := fmt.Sprintf("%q", b.RoutingKey)
	if len(b.Arguments) > 0 {
		label = strings.TrimPrefix(label+" "+text.Printable(amqpjson.Format(b.Arguments)), `"" `)
	}
	return fmt.Sprintf("binding %s from %q to %s %q", label, b.Source, kind, b.Destination)
}

func sameTable(a, b core.Table) bool { return maps.EqualFunc(a, b, core.EqualValues) }
