package workloads

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/mqbench/mqbench/workloads/scenario"
	"github.com/mqbench/mqbench/workloads/target"
)

// A producer sends its share of the stream.
type producer struct {
	run       *run
	index     int
	publisher target.Publisher
	// turn and turns place it among the producers of all instances.
	turn, turns int64

	batch    []target.Send
	sequence uint64 // of the next message
	place    int    // of that message in the stream
	left     int64  // messages still to send

	// An open loop's next message is number n of the schedule.
	n      float64
	random *rand.Rand // nil for fixed arrivals

	// These are read once the producer has ended.
	measured    int64         // messages sent in the window
	afterWindow int64         // messages due before its end, and sent after it
	overdue     []target.Send // due, and not sent
	lastSend    time.Duration
	heldUp      time.Duration // in the window, by the broker or a full in-flight window
	waited      time.Duration // the part of heldUp spent on a full window
	marks       marks

	published atomic.Int64
	dueSince  atomic.Int64 // the scheduled time of the oldest unsent message
	_         cpu.CacheLinePad
}

func newProducer(r *run, index int) *producer {
	s := &r.scenario
	p := &producer{run: r, index: index, batch: make([]target.Send, s.Batch), left: math.MaxInt64}
	p.turn, p.turns = int64(index*s.Instance.Count+s.Instance.Index-1), int64(s.Producers*s.Instance.Count)
	p.sequence = r.plan.Start(int(p.turn), int(p.turns))
	p.place = int(p.sequence)
	if s.Count > 0 {
		p.left = p.shareOf(s.Count)
	}
	p.n = float64(p.turn)
	if s.Arrival == scenario.Poisson {
		p.random = rand.New(rand.NewPCG(uint64(s.Seed), uint64(p.turn)))
		p.n = p.gap()
	}
	p.dueSince.Store(int64(never))
	return p
}

func (p *producer) shareOf(total int64) int64 { return (total + p.turns - 1 - p.turn) / p.turns }

// gap returns how many of the schedule's messages lie between two of this producer's.
func (p *producer) gap() float64 {
	if p.random == nil {
		return float64(p.turns)
	}
	return p.random.ExpFloat64() * float64(p.turns)
}

// sendBacklog sends the producer's share of the backlog, whatever the window.
func (p *producer) sendBacklog(ctx context.Context) error {
	for left := p.shareOf(int64(p.run.scenario.Backlog)); left > 0; {
		if err := ctx.Err(); err != nil {
			return err
		}
		batch := p.batch[:min(left, int64(len(p.batch)))]
		p.run.window.release(-int(p.cost(len(batch))))
		limited, cancel := context.WithTimeout(ctx, stallLimit)
		_, err := p.send(limited, stampAll(batch, p.run.now()))
		cancel()
		if err != nil {
			return fmt.Errorf("publishing the backlog: %w", err)
		}
		left -= int64(len(batch))
	}
	return nil
}

func stampAll(batch []target.Send, at time.Duration) []target.Send {
	for i := range batch {
		batch[i].Stamp.Time = at
	}
	return batch
}

// produce sends the producer's share of the load. Nothing falls due once
// measuring has ended, and what is due may be sent until ctx does.
func (p *producer) produce(ctx, measuring context.Context) error {
	if p.run.scenario.OpenLoop() {
		return p.openLoop(ctx, measuring)
	}
	return p.closedLoop(ctx)
}

// closedLoop sends as fast as the window allows.
func (p *producer) closedLoop(ctx context.Context) error {
	r := p.run
	for p.left > 0 {
		most := int(min(p.left, int64(len(p.batch))))
		n := r.window.tryAcquire(most, p.cost)
		if n == 0 {
			n = r.window.acquire(most, p.cost)
		}
		now, t := r.now(), r.timeline.Load()
		if n == 0 || now >= t.to {
			r.window.release(int(p.cost(n)))
			return nil
		}
		sent, err := p.send(ctx, stampAll(p.batch[:n], now))
		p.lastSend = now
		if now >= t.from {
			p.measured += int64(sent)
		}
		if err != nil {
			return unlessEnded(ctx, err)
		}
	}
	return nil
}

// openLoop sends each message when it is due, or as soon after as it can. A
// batch is what is due already, and every message keeps its scheduled time.
func (p *producer) openLoop(ctx, measuring context.Context) error {
	r := p.run
	sleeper, err := r.timers(measuring)
	if err != nil {
		return err
	}
	defer sleeper.Close()
	defer p.dueSince.Store(int64(never))
	start := r.timeline.Load().start
	due := start + r.schedule.timeOf(p.n)
	for now := r.now(); p.left > 0; {
		t := r.timeline.Load()
		if due >= t.to || now >= t.graceEnd {
			return nil
		}
		p.dueSince.Store(int64(due))
		if due > now {
			sleeper.SleepUntil(r.base.Add(due))
			now = r.now()
			continue
		}
		n := 0
		for most := int(min(p.left, int64(len(p.batch)))); n < most && due <= now && due < t.to; n++ {
			p.batch[n].Stamp.Time = due
			p.n += p.gap()
			due = start + r.schedule.timeOf(p.n)
		}
		now, err = p.sendDue(ctx, p.batch[:n], now)
		if err != nil || len(p.overdue) > 0 {
			return unlessEnded(ctx, err)
		}
	}
	return nil
}

// sendDue sends a batch as the window lets it through, and returns the time
// afterwards. What it could not send before the end is left in overdue.
func (p *producer) sendDue(ctx context.Context, batch []target.Send, now time.Duration) (time.Duration, error) {
	r := p.run
	began := now
	var err error
	for len(batch) > 0 && err == nil {
		n := r.window.tryAcquire(len(batch), p.cost)
		if n == 0 {
			full := r.now()
			p.dueSince.Store(int64(batch[0].Stamp.Time))
			n = r.window.acquire(len(batch), p.cost)
			if n == 0 {
				break
			}
			p.waited += r.timeline.Load().overlap(full, r.now())
		}
		n, err = p.send(ctx, batch[:n])
		batch, now = batch[n:], r.now()
		p.lastSend = now
		if t := r.timeline.Load(); now >= t.to {
			p.afterWindow += int64(n)
		} else if now >= t.from {
			p.measured += int64(n)
		}
	}
	if len(batch) > 0 {
		now = r.now()
	}
	p.overdue = batch
	p.heldUp += r.timeline.Load().overlap(began, now)
	return now, err
}

// cost returns the copies that the next n messages make.
func (p *producer) cost(n int) int64 { return p.run.plan.Copies(p.place, n) }

// send publishes the next messages, for which the window has made room and
// whose times are set. It gives back the room of those that did not go.
func (p *producer) send(ctx context.Context, batch []target.Send) (sent int, err error) {
	r, stream := p.run, p.run.plan.Stream
	id, place := target.NewStamp(p.index, p.sequence, 0).ID, p.place
	for i := range batch {
		batch[i].Stamp.ID, batch[i].Message, batch[i].Size = id+uint64(i), stream[place], uint32(r.scenario.Size.Mean())
		place++
		if place == len(stream) {
			place = 0
		}
	}
	r.ledger.Sent(p.index, p.sequence+uint64(len(batch)))
	sent, err = p.publisher.Publish(ctx, batch)
	if sent < len(batch) {
		r.ledger.Sent(p.index, p.sequence+uint64(sent))
		r.window.release(int(p.cost(len(batch)) - p.cost(sent)))
		place = (p.place + sent) % len(stream)
	}
	p.sequence, p.place, p.left = p.sequence+uint64(sent), place, p.left-int64(sent)
	if sent > 0 {
		p.marks.note(p.sequence, batch[sent-1].Stamp.Time)
		p.published.Add(int64(sent))
	}
	return sent, err
}

// eachUnsent visits the messages that were scheduled before the window's end and
// never sent, in groups, each with the scheduled time of its youngest.
func (p *producer) eachUnsent(t *timeline, visit func(scheduled time.Duration, count int64)) {
	const groups = 1000
	for _, send := range p.overdue {
		visit(send.Stamp.Time, 1)
	}
	schedule, turns := p.run.schedule, float64(p.turns)
	if t.start+schedule.timeOf(p.n) >= t.to {
		return
	}
	rest := min(int64(math.Ceil((schedule.countBy(t.to-t.start)-p.n)/turns)), p.left-int64(len(p.overdue)))
	for done := int64(0); done < rest; {
		count := min(rest/groups+1, rest-done)
		done += count
		visit(min(t.start+schedule.timeOf(p.n+float64(done-1)*turns), t.to-1), count)
	}
}
