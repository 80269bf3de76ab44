package traffic_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/topology/traffic"
)

func load(t *testing.T, name, written string) ([]traffic.Line, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(written), 0o600); err != nil {
		t.Fatal(err)
	}
	return traffic.Load(path, "given", nil)
}

func TestJSONLines(t *testing.T) {
	const written = "\xef\xbb\xbf" + `{"routing_key":"a","timestamp":5,"queues":null}` + "\r\n\r\n" +
		`{"exchange":"","routing_key":"b","weight":"2.5","queues":["z","y","z"],"expiration":100}` + "\r\n" +
		`{"headers":{"i":1,"d":1.0,"v":null},"queues":[]}`
	want := []traffic.Line{
		{Message: core.Message{Exchange: "given", RoutingKey: "a"}, Weight: 1, Number: 1},
		{Message: core.Message{RoutingKey: "b", Expiration: "100"}, Weight: 2.5, Queues: []string{"y", "z"}, Number: 3},
		{Message: core.Message{Exchange: "given", Headers: core.Table{"i": int64(1), "d": 1.0, "v": nil}}, Weight: 1, Queues: []string{},
			Number: 4},
	}
	for _, name := range []string{"t.jsonl", "t.txt"} {
		if got, err := load(t, name, written); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	if got, err := load(t, "t.txt", "[\n{\"routing_key\":\n\"a\"},\n{\"routing_key\":\"b\"}]"); err != nil || len(got) != 2 ||
		got[1].Number != 4 {
		t.Errorf("an array: got %+v, %v", got, err)
	}
}

func TestPrioritySizeAndBodyAreKept(t *testing.T) {
	for fields, want := range map[string]traffic.Line{
		`"priority":9,"size":"2048","time":1`: {Message: core.Message{Priority: 9}, Size: 2048},
		`"body":"a\n\u00e9"`:                  {Size: 4, Body: []byte("a\né")},
		`"body": {"id": 1.50},"size":12`:      {Size: 12, Body: []byte(`{"id": 1.50}`)},
		`"body":""`:                           {Size: 1, Body: []byte{}},
		`"body":null,"size":0`:                {Size: 1},
	} {
		want.Message.Exchange, want.Message.RoutingKey, want.Weight, want.Number = "given", "k", 1, 1
		if got, err := load(t, "t.jsonl", `{"routing_key":"k",`+fields+"}"); err != nil || !reflect.DeepEqual(got[0], want) {
			t.Errorf("%s: got %+v, %v", fields, got, err)
		}
	}
}

func TestKeys(t *testing.T) {
	want := []traffic.Line{
		{Message: core.Message{Exchange: "given", RoutingKey: "a.b"}, Weight: 1, Number: 1, Bare: true},
		{Message: core.Message{Exchange: "given", RoutingKey: "# é"}, Weight: 1, Number: 3, Bare: true},
	}
	for _, end := range []string{"\n", "\r\n", "\r"} {
		if got, err := load(t, "keys.TXT", "a.b "+end+end+"# é"); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", end, got, err)
		}
	}
}

func TestBadFiles(t *testing.T) {
	for _, c := range []struct{ name, written, want string }{
		{"t.jsonl", "\n\n", "the file has no messages"},
		{"t.jsonl", "{\"routing_key\":\"a\"}\nb\n", "t.jsonl:2: invalid JSON at column 1"},
		{"t.jsonl", `{"routingKey":"a"}`, `unknown field "routingKey"; did you mean "routing_key"?`},
		{"t.jsonl", `{"routing_key":"a","queue":"q"}`, `did you mean "queues"?`},
		{"t.jsonl", `{"exchange":"x","topic":"a"}`, `the message has no "routing_key"`},
		{"t.jsonl", `{"routing_key":"a","queues":"q"}`, `"queues" must be an array, not a string`},
		{"t.jsonl", `{"routing_key":"a","weight":0}`, `"weight" must be above 0`},
		{"t.jsonl", `{"routing_key":"a","weight":"NaN"}`, `"weight" must be above 0`},
		{"t.jsonl", `{"routing_key":"a","expiration":"1s"}`, "whole number of milliseconds"},
		{"t.jsonl", `{"routing_key":"a","priority":256}`, `"priority" must be a whole number from 0 to 255`},
		{"t.jsonl", `{"routing_key":"a","size":1.5}`, `"size" must be a whole number`},
		{"t.jsonl", `{"routing_key":"a","size":5,"body":"abc"}`, `"size" is 5, but "body" has 3 bytes`},
		{"t.jsonl", `{"routing_key":"a","properties":{"priority":1}}`, `"properties" would change the run`},
		{"t.jsonl", `{"routing_key":"a","deliveryMode":2}`, "--persistent"},
		{"t.jsonl", `{"routing_key":"a","Size":2}`, `write "size"`},
		{"t.txt", "a\n" + strings.Repeat("k", 256), "t.txt:2: the routing key is 256 bytes long"},
		{"t.txt", "caf\xe9", "t.txt:1: not a line of text"},
	} {
		if _, err := load(t, c.name, c.written); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: got %v, want %s", c.written, err, c.want)
		}
	}
}

func TestHeadersOnTheCommandLine(t *testing.T) {
	lines, err := traffic.FromKeys("x", nil, []string{"s=1", "i:=1", "d:=1.0", "v:=null", `CC:=["a"]`, "e=", "q=a:=b"})
	want := core.Table{"s": "1", "i": int64(1), "d": 1.0, "v": nil, "CC": []any{"a"}, "e": "", "q": "a:=b"}
	if err != nil || len(lines) != 1 || !reflect.DeepEqual(lines[0].Message.Headers, want) {
		t.Errorf("got %+v, %v", lines, err)
	}
	for _, bad := range [][]string{{"a"}, {"=1"}, {"a:="}, {"a:=word"}, {"a:=1 2"}, {"a=1", "a=2"}} {
		if _, err := traffic.FromKeys("x", nil, bad); err == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}
