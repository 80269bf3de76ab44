package core

// This file decides which ready entry comes next.

// A level holds the ready entries of one priority.
type level struct {
	ready    ring      // oldest first
	returned entryHeap // requeued; they go before those in ready
}

func (l *level) empty() bool { return l.ready.len+len(l.returned) == 0 }

// level returns the entries of a priority, which must be in use or 0.
func (q *queue) level(priority uint8) *level {
	if priority == 0 {
		return &q.normal
	}
	return &q.higher[priority-1]
}

// priorityOf returns m's priority in q.
func (q *queue) priorityOf(m *Message) uint8 {
	if q.quorum && m.Priority >= quorumHighPriority {
		return 1
	}
	return min(m.Priority, q.limits.MaxPriority)
}

// push makes e ready. A returned entry goes before those of its priority that were never dispatched.
func (q *queue) push(e entry, priority uint8, returned bool) {
	if missing := int(priority) - len(q.higher); missing > 0 {
		q.higher = append(q.higher, make([]level, missing)...)
	}
	if l := q.level(priority); returned {
		l.returned.push(e)
	} else {
		l.ready.push(e)
	}
	q.top = max(q.top, priority)
	q.depth++
	q.noteReady(e)
}

// headLevel returns the level of the entry that is next.
func (q *queue) headLevel() *level {
	if q.top == 0 || q.quorum && q.normalGoesFirst() {
		return &q.normal
	}
	return &q.higher[q.top-1]
}

// head returns the entry that is next, of which there must be one.
func (q *queue) head() *entry {
	l := q.headLevel()
	if len(l.returned) > 0 {
		return &l.returned[0]
	}
	return l.ready.at(0)
}

// pop removes the head.
func (q *queue) pop() (e entry) {
	if l := q.headLevel(); len(l.returned) > 0 {
		e = l.returned.pop()
	} else {
		e = *l.ready.at(0)
		l.ready.drop(1)
		q.taken++
	}
	for q.top > 0 && q.higher[q.top-1].empty() {
		q.top--
	}
	q.depth--
	if q.limits.MaxBytes >= 0 {
		q.bytes -= int64(len(e.Message.Body))
	}
	return e
}

// readyBytes adds up the bodies of the ready entries.
func (q *queue) readyBytes() (sum int64) {
	for priority := range int(q.top) + 1 {
		l := q.level(uint8(priority))
		for i := range l.ready.len {
			sum += int64(len(l.ready.at(i).Message.Body))
		}
		for _, e := range l.returned {
			sum += int64(len(e.Message.Body))
		}
	}
	return sum
}
