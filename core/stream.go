package core

import (
	"math"
	"strconv"
	"time"
)

// A stream keeps its log in the ring of ready entries, which reading leaves as it is. An
// offset counts the entries that came before, those trimmed off included. The consumers
// take no turns, so the rotation stays empty.

// A Retention says when RabbitMQ drops the oldest segment of a stream, read or not. The broker here drops nothing.
type Retention struct {
	Bytes   int64         // -1 for none
	Age     time.Duration // 0 for none
	Segment int64         // in bytes
}

// Retention reads the arguments of a stream.
func (q Queue) Retention() Retention {
	const defaultSegment, day = 500_000_000, 24 * time.Hour
	arguments := argumentReader{table: q.Arguments}
	r := Retention{Bytes: arguments.count(argMaxBytes, math.MaxInt64), Segment: defaultSegment}
	if size := arguments.count("x-stream-max-segment-size-bytes", math.MaxInt64); size >= 0 {
		r.Segment = size
	}
	if text, ok := asText(arguments.value("x-max-age", age)); ok {
		units := map[byte]time.Duration{'Y': 365 * day, 'M': 30 * day, 'D': day, 'h': time.Hour, 'm': time.Minute, 's': time.Second}
		unit := units[text[len(text)-1]]
		count, _ := strconv.ParseInt(text[:len(text)-1], 10, 64) // the most there is, if out of range
		r.Age = min(time.Duration(count), never/unit) * unit
	}
	return r
}

// Overtakes reports whether a consumer that is so far behind can miss messages. The segment that is being written always stays.
func (r Retention) Overtakes(bytes int64, age time.Duration) bool {
	return bytes > r.Segment && (r.Bytes >= 0 && bytes > r.Bytes-r.Segment || r.Age > 0 && age > r.Age)
}

// checkConsumer returns the error for options that do not suit q's type.
func (q *queue) checkConsumer(options ConsumeOptions) error {
	switch {
	case !q.stream && options.FromFirst:
		return invalid("queue %q is not a stream, so a consumer cannot choose where to start", q.node.name)
	case q.stream && options.Prefetch == 0:
		return invalid("a consumer of the stream %q needs a prefetch above 0", q.node.name)
	case q.stream && options.AutoAck:
		return refuse(NotImplemented, "a consumer of the stream %q cannot use auto-ack", q.node.name)
	}
	return nil
}

// endOffset returns the offset of the next entry to arrive.
func (q *queue) endOffset() int64 { return q.taken + int64(q.normal.ready.len) }

// lag returns how many entries the slowest consumer has yet to be sent. With no consumer, that is the whole log.
func (q *queue) lag() int {
	if len(q.consumers) == 0 {
		return q.normal.ready.len
	}
	slowest := q.endOffset()
	for _, c := range q.consumers {
		slowest = min(slowest, c.offset)
	}
	return int(q.endOffset() - slowest)
}

// dispatchStream sends each consumer what it has room for.
func (q *queue) dispatchStream() {
	for _, c := range q.consumers {
		c.catchUp()
	}
	q.trimStream()
}

// trimStream drops what every consumer has been sent, if the broker's options say so.
func (q *queue) trimStream() {
	if !q.broker.options.TrimStreams {
		return
	}
	if sent := q.normal.ready.len - q.lag(); sent > 0 {
		q.normal.ready.drop(sent)
		q.taken += int64(sent)
	}
}

// catchUp sends c as much of its stream as it has room for.
func (c *Consumer) catchUp() {
	q := c.queue
	if n := min(c.room, int(q.endOffset()-c.offset)); n > 0 {
		c.held.pushFrom(&q.normal.ready, int(c.offset-q.taken), n)
		c.offset += int64(n)
		c.took(n)
	}
}
