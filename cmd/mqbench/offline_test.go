package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
)

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestOfflineCommandsReportWriteErrors(t *testing.T) {
	for _, line := range []string{
		"route --exchange orders a", "route --exchange orders a --format json", "check", "check --format json",
		"list queues", "list queues --format json", "list --format mermaid",
	} {
		var stderr strings.Builder
		args := append(strings.Fields(line), "--definitions", "../../examples/shop.json")
		status := execute(t.Context(), streams{out: fullDisk{}, err: &stderr, args: args})
		if status != exitUnfinished || !strings.Contains(stderr.String(), "no space left") {
			t.Errorf("%s: status %d, stderr %q", line, status, stderr.String())
		}
	}
}

// largeTopology returns a definitions file with count bindings on an exchange of
// the given type, and as many traffic lines, of which every second one has a typo.
func largeTopology(kind string, count int) (definitions, traffic []byte) {
	var d, t bytes.Buffer
	fmt.Fprintf(&d, `{"exchanges":[{"name":"events","type":%q},{"name":"dlx","type":"topic"}],"queues":[{"name":"dead"}`, kind)
	for i := range count / 10 {
		fmt.Fprintf(&d, `,{"name":"queue-%d","vhost":"/","durable":true,"arguments":{"x-dead-letter-exchange":"dlx"}}`, i)
	}
	d.WriteString(`],"bindings":[{"source":"dlx","destination":"dead","routing_key":"#"}`)
	verbs := []string{"created", "paid", "shipped", "cancelled", "refunded"}
	for i := range count {
		tenant, verb := i/len(verbs), verbs[i%len(verbs)]
		sent := verb[:len(verb)-i%2]
		bound, arguments := fmt.Sprintf("order.tenant%d.eu.%s", tenant, verb), "{}"
		key, headers := fmt.Sprintf("order.tenant%d.eu.%s", tenant, sent), "{}"
		if kind == "topic" && i%3 == 0 {
			bound = strings.Replace(bound, "eu", "*", 1)
		} else if kind == "headers" {
			bound, arguments = "", fmt.Sprintf(`{"x-match":"all","tenant":%d,"event":%q}`, tenant, verb)
			key, headers = "", fmt.Sprintf(`{"tenant":%d,"event":%q}`, tenant, sent)
		}
		fmt.Fprintf(&d,
			",\n"+`{"source":"events","vhost":"/","destination":"queue-%d","destination_type":"queue","routing_key":%q,"arguments":%s}`,
			i%(count/10), bound, arguments)
		fmt.Fprintf(&t, `{"exchange":"events","routing_key":%q,"headers":%s}`+"\n", key, headers)
	}
	d.WriteString("]}")
	return d.Bytes(), t.Bytes()
}

// BenchmarkOffline times whole commands, reading the files included.
func BenchmarkOffline(b *testing.B) {
	commands := []struct {
		name, line string
		status     int
	}{
		{"route-key", "route --exchange events order.tenant7.eu.payd", exitFinding},
		{"route-traffic", "route --traffic TRAFFIC", exitFinding},
		{"route-traffic-json", "route --traffic TRAFFIC --format json", exitFinding},
		{"check", "check", 0},
		{"check-traffic", "check --traffic TRAFFIC", exitFinding},
		{"list", "list bindings", 0},
		{"list-json", "list bindings --format json", 0},
		{"list-mermaid", "list --format mermaid", 0},
	}
	for _, kind := range []string{"topic", "direct", "headers"} {
		for _, count := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("type=%s/bindings=%d", kind, count), func(b *testing.B) {
				b.Chdir(b.TempDir())
				definitions, traffic := largeTopology(kind, count)
				if err := errors.Join(os.WriteFile("DEFINITIONS", definitions, 0o600),
					os.WriteFile("TRAFFIC", traffic, 0o600)); err != nil {
					b.Fatal(err)
				}
				for _, c := range commands {
					b.Run("command="+c.name, func(b *testing.B) {
						args := append(strings.Fields(c.line), "--definitions", "DEFINITIONS")
						for b.Loop() {
							if status := execute(b.Context(), streams{out: io.Discard, err: os.Stderr, args: args}); status != c.status {
								b.Fatalf("exit status %d, want %d", status, c.status)
							}
						}
					})
				}
			})
		}
	}
}
