package traffic

import (
	"errors"
	"fmt"
	"strings"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/amqpjson"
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

func parseHeaders(items []string) (core.Table, error) {
	var headers core.Table
	for _, item := range items {
		name, value, err := parseHeader(item)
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

func parseHeader(item string) (name string, value any, err error) {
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
