package workloads

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/mqbench/mqbench/internal/timer"
	"github.com/mqbench/mqbench/workloads/audit"
	"github.com/mqbench/mqbench/workloads/target"
)

const (
	// receiveBatch is the most deliveries that a consumer takes at once.
	receiveBatch = 256
	// minCarry is how much timer overshoot a consumer can always make up for.
	minCarry = 2 * time.Millisecond
)

// A consumer audits, times, works on and acknowledges one subscription's deliveries.
type consumer struct {
	run          *run
	queue        int
	work         time.Duration
	subscription target.Subscription
	reader       *audit.Reader
	recorder     *recorder

	tags    []uint64
	unacked int // deliveries since the last acknowledgement

	sleeper  timer.Timer
	deadline time.Duration // when the latest work nominally ended
	late     time.Duration // how long after that it really did, up to carry
	carry    time.Duration

	// These are read once the consumer has ended.
	measured int64         // deliveries started in the window
	busy     time.Duration // nominal work in the window
	lastDone time.Duration

	// The consumer holds deliveries while these differ.
	received, finished atomic.Int64
	_                  cpu.CacheLinePad
}

// consume runs until ctx ends. It stops simulating work when simulating does.
func (c *consumer) consume(ctx, simulating context.Context) (err error) {
	r := c.run
	if c.work > 0 {
		c.sleeper, err = r.timers(simulating)
		if err != nil {
			return err
		}
		defer c.sleeper.Close()
		// Past what a full prefetch buffer would have covered, lateness is a stall and stays lost.
		buffered := r.scenario.Prefetch
		if r.scenario.Unlimited() {
			buffered = receiveBatch
		}
		c.carry = max(minCarry, time.Duration(buffered)*c.work)
	}
	// Waiting on a context locks its channel, so thousands of consumers must not share one.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The buffer grows with use, as most of 10,000 queues' consumers never need a large one.
	buf := make([]target.Delivery, 8)
	for {
		n, err := c.subscription.Receive(ctx, buf)
		if n > 0 {
			if err := c.handle(buf[:n]); err != nil {
				return unlessEnded(ctx, err)
			}
		}
		if err != nil {
			return unlessEnded(ctx, err)
		}
		if n == len(buf) && n < receiveBatch {
			buf = make([]target.Delivery, 2*n)
		}
	}
}

func (c *consumer) handle(batch []target.Delivery) error {
	r := c.run
	total := c.received.Add(int64(len(batch)))
	defer c.finished.Store(total)
	now := r.now()
	settled := c.reader.Record(batch)
	// Had the last work ended on time, its acknowledgement would have brought these that much sooner.
	arrived := now - c.late
	for len(batch) > 0 {
		t := r.timeline.Load()
		n := len(batch) // with no work between them, one clock reading serves all
		working := c.work > 0 && now < t.graceEnd
		if working {
			n = 1
		}
		c.recorder.record(batch[:n], now, t)
		if t.measures(now) {
			c.measured += int64(n)
		}
		if working {
			c.simulate(max(arrived, min(batch[0].Stamp.Time, now)))
		}
		// Each message gives back its room, and the first any more or less that the audit found.
		kept := min(max(settled, 0), len(batch)-n)
		r.window.release(settled - kept)
		settled = kept
		if working {
			now = r.now()
			c.late = min(max(now-c.deadline, 0), c.carry)
		}
		if err := c.acknowledge(batch[:n]); err != nil {
			return err
		}
		batch = batch[n:]
	}
	c.lastDone = now
	return nil
}

// simulate waits out one message's work. Deadlines follow on from each other, so
// timer overshoot does not add up, and none starts before its message arrived,
// so idleness banks no credit.
func (c *consumer) simulate(arrived time.Duration) {
	r := c.run
	begin := max(c.deadline, arrived)
	c.deadline = begin + c.work
	end := c.deadline
	if !c.sleeper.SleepUntil(r.base.Add(end)) {
		end = min(end, r.now())
	}
	c.busy += r.timeline.Load().overlap(begin, end)
}

func (c *consumer) acknowledge(batch []target.Delivery) error {
	s := &c.run.scenario
	if s.AutoAck {
		return nil
	}
	tags := c.tags[:0]
	for i := s.AckEvery - 1 - c.unacked; i < len(batch); i += s.AckEvery {
		tags = append(tags, batch[i].Tag)
	}
	c.tags, c.unacked = tags, c.unacked+len(batch)-len(tags)*s.AckEvery
	if len(tags) == 0 {
		return nil
	}
	return c.subscription.Ack(tags, s.AckEvery > 1)
}
