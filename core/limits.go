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

// A QueueType is a value of x-queue-type.
type QueueType string

// The queue types.
const (
	Classic QueueType = "classic"
	Quorum  QueueType = "quorum"
	Stream  QueueType = "stream"
)

// An Overflow is what a queue does when it is full.
type Overflow string

// The overflow modes.
const (
	DropHead         Overflow = "drop-head"          // drops or dead-letters the oldest message
	RejectPublish    Overflow = "reject-publish"     // nacks the new message
	RejectPublishDLX Overflow = "reject-publish-dlx" // nacks and dead-letters the new message
)

// Limits say how a queue hands out its messages, when they leave it unconsumed, and where they go then.
type Limits struct {
	Type         QueueType
	MaxPriority  uint8 // of a classic queue; 0 if it ignores priorities. A quorum queue always has two levels.
	SingleActive bool  // one consumer at a time gets messages
	// DeliveryLimit is how often a message may be requeued; the next return drops it. It is -1
	// for none, as on every queue that is not a quorum queue.
	DeliveryLimit int64

	TTL    time.Duration
	HasTTL bool

	MaxLength, MaxBytes int64    // of the ready messages and their bodies; -1 for none
	Overflow            Overflow // the mode in effect: a quorum queue takes RejectPublishDLX as DropHead

	DeadLetterExchange, DeadLetterKey       string
	HasDeadLetterExchange, HasDeadLetterKey bool
}

// Bounded reports whether the queue has a limit on its length or its bytes.
func (l Limits) Bounded() bool { return l.MaxLength >= 0 || l.MaxBytes >= 0 }

// Refuses reports whether the queue turns publishes away when it is full.
func (l Limits) Refuses() bool { return l.Bounded() && l.Overflow != DropHead }

// Lifetime returns how long m can wait under these limits before it expires, if it does.
// Nothing expires in a stream.
func (l Limits) Lifetime(m *Message) (ttl time.Duration, expires bool) {
	ttl = never
	if l.Type == Stream {
		return ttl, false
	}
	if l.HasTTL {
		ttl = l.TTL
	}
	ttl = m.lifetime(ttl)
	return ttl, ttl != never
}

// Prefetch returns the most deliveries that a consumer can hold unsettled if it asks for
// this prefetch, or 0 for no limit. A quorum queue gives 2,000 for 0. With autoAck there
// is no limit on any queue, as each delivery is settled when it is sent.
func (l Limits) Prefetch(asked int, autoAck bool) int {
	switch {
	case autoAck:
		return 0
	case asked == 0 && l.Type == Quorum:
		return quorumPrefetch
	}
	return asked
}

// Limits reads q's arguments. To take policies into account, see [Topology.Resolved].
func (q Queue) Limits() (Limits, error) {
	arguments := argumentReader{kind: "queue", name: q.Name, table: q.Arguments}
	l := arguments.limits()
	l.Type, l.DeliveryLimit = q.Type(), -1
	l.SingleActive = q.Arguments[argSingleActive] == true
	switch l.Type {
	case Classic:
		l.MaxPriority = uint8(max(0, arguments.count(argMaxPriority, math.MaxUint8)))
	case Quorum:
		l.DeliveryLimit = defaultDeliveryLimit // also for a value that is not an integer
		if limit, ok := asInteger(q.Arguments[argDeliveryLimit]); ok {
			l.DeliveryLimit = max(limit, -1)
		}
		if l.Overflow == RejectPublishDLX {
			l.Overflow = DropHead
		}
	case Stream: // its x-max-length-bytes is for retention, which drops whole files of old messages
		l = Limits{Type: Stream, DeliveryLimit: -1, MaxLength: -1, MaxBytes: -1, Overflow: DropHead}
	}
	if l.HasDeadLetterKey && !l.HasDeadLetterExchange {
		arguments.fail("%s needs %s", argDeadLetterKey, argDeadLetterExchange)
	}
	return l, arguments.err
}

// Type returns q's x-queue-type, or Classic if it has none.
func (q Queue) Type() QueueType {
	if name, ok := asText(q.Arguments[argQueueType]); ok {
		return QueueType(name)
	}
	return Classic
}

func (r *argumentReader) limits() Limits {
	l := Limits{
		MaxLength: r.count(argMaxLength, math.MaxInt64),
		MaxBytes:  r.count(argMaxBytes, math.MaxInt64),
		Overflow:  Overflow(r.choice(argOverflow, string(DropHead), string(RejectPublish), string(RejectPublishDLX))),
	}
	if ms := r.count(argTTL, MaxTTL.Milliseconds()); ms >= 0 {
		l.TTL, l.HasTTL = time.Duration(ms)*time.Millisecond, true
	}
	l.DeadLetterExchange, l.HasDeadLetterExchange = r.text(argDeadLetterExchange)
	l.DeadLetterKey, l.HasDeadLetterKey = r.text(argDeadLetterKey)
	return l
}
