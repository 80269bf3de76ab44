package rabbitmq

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/target"
)

const testPrefix = "mqbench-test"

func mustLayout(t *testing.T, setup target.Setup) *layout {
	t.Helper()
	l, err := newLayout(testPrefix, setup, server{})
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// randomSetup returns a random setup that uses every way of naming a queue or an exchange.
func randomSetup(seed uint64) target.Setup {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	queues := []string{"a", "b", "a.b", "sink", strings.Repeat("q", 255), strings.Repeat("q", 254) + "r"}
	exchanges := []string{"a", "x", "default", strings.Repeat("x", 255)}
	bindable := slices.Concat(exchanges, []string{"amq.topic", "amq.fanout"})
	anyExchange := slices.Concat(bindable, []string{"", "", "missing"})

	var s target.Setup
	for _, name := range exchanges {
		x := core.Exchange{Name: name, Type: core.ExchangeType(pick("direct", "fanout", "topic", "headers"))}
		if random.IntN(2) == 0 {
			x.Arguments = core.Table{"alternate-exchange": pick(anyExchange...)}
		}
		s.Topology.Exchanges = append(s.Topology.Exchanges, x)
	}
	for i, name := range queues {
		q := core.Queue{Name: name, Durable: true, Arguments: core.Table{}}
		if random.IntN(3) > 0 {
			q.Arguments["x-dead-letter-exchange"] = pick(anyExchange...)
			if random.IntN(2) == 0 {
				q.Arguments["x-dead-letter-routing-key"] = pick(queues...)
			}
		}
		if random.IntN(2) == 0 {
			s.Discards = append(s.Discards, i)
		}
		s.Topology.Queues = append(s.Topology.Queues, q)
	}
	for range random.IntN(12) {
		b := core.Binding{Source: pick(bindable...), Destination: pick(queues...), RoutingKey: pick("a", "b", "#", "a.*")}
		if b.ToExchange = random.IntN(3) == 0; b.ToExchange {
			b.Destination = pick(bindable...)
		}
		if random.IntN(2) == 0 {
			b.Arguments = core.Table{"x-match": "all-with-x", "x-first-death-queue": pick(queues...)}
		}
		s.Topology.Bindings = append(s.Topology.Bindings, b)
	}
	for range 20 {
		m := core.Message{Exchange: pick(append(bindable, "")...), RoutingKey: pick(append(queues, "theirs")...)}
		if random.IntN(2) == 0 {
			m.Headers = core.Table{pick("CC", "BCC"): []any{pick(queues...), "theirs"}}
		}
		s.Messages = append(s.Messages, m)
	}
	return s
}

// onSharedBroker returns a layout as a topology, beside a user's queue that
// catch-all policies feed with every unroutable message and dead letter.
func onSharedBroker(l *layout) core.Topology {
	t := core.Topology{
		Exchanges: []core.Exchange{{Name: "theirs", Type: core.Fanout}},
		Queues:    []core.Queue{{Name: "theirs"}},
		Bindings: append([]core.Binding{{Source: "theirs", Destination: "theirs"}, {Source: "amq.fanout", Destination: "theirs"}},
			l.bindings...),
		Policies: []core.Policy{
			{Name: "all", Pattern: ".*", Definition: core.Table{"alternate-exchange": "theirs", "dead-letter-exchange": "theirs"}},
		},
	}
	for _, x := range l.exchanges {
		t.Exchanges = append(t.Exchanges,
			core.Exchange{Name: x.name, Type: x.kind, Internal: x.internal, Arguments: convertTable[core.Table](x.arguments)})
	}
	for _, q := range l.queues {
		t.Queues = append(t.Queues, core.Queue{Name: q.name, Durable: true, Arguments: convertTable[core.Table](q.arguments)})
	}
	return t
}

func declared(t *testing.T, topology core.Topology) *core.Broker {
	t.Helper()
	b := core.New(core.Options{})
	t.Cleanup(b.Close)
	if err := b.Declare(topology); err != nil {
		t.Fatal(err)
	}
	return b
}

func route(t *testing.T, b *core.Broker, m *core.Message) []string {
	t.Helper()
	if m == nil {
		return nil
	}
	queues, err := b.Route(m, nil)
	if err != nil {
		t.Fatal(err)
	}
	return queues
}

func TestCopyRoutesLikeItsOriginalAndNothingLeavesIt(t *testing.T) {
	deadLetters := 0
	for seed := range uint64(200) {
		setup := randomSetup(seed)
		l := mustLayout(t, setup)
		original, copied := declared(t, setup.Topology), declared(t, onSharedBroker(l))
		expect := func(what string, got, originals []string, sink bool) {
			t.Helper()
			var want []string
			for _, name := range originals {
				want = append(want, l.queueName[name])
			}
			if sink {
				want = append(want, l.sink())
			}
			if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
				t.Fatalf("seed %d: %s reaches %q, want %q", seed, what, got, want)
			}
		}
		for i, m := range l.messages {
			theirs, ours := &setup.Messages[i],
				&core.Message{Exchange: m.exchange, RoutingKey: m.key, Headers: convertTable[core.Table](m.headers)}
			reached := route(t, original, theirs)
			expect("a message", route(t, copied, ours), reached, false)
			for _, name := range reached {
				index := l.queueIndex[l.queueName[name]]
				exchange, has := setup.Topology.Queues[index].Arguments["x-dead-letter-exchange"]
				onward := route(t, original, original.DeadLetter(name, core.Expired, theirs))
				expect("its dead letter", route(t, copied, copied.DeadLetter(l.queueName[name], core.Expired, ours)), onward,
					!has || exchange == "missing" || l.queues[index].discards)
				deadLetters += len(onward)
			}
		}
	}
	if deadLetters < 100 {
		t.Errorf("only %d dead letters reached a queue: the topologies test too little", deadLetters)
	}
}

func TestEveryObjectIsPrivateAndGoesByItself(t *testing.T) {
	for seed := range uint64(200) {
		l := mustLayout(t, randomSetup(seed))
		private := func(names ...any) {
			t.Helper()
			for _, value := range names {
				if name, _ := value.(string); !strings.HasPrefix(name, testPrefix) || len(name) > core.MaxNameBytes {
					t.Fatalf("seed %d: the name %q is not private, or too long", seed, name)
				}
			}
		}
		for _, q := range l.queues {
			private(q.name, q.arguments["x-dead-letter-exchange"])
			if q.arguments["x-expires"] != lease.Milliseconds() {
				t.Fatalf("seed %d: queue %q has no lease", seed, q.name)
			}
		}
		for _, x := range l.exchanges {
			private(x.name, x.arguments["alternate-exchange"])
			if !slices.ContainsFunc(l.bindings, func(b core.Binding) bool { return b.Source == x.name }) {
				t.Fatalf("seed %d: exchange %q has no binding to lose, so it would never delete itself", seed, x.name)
			}
		}
	}
}

func TestDelayedMessagesAreNotMandatory(t *testing.T) {
	l := mustLayout(t, target.Setup{
		Topology: core.Topology{Exchanges: []core.Exchange{{Name: "x", Type: core.Delayed,
			Arguments: core.Table{"x-delayed-type": "direct"}}}},
		Messages: []core.Message{{Exchange: "x"}, {Exchange: "x", Headers: core.Table{"x-delay": int64(250)}}},
	})
	if !l.messages[0].mandatory || l.messages[1].mandatory || l.maxDelay != 250*time.Millisecond {
		t.Errorf("got %+v and a longest delay of %v", l.messages, l.maxDelay)
	}
}

func TestMessagesThatAMQPCannotCarryAreRefused(t *testing.T) {
	long := strings.Repeat("k", core.MaxNameBytes+1)
	for _, m := range []core.Message{{RoutingKey: long}, {Headers: core.Table{"h": []any{core.Table{long: 1}}}}, {Exchange: "missing"}} {
		if _, err := newLayout(testPrefix, target.Setup{Messages: []core.Message{m}}, server{}); err == nil {
			t.Errorf("accepted %.60v", m)
		}
	}
}
