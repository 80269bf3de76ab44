package core

import (
	"maps"
	"slices"
	"time"
)

// A Reason is why a copy left a queue unconsumed, as x-death spells it.
type Reason string

// The reasons.
const (
	Rejected Reason = "rejected"
	Expired  Reason = "expired"
	MaxLen   Reason = "maxlen"
	// DeliveryLimit is that of a copy which a quorum queue got back too often.
	DeliveryLimit Reason = "delivery_limit"
)

const headerDeath = "x-death"

// DeadLetter returns what the queue would publish for m if it dropped it for this
// reason. That is nil if there is no such queue, if it has no dead-letter exchange,
// or if m could not have been published. [Broker.Route] and [Broker.Trace] take the
// result where the broker would: also into an internal exchange, with the original
// CC and BCC keys, to no queue that would close a cycle, and nowhere if the exchange
// is missing.
func (b *Broker) DeadLetter(queue string, reason Reason, m *Message) *Message {
	q := b.queue(queue)
	if q == nil {
		return nil
	}
	q.Lock()
	from := q.source
	q.Unlock()
	if !from.limits.HasDeadLetterExchange {
		return nil
	}
	if !m.dead() {
		var err error
		if m, err = m.accepted(); err != nil {
			return nil
		}
	}
	return new(m.deadLetter(from, reason, dateOf(b.options.Clock)))
}

// A Death is an entry of an x-death header: how often a message has left one queue for one reason.
type Death struct {
	Queue  string
	Reason Reason
	Count  int64
}

// Deaths reads an x-death header, the latest death first.
func Deaths(headers Table) []Death {
	entries, _ := headers[headerDeath].([]any)
	deaths := slices.Grow([]Death(nil), len(entries))
	for _, entry := range entries {
		table, _ := entry.(Table)
		if queue, ok := asText(table["queue"]); ok {
			reason, _ := asText(table["reason"])
			count, _ := asInteger(table["count"])
			deaths = append(deaths, Death{queue, Reason(reason), count})
		}
	}
	return deaths
}

// Deaths returns the deaths that the broker has recorded for m, the latest first. Unlike the
// function of this name it allocates nothing, and ignores an x-death header that a client
// has published. The slice is shared, and must not be changed.
func (m *Message) Deaths() []Death {
	if m.history == nil {
		return nil
	}
	return m.history.deaths
}

// DeathPath returns the queues of [Deaths], oldest first.
func DeathPath(headers Table) []string {
	var path []string
	for _, death := range slices.Backward(Deaths(headers)) {
		path = append(path, death.Queue)
	}
	return path
}

func (m *Message) deadLetter(from *dropOrigin, reason Reason, date time.Time) Message {
	deaths, tables := m.deathsAfter(from.name, reason, date)
	letter := Message{
		Exchange:   from.limits.DeadLetterExchange,
		RoutingKey: m.RoutingKey,
		Headers:    make(Table, len(m.Headers)),
		Priority:   m.Priority,
		Body:       m.Body,
		history:    &history{deaths: deaths, excluded: excludedQueues(deaths)},
	}
	letter.history.rejectedByQuorum = from.limits.Type == Quorum && reason == Rejected || m.dead() && m.history.rejectedByQuorum
	if from.limits.HasDeadLetterKey {
		letter.RoutingKey = from.limits.DeadLetterKey
	} else if m.history != nil {
		letter.history.keys, letter.history.ccKeys = m.history.keys, m.history.ccKeys
	}
	h, newest := letter.Headers, tables[0].(Table)
	maps.Copy(h, m.Headers)
	h[headerDeath] = tables
	h["x-last-death-queue"], h["x-last-death-reason"], h["x-last-death-exchange"] = newest["queue"], newest["reason"], m.Exchange
	if !m.dead() {
		h["x-first-death-queue"], h["x-first-death-reason"], h["x-first-death-exchange"] = newest["queue"], newest["reason"], m.Exchange
	}
	return letter
}

// deathsAfter returns m's deaths with one more, and the same as an x-death header. A header
// that a client has published counts for nothing.
func (m *Message) deathsAfter(queue string, reason Reason, date time.Time) ([]Death, []any) {
	deaths := m.Deaths()
	var tables []any
	if m.dead() {
		tables, _ = m.Headers[headerDeath].([]any)
	}
	for i, death := range deaths {
		if death.Queue == queue && death.Reason == reason {
			death.Count++
			table := maps.Clone(tables[i].(Table))
			table["count"] = death.Count
			return slices.Concat([]Death{death}, deaths[:i], deaths[i+1:]), slices.Concat([]any{table}, tables[:i], tables[i+1:])
		}
	}
	keys := []any{m.RoutingKey}
	if m.history != nil {
		for _, key := range m.history.keys[:m.history.ccKeys] {
			keys = append(keys, key)
		}
	}
	table := Table{
		"count":        int64(1),
		"reason":       string(reason),
		"queue":        queue,
		"time":         date,
		"exchange":     m.Exchange,
		"routing-keys": keys,
	}
	if m.Expiration != "" {
		table["original-expiration"] = m.Expiration
	}
	return slices.Concat([]Death{{queue, reason, 1}}, deaths), slices.Concat([]any{table}, tables)
}

// excludedQueues returns the queues that a message has died in since it was last
// rejected. Entering one again would be a cycle with no consumer in it.
func excludedQueues(deaths []Death) (barred []string) {
	for _, death := range deaths {
		if death.Reason == Rejected {
			break
		}
		barred = append(barred, death.Queue)
	}
	return barred
}
