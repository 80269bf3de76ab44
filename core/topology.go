package core

import "maps"

// A Table is an AMQP field table. Its values are nil (void), bool, integers,
// floats, string, []byte, time.Time, []any or Table.
type Table map[string]any

// With returns a copy of t, which may be nil, with one field set.
func (t Table) With(name string, value any) Table {
	changed := make(Table, len(t)+1)
	maps.Copy(changed, t)
	changed[name] = value
	return changed
}

// An ExchangeType names an exchange's routing algorithm.
type ExchangeType string

// The exchange types that the broker models.
const (
	Direct  ExchangeType = "direct"
	Fanout  ExchangeType = "fanout"
	Topic   ExchangeType = "topic"
	Headers ExchangeType = "headers"
	// ConsistentHash sends each message to one destination, by a hash of its routing key or of
	// the header that its hash-header argument names. Binding keys are weights. Which key goes
	// where depends on the order in which the bindings are made.
	ConsistentHash ExchangeType = "x-consistent-hash"
	// Delayed holds a message for its x-delay header, in milliseconds, and then
	// routes it as the type in the exchange's x-delayed-type argument. Its alternate
	// exchange gets every held message at once. On release the header is negated.
	Delayed ExchangeType = "x-delayed-message"
)

// An Exchange is the declaration of an exchange.
type Exchange struct {
	Name       string
	Type       ExchangeType
	Durable    bool
	AutoDelete bool
	Internal   bool
	Arguments  Table
}

// A Queue is the declaration of a queue.
type Queue struct {
	Name       string
	Durable    bool
	AutoDelete bool
	Arguments  Table
}

// A Binding leads from an exchange to a queue or to another exchange.
type Binding struct {
	Source      string
	Destination string
	ToExchange  bool // Destination names an exchange, not a queue
	RoutingKey  string
	Arguments   Table
}

// DestinationKind returns "queue" or "exchange".
func (b Binding) DestinationKind() string {
	if b.ToExchange {
		return "exchange"
	}
	return "queue"
}

// IsImplicit reports whether b is the binding that every queue has from the default exchange.
func (b Binding) IsImplicit() bool {
	return b.Source == "" && !b.ToExchange && b.RoutingKey == b.Destination
}

// A Policy gives settings to the exchanges or queues whose names match it.
type Policy struct {
	Name       string
	Pattern    string // an unanchored regular expression
	ApplyTo    string // all (or empty), exchanges, queues, classic_queues, quorum_queues or streams
	Priority   int
	Definition Table
	// Operator marks an operator policy. One of those applies beside the ordinary one, and caps it.
	Operator bool
}

// Kind returns "policy" or "operator policy".
func (p Policy) Kind() string {
	if p.Operator {
		return "operator policy"
	}
	return "policy"
}

// A Shovel takes messages from one place and publishes them to another. The broker does not run it.
type Shovel struct {
	Name     string
	From, To ShovelEnd
}

// A ShovelEnd is a queue, or an exchange and a key.
type ShovelEnd struct {
	Queue, Exchange, Key string
	Local                bool // its URI clearly means this broker and virtual host
}

// A Topology is what one virtual host declares.
type Topology struct {
	Exchanges []Exchange
	Queues    []Queue
	Bindings  []Binding
	Policies  []Policy
	Shovels   []Shovel
	Version   Version // whose rules choose and apply the policies
}
