package live

import (
	"time"

	"github.com/mqbench/mqbench/workloads/audit"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/target"
	"github.com/mqbench/mqbench/workloads/wire"
)

// A book is what consume has taken from one queue. One pool steps all of a queue's consumers, so it needs no lock.
type book struct {
	// The receiver's lock guards these, apart from Runs.
	result.Taken
	withheld, foreignWithheld int64

	wire    *wire.Wire
	sources []source // by a stamp's producer
	counts  result.Audit
	// failed counts the attempts at the messages that were requeued or rejected, and have not come back.
	failed  map[uint64]int32
	early   int64
	earlyBy time.Duration
	// backlog is what the queue held at first, or -1 if that is not known. quickest is the least latency of a fresh message.
	backlog  int64
	quickest time.Duration
}

// A source is where one producer's messages are noted. Until the book closes, Irregular holds those that came fresh.
type source struct {
	*result.TakenRun
	producer int
}

func (b *book) init(w *wire.Wire, queue string) {
	b.backlog = -1
	b.wire, b.Queue, b.Runs, b.failed = w, queue, map[string]*result.TakenRun{}, map[uint64]int32{}
}

// find returns where a message is noted, and its number there.
func (b *book) find(stamp target.Stamp) (*result.TakenRun, uint64) {
	for len(b.sources) <= stamp.Producer() {
		b.sources = append(b.sources, source{})
	}
	s := &b.sources[stamp.Producer()]
	if s.TakenRun == nil {
		sender := b.wire.Source(stamp.Producer())
		id := idOf(sender.Run)
		if b.Runs[id] == nil {
			b.Runs[id] = new(result.TakenRun)
		}
		*s = source{b.Runs[id], sender.Producer}
	}
	return s.TakenRun, target.NewStamp(s.producer, stamp.Sequence(), 0).ID
}

func (b *book) close() {
	b.Left, b.counts.Foreign = b.Left+b.withheld, b.counts.Foreign+b.foreignWithheld
	for _, run := range b.Runs {
		run.Irregular.Xor(&run.All.Bitmap)
		b.counts.Delivered += int64(run.All.GetCardinality())
	}
	b.counts.Expected = b.counts.Delivered
}

// A reader notes what one consumer gets. It implements audit.Outside.
type reader struct {
	book   *book
	polled time.Duration // when its latest deliveries were there
	next   []uint64      // by a stamp's producer: one past the highest sequence
}

// Record takes the leading deliveries that are plainly new and in time, or else one of any kind.
func (r *reader) Record(batch []target.Delivery) (n int, receipt audit.Receipt) {
	for ; n < len(batch); n++ {
		d := &batch[n]
		if d.Stamp.ID == wire.Foreign || d.Redelivered || d.Via != target.Direct || d.Stamp.Time > r.polled {
			break
		}
		run, id := r.book.find(d.Stamp)
		if !run.All.CheckedAdd(id) {
			break
		}
		r.noteFresh(d, run, id, true)
	}
	if n > 0 {
		return n, receipt
	}
	return 1, r.recordAny(&batch[0])
}

// noteFresh notes a delivery that the broker presents as a message's first.
func (r *reader) noteFresh(d *target.Delivery, run *result.TakenRun, id uint64, isNew bool) {
	if took := r.polled - d.Stamp.Time; r.book.quickest == 0 || took < r.book.quickest {
		r.book.quickest = took
	}
	producer := d.Stamp.Producer()
	for len(r.next) <= producer {
		r.next = append(r.next, 0)
	}
	switch sequence := d.Stamp.Sequence(); {
	case !run.Irregular.CheckedAdd(id):
		r.book.counts.Duplicated++
	case !isNew: // its redelivery was noted first
		r.book.counts.Repeated++
	case sequence < r.next[producer]:
		run.Reordered.Add(id)
	default:
		r.next[producer] = sequence + 1
	}
}

// recordAny returns a surplus receipt for what must be in no latency.
func (r *reader) recordAny(d *target.Delivery) (receipt audit.Receipt) {
	b := r.book
	if d.Stamp.ID == wire.Foreign {
		// The engine draws its work by the ID.
		b.counts.Foreign++
		d.Stamp = target.Stamp{ID: wire.Foreign - uint64(b.counts.Foreign), Time: r.polled}
		return audit.Receipt{Surplus: true}
	}
	run, id := b.find(d.Stamp)
	isNew := run.All.CheckedAdd(id)
	failed, awaited := b.failed[d.Stamp.ID]
	delete(b.failed, d.Stamp.ID)
	if d.Redelivered {
		b.counts.Redelivered++
	}
	switch {
	case d.Via != target.Direct:
		run.DeadLetters.Add(id)
	case !d.Redelivered:
		r.noteFresh(d, run, id, isNew)
	case !isNew && !awaited:
		b.counts.Repeated++
	}
	if d.Stamp.Time > r.polled {
		b.early, b.earlyBy = b.early+1, max(b.earlyBy, d.Stamp.Time-r.polled)
		d.Stamp.Time = r.polled // or its work would wait for that time
		return audit.Receipt{Surplus: true}
	}
	return audit.Receipt{Failed: failed, Surplus: !isNew && !awaited}
}

// Requeue implements audit.Outside.
func (r *reader) Requeue(d *target.Delivery, receipt audit.Receipt, attempted bool) {
	run, id := r.book.find(d.Stamp)
	run.All.Remove(id)
	if r.book.counts.Requeued++; attempted {
		receipt.Failed++
	}
	r.book.failed[d.Stamp.ID] = receipt.Failed
}

// Reject implements audit.Outside. The message counts as taken, though the queue's dead-letter exchange may bring it back.
func (r *reader) Reject(d *target.Delivery, receipt audit.Receipt) {
	r.book.counts.Rejected++
	r.book.failed[d.Stamp.ID] = receipt.Failed + 1
}
