package management

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/internal/brokertest"
	"github.com/mqbench/mqbench/internal/tlsfiles"
	mock "github.com/mqbench/mqbench/topology/management/managementtest"
)

type lists = map[string][]mock.Object

func options(api *mock.API) Options {
	return Options{URL: mock.Login("http://broker:15672"), Transport: api}
}

func modelOf(t *testing.T, o Options) (*definitions.File, *definitions.Model) {
	t.Helper()
	file, err := Load(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	model, err := definitions.NewModel(file.Topology)
	if err != nil {
		t.Fatal(err)
	}
	return file, model
}

func answering(part string, status int, body string) *mock.API {
	api := mock.With(nil)
	api.Intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, part) {
			http.Error(w, body, status)
		}
		return strings.Contains(r.URL.Path, part)
	}
	return api
}

func TestExportHasEveryPageWithTheEffectivePolicies(t *testing.T) {
	const own = "mqbench-abcdefg234.orders"
	queues := []mock.Object{
		{"name": "plain", "type": "quorum", "durable": true, "arguments": []int{}},
		{"name": own},
	}
	for i := range 1200 {
		queues = append(queues, mock.Object{
			"name": fmt.Sprintf("a+(%d)", i), "operator_policy": "op", "effective_policy_definition": mock.Object{"max-length": 3},
		})
	}
	file, model := modelOf(t, options(mock.With(lists{
		"queues":    queues,
		"exchanges": {{"name": ""}, {"name": "x", "type": "headers"}, {"name": own, "type": "topic"}},
		"bindings": {
			{"source": "", "destination": "plain", "routing_key": "plain"}, {"source": own, "destination": own},
			{"source": "x", "destination": "plain", "arguments": json.RawMessage(`{"whole": 1, "double": 1.0}`)},
		},
		"policies": {{"name": "all", "pattern": ".", "apply-to": "all", "priority": 9,
			"definition": mock.Object{"max-length": 7, "alternate-exchange": "amq.fanout"}}},
	})))
	if got := file.Topology; len(got.Queues) != 1201 || len(got.Exchanges) != 1 || len(got.Bindings) != 1 {
		t.Fatalf("%d queues, %d exchanges and %d bindings", len(got.Queues), len(got.Exchanges), len(got.Bindings))
	}
	for _, q := range model.Topology.Queues {
		limits, _ := q.Limits()
		if plain := q.Name == "plain"; (limits.MaxLength == 7) != plain || (limits.MaxLength == 3) == plain ||
			(q.Type() == core.Quorum) != plain {
			t.Fatalf("queue %q has %+v", q.Name, limits)
		}
	}
	if x, _ := model.Exchange("x"); x.Arguments["alternate-exchange"] != "amq.fanout" {
		t.Errorf("the exchange has %v", x.Arguments)
	}
	if table := file.Topology.Bindings[0].Arguments; !core.EqualValues(table["whole"], 1) || !core.EqualValues(table["double"], 1.0) {
		t.Errorf("the binding has %#v", table)
	}
}

func TestQueuesKeepTheirPoliciesWhenThoseCannotBeListed(t *testing.T) {
	api := answering("policies", http.StatusUnauthorized, "")
	api.List = mock.With(lists{"queues": {{"name": "q", "effective_policy_definition": mock.Object{"message-ttl": 5}}}}).List
	file, model := modelOf(t, options(api))
	if q, _ := model.Queue("q"); !core.EqualValues(q.Arguments["x-message-ttl"], 5) || len(file.Notes) != 1 {
		t.Errorf("the queue has %v, and the notes are %q", q.Arguments, file.Notes)
	}
}

func TestAListMayShrinkBetweenPages(t *testing.T) {
	queues := slices.Repeat([]mock.Object{{"name": "q"}}, pageSize+1)
	api := &mock.API{List: func(name string) (items []mock.Object) {
		if name == "queues" {
			items, queues = queues, queues[:1]
		}
		return items
	}}
	if file, _ := modelOf(t, options(api)); len(file.Topology.Queues) != pageSize {
		t.Errorf("%d queues", len(file.Topology.Queues))
	}
}

func TestURLs(t *testing.T) {
	for raw, want := range map[string]string{
		"http://h:1":                              "http://h:1 guest:env ",
		"HTTP://ann@h/#/queues":                   "http://h ann:env ",
		"http://ann:p%2F@w@h/mq/api/":             "http://h/mq ann:p/@w ",
		"https://ann:@[::1]:2/api/definitions":    "https://[::1]:2 ann: ",
		"http://ann:pw@h/api/definitions/%2F?a=b": "http://h ann:pw /",
	} {
		c, err := newClient(Options{URL: raw, Password: "env"})
		if err != nil {
			t.Errorf("%s: %v", raw, err)
		} else if got := fmt.Sprintf("%s %s:%s %s", c.Address, c.user, c.password, c.Vhost); got != want {
			t.Errorf("%s: got %q, want %q", raw, got, want)
		}
	}
	for _, raw := range []string{"h:15672", "amqp://ann:ZZZ@h", "http://ann:ZZZ%@h", "http://ann:1/ZZZ@h", "http://ann:1#ZZZ@h"} {
		if err := (Options{URL: raw}).Validate(); err == nil || strings.Contains(err.Error(), "ZZZ") {
			t.Errorf("%s: %v", raw, err)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	with := func(api *mock.API, change func(*Options)) Options {
		o := options(api)
		change(&o)
		return o
	}
	two := mock.With(lists{"vhosts": {{"name": "shop"}, {"name": "mail"}}})
	for want, o := range map[string]Options{
		`login of user "guest" was refused`: with(two, func(o *Options) { o.URL = "http://broker" }),
		`did you mean "shop"?`:              with(two, func(o *Options) { o.Vhost = "shoq" }),
		"need an https:// URL":              with(two, func(o *Options) { o.TLS.Insecure = true }),
		`--vhost: "shop", "mail"`:           options(two),
		"sees no vhost":                     options(mock.With(lists{"vhosts": {}})),
		"looks empty to user":               options(mock.With(lists{"exchanges": {}})),
		"needs the monitoring tag":          options(answering("overview", 401, `{"reason":"Not management user"}`)),
		"set_permissions":                   options(answering("queues", 401, `{"reason":"User not authorised to access virtual host"}`)),
		"management plugin?":                options(answering("overview", 404, "")),
		"502 Bad Gateway":                   options(answering("bindings", 502, mock.Password)),
		"not an answer of RabbitMQ's":       options(answering("overview", 200, "<html>")),
		`:15672:6: a queue has no "name"`:   options(mock.With(lists{"queues": {{}}})),
	} {
		if _, err := Load(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), mock.Password) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	api := mock.With(nil)
	api.Intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if r.Host != "broker:15672" {
			t.Errorf("a request went to %s", r.Host)
		}
		http.Redirect(w, r, "http://other.broker/", http.StatusFound)
		return true
	}
	if _, err := Load(t.Context(), options(api)); err == nil || !strings.Contains(err.Error(), "to http://other.broker;") {
		t.Error(err)
	}
}

func TestASilentServerTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &mock.API{Intercept: func(_ http.ResponseWriter, r *http.Request) bool {
			<-r.Context().Done()
			return true
		}}
		if _, err := Load(t.Context(), options(api)); err == nil || !strings.Contains(err.Error(), "no answer within 30s") {
			t.Error(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := Load(ctx, options(api)); !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	})
}

func TestTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(mock.With(nil))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for flags, trusted := range map[tlsfiles.Options]bool{{}: false, {CAFile: ca}: true, {Insecure: true}: true} {
		if _, err := Load(t.Context(), Options{URL: mock.Login(server.URL), TLS: flags}); (err == nil) != trusted {
			t.Errorf("with %+v: %v", flags, err)
		}
	}
}

func TestRealAPI(t *testing.T) {
	o, ch := Options{URL: brokertest.APIURL(t)}, brokertest.Channel(t, brokertest.URL(t))
	q, err := ch.QueueDeclare("", false, true, true, false, map[string]any{"x-max-length": 7})
	if err = errors.Join(err, ch.QueueBind(q.Name, "a.#", "amq.topic", false, nil)); err != nil {
		t.Fatal(err)
	}
	file, model := modelOf(t, o)
	if got, _ := model.Queue(ExportedName(q.Name)); !core.EqualValues(got.Arguments["x-max-length"], 7) || !got.AutoDelete {
		t.Errorf("the queue is %+v", got)
	}
	if !slices.ContainsFunc(file.Topology.Bindings, func(b core.Binding) bool { return b.Destination == ExportedName(q.Name) }) {
		t.Errorf("the bindings are %+v", file.Topology.Bindings)
	}
	c, err := Connect(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	queues, queuesErr := c.Queues(t.Context())
	exchanges, exchangesErr := c.Exchanges(t.Context())
	_, consumersErr := c.Consumers(t.Context())
	_, channelsErr := c.Channels(t.Context())
	_, detailsErr := c.ConsumersOf(t.Context(), q.Name)
	unacked, unackedErr := c.Unacked(t.Context())
	if _, live := unacked[q.Name]; !live {
		t.Errorf("the live totals are %v: %v", unacked, unackedErr)
	}
	if err := errors.Join(queuesErr, exchangesErr, consumersErr, channelsErr, detailsErr); err != nil || queues == nil || exchanges == nil {
		t.Errorf("%d queues and %d exchanges: %v", len(queues), len(exchanges), err)
	}
}

func FuzzAnswers(f *testing.F) {
	f.Add(`{"items":[{"name":"q","arguments":{"a":1.0},"message_stats":[],"operator_policy":"o","effective_policy_definition":{"a":1}}]}`)
	f.Add(`[{"source":"x","destination":"q","channel_details":[],"name":"p","pattern":"("}]`)
	f.Fuzz(func(t *testing.T, body string) {
		for _, part := range []string{"overview", "vhosts", "queues", "exchanges", "bindings", "policies"} {
			if file, err := Load(t.Context(), options(answering(part, http.StatusOK, body))); (err == nil) == (file == nil) {
				t.Errorf("%s: %v, %v", part, file, err)
			}
		}
	})
}
