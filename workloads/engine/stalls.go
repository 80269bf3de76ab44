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
	// roomSince is when they last got a delivery, or after that first had room.
	roomSince time.Duration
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
func (q *queue) noteArrival(first *target.Delivery, count int, now time.Duration, t *timeline, p *pool) {
	if from := max(q.roomSince, first.Stamp.Time); now-from >= shortestStall && q.held < q.full && first.Via == target.Direct {
		p.stalls = addStall(p.stalls, Stall{q.index, from, now}, t)
	}
	q.held, q.roomSince = q.held+count, now
}

func (q *queue) noteRoom(count int, now time.Duration) {
	if q.held >= q.full {
		q.roomSince = now
	}
	q.held -= count
}

func addStall(stalls []Stall, s Stall, t *timeline) []Stall {
	if s.To > t.from && s.From < t.to && len(stalls) < mostStalls {
		return append(stalls, s)
	}
	return stalls
}

// confirms are the target's events. They go to the audit, and confirms are also timed.
type confirms struct {
	*audit.Ledger
	shared *shared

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
			c.stalls = addStall(c.stalls, Stall{NoQueue, from, now}, t)
		}
		c.last[stamp.Producer()] = now
		if t.times(stamp.Time) {
			sample := histogram.NewSample(now-stamp.Time, 1, false)
			c.latency.Add(&sample)
		}
	}
}
