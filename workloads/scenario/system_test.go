package scenario

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mqbench/mqbench/core"
)

// read returns the values of a scenario file under some flags, as a command would.
func read(path, content, flags string) (*File, *Values, error) {
	file, err := parseFile(path, []byte(content))
	if err != nil {
		return nil, nil, err
	}
	stored := file.Values()
	for _, entry := range file.Entries {
		if err := stored.Add(entry); err != nil {
			return nil, nil, err
		}
	}
	values, err := Parse(strings.Fields(flags)...)
	if err == nil {
		values.Inherit(stored)
	}
	return file, values, err
}

func expandFile(content, flags string) (Matrix, error) {
	_, values, err := read("s.yaml", content, flags)
	if err != nil {
		return Matrix{}, err
	}
	return values.Expand()
}

func mustExpand(t testing.TB, content, flags string) Matrix {
	t.Helper()
	m, err := expandFile(content, flags)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

const shop = `rtt: 2ms
rate: 10
max-p99: 5s
flows:
  checkout:
    routing-key: [payments, emails]
    rate-steps: ["60:20m", "180:10m"]
    size: p50=1KB:p99=200KB
  news: {routing-key: emails, arrival: fixed, priority: 3}
services:
  payments: {consumers: 12, prefetch: 5, work: "p50=80ms:p99=900ms", reject: 2%, max-p99: 2s}
  mailer: {queue: emails, consumer-steps: "2:30m,0:1m,4:9m", concurrency: 8, work: "exp:300ms"}
  audit:
`

func TestFlowsAndServicesTakeTheirDefaultsFromTheTop(t *testing.T) {
	s := mustExpand(t, shop, "").Cells[0]
	got := fmt.Sprintln(s.Flows, s.Services, s.Workload == "", s.Duration, s.Warmup)
	want := "[{checkout { [payments emails]  0 1 0 [{60 20m0s} {180 10m0s}] poisson p50=1000:p99=200000 { map[]          false}} 5} " +
		"{news { [emails]  3 1 10 [] fixed 16 { map[]          false}} 9}] " +
		"[{payments payments {12 5 1 false [p50=80ms:p99=900ms] 2ms 1 0.02 0 0 []} 2s 11} " +
		"{mailer emails {4 100 1 false [exp:300ms] 2ms 8 0 0 0 [{2 30m0s} {0 1m0s} {4 9m0s}]} 5s 12} " +
		"{audit audit {2 100 1 false [0s] 2ms 1 0 0 0 []} 5s 13}] true 40m0s 0s\n"
	if got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestParamsTellCellsApart(t *testing.T) {
	m := mustExpand(t, shop, "set=payments.prefetch=1,100 requeue=0%,1%")
	if got := describe(m, m.Swept...); got != "1/0% 1/1% 100/0% 100/1%" || m.Swept[0] != "payments.prefetch" {
		t.Errorf("%v: got %s", m.Swept, got)
	}
	s := mustExpand(t, "services: {a: {prefetch: 1, queue: q}, b: {prefetch: 2, reject: 7%}}", "").Cells[0]
	changed := s.Clone()
	changed.Services[1].Consumers, changed.Services[0].Work[0] = 9, s.Work[0]
	params := changed.Params()
	own := slices.DeleteFunc(slices.Sorted(maps.Keys(params)), func(name string) bool { return !strings.Contains(name, ".") })
	if got := params.Label(append(own, "prefetch", "reject", "consumers", "workload")); got !=
		"a.prefetch=1 a.queue=q b.consumers=9 b.prefetch=2 b.reject=7% consumers=2" || s.Services[1].Consumers != 2 {
		t.Errorf("got %s", got)
	}
}

func TestFlagsOverrideASystem(t *testing.T) {
	for _, c := range []struct{ file, flags, params, want string }{
		{shop, "prefetch=7", "prefetch payments.prefetch", "7/5"},
		{shop, "set=checkout.rate=5 set=mailer.consumers=3", "checkout.rate checkout.rate-steps mailer.consumer-steps duration", "5///2s"},
		{shop, "set=checkout.routing-key=audit", "checkout.routing-key", "audit"},
		{"services: {a.b: {reject: 1%, max-attempts: 3}}", "set=a.b.reject=0", "a.b.max-attempts", ""},
		{"rate-steps: '5:1s'\nflows: {a: {rate: 1}}", "", "a.rate rate-steps warmup workload", "1//500ms/topic"},
		{"work: 1ms/2ms/3ms\nservices: {a: {work: 1ms}, b: }", "", "a.consumers consumers", "2/3"},
		{"url: amqp://h\nconfirm: 5", "clock=virtual", "confirm matcher duration clock", "/trie//"},
		{"clock: virtual", "url=amqp://h", "duration", "2s"},
		{"rate: [2, 500]\nsize: 16, 384", "", "rate size", "2/16 2/384 500/16 500/384"},
	} {
		m, err := expandFile(c.file, c.flags)
		if got := describe(m, strings.Fields(c.params)...); err != nil || got != c.want {
			t.Errorf("%.30q with %s: got %q (%v), want %q", c.file, c.flags, got, err, c.want)
		}
	}
}

func TestBadSystemsNameTheCause(t *testing.T) {
	const two = "services: {a: {prefetch: 1}, b: {prefetch: 2}}\n"
	for _, c := range []struct{ file, flags, reason string }{
		{"services:\n  a:\n    prefech: 1", "", `line 3: service "a": unknown key "prefech"; did you mean "prefetch"?`},
		{"services: {a: {rate: 1}}", "", `"rate" is a key of a flow`},
		{"flows: {a: {seed: 1}}", "", "top level"},
		{"services: {a: {queue: [x, y]}}", "", "one queue"},
		{"service:\n  a: {prefetch: 1}", "", `line 1: "service" is not a key that takes a mapping; did you mean "services"?`},
		{"services: {a: {work: 5}}", "", `line 1: a.work "5": must be a time`},
		{"services: [a]", "", "mapping of names"},
		{"services: {}", "", "mapping of names"},
		{"services: {a: 5}", "", "mapping of keys"},
		{"services: {a: &a {}, b: {<<: *a}}", "", "merge key"},
		{"flows: {a: {rate: 2,500}}", "", "needs quotes"},
		{"size: 16,384", "", "write 16384 for the number, or [16, 384] for the list"},
		{"flows: {a: }\nservices: {a: }", "", `line 2: service "a": the flow on line 1 has the same name`},
		{"flows:\n  a: {rate: 1}\n  b:", "", `s.yaml: line 3: flow "b": with several flows`},
		{"flows: {a: {rate: 1, rate-steps: '1:1s'}}", "", "together"},
		{"flows: {a: {arrival: fixed}}", "", "needs --rate"},
		{"reject: 1%\nservices: {a: {auto-ack: true}}", "", `service "a": --reject and --requeue cannot be used with --auto-ack`},
		{"services: {a: {max-attempts: 3}, b: {reject: 1%}}", "", `service "a": --max-attempts would have no effect`},
		{"services: {a: {auto-ack: true, prefetch: [1, 2]}}", "", "equal cells"},
		{two, "prefetch=5", "every service has its own; change one with --set a.prefetch="},
		{two + "prefetch: [5, 6]", "", "every service has its own"},
		{two + "definitions: d", "holding=x", "a queue that none names"},
		{two, "queues=3", "no effect"},
		{shop, "set=paymnts.prefetch=1", `has no service "paymnts"; did you mean "payments"?`},
		{shop, "set=payments.prefech=1", `did you mean "prefetch"?`},
		{shop, "set=payments.rate=1", `"payments" is a service`},
		{shop, "set=news.rate=2,500", "--set news.rate=2 --set news.rate=500"},
		{"seed: 1", "set=a.rate=1", "needs a scenario file with flows"},
	} {
		if _, err := expandFile(c.file, c.flags); err == nil || !strings.Contains(err.Error(), c.reason) {
			t.Errorf("%.50q with %s: got %v, want %q", c.file, c.flags, err, c.reason)
		}
	}
}

func TestQueueArgsKeepTheirTypes(t *testing.T) {
	s := mustExpand(t, `queue-arg: [n=5, b=true, s=drop-head, 'j:="5"', e=, n=6]`, "").Cells[0]
	if want := (core.Table{"n": int64(6), "b": true, "s": "drop-head", "j": "5", "e": ""}); !reflect.DeepEqual(s.QueueArgs, want) {
		t.Errorf("got %#v", s.QueueArgs)
	}
}

// What --set accepts must come out of a result's params as the same value.
func FuzzSet(f *testing.F) {
	for _, assignment := range []string{
		"payments.prefetch=1,5,20", "payments.work=exp:1ms/5ms@95%+2s@5%", "mailer.consumer-steps=12:10m,0:2m", "audit.requeue=0.5%",
		"checkout.rate-steps=1:1s,0:2s", "checkout.size=uniform:1KB:2KB", "news.routing-key=a.b", "payments.max-attempts=3",
	} {
		f.Add(assignment)
	}
	f.Fuzz(func(t *testing.T, assignment string) {
		if strings.Contains(assignment, "file:") || len(strings.Fields(assignment)) != 1 {
			return
		}
		m, err := expandFile(shop, "set="+strings.TrimSpace(assignment))
		if err != nil {
			return
		}
		name, _, _ := strings.Cut(strings.TrimSpace(assignment), "=")
		params := m.Cells[0].Params()
		if written, differs := params[name]; differs && !strings.HasSuffix(name, "routing-key") {
			if again := mustExpand(t, shop, "set="+name+"="+written.Text).Cells[0].Params(); again[name] != written {
				t.Errorf("%q is written %q, which reads as %q", assignment, written.Text, again[name].Text)
			}
		}
	})
}

// An accepted argument must be one that AMQP can name, and a result can hold.
func FuzzQueueArg(f *testing.F) {
	for _, argument := range []string{"x-max-length=5", "x-overflow=drop-head", "b=true", `j:={"a":[1,1.5,null,"s"]}`,
		"x-message-ttl:=1e3"} {
		f.Add(argument)
	}
	f.Fuzz(func(t *testing.T, argument string) {
		var values Values
		if values.Set("queue-arg", argument) != nil {
			return
		}
		m, err := values.Expand()
		if err != nil {
			return
		}
		if _, err := json.Marshal(m.Cells[0].QueueArgs); err != nil || len(m.Cells[0].QueueArgs) != 1 {
			t.Errorf("%q gives %v: %v", argument, m.Cells[0].QueueArgs, err)
		}
		for name := range m.Cells[0].QueueArgs {
			if name == "" || len(name) > 255 {
				t.Errorf("%q names the argument %q", argument, name)
			}
		}
	})
}

func TestASupposedValueNeedsNoEffect(t *testing.T) {
	_, values, err := read("s.yaml", "services: {a: {prefetch: 1}}\nrate-steps: '1:1s'", "")
	if err != nil || values.Suppose("prefetch", "9") != nil || values.Suppose("rate", "9") != nil {
		t.Fatal(err)
	}
	if s, err := values.Single(); err != nil || s.Prefetch != 9 || s.Rate != 0 || s.Services[0].Prefetch != 1 {
		t.Errorf("got %+v, %v", s, err)
	}
}

func sized(name string, consumers, prefetch int) NamedService {
	return NamedService{Name: name, Service: Service{Consumers: consumers, Prefetch: prefetch}}
}

func TestRewrite(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("times.txt", []byte("1ms\n2ms"), 0o600); err != nil {
		t.Fatal(err)
	}
	stepped := sized("b", 4, 2)
	stepped.ConsumerSteps = []ConsumerStep{{4, time.Second}, {0, time.Second}}
	for _, c := range []struct {
		file, flags string
		services    []NamedService
		want        string
	}{{
		file: `# The shop, at amqp://me:hunter2@old.
prefetch: [1, 10]
definitions: shop.json # exported
url: amqp://me:hunter2@host
duration: 1h
services:
  a: &usual
    consumers: 1 # today
    work: file:../times.txt
  b: *usual
  c:
`,
		flags: "count=5 clock=virtual set=b.rtt=1ms", services: []NamedService{sized("a", 3, 1), stepped, sized("c", 5, 6)},
		want: `# The shop, at amqp://me:***@old.
definitions: ../../in/shop.json # exported
url: amqp://me@host
services:
  a:
    consumers: 3 # today
    work: file:../../times.txt
    prefetch: 1
  b:
    work: file:../../times.txt
    consumer-steps: 4:1s,0:1s
    prefetch: 2
    rtt: 1ms
  c: {consumers: 5, prefetch: 6}
count: 5
`,
	}, {
		flags: "rate=2 rate=500 prefetch=3 routing-key= work=file:times.txt", services: []NamedService{sized("null", 3, 1)},
		want: `workload: topic
rate: [2, 500]
routing-key: ""
work: file:../../times.txt
services:
  "null": {consumers: 3, prefetch: 1}
`,
	}, {
		file: "definitions: /shop.json\nholding: wait\nflows: {q: {rate: 5}}", services: []NamedService{sized("q", 3, 1)},
		want: `definitions: /shop.json
flows: {q: {rate: 5}}
services:
  q-consumers: {queue: q, consumers: 3, prefetch: 1}
`,
	}} {
		file, _ := parseFile("in/s.yaml", []byte(c.file)) // nil if empty
		flags, err := Parse(strings.Fields(c.flags)...)
		if err != nil {
			t.Fatal(err)
		}
		got, err := Rewrite(file, flags, c.services, "out/new")
		if err != nil || string(got) != c.want {
			t.Errorf("got %v\n%s\nwant\n%s", err, got, c.want)
		}
		_, values, err := read("out/new/s.yaml", string(got), "")
		if err == nil {
			_, err = values.Expand()
		}
		if err != nil {
			t.Errorf("%v in\n%s", err, got)
		}
	}
}

func BenchmarkExpandLargeSystem(b *testing.B) {
	flows, services := "flows:\n", "services:\n"
	for i := range 1000 {
		flows += fmt.Sprintf("  f%d: {routing-key: s%[1]d, rate: 10, size: 'p50=1KB:p99=9KB'}\n", i)
		services += fmt.Sprintf("  s%d: {consumers: 20, prefetch: 5, work: 'p50=80ms:p99=900ms', reject: 2%%, max-attempts: 3}\n", i)
	}
	for b.Loop() {
		mustExpand(b, flows+services, "duration=10m").Cells[0].Params()
	}
}
