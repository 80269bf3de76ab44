package engine

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/mqbench/mqbench/internal/bitmix"
	"github.com/mqbench/mqbench/workloads/audit"
	"github.com/mqbench/mqbench/workloads/target"
)

// minCarry is how much timer overshoot a consumer can always make up for.
const minCarry = 2 * time.Millisecond

// A consumer audits, times, works on and settles one subscription's deliveries. Only its pool calls it.
//
// A round trip needs no event of its own. The consumer's times run half of it late, so that a delivery
// arrives a whole round trip after it was dispatched, and is settled the moment that its work ends.
type consumer struct {
	subscription target.Subscription
	service      *service
	seat         *seat
	reader       audit.Reader
	unacked      int  // deliveries since the last acknowledgement
	listed       bool // in the pool's inbox, whose lock guards this
	left         bool
	leaving      atomic.Bool

	waiting []delivery // received and not started, from next on
	next    int
	working []*attempt
	// done holds what an acknowledgement has yet to cover, if the consumer may leave before that.
	done    []delivery
	arrived time.Duration // when it last got a delivery
	freeAt  time.Duration // when the latest work nominally ended
	late    time.Duration // how long after that it really did, within what can be made up for
}

// A delivery is one that a consumer holds.
type delivery struct {
	target.Delivery
	audit.Receipt
	arrival time.Duration
}

// An attempt is a delivery that is being worked on.
type attempt struct {
	delivery
	consumer   *consumer
	worker     int // its place in consumer.working
	begin, end time.Duration
	chance     uint64 // decides its work and its outcome
}

// receive takes deliveries that were polled just now.
func (c *consumer) receive(batch []target.Delivery, now time.Duration, t *timeline) {
	s, p, full := c.service, c.service.pool, len(batch) == receiveBatch
	if len(batch) > 0 {
		s.queue.noteArrival(&batch[0], len(batch), now, c.arrived, t, p)
		c.arrived = now
		p.held, p.moved, s.held = p.held+int64(len(batch)), p.moved+1, s.held+int64(len(batch))
	}
	for len(batch) > 0 {
		n, receipt := c.reader.Record(batch)
		if s.instant && !receipt.Surplus && receipt.Failed == 0 {
			c.consume(batch[:n], now, t)
		} else {
			for i := range n {
				c.waiting = append(c.waiting, delivery{batch[i], receipt, now + s.RTT})
			}
		}
		batch = batch[n:]
	}
	if !full && c.leaving.Load() {
		c.leave(now, t)
	}
	if c.next < len(c.waiting) {
		c.start(now, t)
	}
}

// consume finishes first deliveries at once, for a consumer that takes no time and never fails.
func (c *consumer) consume(batch []target.Delivery, now time.Duration, t *timeline) {
	s, p := c.service, c.service.pool
	p.countAttempts(c, len(batch), now, t)
	for rest := batch; len(rest) > 0; {
		// Messages that were sent together share a latency, and so one update.
		n := 1
		for n < len(rest) && rest[n].Stamp.Time == rest[0].Stamp.Time && p.alike {
			n++
		}
		p.recordWait(c, waits{rest[0].Stamp, now, int64(n), false}, t)
		if p.job.Timed {
			p.recordDone(s, rest[0].Stamp, int64(n), now, false, t)
		}
		rest = rest[n:]
	}
	for i := 0; i < len(batch) && p.window.sizeOf != nil; i++ {
		p.finished.bytes += p.window.loadOf(batch[i].Stamp).bytes
	}
	p.finished.copies += int64(len(batch))
	c.letGo(len(batch), now)
	if s.AutoAck {
		return
	}
	tags := p.tags[:0]
	for i := s.AckEvery - 1 - c.unacked; i < len(batch); i += s.AckEvery {
		tags = append(tags, batch[i].Tag)
	}
	p.tags, c.unacked = tags, c.unacked+len(batch)-len(tags)*s.AckEvery
	if len(tags) > 0 {
		c.check(c.subscription.Ack(tags, s.AckEvery > 1))
	}
}

// start begins work on as many waiting deliveries as there are free workers.
// Deadlines follow on from each other, so timer overshoot does not add up,
// and none starts before its message arrived, so idleness banks no credit.
func (c *consumer) start(now time.Duration, t *timeline) {
	s, p := c.service, c.service.pool
	for ; c.next < len(c.waiting) && len(c.working) < s.Concurrency; c.next++ {
		a := p.newAttempt()
		a.delivery, a.consumer, a.worker = c.waiting[c.next], c, len(c.working)
		c.working = append(c.working, a)
		a.chance = bitmix.Of(bitmix.Of(s.seed+a.Stamp.ID) + a.Way + uint64(a.Failed))
		// Had the last work ended on time, its acknowledgement would have brought this one that much sooner.
		a.begin = max(c.freeAt, a.arrival-c.late, min(a.Stamp.Time+s.RTT, a.arrival))
		a.end = a.begin + c.seat.work.Draw(a.chance)
		started, skipped := max(now, a.arrival)-s.lag, now >= t.graceEnd
		if skipped {
			a.begin, a.end, started = now, now, now-s.lag
		}
		p.working.push(deadline{a.end, a})
		p.countAttempts(c, 1, started, t)
		if a.Failed == 0 && !a.Surplus {
			p.recordWait(c, waits{a.Stamp, started, 1, skipped && !s.instant}, t)
		}
	}
	if 2*c.next >= len(c.waiting) {
		c.waiting, c.next = append(c.waiting[:0], c.waiting[c.next:]...), 0
	}
}

// finish settles an attempt whose work has ended, or been skipped after the grace period, and starts the next.
func (c *consumer) finish(a *attempt, now time.Duration, t *timeline) {
	if c.left {
		return
	}
	s, p := c.service, c.service.pool
	last := c.working[len(c.working)-1]
	c.working[a.worker], last.worker = last, a.worker
	c.working = c.working[:len(c.working)-1]
	c.seat.Busy += t.overlap(a.begin-s.lag, min(a.end, now)-s.lag)
	c.freeAt, c.late = a.end, min(max(now-a.end, 0), c.seat.carry)

	skipped := now >= t.graceEnd
	outcome := c.outcomeOf(a, skipped)
	if !a.Surplus {
		c.book(a, outcome)
		if outcome != requeued && (outcome != rejected || !s.retries) {
			p.recordDone(s, a.Stamp, 1, now-s.lag, skipped && !s.instant, t)
		}
	}
	c.letGo(1, now)
	c.settle(a, outcome)
	c.start(now, t)
}

// An outcome is how an attempt ends.
type outcome uint8

const (
	succeeded outcome = iota
	abandoned
	rejected
	requeued
)

func (c *consumer) outcomeOf(a *attempt, skipped bool) outcome {
	s := c.service
	if a.Rejected {
		return rejected
	}
	if !s.Fails() || a.Surplus || skipped {
		return succeeded
	}
	switch draw := float64(bitmix.Of(a.chance)>>11) / (1 << 53); {
	case draw >= s.Reject+s.Requeue:
		return succeeded
	case s.MaxAttempts > 0 && int(a.Failed)+1 >= s.MaxAttempts:
		return abandoned
	case draw < s.Reject:
		return rejected
	}
	return requeued
}

// book tells the audit and the window of an outcome, before the broker can act on it.
func (c *consumer) book(a *attempt, how outcome) {
	switch how {
	case rejected:
		c.reader.Reject(&a.Delivery, a.Receipt)
	case requeued:
		c.reader.Requeue(&a.Delivery, a.Receipt, true)
		c.service.queue.requeued = true
	case abandoned:
		c.reader.Abandon()
	}
	c.release(&a.delivery)
}

func (c *consumer) release(d *delivery) {
	p := c.service.pool
	p.finished.copies++
	p.finished.bytes += p.window.loadOf(d.Stamp).bytes
}

// settle tells the broker of an outcome.
func (c *consumer) settle(a *attempt, how outcome) {
	s, p := c.service, c.service.pool
	switch {
	case s.AutoAck:
	case how >= rejected:
		c.check(c.subscription.Nack(a.Tag, how == requeued))
	case c.unacked+1 < s.AckEvery:
		if c.unacked++; s.ConsumerSteps != nil && !a.Surplus {
			c.done = append(c.done, a.delivery)
		}
	default:
		c.unacked, c.done, p.tags = 0, c.done[:0], append(p.tags[:0], a.Tag)
		c.check(c.subscription.Ack(p.tags, s.AckEvery > 1))
	}
}

// letGo notes that the consumer no longer holds some deliveries.
func (c *consumer) letGo(count int, now time.Duration) {
	s, p := c.service, c.service.pool
	p.held, p.moved, p.lastDone, s.held = p.held-int64(count), p.moved+1, now-s.lag, s.held-int64(count)
	s.queue.noteRoom(count, now)
}

func (c *consumer) check(err error) {
	if err != nil {
		c.service.pool.fail(err)
	}
}

// leave ends the consumer as a crash would. What it holds goes back to the queue, or with auto-ack is gone.
func (c *consumer) leave(now time.Duration, t *timeline) {
	s := c.service
	giveBack := func(d *delivery, attempted bool) {
		switch {
		case d.Surplus:
			return
		case s.AutoAck:
			c.reader.Abandon()
		default:
			c.reader.Requeue(&d.Delivery, d.Receipt, attempted)
		}
		c.release(d)
	}
	for i := range c.done {
		c.reader.Requeue(&c.done[i].Delivery, c.done[i].Receipt, true)
	}
	for _, a := range c.working {
		c.seat.Busy += t.overlap(a.begin-s.lag, now-s.lag)
		giveBack(&a.delivery, true)
	}
	for d := range slices.Values(c.waiting[c.next:]) {
		giveBack(&d, false)
	}
	if held := len(c.working) + len(c.waiting) - c.next; held > 0 {
		c.letGo(held, now)
	}
	c.left, c.waiting, c.next, c.working, c.done = true, nil, 0, nil, nil
	c.subscription.Close()
}
