package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/mqbench/mqbench/matchers/topicgen"
)

// generators make the file or folder that a command line calls NAME-SIZE.
var generators = map[string]func(l *lab, path string, size int){
	"topic":      file(topicDefinitions),
	"traffic":    file(topicTraffic),
	"chain":      file(chainDefinitions),
	"alternates": file(alternateDefinitions),
	"retries":    file(retryDefinitions),
	"system":     systemScenario,
	"key":        file(func(int) []byte { return []byte("key\n") }),
	"cells": func(l *lab, path string, n int) {
		l.prepare("run", "--prefetch", upTo(n), "-z", "2ms", "--warmup", "0s", "-o", path)
	},
	"instances": func(l *lab, path string, n int) {
		must(os.Mkdir(path, 0o755))
		for i := range n {
			l.prepare("run", "--instance", fmt.Sprintf("%d/%d", i+1, n), "-z", "20ms", "--warmup", "0s", "-o",
				fmt.Sprintf("%s/%d.json", path, i))
		}
	},
}

var inputName = regexp.MustCompile(`^([a-z]+)-(\d+)[.a-z]*`)

// input returns the arguments that one word of a command line stands for: the
// list for "1..N", the paths of a generated input, or else the word itself.
func (l *lab) input(word string) []string {
	if last, ok := strings.CutPrefix(word, "1.."); ok {
		return []string{upTo(get(strconv.Atoi(last)))}
	}
	if strings.HasPrefix(word, "examples/") || strings.HasPrefix(word, "scripts/") {
		return []string{get(filepath.Abs(word))} // bench runs at the top of the repository
	}
	name := inputName.FindStringSubmatch(word)
	if name == nil || generators[name[1]] == nil {
		return []string{word}
	}
	must(os.MkdirAll(l.path("inputs"), 0o755))
	path := l.path("inputs/" + name[0])
	if _, err := os.Stat(path); err != nil {
		generators[name[1]](l, path, get(strconv.Atoi(name[2])))
	}
	return get(filepath.Glob(l.path("inputs/" + word)))
}

func (l *lab) removeInputs() { must(os.RemoveAll(l.path("inputs"))) }

func (l *lab) prepare(args ...string) {
	if out, err := exec.Command(l.program("mqbench"), args...).CombinedOutput(); err != nil {
		fail("making an input: %w\n%s", err, out)
	}
}

func upTo(n int) string {
	numbers := make([]string, n)
	for i := range numbers {
		numbers[i] = strconv.Itoa(i + 1)
	}
	return strings.Join(numbers, ",")
}

func file(content func(size int) []byte) func(*lab, string, int) {
	return func(_ *lab, path string, size int) { must(os.WriteFile(path, content(size), 0o644)) }
}

// definitions builds a file like RabbitMQ's export. Its names need no escaping.
type definitions struct{ exchanges, queues, bindings []string }

func (d *definitions) exchange(name, kind, arguments string) {
	d.exchanges = append(d.exchanges,
		fmt.Sprintf(`{"name":%q,"vhost":"/","type":%q,"durable":true,"arguments":{%s}}`, name, kind, arguments))
}

func (d *definitions) queue(name, arguments string) {
	d.queues = append(d.queues, fmt.Sprintf(`{"name":%q,"vhost":"/","durable":true,"arguments":{%s}}`, name, arguments))
}

func (d *definitions) bind(source, kind, destination, key string) {
	d.bindings = append(d.bindings, fmt.Sprintf(
		`{"source":%q,"vhost":"/","destination":%q,"destination_type":%q,"routing_key":%q,"arguments":{}}`, source, destination, kind, key))
}

func (d *definitions) json() []byte {
	return fmt.Appendf(nil, `{"exchanges":[%s],"queues":[%s],"bindings":[%s]}`,
		strings.Join(d.exchanges, ",\n"), strings.Join(d.queues, ",\n"), strings.Join(d.bindings, ",\n"))
}

func numbered(prefix string, n int) string { return prefix + strconv.Itoa(n) }

// topicDefinitions has n bindings, a hundred to each queue.
func topicDefinitions(n int) []byte {
	var d definitions
	d.exchange("events", "topic", "")
	for i, pattern := range topicgen.Schemes()[0].Bindings(n, 1) {
		if i%100 == 0 {
			d.queue(numbered("q", i/100), "")
		}
		d.bind("events", "queue", numbered("q", i/100), pattern)
	}
	return d.json()
}

// topicTraffic has n keys for topicDefinitions(n), of which one in a hundred is unroutable.
func topicTraffic(n int) []byte {
	var lines bytes.Buffer
	scheme := topicgen.Schemes()[0]
	for _, key := range scheme.Keys(scheme.Bindings(n, 1), n, 0.01, 2) {
		fmt.Fprintf(&lines, `{"exchange":"events","routing_key":%q}`+"\n", key)
	}
	return lines.Bytes()
}

// chainDefinitions leads through n exchange-to-exchange bindings to one queue.
func chainDefinitions(n int) []byte {
	var d definitions
	for i := range n {
		d.exchange(numbered("x", i), "direct", "")
		d.bind(numbered("x", i), "exchange", numbered("x", i+1), "key")
	}
	return d.endChain(n)
}

// alternateDefinitions leads through n exchanges that match nothing to one queue.
func alternateDefinitions(n int) []byte {
	var d definitions
	for i := range n {
		d.exchange(numbered("x", i), "direct", fmt.Sprintf(`"alternate-exchange":%q`, numbered("x", i+1)))
	}
	return d.endChain(n)
}

func (d *definitions) endChain(n int) []byte {
	d.exchange(numbered("x", n), "direct", "")
	d.queue("q", "")
	d.bind(numbered("x", n), "queue", "q", "key")
	return d.json()
}

// retryDefinitions has n queues where messages expire after 1 ms, each into a queue with consumers.
func retryDefinitions(n int) []byte {
	var d definitions
	d.exchange("in", "direct", "")
	d.exchange("due", "direct", "")
	for i := range n {
		wait, work := numbered("wait.", i), numbered("work.", i)
		d.queue(wait, `"x-message-ttl":1,"x-dead-letter-exchange":"due"`)
		d.queue(work, "")
		d.bind("in", "queue", wait, work)
		d.bind("due", "queue", work, work)
	}
	return d.json()
}
