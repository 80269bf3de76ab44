package topology

import (
	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/amqpjson"
	"github.com/mqbench/mqbench/topology/inspect"
)

type answerJSON struct {
	Exchange     string          `json:"exchange"`
	RoutingKey   string          `json:"routing_key"`
	Headers      amqpjson.Table  `json:"headers,omitzero"`
	Queues       []string        `json:"queues"`
	Outcome      inspect.Outcome `json:"outcome"`
	Reason       string          `json:"reason,omitzero"`
	Line         int             `json:"line,omitzero"`
	Missing      []string        `json:"missing,omitzero"`
	Unexpected   []string        `json:"unexpected,omitzero"`
	Path         []stepJSON      `json:"path"`
	OnExpiry     []expiryJSON    `json:"on_expiry,omitzero"`
	MoreExpiries bool            `json:"on_expiry_cut,omitzero"`
}

type expiryJSON struct {
	Queue      string          `json:"queue"`
	TTL        int64           `json:"ttl_ms"`
	Exchange   string          `json:"exchange"`
	RoutingKey string          `json:"routing_key"`
	Queues     []string        `json:"queues"`
	Outcome    inspect.Outcome `json:"outcome"`
	Reason     string          `json:"reason,omitzero"`
	Path       []stepJSON      `json:"path"`
}

type stepJSON struct {
	Exchange         string            `json:"exchange"`
	Type             core.ExchangeType `json:"type"`
	AsAlternate      bool              `json:"as_alternate,omitzero"`
	Held             bool              `json:"held,omitzero"`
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
		Path: newPathJSON(a.Steps), MoreExpiries: a.MoreExpiries,
	}
	for _, e := range a.Expiries {
		letter := &e.Letter
		out.OnExpiry = append(out.OnExpiry, expiryJSON{
			Queue: e.Queue, TTL: e.TTL.Milliseconds(), Exchange: letter.Line.Message.Exchange, RoutingKey: letter.Line.Message.RoutingKey,
			Queues: letter.Queues, Outcome: letter.Outcome, Reason: letter.Reason, Path: newPathJSON(letter.Steps),
		})
	}
	return out
}

func newPathJSON(steps []inspect.Step) []stepJSON {
	path := make([]stepJSON, len(steps))
	for i, s := range steps {
		step := stepJSON{
			Exchange: s.Exchange.Name, Type: s.Exchange.Type, AsAlternate: s.Alternate, MissingAlternate: s.MissingAlternate,
			Held: s.Held, Matched: make([]bindingJSON, len(s.Matched)),
		}
		for j, b := range s.Matched {
			step.Matched[j] = newBindingJSON(b, "")
		}
		for _, miss := range s.Misses {
			step.Nearest = append(step.Nearest, missJSON{newBindingJSON(miss.Binding, ""), miss.Why})
		}
		path[i] = step
	}
	return path
}
