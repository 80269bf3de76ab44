package audit

import (
	"slices"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/target"
)

// An awaited entry stands for the copies with one copyID that a queue should have.
type awaited struct {
	copyState
	copies int32
}

// A copyState is what the ledger carries along with a copy.
type copyState struct {
	letter *core.Message // the copy as its queue holds it; nil if that is as published
	// requeues counts the failed attempts that were requeued in the queue requeuedIn.
	requeues, requeuedIn int32
}

// await notes that one more copy is due in a book. The caller holds the book's lock, as for take.
func (l *Ledger) await(b *book, id copyID, s copyState) {
	if b.awaited == nil {
		b.awaited = map[copyID]awaited{}
	}
	b.awaited[id] = awaited{s, b.awaited[id].copies + 1}
	l.awaited.Add(1)
}

// take removes an entry, if there is one.
func (l *Ledger) take(b *book, id copyID) (s copyState, found bool) {
	entry, found := b.awaited[id]
	if !found {
		return s, false
	}
	if entry.copies--; entry.copies == 0 {
		delete(b.awaited, id)
	} else {
		b.awaited[id] = entry
	}
	l.awaited.Add(-1)
	return entry.copyState, true
}

// Died records a copy that left a queue unconsumed. A rejection is the consumer's to report.
func (l *Ledger) Died(deaths []target.Death, stamp target.Stamp) {
	l.recordDeath(newHistory(deaths), stamp)
}

// Refused records a copy that a full queue turned away without dead-lettering it.
func (l *Ledger) Refused(queue int, via target.Via, stamp target.Stamp) {
	b := &l.books[queue][0]
	if _, found := l.remove(b, l.histories.get(via), stamp); found {
		b.mu.Lock()
		b.dropped++
		b.mu.Unlock()
		l.window.Add(stamp, -1, l.plan.Queues[queue].Holding)
	}
}

// recordDeath records the latest death of a history, unless a consumer reports it. It returns whether that death was new to the ledger.
func (l *Ledger) recordDeath(h deathHistory, stamp target.Stamp) bool {
	if !h.unreported() {
		return false
	}
	death, before := h.deaths[0], h.earlier()
	b := &l.books[death.Queue][0]
	s, found := l.remove(b, before, stamp)
	if found {
		l.awaitDeadLetter(b, death.Reason, before, stamp, s)
		l.window.Add(stamp, -1, l.plan.Queues[death.Queue].Holding)
	}
	return found
}

// remove takes a copy that has died off its book, after recording the deaths that brought it there.
// found is false if the copy is settled already: a death may be reported twice, or follow a requeue by an outage.
func (l *Ledger) remove(b *book, h deathHistory, stamp target.Stamp) (s copyState, found bool) {
	if l.closed.Load() {
		return s, false
	}
	if !l.wasSent(stamp) {
		l.misrouted.Add(1)
		return s, false
	}
	for again := true; again; again = !found && l.recordDeath(h, stamp) {
		b.mu.Lock()
		if s, found = l.take(b, copyID{stamp.ID, h.hash()}.requeued()); !found && h.hash() != 0 {
			s, found = l.take(b, copyID{stamp.ID, h.hash()})
		} else if !found {
			var source int
			if source, found = b.see(stamp); source < 0 {
				l.misrouted.Add(1)
			}
		}
		if found {
			b.shed++
		}
		b.mu.Unlock()
	}
	return s, found
}

// awaitDeadLetter awaits the dead letter of a copy that has left its book, in each queue that it reaches.
func (l *Ledger) awaitDeadLetter(from *book, reason core.Reason, h deathHistory, stamp target.Stamp, s copyState) {
	if s.letter == nil {
		s.letter = l.published(stamp)
	}
	var queues []int32
	s.letter, queues = l.plan.Leave(from.queue, reason, s.letter)
	for _, queue := range queues {
		l.window.Add(stamp, int64(len(l.books[queue])), l.plan.Queues[queue].Holding)
		for i := range l.books[queue] {
			b := &l.books[queue][i]
			b.mu.Lock()
			b.entered++
			l.await(b, copyID{stamp.ID, h.hashAfter(from.queue, reason)}, s)
			b.mu.Unlock()
		}
	}
	from.mu.Lock()
	defer from.mu.Unlock()
	if queues == nil {
		from.dropped++
	} else {
		from.deadLettered++
	}
}

// leadsTo reports whether a message's latest death can bring it to a queue.
func (l *Ledger) leadsTo(h deathHistory, stamp target.Stamp, queue int) bool {
	letter, queues := l.published(stamp), []int32(nil)
	for _, death := range slices.Backward(h.deaths) {
		if letter, queues = l.plan.Leave(death.Queue, death.Reason, letter); letter == nil {
			return false
		}
	}
	return slices.Contains(queues, int32(queue))
}

// awaitsRejection reports whether a copy has been rejected in a queue, and its dead letter is still due.
func (l *Ledger) awaitsRejection(queue int, h deathHistory, stamp target.Stamp) bool {
	return slices.ContainsFunc(l.plan.Queues[queue].Onward, func(onward int32) bool {
		b := &l.books[onward][0]
		b.mu.Lock()
		defer b.mu.Unlock()
		_, found := b.awaited[copyID{stamp.ID, h.hashAfter(queue, core.Rejected)}]
		return found
	})
}
