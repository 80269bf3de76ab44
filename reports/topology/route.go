package topology

import (
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/topology/inspect"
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
			printJSON(p, newAnswerJSON(answer))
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
		p.print(" reaches ", text.Some(a.Queues, name), "\n")
	case inspect.Unroutable:
		p.print(" is unroutable: it reaches no queue\n")
	case inspect.Refused:
		p.print(" is refused: ", a.Reason, "\n")
	case inspect.Unknown:
		p.print(" cannot be followed to the end: ", a.Reason, "\n")
		if len(a.Queues) > 0 {
			p.print("  it reaches at least ", text.Some(a.Queues, name), "\n")
		}
	}
	if len(a.Missing) > 0 {
		p.print("  MISMATCH: expected in ", text.Some(a.Missing, name), "\n")
	}
	if len(a.Unexpected) > 0 {
		p.print("  MISMATCH: not expected in ", text.Some(a.Unexpected, name), "\n")
	}
	for i := range a.Steps {
		p.step("  ", &a.Steps[i])
	}
	for i := range a.Expiries {
		p.expiry(&a.Expiries[i])
	}
	if a.MoreExpiries {
		p.print("  it can expire in more queues; only the first ", strconv.Itoa(inspect.MaxExpiries), " are followed\n")
	}
}

// expiry shows the dead letter's path only if the message vanishes on it.
func (p *printer) expiry(e *inspect.Expiry) {
	letter := &e.Letter
	p.print("  if it expires in ", name(e.Queue), " (TTL ", e.TTL.String(), "), ",
		strconv.Quote(letter.Line.Message.RoutingKey), " to ", exchangeName(letter.Line.Message.Exchange))
	switch letter.Outcome {
	case inspect.Routed:
		p.print(" reaches ", text.Some(letter.Queues, name), "\n")
	case inspect.Unroutable:
		p.print(" vanishes: ", letter.Reason, "\n")
		for i := range letter.Steps {
			p.step("    ", &letter.Steps[i])
		}
	default:
		p.print(" cannot be followed to the end: ", letter.Reason, "\n")
	}
}

func (p *printer) step(indent string, s *inspect.Step) {
	p.print(indent, exchangeName(s.Exchange.Name), " (", text.Printable(typeName(s.Exchange)), ")")
	if s.Held {
		p.print(" holds it for its x-delay")
	}
	p.print("\n")
	for _, b := range s.Matched {
		p.print(indent, "  ", arrow(s.Exchange, b), "\n")
	}
	alternate, _ := s.Exchange.Alternate()
	if s.Held && alternate != "" && s.MissingAlternate == "" {
		p.print(indent, "  every held message, at once -> alternate exchange ", name(alternate), "\n")
	}
	switch {
	case len(s.Matched) > 0:
	case s.Unmodelled:
		for _, b := range s.Possible[:min(len(s.Possible), bindingsShown)] {
			p.print(indent, "  perhaps ", arrow(s.Exchange, b), "\n")
		}
		if more := len(s.Possible) - bindingsShown; more > 0 {
			p.print(indent, "  and ", units.Count(more), " more\n")
		}
	case s.MissingAlternate != "":
		p.print(indent, "  no binding matches, and its alternate exchange ", name(s.MissingAlternate), " is not declared\n")
	case alternate != "":
		p.print(indent, "  no binding matches -> alternate exchange ", name(alternate), "\n")
	case s.Exchange.Name == "":
		p.print(indent, "  no queue has this name\n")
	default:
		p.print(indent, "  no binding matches\n")
	}
	for _, miss := range s.Misses {
		p.print(indent, "  nearest: ", arrow(s.Exchange, miss.Binding), "\n")
		p.print(indent, "    ", miss.Why, "\n")
	}
}

// arrow shows what a binding of x asks of a message, and where it leads.
func arrow(x core.Exchange, b core.Binding) string {
	condition := strconv.Quote(b.RoutingKey)
	switch x.Routing() {
	case core.Fanout:
		condition = "every message"
	case core.ConsistentHash:
		condition = "its hash falls in the share of weight " + b.RoutingKey + ", if bound in this order"
	case core.Headers:
		condition = table(b.Arguments)
	}
	return condition + " -> " + b.DestinationKind() + " " + name(b.Destination)
}

func exchangeName(exchange string) string {
	if exchange == "" {
		return "the default exchange"
	}
	return "exchange " + name(exchange)
}

// bindingsShown bounds the bindings listed for an exchange that is not modelled.
const bindingsShown = 10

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
