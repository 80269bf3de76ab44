package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/clock"
	"github.com/mqbench/mqbench/workloads/engine"
	"github.com/mqbench/mqbench/workloads/job"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/target"
	"github.com/mqbench/mqbench/workloads/wire"
)

const (
	// awayLimit is how long consume waits for a broker that does not answer.
	awayLimit = time.Minute
	// awaitPoll is how often it is asked before the first message.
	awaitPoll = 100 * time.Millisecond
	// fewestTimed deliveries give a rate that one more or less moves by 2%.
	fewestTimed = 50
)

// A receiver is the consuming side. The engine can settle only the deliveries that it lets in.
type receiver struct {
	target.Target
	job         *job.Job
	wire        *wire.Wire
	clock       clock.Clock
	interrupted context.Context
	books       []book // by queue
	arrived     chan struct{}

	mu            sync.Mutex
	subscriptions []*subscription // that have not left
	begun         bool
	admitted      int64
	prefetched    int64 // before the window began
	// shut says that no more deliveries are let in, and end why none is asked for.
	shut                      bool
	end                       string
	failure                   error
	opened, active, reachable time.Duration
}

func newReceiver(ctx context.Context, j *job.Job, w *wire.Wire, c clock.Clock) *receiver {
	w.Careful = !j.Live.TakeAll
	r := &receiver{job: j, wire: w, clock: c, interrupted: ctx, books: make([]book, len(j.Plan.Queues)), arrived: make(chan struct{}, 1)}
	for i := range r.books {
		r.books[i].init(w, j.Plan.Topology.Queues[i].Name)
		for _, service := range j.ServicesOf[i] {
			r.books[i].Consumers += j.Services[service].Consumers
		}
	}
	return r
}

func (r *receiver) open(ctx context.Context, setup target.Setup, inner target.Opener) (_ target.Target, err error) {
	if r.Target, err = inner(ctx, setup); err != nil {
		return nil, err
	}
	if status, err := r.Target.Status(ctx); err == nil {
		for queue, ready := range status.Ready {
			r.books[queue].backlog = int64(ready)
		}
	}
	return r, nil
}

// Await implements engine.Intake.
func (r *receiver) Await(ctx context.Context) {
	if slices.ContainsFunc(r.books, func(b book) bool { return b.backlog != 0 }) {
		r.prefetched = int64(r.ask(ctx).Unacked)
	}
	now := r.clock.Now()
	r.opened, r.active, r.reachable = now, now, now
	// Steps count from the start, and may begin without consumers.
	for r.job.Steps == nil && !r.Ended(false) {
		select {
		case <-r.arrived:
			return
		case <-r.interrupted.Done():
		case <-time.After(awaitPoll):
			r.ask(ctx)
		}
	}
}

// ask is Status for a broker that may be away, which that notes.
func (r *receiver) ask(ctx context.Context) target.Status {
	ctx, cancel := context.WithTimeout(ctx, 10*awaitPoll)
	defer cancel()
	status, _ := r.Status(ctx)
	return status
}

// Begin implements engine.Intake.
func (r *receiver) Begin() {
	r.mu.Lock()
	r.begun = true
	waiting := slices.Clone(r.subscriptions)
	r.mu.Unlock()
	for _, s := range waiting {
		s.options.OnDelivery()
	}
}

// Ended implements engine.Ender.
func (r *receiver) Ended(working bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	live, now := &r.job.Live, r.clock.Now()
	if working || len(r.subscriptions) == 0 {
		r.active = now
	}
	idle := live.Idle
	if r.admitted == 0 {
		idle = live.FirstIdle
	}
	switch {
	case r.interrupted.Err() != nil && (r.end == "" || working):
		if r.stop("it was interrupted"); live.Deliveries > 0 || live.Length > 0 {
			r.failure = cmp.Or(r.failure, r.interrupted.Err())
		}
	case live.Length > 0 && now-r.opened >= live.Length:
		r.stop("its time was up")
	case now-r.reachable >= awayLimit:
		r.stop("the broker was away")
	case idle > 0 && r.reachable-r.active >= idle:
		r.stop("nothing came for " + units.Duration(idle))
	default:
		return r.end != "" && (r.failure != nil || !working)
	}
	return true
}

// stop asks for no more deliveries. The caller holds the lock.
func (r *receiver) stop(why string) {
	r.end = cmp.Or(r.end, why)
	for _, s := range r.subscriptions {
		s.Stop()
	}
}

func (r *receiver) Status(ctx context.Context) (target.Status, error) {
	began := r.clock.Now()
	status, err := r.Target.Status(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.active = r.clock.Now() // a broker that is away is not idle
		return status, err
	}
	r.reachable = began
	for queue := range r.books {
		b := &r.books[queue]
		b.Ended, b.Left, b.Seen = r.wire.Epoch.Add(began).UTC(), int64(status.Ready[queue]), max(b.Seen, status.Consumers[queue])
	}
	if r.end != "" { // what is left is not for this run to drain
		status.Ready, status.Unacked = make([]int, len(status.Ready)), 0
	}
	return status, nil
}

func (r *receiver) Subscribe(ctx context.Context, queue int, options target.SubscribeOptions) (target.Subscription, error) {
	s := &subscription{receiver: r, reader: reader{book: &r.books[queue]}, options: options}
	s.batches = slices.ContainsFunc(r.job.ServicesOf[queue], func(i int) bool { return r.job.Services[i].AckEvery > 1 })
	options.OnDelivery = func() {
		select {
		case r.arrived <- struct{}{}:
		default:
		}
		s.options.OnDelivery()
	}
	inner, err := r.Target.Subscribe(ctx, queue, options)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.Stoppable, r.subscriptions = inner.(target.Stoppable), append(r.subscriptions, s); r.end != "" {
		s.Stop()
	}
	return s, nil
}

// Close acknowledges what was let in and still waits for an acknowledgement of several. The broker gets the rest back.
func (r *receiver) Close(ctx context.Context) (target.Report, error) {
	for _, s := range r.subscriptions {
		_ = s.Stoppable.Ack(s.uncovered, false) // if that fails, they only come again
	}
	return r.Target.Close(ctx)
}

// A subscription is one consumer. It implements audit.Outside through its reader.
type subscription struct {
	target.Stoppable
	reader
	receiver *receiver
	options  target.SubscribeOptions
	// uncovered are the tags that were let in and not settled. It is kept only with batches, where acknowledgements cover several.
	uncovered []uint64
	batches   bool
}

// Poll lets in deliveries up to the first that must stay in its queue, and none after it. So no
// acknowledgement, even of several, can cover that one.
func (s *subscription) Poll(buf []target.Delivery) (n int, err error) {
	r := s.receiver
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.begun {
		return 0, nil
	}
	for got := len(buf); got == len(buf) && n == 0 && err == nil; {
		if got, err = s.Stoppable.Poll(buf); got > 0 {
			s.polled = r.clock.Now()
			n, r.active = r.admit(buf[:got], s.book), s.polled
		}
	}
	for i := 0; i < n && s.batches; i++ {
		s.uncovered = append(s.uncovered, buf[i].Tag)
	}
	return n, err
}

func (s *subscription) Ack(tags []uint64, multiple bool) error {
	s.uncovered = slices.DeleteFunc(s.uncovered, func(tag uint64) bool {
		return multiple && tag <= tags[len(tags)-1] || !multiple && slices.Contains(tags, tag)
	})
	return s.Stoppable.Ack(tags, multiple)
}

func (s *subscription) Nack(tag uint64, requeue bool) error {
	s.uncovered = slices.DeleteFunc(s.uncovered, func(other uint64) bool { return other == tag })
	return s.Stoppable.Nack(tag, requeue)
}

// admit returns how many of some deliveries are let in.
func (r *receiver) admit(batch []target.Delivery, b *book) (n int) {
	most := r.job.Live.Deliveries
	for i := range batch {
		foreign := batch[i].Stamp.ID == wire.Foreign
		if foreign {
			r.meetForeign(b)
		}
		switch {
		case r.shut:
			if b.withheld++; foreign {
				b.foreignWithheld++
			}
		default:
			if n, r.admitted = n+1, r.admitted+1; r.admitted == most {
				r.shut = true
				r.stop("it had its count")
			}
		}
	}
	return n
}

// meetForeign ends the run, unless it may take any message or has ended. The caller holds the lock.
func (r *receiver) meetForeign(b *book) {
	if r.wire.Careful && !r.shut {
		r.shut, r.failure = true, fmt.Errorf("queue %q holds a message that publish did not send, so consume stopped and returned it. "+
			"Each return counts towards a quorum queue's delivery limit, so do not run this again and again. "+
			"--take-all takes, and destroys, any message", b.Queue)
		r.stop("it met a foreign message")
	}
}

// Close looks through what came since the last Poll, as a foreign message there has stopped all consumers.
func (s *subscription) Close() {
	r := s.receiver
	r.mu.Lock()
	defer r.mu.Unlock()
	r.subscriptions = slices.DeleteFunc(r.subscriptions, func(other *subscription) bool { return other == s })
	s.Stoppable.Close()
	for rest := make([]target.Delivery, 1); ; {
		if n, _ := s.Stoppable.Poll(rest); n == 0 {
			return
		} else if rest[0].Stamp.ID == wire.Foreign {
			r.meetForeign(s.book)
		}
	}
}

func (r *receiver) correct(seen *engine.Observations) error {
	a := result.Audit{Abandoned: seen.Audit.Abandoned}
	for i := range r.books {
		b, q := &r.books[i], &seen.Queues[i]
		b.close()
		a, q.Rejected, q.Requeued = result.SumAudits([]result.Audit{a, b.counts}), b.counts.Rejected, b.counts.Requeued
	}
	if seen.Audit = a; !seen.Drained {
		seen.Report.Unverified = cmp.Or(seen.Report.Unverified, "consume could not see that the broker got its last acknowledgements")
	}
	return r.failure
}

func (r *receiver) describe(out *result.Run, _ *engine.Observations) {
	live := out.Live
	// Without work, what was prefetched is taken in no time.
	if live.End, out.RateDoubt = r.end, ""; r.admitted < fewestTimed || !r.job.Timed && 10*r.prefetched > r.admitted {
		out.RateDoubt = result.FewDeliveries
	}
	for i := range r.books {
		b := &r.books[i]
		live.Taken, live.Early, live.EarlyBy = append(live.Taken, b.Taken), live.Early+b.early, max(live.EarlyBy, b.earlyBy)
		if b.backlog == 0 && r.job.Steps == nil && b.quickest > 0 { // with steps, it may have waited for a consumer
			live.Quickest = min(cmp.Or(live.Quickest, b.quickest), b.quickest)
		}
		live.Others += b.counts.Foreign - b.foreignWithheld
	}
	for i := 0; i < len(out.Queues) && out.Measured > 0; i++ {
		b := &r.books[r.job.Plan.QueueIndex(out.Queues[i].Name)]
		came := b.counts.Delivered + b.counts.Foreign - b.foreignWithheld + b.Left - b.backlog
		out.Queues[i].InRate = float64(max(came, 0)) / out.Measured
	}
	if live.Early > 0 {
		out.Latency.Doubt, out.Warnings = result.ClocksDisagree, append(out.Warnings, live.ClockWarning())
	}
	if most := r.job.Live.Deliveries; r.admitted < most && r.failure == nil {
		out.Warnings = append(out.Warnings, fmt.Sprintf("Only %s of the %s deliveries came.", units.Count(r.admitted), units.Count(most)))
	}
}
