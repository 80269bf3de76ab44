package audit

import (
	"slices"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/target"
)

// A Reader audits what one consumer receives, and what it does with it. Order is judged for each
// consumer alone, since competing consumers see their messages in no order among them.
type Reader struct {
	book    *book
	cursors []cursor // for each of the book's sources
	ledger  *Ledger
	// Outside, if set, does the audit in place of the ledger.
	Outside Outside
}

// An Outside audits one consumer's messages where another process sent them, so that no plan says which are due.
// Its methods are a Reader's.
type Outside interface {
	Record(batch []target.Delivery) (n int, receipt Receipt)
	Requeue(d *target.Delivery, receipt Receipt, attempted bool)
	Reject(d *target.Delivery, receipt Receipt)
}

// A Receipt is what the ledger knows of a delivery. The zero value is that of a usual one.
type Receipt struct {
	copyState
	// Way tells the copies of one message in one queue apart.
	Way uint64
	// Failed is how many attempts at the copy have failed in this queue.
	Failed int32
	// Surplus says that the copy was not due: it is a fault, or an outage lost its outcome.
	// It has no place in the window, and its outcome must not be reported.
	Surplus bool
	// Rejected says that the lost outcome was a rejection, which the consumer must repeat.
	Rejected bool
}

// A cursor is where a consumer has got to in one producer's stream.
type cursor struct {
	next uint64 // one past the highest sequence received
	sent uint64 // what the producer had sent when last asked
	// The period of the stream that next is in, and the lane's place in it.
	periodStart, periodRank uint64
	place                   int
}

// Reader returns the auditor for a new consumer, the nth of its queue.
func (l *Ledger) Reader(queue, n int) Reader {
	b := &l.books[queue][n%len(l.books[queue])]
	return Reader{ledger: l, book: b, cursors: make([]cursor, len(b.sources))}
}

// Record audits the first deliveries of a batch, and returns how many: either one, or a run of usual ones.
// Each counts as consumed, unless it is then rejected or requeued.
func (r *Reader) Record(batch []target.Delivery) (n int, receipt Receipt) {
	r.book.mu.Lock()
	n = r.recordUsual(batch)
	r.book.delivered += int64(n)
	r.book.mu.Unlock()
	if n > 0 {
		return n, Receipt{}
	}
	if r.Outside != nil {
		return r.Outside.Record(batch)
	}
	return 1, r.recordAny(&batch[0])
}

// recordUsual takes the leading deliveries that are plainly right: routed
// straight here, in order and new. It returns how many there were.
func (r *Reader) recordUsual(batch []target.Delivery) int {
	for i := 0; i < len(batch); {
		producer := batch[i].Stamp.Producer()
		source := r.book.sourceOf(producer)
		if source < 0 {
			return i
		}
		c, seen, lane := &r.cursors[source], &r.book.sources[source].seen, r.book.sources[source].lane
		next, all := c.next, lane.All
		for ; i < len(batch) && batch[i].Stamp.Producer() == producer; i++ {
			d := &batch[i]
			sequence := d.Stamp.Sequence()
			if sequence >= c.sent {
				sender := &r.ledger.producers[producer]
				c.sent, next = sender.next.Load(), max(next, sender.First)
			}
			usual := sequence >= next && sequence < c.sent && d.Via == target.Direct && !d.Redelivered
			rank := sequence
			if usual && !all {
				rank, usual = c.rank(lane.Places, lane.Period, sequence)
			}
			if usual {
				// This is seen.add, with its common case inlined.
				if word, bit := rank/64-seen.base, uint64(1)<<(rank%64); word < uint64(len(seen.words)) {
					usual = seen.words[word]&bit == 0
					seen.words[word] |= bit
				} else {
					usual = seen.add(rank)
				}
			}
			if !usual {
				c.next = next
				return i
			}
			next = sequence + 1
		}
		c.next = next
	}
	return len(batch)
}

// rank is Lane.Rank for a sequence at or past the cursor, which is usually a step
// or two on. It leaves the cursor where it was if the lane lacks the sequence.
func (c *cursor) rank(places []uint32, period, sequence uint64) (rank uint64, takes bool) {
	if sequence-c.periodStart >= period {
		periods := sequence / period
		c.periodStart, c.periodRank, c.place = periods*period, periods*uint64(len(places)), 0
	}
	wanted := uint32(sequence - c.periodStart)
	for i, near := c.place, min(c.place+8, len(places)); i < near; i++ {
		if places[i] == wanted {
			c.place = i + 1
			return c.periodRank + uint64(i), true
		}
	}
	i, found := slices.BinarySearch(places, wanted)
	if found {
		c.place = i + 1
	}
	return c.periodRank + uint64(i), found
}

// recordAny is the slow way, which takes any delivery.
func (r *Reader) recordAny(d *target.Delivery) Receipt {
	l, b := r.ledger, r.book
	if d.Redelivered {
		l.redelivered.Add(1)
	}
	if !l.wasSent(d.Stamp) {
		l.misrouted.Add(1)
		return Receipt{Surplus: true}
	}
	h := l.histories.get(d.Via)
	s, belongs, due := r.claim(d, h)
	if !due && l.recordDeath(h, d.Stamp) {
		s, belongs, due = r.claim(d, h)
	}
	receipt := Receipt{copyState: s, Way: h.hash(), Failed: h.rejections(b.queue), Surplus: !due}
	if int(s.requeuedIn) == b.queue {
		receipt.Failed += s.requeues
	}
	switch {
	case due || l.closed.Load():
	case !belongs || d.Via != target.Direct && !l.leadsTo(h, d.Stamp, b.queue):
		l.misrouted.Add(1)
	case d.Redelivered:
		receipt.Rejected = l.awaitsRejection(b.queue, h, d.Stamp)
	default:
		r.repeated(copyID{message: d.Stamp.ID, history: h.hash()}, h)
	}
	return receipt
}

// claim counts a delivery as consumed if its copy is due. belongs is false if its route does not lead to this queue.
func (r *Reader) claim(d *target.Delivery, h deathHistory) (s copyState, belongs, due bool) {
	l, b, id := r.ledger, r.book, copyID{message: d.Stamp.ID, history: h.hash()}
	b.mu.Lock()
	defer b.mu.Unlock()
	if d.Redelivered {
		if s, due = l.take(b, id.requeued()); due {
			b.delivered++
			return s, true, true
		}
	}
	source := -1
	if d.Via != target.Direct {
		s, due = l.take(b, id)
	} else if source, due = b.see(d.Stamp); source < 0 {
		return s, false, false
	}
	if !due {
		return s, true, false
	}
	b.delivered++
	switch sequence := d.Stamp.Sequence(); {
	case d.Redelivered:
		b.overtake(id)
	case source < 0 || !b.sources[source].lane.Ordered:
	case sequence < r.cursors[source].next:
		b.reordered++
	default:
		r.cursors[source].next = sequence + 1
	}
	return s, true, true
}

func (b *book) overtake(id copyID) {
	// No consumer's buffer holds more. A quorum queue flags all dead letters, which must not pile up here.
	if len(b.overtaken) == 0 || len(b.overtaken) > 2*core.MaxPrefetch {
		b.overtaken = map[copyID]bool{}
	}
	b.overtaken[id] = true
}

// repeated counts an unflagged copy that was seen before, unless it is the original of a redelivery.
func (r *Reader) repeated(id copyID, h deathHistory) {
	for h.unreported() && r.ledger.plan.Queues[h.deaths[0].Queue].Holding {
		h = h.earlier()
	}
	b := r.book
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.overtaken[id]:
		delete(b.overtaken, id)
	case h.unreported():
		b.consumedThenDead++
	default:
		b.duplicated++
	}
}

// Requeue records that the consumer is about to give a copy back, after an attempt at it or untouched.
func (r *Reader) Requeue(d *target.Delivery, receipt Receipt, attempted bool) {
	if r.Outside != nil {
		r.Outside.Requeue(d, receipt, attempted)
		return
	}
	b, s := r.book, receipt.copyState
	if int(s.requeuedIn) != b.queue {
		s.requeues, s.requeuedIn = 0, int32(b.queue)
	}
	if attempted {
		s.requeues++
	}
	r.ledger.window.Add(d.Stamp, 1, false)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.delivered, b.requeued = b.delivered-1, b.requeued+1
	r.ledger.await(b, copyID{d.Stamp.ID, receipt.Way}.requeued(), s)
}

// Reject records that the consumer is about to reject a copy without requeueing it.
func (r *Reader) Reject(d *target.Delivery, receipt Receipt) {
	if r.Outside != nil {
		r.Outside.Reject(d, receipt)
		return
	}
	b := r.book
	b.mu.Lock()
	b.delivered, b.rejected = b.delivered-1, b.rejected+1
	b.mu.Unlock()
	r.ledger.awaitDeadLetter(b, core.Rejected, r.ledger.histories.get(d.Via), d.Stamp, receipt.copyState)
}

// Abandon records that the consumer has given a copy up, and the broker will not deliver it again.
func (r *Reader) Abandon() {
	r.book.mu.Lock()
	defer r.book.mu.Unlock()
	r.book.abandoned++
}
