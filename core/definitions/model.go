package definitions

import (
	"errors"
	"fmt"
	"strings"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/amqpjson"
	"github.com/mqbench/mqbench/internal/text"
)

// A Model is a declared topology made fit for the broker.
type Model struct {
	// Topology has its policies resolved, and Broker.Declare accepts it. An
	// exchange whose type is not modelled has a stand-in that routes nowhere.
	Topology core.Topology
	// Policies tells which policy each exchange and queue got, and which it did not.
	Policies []core.PolicyChoice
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
	refusals   map[string]error // by queue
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
	entries := m.entries()
	if len(entries) > 1 {
		return "", errors.New(m.ExchangeChoices())
	}
	for only := range entries {
		return only, nil
	}
	return "", nil
}

// ExchangeChoices returns a clause, safe to print, that names the exchanges that
// take publishes. It is empty if the default exchange is the only one in use.
func (m *Model) ExchangeChoices() string {
	entries := m.entries()
	if len(entries) == 0 {
		return ""
	}
	return fmt.Sprintf(`the topology has %v, and "" is the default exchange`, entries)
}

// entries returns the exchanges that take publishes, of those declared or bound from.
func (m *Model) entries() nameSet {
	entries := nameSet{}
	for _, x := range m.Topology.Exchanges {
		if !x.Internal && !IsReserved(x.Name) {
			entries[x.Name] = true
		}
	}
	for _, b := range m.Topology.Bindings {
		if IsReserved(b.Source) && !m.exchanges[b.Source].Internal {
			entries[b.Source] = true
		}
	}
	return entries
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
			return fmt.Errorf("exchange %q is internal, so rabbitmqctl left its type out of the export; %s", hop.Exchange.Name,
				exportAdvice)
		case found:
			return fmt.Errorf("exchange %q has type %q, which is not modelled", hop.Exchange.Name, declared)
		}
	}
	return nil
}

const exportAdvice = "export with GET /api/definitions, or add it to the file"

// Describe names a binding in a sentence that is safe to print.
func Describe(b core.Binding) string {
	label := fmt.Sprintf("%q", b.RoutingKey)
	if len(b.Arguments) > 0 {
		label = strings.TrimPrefix(label+" "+text.Printable(amqpjson.Format(b.Arguments)), `"" `)
	}
	return fmt.Sprintf("binding %s from %q to %s %q", label, b.Source, b.DestinationKind(), b.Destination)
}
