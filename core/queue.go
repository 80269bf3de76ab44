package core

import (
	"math/bits"
	"sync"
)

// A queue is a declared Queue. Its shard's lock guards it and its consumers.
// Whenever that lock is free, either no message is ready or no consumer has room.
type queue struct {
	shard *shard

	ready    ring      // never dispatched, oldest first
	returned entryHeap // requeued; all are older than those in ready
	last     ordinal     // of the newest entry, without flags
	unacked  int
	// turn is the consumer that is next in the rotation, a circular list. A full one
	// leaves when its turn comes, and joins the end once it has room again.
	turn *Consumer

	bounded  bool // has a TTL or a length limit
	expiring bool // may have ready entries that are mortal
	stopped  bool // deleted, or the broker is closed

	limits Limits
	bytes  int64 // of the ready bodies, kept only under a limit on them
	ttls   []ttlPeriod
	expiry earliestAlarm

	dropped   []dropped  // waiting to be moved on
	forwardMu sync.Mutex // keeps them in order as they are; taken before any shard's lock
	spare     []dropped  // guarded by forwardMu

	consumers map[*Consumer]struct{}
	broker    *Broker
	node      *node
	declared  Queue
	_         [88]byte // makes the size a multiple of cacheLine
}

func (b *Broker) addQueue(declared Queue) {
	q := &queue{broker: b, declared: declared, consumers: map[*Consumer]struct{}{}}
	q.expiry.ring = q.onAlarm
	entry := &named[node]{name: declared.Name, value: node{name: declared.Name, queue: q}}
	q.node = &entry.value
	b.nodes.add(q.node)
	q.node.shard = q.node.id % uint32(len(b.shards))
	q.shard = &b.shards[q.node.shard]
	q.applyPolicy(b.policies)
	b.queues.insert(entry)
}

func (q *queue) depth() int { return q.ready.len + len(q.returned) }

// enqueue takes the publishings of chunk that mask selects, and returns the mask of
// those it refuses. The ones in expiring have a TTL of their own.
func (q *queue) enqueue(chunk []Publishing, mask, expiring uint64) (nacked uint64) {
	if q.stopped {
		return 0
	}
	if q.bounded || mask&expiring != 0 {
		return q.enqueueBounded(chunk, mask, expiring)
	}
	n := bits.OnesCount64(mask)
	into := &q.ready
	if c := q.turn; c != nil && c.next == c && c.room >= n {
		into = &c.held
		c.took(n)
	}
	first, second := into.extend(n)
	mask = q.fill(first, chunk, mask)
	q.fill(second, chunk, mask)
	if q.turn != nil && q.ready.len > 0 {
		q.dispatch()
	}
	return 0
}

// fill makes entries of the first publishings that mask selects, and returns the rest of it.
func (q *queue) fill(entries []entry, chunk []Publishing, mask uint64) uint64 {
	last := q.last
	for i := range entries {
		last += tick
		e, p := &entries[i], &chunk[bits.TrailingZeros64(mask)]
		e.Message, e.ID, e.ordinal = p.Message, p.ID, last
		mask &= mask - 1
	}
	q.last = last
	return mask
}

// dispatch deals ready messages, round robin, to the consumers that have room.
func (q *queue) dispatch() {
	if q.bounded || q.expiring || len(q.returned) > 0 {
		q.dispatchSingly()
		return
	}
	dealt := 0
	for dealt < q.ready.len {
		c := q.nextConsumer()
		if c == nil {
			break
		}
		n := 1
		if c.next == c {
			n = min(c.room, q.ready.len-dealt)
		}
		if n == 1 {
			c.held.push(*q.ready.at(dealt))
		} else {
			first, second := q.ready.span(dealt, n)
			c.held.pushAll(first)
			c.held.pushAll(second)
		}
		c.took(n)
		dealt += n
	}
	if dealt > 0 {
		q.ready.drop(dealt)
	}
}

// nextConsumer gives the turn to the next consumer that has room, if there is one.
func (q *queue) nextConsumer() *Consumer {
	for c := q.turn; c != nil; c = q.turn {
		if c.room > 0 {
			q.turn = c.next
			return c
		}
		q.leave(c)
	}
	return nil
}

// join puts c at the end of the rotation.
func (q *queue) join(c *Consumer) {
	if q.turn == nil {
		q.turn, c.previous, c.next = c, c, c
		return
	}
	c.previous, c.next = q.turn.previous, q.turn
	c.previous.next, c.next.previous = c, c
}

// leave takes c out of the rotation.
func (q *queue) leave(c *Consumer) {
	switch {
	case c.next == c:
		q.turn = nil
	case q.turn == c:
		q.turn = c.next
	}
	c.previous.next, c.next.previous = c.next, c.previous
	c.previous, c.next = nil, nil
}

// requeue puts a dispatched entry back in its place.
func (q *queue) requeue(e entry) {
	if !q.stopped {
		e.ordinal |= redelivered
		q.returned.push(e)
		q.noteReady(e)
	}
}

func (q *queue) purge() {
	q.ready, q.returned, q.bytes, q.expiring = ring{}, nil, 0, false
}

// stop empties q for good, and ends its consumers with the given error.
func (q *queue) stop(reason error) {
	q.stopped = true
	q.purge()
	q.expiry.stop()
	for c := range q.consumers {
		c.end(reason)
	}
}
