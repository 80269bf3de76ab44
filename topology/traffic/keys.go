package traffic

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/amqpjson"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/internal/input"
)

// FromKeys returns a line for each key, or one with the empty key if there is
// none. Headers are as typed on a command line: name=text is a string, and
// name:=JSON is any value, typed as in a traffic file.
func FromKeys(exchange string, keys, headers []string) ([]Line, error) {
	table, err := parseHeaders(headers)
	if err != nil {
		return nil, err
	}
	lines := make([]Line, max(1, len(keys)))
	for i := range lines {
		lines[i] = Line{Message: core.Message{Exchange: exchange, Headers: table}, Weight: 1}
	}
	for i, key := range keys {
		if err := amqpjson.CheckName("a routing key", key); err != nil {
			return nil, err
		}
		lines[i].Message.RoutingKey = key
	}
	return lines, nil
}

// LoadFor is [Load] for traffic to the topology of m, which may be nil. With no exchange, it
// refuses a file of bare keys that seem not to be meant for the default exchange.
func LoadFor(m *definitions.Model, path, exchange string, stdin io.Reader) ([]Line, error) {
	lines, err := Load(path, exchange, stdin)
	if err == nil && m != nil && exchange == "" {
		err = checkBareKeys(m, lines)
	}
	if err != nil {
		return nil, err
	}
	return lines, nil
}

// checkBareKeys is for lines that were loaded with no exchange chosen. It returns
// an error that asks for --exchange if they are bare keys, none of them names a
// queue, and the topology has an exchange that they could be meant for.
func checkBareKeys(m *definitions.Model, lines []Line) error {
	for i := range lines {
		if _, namesQueue := m.Queue(lines[i].Message.RoutingKey); namesQueue || !lines[i].Bare {
			return nil
		}
	}
	if choices := m.ExchangeChoices(); choices != "" && len(lines) > 0 {
		return fmt.Errorf("give --exchange: %s, where no key names a queue", choices)
	}
	return nil
}

func parseKeys(file string, data []byte, exchange string) ([]Line, error) {
	lines := roomFor(data)
	for number, line := range input.Lines(string(data)) {
		key := strings.TrimSpace(line)
		if key == "" {
			continue
		}
		err := amqpjson.CheckName("the routing key", key)
		if !utf8.ValidString(key) || strings.Contains(key, "\x00") {
			err = errNotText
		} else if len(lines) == MaxLines {
			err = errTooManyLines
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", file, number, err)
		}
		lines = append(lines, Line{Message: core.Message{Exchange: exchange, RoutingKey: key}, Weight: 1, Number: number, Bare: true})
	}
	return lines, nil
}

var errNotText = errors.New("not a line of text; save the file as UTF-8")

func parseHeaders(items []string) (core.Table, error) {
	var headers core.Table
	for _, item := range items {
		name, value, err := ParseField(item)
		if _, repeated := headers[name]; err == nil && repeated {
			err = errors.New("given twice")
		}
		if err != nil {
			return nil, fmt.Errorf("header %q: %w", item, err)
		}
		if headers == nil {
			headers = core.Table{}
		}
		headers[name] = value
	}
	return headers, nil
}

// ParseField reads one field of a table as a command line gives it: name=text or name:=JSON.
func ParseField(item string) (name string, value any, err error) {
	name, written, found := strings.Cut(item, "=")
	name, isJSON := strings.CutSuffix(name, ":")
	if !found || name == "" {
		return "", nil, errors.New("write name=text, or name:=JSON for a number, boolean, array or null")
	}
	if value = written; isJSON {
		r := amqpjson.NewReader("", []byte(written))
		if value = r.Value("it"); r.Err() != nil || r.More() {
			return "", nil, errors.New(`after := comes one JSON value, such as 2, 2.0, true, null or ["a"]; for a string, use =`)
		}
	}
	return name, value, amqpjson.CheckName("its name", name)
}
