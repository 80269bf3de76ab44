package core

import (
	"cmp"
	"slices"
)

// This file decides which consumer comes next. Those that take turns form a circular list,
// the rotation. A full consumer leaves it, and joins its end once it has room again. On a
// classic queue it leaves only when its turn comes; on a quorum queue, as soon as it is full.

// subscribe adds c to q's consumers.
func (q *queue) subscribe(c *Consumer) {
	q.setConsumers(append(q.consumers, c))
	c.active = !q.limits.SingleActive || len(q.consumers) == 1
	c.refill()
}

// unsubscribe removes c, and names the successor of a single active consumer: the one that
// has waited longest, which on a quorum queue must also have the greatest prefetch.
func (q *queue) unsubscribe(c *Consumer) {
	if q.stream {
		q.trimStream() // while c still counts, in case it is the last
	}
	q.leave(c)
	i := slices.Index(q.consumers, c)
	q.setConsumers(slices.Delete(q.consumers, i, i+1))
	if !q.limits.SingleActive || !c.active || len(q.consumers) == 0 {
		return
	}
	successor := q.consumers[0]
	if q.quorum {
		successor = slices.MaxFunc(q.consumers, func(a, b *Consumer) int { return cmp.Compare(a.room, b.room) })
	}
	successor.active = true
	q.join(successor)
}

func (q *queue) setConsumers(consumers []*Consumer) {
	var first *Consumer
	if q.consumers = consumers; len(consumers) > 0 {
		first = consumers[0]
	}
	q.firstConsumer.Store(first)
}

// nextConsumer gives the turn to the next consumer that has room, if there is one. The caller must then give it an entry.
func (q *queue) nextConsumer() *Consumer {
	for c := q.turn; c != nil; c = q.turn {
		if c.room == 0 || c.room == 1 && q.quorum {
			q.leaveAfter(q.tail)
		} else {
			q.turn, q.tail = c.next, c
		}
		if c.room > 0 {
			return c
		}
	}
	return nil
}

// join puts c at the end of the rotation.
func (q *queue) join(c *Consumer) {
	if q.turn == nil {
		q.turn = c
	} else {
		q.tail.next = c
	}
	q.tail, c.next = c, q.turn
}

// leave takes c out of the rotation, if it is in it.
func (q *queue) leave(c *Consumer) {
	if c.next == nil {
		return
	}
	previous := q.tail
	for previous.next != c {
		previous = previous.next
	}
	q.leaveAfter(previous)
}

// leaveAfter takes the consumer that follows previous out of the rotation.
func (q *queue) leaveAfter(previous *Consumer) {
	c := previous.next
	previous.next = c.next
	switch c {
	case previous:
		q.turn, q.tail = nil, nil
	case q.turn:
		q.turn = c.next
	case q.tail:
		q.tail = previous
	}
	c.next = nil
}
