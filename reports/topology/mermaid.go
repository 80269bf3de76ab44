package topology

import (
	"cmp"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/amqpjson"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/topology/inspect"
)

// WriteMermaid draws the declared topology as a flowchart: exchanges as
// hexagons, queues as boxes, bindings as solid arrows, and the ways to alternate
// and dead-letter exchanges, which model has from policies too, as dotted ones.
func WriteMermaid(w io.Writer, declared core.Topology, model *definitions.Model) error {
	d := diagram{printer: newPrinter(w), model: model, ids: map[node]string{}}
	declared = inspect.Declared(declared)
	d.print("flowchart LR\n")
	for _, x := range declared.Exchanges {
		d.id(node{x.Name, true})
	}
	for _, q := range declared.Queues {
		d.id(node{q.Name, false})
	}
	for _, b := range declared.Bindings {
		label := b.RoutingKey
		if source, _ := model.Exchange(b.Source); source.Routing() == core.Headers {
			label = conditions(b)
		} else if source.Routing() == core.Fanout {
			label = ""
		}
		d.edge(node{b.Source, true}, "-->", label, node{b.Destination, b.ToExchange})
	}
	for _, x := range model.Topology.Exchanges {
		if alternate, _ := x.Alternate(); alternate != "" {
			d.edge(node{x.Name, true}, "-.->", "unroutable", node{alternate, true})
		}
	}
	for _, q := range model.Topology.Queues {
		limits, _ := q.Limits() // a model's queues are valid
		if !limits.HasDeadLetterExchange {
			continue
		}
		label, to := "dead letters", node{limits.DeadLetterExchange, true}
		if limits.HasDeadLetterKey && to.name == "" {
			to = node{limits.DeadLetterKey, false}
		} else if limits.HasDeadLetterKey {
			label += " as " + limits.DeadLetterKey
		}
		d.edge(node{q.Name, false}, "-.->", label, to)
	}
	return d.finish()
}

// conditions returns what a headers binding asks for, in words.
func conditions(b core.Binding) string {
	names, all, _ := b.HeaderConditions() // an invalid binding has none
	for i, name := range names {
		value, isString := b.Arguments[name].(string)
		if !isString {
			value = amqpjson.Format(b.Arguments[name])
		}
		names[i] += "=" + value
	}
	if all {
		return strings.Join(names, " and ")
	}
	return cmp.Or(strings.Join(names, " or "), "never")
}

type node struct {
	name       string
	isExchange bool
}

type diagram struct {
	*printer
	model *definitions.Model
	ids   map[node]string
}

// id returns a node's identifier, and declares the node if it is new. Names appear only in labels.
func (d *diagram) id(n node) string {
	id, known := d.ids[n]
	if known {
		return id
	}
	id = "n" + strconv.Itoa(len(d.ids))
	d.ids[n] = id
	const undeclared = "<br>not declared"
	if !n.isExchange {
		label := escape(n.name)
		if _, declared := d.model.Queue(n.name); !declared {
			label += undeclared
		}
		d.print("  ", id, `["`, label, "\"]\n")
		return id
	}
	x, declared := d.model.Exchange(n.name)
	if kind, unmodelled := d.model.UnmodelledType(n.name); unmodelled {
		x.Type = kind
	}
	label := escape(n.name) + "<br>" + escape(typeName(x))
	if n.name == "" {
		label = "default exchange"
	} else if !declared {
		label = escape(n.name) + undeclared
	}
	d.print("  ", id, `{{"`, label, "\"}}\n")
	return id
}

func (d *diagram) edge(from node, line, label string, to node) {
	if label != "" {
		line += `|"` + escape(label) + `"|`
	}
	source, destination := d.id(from), d.id(to)
	d.print("  ", source, " ", line, " ", destination, "\n")
}

// escape writes as entity codes whatever Mermaid, Markdown or HTML could take as markup.
func escape(label string) string {
	isPlain := func(r rune) bool { return unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) }
	runes := []rune(text.Printable(label))
	loneStar := strings.Count(label, "*") == 1
	var out strings.Builder
	for i, r := range runes {
		inner := i > 0 && i+1 < len(runes)
		switch {
		case isPlain(r), r == ',', r == '=',
			i > 0 && (r == '#' || r == '*' && loneStar),
			inner && r == ' ',
			inner && (r == '.' || r == '-') && runes[i+1] != ' ',
			inner && r == '_' && isPlain(runes[i-1]) && isPlain(runes[i+1]):
			out.WriteRune(r)
		default:
			out.WriteString("#" + strconv.Itoa(int(r)) + ";")
		}
	}
	return out.String()
}
