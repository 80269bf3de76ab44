package scenario

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func expand(settings string) (Matrix, error) {
	values, err := Parse(strings.Fields(settings)...)
	if err != nil {
		return Matrix{}, err
	}
	return values.Expand()
}

// describe lists some params of every cell.
func describe(m Matrix, names ...string) string {
	var cells []string
	for _, cell := range m.Cells {
		var values []string
		for _, name := range names {
			values = append(values, cell.Params()[name].Text)
		}
		cells = append(cells, strings.Join(values, "/"))
	}
	return strings.Join(cells, " ")
}

func TestDefaults(t *testing.T) {
	m, err := expand("")
	if err != nil {
		t.Fatal(err)
	}
	got, _ := json.Marshal(m.Cells[0].Params())
	want := `{"ack-every":1,"auto-ack":false,"backlog":0,"batch":64,"bindings":1000,"churn":0,"consumers":2,` +
		`"duration":"2s","in-flight":0,"key-dist":"zipf","keys":10000,"matcher":"trie","prefetch":100,"producers":1,` +
		`"queues":4,"rate":0,"rtt":"0s","seed":1,"shards":64,"size":16,"warmup":"500ms","work":"0s","workload":"topic"}`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestExpand(t *testing.T) {
	for _, test := range []struct{ settings, params, want string }{
		{"prefetch=10,1 matcher=regex,trie", "prefetch matcher", "10/regex 10/trie 1/regex 1/trie"},
		{"prefetch=1 prefetch=2 seed=3 seed=4", "prefetch seed", "1/4 2/4"},
		{"workload=simple,work-queue,pubsub", "queues consumers", "1/1 1/3 4/2"},
		{"workload=simple,topic bindings=10,20", "workload bindings", "simple/ topic/10 topic/20"},
		{"bindings=2", "queues", "2"},
		{"queues=5000", "bindings", "5000"},
		{"workload=simple work=1ms/1ms/10ms", "consumers work", "3/1ms/1ms/10ms"},
		{"workload=delay-ttl", "rate", "1000"},
		{"size=1KB,1KiB,16 rate=1e6 work=0.1ms", "size rate work", "1000/1000000/100us 1024/1000000/100us 16/1000000/100us"},
		{"count=5", "count duration warmup", "5//0s"},
		{"rate-steps=10:1s,0:500ms", "rate rate-steps duration warmup", "/10:1s,0:500ms/1.5s/0s"},
		{"backlog=5", "warmup", "0s"},
		{"rate=100 rate=200 prefetch=1,100", "rate prefetch", "100/1 100/100 200/1 200/100"},
		{"rate=100,200,1000", "rate", "100 200 1000"},
		{"work=exp:1ms/2ms,p99=1s:p50=1ms size=exp:1KB", "work size", "exp:1ms/2ms/exp:1000 p50=1ms:p99=1s/exp:1000"},
		{"consumer-steps=3:1s,0:2s rate-steps=1:1s", "consumers duration warmup", "3/3s/0s"},
		{"queue-type=stream,quorum reject=7%", "queue-type reject", "stream/7% quorum/7%"},
		{"url=amqp://h confirm=1,2", "confirm matcher url", "1// 2//"},
	} {
		m, err := expand(test.settings)
		if got := describe(m, strings.Fields(test.params)...); err != nil || got != test.want {
			t.Errorf("%s: got %q (%v), want %q", test.settings, got, err, test.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	var many []string
	for i := range 40 {
		many = append(many, fmt.Sprint(i+1))
	}
	for settings, reason := range map[string]string{
		"prefech=1":                              `did you mean "prefetch"`,
		"matcher=tree":                           `did you mean "trie"`,
		"prefetch=65536":                         "from 0 to 65,535",
		"prefetch=1,":                            "must be a number",
		"prefetch=1.5":                           "whole number",
		"prefetch=1,1.0":                         "twice",
		"rate=5,000":                             "thousands separators",
		"rate=2,500":                             "write 2500 for the number, or --rate 2 --rate 500 for the list",
		"size=100,200KB":                         "one number or a list",
		"size=exp:1,500":                         "write exp:1500",
		"keys=1,100,200":                         "one number or a list",
		"reject=0.5":                             "with its sign",
		"reject=60% requeue=41%":                 "more than 100%",
		"max-attempts=3":                         "needs --reject",
		"concurrency=2":                          "needs --work",
		"concurrency=2 ack-every=2":              "still being worked on",
		"consumer-steps=0:1s":                    "a step with consumers",
		"consumer-steps=1:1s consumers=2":        "together",
		"routing-key=a traffic=t":                "together",
		"queue-arg=a":                            "name=text",
		"queue-arg=a:=word":                      "JSON",
		"queue-arg=a=1 definitions=f":            "no effect",
		"clock=virtual url=amqp://h":             "real clock",
		"rate=NaN":                               "must be a number",
		"rate=1e-9":                              "at least",
		"work=5":                                 "with its unit",
		"size=15":                                "stamp",
		"duration=0s":                            "must be from",
		"rate-steps=10":                          "RATE:TIME",
		"rate-steps=0:1s":                        "above 0",
		"instance=4/3":                           "I/N",
		"rate=1 rate-steps=1:1s":                 "together",
		"count=1 duration=1s":                    "together",
		"count=1 warmup=1s":                      "--warmup",
		"count=1 backlog=2":                      "includes it",
		"definitions=f workload=topic":           "together",
		"matcher=trie url=amqp://h":              "embedded broker",
		"confirm=1":                              "give --url",
		"vhost=a":                                "needs --definitions",
		"arrival=poisson":                        "needs --rate",
		"workload=simple bindings=5":             "no effect",
		"prefetch=100,1 ack-every=5":             "would stall",
		"auto-ack=true ack-every=2":              "--auto-ack",
		"auto-ack=true prefetch=1,2":             "equal cells",
		"consumers=1 work=1ms/2ms":               "2 speeds",
		"queues=8 bindings=4":                    "unbound",
		"repeat=2 start-at=2100-01-01T00:00:00Z": "one run",
		fmt.Sprintf("prefetch=%[1]s batch=%[1]s", strings.Join(many, ",")): "1000 cells",
	} {
		if _, err := expand(settings); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: got %v, want %q", settings, err, reason)
		}
	}
}

func TestInstanceZeroIsTheLast(t *testing.T) {
	for given, want := range map[string]int{"0/3": 3, "1/3": 1, "3/3": 3} {
		if m, err := expand("instance=" + given); err != nil || m.Cells[0].Instance.Index != want {
			t.Errorf("%s: got %+v, %v", given, m.Cells, err)
		}
	}
}

// A value that is accepted must come out of a result's params as the same value.
func FuzzSettingValue(f *testing.F) {
	for i := range Settings() {
		for _, value := range []string{"1", "1ms/2ms", "10:1s,0:2s", "true", "2/3", "1e3,2KiB", "2%", "p50=1ms:p99=9ms"} {
			f.Add(uint8(i), value)
		}
	}
	f.Fuzz(func(t *testing.T, index uint8, value string) {
		setting := Settings()[int(index)%len(Settings())]
		var values Values
		if strings.Contains(value, "file:") || values.Set(setting.Name, value) != nil {
			return
		}
		m, err := values.Expand()
		if err != nil {
			return
		}
		params := m.Cells[0].Params()
		if _, err := json.Marshal(params); err != nil {
			t.Fatal(err)
		}
		if written, found := params[setting.Name]; found && setting.Kind != List {
			var again Values
			if err := again.Set(setting.Name, written.Text); err != nil || again.cells()[0].Params()[setting.Name] != written {
				t.Errorf("%s=%q is written %q, which reads as %q (%v)", setting.Name, value, written.Text, again.Get(setting.Name), err)
			}
		}
	})
}

func TestListTooLongForOneNumberIsAList(t *testing.T) {
	values, err := Parse("rate=50,100,150,200")
	if err != nil {
		t.Fatal(err)
	}
	if m, err := values.Expand(); err != nil || len(m.Cells) != 4 {
		t.Errorf("%d cells, error %v", len(m.Cells), err)
	}
}
