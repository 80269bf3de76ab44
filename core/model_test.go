package core_test

import (
	"flag"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/matchers"
)

// seeded runs a property with a fixed seed, unless -rapid.seed gives another.
func seeded(t *testing.T, property func(*rapid.T)) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		fixture{t: t}.ok(seed.Set("1"))
	}
	rapid.Check(t, property)
}

func TestAgainstReference(t *testing.T) {
	seeded(t, func(t *rapid.T) {
		m := &model{
			broker:    core.New(core.Options{Shards: rapid.IntRange(1, 3).Draw(t, "shards")}),
			exchanges: map[string]core.Exchange{"": {}},
			queues:    map[string]*modelQueue{},
		}
		defer m.broker.Close()
		m.publisher = m.broker.NewPublisher()
		for range 3 {
			m.declareExchange(t)
			m.declareQueue(t)
			m.bind(t)
			m.consume(t)
		}
		for range 4 {
			t.Repeat(map[string]func(*rapid.T){
				"": m.check, "declare exchange": m.declareExchange, "declare queue": m.declareQueue, "delete": m.delete,
				"bind": m.bind, "unbind": m.unbind, "publish": m.publish, "consume": m.consume,
				"settle": m.settle, "settle again": m.settle, "ack each": m.ackEach, "end": m.end,
			})
		}
	})
}

// A model is a broker beside a reference that does everything by scanning slices.
type model struct {
	broker    *core.Broker
	publisher *core.Publisher

	exchanges map[string]core.Exchange
	queues    map[string]*modelQueue
	bindings  []core.Binding
	consumers []*modelConsumer
	published uint64
}

type modelConsumer struct {
	*core.Consumer
	queue             *modelQueue
	prefetch          int
	offset            int // in a stream
	cancelled, closed bool
	lastTag           uint64
	unacked           []modelCopy
	expected          []modelCopy // dispatched since the last check
}

var (
	anyName    = rapid.SampledFrom([]string{"a", "b", "c"})
	anyKey     = rapid.SampledFrom([]string{"a", "b", "a.b", "*", "a.#", "#"})
	anyHeaders = rapid.MapOfN(anyName, rapid.SampledFrom([]any{1, "1", 2, nil}), 0, 3)
)

func agree[T comparable](t *rapid.T, what string, got, want T) {
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (m *model) declareExchange(t *rapid.T) {
	x := core.Exchange{Name: anyName.Draw(t, "name"), Type: rapid.SampledFrom(exchangeTypes).Draw(t, "type")}
	if rapid.Bool().Draw(t, "has alternate") {
		x.Arguments = core.Table{"alternate-exchange": anyName.Draw(t, "alternate")}
	}
	old, exists := m.exchanges[x.Name]
	differs := exists && (old.Type != x.Type || !maps.Equal(old.Arguments, x.Arguments))
	agree(t, "refused", m.broker.DeclareExchange(x) != nil, differs)
	if !exists {
		m.exchanges[x.Name] = x
	}
}

func (m *model) declareQueue(t *rapid.T) {
	name := anyName.Draw(t, "name")
	if m.queues[name] == nil {
		m.queues[name] = anyQueue(t)
	}
	q := core.Queue{Name: name, Durable: true, Arguments: m.queues[name].arguments()}
	agree(t, "error", second(m.broker.DeclareQueue(q)), nil)
	q.Arguments = core.Table{"x-max-length": 99}
	agree(t, "refused", second(m.broker.DeclareQueue(q)) != nil, true)
}

func (m *model) delete(t *rapid.T) {
	name, isExchange := anyName.Draw(t, "name"), rapid.Bool().Draw(t, "exchange")
	m.bindings = slices.DeleteFunc(m.bindings, func(b core.Binding) bool {
		return isExchange && b.Source == name || b.ToExchange == isExchange && b.Destination == name
	})
	if isExchange {
		agree(t, "error", m.broker.DeleteExchange(name, core.DeleteOptions{}), nil)
		delete(m.exchanges, name)
		m.declareExchange(t)
		return
	}
	agree(t, "error", second(m.broker.DeleteQueue(name, core.DeleteOptions{})), nil)
	m.consumers = slices.DeleteFunc(m.consumers, func(c *modelConsumer) bool { return c.queue == m.queues[name] })
	delete(m.queues, name)
	m.declareQueue(t)
}

func sameBinding(a, b core.Binding) bool {
	return a.Source == b.Source && a.Destination == b.Destination && a.ToExchange == b.ToExchange &&
		a.RoutingKey == b.RoutingKey && maps.Equal(a.Arguments, b.Arguments)
}

func (m *model) bind(t *rapid.T) {
	for range 3 {
		b := core.Binding{
			Source: anyName.Draw(t, "source"), Destination: anyName.Draw(t, "destination"), ToExchange: rapid.Bool().Draw(t, "to exchange"),
			RoutingKey: anyKey.Draw(t, "key"), Arguments: anyHeaders.Draw(t, "arguments"),
		}
		if rapid.Bool().Draw(t, "any") {
			b.Arguments["x-match"] = "any"
		}
		_, hasSource := m.exchanges[b.Source]
		_, hasDestination := m.exchanges[b.Destination]
		if !b.ToExchange {
			hasDestination = m.queues[b.Destination] != nil
		}
		agree(t, "bound", m.broker.Bind(b) == nil, hasSource && hasDestination)
		if hasSource && hasDestination && !slices.ContainsFunc(m.bindings, func(old core.Binding) bool { return sameBinding(old, b) }) {
			m.bindings = append(m.bindings, b)
		}
	}
}

func (m *model) unbind(t *rapid.T) {
	if len(m.bindings) == 0 {
		t.Skip()
	}
	i := rapid.IntRange(0, len(m.bindings)-1).Draw(t, "binding")
	agree(t, "error", m.broker.Unbind(m.bindings[i]), nil)
	m.bindings = slices.Delete(m.bindings, i, i+1)
}

func (m *model) publish(t *rapid.T) {
	messages := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *core.Message {
		exchange := rapid.SampledFrom(slices.Sorted(maps.Keys(m.exchanges))).Draw(t, "exchange")
		return &core.Message{
			Exchange: exchange, RoutingKey: anyKey.Draw(t, "key"), Headers: anyHeaders.Draw(t, "headers"),
			Priority: rapid.SampledFrom([]uint8{0, 1, 5, 9}).Draw(t, "priority"),
		}
	}), 1, 4).Draw(t, "messages")
	var batch []core.Publishing
	var want []core.Outcome
	for _, message := range slices.Repeat(messages, rapid.SampledFrom([]int{1, 3, 40}).Draw(t, "times")) {
		m.published++
		batch = append(batch, core.Publishing{Message: message, ID: core.ID{Lo: m.published}})
		reached, outcome := map[string]bool{}, core.Unroutable
		m.route(message, message.Exchange, map[string]bool{}, reached)
		for name := range reached {
			m.queues[name].publish(m.published, message.Priority)
			outcome = core.Routed
		}
		want = append(want, outcome)
	}
	agree(t, "error", second(m.publisher.PublishBatch(batch)), nil)
	agree(t, "outcomes agree", slices.Equal(m.publisher.Outcomes(), want), true)
}

func (m *model) route(message *core.Message, name string, visited, reached map[string]bool) {
	x, exists := m.exchanges[name]
	if !exists || visited[name] {
		return
	}
	visited[name] = true
	if name == "" && m.queues[message.RoutingKey] != nil {
		reached[message.RoutingKey] = true
	}
	matched := false
	for _, b := range m.bindings {
		if b.Source != name || !bindingMatches(x.Type, b, message) {
			continue
		}
		if matched = true; b.ToExchange {
			m.route(message, b.Destination, visited, reached)
		} else {
			reached[b.Destination] = true
		}
	}
	if alternate, ok := x.Arguments["alternate-exchange"].(string); ok && !matched {
		m.route(message, alternate, visited, reached)
	}
}

func bindingMatches(kind core.ExchangeType, b core.Binding, m *core.Message) bool {
	switch kind {
	case core.Fanout:
		return true
	case core.Direct:
		return b.RoutingKey == m.RoutingKey
	case core.Topic:
		return matchers.Matches(b.RoutingKey, m.RoutingKey)
	}
	hits := 0
	for name, want := range b.Arguments {
		if got, present := m.Headers[name]; present && (want == nil || got == want) {
			hits++
		}
	}
	if b.Arguments["x-match"] == "any" {
		return hits > 0
	}
	return hits == len(b.Arguments)
}

func (c *modelConsumer) full() bool { return c.prefetch > 0 && len(c.unacked) >= c.prefetch }

func (m *model) consume(t *rapid.T) {
	name, prefetch := anyName.Draw(t, "queue"), rapid.SampledFrom([]int{1, 2, 7, 0}).Draw(t, "prefetch")
	consumer, err := m.broker.Consume(name, core.ConsumeOptions{Prefetch: prefetch})
	q := m.queues[name]
	agree(t, "refused", err != nil, q == nil || q.kind == core.Stream && prefetch == 0)
	if err == nil {
		c := &modelConsumer{Consumer: consumer, queue: q, prefetch: prefetch, offset: len(q.ready)}
		if prefetch == 0 && q.kind == core.Quorum {
			c.prefetch = 2000
		}
		m.consumers, q.consumers = append(m.consumers, c), append(q.consumers, c)
		c.refill()
	}
}

func (m *model) anyConsumer(t *rapid.T) *modelConsumer {
	if len(m.consumers) == 0 {
		t.Skip()
	}
	return m.consumers[rapid.IntRange(0, len(m.consumers)-1).Draw(t, "consumer")]
}

// anyTag is mostly one that is outstanding.
func (c *modelConsumer) anyTag(t *rapid.T) uint64 {
	if i := rapid.IntRange(0, len(c.unacked)).Draw(t, "position"); i < len(c.unacked) {
		return c.unacked[i].tag
	}
	return rapid.Uint64Range(0, c.lastTag+1).Draw(t, "tag")
}

// settle reports whether the tag is valid.
func (c *modelConsumer) settle(tag uint64, multiple, requeue bool) bool {
	all := tag == 0 && multiple
	if !all && !slices.ContainsFunc(c.unacked, func(u modelCopy) bool { return u.tag == tag }) {
		return false
	}
	c.unacked = slices.DeleteFunc(c.unacked, func(u modelCopy) bool {
		settled := all || u.tag == tag || multiple && u.tag < tag
		if settled && requeue {
			c.queue.requeue(u, c.closed)
		}
		return settled
	})
	return true
}

func (m *model) settle(t *rapid.T) {
	c := m.anyConsumer(t)
	tag, multiple, requeue := c.anyTag(t), rapid.Bool().Draw(t, "multiple"), rapid.Bool().Draw(t, "requeue")
	agree(t, "settled", c.Nack(tag, multiple, requeue) == nil, c.settle(tag, multiple, requeue))
	c.refill()
}

func (m *model) ackEach(t *rapid.T) {
	c := m.anyConsumer(t)
	first, multiple, valid := c.anyTag(t), rapid.Bool().Draw(t, "multiple"), true
	tags := []uint64{first, first + 1, first + 2, c.anyTag(t)}[:rapid.IntRange(0, 4).Draw(t, "tags")]
	for _, tag := range tags {
		valid = valid && c.settle(tag, multiple, false)
	}
	agree(t, "settled", c.AckEach(tags, multiple) == nil, valid)
	c.refill()
}

func (m *model) end(t *rapid.T) {
	c := m.anyConsumer(t)
	isC := func(other *modelConsumer) bool { return other == c }
	q := c.queue
	c.cancelled, q.rotation, q.consumers = true, slices.DeleteFunc(q.rotation, isC), slices.DeleteFunc(q.consumers, isC)
	if rapid.Bool().Draw(t, "only cancel") {
		c.Cancel()
		c.refill()
		return
	}
	c.Close()
	c.closed = true
	c.settle(0, true, true)
	c.refill()
	m.consumers = slices.DeleteFunc(m.consumers, isC)
}

func (m *model) check(t *rapid.T) {
	unacked, subscribed := map[*modelQueue]int{}, map[*modelQueue]int{}
	for _, c := range m.consumers {
		got := dispatched(c.Consumer)
		if !slices.EqualFunc(got, c.expected, func(d core.Delivery, want modelCopy) bool {
			counted := c.queue.kind != core.Quorum || d.Requeues() == want.requeues
			return d.ID.Lo == want.id && d.Tag == want.tag && d.Redelivered == (want.requeues > 0) && counted
		}) {
			t.Fatalf("a consumer got %v, want %v", got, c.expected)
		}
		c.expected = nil
		if unacked[c.queue] += len(c.unacked); !c.cancelled {
			subscribed[c.queue]++
		}
	}
	agree(t, "queues", len(m.broker.Queues()), len(m.queues))
	for _, status := range m.broker.Queues() {
		q := m.queues[status.Name]
		agree(t, status.Name, [3]int{status.Ready, status.Unacked, status.Consumers}, [3]int{q.backlog(), unacked[q], subscribed[q]})
	}
	agree(t, "bindings agree", slices.EqualFunc(m.broker.Bindings(), m.bindings, sameBinding), true)
}
