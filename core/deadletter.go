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
	limits := q.limits
	q.Unlock()
	if !limits.HasDeadLetterExchange {
		return nil
	}
	if !m.dead() {
		var err error
		if m, err = m.accepted(); err != nil {
			return nil
		}
	}
	return m.deadLetter(queue, limits, reason, time.Now())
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

// DeathPath returns the queues of [Deaths], oldest first.
func DeathPath(headers Table) []string {
	var path []string
	for _, death := range slices.Backward(Deaths(headers)) {
		path = append(path, death.Queue)
	}
	return path
}

func (m *Message) deadLetter(queue string, limits *Limits, reason Reason, now time.Time) *Message {
	deaths := m.deathsAfter(queue, reason, now)
	letter := &Message{
		Exchange:   limits.DeadLetterExchange,
		RoutingKey: m.RoutingKey,
		Headers:    make(Table, len(m.Headers)+7),
		Priority:   m.Priority,
		Body:       m.Body,
		history:    &history{dead: true, barred: barredQueues(deaths)},
	}
	letter.history.rejectedByQuorum = limits.Type == Quorum && reason == Rejected || m.dead() && m.history.rejectedByQuorum
	if limits.HasDeadLetterKey {
		letter.RoutingKey = limits.DeadLetterKey
	} else if m.history != nil {
		letter.history.keys, letter.history.ccKeys = m.history.keys, m.history.ccKeys
	}
	h := letter.Headers
	maps.Copy(h, m.Headers)
	newest := deaths[0].(Table)
	h[headerDeath] = deaths
	h["x-last-death-queue"], h["x-last-death-reason"], h["x-last-death-exchange"] = newest["queue"], newest["reason"], m.Exchange
	if !m.dead() {
		h["x-first-death-queue"], h["x-first-death-reason"], h["x-first-death-exchange"] = newest["queue"], newest["reason"], newest["exchange"]
	}
	return letter
}

// deathsAfter returns the x-death header with one more death. A header that a client
// has published counts for nothing.
func (m *Message) deathsAfter(queue string, reason Reason, now time.Time) []any {
	var earlier []any
	if m.dead() {
		earlier, _ = m.Headers[headerDeath].([]any)
	}
	for i, death := range earlier {
		if table := death.(Table); table["queue"] == queue && table["reason"] == string(reason) {
			repeated := maps.Clone(table)
			repeated["count"] = table["count"].(int64) + 1
			return slices.Concat([]any{repeated}, earlier[:i], earlier[i+1:])
		}
	}
	keys := []any{m.RoutingKey}
	if m.history != nil {
		for _, key := range m.history.keys[:m.history.ccKeys] {
			keys = append(keys, key)
		}
	}
	death := Table{
		"count":        int64(1),
		"reason":       string(reason),
		"queue":        queue,
		"time":         now.Truncate(time.Second),
		"exchange":     m.Exchange,
		"routing-keys": keys,
	}
	if m.Expiration != "" {
		death["original-expiration"] = m.Expiration
	}
	return append([]any{death}, earlier...)
}

// barredQueues returns the queues that a message has died in since it was last
// rejected. Entering one again would be a cycle with no consumer in it.
func barredQueues(deaths []any) []string {
	var barred []string
	for _, death := range deaths {
		table := death.(Table)
		if table["reason"] == string(Rejected) {
			break
		}
		barred = append(barred, table["queue"].(string))
	}
	return barred
}
