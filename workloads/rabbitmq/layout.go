package rabbitmq

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/target"
)

// A layout is a run's private copy of a topology, as the broker will see it.
//
// A copied object is named prefix.NAME and a helper prefix-ROLE. Each exchange
// names its own alternate exchange and each queue its own dead-letter exchange,
// because arguments beat policies; prefix-nowhere, never declared, means none.
// Keys and headers are unchanged: a direct exchange stands in for the default one.
type layout struct {
	prefix    string
	server    server
	exchanges []exchange
	queues    []queue // the topology's, in order, and then the sink
	bindings  []core.Binding
	messages  []message
	// maxDelay is the longest that a delayed exchange holds any message.
	maxDelay time.Duration
	// keepsDeadLetterKeys says that dead letters will be routed by their original keys.
	keepsDeadLetterKeys bool
	forwardsDeadLetters bool // some queue's can reach a consumer
	discards            bool // some queue is expected to drop messages

	uncopied     map[string]core.Exchange // the topology's and the built-in ones, until first used
	exchangeName map[string]string        // from the original's name to the copy's
	queueName    map[string]string
	queueIndex   map[string]int // by the copy's name
	tees         map[string]string
	ordered      map[string]bool // the exchanges whose routes depend on the order of binding
}

type exchange struct {
	name      string
	kind      core.ExchangeType
	internal  bool
	arguments amqp.Table
}

type queue struct {
	name      string
	original  string
	kind      core.QueueType
	local     bool // its leader starts on the node that declares it
	lease     time.Duration
	discards  bool
	arguments amqp.Table
}

type message struct {
	exchange, key string
	headers       amqp.Table
	expiration    string
	priority      uint8
	mandatory     bool
}

func newLayout(prefix string, setup target.Setup, server server) (*layout, error) {
	t := setup.Topology
	l := &layout{
		prefix:       prefix,
		server:       server,
		uncopied:     map[string]core.Exchange{},
		exchangeName: map[string]string{},
		queueName:    map[string]string{},
		queueIndex:   map[string]int{},
		tees:         map[string]string{},
		ordered:      map[string]bool{},
	}
	for i, x := range slices.Concat(core.BuiltinExchanges(), t.Exchanges) {
		l.uncopied[x.Name], l.exchangeName[x.Name] = x, l.private(x.Name, i)
	}
	l.exchangeName[""] = prefix + "-default"
	sinkType := core.Classic
	for i, q := range t.Queues {
		copied := queue{name: l.private(q.Name, i), original: q.Name, kind: q.Type(), lease: lease}
		if copied.kind != core.Classic {
			sinkType = core.Quorum // a run that survives the loss of a node needs a sink that does
		}
		l.queues = append(l.queues, copied)
		l.queueName[q.Name], l.queueIndex[copied.name] = copied.name, i
	}
	for _, i := range setup.Discards {
		l.queues[i].discards, l.discards = true, true
	}
	for _, i := range setup.Unconsumed {
		if l.queues[i].kind == core.Quorum {
			l.queues[i].lease = longLease
		}
	}

	for _, x := range t.Exchanges {
		l.copyExchange(x.Name)
	}
	for _, b := range t.Bindings {
		l.copyExchange(b.Source)
		if b.ToExchange {
			l.copyExchange(b.Destination)
		}
		copied, err := l.binding(b)
		if err != nil {
			return nil, err
		}
		l.bindings = append(l.bindings, copied)
	}
	if err := l.copyMessages(setup); err != nil {
		return nil, err
	}
	for i, q := range t.Queues {
		if err := l.copyArguments(&l.queues[i], q); err != nil {
			return nil, err
		}
	}
	if server.product == lavinMQ && len(l.ordered) > 0 {
		return nil, errors.New("LavinMQ's consistent-hash exchange places keys otherwise than RabbitMQ's, so its routes cannot be audited")
	}

	l.addFanout(l.sink())
	l.queues = append(l.queues,
		queue{name: l.sink(), kind: sinkType, lease: lease, arguments: queueArguments(sinkType, lease, l.nowhere())})
	l.bindUnboundExchanges()
	return l, nil
}

// sink names the exchange and the queue that collect dead letters with nowhere to go.
func (l *layout) sink() string { return l.prefix + "-sink" }

func (l *layout) nowhere() string { return l.prefix + "-nowhere" }

// private returns the name of a copy. It is numbered if the broker would refuse or alter it.
func (l *layout) private(name string, index int) string {
	full := l.prefix + "." + name
	if len(full) > core.MaxNameBytes || strings.ContainsAny(name, "\r\n") || !utf8.ValidString(name) {
		return l.prefix + "-" + strconv.Itoa(index)
	}
	return full
}

// copyExchange adds an exchange on its first use and returns its name on the
// broker, which is nowhere if the topology lacks it.
func (l *layout) copyExchange(original string) string {
	name := cmp.Or(l.exchangeName[original], l.nowhere())
	x, first := l.uncopied[original]
	if !first {
		return name
	}
	delete(l.uncopied, original)
	if original == "" {
		for _, q := range l.queues {
			l.bindings = append(l.bindings, core.Binding{Source: name, Destination: q.name, RoutingKey: q.original})
		}
	}
	arguments := amqp.Table{"alternate-exchange": l.nowhere()}
	if x.Type == core.Delayed {
		arguments["x-delayed-type"] = string(x.Routing())
	}
	if x.Routing() == core.ConsistentHash {
		for _, key := range [...]string{"hash-header", "hash-property"} {
			if value, set := x.Arguments[key]; set {
				arguments[key] = value
			}
		}
		l.ordered[name] = true
	}
	l.exchanges = append(l.exchanges, exchange{name: name, kind: x.Type, internal: x.Internal, arguments: arguments})
	if alternate, _ := x.Alternate(); alternate != "" { // "" routes nowhere
		arguments["alternate-exchange"] = l.copyExchange(alternate)
	}
	return name
}

// binding translates a binding between objects that have been copied.
func (l *layout) binding(b core.Binding) (core.Binding, error) {
	destinations := l.queueName
	if b.ToExchange {
		destinations = l.exchangeName
	}
	copied := b
	copied.Source, copied.Destination, copied.Arguments = l.exchangeName[b.Source], destinations[b.Destination], l.renameDeaths(b.Arguments)
	switch {
	case copied.Source == "" || copied.Destination == "":
		return copied, fmt.Errorf("the binding from %q to %q has an end outside the topology", b.Source, b.Destination)
	case len(b.RoutingKey) > core.MaxNameBytes || !encodable(convertTable[amqp.Table](b.Arguments)):
		return copied, fmt.Errorf("the binding from %q to %q has a key or an argument that AMQP cannot carry", b.Source, b.Destination)
	}
	return copied, nil
}

// renameDeaths rewrites the fields in which the broker names a queue or an
// exchange of a dead letter, so that headers bindings on them still match.
func (l *layout) renameDeaths(fields core.Table) core.Table {
	for _, key := range [...]string{"x-first-death-queue", "x-last-death-queue", "x-first-death-exchange", "x-last-death-exchange"} {
		if name, named := fields[key].(string); named {
			names := l.exchangeName
			if strings.HasSuffix(key, "queue") {
				names = l.queueName
			}
			fields = fields.With(key, cmp.Or(names[name], name))
		}
	}
	return fields
}

func (l *layout) copyMessages(setup target.Setup) error {
	delays := slices.ContainsFunc(setup.Topology.Exchanges, func(x core.Exchange) bool { return x.Type == core.Delayed })
	l.messages = make([]message, len(setup.Messages))
	for i, m := range setup.Messages {
		copied := message{
			exchange:   l.copyExchange(m.Exchange),
			key:        m.RoutingKey,
			headers:    convertTable[amqp.Table](l.renameDeaths(m.Headers)),
			expiration: m.Expiration,
			priority:   m.Priority,
			// A delayed exchange returns every mandatory message that it holds back.
			mandatory: !delays || m.Delay() <= 0,
		}
		switch {
		case copied.exchange == l.nowhere():
			return fmt.Errorf("the traffic publishes to exchange %q, which the topology lacks", m.Exchange)
		case len(m.RoutingKey) > core.MaxNameBytes || !encodable(copied.headers):
			return fmt.Errorf("the message with key %.40q has a key or a header that AMQP cannot carry", m.RoutingKey)
		case !copied.mandatory:
			l.maxDelay = max(l.maxDelay, m.Delay())
		}
		l.messages[i] = copied
	}
	return nil
}

// tee returns an exchange that passes each message to both onward and the sink.
func (l *layout) tee(onward string) string {
	if l.tees[onward] == "" {
		name := l.prefix + "-tap" + strconv.Itoa(len(l.tees))
		l.tees[onward] = name
		l.addFanout(name)
		l.bindings = append(l.bindings, core.Binding{Source: name, Destination: onward, ToExchange: true})
	}
	return l.tees[onward]
}

// addFanout adds a helper exchange that leads to the sink.
func (l *layout) addFanout(name string) {
	arguments := amqp.Table{"alternate-exchange": l.nowhere()}
	l.exchanges = append(l.exchanges, exchange{name: name, kind: core.Fanout, internal: true, arguments: arguments})
	l.bindings = append(l.bindings, core.Binding{Source: name, Destination: l.sink()})
}

// bindUnboundExchanges gives each exchange without bindings one to the sink
// that matches nothing. An exchange deletes itself only on losing its last one.
func (l *layout) bindUnboundExchanges() {
	bound := map[string]bool{}
	for _, b := range l.bindings {
		bound[b.Source] = true
	}
	for i := range l.exchanges {
		x := &l.exchanges[i]
		if bound[x.name] {
			continue
		}
		// Without bindings all types route alike, and a fanout would match.
		if x.kind == core.Delayed {
			x.arguments["x-delayed-type"] = string(core.Direct)
		} else {
			x.kind = core.Direct
		}
		l.bindings = append(l.bindings, core.Binding{Source: x.name, Destination: l.sink(), RoutingKey: l.nowhere()})
	}
}

// deaths returns the deaths of a message in the run's own queues, the latest first.
func (l *layout) deaths(headers amqp.Table) (deaths []target.Death) {
	header, died := headers["x-death"]
	if !died {
		return nil
	}
	for _, d := range core.Deaths(core.Table{"x-death": convertValue[core.Table, amqp.Table](header)}) {
		if index, ours := l.queueIndex[d.Queue]; ours {
			deaths = append(deaths, target.Death{Queue: index, Reason: d.Reason, Count: d.Count})
		}
	}
	return deaths
}
