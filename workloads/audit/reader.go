package audit

import (
	"slices"

	"github.com/mqbench/mqbench/workloads/target"
)

// A Reader audits what one consumer receives. Order is judged for each consumer
// alone, since competing consumers see their messages in no order among them.
type Reader struct {
	ledger  *Ledger
	queue   int
	cursors []cursor // by producer
}

// A cursor is where a consumer has got to in one producer's stream.
type cursor struct {
	next uint64 // one past the highest sequence received
	sent uint64 // what the producer had sent when last asked
	// The period of the stream that next is in, and the lane's place in it.
	periodStart, periodRank uint64
	place                   int
}

// Reader returns the auditor for a new consumer of a queue.
func (l *Ledger) Reader(queue int) *Reader {
	r := &Reader{ledger: l, queue: queue, cursors: make([]cursor, len(l.producers))}
	for i := range r.cursors {
		r.cursors[i].next = l.producers[i].first
	}
	return r
}

// Record audits deliveries, in the order received.
func (r *Reader) Record(batch []target.Delivery) (settled int) {
	lane := &r.ledger.lanes[r.queue]
	for len(batch) > 0 {
		lane.mu.Lock()
		n := r.recordUsual(lane, batch)
		lane.delivered += int64(n)
		lane.mu.Unlock()
		settled += n
		batch = batch[n:]
		if len(batch) > 0 {
			settled += r.recordAny(&batch[0])
			batch = batch[1:]
		}
	}
	return settled
}

// recordUsual takes the leading deliveries that are plainly right: routed
// straight here, in order and new. It returns how many there were.
func (r *Reader) recordUsual(lane *lane, batch []target.Delivery) int {
	period := uint64(len(r.ledger.plan.Stream))
	for i := 0; i < len(batch); {
		producer := batch[i].Stamp.Producer()
		if producer >= len(r.cursors) {
			return i
		}
		c, seen := &r.cursors[producer], &lane.seen[producer]
		next, all := c.next, lane.All
		for ; i < len(batch) && batch[i].Stamp.Producer() == producer; i++ {
			d := &batch[i]
			sequence := d.Stamp.Sequence()
			if sequence >= c.sent {
				c.sent = r.ledger.producers[producer].next.Load()
			}
			usual := sequence >= next && sequence < c.sent && d.Via == target.Direct && !d.Redelivered
			rank := sequence
			if usual && !all {
				rank, usual = c.rank(lane.Places, period, sequence)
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
func (r *Reader) recordAny(d *target.Delivery) (settled int) {
	if d.Redelivered {
		r.ledger.redelivered.Add(1)
	}
	return r.ledger.sight(r.queue, d.Via, d.Stamp, func(lane *lane, fresh bool) {
		if !fresh {
			if !d.Redelivered {
				lane.repeated(d.Stamp)
			}
			return
		}
		lane.delivered++
		if d.Redelivered {
			lane.overtake(d.Stamp)
			return
		}
		if !lane.Ordered {
			return
		}
		if c := &r.cursors[d.Stamp.Producer()]; d.Stamp.Sequence() < c.next {
			lane.reordered++
		} else {
			c.next = d.Stamp.Sequence() + 1
		}
	})
}

func (l *lane) overtake(stamp target.Stamp) {
	if l.overtaken == nil {
		l.overtaken = map[uint64]bool{}
	}
	l.overtaken[stamp.ID] = true
}

// repeated counts an unflagged copy that was seen before, unless it is the original of a redelivery.
func (l *lane) repeated(stamp target.Stamp) {
	if l.overtaken[stamp.ID] {
		delete(l.overtaken, stamp.ID)
	} else {
		l.duplicated++
	}
}
