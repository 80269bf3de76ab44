package core

import (
	"math"
	"math/bits"
	"time"
)

// This file holds the paths of a queue that has limits, or entries that are
// requeued or can expire. They handle one entry at a time.

// never is the deadline of what does not expire.
const never = time.Duration(math.MaxInt64)

// A ttlPeriod is the queue's TTL for the entries from one ordinal on.
type ttlPeriod struct {
	from ordinal
	ttl  time.Duration
}

func (q *queue) applyPolicy(policies policySet) {
	// The declaration and the policies are valid each, and so is their merger.
	q.limits, _ = policies.resolveQueue(q.declared).Limits()
	q.bounded = q.limits.HasTTL || q.limits.MaxLength >= 0 || q.limits.MaxBytes >= 0

	ttl := never
	if q.limits.HasTTL {
		ttl = q.limits.TTL
	}
	if q.depth()+q.unacked == 0 {
		q.ttls = nil
	}
	if q.ttlAt(q.last+tick) != ttl {
		q.ttls = append(q.ttls, ttlPeriod{q.last + tick, ttl})
	}

	q.bytes = 0
	if q.limits.MaxBytes >= 0 {
		for i := range q.ready.len {
			q.noteReady(*q.ready.at(i))
		}
		for _, e := range q.returned {
			q.noteReady(e)
		}
	}
	q.trim()
	q.dispatch()
}

func (q *queue) enqueueBounded(chunk []Publishing, mask, expiring uint64) (nacked uint64) {
	if q.limits.HasTTL {
		expiring = mask
	}
	var now time.Duration
	if q.expiring || mask&expiring != 0 {
		now = q.broker.now()
		q.last = max(q.last, max(ordinalAt(now), tick)-tick)
		q.expire(now)
	}
	for ; mask != 0; mask &= mask - 1 {
		bit := mask & -mask
		q.last += tick
		e := entry{chunk[bits.TrailingZeros64(mask)], q.last}
		if expiring&bit != 0 {
			e.ordinal |= mortal
		}
		if q.limits.Overflow != DropHead && q.exceeds(1, len(e.Message.Body)) {
			nacked |= bit
			q.drop(e, MaxLen, q.limits.Overflow == RejectPublishDLX)
		} else if c := q.nextConsumer(); c != nil {
			c.held.push(e)
			c.took(1)
		} else {
			q.ready.push(e)
			q.noteReady(e)
			if trimmed := q.trim(); trimmed || q.depth() == 1 {
				q.expire(now)
			}
		}
	}
	q.watchHead()
	return nacked
}

func (q *queue) dispatchSingly() {
	var now time.Duration
	if q.expiring {
		now = q.broker.now()
	}
	for q.expire(now); q.depth() > 0; q.expire(now) {
		c := q.nextConsumer()
		if c == nil {
			break
		}
		c.held.push(q.pop())
		c.took(1)
	}
	q.watchHead()
}

// noteReady accounts for an entry that has become ready.
func (q *queue) noteReady(e entry) {
	if q.limits.MaxBytes >= 0 {
		q.bytes += int64(len(e.Message.Body))
	}
	if e.ordinal&mortal != 0 {
		q.expiring = true
	}
}

// head returns the first ready entry, of which there must be one.
func (q *queue) head() *entry {
	if len(q.returned) > 0 {
		return &q.returned[0]
	}
	return q.ready.at(0)
}

func (q *queue) pop() entry {
	e := *q.head()
	if len(q.returned) > 0 {
		q.returned.pop()
	} else {
		q.ready.drop(1)
	}
	if q.limits.MaxBytes >= 0 {
		q.bytes -= int64(len(e.Message.Body))
	}
	return e
}

// exceeds reports whether q would be over a limit with so much more.
func (q *queue) exceeds(messages, bytes int) bool {
	return q.limits.MaxLength >= 0 && int64(q.depth()+messages) > q.limits.MaxLength ||
		q.limits.MaxBytes >= 0 && q.bytes+int64(bytes) > q.limits.MaxBytes
}

// trim drops from the head until q is within its limits, if that is its mode.
func (q *queue) trim() (trimmed bool) {
	for q.exceeds(0, 0) && q.limits.Overflow == DropHead {
		q.drop(q.pop(), MaxLen, true)
		trimmed = true
	}
	return trimmed
}

// expire drops the head for as long as its time is up. What is behind a head that
// lives on stays, expired or not.
func (q *queue) expire(now time.Duration) {
	for q.expiring && q.depth() > 0 && q.deadline(q.head()) <= now {
		q.drop(q.pop(), Expired, true)
	}
}

// watchHead sets the alarm for the head's deadline.
func (q *queue) watchHead() {
	if q.depth() == 0 {
		q.expiring = false
	} else if q.expiring {
		q.expiry.set(q.broker.options.Clock, q.deadline(q.head()))
	}
}

func (q *queue) onAlarm() {
	q.Lock()
	defer q.Unlock()
	q.expiry.rang()
	q.dispatch()
}

func (q *queue) deadline(e *entry) time.Duration {
	if e.ordinal&mortal == 0 {
		return never
	}
	ttl := e.Message.lifetime(q.ttlAt(e.ordinal))
	if ttl == 0 {
		return 0 // the ordinal may lie a little after the clock
	}
	return e.ordinal.time() + ttl
}

// ttlAt returns the TTL that q had when the entry with this ordinal arrived.
func (q *queue) ttlAt(s ordinal) time.Duration {
	for i := len(q.ttls) - 1; i >= 0; i-- {
		if s >= q.ttls[i].from {
			return q.ttls[i].ttl
		}
	}
	return never
}
