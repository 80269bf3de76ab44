// Package topology writes what package inspect finds: routes, findings and
// listings as text or JSON, and a topology as a Mermaid diagram.
//
// Text shows control characters as escapes. JSON keeps names exact, and is as
// safe on a terminal.
package topology

import (
	"bufio"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/amqpjson"
	"github.com/mqbench/mqbench/internal/text"
)

// The formats. Only listings have Mermaid.
const (
	Text    = "text"
	JSON    = "json"
	Mermaid = "mermaid"
)

// A printer buffers output. The first write error is kept, and Flush returns it.
type printer struct {
	*bufio.Writer
	err error // from encoding
}

func newPrinter(w io.Writer) *printer { return &printer{Writer: bufio.NewWriterSize(w, 1<<16)} }

func (p *printer) print(parts ...string) {
	for _, part := range parts {
		_, _ = p.WriteString(part) // Flush reports it
	}
}

// failed reports whether further output is pointless.
func (p *printer) failed() bool {
	_, err := p.Write(nil)
	return err != nil || p.err != nil
}

func (p *printer) finish() error {
	if p.err != nil {
		return p.err
	}
	return p.Flush()
}

// printJSON writes value on one line.
func printJSON[T any](p *printer, value T) {
	encoded, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		p.err = err
	}
	_, _ = p.Write(text.PrintableJSON(encoded))
}

// printJSONArray writes an array with a line for each item, as convert returns it.
func printJSONArray[T, J any](p *printer, items []T, convert func(T) J) {
	separator := "[\n  "
	for i := 0; i < len(items) && !p.failed(); i++ {
		p.print(separator)
		printJSON(p, convert(items[i]))
		separator = ",\n  "
	}
	if len(items) == 0 {
		p.print("[]")
	} else {
		p.print("\n]")
	}
}

// A bindingJSON has the field names of a definitions file.
type bindingJSON struct {
	Source          string         `json:"source"`
	Vhost           string         `json:"vhost,omitzero"`
	Destination     string         `json:"destination"`
	DestinationType string         `json:"destination_type"`
	RoutingKey      string         `json:"routing_key"`
	Arguments       amqpjson.Table `json:"arguments"`
}

func newBindingJSON(b core.Binding, vhost string) bindingJSON {
	return bindingJSON{b.Source, vhost, b.Destination, b.DestinationKind(), b.RoutingKey, amqpjson.Table(b.Arguments)}
}

// name returns a name for text, in quotes only if it would be unclear without.
func name(s string) string {
	if s == "" || strings.ContainsAny(s, ` ,"\`) || text.Printable(s) != s {
		return strconv.Quote(s)
	}
	return s
}

func table(t core.Table) string { return text.Printable(amqpjson.Format(t)) }

// typeName returns an exchange's type, and for a delayed one also the type that it routes as.
func typeName(x core.Exchange) string {
	if routing := x.Routing(); routing != x.Type {
		return string(x.Type) + ", " + string(routing)
	}
	return string(x.Type)
}
