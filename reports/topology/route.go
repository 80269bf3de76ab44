package topology

import (
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/inspect"
	"github.com/mqbench/mqbench/internal/amqpjson"
	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/internal/units"
)

// WriteRoutes writes each answer as it comes, or with failuresOnly just those
// that failed or are unknown, and returns the tally of all. JSON has a line for
// each; text ends with the tally.
func WriteRoutes(w io.Writer, format string, answers iter.Seq[*inspect.Answer], failuresOnly bool) (inspect.Tally, error) {
	p := newPrinter(w)
	var tally inspect.Tally
	for answer := range answers {
		tally.Add(answer)
		switch {
		case failuresOnly && !answer.Failed() && answer.Outcome != inspect.Unknown:
		case format == JSON:
			p.json(newAnswerJSON(answer))
			p.print("\n")
		default:
			if tally.Messages > 1 && !failuresOnly {
				p.print("\n")
			}
			if p.answer(answer); failuresOnly {
				p.print("\n")
			}
		}
		if p.failed() {
			break
		}
	}
	if format == Text && (failuresOnly || tally.Messages > 1) {
		if !failuresOnly {
			p.print("\n")
		}
		p.tally(tally)
	}
	return tally, p.finish()
}

func (p *printer) answer(a *inspect.Answer) {
	m := &a.Line.Message
	if a.Line.Number > 0 {
		p.print("line ", strconv.Itoa(a.Line.Number), ": ")
	}
	p.print(strconv.Quote(m.RoutingKey))
	if len(m.Headers) > 0 {
		p.print(" ", table(m.Headers))
	}
	p.print(" to ", exchangeName(m.Exchange))
	switch a.Outcome {
	case inspect.Routed:
		p.print(" reaches ", names(a.Queues), "\n")
	case inspect.Unroutable:
		p.print(" is unroutable: it reaches no queue\n")
	case inspect.Refused:
		p.print(" is refused: ", a.Reason, "\n")
	case inspect.Unknown:
		p.print(" cannot be followed to the end: ", a.Reason, "\n")
		if len(a.Queues) > 0 {
			p.print("  it reaches at least ", names(a.Queues), "\n")
		}
	}
	if len(a.Missing) > 0 {
		p.print("  MISMATCH: expected in ", names(a.Missing), "\n")
	}
	if len(a.Unexpected) > 0 {
		p.print("  MISMATCH: not expected in ", names(a.Unexpected), "\n")
	}
	for i := range a.Steps {
		p.step(&a.Steps[i])
	}
}

func (p *printer) step(s *inspect.Step) {
	p.print("  ", exchangeName(s.Exchange.Name), " (", text.Printable(typeName(s.Exchange)), ")\n")
	for _, b := range s.Matched {
		p.print("    ", arrow(s.Exchange, b), "\n")
	}
	alternate, _ := s.Exchange.Alternate()
	switch {
	case len(s.Matched) > 0:
	case s.Unmodelled:
		for _, b := range s.Possible[:min(len(s.Possible), namesShown)] {
			p.print("    perhaps ", arrow(s.Exchange, b), "\n")
		}
		if more := len(s.Possible) - namesShown; more > 0 {
			p.print("    and ", units.Count(more), " more\n")
		}
	case s.MissingAlternate != "":
		p.print("    no binding matches, and its alternate exchange ", name(s.MissingAlternate), " is not declared\n")
	case alternate != "":
		p.print("    no binding matches -> alternate exchange ", name(alternate), "\n")
	case s.Exchange.Name == "":
		p.print("    no queue has this name\n")
	default:
		p.print("    no binding matches\n")
	}
	for i, miss := range s.Misses {
		p.print("    nearest: ", arrow(s.Exchange, miss.Binding), "\n")
		if i+1 == len(s.Misses) || s.Misses[i+1].Why != miss.Why {
			p.print("      ", miss.Why, "\n")
		}
	}
}

// arrow shows what a binding of x asks of a message, and where it leads.
func arrow(x core.Exchange, b core.Binding) string {
	condition := strconv.Quote(b.RoutingKey)
	switch x.Routing() {
	case core.Fanout:
		condition = "every message"
	case core.Headers:
		condition = table(b.Arguments)
	}
	return condition + " -> " + destinationKind(b) + " " + name(b.Destination)
}

func exchangeName(exchange string) string {
	if exchange == "" {
		return "the default exchange"
	}
	return "exchange " + name(exchange)
}

const namesShown = 10

// names lists the first few names and counts the rest.
func names(all []string) string {
	list := make([]string, min(len(all), namesShown))
	for i := range list {
		list[i] = name(all[i])
	}
	if len(all) > namesShown {
		return fmt.Sprintf("%s and %s more", strings.Join(list, ", "), units.Count(len(all)-namesShown))
	}
	return strings.Join(list, ", ")
}

func (p *printer) tally(t inspect.Tally) {
	var counts []string
	for _, outcome := range []inspect.Outcome{inspect.Routed, inspect.Unroutable, inspect.Refused, inspect.Unknown} {
		if count := t.Outcomes[outcome]; count > 0 {
			counts = append(counts, units.Count(count)+" "+string(outcome))
		}
	}
	p.print(units.Plural(t.Messages, "message", "messages"), ": ", strings.Join(counts, ", "))
	if t.Verified+t.Mismatched > 0 {
		p.print("; ", units.Count(t.Verified), " as expected, ", units.Plural(t.Mismatched, "mismatch", "mismatches"))
	}
	p.print("\n")
}

type answerJSON struct {
	Exchange   string          `json:"exchange"`
	RoutingKey string          `json:"routing_key"`
	Headers    amqpjson.Table  `json:"headers,omitzero"`
	Queues     []string        `json:"queues"`
	Outcome    inspect.Outcome `json:"outcome"`
	Reason     string          `json:"reason,omitzero"`
	Line       int             `json:"line,omitzero"`
	Missing    []string        `json:"missing,omitzero"`
	Unexpected []string        `json:"unexpected,omitzero"`
	Path       []stepJSON      `json:"path"`
}

type stepJSON struct {
	Exchange         string            `json:"exchange"`
	Type             core.ExchangeType `json:"type"`
	AsAlternate      bool              `json:"as_alternate,omitzero"`
	MissingAlternate string            `json:"missing_alternate,omitzero"`
	Matched          []bindingJSON     `json:"matched"`
	Nearest          []missJSON        `json:"nearest,omitzero"`
}

type missJSON struct {
	Binding bindingJSON `json:"binding"`
	Why     string      `json:"why"`
}

func newAnswerJSON(a *inspect.Answer) *answerJSON {
	m := &a.Line.Message
	out := &answerJSON{
		Exchange: m.Exchange, RoutingKey: m.RoutingKey, Headers: amqpjson.Table(m.Headers), Queues: a.Queues,
		Outcome: a.Outcome, Reason: a.Reason, Line: a.Line.Number, Missing: a.Missing, Unexpected: a.Unexpected,
		Path: make([]stepJSON, len(a.Steps)),
	}
	for i, s := range a.Steps {
		step := stepJSON{
			Exchange: s.Exchange.Name, Type: s.Exchange.Type, AsAlternate: s.Alternate, MissingAlternate: s.MissingAlternate,
			Matched: make([]bindingJSON, len(s.Matched)),
		}
		for j, b := range s.Matched {
			step.Matched[j] = newBindingJSON(b, "")
		}
		for _, miss := range s.Misses {
			step.Nearest = append(step.Nearest, missJSON{newBindingJSON(miss.Binding, ""), miss.Why})
		}
		out.Path[i] = step
	}
	return out
}
