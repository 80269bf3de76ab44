package core

import (
	"maps"
	"slices"
	"time"
)

// Limits on what is declared and published, as in RabbitMQ.
const (
	MaxNameBytes = 255 // of a name or a routing key
	MaxBodyBytes = 16 << 20
	MaxTTL       = 10 * 365 * 24 * time.Hour
)

// A Message is what a publisher sends. The broker shares it among all its
// copies, so it must not change once published. It may be published many times.
type Message struct {
	Exchange   string
	RoutingKey string
	Headers    Table
	Expiration string // time to live in whole milliseconds; empty for none
	Priority   uint8
	Body       []byte

	history *history // nil unless the broker made this message from another
}

// A history is what the broker knows of a message beyond what a consumer sees.
type history struct {
	keys     []string // further routing keys: those of CC, then those of BCC
	ccKeys   int      // how many of them are from CC
	deaths   []Death  // the x-death header, if the broker wrote it
	excluded []string // queues that it may not enter, as that would close a cycle

	rejectedByQuorum bool // at some time; every quorum queue then shows it as redelivered
	requeues         requeueCount
}

// An ID is the publisher's own 16-byte mark on one publishing. The broker hands
// it back with every copy and never reads it.
type ID struct{ Hi, Lo uint64 }

// A Publishing is one sending of a Message. Keeping the ID apart from the
// Message lets a publisher tell its sends apart without allocating.
type Publishing struct {
	Message *Message
	ID      ID
}

// plain reports whether m is valid and routed by its one key alone.
func (m *Message) plain() bool {
	return m != nil && len(m.Headers) == 0 && m.Expiration == "" && m.history == nil &&
		len(m.Body) <= MaxBodyBytes && len(m.RoutingKey) <= MaxNameBytes
}

func (m *Message) dead() bool { return m != nil && m.history != nil && m.history.deaths != nil }

// accepted checks a message from a publisher and returns it as queues hold it:
// itself, or a copy with its CC and BCC keys read and the BCC header removed.
func (m *Message) accepted() (*Message, error) {
	if m.plain() {
		return m, nil
	}
	if err := m.check(); err != nil {
		return nil, err
	}
	_, hasCC := m.Headers["CC"]
	_, hasBCC := m.Headers["BCC"]
	if !hasCC && !hasBCC && m.history == nil {
		return m, nil
	}
	cc, err := headerKeys(m.Headers, "CC")
	if err != nil {
		return nil, err
	}
	bcc, err := headerKeys(m.Headers, "BCC")
	if err != nil {
		return nil, err
	}
	held := *m
	held.history = &history{keys: append(cc, bcc...), ccKeys: len(cc)}
	if hasBCC {
		held.Headers = maps.Clone(m.Headers)
		delete(held.Headers, "BCC")
	}
	return &held, nil
}

func (m *Message) check() error {
	if m == nil {
		return invalid("the message is nil")
	}
	if len(m.Body) > MaxBodyBytes {
		return invalid("the body has %d bytes; the limit is %d", len(m.Body), MaxBodyBytes)
	}
	if _, ok := m.ttl(); !ok && m.Expiration != "" {
		return invalid("expiration %.40q is not a whole number of milliseconds from 0 to %d", m.Expiration, MaxTTL.Milliseconds())
	}
	return checkName("routing key", m.RoutingKey)
}

// ttl reads Expiration, and reports whether it is set and valid.
func (m *Message) ttl() (time.Duration, bool) {
	var ttl time.Duration
	for _, c := range []byte(m.Expiration) {
		if c < '0' || c > '9' || ttl > MaxTTL {
			return 0, false
		}
		ttl = 10*ttl + time.Duration(c-'0')*time.Millisecond
	}
	return ttl, m.Expiration != "" && ttl <= MaxTTL
}

// lifetime returns the lower of a queue's TTL and m's own.
func (m *Message) lifetime(queueTTL time.Duration) time.Duration {
	if own, ok := m.ttl(); ok {
		return min(queueTTL, own)
	}
	return queueTTL
}

// headerKeys returns the strings in an array header.
func headerKeys(headers Table, name string) ([]string, error) {
	value, present := headers[name]
	elements, isArray := value.([]any)
	if present && !isArray {
		return nil, invalid("header %s must be an array, not %s", name, describe(value))
	}
	keys := slices.Grow([]string(nil), len(elements))
	for _, element := range elements {
		if key, ok := asText(element); ok {
			keys = append(keys, key)
		}
	}
	return keys, nil
}
