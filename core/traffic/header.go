package traffic

import (
	"errors"
	"fmt"
	"strings"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/amqpjson"
)

// ParseHeaders reads headers as they are typed on a command line: name=text is
// a string, and name:=JSON is any value, typed as in a traffic file.
func ParseHeaders(items []string) (core.Table, error) {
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
