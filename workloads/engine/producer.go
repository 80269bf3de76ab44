package engine

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/cpu"

	"github.com/mqbench/mqbench/internal/bitmix"
	"github.com/mqbench/mqbench/workloads/clock"
	"github.com/mqbench/mqbench/workloads/job"
	"github.com/mqbench/mqbench/workloads/target"
)

// A producer sends its share of a flow.
type producer struct {
	*shared
	waiter
	flow      *job.Flow
	flowIndex int
	index     int // among all of the run
	publisher target.Publisher
	sending   context.Context // ends with the grace period
	onEnd     func()
	// turn and turns place it among the flow's producers in all instances.
	turn, turns int64

	batch    []target.Send
	due      []target.Send // the part of batch that is due and not sent
	cost     func(n int) load
	sequence uint64 // of the next message
	place    int    // of that message in the stream
	left     int64  // messages still to send
	ended    bool

	// An open loop's next message is number n of the schedule, and due so long after the start.
	n      float64
	next   time.Duration
	random *rand.Rand // nil for fixed arrivals

	fullSince time.Duration // when the window had no room; never while it has
	marks     marks
	waits     windowWaits
	seen      Producer

	published atomic.Int64
	dueSince  atomic.Int64 // the scheduled time of the oldest unsent message
	_         cpu.CacheLinePad
}

// newProducer returns the nth producer of a flow.
func newProducer(s *shared, flow, n, index int) *producer {
	j, f := s.job, &s.job.Flows[flow]
	p := &producer{shared: s, flow: f, flowIndex: flow, index: index, batch: make([]target.Send, j.Batch), left: math.MaxInt64,
		fullSince: never}
	p.turn, p.turns = int64(n*j.Instance.Count+j.Instance.Index-1), int64(f.Producers*j.Instance.Count)
	p.sequence = f.Start(int(p.turn), int(p.turns))
	p.place, p.cost = int(p.sequence), p.loadOf
	p.seen = Producer{Flow: flow, ByStep: make([]int64, len(j.Steps))}
	if j.Count > 0 {
		p.left = p.shareOf(f.Count)
	}
	if f.Schedule != nil {
		p.n = float64(p.turn)
		if f.Poisson {
			p.random = rand.New(rand.NewPCG(s.seed, uint64(flow)<<32|uint64(p.turn)))
			p.n = p.gap()
		}
		p.next = f.Schedule.TimeOf(p.n)
	}
	p.dueSince.Store(int64(never))
	p.task = s.clock.NewTask(p.step)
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
	for left := p.shareOf(p.flow.Backlog); left > 0; {
		if err := ctx.Err(); err != nil {
			return err
		}
		n := int(min(left, int64(len(p.batch))))
		p.window.take(p.cost(n))
		limited, cancel := context.WithTimeout(ctx, stallLimit)
		_, err := p.send(limited, stampAll(p.batch[:n], p.clock.Now()))
		cancel()
		if err != nil {
			return fmt.Errorf("publishing the backlog: %w", err)
		}
		left -= int64(n)
	}
	return nil
}

func stampAll(batch []target.Send, at time.Duration) []target.Send {
	for i := range batch {
		batch[i].Stamp.Time = at
	}
	return batch
}

// step sends one batch. Nothing falls due once the window has ended, and what is due may be sent until the grace period does.
func (p *producer) step() time.Duration {
	t := p.timeline.Load()
	switch {
	case p.ended || t.start == never:
		return never
	case p.flow.Schedule == nil:
		return p.flatOut(t)
	}
	return p.onSchedule(t)
}

// bulkRoom is how many messages a producer with small batches takes room for at once, if the window is ample.
const bulkRoom = 64

// flatOut sends as fast as the window allows.
func (p *producer) flatOut(t *timeline) time.Duration {
	if p.left == 0 {
		return p.end(nil)
	}
	most := len(p.batch)
	if p.job.Window.Ample {
		most *= max(1, bulkRoom/most)
	}
	room := p.acquire(int(min(p.left, int64(most))))
	for now := p.clock.Now(); now < t.to; now = p.clock.Now() {
		if room == 0 {
			return never
		}
		sent, err := p.send(p.sending, stampAll(p.batch[:min(room, len(p.batch))], now))
		p.count(sent, now, t)
		if room -= sent; err != nil {
			return p.endWith(room, err)
		}
		if room == 0 {
			return clock.Again
		}
	}
	return p.endWith(room, nil)
}

// onSchedule sends each message when it is due, or as soon after as it can. A
// batch is what is due already, and every message keeps its scheduled time.
func (p *producer) onSchedule(t *timeline) time.Duration {
	now := p.clock.Now()
	if len(p.due) == 0 {
		n := 0
		for most := int(min(p.left, int64(len(p.batch)))); n < most && t.start+p.next <= min(now, t.to-1); n++ {
			p.batch[n].Stamp.Time = t.start + p.next
			p.n += p.gap()
			p.next = p.flow.Schedule.TimeOf(p.n)
		}
		p.due = p.batch[:n]
	}
	if now >= t.graceEnd {
		return p.end(nil)
	}
	if len(p.due) > 0 {
		p.dueSince.Store(int64(p.due[0].Stamp.Time))
		n := p.acquire(len(p.due))
		if n == 0 && p.job.Window.Final {
			p.fail(fmt.Errorf("%w of %s copies", ErrBacklog, humanize.Comma(job.MostBacklog)))
		}
		if n == 0 {
			return never
		}
		sent, err := p.send(p.sending, p.due[:n])
		p.due = p.due[sent:]
		if p.count(sent, p.clock.Now(), p.timeline.Load()); err != nil {
			return p.endWith(n-sent, err)
		}
	}
	switch next := t.start + p.next; {
	case len(p.due) > 0:
		return clock.Again
	case p.left == 0 || next >= t.to:
		return p.end(nil)
	default:
		p.dueSince.Store(int64(next))
		return next
	}
}

// acquire takes room for up to most messages. If there is none, the producer is woken when there may be.
func (p *producer) acquire(most int) (n int) {
	if n = p.window.tryAcquire(most, p.cost); n == 0 {
		n = p.window.acquireOrWait(most, p.cost, &p.waiter)
	}
	switch waited := p.fullSince != never; {
	case n == 0 && !waited:
		p.fullSince = p.clock.Now()
	case n > 0 && waited:
		if p.endWait(); p.flow.Schedule != nil { // else a message bears the time at which it was sent
			p.waits.note(p.sequence, p.clock.Now())
		}
	}
	return n
}

func (p *producer) endWait() {
	p.seen.Waited += p.timeline.Load().overlap(p.fullSince, p.clock.Now())
	p.fullSince = never
	p.window.passOn()
}

// endWith ends a producer that holds room for some unsent messages.
func (p *producer) endWith(room int, err error) time.Duration {
	p.window.release(p.cost(room))
	return p.end(err)
}

func (p *producer) end(err error) time.Duration {
	if err = unlessEnded(p.sending, err); err != nil {
		p.fail(err)
	}
	if p.fullSince != never {
		p.endWait()
	}
	p.ended = true
	p.dueSince.Store(int64(never))
	p.onEnd()
	return never
}

// count notes messages that went at a time.
func (p *producer) count(sent int, now time.Duration, t *timeline) {
	p.seen.LastSend = now
	switch {
	case now >= t.to:
		p.seen.AfterWindow += int64(sent)
	case now >= t.from:
		p.seen.Sent += int64(sent)
		if t.steps != nil {
			p.seen.ByStep[t.stepAt(now)] += int64(sent)
		}
	}
}

// loadOf returns the load of the next n messages.
func (p *producer) loadOf(n int) (l load) {
	l.copies, l.held = p.flow.Copies(p.place, n)
	for i := 0; i < n && p.window.sizeOf != nil; i++ {
		copies, _ := p.flow.Copies((p.place+i)%len(p.flow.Stream), 1)
		l.bytes += copies * int64(p.sizeOf(target.NewStamp(p.index, p.sequence+uint64(i), 0)))
	}
	return l
}

// sizeOf returns the body length of one of the producer's messages.
func (p *producer) sizeOf(stamp target.Stamp) int {
	if sizes := p.job.Plan.Sizes; sizes != nil && sizes[p.flow.MessageAt(stamp.Sequence())] > 0 {
		return sizes[p.flow.MessageAt(stamp.Sequence())]
	}
	return p.flow.Size.Draw(bitmix.Of(p.seed ^ bitmix.Of(^stamp.ID)))
}

// send publishes the next messages, for which the window has made room and
// whose times are set. Only with an error do some not go.
func (p *producer) send(ctx context.Context, batch []target.Send) (sent int, err error) {
	stream, size := p.flow.Stream, uint32(p.flow.Size.Max())
	id, place := target.NewStamp(p.index, p.sequence, 0).ID, p.place
	for i := range batch {
		batch[i].Stamp.ID, batch[i].Message, batch[i].Size = id+uint64(i), stream[place], size
		if place++; place == len(stream) {
			place = 0
		}
	}
	for i := 0; i < len(batch) && (p.flow.Size.Varies() || p.job.Plan.Sizes != nil); i++ {
		batch[i].Size = uint32(p.sizeOf(batch[i].Stamp))
	}
	p.ledger.Sent(p.index, p.sequence+uint64(len(batch)))
	sent, err = p.publisher.Publish(ctx, batch)
	if sent < len(batch) {
		place = (p.place + sent) % len(stream)
	}
	p.sequence, p.place, p.left = p.sequence+uint64(sent), place, p.left-int64(sent)
	if sent < len(batch) {
		p.ledger.Sent(p.index, p.sequence)
	}
	if sent > 0 {
		p.marks.note(p.sequence, batch[sent-1].Stamp.Time)
		p.published.Add(int64(sent))
	}
	return sent, err
}

// overdue returns how many copies the messages that are due and unsent would make.
func (p *producer) overdue(now time.Duration) float64 {
	since, start := time.Duration(p.dueSince.Load()), p.timeline.Load().start
	if since >= now {
		return 0
	}
	copies, _ := p.flow.MeanCopies()
	return (p.flow.Schedule.CountBy(now-start) - p.flow.Schedule.CountBy(since-start)) / float64(p.turns) * copies
}

// eachUnsent visits the messages that were scheduled before the window's end and
// never sent, in groups, each with the scheduled time of its youngest.
func (p *producer) eachUnsent(t *timeline, visit func(scheduled time.Duration, count int64)) {
	const groups = 1000
	for _, send := range p.due {
		visit(send.Stamp.Time, 1)
	}
	schedule, turns := p.flow.Schedule, float64(p.turns)
	if schedule == nil || t.start+p.next >= t.to {
		return
	}
	rest := min(int64(math.Ceil((schedule.CountBy(t.to-t.start)-p.n)/turns)), p.left-int64(len(p.due)))
	for done := int64(0); done < rest; {
		count := min(rest/groups+1, rest-done)
		done += count
		visit(min(t.start+schedule.TimeOf(p.n+float64(done-1)*turns), t.to-1), count)
	}
}
