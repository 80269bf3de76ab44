package definitions_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
)

func load(written, vhost string) (*definitions.File, error) {
	return definitions.Load("-", vhost, strings.NewReader(written))
}

func TestRealExports(t *testing.T) {
	for _, c := range []struct {
		file, asked, vhost          string
		exchanges, queues, bindings int
	}{
		{"api-definitions.json", "", "/", 6, 11, 13},
		{"api-definitions.json", "analytics", "analytics", 1, 2, 3},
		{"api-definitions-vhost-default.json", "", "/", 6, 11, 13},
		{"api-definitions-vhost-analytics.json", "", "analytics", 1, 2, 3},
		{"rabbitmqctl-export_definitions.json", "", "/", 7, 11, 13}, // with amq.rabbitmq.log
	} {
		file, err := definitions.Load("testdata/"+c.file, c.asked, nil)
		if err != nil {
			t.Fatal(err)
		}
		got := file.Topology
		if file.Vhost != c.vhost || len(got.Exchanges) != c.exchanges || len(got.Queues) != c.queues || len(got.Bindings) != c.bindings {
			t.Errorf("%s: vhost %q has %d/%d/%d", c.file, file.Vhost, len(got.Exchanges), len(got.Queues), len(got.Bindings))
		}
		omitted := strings.Count(c.file, "rabbitmqctl") // an internal exchange, without which an import fails
		if model, err := definitions.NewModel(got); err != nil || len(model.Dangling)+len(model.Faults)+len(file.Faults) != omitted {
			t.Errorf("%s: %v, %v, %v", c.file, err, model.Faults, file.Faults)
		}
	}
}

func TestDefaultsAndLooseForms(t *testing.T) {
	file, err := load(`{
		"bindings": [{"source":"x","destination":"q","arguments":[]},
		             {"source":"x","destination":"x","destination_type":"exchange","routing_key":7,"arguments":{"n":"1"}}],
		"exchanges": [{"name":"x","type":"topic","arguments":null}],
		"queues": [{"name":"q","durable":"false","auto_delete":null},{"name":"r","type":"quorum"}],
		"policies": [{"name":"p","pattern":"^q","priority":"3","definition":{}}],
		"parameters": null}`, "")
	want := core.Topology{
		Exchanges: []core.Exchange{{Name: "x", Type: core.Topic, Durable: true}},
		Queues:    []core.Queue{{Name: "q"}, {Name: "r", Durable: true}},
		Bindings: []core.Binding{
			{Source: "x", Destination: "q"},
			{Source: "x", Destination: "x", ToExchange: true, RoutingKey: "7", Arguments: core.Table{"n": "1"}},
		},
		Policies: []core.Policy{{Name: "p", Pattern: "^q", Priority: 3}},
	}
	if err != nil || !reflect.DeepEqual(file.Topology, want) {
		t.Errorf("got %+v, %v", file, err)
	}
}

func TestChoiceOfVhost(t *testing.T) {
	const two = `{"queues":[{"name":"q","vhost":"prod"},{"name":"q","vhost":"test"}]}`
	for _, c := range []struct{ written, asked, want string }{
		{`{"queues":[{"name":"q","vhost":"prod"}]}`, "", "prod"},
		{`{"queues":[{"name":"q"}]}`, "", "/"},
		{`{"queues":[{"name":"q"}]}`, "any", "any"},
		{`{"vhosts":[{"name":"/"},{"name":"b"}]}`, "", "/"},
		{`{"vhosts":[{"name":"/"},{"name":"b"}],"queues":[{"name":"q","vhost":"b"}]}`, "", "b"},
		{two, "test", "test"},
		{two, "", `standard input: choose a vhost with --vhost: "prod", "test"`},
		{two, "prd", `standard input: no vhost "prd"; the file has "prod", "test"; did you mean "prod"?`},
	} {
		file, err := load(c.written, c.asked)
		got := fmt.Sprint(err)
		if err == nil {
			got = file.Vhost
		}
		if got != c.want {
			t.Errorf("%s, vhost %q: got %s, want %s", c.written, c.asked, got, c.want)
		}
	}
}

func TestBadFiles(t *testing.T) {
	policies := strings.Repeat(`{"name":"p","pattern":""},`, definitions.MaxPolicies)
	for written, want := range map[string]string{
		"\n":                                    "the file is empty",
		`{"runs":[]}`:                           "not a RabbitMQ definitions file",
		`[1]`:                                   ":1: a definitions file must be an object, not an array",
		"{\"queues\":[]}\n{}":                   ":2: invalid JSON: text follows the closing brace",
		`{"queues":{}}`:                         `:1: "queues" must be an array, not an object`,
		"{\"queues\":[\n\n{\n\"name\":null}]}":  `:3: a queue has no "name"`,
		`{"exchanges":[{}]}`:                    `an exchange has no "name"`,
		`{"bindings":[{"source":"x"}]}`:         `a binding needs a "source" and a "destination"`,
		`{"bindings":[{"destination_type":1}]}`: `must be "queue" or "exchange", not "1"`,
		`{"queues":[{"durable":"maybe"}]}`:      `"durable" must be true or false`,
		`{"policies":[{"priority":1.5}]}`:       `"priority" must be a whole number`,
		`{"queues":[{"name":"` + strings.Repeat("q", 256) + `"}]}`: "a queue's name is 256 bytes long",
		`{"policies":[` + policies + `{"name":"p","pattern":""}]}`: "has 10001 policies; the limit",
		`{"other":` + strings.Repeat("[", 100_000):                 "exceeded max depth",
	} {
		if _, err := load(written, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: got %v, want %s", written, err, want)
		}
	}
}

// Breaking the file at every byte, in several ways, never shows two letters of a secret.
func TestSecretsStayOut(t *testing.T) {
	const file = `{"users":[{"name":"ZZZZ","password_hash":"ZZZZZZZZ"}],"permissions":[{"user":"ZZZZ"}],
		"parameters":[{"component":"shovel","value":{"src-uri":"amqp://ZZZZ:ZZZZ@host"}}],"queues":[{"name":"q"}]}`
	if loaded, err := load(file, ""); err != nil || len(loaded.Topology.Queues) != 1 {
		t.Fatalf("the undamaged file gives %v, %v", loaded, err)
	}
	for at := range len(file) {
		for _, damage := range []string{"", `"`, `\`, `\u`, `\ud800`, "\n", "}", `":"`, `","`} {
			for dropped := range 2 {
				loaded, err := load(file[:at]+damage+file[at+dropped:], "")
				if shown := fmt.Sprint(loaded, err); strings.Contains(shown, "ZZ") {
					t.Fatalf("%q at byte %d shows %s", damage, at, shown)
				}
			}
		}
	}
}
