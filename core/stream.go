package core

// A stream keeps its log in the ring of ready entries, which reading leaves as it is. An
// offset counts the entries that came before, those trimmed off included. The consumers
// take no turns, so the rotation stays empty.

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
