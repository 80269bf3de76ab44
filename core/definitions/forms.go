package definitions

import (
	"fmt"
	"io"

	"github.com/mqbench/mqbench/core/amqpjson"
	"github.com/mqbench/mqbench/internal/input"
)

func readDocument(path string, stdin io.Reader) (*document, error) {
	data, err := input.Read(path, stdin, MaxFileBytes)
	if err != nil {
		return nil, err
	}
	doc, name := newDocument(), input.Name(path)
	r := amqpjson.NewReader(name, data)
	if !r.More() {
		return nil, fmt.Errorf("%s: the file is empty", name)
	}
	if err := doc.read(r); err != nil || doc.hasDefinitions {
		return doc, err
	}
	return nil, fmt.Errorf(`%s: not a RabbitMQ definitions file: it has no "exchanges", "queues" or "bindings"`, name)
}
