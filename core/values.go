package core

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"time"
)

// EqualValues reports whether a headers exchange takes two table values as
// equal. Integers of any width are alike, as are both widths of float, and bytes
// and strings; 1, 1.0, "1" and true all differ.
func EqualValues(a, b any) bool {
	var bufA, bufB [64]byte
	return bytes.Equal(appendValue(bufA[:0], a), appendValue(bufB[:0], b))
}

// appendValue appends an encoding of v that equal values, and no others, share.
func appendValue(dst []byte, v any) []byte {
	if n, ok := asInteger(v); ok {
		return binary.AppendVarint(append(dst, 'i'), n)
	}
	switch v := v.(type) {
	case nil:
		return append(dst, 'v')
	case bool:
		if v {
			return append(dst, 't')
		}
		return append(dst, 'f')
	case float32:
		return appendValue(dst, float64(v))
	case float64:
		if v == 0 {
			v = 0 // drops the sign of -0
		}
		return binary.BigEndian.AppendUint64(append(dst, 'd'), math.Float64bits(v))
	case string:
		return appendText(dst, v)
	case []byte:
		return appendText(dst, v)
	case time.Time:
		return binary.AppendVarint(append(dst, 'T'), v.Unix())
	case []any:
		dst = append(dst, '[')
		for _, element := range v {
			dst = appendValue(dst, element)
		}
		return append(dst, ']')
	case map[string]any:
		return appendValue(dst, Table(v))
	case Table:
		dst = append(dst, '{')
		for _, name := range slices.Sorted(maps.Keys(v)) {
			dst = appendValue(appendText(dst, name), v[name])
		}
		return append(dst, '}')
	default:
		return appendText(append(dst, '?'), fmt.Sprintf("%T %v", v, v))
	}
}

func appendText[T string | []byte](dst []byte, text T) []byte {
	return append(binary.AppendUvarint(append(dst, 's'), uint64(len(text))), text...)
}

// asInteger reads an integer of any width that fits an int64.
func asInteger(v any) (int64, bool) {
	switch value := reflect.ValueOf(v); {
	case value.CanInt():
		return value.Int(), true
	case value.CanUint() && value.Uint() <= math.MaxInt64:
		return int64(value.Uint()), true
	}
	return 0, false
}

// asText reads a string or bytes, which AMQP does not tell apart.
func asText(v any) (string, bool) {
	switch v := v.(type) {
	case string:
		return v, true
	case []byte:
		return string(v), true
	}
	return "", false
}

// describe shows a table value in an error, with its type, which is often the fault.
func describe(v any) string {
	if v == nil {
		return "none"
	}
	if text, ok := asText(v); ok {
		return fmt.Sprintf("the string %.60q", text)
	}
	if n, ok := asInteger(v); ok {
		return fmt.Sprintf("the integer %d", n)
	}
	if number, ok := v.(float64); ok {
		return fmt.Sprintf("the double %v", number)
	}
	return fmt.Sprintf("the %T %.60q", v, fmt.Sprint(v))
}
