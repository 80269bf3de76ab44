package core_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/mqbench/mqbench/core"
)

// A steppedClock moves only when it is told to, and rings its alarms in the caller's goroutine.
type steppedClock struct {
	now time.Duration
	set []ringing // in order of deadline
}

type ringing struct {
	alarm    *steppedAlarm
	deadline time.Duration
}

type steppedAlarm struct {
	clock    *steppedClock
	ring     func()
	deadline time.Duration
}

func (c *steppedClock) Now() time.Duration              { return c.now }
func (c *steppedClock) NewAlarm(ring func()) core.Alarm { return &steppedAlarm{clock: c, ring: ring} }
func (a *steppedAlarm) Stop()                           { a.deadline = -1 }

func (a *steppedAlarm) Set(deadline time.Duration) {
	i := len(a.clock.set)
	for i > 0 && a.clock.set[i-1].deadline > deadline {
		i--
	}
	a.deadline, a.clock.set = deadline, slices.Insert(a.clock.set, i, ringing{a, deadline})
}

func (c *steppedClock) advance(d time.Duration) {
	for c.now += d; len(c.set) > 0 && c.set[0].deadline <= c.now; {
		due := c.set[0]
		if c.set = c.set[1:]; due.alarm.deadline == due.deadline {
			due.alarm.ring()
		}
	}
}

// A stepper drives a broker as a simulation does: in one goroutine, one message at a time.
// A delivery is held until so many later ones have come, and then acked or rejected.
type stepper struct {
	fixture
	clock     steppedClock
	random    *rand.Rand
	publisher *core.Publisher
	messages  []core.Message
	consumers []*core.Consumer
	notified  []int
	working   []work
	rejects   float64
	onSettle  func(consumer int, d core.Delivery)

	batch [1]core.Publishing
	buf   [8]core.Delivery
	tags  [1]uint64
}

type work struct {
	consumer int
	core.Delivery
}

// newStepper gives each queue its consumers, and a retry loop if there are rejects.
func newStepper(t testing.TB, queues, consumers, prefetch int, rejects float64, arguments core.Table) *stepper {
	s := &stepper{random: rand.New(rand.NewPCG(1, 1)), rejects: rejects}
	s.fixture = newFixture(t, core.Options{Clock: &s.clock, TrimStreams: true, OnDrop: func(string, core.Reason, core.Publishing) {}})
	s.publisher = s.NewPublisher()
	for i := range queues {
		name, wait := numbered("q", i), numbered("wait", i)
		if rejects > 0 {
			s.queue(name, deadLetterTo(wait, arguments))
			s.queue(wait, deadLetterTo(name, core.Table{"x-message-ttl": 1000}))
		} else {
			s.queue(name, arguments)
		}
		s.messages = append(s.messages, core.Message{RoutingKey: name, Priority: uint8(i % 7)})
		for range consumers {
			index := len(s.consumers)
			c, err := s.Consume(name,
				core.ConsumeOptions{Prefetch: prefetch, OnDelivery: func() { s.notified = append(s.notified, index) }})
			s.ok(err)
			s.consumers = append(s.consumers, c)
		}
	}
	return s
}

// step publishes one message, and settles deliveries in random order until no more than held are left.
func (s *stepper) step(id uint64, held int) {
	s.clock.advance(100 * time.Microsecond)
	s.batch[0] = core.Publishing{Message: &s.messages[s.random.IntN(len(s.messages))], ID: core.ID{Lo: id}}
	if _, err := s.publisher.PublishBatch(s.batch[:]); err != nil {
		s.t.Fatal(err)
	}
	s.settle(held)
}

func (s *stepper) settle(held int) {
	for s.poll(); len(s.working) > held; s.poll() {
		i, last := s.random.IntN(len(s.working)), len(s.working)-1
		w := s.working[i]
		s.working[i], s.working = s.working[last], s.working[:last]
		var err error
		if s.tags[0] = w.Tag; s.rejects > 0 && s.random.Float64() < s.rejects {
			err = s.consumers[w.consumer].Nack(w.Tag, false, false)
		} else if err = s.consumers[w.consumer].AckEach(s.tags[:], false); s.onSettle != nil {
			s.onSettle(w.consumer, w.Delivery)
		}
		if err != nil {
			s.t.Fatal(err)
		}
	}
}

func (s *stepper) poll() {
	for _, consumer := range s.notified {
		for n := len(s.buf); n == len(s.buf); {
			n = s.consumers[consumer].Poll(s.buf[:])
			for _, d := range s.buf[:n] {
				s.working = append(s.working, work{consumer, d})
			}
		}
	}
	s.notified = s.notified[:0]
}

var queueKinds = map[string]core.Table{
	"classic":  nil,
	"priority": {"x-max-priority": 5},
	"single":   {"x-single-active-consumer": true},
	"quorum":   {"x-queue-type": "quorum"},
	"stream":   {"x-queue-type": "stream"},
}

func TestSteppedRunsRepeatAndLoseNothing(t *testing.T) {
	const messages, consumers = 3000, 3
	for kind, arguments := range queueKinds {
		t.Run(kind, func(t *testing.T) {
			rejects, copies := 0.2, 1
			if kind == "stream" {
				rejects, copies = 0, consumers
			}
			run := func() (log []string) {
				s, acks := newStepper(t, 7, consumers, 4, rejects, arguments), make([]int, messages)
				s.onSettle = func(consumer int, d core.Delivery) {
					acks[d.ID.Lo]++
					log = append(log, fmt.Sprint(s.clock.now, consumer, d.ID, d.Tag, d.Message.Headers["x-death"] != nil))
				}
				for id := range uint64(messages) {
					s.step(id, int(id/10%100))
				}
				for s.settle(0); len(s.clock.set) > 0; s.settle(0) {
					s.clock.advance(time.Second)
				}
				s.equal([]int{slices.Min(acks), slices.Max(acks)}, []int{copies, copies})
				for _, status := range s.Queues() {
					s.counts(status.Name, 0, 0)
				}
				return log
			}
			if !slices.Equal(run(), run()) {
				t.Error("two runs differ")
			}
		})
	}
}

func TestSteadySteppingAllocatesNothing(t *testing.T) {
	for kind, arguments := range queueKinds {
		s, settled := newStepper(t, 2, 3, 4, 0, arguments), 0
		s.onSettle = func(int, core.Delivery) { settled++ }
		steps := func() {
			for range 5000 {
				s.step(0, 5)
			}
		}
		if allocations := testing.AllocsPerRun(5, steps); allocations > 0 || settled < 5*5000 {
			t.Errorf("%s: 5,000 messages allocate %v times, and %d were settled in all", kind, allocations, settled)
		}
	}
}

// BenchmarkStepped times one published message, through all its deliveries.
func BenchmarkStepped(b *testing.B) {
	for _, c := range []struct {
		kind                              string
		queues, consumers, prefetch, held int
		rejects                           float64
	}{
		{"classic", 1, 30, 1, 24, 0},
		{"quorum", 1, 30, 1, 24, 0},
		{"priority", 1, 30, 1, 24, 0},
		{"classic", 1, 2, 50, 60, 0},
		{"classic", 10_000, 1, 1, 2000, 0},
		{"classic", 1000, 20, 5, 2000, 0},
		{"classic", 1000, 20, 5, 2000, 0.2},
		{"quorum", 1000, 20, 5, 2000, 0.2},
	} {
		b.Run(fmt.Sprintf("kind=%s/queues=%d/consumers=%d/rejects=%v", c.kind, c.queues, c.consumers, c.rejects), func(b *testing.B) {
			s := newStepper(b, c.queues, c.consumers, c.prefetch, c.rejects, queueKinds[c.kind])
			for range 50_000 {
				s.step(0, c.held)
			}
			b.ReportAllocs()
			for b.Loop() {
				s.step(0, c.held)
			}
		})
	}
}

// BenchmarkPolledBatches times one message of batches of 64, spread over many queues.
func BenchmarkPolledBatches(b *testing.B) {
	s, batch := newStepper(b, 10_000, 1, 100, 0, nil), make([]core.Publishing, 64)
	for i := 0; b.Loop(); i = (i + 1) % len(batch) {
		if batch[i].Message = &s.messages[s.random.IntN(len(s.messages))]; i == len(batch)-1 {
			s.ok(second(s.publisher.PublishBatch(batch)))
			s.settle(0)
		}
	}
}

// BenchmarkFootprint sets up 1,000 queues, each with 20 consumers and a retry loop, and uses each consumer.
func BenchmarkFootprint(b *testing.B) {
	var size float64
	for b.Loop() {
		b.StopTimer()
		before := liveHeap()
		b.StartTimer()
		s := newStepper(b, 1000, 20, 5, 0.2, nil)
		b.StopTimer()
		for range 50_000 {
			s.step(0, 0)
		}
		runtime.GC() // empties the pool of publishers
		size = liveHeap() - before
		b.StartTimer()
	}
	b.ReportMetric(size/1e6, "MB")
}

func BenchmarkStatus(b *testing.B) {
	s := newStepper(b, 10_000, 1, 1, 0, nil)
	gauges := make([]core.Gauge, len(s.messages))
	for i, m := range s.messages {
		gauges[i], _ = s.Gauge(m.RoutingKey)
	}
	b.Run("by=name", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			if _, err := s.QueueStatus(s.messages[i%len(s.messages)].RoutingKey); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("by=gauge", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			gauges[i%len(gauges)].Read()
		}
	})
}
