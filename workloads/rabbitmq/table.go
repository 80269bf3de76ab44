package rabbitmq

import (
	"github.com/mqbench/mqbench/core"
	amqp "github.com/rabbitmq/amqp091-go"
)

// convertTable copies a field table between core's type and the library's.
func convertTable[To, From ~map[string]any](from From) To {
	if len(from) == 0 {
		return nil
	}
	to := make(To, len(from))
	for key, value := range from {
		to[key] = convertValue[To, From](value)
	}
	return to
}

func convertValue[To, From ~map[string]any](value any) any {
	switch v := value.(type) {
	case From:
		return convertTable[To](v)
	case []any:
		list := make([]any, len(v))
		for i, element := range v {
			list[i] = convertValue[To, From](element)
		}
		return list
	case int: // the library would cut it to 32 bits
		return int64(v)
	case uint:
		return int64(v)
	case uint64:
		return int64(v)
	}
	return value
}

// encodable reports whether the library can put a table value on the wire.
func encodable(value any) bool {
	switch v := value.(type) {
	case amqp.Table:
		for key, field := range v {
			if len(key) > core.MaxNameBytes || !encodable(field) {
				return false
			}
		}
		return true
	case []any:
		for _, element := range v {
			if !encodable(element) {
				return false
			}
		}
		return true
	}
	return amqp.Table{"": value}.Validate() == nil
}
