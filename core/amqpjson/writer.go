package amqpjson

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mqbench/mqbench/core"
)

// A Table is a field table that marshals as Format writes it.
type Table core.Table

// MarshalJSON implements json.Marshaler.
func (t Table) MarshalJSON() ([]byte, error) { return appendValue(nil, core.Table(t)), nil }

// Format returns a value of the types that a Reader gives as JSON that reads
// back the same. Keys are sorted, so equal values give equal text.
func Format(value any) string { return string(appendValue(nil, value)) }

func appendValue(out []byte, value any) []byte {
	switch value := value.(type) {
	case nil:
		return append(out, "null"...)
	case string:
		out, _ = jsontext.AppendQuote(out, value) // invalid UTF-8 is replaced
		return out
	case float64:
		start := len(out)
		if out = jsontext.AppendFloat(out, value, 64); !bytes.ContainsAny(out[start:], ".e") {
			out = append(out, ".0"...)
		}
		return out
	case []any:
		out = append(out, '[')
		for i, element := range value {
			out = appendValue(appendComma(out, i), element)
		}
		return append(out, ']')
	case core.Table:
		if len(value) == 0 {
			return append(out, "{}"...)
		}
		out = append(out, '{')
		for i, key := range slices.Sorted(maps.Keys(value)) {
			out = append(appendValue(appendComma(out, i), key), ':')
			out = appendValue(out, value[key])
		}
		return append(out, '}')
	}
	return fmt.Append(out, value)
}

func appendComma(out []byte, index int) []byte {
	if index == 0 {
		return out
	}
	return append(out, ',')
}
