package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/mqbench/mqbench/workloads/clock"
	"github.com/mqbench/mqbench/workloads/target"
)

const (
	// receiveBatch is the most deliveries that a consumer takes at once.
	receiveBatch = 256
	// roundSize is about how many deliveries a pool gathers before it reads the clock and handles them.
	roundSize = 256
	// longestRest bounds how long a pool lets deliveries gather.
	longestRest = 400 * time.Microsecond
)

// A pool steps all the consumers of some queues, so that none needs a goroutine or a timer of its own.
type pool struct {
	*shared
	task clock.Task

	_       cpu.CacheLinePad
	inboxMu sync.Mutex
	inbox   []*consumer // that have something new
	due     bool        // the pool will look at its inbox without being woken
	_       cpu.CacheLinePad

	ready    []*consumer // taken from the inbox
	taken    int         // how many of ready have been polled
	buffer   []target.Delivery
	round    []polled
	tags     []uint64
	working  deadlines
	spare    []*attempt
	finished load // in this step, for the window

	// bulk is how many deliveries it lets gather while it is ahead of the producers, or 0.
	bulk   int64
	behind bool   // some consumer of ready has more coming
	rested totals // as its last rest began

	// mu guards what the pool measures, here and in its services.
	mu sync.Mutex
	tally

	// holding counts the deliveries that consumers have received and not finished. moves rises with each of either.
	holding, moves atomic.Int64
	held, moved    int64 // their values by the end of this step
}

// polled is what one consumer got in a round.
type polled struct {
	*consumer
	batch []target.Delivery
}

// newPool returns one of so many pools.
func newPool(s *shared, sources []*producer, pools int) *pool {
	p := &pool{shared: s, buffer: make([]target.Delivery, roundSize+receiveBatch), tally: newTally(s.job, sources)}
	if s.job.Window.Ample {
		p.bulk = s.job.Window.Refill/int64(pools) + 1
	}
	p.task = s.clock.NewTask(p.step)
	return p
}

// notify has the pool look at a consumer soon. Any goroutine may call it.
func (p *pool) notify(c *consumer) {
	p.inboxMu.Lock()
	wake := !c.listed && !p.due
	if !c.listed {
		c.listed, p.inbox, p.due = true, append(p.inbox, c), true
	}
	p.inboxMu.Unlock()
	if wake {
		p.task.Wake()
	}
}

func (p *pool) step() time.Duration {
	p.gather()
	now, t := p.clock.Now(), p.timeline.Load()
	p.mu.Lock()
	for _, got := range p.round {
		got.receive(got.batch, now, t)
	}
	for len(p.working) > 0 && (p.working[0].end <= now || now >= t.graceEnd) {
		a := p.working.pop()
		a.consumer.finish(a, now, t)
		p.spare = append(p.spare, a)
	}
	p.flush(t)
	p.mu.Unlock()

	if p.finished.copies > 0 {
		p.window.release(p.finished)
		p.finished = load{}
	}
	if p.held != p.holding.Load() {
		p.holding.Store(p.held)
	}
	p.moves.Store(p.moved)
	switch {
	case p.taken < len(p.ready), p.bulk > 0 && (p.behind || len(p.working) > 0):
		return clock.Again
	case p.bulk > 0 && len(p.ready) > 0:
		return p.rest(now)
	case len(p.working) > 0:
		return p.working[0].end
	}
	return never
}

// rest returns when the next bulk should have gathered. To be woken for each batch
// instead would slow the producers, by the wake-ups and by the cache lines taken from them.
func (p *pool) rest(now time.Duration) time.Duration {
	length := (now - p.rested.time) * time.Duration(p.bulk) / time.Duration(p.attempts-p.rested.delivered+1)
	p.rested = totals{time: now, delivered: p.attempts}
	return now + min(length, longestRest)
}

// gather polls the consumers that have something new, until it has a round.
func (p *pool) gather() {
	p.round = p.round[:0]
	if p.taken == len(p.ready) {
		p.inboxMu.Lock()
		p.inbox, p.ready, p.taken = p.ready[:0], p.inbox, 0
		p.due, p.behind = p.bulk > 0 && len(p.ready) > 0, false
		for _, c := range p.ready {
			c.listed = false
		}
		p.inboxMu.Unlock()
	} else {
		p.task.Wake() // for the inbox, whose first consumer has done that already
	}
	for used := 0; used < roundSize && p.taken < len(p.ready); p.taken++ {
		c := p.ready[p.taken]
		if c.left {
			continue
		}
		n, err := c.subscription.Poll(p.buffer[used : used+receiveBatch])
		if err != nil {
			p.fail(err)
		}
		if n == receiveBatch {
			p.notify(c)
		}
		if p.bulk > 0 && !p.behind {
			p.behind = n == receiveBatch || c.service.Window > 0 && n > c.service.Window-c.service.AckEvery
		}
		p.round, used = append(p.round, polled{c, p.buffer[used : used+n]}), used+n
	}
}

// newAttempt returns an attempt for the caller to fill in.
func (p *pool) newAttempt() (a *attempt) {
	if last := len(p.spare) - 1; last >= 0 {
		a, p.spare = p.spare[last], p.spare[:last]
		return a
	}
	return new(attempt)
}

// deadlines is a heap of the attempts under way, by their end. It does the work of container/heap without its calls.
type deadlines []deadline

type deadline struct {
	end     time.Duration
	attempt *attempt
}

func (h *deadlines) push(d deadline) {
	*h = append(*h, d)
	s, i := *h, len(*h)-1
	for ; i > 0 && s[(i-1)/2].end > d.end; i = (i - 1) / 2 {
		s[i] = s[(i-1)/2]
	}
	s[i] = d
}

func (h *deadlines) pop() *attempt {
	s, n := *h, len(*h)-1
	top, last := s[0].attempt, s[n]
	i := 0
	for child := 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && s[child+1].end < s[child].end {
			child++
		}
		if last.end < s[child].end {
			break
		}
		s[i] = s[child]
	}
	s[i], *h = last, s[:n]
	return top
}
