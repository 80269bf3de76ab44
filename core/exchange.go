package core

import (
	"strings"
	"sync/atomic"

	"github.com/mqbench/mqbench/matchers"
)

const (
	argAlternate   = "alternate-exchange"
	argDelayedType = "x-delayed-type"
)

// BuiltinExchanges returns the exchanges that every broker has: the default one,
// whose name is empty, and the amq.* ones.
func BuiltinExchanges() []Exchange {
	return []Exchange{
		{Name: "", Type: Direct, Durable: true},
		{Name: "amq.direct", Type: Direct, Durable: true},
		{Name: "amq.fanout", Type: Fanout, Durable: true},
		{Name: "amq.headers", Type: Headers, Durable: true},
		{Name: "amq.match", Type: Headers, Durable: true},
		{Name: "amq.rabbitmq.trace", Type: Topic, Durable: true, Internal: true},
		{Name: "amq.topic", Type: Topic, Durable: true},
	}
}

// reserved reports whether only the broker may give this name.
func reserved(name string) bool { return strings.HasPrefix(name, "amq.") }

// Alternate returns the alternate exchange that x's arguments name. The empty
// name counts as none.
func (x Exchange) Alternate() (name string, ok bool) {
	name, _ = asText(x.Arguments[argAlternate])
	return name, name != ""
}

// Routing returns the algorithm that x routes by: its Type, or its x-delayed-type
// argument if it is a delayed exchange.
func (x Exchange) Routing() ExchangeType {
	if x.Type != Delayed {
		return x.Type
	}
	name, _ := asText(x.Arguments[argDelayedType])
	return ExchangeType(name)
}

// Validate returns the error that declaring x would give for its type or arguments.
func (x Exchange) Validate() error {
	arguments := argumentReader{kind: "exchange", name: x.Name, table: x.Arguments}
	switch x.Routing() {
	case Direct, Fanout, Topic, Headers:
	case ConsistentHash:
		arguments.text(argHashHeader)
		if arguments.value(argHashProperty, oneOf("message_id", "correlation_id", "timestamp")) != nil &&
			x.Arguments[argHashHeader] != nil {
			arguments.fail("it cannot have both %s and %s", argHashHeader, argHashProperty)
		}
	default:
		if x.Type == Delayed {
			return invalid("exchange %q: %s must be direct, fanout, topic, headers or %s, not %s",
				x.Name, argDelayedType, ConsistentHash, describe(x.Arguments[argDelayedType]))
		}
		return invalid("exchange %q: unknown type %q", x.Name, x.Type)
	}
	arguments.text(argAlternate)
	if arguments.err != nil {
		return arguments.err
	}
	return checkName("exchange name", x.Name)
}

// ValidateBinding returns the error that making b, whose source is x, would give for its key or arguments.
func (x Exchange) ValidateBinding(b Binding) (err error) {
	switch x.Routing() {
	case Headers:
		_, _, err = b.HeaderConditions()
	case ConsistentHash:
		_, err = b.Weight()
	}
	return err
}

// An exchange is a declared Exchange.
type exchange struct {
	node      *node
	index     index                  // nil for the default exchange
	matcher   matchers.Matcher       // of a topic exchange
	delays    *delayLine             // of a delayed exchange
	alternate atomic.Pointer[string] // by argument or policy
	internal  bool

	// Guarded by Broker.mu.
	declared Exchange
	bindings bindingSet
}

func (b *Broker) addExchange(declared Exchange) {
	x := &exchange{declared: declared, internal: declared.Internal}
	entry := &named[node]{name: declared.Name, value: node{name: declared.Name, exchange: x}}
	x.node = &entry.value
	switch routing := declared.Routing(); {
	case declared.Name == "":
	case routing == Direct:
		x.index = new(directIndex)
	case routing == Fanout:
		x.index = new(fanoutIndex)
	case routing == Headers:
		x.index = new(headersIndex)
	case routing == ConsistentHash:
		x.index = newHashRing(declared)
	case routing == Topic:
		x.matcher = b.options.NewMatcher()
		x.index = &topicIndex{exchange: x, withArguments: map[bindingID]int{}}
	}
	if declared.Type == Delayed {
		x.delays = newDelayLine(b, x)
	}
	x.applyPolicy(b.policies)
	b.nodes.add(x.node)
	b.exchanges.insert(entry)
}

func (x *exchange) applyPolicy(policies policySet) {
	if name, ok := policies.resolveExchange(x.declared).Alternate(); ok {
		x.alternate.Store(&name)
	} else {
		x.alternate.Store(nil)
	}
}
