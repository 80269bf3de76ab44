package inspect_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/topology/inspect"
	"github.com/mqbench/mqbench/topology/traffic"
)

func inspector(t *testing.T, topology core.Topology) *inspect.Inspector {
	t.Helper()
	model, err := definitions.NewModel(topology)
	if err != nil {
		t.Fatal(err)
	}
	in, err := inspect.New(model, core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(in.Close)
	return in
}

// oneExchange binds exchange x to queue q with each key.
func oneExchange(kind core.ExchangeType, arguments core.Table, keys ...string) core.Topology {
	topology := core.Topology{Exchanges: []core.Exchange{{Name: "x", Type: kind}}, Queues: []core.Queue{{Name: "q"}}}
	for _, key := range keys {
		topology.Bindings = append(topology.Bindings, core.Binding{Source: "x", Destination: "q", RoutingKey: key, Arguments: arguments})
	}
	return topology
}

func nearest(in *inspect.Inspector, key string, headers core.Table) inspect.Miss {
	answer := in.Route(traffic.Line{Message: core.Message{Exchange: "x", RoutingKey: key, Headers: headers}})
	if len(answer.Steps[0].Misses) == 0 {
		return inspect.Miss{}
	}
	return answer.Steps[0].Misses[0]
}

func TestWhyAKeyMisses(t *testing.T) {
	var others []string
	for i := range 200 {
		others = append(others, fmt.Sprintf("order.region%d.refunded", i), fmt.Sprintf("stock.item%d", i))
	}
	for _, c := range []struct {
		kind            core.ExchangeType
		bound, key, why string
	}{
		{core.Direct, "order.create", "order.created", "differs by 1 character; a typo?"},
		{core.Direct, "fruit.orange", "fruit.ornage", "a typo?"},
		{core.Direct, "order.create", "Order.Create", "letter case differs"},
		{core.Direct, "order.create", "order.create ", "white space"},
		{core.Direct, "caf\u00e9", "cafe\u0301", "different Unicode sequences"},
		{core.Direct, "order.*", "order.paid", "direct exchange takes * and # literally"},
		{core.Direct, "order.#", "order.eu.paid", "direct exchange takes * and # literally"},
		{core.Direct, "order_paid", "order.paid", "separators"},
		{core.Topic, "order.*.paid", "order.eu.piad", `word 3 is "piad", not "paid"; a typo?`},
		{core.Topic, "#.paid", "order.eu.payd", `word 3 is "payd", not "paid"; a typo?`},
		{core.Topic, "order.*.paid", "ORDER.eu.paid", "letter case differs"},
		{core.Topic, "order.*", "order.eu.paid", "* stands for exactly one word: the binding needs 2 words and the key has 3"},
		{core.Topic, "order.*.paid", "order.paid", "* stands for exactly one word"},
		{core.Topic, "order.*", "order", "the key has no dots"},
		{core.Topic, "order.*.paid", "order-eu-paid", "the key has no dots"},
		{core.Topic, "order.paid", "order.paid.late", "needs 2 words and the key has 3"},
		{core.Topic, "order.pa*", "order.paid", `"pa*" is a literal word`},
		{core.Topic, "user.eu.left", "user.*.left", "wildcards belong in the binding"},
	} {
		in := inspector(t, oneExchange(c.kind, nil, append(others[:len(others):len(others)], c.bound)...))
		if miss := nearest(in, c.key, nil); miss.Binding.RoutingKey != c.bound || !strings.Contains(miss.Why, c.why) {
			t.Errorf("%s %q, key %q: nearest is %q: %s", c.kind, c.bound, c.key, miss.Binding.RoutingKey, miss.Why)
		}
	}
}

func TestWhyHeadersMiss(t *testing.T) {
	in := inspector(t, oneExchange(core.Headers, core.Table{"count": int64(1), "region": "eu"}, ""))
	for why, headers := range map[string]core.Table{
		`header "count" is the string "1", not the integer 1`: {"count": "1", "region": "eu"},
		`header "count" is the double 1.0, not the integer 1`: {"count": 1.0, "region": "eu"},
		`header "region" is sent as "Region"`:                 {"count": int64(1), "Region": "eu"},
		`is missing, but there is "regoin"`:                   {"count": int64(1), "regoin": "eu"},
		`not the string "eu" (letter case differs)`:           {"count": int64(1), "region": "EU"},
		`"count" is missing; header "region" is missing`:      nil,
	} {
		if miss := nearest(in, "", headers); !strings.Contains(miss.Why, why) {
			t.Errorf("%v: got %s, want %s", headers, miss.Why, why)
		}
	}
}

func TestEveryMissHasAReason(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	key := func() string {
		words := make([]string, random.IntN(5))
		for i := range words {
			words[i] = []string{"a", "b", "A", "a*", "", "*", "#"}[random.IntN(7)]
		}
		return strings.Join(words, ".")
	}
	for range 100 {
		for _, kind := range []core.ExchangeType{core.Direct, core.Topic} {
			bound := key()
			in := inspector(t, oneExchange(kind, nil, bound))
			for range 50 {
				answer := in.Route(traffic.Line{Message: core.Message{Exchange: "x", RoutingKey: key()}})
				misses := answer.Steps[0].Misses
				if answer.Outcome == inspect.Unroutable && (len(misses) != 1 || strings.HasPrefix(misses[0].Why, "it matches")) {
					t.Fatalf("%s %q, key %q: %v", kind, bound, answer.Line.Message.RoutingKey, misses)
				}
			}
		}
	}
}

func TestNearMissesOutlastTheScans(t *testing.T) {
	keys := make([]string, 5000)
	for i := range keys {
		keys[i] = fmt.Sprintf("order.tenant%d.shipped", i)
	}
	in := inspector(t, oneExchange(core.Topic, nil, keys...))
	for _, key := range keys[:500] {
		if got := nearest(in, key+"d", nil).Binding.RoutingKey; got != key {
			t.Fatalf("nearest to %sd is %q", key, got)
		}
	}
}

func TestExpectedQueues(t *testing.T) {
	topology := oneExchange(core.Topic, nil, "a.#")
	topology.Queues = append(topology.Queues, core.Queue{Name: "r"})
	topology.Bindings = append(topology.Bindings, core.Binding{Source: "x", Destination: "r", RoutingKey: "a.*"})
	in := inspector(t, topology)
	for _, c := range []struct {
		key      string
		expected []string
		want     string
	}{
		{"a.b", []string{"q", "r"}, "false [] [] 0"},
		{"a.b", []string{"q"}, "true [] [r] 0"},
		{"a.b.c", []string{"q", "r"}, "true [r] [] 1"},
		{"b", []string{}, "false [] [] 2"},
		{"b", nil, "true [] [] 2"},
	} {
		a := in.Route(traffic.Line{Message: core.Message{Exchange: "x", RoutingKey: c.key}, Queues: c.expected})
		if got := fmt.Sprint(a.Failed(), a.Missing, a.Unexpected, len(a.Steps[0].Misses)); got != c.want {
			t.Errorf("%s, expected in %v: got %s, want %s", c.key, c.expected, got, c.want)
		}
	}
}

func TestListings(t *testing.T) {
	topology := oneExchange(core.Direct, nil, "b", "a", "b")
	topology.Exchanges = append(topology.Exchanges, core.Exchange{Name: "amq.topic"}, core.Exchange{Name: "x"},
		core.Exchange{Name: "y", Type: definitions.Omitted})
	topology.Bindings = append(topology.Bindings,
		core.Binding{Destination: "q", RoutingKey: "q"},
		core.Binding{Source: "x", Destination: "q", RoutingKey: "b", Arguments: core.Table{"n": "1"}})
	keysOf := func(t core.Topology) (keys []string) {
		for _, b := range t.Bindings {
			keys = append(keys, b.RoutingKey)
		}
		return keys
	}
	if got := inspect.Declared(topology); len(got.Exchanges) != 1 || !slices.Equal(keysOf(got), []string{"b", "a", "b"}) {
		t.Errorf("declared: %+v", got)
	}
	if got := inspect.Listed(topology); len(got.Exchanges) != len(core.BuiltinExchanges())+2 ||
		!slices.Equal(keysOf(got), []string{"q", "a", "b", "b"}) {
		t.Errorf("listed: %+v", got)
	}
}
