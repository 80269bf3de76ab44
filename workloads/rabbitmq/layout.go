package rabbitmq

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/target"
)

const (
	// lease is how long a queue outlives a run that was killed.
	lease = time.Minute
	// longLease is for quorum queues that never have a consumer. Only taking a
	// message renews their lease, and that would change the order of the rest.
	longLease = 24 * time.Hour
	// streamRetention is how many bytes a stream keeps if its original has no limit, so that a run cannot fill a disk.
	streamRetention int64 = 2e9
)

// harmlessArguments are those that core does not model, but that change only
// how a queue stores and deals its messages. All others are left out.
var harmlessArguments = map[string][]string{
	classic: {"x-single-active-consumer", "x-max-priority", "x-queue-mode", "x-queue-version", "x-queue-master-locator", "x-queue-leader-locator"},
	quorum:  {"x-single-active-consumer", "x-delivery-limit", "x-quorum-initial-group-size", "x-queue-leader-locator", "x-dead-letter-strategy"},
	stream:  {"x-max-age", "x-max-length-bytes", "x-stream-max-segment-size-bytes", "x-initial-cluster-size", "x-queue-leader-locator"},
}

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
	discards            bool // some queue is expected to drop messages
	notes               []string

	uncopied     map[string]core.Exchange // the topology's and the built-in ones, until first used
	exchangeName map[string]string        // from the original's name to the copy's
	queueName    map[string]string
	queueIndex   map[string]int // by the copy's name
	taps         map[string]string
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
	kind      string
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

func newLayout(prefix string, setup target.Setup, queueType string, server server) (*layout, error) {
	t := setup.Topology
	l := &layout{
		prefix:       prefix,
		server:       server,
		uncopied:     map[string]core.Exchange{},
		exchangeName: map[string]string{},
		queueName:    map[string]string{},
		queueIndex:   map[string]int{},
		taps:         map[string]string{},
		ordered:      map[string]bool{},
	}
	for i, x := range slices.Concat(core.BuiltinExchanges(), t.Exchanges) {
		l.uncopied[x.Name], l.exchangeName[x.Name] = x, l.private(x.Name, i)
	}
	l.exchangeName[""] = prefix + "-default"
	sinkType := classic
	for i, q := range t.Queues {
		copied := queue{name: l.private(q.Name, i), original: q.Name, kind: cmp.Or(queueType, classic), lease: lease}
		if kind, _ := q.Arguments["x-queue-type"].(string); queueType == "" && (kind == quorum || kind == stream) {
			copied.kind = kind
		}
		if copied.kind != classic {
			sinkType = quorum // a run that survives the loss of a node needs a sink that does
		}
		l.queues = append(l.queues, copied)
		l.queueName[q.Name], l.queueIndex[copied.name] = copied.name, i
	}
	for _, i := range setup.Discards {
		l.queues[i].discards, l.discards = true, true
	}
	for _, i := range setup.Unconsumed {
		if l.queues[i].kind == quorum {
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

	l.addFanout(l.sink())
	l.queues = append(l.queues, l.helperQueue(l.sink(), sinkType, l.nowhere()))
	l.anchorExchanges()
	return l, nil
}

// sink names the exchange and the queue that collect dead letters with nowhere to go.
func (l *layout) sink() string { return l.prefix + "-sink" }

func (l *layout) nowhere() string { return l.prefix + "-nowhere" }

// private returns the name of a copy. It is numbered if the broker would refuse or alter it.
func (l *layout) private(name string, index int) string {
	full := l.prefix + "." + name
	if len(full) > maxName || strings.ContainsAny(name, "\r\n") || !utf8.ValidString(name) {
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
	if x.Routing() == consistentHash {
		keep(arguments, x.Arguments, "hash-header", "hash-property")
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
	case len(b.RoutingKey) > maxName || !encodable(convertTable[amqp.Table](b.Arguments)):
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
			fields = maps.Clone(fields)
			fields[key] = cmp.Or(names[name], name)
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
		case len(m.RoutingKey) > maxName || !encodable(copied.headers):
			return fmt.Errorf("the message with key %.40q has a key or a header that AMQP cannot carry", m.RoutingKey)
		case !copied.mandatory:
			l.maxDelay = max(l.maxDelay, m.Delay())
		}
		l.messages[i] = copied
	}
	return nil
}

// copyArguments gives a copy its original's limits, and a way for every dead
// letter to be seen.
func (l *layout) copyArguments(copied *queue, q core.Queue) error {
	if copied.kind == stream {
		copied.arguments = amqp.Table{"x-queue-type": stream, "x-max-length-bytes": streamRetention}
		keep(copied.arguments, q.Arguments, harmlessArguments[stream]...)
		return nil
	}
	limits, err := q.Limits()
	if err != nil {
		return err
	}
	deadLetters := l.nowhere()
	if limits.HasDeadLetterExchange {
		deadLetters = l.copyExchange(limits.DeadLetterExchange)
	}
	onward := deadLetters != l.nowhere()
	switch {
	case !onward:
		deadLetters = l.sink()
	case copied.discards:
		deadLetters = l.tap(deadLetters)
	}
	if onward && !limits.HasDeadLetterKey {
		l.keepsDeadLetterKeys = true
	}

	arguments := queueArguments(copied.kind, copied.lease, deadLetters)
	switch {
	case limits.Overflow == core.DropHead:
	case copied.kind == quorum && limits.Overflow == core.RejectPublishDLX: // which it treats as drop-head
	case limits.Overflow == core.RejectPublish && (onward || copied.kind == quorum):
		arguments["x-overflow"] = "reject-publish"
	default: // also for reject-publish: no nack tells of a refused dead letter, but the sink does
		arguments["x-overflow"] = "reject-publish-dlx"
	}
	if limits.HasDeadLetterKey && onward {
		arguments["x-dead-letter-routing-key"] = limits.DeadLetterKey
	}
	keep(arguments, q.Arguments, append([]string{"x-message-ttl", "x-max-length", "x-max-length-bytes"}, harmlessArguments[copied.kind]...)...)
	if !limits.HasDeadLetterExchange {
		delete(arguments, "x-dead-letter-strategy") // it has no effect on the original
	}
	copied.arguments = arguments
	return nil
}

// keep gives a copy those of the keys that its original has.
func keep(copied amqp.Table, original core.Table, keys ...string) {
	for _, key := range keys {
		if value, set := original[key]; set {
			copied[key] = convertValue[amqp.Table, core.Table](value)
		}
	}
}

// queueArguments are those of every queue. Each overrides a default or a policy of the broker's.
func queueArguments(kind string, lease time.Duration, deadLetters string) amqp.Table {
	return amqp.Table{
		"x-queue-type":           kind,
		"x-expires":              lease.Milliseconds(),
		"x-overflow":             "drop-head",
		"x-dead-letter-exchange": deadLetters,
	}
}

func (l *layout) helperQueue(name, kind, deadLetters string) queue {
	return queue{name: name, kind: kind, lease: lease, arguments: queueArguments(kind, lease, deadLetters)}
}

// tap returns an exchange that passes each message to both onward and the sink.
func (l *layout) tap(onward string) string {
	if l.taps[onward] == "" {
		name := l.prefix + "-tap" + strconv.Itoa(len(l.taps))
		l.taps[onward] = name
		l.addFanout(name)
		l.bindings = append(l.bindings, core.Binding{Source: name, Destination: onward, ToExchange: true})
	}
	return l.taps[onward]
}

// addFanout adds a helper exchange that leads to the sink.
func (l *layout) addFanout(name string) {
	l.exchanges = append(l.exchanges, exchange{name: name, kind: core.Fanout, internal: true, arguments: amqp.Table{"alternate-exchange": l.nowhere()}})
	l.bindings = append(l.bindings, core.Binding{Source: name, Destination: l.sink()})
}

// anchorExchanges ties each exchange without bindings to the sink, by a binding
// that matches nothing. An exchange deletes itself only on losing its last one.
func (l *layout) anchorExchanges() {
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
