// Package audit accounts for every copy of every message, exactly. Its memory
// grows only with the copies that go missing or are dead-lettered now and then.
//
// For each lane of the plan and each producer, a [Ledger] keeps the set of
// messages seen. Consumers feed it through a [Reader] each.
package audit

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/plan"
	"github.com/mqbench/mqbench/workloads/target"
)

// unplanned is the Via of a dead-letter path that the plan does not have.
const unplanned target.Via = -1

// A Ledger is the audit of one run. It is safe for concurrent use.
//
// A copy is settled when it is first seen delivered or dropped. Methods return
// how many copies they settled, less those that dead-lettering turned out to add.
type Ledger struct {
	plan      *plan.Plan
	producers []producer
	lanes     []lane
	after     map[[2]int32]int32 // dead-letter lanes, by parent lane and queue

	misrouted, redelivered                   atomic.Int64
	confirmed, nacked, unconfirmed, returned atomic.Int64
}

type producer struct {
	first uint64
	next  atomic.Uint64 // no message at or past this sequence has been sent
	_     cpu.CacheLinePad

	mu sync.Mutex
	// doubted are the sequences that the broker did not accept for certain.
	doubted []span
}

type lane struct {
	*plan.Lane
	mu   sync.Mutex
	seen []rankSet // by producer
	died []rankSet // by producer: those of seen that were dead-lettered onward
	// overtaken holds the stamp IDs of copies first seen as redeliveries. The
	// original may still lie in the buffer of a consumer whose connection broke.
	overtaken map[uint64]bool

	entered                      int64 // as dead letters
	delivered, dropped, passedOn int64
	duplicated, reordered        int64
	_                            cpu.CacheLinePad
}

// New returns the ledger for producers that start at the given sequence numbers.
func New(p *plan.Plan, starts []uint64) *Ledger {
	l := &Ledger{plan: p, producers: make([]producer, len(starts)), lanes: make([]lane, len(p.Lanes)), after: map[[2]int32]int32{}}
	for i, start := range starts {
		l.producers[i].first = start
		l.producers[i].next.Store(start)
	}
	for i := range p.Lanes {
		planned := &p.Lanes[i]
		l.lanes[i].Lane = planned
		if planned.Parent == plan.NoLane {
			l.lanes[i].seen = l.newSets(planned)
		} else {
			l.after[[2]int32{planned.Parent, planned.Queue}] = int32(i)
		}
	}
	return l
}

func (l *Ledger) newSets(lane *plan.Lane) []rankSet {
	sets := make([]rankSet, len(l.producers))
	for i := range sets {
		first, _ := lane.Rank(l.producers[i].first)
		sets[i].startAt(first)
	}
	return sets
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
	return s.Sequence() >= p.first && s.Sequence() < p.next.Load()
}

// Via names a dead-letter path: it is one more than the last lane on it.
func (l *Ledger) Via(path []int) target.Via {
	via := target.Direct
	for _, queue := range path {
		index, planned := l.laneOf(queue, via)
		if !planned {
			return unplanned
		}
		via = target.Via(index + 1)
	}
	return via
}

func (l *Ledger) laneOf(queue int, via target.Via) (index int32, planned bool) {
	if via == target.Direct {
		return int32(queue), queue >= 0 && queue < len(l.plan.Queues)
	}
	index, planned = l.after[[2]int32{int32(via) - 1, int32(queue)}]
	return index, planned
}

// Dropped records a copy that expired or overflowed. One that the plan sends on
// to other queues is accounted for when it shows up there.
func (l *Ledger) Dropped(queue int, via target.Via, stamp target.Stamp) (settled int) {
	if index, planned := l.laneOf(queue, via); planned && len(l.onward(index, stamp)) > 0 {
		return 0
	}
	return l.Refused(queue, via, stamp)
}

func (l *Ledger) onward(lane int32, stamp target.Stamp) []int32 {
	if l.lanes[lane].Onward == nil {
		return nil
	}
	return l.lanes[lane].Onward[l.plan.MessageAt(stamp.Sequence())]
}

// sight records a copy at the end of its way. count runs under the lane's lock.
func (l *Ledger) sight(queue int, via target.Via, stamp target.Stamp, count func(lane *lane, fresh bool)) (settled int) {
	index, belongs := l.laneOf(queue, via)
	var rank uint64
	if belongs {
		rank, belongs = l.lanes[index].Rank(stamp.Sequence())
	}
	if !belongs || !l.wasSent(stamp) {
		l.misrouted.Add(1)
		return 0
	}
	lane := &l.lanes[index]
	settled = l.passOn(lane.Parent, stamp)
	lane.mu.Lock()
	defer lane.mu.Unlock()
	if lane.seen == nil {
		lane.seen = l.newSets(lane.Lane)
	}
	fresh := lane.seen[stamp.Producer()].add(rank)
	count(lane, fresh)
	if fresh {
		settled++
	}
	return settled
}

// passOn records that a copy died in a lane, as a copy further on has shown.
// The first such news makes all of its onward copies expected.
func (l *Ledger) passOn(index int32, stamp target.Stamp) (settled int) {
	if index == plan.NoLane {
		return 0
	}
	lane := &l.lanes[index]
	rank, _ := lane.Rank(stamp.Sequence())
	lane.mu.Lock()
	if lane.died == nil {
		lane.died = l.newSets(lane.Lane)
	}
	if lane.seen == nil {
		lane.seen = l.newSets(lane.Lane)
	}
	news := lane.died[stamp.Producer()].add(rank)
	if news && lane.seen[stamp.Producer()].add(rank) {
		lane.passedOn++
		settled++
	}
	lane.mu.Unlock()
	if !news {
		return 0
	}
	for _, index := range l.onward(index, stamp) {
		next := &l.lanes[index]
		next.mu.Lock()
		next.entered++
		next.mu.Unlock()
		settled--
	}
	return settled + l.passOn(lane.Parent, stamp)
}

// Confirmed records messages that the broker took charge of.
func (l *Ledger) Confirmed(count int) { l.confirmed.Add(int64(count)) }

// Returned records a message that came back as unroutable.
func (l *Ledger) Returned() { l.returned.Add(1) }

// Unconfirmed records a message whose fate the publisher never learned.
func (l *Ledger) Unconfirmed(stamp target.Stamp) {
	l.unconfirmed.Add(1)
	l.doubt(stamp)
}

// Nacked records a message that the broker refused. Where just one of its
// queues refuses publishes when it is full, that queue has dropped it.
func (l *Ledger) Nacked(stamp target.Stamp) (settled int) {
	l.nacked.Add(1)
	var rejecting []int32
	for _, queue := range l.plan.Route(l.plan.MessageAt(stamp.Sequence())) {
		if l.plan.Queues[queue].Rejects() {
			rejecting = append(rejecting, queue)
		}
	}
	if len(rejecting) != 1 {
		l.doubt(stamp)
		return 0
	}
	queue := int(rejecting[0])
	if l.plan.Queues[queue].Overflow == core.RejectPublishDLX {
		return 0 // its dead letter will tell
	}
	return l.Refused(queue, target.Direct, stamp)
}

// Refused records a copy that a full queue turned away without dead-lettering it.
func (l *Ledger) Refused(queue int, via target.Via, stamp target.Stamp) (settled int) {
	return l.sight(queue, via, stamp, func(lane *lane, fresh bool) {
		// A copy may be dropped after it was delivered, if it was requeued in between.
		if fresh {
			lane.dropped++
		}
	})
}

func (l *Ledger) doubt(stamp target.Stamp) {
	if !l.wasSent(stamp) {
		return
	}
	p := &l.producers[stamp.Producer()]
	p.mu.Lock()
	defer p.mu.Unlock()
	p.doubted = extend(p.doubted, stamp.Sequence())
}
