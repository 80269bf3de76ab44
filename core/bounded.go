package core

import (
	"math"
	"math/bits"
	"time"
)

// This file holds the paths that handle one entry at a time: those of a queue that is more
// than first in, first out, and those of entries that are requeued or can expire.

// never is the deadline of what does not expire.
const never = time.Duration(math.MaxInt64)

// A ttlPeriod is the queue's TTL for the entries from one ordinal on.
type ttlPeriod struct {
	from ordinal
	ttl  time.Duration
}

func (q *queue) applyPolicy(policies policySet) {
	// The declaration and the policies are valid each, and so is the result of merging them.
	limits, _ := policies.resolveQueue(q.declared).Limits()
	q.limits, q.source = limits, &dropOrigin{q.declared.Name, limits}
	q.bounded = limits.HasTTL || limits.Bounded()
	q.singly = q.bounded || q.quorum || limits.MaxPriority > 0

	ttl := never
	if q.limits.HasTTL {
		ttl = q.limits.TTL
	}
	if q.depth+q.unacked == 0 {
		q.ttl, q.earlierTTLs = ttlPeriod{0, ttl}, nil
	} else if q.ttl.ttl != ttl {
		q.ttl, q.earlierTTLs = ttlPeriod{q.last + ordinalStep, ttl}, append(q.earlierTTLs, q.ttl)
	}

	q.bytes = 0
	if q.limits.MaxBytes >= 0 {
		q.bytes = q.readyBytes()
	}
	q.trim()
	q.dispatch()
}

func (q *queue) enqueueSingly(chunk []Publishing, mask, expiring uint64) (nacked uint64) {
	if q.limits.HasTTL {
		expiring = mask
	}
	var now time.Duration
	if q.expiring || mask&expiring != 0 {
		now = q.broker.now()
		q.last = max(q.last, max(ordinalAt(now), ordinalStep)-ordinalStep)
		if q.expiry.overdue(now) {
			q.expire(now)
		}
	}
	for ; mask != 0; mask &= mask - 1 {
		bit := mask & -mask
		q.last += ordinalStep
		e := entry{chunk[bits.TrailingZeros64(mask)], q.last}
		if expiring&bit != 0 {
			e.ordinal |= expirable
		}
		if q.quorum && e.Message.history != nil && e.Message.history.rejectedByQuorum {
			e.ordinal |= redelivered
		}
		if q.bounded && q.refuses(e.Message) {
			nacked |= bit
			q.drop(e, MaxLen, q.limits.Overflow == RejectPublishDLX)
		} else if c := q.nextConsumer(); c != nil {
			q.taken++
			c.give(e)
		} else {
			q.push(e, q.priorityOf(e.Message), false)
			if trimmed := q.trim(); trimmed || q.depth == 1 || q.top > 0 { // the head may be new
				q.expire(now)
				q.watchHead()
			}
		}
	}
	return nacked
}

func (q *queue) dispatchSingly() {
	var now time.Duration
	if q.expiring {
		now = q.broker.now()
	}
	for q.expire(now); q.depth > 0; q.expire(now) {
		c := q.nextConsumer()
		if c == nil {
			break
		}
		c.give(q.pop())
	}
	q.watchHead()
}

// noteReady accounts for an entry that has become ready.
func (q *queue) noteReady(e entry) {
	if q.limits.MaxBytes >= 0 {
		q.bytes += int64(len(e.Message.Body))
	}
	if e.ordinal&expirable != 0 {
		q.expiring = true
	}
}

// refuses reports whether q is too full to take m.
func (q *queue) refuses(m *Message) bool {
	switch {
	case q.limits.Overflow == DropHead:
		return false
	case q.quorum:
		q.reviewRefusal()
		return q.refusing
	}
	return q.exceeds(1, len(m.Body))
}

// exceeds reports whether q would be over a limit with so much more.
func (q *queue) exceeds(messages, bytes int) bool {
	return q.limits.MaxLength >= 0 && int64(q.depth+messages) > q.limits.MaxLength ||
		q.limits.MaxBytes >= 0 && q.bytes+int64(bytes) > q.limits.MaxBytes
}

// trim enforces the length limits on a queue that has grown, and reports whether that dropped its head.
func (q *queue) trim() (trimmed bool) {
	if q.limits.Overflow != DropHead {
		q.reviewRefusal()
		return false
	}
	for q.exceeds(0, 0) {
		q.drop(q.pop(), MaxLen, true)
		trimmed = true
	}
	return trimmed
}

// expire drops the head for as long as its time is up. An expired entry behind a live one stays.
func (q *queue) expire(now time.Duration) {
	for q.expiring && q.depth > 0 && q.deadline(q.head()) <= now {
		q.drop(q.pop(), Expired, true)
	}
}

// watchHead sets the alarm for the head's deadline.
func (q *queue) watchHead() {
	if q.depth == 0 {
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
	if e.ordinal&expirable == 0 {
		return never
	}
	arrived := e.ordinal
	if requeues := e.requeues(); requeues.count > 0 {
		arrived = requeues.arrived
	}
	ttl := e.Message.lifetime(q.ttlAt(arrived))
	if ttl == 0 {
		return 0 // the ordinal may lie a little after the clock
	}
	return arrived.time() + ttl
}

// ttlAt returns the TTL that q had when the entry with this ordinal arrived.
func (q *queue) ttlAt(arrived ordinal) time.Duration {
	period := q.ttl
	for i := len(q.earlierTTLs) - 1; arrived < period.from; i-- {
		period = q.earlierTTLs[i]
	}
	return period.ttl
}
