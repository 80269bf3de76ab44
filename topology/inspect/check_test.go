package inspect_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/topology/inspect"
	"github.com/mqbench/mqbench/topology/traffic"
)

// sketch builds a topology from lines such as "topic x", "queue q x-message-ttl=5"
// and "x -> q key name=value"; "=>" binds to an exchange.
func sketch(lines string) (t core.Topology) {
	for line := range strings.SplitSeq(lines, ";") {
		var words []string
		arguments := core.Table{}
		for _, word := range strings.Fields(line) {
			if name, value, isArgument := strings.Cut(word, "="); isArgument && name != "" {
				if arguments[name] = value; strings.Trim(value, "-0123456789") == "" && value != "" {
					arguments[name], _ = strconv.ParseInt(value, 10, 64)
				}
			} else {
				words = append(words, word)
			}
		}
		switch {
		case words[0] == "queue":
			t.Queues = append(t.Queues, core.Queue{Name: words[1], Durable: true, Arguments: arguments})
		case strings.HasSuffix(words[1], ">"):
			t.Bindings = append(t.Bindings, core.Binding{
				Source: words[0], ToExchange: words[1] == "=>", Destination: words[2], RoutingKey: strings.Join(words[3:], ""),
				Arguments: arguments,
			})
		default:
			t.Exchanges = append(t.Exchanges, core.Exchange{Name: words[1], Type: core.ExchangeType(words[0]), Arguments: arguments})
		}
	}
	return t
}

const (
	dlx    = " x-dead-letter-exchange="
	dlk    = " x-dead-letter-routing-key="
	ttl    = " x-message-ttl=10"
	parked = "direct d; queue parked; d -> parked order.paid; "
)

func TestCheckIsQuietOnHealthyTopologies(t *testing.T) {
	for name, lines := range map[string]string{
		"only the default exchange":      "queue q",
		"a built-in source":              "queue q; amq.topic -> q a.*",
		"a key on a fanout":              "fanout x; queue q; x -> q a.#",
		"only an alternate":              "direct x alternate-exchange=y; fanout y; queue q; y -> q",
		"a plugin exchange":              "direct x; x-random y; x => y k",
		"headers that take everything":   "headers x; queue q; x -> q x-match=all",
		"dead letters to a named queue":  "queue q" + dlx + dlk + "r; queue r",
		"a kept key that is bound":       parked + "queue q" + dlx + "d; amq.direct -> q order.paid",
		"a kept pattern that overlaps":   parked + "queue q" + dlx + "d; amq.topic -> q order.*",
		"kept keys that are not known":   parked + "queue q" + dlx + "d; amq.fanout -> q",
		"kept keys from a plugin":        parked + "queue q" + dlx + "d; x-random y; y -> q 1",
		"dead letters routed by headers": "headers d; queue r; d -> r kind=a; queue q" + dlx + "d" + dlk + "k",
		"rejections back to the queue":   "queue q" + dlx + dlk + "q",
		"a retry loop":                   "queue work" + dlx + dlk + "wait; queue wait" + ttl + dlx + dlk + "work",
		"a retry loop of two delays": "queue work" + dlx + dlk + "a; queue a" + ttl + dlx + dlk + "b; queue b" + ttl + dlx + dlk +
			"work",
		"a cycle with a way out": "queue a" + ttl + dlx + dlk + "b; queue b" + ttl + dlx +
			"amq.fanout; queue kept; amq.fanout -> a; amq.fanout -> kept",
		"a cycle beside a plugin": "queue a" + ttl + dlx + dlk + "b; queue b" + ttl + dlx +
			"amq.fanout; x-random y; amq.fanout -> a; amq.fanout => y",
	} {
		if findings := inspector(t, sketch(lines)).Check(nil); len(findings) > 0 {
			t.Errorf("%s: %v", name, findings)
		}
	}
}

func TestCheckFindsEachFault(t *testing.T) {
	for _, c := range []struct {
		lines string
		count int
		rule  inspect.Rule
		says  string
	}{
		{"queue billing; amq.direct -> biling k; amq.direct -> biling k", 1, inspect.DanglingBinding, `did you mean "billing"?`},
		{"queue q; nowhere -> q k", 1, inspect.DanglingBinding, `exchange "nowhere" is not declared`},
		{"fanout y; queue q; y -> q; amq.direct -> y k", 1, inspect.DanglingBinding, `set "destination_type" to "exchange"`},
		{"queue q x-overflow=no", 1, inspect.InvalidDeclaration, "x-overflow"},
		{"topic x", 1, inspect.DeadEndExchange, "has no binding"},
		{"fanout x; fanout y; x => y; y => x", 2, inspect.DeadEndExchange, "leads only to exchanges that reach no queue"},
		{"direct x alternate-exchange=amq.fanout; queue q; x -> q k", 1, inspect.DeadEndExchange, `"amq.fanout"`},
		{"direct x alternate-exchange=y; queue q; x -> q k", 1, inspect.MissingAlternateExchange, `"y"`},
		{"queue q" + dlx + "gone", 1, inspect.MissingDeadLetterExchange, `"gone"`},
		{parked + "queue q" + dlx + "d" + dlk + "order.payd", 1, inspect.LostDeadLetters, "a typo?"},
		{parked + "queue q" + dlx + "d; amq.topic -> q order.#; amq.topic -> q user.*; amq.topic -> q cart.*", 1, inspect.LostDeadLetters,
			`original key "user.*"`},
		{parked + "queue q" + dlx + "d", 1, inspect.LostDeadLetters, `original key "q"`},
		{"queue work; queue q" + dlx + dlk + "worc", 1, inspect.LostDeadLetters, `queue "work"`},
		{"queue q x-message-ttl=5" + dlx + dlk + "q", 1, inspect.LostDeadLetters, "lead only back to it"},
		{"fanout x; fanout y; queue a" + ttl + dlx + "y; queue b" + ttl + dlx + "x; x -> a; y -> b", 1, inspect.LostDeadLetters,
			`expire in "a" and then in "b"`},
		{"queue in" + ttl + dlx + dlk + "a; queue a" + ttl + dlx + dlk + "b; queue b" + ttl + dlx + dlk + "c; queue c" + ttl + dlx + dlk +
			"a", 1, inspect.LostDeadLetters, `expire in "a" and then in "c"`},
		{"queue q; amq.direct -> q a.#", 1, inspect.LiteralWildcard, "direct exchange"},
		{"queue q; amq.topic -> q a.b*", 1, inspect.LiteralWildcard, `"b*" is a literal word`},
		{"queue q; amq.match -> q x-match=any", 1, inspect.ImpossibleHeaders, "no header to compare"},
		{"queue q; amq.match -> q x-match=any x-kind=a", 1, inspect.ImpossibleHeaders, "any-with-x"},
		{"queue q; amq.match -> q BCC=a kind=a", 1, inspect.ImpossibleHeaders, "removed before routing"},
	} {
		findings := inspector(t, sketch(c.lines)).Check(nil)
		if len(findings) != c.count || findings[0].Rule != c.rule || findings[0].Fix == "" ||
			!strings.Contains(fmt.Sprint(findings[0]), c.says) {
			t.Errorf("%s: got %v, want %s with %s", c.lines, findings, c.rule, c.says)
		}
	}
}

func TestALostDeadLetterKeyIsFoundAmongManyBindings(t *testing.T) {
	topology := oneExchange(core.Direct, nil, make([]string, 5000)...)
	for i := range topology.Bindings {
		topology.Bindings[i].RoutingKey = fmt.Sprint("dead.", i)
	}
	topology.Queues[0].Arguments = core.Table{"x-dead-letter-exchange": "x", "x-dead-letter-routing-key": "dead.q"}
	if findings := inspector(t, topology).Check(nil); len(findings) != 1 || findings[0].Rule != inspect.LostDeadLetters {
		t.Errorf("got %v", findings)
	}
}

func TestCheckWithTraffic(t *testing.T) {
	in := inspector(t, sketch("direct x; queue q"+dlx+"d"+dlk+"order.paid; x -> q sent; x -> q idle; "+parked+"d -> parked spare"))
	lines, err := traffic.Load("-", "x", strings.NewReader(`{"routing_key":"sent"}
		{"routing_key":"idel"}
		{"routing_key":"idel"}
		{"routing_key":"k","exchange":"gone"}`))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, finding := range in.Check(lines) {
		got = append(got, finding.Problem)
	}
	const want = `key "k" to exchange "gone" (line 4) is refused: exchange "gone" is not declared
key "idel" to exchange "x" (line 2 and 1 more) reaches no queue
binding "idle" from "x" to queue "q" takes none of the traffic`
	if strings.Join(got, "\n") != want {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func TestCheckFollowsTrafficThroughExpiry(t *testing.T) {
	const delay = "fanout x; direct back; queue q; queue wait" + ttl + dlx + "back; x -> wait; back -> q sent"
	for _, c := range []struct{ lines, keys, want string }{
		{delay, "sent", ""},
		{delay, "sent\nsnet", `vanishing-message: key "snet" to exchange "x" (line 2) vanishes if it expires in queue "wait" and goes ` +
			`to exchange "back" with key "snet": it reaches no queue`},
		// Only what is rejected, and has then waited, takes the binding of "back".
		{"direct x; fanout retry; direct back; queue q" + dlx + "retry; queue wait" + ttl + dlx +
			"back; x -> q sent; retry -> wait; back -> q sent", "sent", ""},
		// The exchange takes publishes and dead letters, and one binding takes neither.
		{"direct x; queue q; queue wait" + ttl + dlx + "x" + dlk + "due; x -> wait later; x -> q due; x -> q idle", "later",
			`unused-binding: binding "idle" from "x" to queue "q" takes none of the traffic`},
		{"fanout x; queue wait" + ttl + dlx + "gone; x -> wait", "a\nb",
			`missing-dead-letter-exchange: queue "wait" sends dead letters to "gone", which is not declared`},
	} {
		lines, err := traffic.Load("-", "x", strings.NewReader(c.keys))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, finding := range inspector(t, sketch(c.lines)).Check(lines) {
			got = append(got, string(finding.Rule)+": "+finding.Problem)
		}
		if strings.Join(got, "\n") != c.want {
			t.Errorf("%s: got %q", c.lines, got)
		}
	}
}
