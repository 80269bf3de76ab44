package core

import (
	"math/bits"
	"sync/atomic"
)

// A queue is a declared Queue. Its shard's lock guards it and its consumers.
// Whenever that lock is free, either no message is ready or no consumer has room.
type queue struct {
	// What each delivery touches comes first, in 64 bytes.
	shard      *shard
	turn, tail *Consumer // the next and the last in the rotation
	last       ordinal   // of the newest entry, without flags
	depth      int       // the ready entries of all levels; 0 in a stream
	unacked    int

	firstConsumer atomic.Pointer[Consumer] // for warmQueues, which holds no lock

	quorum, stream bool
	singly         bool  // always handles one entry at a time: it is bounded, a quorum queue, or has priorities
	bounded        bool  // has a TTL or a length limit
	expiring       bool  // may have ready entries that can expire
	refusing       bool  // see reviewRefusal
	stopped        bool  // deleted, or the broker is closed
	top            uint8 // the highest priority that has ready entries, or 0

	normal level // priority 0
	taken  int64 // how many entries have left the rings; kept only by a quorum queue and a stream
	limits Limits
	ttl    ttlPeriod // the current one
	expiry earliestAlarm
	source *dropOrigin
	broker *Broker

	higher      []level // from priority 1 on, as far as any has been used
	bytes       int64   // of the ready bodies, kept only under a limit on them
	earlierTTLs []ttlPeriod

	consumers []*Consumer // in order of subscription
	node      *node
	declared  Queue
}

func (b *Broker) addQueue(declared Queue) {
	q := &queue{broker: b, declared: declared, quorum: declared.Type() == Quorum, stream: declared.Type() == Stream}
	q.expiry.ring = q.onAlarm
	entry := &named[node]{name: declared.Name, value: node{name: declared.Name, queue: q}}
	q.node = &entry.value
	b.nodes.add(q.node)
	q.node.shard = q.node.id % uint32(len(b.shards))
	q.shard = &b.shards[q.node.shard]
	q.applyPolicy(b.policies)
	b.queues.insert(entry)
}

// enqueue takes the publishings of chunk that mask selects, and returns the mask of
// those it refuses. The ones in expiring have a TTL of their own.
func (q *queue) enqueue(chunk []Publishing, mask, expiring uint64) (nacked uint64) {
	if q.stopped {
		return 0
	}
	if q.singly || mask&expiring != 0 && !q.stream {
		return q.enqueueSingly(chunk, mask, expiring)
	}
	for mask != 0 {
		c := q.nextConsumer()
		if c == nil {
			q.enqueueReady(chunk, mask)
			break
		}
		if c.next != c || mask&(mask-1) == 0 {
			q.last += ordinalStep
			c.give(entry{chunk[bits.TrailingZeros64(mask)], q.last})
			mask &= mask - 1
			continue
		}
		n := min(c.room, bits.OnesCount64(mask))
		first, second := c.held.extend(n)
		mask = q.fill(second, chunk, q.fill(first, chunk, mask))
		c.took(n)
	}
	return 0
}

// enqueueReady puts the publishings that mask selects behind the ready ones of normal priority.
func (q *queue) enqueueReady(chunk []Publishing, mask uint64) {
	n := bits.OnesCount64(mask)
	first, second := q.normal.ready.extend(n)
	q.fill(second, chunk, q.fill(first, chunk, mask))
	if q.stream {
		q.dispatchStream()
	} else {
		q.depth += n
	}
}

// fill makes entries of the first publishings that mask selects, and returns the rest of it.
func (q *queue) fill(entries []entry, chunk []Publishing, mask uint64) uint64 {
	last := q.last
	for i := range entries {
		last += ordinalStep
		e, p := &entries[i], &chunk[bits.TrailingZeros64(mask)]
		e.Message, e.ID, e.ordinal = p.Message, p.ID, last
		mask &= mask - 1
	}
	q.last = last
	return mask
}

// dispatch deals ready messages, round robin, to the consumers that have room.
func (q *queue) dispatch() {
	if q.singly || q.expiring || len(q.normal.returned) > 0 {
		q.dispatchSingly()
		return
	}
	ready, dealt := &q.normal.ready, 0
	for dealt < q.depth {
		c := q.nextConsumer()
		if c == nil {
			break
		}
		n := 1
		if c.next == c {
			n = min(c.room, q.depth-dealt)
		}
		if n == 1 {
			c.held.push(*ready.at(dealt))
		} else {
			c.held.pushFrom(ready, dealt, n)
		}
		c.took(n)
		dealt += n
	}
	if dealt > 0 {
		ready.drop(dealt)
		q.depth -= dealt
	}
}

// backlog returns the count of ready messages as users see it.
func (q *queue) backlog() int {
	if q.stream {
		return q.lag()
	}
	return q.depth
}

// takeBack deals with a dispatched entry that has been settled.
func (q *queue) takeBack(e entry, f settlement) {
	switch {
	case f == acked || q.stream || q.stopped:
	case f == rejected:
		q.drop(e, Rejected, true)
	case q.quorum:
		q.requeueCounted(e, f)
	default:
		e.ordinal |= redelivered
		q.push(e, q.priorityOf(e.Message), true)
	}
}

func (q *queue) purge() {
	q.normal, q.higher, q.top, q.expiring = level{}, nil, 0, false
	q.depth, q.bytes, q.taken = 0, 0, 0
}

// stop empties q for good, and ends its consumers with the given error.
func (q *queue) stop(reason error) {
	q.stopped, q.turn, q.tail = true, nil, nil
	q.purge()
	q.expiry.stop()
	for _, c := range q.consumers {
		c.end(reason)
	}
	q.setConsumers(nil)
}
