package engine

import (
	"math"
	"sync"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/audit"
	"github.com/mqbench/mqbench/workloads/histogram"
	"github.com/mqbench/mqbench/workloads/job"
	"github.com/mqbench/mqbench/workloads/target"
)

const (
	// shortestStall is the shortest gap that counts as a stall.
	shortestStall = 250 * time.Millisecond
	// mostStalls bounds each list of them.
	mostStalls = 10_000
)

// A queue watches the deliveries to one queue's consumers for stalls. Its pool's lock guards it.
type queue struct {
	index int
	// held is what the consumers hold. Below full, one of them has room for more.
	held, full int
	// roomSince is since when one has had room, and none has requeued a message.
	roomSince time.Duration
	requeued  bool // since the last noteRoom
	// arrived is when a delivery last came, and newest the latest scheduled time among them.
	arrived, newest time.Duration
}

func newQueue(j *job.Job, index int) *queue {
	q, limits := &queue{index: index}, &j.Plan.Queues[index]
	for _, i := range j.ServicesOf[index] {
		switch s := &j.Services[i]; {
		case j.Virtual || j.Plan.Delaying():
			return q // no gap is a stall
		case limits.SingleActive || limits.Type == core.Stream || s.ConsumerSteps != nil:
			q.full = 1 // only consumers that hold nothing are sure to have room
			return q
		case s.Window == 0:
			q.full = math.MaxInt32
		default:
			q.full += s.Consumers * (s.Window - s.AckEvery + 1)
		}
	}
	return q
}

// noteArrival counts deliveries, and notes a stall if the first of them is long overdue.
// previous is when its consumer last got one.
func (q *queue) noteArrival(first *target.Delivery, count int, now, previous time.Duration, t *timeline, p *pool) {
	if source := first.Stamp.Producer(); q.full > 0 && first.Via == target.Direct && source < len(p.producers) {
		gapFrom := q.arrived
		if !first.Redelivered && q.newest-first.Stamp.Time >= shortestStall {
			// Later messages have passed it, so only its own producer or consumer may have been cut off.
			gapFrom = min(previous, p.heardFrom[source])
		}
		if from := max(q.roomSince, gapFrom, first.Stamp.Time); now-from >= shortestStall && q.held < q.full {
			p.stalls = addStall(p.stalls, Stall{q.index, max(from, p.producers[source].waits.endedBefore(first.Stamp)), now}, t)
		}
		q.newest, p.heardFrom[source] = max(q.newest, first.Stamp.Time), now
	} else if len(p.producers) == 0 && q.held < q.full && first.Via == target.Direct { // another process sent it
		p.stalls = addStall(p.stalls, Stall{q.index, max(t.from, q.roomSince, q.arrived, first.Stamp.Time), now}, t)
	}
	q.held, q.arrived = q.held+count, now
}

func (q *queue) noteRoom(count int, now time.Duration) {
	if q.held >= q.full || q.requeued {
		q.roomSince, q.requeued = now, false
	}
	q.held -= count
}

// windowWaits remembers a producer's latest waits for the in-flight window.
// Those are the generator's own doing, so they are no part of a stall.
type windowWaits struct {
	mu    sync.Mutex
	ring  [64]mark // each with the sequence of the first message after it
	count int
}

func (w *windowWaits) note(sequence uint64, ended time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ring[w.count%len(w.ring)] = mark{sequence, ended}
	w.count++
}

// endedBefore returns the end of the last wait before a message was sent, or of the oldest one that is remembered.
func (w *windowWaits) endedBefore(stamp target.Stamp) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := w.count - 1; i >= 0; i-- {
		if wait := w.ring[i%len(w.ring)]; wait.before <= stamp.Sequence() || i == w.count-len(w.ring) {
			return wait.time
		}
	}
	return 0
}

func addStall(stalls []Stall, s Stall, t *timeline) []Stall {
	if s.To-s.From >= shortestStall && s.To > t.from && s.From < t.to && len(stalls) < mostStalls {
		return append(stalls, s)
	}
	return stalls
}

// confirms are the target's events. They go to the audit, and confirms are also timed.
type confirms struct {
	*audit.Ledger
	shared    *shared
	producers []*producer

	mu      sync.Mutex
	latency histogram.Histogram
	last    []time.Duration // by producer: when its latest came
	stalls  []Stall
}

// Confirmed implements target.Events.
func (c *confirms) Confirmed(stamps []target.Stamp) {
	c.Ledger.Confirmed(stamps)
	now, t := c.shared.clock.Now(), c.shared.timeline.Load()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, stamp := range stamps {
		if from := max(c.last[stamp.Producer()], stamp.Time); now-from >= shortestStall {
			c.stalls = addStall(c.stalls, Stall{NoQueue, max(from, c.producers[stamp.Producer()].waits.endedBefore(stamp)), now}, t)
		}
		c.last[stamp.Producer()] = now
		if t.times(stamp.Time) {
			sample := histogram.NewSample(now-stamp.Time, 1, false)
			c.latency.Add(&sample)
		}
	}
}
