package topology_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/reports/topology"
	"github.com/mqbench/mqbench/topology/inspect"
	"github.com/mqbench/mqbench/topology/traffic"
)

// hostile has markup and control characters wherever a file can have text.
var hostile = strings.ReplaceAll(`{"vhosts":[{"name":"/"},{"name":"@"}],"parameters":[{"component":"@"}],
	"exchanges":[{"name":"@","type":"topic","arguments":{"alternate-exchange":"a@"}},{"name":"p@","type":"x-@"},
		{"name":"h","type":"headers"},{"name":"t","type":"@"},
			{"name":"d","type":"x-delayed-message","arguments":{"x-delayed-type":"direct"}}],
	"queues":[{"name":"@","arguments":{"@":1,"x-dead-letter-exchange":"@","x-dead-letter-routing-key":"k@"}},
		{"name":"q","arguments":{"x-overflow":"@"}}],
	"bindings":[{"source":"@","destination":"@","routing_key":"@.*"},{"source":"h","destination":"@","arguments":{"@":["@"]}},
		{"source":"@","destination":"p@","destination_type":"exchange","routing_key":"p"},
			{"source":"p@","destination":"q","routing_key":"@"},
		{"source":"d","destination":"gone@","routing_key":"@"},{"source":"h","destination":"q","arguments":{"x-match":"@"}}],
	"policies":[{"name":"@","pattern":"(@"},
		{"name":"ha","pattern":"^(?!amq\\.).*","definition":{"@":1,"max-length":"5"}}]}`, "@", hostileText)

var hostileTraffic = strings.ReplaceAll(`{"exchange":"@","routing_key":"@","queues":["@"]}
	{"exchange":"@","routing_key":"p"}
	{"exchange":"no@","routing_key":""}
	{"exchange":"d","routing_key":"@","weight":2,"expiration":"5"}
	{"exchange":"h","headers":{"@":"@","CC":["@"]}}
	{"exchange":"h","headers":{"CC":"@"}}`, "@", hostileText)

const hostileText = `\u001b[2J\u009b\u202e\u007f\n\"]--><b>%%|*a*`

func FuzzDefinitions(f *testing.F) {
	f.Add(hostile)
	for _, path := range []string{"../../examples/shop-faulty.json", "../../examples/shop.json"} {
		example, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(example))
	}
	f.Fuzz(func(t *testing.T, written string) { exercise(t, written, hostileTraffic) })
}

func FuzzTraffic(f *testing.F) {
	f.Add(hostileTraffic)
	f.Add("a.b\r\n\n\x1b.*\n")
	f.Fuzz(func(t *testing.T, written string) { exercise(t, hostile, written) })
}

func TestHostileNamesGetThrough(t *testing.T) {
	if !exercise(t, hostile, hostileTraffic) {
		t.Error("the files are refused")
	}
}

// Mutating bytes seldom keeps JSON valid, so this makes valid files that are full of faults.
func TestMessyTopologies(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	choices := map[string][]string{
		"NAME":  {"a", "b", "c", "h", "amq.topic", "amq.gen-1", "amq.rabbitmq.log", `a\n`},
		"END":   {"a", "b", "c", "h", "amq.topic", "amq.rabbitmq.trace", ""},
		"TYPE":  {"direct", "topic", "fanout", "headers", "x-delayed-message", "x-hash", "", "unknown"},
		"KIND":  {"queue", "queue", "exchange"},
		"KEY":   {"", "a", "#", "*.a", "a*", "#.#", "."},
		"VALUE": {`"a"`, `"b"`, `""`, `"any"`, `"topic"`, `"quorum"`, `"5"`, "0", "-1", "1.5", "null", `["a"]`},
		"FIELD": {
			"alternate-exchange", "x-delayed-type", "x-match", "CC", "BCC", "x-message-ttl", "x-max-length", "x-queue-type",
			"x-dead-letter-exchange", "x-dead-letter-exchange", "dead-letter-exchange", "dead-letter-routing-key", "message-ttl", "n",
		},
	}
	placeholder := regexp.MustCompile("[A-Z]{3,}")
	several := func(count int, template string) string {
		return placeholder.ReplaceAllStringFunc(strings.Repeat(","+template, count)[1:], func(name string) string {
			return choices[name][random.IntN(len(choices[name]))]
		})
	}
	for range 200 {
		declared := fmt.Sprintf(`{"exchanges":[%s],"queues":[%s],"bindings":[%s],"policies":[%s]}`,
			several(5, `{"name":"NAME","type":"TYPE","arguments":{"FIELD":VALUE}}`),
			several(5, `{"name":"NAME","arguments":{"FIELD":VALUE}}`),
			several(12, `{"source":"END","destination":"END","destination_type":"KIND","routing_key":"KEY","arguments":{"FIELD":VALUE}}`),
			several(2, `{"name":"NAME","pattern":"KEY","definition":{"FIELD":VALUE}}`))
		messages := "[" + several(6, `{"exchange":"END","routing_key":"KEY","headers":{"FIELD":VALUE}}`) + "]"
		if !exercise(t, declared, messages) || t.Failed() {
			t.Fatalf("failed on %s and %s", declared, messages)
		}
	}
}

// exercise takes two files through everything that uses them, and checks that
// all output is well formed and safe on a terminal. It reports whether both were read.
func exercise(t *testing.T, declared, messages string) bool {
	var shown bytes.Buffer
	defer func() {
		isUnsafe := func(r rune) bool { return !unicode.IsGraphic(r) && r != '\n' && r != '\t' }
		if i := bytes.IndexFunc(shown.Bytes(), isUnsafe); i >= 0 || !utf8.Valid(shown.Bytes()) {
			t.Errorf("raw control character in %q", shown.Bytes()[max(0, i-100):])
		}
	}()
	file, loadErr := definitions.Load("-", "", strings.NewReader(declared))
	lines, trafficErr := traffic.Load("-", "h", strings.NewReader(messages))
	if fmt.Fprintln(&shown, loadErr, trafficErr); loadErr != nil || trafficErr != nil {
		return false
	}
	model, err := definitions.NewModel(file.Topology)
	if err != nil {
		return false // a policy's pattern takes too long
	}
	in, err := inspect.New(model, core.Options{})
	if err != nil {
		t.Fatalf("the broker refuses the model: %v", err)
	}
	defer in.Close()
	derived, err := traffic.Derive(model, 5, 1)
	fmt.Fprintln(&shown, err, file.Notes, model.Notes)
	lines = append(lines, derived...)

	for _, format := range []string{topology.Text, topology.JSON} {
		start := shown.Len()
		_, err := topology.WriteRoutes(&shown, format, in.Routes(lines), false)
		err = errors.Join(err, topology.WriteFindings(&shown, format, in.Check(lines)))
		for _, kind := range []string{"exchanges", "queues", "bindings"} {
			list, _ := topology.NewList(kind, nil)
			err = errors.Join(err, list(&shown, format, file))
		}
		for values := json.NewDecoder(bytes.NewReader(shown.Bytes()[start:])); format == topology.JSON && err == nil && values.More(); {
			err = values.Decode(new(json.RawMessage))
		}
		if err != nil {
			t.Fatalf("%s: %v", format, err)
		}
	}
	start := shown.Len()
	if err := topology.WriteMermaid(&shown, file.Topology, model); err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(shown.Bytes()[start:]) {
		if !mermaidLine.Match(line) {
			t.Errorf("markup in %q", line)
		}
	}
	return true
}

var mermaidLine = regexp.MustCompile(strings.ReplaceAll(
	`^(flowchart LR|  n\d+\[LABEL\]|  n\d+\{\{LABEL\}\}|  n\d+ (-->|-\.->)(\|LABEL\|)? n\d+)\n$`,
	"LABEL", `"([\pL\pN\pM ,=.*_#-]|#\d+;|<br>)+"`))
