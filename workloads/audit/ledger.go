// Package audit accounts for every copy of every message, exactly.
//
// A [Ledger] keeps a book for each queue. A copy that is routed straight there needs no entry: the
// plan says which of a producer's messages belong, and a sliding set of bits says which have
// come. Any other copy gets an entry when it becomes due: when a consumer requeues or rejects one,
// or one dies in a queue. The entry goes when the copy comes. So memory follows what is under way,
// and a copy whose entry stays is missing.
//
// A real broker does not tell of most deaths. The ledger learns of those from the x-death
// header of the dead letter, and records them then.
//
// Producers call [Ledger.Sent], each consumer has a [Reader], and the target reports confirms (confirms.go)
// and deaths (deaths.go). At the end, [Ledger.Balance] counts what is missing.
package audit

import (
	"sort"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/plan"
	"github.com/mqbench/mqbench/workloads/target"
)

// A Ledger is the audit of one run. It is safe for concurrent use.
type Ledger struct {
	plan      *plan.Plan
	window    Window
	producers []producer
	books     [][]book // by queue: one, or one for each consumer of a stream
	histories histories
	closed    atomic.Bool

	awaited                                  atomic.Int64 // entries in all books
	misrouted, redelivered                   atomic.Int64
	confirmed, nacked, unconfirmed, returned atomic.Int64
}

// A Window counts the copies that are under way. Producers add those that they send, and consumers
// take off those that they finish. The ledger reports all other changes: requeues, dead letters and drops.
type Window interface {
	// Add counts more or fewer copies of a message in a queue with consumers, or in a holding one.
	Add(stamp target.Stamp, copies int64, holding bool)
}

// A Producer sends a flow's stream from a sequence number on.
type Producer struct {
	Flow  *plan.Flow
	First uint64
}

type producer struct {
	Producer
	next atomic.Uint64 // no message at or past this sequence has been sent
	_    cpu.CacheLinePad

	mu sync.Mutex
	// unconfirmed are the sequences that the broker did not accept for certain.
	unconfirmed []span
}

// A book is the account of one queue.
type book struct {
	mu        sync.Mutex
	sources   []producerCopies // in order of producer
	delivered int64
	queue     int
	awaited   map[copyID]awaited
	// overtaken holds the copies first seen as redeliveries that no consumer had asked for. The
	// original may still lie in the buffer of a consumer whose connection broke.
	overtaken map[copyID]bool

	entered                       int64 // as dead letters
	dropped, deadLettered         int64
	shed                          int64 // of those two, the copies that no consumer rejected
	rejected, requeued, abandoned int64
	duplicated, reordered         int64
	// consumedThenDead are dead letters of copies that had been consumed, which only an outage explains.
	consumedThenDead int64
}

// A producerCopies is one producer's copies that are routed straight to a queue.
type producerCopies struct {
	producer int
	lane     *plan.Lane
	seen     rankSet
}

// New returns the ledger for some producers.
func New(p *plan.Plan, producers []Producer, window Window) *Ledger {
	l := &Ledger{plan: p, window: window, producers: make([]producer, len(producers)), books: make([][]book, len(p.Queues))}
	l.histories.init()
	for queue := range l.books {
		l.books[queue] = make([]book, p.Queues[queue].Readers)
		for i := range l.books[queue] {
			l.books[queue][i].queue = queue
		}
	}
	for i, sender := range producers {
		l.producers[i].Producer = sender
		l.producers[i].next.Store(sender.First)
		for n := range sender.Flow.Lanes {
			lane := &sender.Flow.Lanes[n]
			first, _ := lane.Rank(sender.First)
			for reader := range l.books[lane.Queue] {
				b := &l.books[lane.Queue][reader]
				b.sources = append(b.sources, producerCopies{i, lane, newRankSet(first)})
			}
		}
	}
	return l
}

// sourceOf returns the index of a producer in sources, or -1.
func (b *book) sourceOf(producer int) int {
	if producer < len(b.sources) && b.sources[producer].producer == producer {
		return producer
	}
	i := sort.Search(len(b.sources), func(i int) bool { return b.sources[i].producer >= producer })
	if i == len(b.sources) || b.sources[i].producer != producer {
		return -1
	}
	return i
}

// see marks a copy that was routed straight to the queue. It returns the index of its producer in sources,
// or -1 if it does not belong there.
func (b *book) see(stamp target.Stamp) (source int, fresh bool) {
	if source = b.sourceOf(stamp.Producer()); source >= 0 {
		if rank, belongs := b.sources[source].lane.Rank(stamp.Sequence()); belongs {
			return source, b.sources[source].seen.add(rank)
		}
	}
	return -1, false
}

// Sent records that a producer's messages before next are published. Call it
// before handing them over, and again if fewer went.
func (l *Ledger) Sent(producer int, next uint64) { l.producers[producer].next.Store(next) }

// wasSent reports whether a stamp is that of a message published in this run.
func (l *Ledger) wasSent(s target.Stamp) bool {
	if s.Producer() >= len(l.producers) {
		return false
	}
	p := &l.producers[s.Producer()]
	return s.Sequence() >= p.First && s.Sequence() < p.next.Load()
}

// messageOf returns the index of a message that was sent.
func (l *Ledger) messageOf(s target.Stamp) uint32 {
	return l.producers[s.Producer()].Flow.MessageAt(s.Sequence())
}

// published returns a message that was sent, as its first queues hold it.
func (l *Ledger) published(s target.Stamp) *core.Message { return l.plan.Queued(l.messageOf(s)) }

// Entered returns how many copies have entered each queue so far.
func (l *Ledger) Entered() []int64 {
	entered := make([]int64, len(l.books))
	for queue := range l.books {
		b := &l.books[queue][0]
		b.mu.Lock()
		entered[queue] = b.entered + l.routedTo(b)
		b.mu.Unlock()
	}
	return entered
}

func (l *Ledger) routedTo(b *book) (copies int64) {
	for i := range b.sources {
		s := &b.sources[i]
		first, _ := s.lane.Rank(l.producers[s.producer].First)
		next, _ := s.lane.Rank(l.producers[s.producer].next.Load())
		copies += int64(next - first)
	}
	return copies
}

// Awaited returns how many dead letters and requeued copies are under way.
func (l *Ledger) Awaited() int64 { return l.awaited.Load() }

// Close fixes where the copies are, once the broker has said what it still holds. Later deaths are not booked.
func (l *Ledger) Close() { l.closed.Store(true) }
