package traffic_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/topology/traffic"
)

func modelOf(t testing.TB, topology core.Topology) *definitions.Model {
	t.Helper()
	model, err := definitions.NewModel(topology)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

// derive returns the derived lines and the bindings that they miss. It fails
// unless the lines are distinct, and each reaches a queue by a modelled route.
func derive(t *testing.T, topology core.Topology, keys int) (lines []traffic.Line, missed []core.Binding) {
	t.Helper()
	model := modelOf(t, topology)
	lines, err := traffic.Derive(model, keys, 1)
	if err != nil {
		t.Fatal(err)
	}
	broker, err := model.NewBroker(core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	seen, hit := map[traffic.Identity]bool{}, map[string]bool{}
	for _, line := range lines {
		trace, err := broker.Trace(&line.Message)
		if err != nil || len(trace.Queues) == 0 || model.Unmodelled(trace) != nil || seen[traffic.Identify(&line.Message)] {
			t.Fatalf("%+v is repeated or goes astray: %+v, %v", line.Message, trace, err)
		}
		seen[traffic.Identify(&line.Message)] = true
		for _, hop := range trace.Hops {
			for _, b := range hop.Matched {
				hit[definitions.Describe(b)] = true
			}
		}
	}
	return lines, slices.DeleteFunc(slices.Clone(topology.Bindings), func(b core.Binding) bool { return hit[definitions.Describe(b)] })
}

func TestDeriveHitsEveryBinding(t *testing.T) {
	types := []core.ExchangeType{core.Direct, core.Topic, core.Fanout, core.Headers}
	words, values := []string{"a", "b", "", "*", "#"}, []any{"1", int64(1), 1.0, true, nil}
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		var topology core.Topology
		for i, kind := range types {
			topology.Exchanges = append(topology.Exchanges, core.Exchange{Name: string(kind), Type: kind})
			topology.Queues = append(topology.Queues, core.Queue{Name: fmt.Sprint("q", i)})
		}
		for range 30 {
			key := make([]string, random.IntN(4))
			for i := range key {
				key[i] = words[random.IntN(len(words))]
			}
			topology.Bindings = append(topology.Bindings, core.Binding{
				Source: string(types[random.IntN(4)]), Destination: fmt.Sprint("q", random.IntN(4)), RoutingKey: strings.Join(key, "."),
				Arguments: core.Table{"x-match": []string{"all", "any"}[random.IntN(2)], "h": values[random.IntN(5)],
					"i": values[random.IntN(5)]},
			})
		}
		if _, missed := derive(t, topology, 1); len(missed) > 0 {
			t.Fatalf("seed %d misses %v", seed, missed)
		}
	}
}

// chained leads from a public exchange through internal ones, with count bindings at each step.
func chained(count int) core.Topology {
	topology := core.Topology{
		Exchanges: []core.Exchange{
			{Name: "in", Type: core.Topic}, {Name: "mid", Type: core.Topic, Internal: true},
			{Name: "end", Type: core.Headers, Internal: true},
		},
		Queues: []core.Queue{{Name: "q"}},
		Bindings: []core.Binding{
			{Source: "mid", Destination: "end", ToExchange: true, RoutingKey: "#.tagged"},
			{Source: "end", Destination: "q", Arguments: core.Table{"n": int64(1)}},
		},
	}
	for i := range count {
		topology.Bindings = append(topology.Bindings,
			core.Binding{Source: "in", Destination: "mid", ToExchange: true, RoutingKey: fmt.Sprintf("tenant%d.#", i)},
			core.Binding{Source: "mid", Destination: "q", RoutingKey: fmt.Sprintf("tenant%d.*.paid", i)})
	}
	return topology
}

func TestDeriveFollowsChains(t *testing.T) {
	if _, missed := derive(t, chained(3000), 1); len(missed) > 0 {
		t.Errorf("%d bindings are missed, such as %v", len(missed), missed[0])
	}
}

func TestDeriveVariesWildcardsBySeed(t *testing.T) {
	lines, _ := derive(t, chained(2), 500)
	again, _ := derive(t, chained(2), 500)
	if len(lines) != 500 || !reflect.DeepEqual(lines, again) {
		t.Errorf("got %d lines, which must be 500 and the same each time", len(lines))
	}
}

func TestDerivePublishesWhereUsersDo(t *testing.T) {
	for path, want := range map[string][]string{
		"../../examples/shop.json":                                            {"orders", "payments", "shipping"},
		"../../core/definitions/testdata/api-definitions.json":                {"orders", "payments", "shipping"},
		"../../core/definitions/testdata/rabbitmqctl-export_definitions.json": {"", "orders", "payments", "shipping"},
	} {
		file, err := definitions.Load(path, "", nil)
		if err != nil {
			t.Fatal(err)
		}
		lines, _ := derive(t, file.Topology, 100)
		var got []string
		for _, line := range lines {
			got = append(got, line.Message.Exchange)
		}
		if slices.Sort(got); !slices.Equal(slices.Compact(got), want) {
			t.Errorf("%s: publishes to %q", path, slices.Compact(got))
		}
	}
}

func TestDeriveNeedsAQueue(t *testing.T) {
	if _, err := traffic.Derive(modelOf(t, core.Topology{}), 1, 1); err == nil {
		t.Error("an empty topology has traffic")
	}
}

func BenchmarkDerive(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint("bindings=", count), func(b *testing.B) {
			model := modelOf(b, chained(count/2))
			for b.Loop() {
				if _, err := traffic.Derive(model, count, 1); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestFillingsOfAWildcardShareOneBindingsWeight(t *testing.T) {
	lines, _ := derive(t, core.Topology{Queues: []core.Queue{{Name: "q"}}, Bindings: []core.Binding{
		{Source: "amq.topic", Destination: "q", RoutingKey: "literal"}, {Source: "amq.topic", Destination: "q", RoutingKey: "wild.*"},
	}}, 5)
	var weights []float64
	for _, line := range lines {
		weights = append(weights, line.Weight)
	}
	if !slices.Equal(weights, []float64{1, 0.25, 0.25, 0.25, 0.25}) {
		t.Errorf("got %v", weights)
	}
}

func TestDerivedTrafficSpreadsOverARingByItsWeights(t *testing.T) {
	for _, arguments := range []core.Table{nil, {"hash-header": "tenant"}} {
		topology := core.Topology{
			Exchanges: []core.Exchange{{Name: "in", Type: core.Fanout}, {Name: "ring", Type: core.ConsistentHash, Arguments: arguments}},
			Bindings:  []core.Binding{{Source: "in", Destination: "ring", ToExchange: true}},
		}
		for i, weight := range []string{"1", "1", "2", "2"} {
			name := fmt.Sprint("q", i)
			topology.Queues = append(topology.Queues, core.Queue{Name: name})
			topology.Bindings = append(topology.Bindings, core.Binding{Source: "ring", Destination: name, RoutingKey: weight})
		}
		broker, err := modelOf(t, topology).NewBroker(core.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer broker.Close()
		for _, keys := range []int{1, 1000} {
			lines, missed := derive(t, topology, keys)
			shares := map[string]float64{}
			for _, line := range lines {
				queues, _ := broker.Route(&line.Message, nil)
				if shares[queues[0]] += line.Weight; line.Message.Exchange == "" {
					t.Errorf("%v goes round the ring", line.Message)
				}
			}
			got := fmt.Sprintf("%.3f %.3f %.3f", shares["q1"]/shares["q0"], shares["q2"]/shares["q0"], shares["q3"]/shares["q0"])
			if got != "1.000 2.000 2.000" || len(missed) > 0 {
				t.Errorf("%v, %d keys: shares %v, missed %v", arguments, keys, shares, missed)
			}
		}
	}
}
