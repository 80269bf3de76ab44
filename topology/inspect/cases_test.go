package inspect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/topology/inspect"
	"github.com/mqbench/mqbench/topology/traffic"
)

// open returns an Inspector for each vhost of a file in testdata, or of a file's text.
func open(t *testing.T, source, release string) (inspectors []*inspect.Inspector) {
	t.Helper()
	path, target := "testdata/"+source+".json", (*core.Version)(nil)
	if strings.HasPrefix(source, `"`) {
		path = "-"
	}
	if version, err := definitions.ParseVersion(release); err == nil {
		target = &version
	}
	files, err := definitions.LoadAll(path, "", target, strings.NewReader("{"+source+"}"))
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		model, err := file.Model()
		if err != nil {
			t.Fatal(err)
		}
		in, err := inspect.New(model, core.Options{})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(in.Close)
		inspectors = append(inspectors, in)
	}
	return inspectors
}

func TestFindingsOfFiles(t *testing.T) {
	const (
		q       = `"queues":[{"name":"q"}]`
		toQ     = `"destination":"q","destination_type":"queue"`
		invalid = "invalid-declaration"
		dead    = `"exchanges":[{"name":"d","type":"fanout"}],"bindings":[{"source":"d",` + toQ + `}]`
	)
	queue := func(arguments string) string { return `"queues":[{"name":"q","arguments":{` + arguments + `}}]` }
	policy := func(definition string) string {
		return `"policies":[{"name":"p","pattern":"","definition":{` + definition + `}}]`
	}
	two := func(priority int, first, second string) string {
		return fmt.Sprintf(`"policies":[{"name":"a","pattern":"","priority":%d,"definition":{%s}},
			{"name":"b","pattern":"","definition":{%s}}]`, priority, first, second)
	}
	// A rule with a question mark is a warning.
	for _, c := range []struct{ source, release, rules, says string }{
		{"policy-skipped", "", "skipped-policy skipped-policy?",
			`"p.c": policy "dl" is skipped whole, as a classic queue takes no delivery-limit`},
		{"default-queue-type", "", "", ""},
		{"queue-type-field", "", "ignored-setting", "becomes a classic queue"},
		{"queue-type-undefined", "", "", ""},
		{"empty-root-vhost", "", "lost-dead-letters", `"tasks"`},
		{"quorum-max-priority", "", invalid, "a quorum queue takes no x-max-priority"},
		{"quorum-transient", "", invalid, "left out on import"},
		{"ttl-string", "", invalid, `not the string "5000"`},
		{"ha-policy", "", invalid, "--rabbitmq 3.13"},
		{"ha-policy", "3.13", "", ""},
		{"policy-tie", "", "policy-tie", "undefined"},
		{"shovel-source", "", "", ""},
		{"delayed-alternate", "", "delayed-alternate?", `"ae"`},
		{"delayed-twice", "4.3", invalid + " " + invalid, "delayed-message plugin"},
		{"x-headers", "", "ignored-condition ignored-condition", "matches every message"},
		{"policy-shadowed", "", "hidden-policy", "so messages vanish"},
		{"fanout-keys", "", "ignored-condition?", `("a", "b")`},
		{"argument-without-x", "", "ignored-setting ignored-setting ignored-setting", `write "x-dead-letter-exchange"`},
		{"consistent-hash", "", "", ""},
		{"at-least-once", "", "", ""},

		{`"rabbit_version":"3.12.1",` + policy(`"ha-mode":"all"`), "", "", ""},
		{`"rabbit_version":"3.12.1",` + policy(`"ha-mode":"all"`), "4.2", invalid, "ha-mode"},
		{queue(`"x-queue-leader-locator":"balanced"`), "3.13", invalid, "classic queue takes no"},
		{queue(`"x-queue-version":1`), "4.2", "", ""},
		{queue(`"x-queue-version":1`), "4.3", invalid, "must be 2"},
		{queue(`"x-queue-master-locator":"random"`), "4.3", invalid, "x-queue-master-locator"},
		{`"queues":[{"name":"q","durable":false}]`, "4.3", invalid, "transient"},
		{q + `,"bindings":[{"source":"amq.topic",` + toQ + `,"routing_key":"#.a.#.b.#"}]`, "4.3", invalid, "more than two #"},

		{`"queues":[{"name":"q","durable":"true"}]`, "", invalid, `line 1: "durable" is a string`},
		{`"queues":[{"name":"q","arguments":null}]`, "", invalid, `"arguments" is null`},
		{q + `,"bindings":[{"source":"amq.fanout","destination":"q"}]`, "", invalid, "destination_type"},
		{q + `,"bindings":[{"source":"amq.direct",` + toQ + `}]`, "", invalid, "routing_key"},
		{`"vhosts":[{"name":"a"}],"queues":[{"name":"q","vhost":"b"}]`, "", invalid, `vhost "b" is not declared`},
		{`"queues":[{"name":"q","vhost":"b"}]`, "", invalid + "?", `vhost "b" is not declared`},
		{`"users":[{"name":"a"}],"permissions":[{"user":"b"}]`, "", invalid, "the user of this permission"},
		{policy(`"x-message-ttl":5`), "", invalid, `write "message-ttl"`},
		{policy(`"max-priority":5`), "", invalid, `the argument "x-max-priority"`},

		{queue(`"x-mesage-ttl":5`), "", "ignored-setting", `write "x-message-ttl"`},
		{queue(`"queue-mode":"lazy"`), "", invalid + "?", `write "x-queue-mode"`},
		{queue(`"owner":"billing","x-message-deduplication":true`), "", "", ""},
		{queue(`"x-queue-type":"quorum","x-delivery-limit":"5"`), "", "ignored-setting", "as a string"},
		{queue(`"x-queue-type":"quorum","x-overflow":"reject-publish-dlx"`), "", "ignored-setting", "as drop-head"},
		{q + `,"exchanges":[{"name":"d","type":"fanout","arguments":{"x-alternate-exchange":"a"}}],"bindings":[{"source":"d",` + toQ + `}]`,
			"", "ignored-setting", `write "alternate-exchange"`},

		{q + "," + policy(`"delivery-limit":5`), "", "", ""},
		{q + "," + two(0, `"queue-mode":"lazy"`, `"queue-version":2`), "", "", ""},
		{q + "," + two(1, `"max-length":1`, `"max-length":2`), "", "", ""},
		{q + "," + two(1, `"queue-mode":"lazy"`, `"max-length":2`), "", "hidden-policy?", "max-length"},
		// The queue for dead letters is kept from the policy that sends them there.
		{q + "," + dead + "," + two(1, `"message-ttl":1`, `"dead-letter-exchange":"d"`), "", "", ""},
	} {
		var rules []string
		var all []inspect.Finding
		for _, in := range open(t, c.source, c.release) {
			all = append(all, in.Check(nil)...)
		}
		for _, f := range all {
			rules = append(rules, string(f.Rule)+map[bool]string{true: "?"}[f.Warning])
		}
		if strings.Join(rules, " ") != c.rules || !strings.Contains(fmt.Sprint(all), c.says) {
			t.Errorf("%s on %q: got %v, want %s with %s", c.source, c.release, all, c.rules, c.says)
		}
	}
}

func TestRoutesOfFiles(t *testing.T) {
	for _, c := range []struct{ file, exchange, key, want string }{
		{"policy-skipped", "in", "c", "[p.c]"},
		{"policy-skipped", "in", "s", "[p.s]"},
		{"policy-skipped", "in", "q", "[p.q] [dead]"},
		{"policy-skipped", "in", "l", "[l.q] [dead2]"},
		{"default-queue-type", "in", "w", "[work] [parked]"},
		{"shovel-source", "outbound", "k", "[(shovel:out)]"},
		{"delayed-alternate", "d", "k", "held [target unrouted]"},
		{"delayed-twice", "d", "k", "held [wait] [end]"},
	} {
		m := core.Message{Exchange: c.exchange, RoutingKey: c.key, Headers: core.Table{"x-delay": 300}}
		answer := open(t, c.file, "")[0].Route(traffic.Line{Message: m})
		show := func(a inspect.Answer) string {
			return map[bool]string{true: "held "}[a.Steps[0].Held] + fmt.Sprint(a.Queues)
		}
		got := show(answer)
		for _, e := range answer.Expiries {
			got += " " + show(e.Letter)
		}
		if got != c.want {
			t.Errorf("%s, key %s: got %s, want %s", c.file, c.key, got, c.want)
		}
	}
}
