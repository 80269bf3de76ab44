package core_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/core"
)

var tooLong = strings.Repeat("n", core.MaxNameBytes+1)

func TestDeclareExchange(t *testing.T) {
	type x = core.Exchange
	for name, c := range map[string]struct {
		declared x
		code     int
	}{
		"same":                     {x{Name: "x", Type: core.Direct}, 0},
		"unknown arguments":        {x{Name: "x", Type: core.Direct, Arguments: core.Table{"foo": 1, "x-foo": 2}}, 0},
		"other type":               {x{Name: "x", Type: core.Topic}, 406},
		"other durable":            {x{Name: "x", Type: core.Direct, Durable: true}, 406},
		"other auto-delete":        {x{Name: "x", Type: core.Direct, AutoDelete: true}, 406},
		"other internal":           {x{Name: "x", Type: core.Direct, Internal: true}, 406},
		"other alternate":          {x{Name: "x", Type: core.Direct, Arguments: core.Table{"alternate-exchange": "ae"}}, 406},
		"unknown type":             {x{Name: "new", Type: "x-random"}, 406},
		"alternate not a string":   {x{Name: "new", Type: core.Direct, Arguments: core.Table{"alternate-exchange": 1}}, 406},
		"delayed":                  {x{Name: "new", Type: core.Delayed, Arguments: core.Table{"x-delayed-type": "topic"}}, 0},
		"delayed without its type": {x{Name: "new", Type: core.Delayed}, 406},
		"delayed twice over":       {x{Name: "new", Type: core.Delayed, Arguments: core.Table{"x-delayed-type": "x-delayed-message"}}, 406},
		"new amq name":             {x{Name: "amq.new", Type: core.Direct}, 403},
		"amq in capitals":          {x{Name: "AMQ.new", Type: core.Direct}, 0},
		"built-in, equivalent":     {x{Name: "amq.direct", Type: core.Direct, Durable: true}, 0},
		"built-in, different":      {x{Name: "amq.direct", Type: core.Direct}, 406},
		"default":                  {x{Type: core.Direct, Durable: true}, 403},
		"long name":                {x{Name: tooLong, Type: core.Direct}, 406},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, core.Options{})
			f.exchange("x", core.Direct, nil)
			f.refused(c.code, f.DeclareExchange(c.declared))
		})
	}
}

func TestDeclareQueue(t *testing.T) {
	with := func(name string, value any) core.Queue {
		return core.Queue{Name: "new", Arguments: core.Table{name: value}}
	}
	for name, c := range map[string]struct {
		declared core.Queue
		code     int
	}{
		"same":              {core.Queue{Name: "q"}, 0},
		"unknown arguments": {core.Queue{Name: "q", Arguments: core.Table{"foo": 1, "x-foo": 2, "x-queue-type": "classic"}}, 0},
		"other durable":     {core.Queue{Name: "q", Durable: true}, 406},
		"other auto-delete": {core.Queue{Name: "q", AutoDelete: true}, 406},
		"amq name":          {core.Queue{Name: "amq.q"}, 403},
		"long name":         {core.Queue{Name: tooLong}, 406},
		"unknown type":      {with("x-queue-type", "lazy"), 406},
		"negative TTL":      {with("x-message-ttl", -1), 406},
		"string TTL":        {with("x-message-ttl", "10"), 406},
		"double TTL":        {with("x-message-ttl", 10.0), 406},
		"longest TTL":       {with("x-message-ttl", core.MaxTTL.Milliseconds()), 0},
		"too long a TTL":    {with("x-message-ttl", core.MaxTTL.Milliseconds()+1), 406},
		"negative length":   {with("x-max-length", -1), 406},
		"negative bytes":    {with("x-max-length-bytes", -1), 406},
		"unknown overflow":  {with("x-overflow", "drop-tail"), 406},
		"priority 256":      {with("x-max-priority", 256), 406},
		"expires 0":         {with("x-expires", 0), 406},
		"key alone":         {with("x-dead-letter-routing-key", "k"), 406},
		"delivery limit":    {with("x-delivery-limit", 3), 406},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, core.Options{})
			f.queue("q", nil)
			f.refused(c.code, second(f.DeclareQueue(c.declared)))
		})
	}
}

func TestRedeclaringAQueueMustRepeatItsArguments(t *testing.T) {
	f := newFixture(t, core.Options{})
	for name, value := range (core.Table{
		"x-queue-type": "quorum", "x-message-ttl": 5, "x-expires": 5, "x-max-length": 5, "x-max-length-bytes": 5,
		"x-overflow": "reject-publish", "x-max-priority": 5, "x-dead-letter-exchange": "x", "x-single-active-consumer": true,
	}) {
		f.queue(name, core.Table{name: value})
		err := second(f.DeclareQueue(core.Queue{Name: name}))
		f.refused(406, err)
		f.equal(strings.Contains(fmt.Sprint(err), "different "+name), true)
	}
	f.queue("x-message-ttl", core.Table{"x-message-ttl": uint8(5)})
}

func TestQueueNames(t *testing.T) {
	f := newFixture(t, core.Options{})
	first, _ := f.DeclareQueue(core.Queue{})
	other, _ := f.DeclareQueue(core.Queue{})
	if !strings.HasPrefix(first, "amq.gen-") || first == other {
		t.Errorf("the broker made up %q and %q", first, other)
	}
	name, _ := f.DeclareQueue(core.Queue{Name: "a\r\nb"})
	f.equal(name, "ab")
	f.equal(len(f.Queues()), 3)
}

func TestDeclareTakesWhatExportsHold(t *testing.T) {
	f := newFixture(t, core.Options{})
	topology := core.Topology{
		Exchanges: append(core.BuiltinExchanges(), core.Exchange{Name: "amq.rabbitmq.log", Type: core.Topic}),
		Queues:    []core.Queue{{Name: "amq.gen-1"}},
		Bindings:  []core.Binding{{Destination: "amq.gen-1", RoutingKey: "amq.gen-1"}, {Source: "amq.fanout", Destination: "amq.gen-1"}},
	}
	topology.Exchanges[1].Arguments = core.Table{"alternate-exchange": "amq.fanout"}
	f.ok(f.Declare(topology))
	f.ok(f.Declare(topology))
	f.ok(f.Publish(&core.Message{Exchange: "amq.direct"}, true))
	f.counts("amq.gen-1", 1, 0)
	f.equal(f.Bindings(), topology.Bindings[1:])
	f.refused(406, f.Declare(core.Topology{Exchanges: []core.Exchange{{Name: "amq.direct", Type: core.Topic}}}))
	f.refused(406, f.Declare(core.Topology{Queues: []core.Queue{{}}}))
	f.refused(403, f.Declare(core.Topology{Bindings: []core.Binding{{Destination: "amq.gen-1", RoutingKey: "other"}}}))
}

func TestBindAndUnbind(t *testing.T) {
	type b = core.Binding
	for name, c := range map[string]struct {
		binding      b
		bind, unbind int
	}{
		"missing source":       {b{Source: "none", Destination: "q"}, 404, 0},
		"missing queue":        {b{Source: "amq.direct", Destination: "amq.topic"}, 404, 0},
		"missing exchange":     {b{Source: "amq.direct", Destination: "q", ToExchange: true}, 404, 0},
		"from default":         {b{Destination: "q", RoutingKey: "q"}, 403, 403},
		"to default":           {b{Source: "amq.direct", ToExchange: true}, 403, 403},
		"x-match in capitals":  {b{Source: "amq.headers", Destination: "q", Arguments: core.Table{"x-match": "ALL"}}, 406, 0},
		"x-match not a string": {b{Source: "amq.headers", Destination: "q", Arguments: core.Table{"x-match": 1}}, 406, 0},
		"x-match elsewhere":    {b{Source: "amq.direct", Destination: "q", Arguments: core.Table{"x-match": 1}}, 0, 0},
		"long key":             {b{Source: "amq.direct", Destination: "q", RoutingKey: tooLong}, 406, 406},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, core.Options{})
			f.queue("q", nil)
			f.refused(c.bind, f.Bind(c.binding))
			f.refused(c.unbind, f.Unbind(c.binding))
			f.equal(len(f.Bindings()), 0)
		})
	}
}

func TestArgumentsArePartOfABindingsIdentity(t *testing.T) {
	for _, source := range []string{"amq.direct", "amq.fanout", "amq.topic", "amq.headers"} {
		f := newFixture(t, core.Options{})
		f.queue("q", nil)
		with := func(arguments core.Table) core.Binding {
			return core.Binding{Source: source, Destination: "q", RoutingKey: "k", Arguments: arguments}
		}
		m := &core.Message{Exchange: source, RoutingKey: "k", Headers: core.Table{"a": 1}}
		for _, arguments := range []core.Table{nil, {}, {"a": 1}, {"a": int8(1)}} {
			f.ok(f.Bind(with(arguments)))
		}
		f.equal(len(f.Bindings()), 2)
		f.ok(f.Unbind(with(nil)))
		f.ok(f.Unbind(with(core.Table{"a": 1.0})))
		f.ok(f.Publish(m, true))
		f.ok(f.Unbind(with(core.Table{"a": 1})))
		f.refused(core.NoRoute, f.Publish(m, true))
	}
}

func TestDeleteExchange(t *testing.T) {
	f := newFixture(t, core.Options{})
	unused := core.DeleteOptions{IfUnused: true}
	for name, code := range map[string]int{"": 403, "amq.direct": 403, "amq.missing": 403, "missing": 0} {
		f.refused(code, f.DeleteExchange(name, core.DeleteOptions{}))
	}
	f.exchange("source", core.Fanout, nil)
	f.exchange("destination", core.Fanout, nil)
	f.ok(f.Bind(core.Binding{Source: "source", Destination: "destination", ToExchange: true}))
	f.refused(406, f.DeleteExchange("source", unused))
	f.ok(f.DeleteExchange("destination", unused))
	f.equal(len(f.Bindings()), 0)
	f.refused(404, second(f.Exchange("destination")))
	f.ok(second(f.Exchange("source")))
}

func TestDeleteQueue(t *testing.T) {
	f := newFixture(t, core.Options{})
	f.ok(second(f.DeleteQueue("q", core.DeleteOptions{})))
	f.refused(404, second(f.Purge("q")))
	f.refused(404, second(f.Consume("q", core.ConsumeOptions{})))

	f.queue("dead", nil)
	f.queue("q", deadLetterTo("dead", nil))
	f.bind("amq.fanout", "q", "")
	c := f.consume("q", 1)
	f.fill("q", 1, 3)
	f.refused(406, second(f.DeleteQueue("q", core.DeleteOptions{IfUnused: true})))
	f.refused(406, second(f.DeleteQueue("q", core.DeleteOptions{IfEmpty: true})))
	ready, err := f.DeleteQueue("q", core.DeleteOptions{})
	f.equal([]any{ready, err, len(f.Bindings())}, "[2 <nil> 0]")
	f.refused(404, second(f.QueueStatus("q")))
	f.gets(c, "1")
	f.is(second(c.Receive(t.Context(), make([]core.Delivery, 1))), core.ErrCancelled)
	f.ok(c.Nack(1, false, false))
	f.counts("dead", 0, 0)

	f.consume("dead", 0)
	f.fill("dead", 1, 1)
	f.ok(second(f.DeleteQueue("dead", core.DeleteOptions{IfEmpty: true})))
}

func TestAutoDeleteCascades(t *testing.T) {
	f := newFixture(t, core.Options{})
	auto := func(name string) core.Exchange { return core.Exchange{Name: name, Type: core.Topic, AutoDelete: true} }
	f.ok(f.Declare(core.Topology{
		Exchanges: []core.Exchange{auto("top"), auto("middle"), auto("only-destination"), auto("unbound")},
		Queues:    []core.Queue{{Name: "q", AutoDelete: true}, {Name: "never-consumed", AutoDelete: true}},
		Bindings: []core.Binding{
			{Source: "top", Destination: "middle", ToExchange: true},
			{Source: "middle", Destination: "q", RoutingKey: "a"},
			{Source: "middle", Destination: "q", RoutingKey: "b"},
			{Source: "amq.topic", Destination: "only-destination", ToExchange: true},
		},
	}))
	f.ok(f.Unbind(core.Binding{Source: "amq.topic", Destination: "only-destination", ToExchange: true}))
	a, b := f.consume("q", 0), f.consume("q", 0)
	a.Cancel()
	f.equal(f.status("q").Consumers, 1)
	b.Close()
	var left []string
	for _, x := range f.Exchanges()[len(core.BuiltinExchanges()):] {
		left = append(left, x.Name)
	}
	for _, q := range f.Queues() {
		left = append(left, q.Name)
	}
	f.equal(left, "[only-destination unbound never-consumed]")
}

func TestClosedBrokerRefuses(t *testing.T) {
	f := newFixture(t, core.Options{})
	f.queue("q", nil)
	c := f.consume("q", 0)
	go f.Close()
	f.is(second(c.Receive(t.Context(), make([]core.Delivery, 1))), core.ErrClosed)
	f.is(f.Publish(&core.Message{RoutingKey: "q"}, false), core.ErrClosed)
	f.is(second(f.Consume("q", core.ConsumeOptions{})), core.ErrClosed)
	f.is(second(f.DeclareQueue(core.Queue{})), core.ErrClosed)
}
