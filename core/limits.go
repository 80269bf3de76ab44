package core

import (
	"math"
	"time"
)

// The queue arguments that the broker acts on or checks.
const (
	argTTL                = "x-message-ttl"
	argMaxLength          = "x-max-length"
	argMaxBytes           = "x-max-length-bytes"
	argOverflow           = "x-overflow"
	argDeadLetterExchange = "x-dead-letter-exchange"
	argDeadLetterKey      = "x-dead-letter-routing-key"
	argQueueType          = "x-queue-type"
	argExpires            = "x-expires"
	argMaxPriority        = "x-max-priority"
	argDeliveryLimit      = "x-delivery-limit"
	argSingleActive       = "x-single-active-consumer"
)

// The queue types. All behave as classic queues here; policies tell them apart.
const (
	classic = "classic"
	quorum  = "quorum"
	stream  = "stream"
)

// An Overflow is what a queue does when it is full.
type Overflow string

// The overflow modes.
const (
	DropHead         Overflow = "drop-head"          // drops or dead-letters the oldest message
	RejectPublish    Overflow = "reject-publish"     // nacks the new message
	RejectPublishDLX Overflow = "reject-publish-dlx" // nacks and dead-letters the new message
)

// Limits say when messages leave a queue unconsumed, and where they go.
type Limits struct {
	TTL    time.Duration
	HasTTL bool

	MaxLength, MaxBytes int64 // of the ready messages and their bodies; -1 for none
	Overflow            Overflow

	DeadLetterExchange    string
	HasDeadLetterExchange bool
	DeadLetterKey         string
	HasDeadLetterKey      bool
}

// Lifetime returns how long m can wait under these limits before it expires, if it does.
func (l Limits) Lifetime(m *Message) (ttl time.Duration, expires bool) {
	ttl = never
	if l.HasTTL {
		ttl = l.TTL
	}
	ttl = m.lifetime(ttl)
	return ttl, ttl != never
}

// Limits reads q's arguments. To take policies into account, see [Topology.Resolved].
func (q Queue) Limits() (Limits, error) {
	arguments := argumentReader{kind: "queue", name: q.Name, table: q.Arguments}
	l := arguments.limits()
	if l.HasDeadLetterKey && !l.HasDeadLetterExchange {
		arguments.fail("%s needs %s", argDeadLetterKey, argDeadLetterExchange)
	}
	return l, arguments.err
}

func (q Queue) queueType() string {
	if name, ok := asText(q.Arguments[argQueueType]); ok {
		return name
	}
	return classic
}

func (r *argumentReader) limits() Limits {
	l := Limits{
		MaxLength: r.integer(argMaxLength, 0, math.MaxInt64),
		MaxBytes:  r.integer(argMaxBytes, 0, math.MaxInt64),
		Overflow:  Overflow(r.choice(argOverflow, string(DropHead), string(RejectPublish), string(RejectPublishDLX))),
	}
	if ms := r.integer(argTTL, 0, MaxTTL.Milliseconds()); ms >= 0 {
		l.TTL, l.HasTTL = time.Duration(ms)*time.Millisecond, true
	}
	l.DeadLetterExchange, l.HasDeadLetterExchange = r.text(argDeadLetterExchange)
	l.DeadLetterKey, l.HasDeadLetterKey = r.text(argDeadLetterKey)
	return l
}
