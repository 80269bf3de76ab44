package definitions_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
)

func modelOf(t *testing.T, written string) (*definitions.Model, *core.Broker) {
	t.Helper()
	file, err := load(written, "")
	if err != nil {
		t.Fatal(err)
	}
	before := fmt.Sprint(file.Topology)
	model, err := definitions.NewModel(file.Topology)
	if err != nil {
		t.Fatal(err)
	}
	if fmt.Sprint(file.Topology) != before {
		t.Error("NewModel changed its topology")
	}
	broker, err := model.NewBroker(core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	return model, broker
}

func TestNumbersAsStringsOnlyWhereNumbersAreMeant(t *testing.T) {
	model, _ := modelOf(t, `{
		"queues":[{"name":"q","arguments":{"x-message-ttl":"500","x-max-length":1e3,"x-dead-letter-exchange":"7"}}],
		"bindings":[{"source":"amq.headers","destination":"q","arguments":{"x-max-length":"5"}}],
		"policies":[{"name":"p","pattern":"^(?!amq\\.).*","definition":{"max-length-bytes":"64"}}]}`)
	q, _ := model.Queue("q")
	want := core.Table{"x-message-ttl": int64(500), "x-max-length": int64(1000), "x-max-length-bytes": int64(64),
		"x-dead-letter-exchange": "7"}
	if !core.EqualValues(q.Arguments, want) || len(model.Faults) != 3 {
		t.Errorf("got %#v, with notes %q", q.Arguments, model.Notes)
	}
	if got := model.Topology.Bindings[0].Arguments["x-max-length"]; got != "5" {
		t.Errorf("a binding's argument became %#v", got)
	}
}

func TestUnmodelledStopsOnlyWhatDependsOnIt(t *testing.T) {
	model, broker := modelOf(t, `{"rabbitmq_version":"4.2.5",
		"exchanges":[{"name":"in","type":"direct"},{"name":"hash","type":"x-random"}],
		"queues":[{"name":"amq.gen-a","arguments":{"x-message-deduplication":true,"x-max-priority":5}},{"name":"b"}],
		"bindings":[{"source":"in","destination":"amq.gen-a","routing_key":"plain"},
			{"source":"in","destination":"hash","destination_type":"exchange","routing_key":"hashed"},
			{"source":"in","destination":"hidden","destination_type":"exchange","routing_key":"inner"},
			{"source":"hash","destination":"b","routing_key":"hashed"},{"source":"hidden","destination":"b"},
			{"source":"amq.rabbitmq.event","destination":"b"}]}`)
	for key, want := range map[string]string{
		"plain":  "[amq.gen-a] <nil>",
		"hashed": `[] exchange "hash" has type "x-random", which is not modelled`,
		"inner":  `[] exchange "hidden" is internal, so rabbitmqctl left its type out`,
	} {
		trace, err := broker.Trace(&core.Message{Exchange: "in", RoutingKey: key})
		if got := fmt.Sprint(trace.Queues, " ", model.Unmodelled(trace)); err != nil || !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, %v", key, got, err)
		}
	}
	for _, named := range []string{"x-random", "hidden", "x-message-deduplication"} {
		if !slices.ContainsFunc(model.Notes, func(note string) bool { return strings.Contains(note, named) }) {
			t.Errorf("no note names %s: %q", named, model.Notes)
		}
	}
	if len(model.Caveats) != 3 || len(model.Dangling) > 0 {
		t.Errorf("caveats %q, faults %v, dangling %v", model.Caveats, model.Faults, model.Dangling)
	}
}

func TestFaults(t *testing.T) {
	for _, c := range [][2]string{
		{`"exchanges":[{"name":"x","type":"Topic"}]`, `no valid type: "type" is "Topic"`},
		{`"exchanges":[{"name":"x","type":"x-delayed-message"}]`, `"x-delayed-type" argument is ""`},
		{`"exchanges":[{"name":"amq.mine","type":"topic"}]`, "reserved"},
		{`"exchanges":[{"name":"x","type":"topic","arguments":{"alternate-exchange":1}}]`, "alternate-exchange"},
		{`"exchanges":[{"name":"x","type":"topic"},{"name":"x","type":"direct"}]`, "declared twice"},
		{`"queues":[{"name":"q"},{"name":"q"},{"name":"q","arguments":{"x-max-length":1}}]`, "declared twice"},
		{`"queues":[{"name":"q","arguments":{"x-message-ttl":"soon"}}]`, "x-message-ttl"},
		{`"queues":[{"name":"q","arguments":{"x-dead-letter-routing-key":"k"}}]`, "x-dead-letter-exchange"},
		{`"policies":[{"name":"p","pattern":"("}]`, `policy "p"`},
		{`"queues":[{"name":"q"}],"bindings":[{"source":"","destination":"q","routing_key":"k"}]`, "default exchange"},
		{`"queues":[{"name":"q"}],"bindings":[{"source":"amq.match","destination":"q","arguments":{"x-match":"ALL"}}]`, "x-match"},
	} {
		written, want := c[0], c[1]
		if model, _ := modelOf(t, "{"+written+"}"); len(model.Faults) != 1 || !strings.Contains(model.Faults[0].Problem, want) {
			t.Errorf("%s: got %v, want %s", written, model.Faults, want)
		}
	}
}

func TestABadArgumentSparesTheOthers(t *testing.T) {
	model, _ := modelOf(t,
		`{"queues":[{"name":"q","arguments":{"x-overflow":"no","x-dead-letter-exchange":"","x-dead-letter-routing-key":"k"}}]}`)
	if q,
		_ := model.Queue("q"); !core.EqualValues(q.Arguments, core.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "k"}) {
		t.Errorf("got %v", q.Arguments)
	}
}

func TestASlowPatternLeavesOutOnlyItsPolicy(t *testing.T) {
	t.Parallel()
	model, _ := modelOf(t, `{"queues":[{"name":"aa"},{"name":"`+strings.Repeat("a", 100)+`!"}],"policies":[
		{"name":"slow","pattern":"^(?!b)(a|aa)+$","priority":1,"definition":{"max-length":1}},
		{"name":"fine","pattern":"^(?!b)","definition":{"max-length":2}}]}`)
	for _, q := range model.Topology.Queues {
		if !core.EqualValues(q.Arguments, core.Table{"x-max-length": 2}) {
			t.Errorf("queue %s has %v", q.Name, q.Arguments)
		}
	}
	if len(model.Caveats) != 1 || !strings.Contains(model.Caveats[0], `policy "slow" is left out`) {
		t.Errorf("caveats %q", model.Caveats)
	}
}

func TestRefusals(t *testing.T) {
	const (
		once   = `"x-queue-type":"quorum","x-dead-letter-exchange":"","x-dead-letter-routing-key":"r","x-overflow":"reject-publish",`
		shovel = `"parameters":[{"component":"shovel","name":"s","value":{"src-uri":"amqp://","src-queue":"q","dest-queue":"r","dest-uri":`
	)
	for _, c := range []struct{ q, r, more, want string }{
		{`"x-expires":5,"x-max-priority":5,"x-single-active-consumer":true,"x-consumer-timeout":1800000`, "", "", ""},
		{`"x-queue-type":"stream","x-max-age":"1h"`, "", "", ""},
		{`"x-consumer-timeout":60000`, "", "", "consumer-timeout"},
		{"", "", `"policies":[{"name":"p","pattern":"q","definition":{"consumer-timeout":60000}}]`, "consumer-timeout"},
		{once + `"x-dead-letter-strategy":"at-least-once"`, `"x-max-length":1`, "", ""},
		{once + `"x-dead-letter-strategy":"at-most-once"`, `"x-max-length":1,"x-overflow":"reject-publish"`, "", ""},
		{once + `"x-dead-letter-strategy":"at-least-once"`, `"x-max-length":1,"x-overflow":"reject-publish"`, "", `while "r" is full`},
		{"", "", shovel + `"amqp://elsewhere"}}]`, ""},
		{"", "", shovel + `"amqp://localhost/%2f"}}]`, `shovel "s"`},
		{"", "", `"policies":[{"name":"a","pattern":"q","definition":{"max-length":1}},
			{"name":"b","pattern":"q","definition":{"max-length":2}}]`,
			"same priority"},
		{"", "", `"exchanges":[{"name":"x","type":"x-consistent-hash","arguments":{"hash-property":"message_id"}}],
			"bindings":[{"source":"x","destination":"q","routing_key":"1"}]`, "message_id"},
	} {
		model, _ := modelOf(t, fmt.Sprintf(`{"queues":[{"name":"q","arguments":{%s}},{"name":"r","arguments":{%s}}],%s}`,
			c.q, c.r, cmp.Or(c.more, `"policies":[]`)))
		err := model.Refusal("q")
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) || model.Refusal("r") != nil {
			t.Errorf("%v: got %v and %v", c, err, model.Refusal("r"))
		}
	}
}
