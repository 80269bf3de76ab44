package engine

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mqbench/mqbench/internal/bitmix"
	"github.com/mqbench/mqbench/workloads/audit"
	"github.com/mqbench/mqbench/workloads/clock"
	"github.com/mqbench/mqbench/workloads/dist"
	"github.com/mqbench/mqbench/workloads/histogram"
	"github.com/mqbench/mqbench/workloads/job"
	"github.com/mqbench/mqbench/workloads/target"
)

// The most consumers, and services, that get histograms of their own.
const (
	mostTimedConsumers = 256
	mostTimedServices  = 5000
)

// timesServices reports whether each service gets histograms. In a run that only seeks the peak rate, those of many would lower it.
func timesServices(j *job.Job) bool {
	return len(j.Services) <= mostTimedConsumers || len(j.Services) <= mostTimedServices && (j.OpenLoop || j.Timed)
}

// A service is a group of one queue's consumers. Its pool's lock guards what changes.
type service struct {
	*job.Service
	pool      *pool
	queue     *queue
	latencies *Latencies // nil if they are the run's, or there are too many services
	held      int64      // deliveries that its consumers have received and not finished
	attempts  int64      // in the whole run
	seed      uint64
	lag       time.Duration // how late its consumers' times run
	// instant says that its consumers take no time and never fail; retries that what they reject comes back.
	instant, retries bool

	recent      histogram.Histogram // the waits of first attempts since the queues' last sample
	seats       []seat
	firstReader int         // among the consumers of its queue
	consumers   []*consumer // that are there now; the deployer's own
}

// A seat is the place of a service's nth consumer, whoever holds it.
type seat struct {
	Consumer
	work dist.Dist[time.Duration]
	// carry is the most lateness that is made up for. Past what a full prefetch would have covered, it is a stall and stays lost.
	carry time.Duration
}

// wideFanOut is the number of copies of each message from which consuming them is most of a run's work.
const wideFanOut = 16

// coresForPools leaves up to half the cores to the producers, unless those have little to do.
func coresForPools(j *job.Job) int {
	cores := runtime.GOMAXPROCS(0)
	fansOut := func(f job.Flow) bool {
		copies, _ := f.MeanCopies()
		return copies >= wideFanOut
	}
	switch {
	case j.Virtual:
		return 1
	case slices.ContainsFunc(j.Flows, fansOut):
		return cores
	}
	return cores - min(j.Producers(), cores/2)
}

// newServices returns the job's services, and the pools that step them. All of a queue's consumers share a pool.
func newServices(s *shared, producers []*producer) ([]service, []*pool) {
	j := s.job
	pools := make([]*pool, max(1, min(len(j.Services), coresForPools(j))))
	for i := range pools {
		pools[i] = newPool(s, producers, len(pools))
	}
	services, seats := make([]service, len(j.Services)), make([]seat, j.Consumers())
	timedSeats, queues := len(seats) <= mostTimedConsumers, 0
	for index, members := range j.ServicesOf {
		if members == nil {
			continue
		}
		q, readers := newQueue(j, index), 0
		for _, i := range members {
			v, spec := &services[i], &j.Services[i]
			*v = service{
				Service: spec, pool: pools[queues%len(pools)], queue: q, seed: bitmix.Of(s.seed + uint64(index)),
				lag: spec.RTT - spec.RTT/2, instant: !spec.TakesTime() && !spec.Fails() && spec.ConsumerSteps == nil,
				retries: j.Plan.Queues[index].Retries, firstReader: readers,
			}
			v.recent.Precision = histogram.TwoDigits
			if len(services) > 1 && timesServices(j) {
				v.latencies = newLatencies(j, histogram.TwoDigits, serviceSlices)
			}
			v.seats, seats, readers = seats[:spec.Consumers], seats[spec.Consumers:], readers+spec.Consumers
			for n := range v.seats {
				v.seats[n] = newSeat(spec, n, timedSeats)
			}
		}
		queues++
	}
	return services, pools
}

func newSeat(s *job.Service, n int, timed bool) seat {
	place, buffered := seat{work: s.WorkOf(n)}, s.Window
	if buffered == 0 {
		buffered = receiveBatch
	}
	place.carry = max(minCarry, time.Duration(float64(buffered)*place.work.Mean()))
	if timed {
		place.Wait = &histogram.Histogram{Precision: histogram.TwoDigits}
	}
	return place
}

// A deployer makes each service's consumers come and go as its steps say.
type deployer struct {
	*shared
	task     clock.Task
	running  context.Context
	target   target.Target
	services []service
	stepped  []*service
	started  bool

	present atomic.Int64
}

func newDeployer(running context.Context, s *shared, services []service) *deployer {
	d := &deployer{shared: s, running: running, services: services}
	for i := range services {
		if services[i].ConsumerSteps != nil {
			d.stepped = append(d.stepped, &services[i])
		}
	}
	d.task = s.clock.NewTask(d.step)
	return d
}

// start subscribes the first consumers one by one, which fixes each queue's rotation.
func (d *deployer) start(ctx context.Context) error {
	d.started = true
	for i := range d.services {
		count, _ := d.services[i].ConsumersAt(0)
		if err := d.scale(ctx, &d.services[i], count); err != nil {
			return err
		}
	}
	return nil
}

// step follows the steps to the end of the window. After that a service keeps its consumers,
// and one without any gets them as planned, or for the drain at the latest.
func (d *deployer) step() time.Duration {
	t, next := d.timeline.Load(), never
	if t.start == never {
		return never
	}
	var err error
	if !d.started {
		err = d.start(d.running)
	}
	for i := 0; i < len(d.stepped) && err == nil; i++ {
		s, now := d.stepped[i], d.clock.Now()
		if now >= t.to && len(s.consumers) > 0 {
			continue
		}
		count, until := s.ConsumersAt(now - t.from)
		if now >= t.graceEnd {
			count = s.Consumers
		}
		err, next = d.scale(d.running, s, count), min(next, t.from+until)
	}
	if err = unlessEnded(d.running, err); err != nil {
		d.fail(err)
		return never
	}
	return next
}

// scale adds consumers to a service, or has its latest leave.
func (d *deployer) scale(ctx context.Context, s *service, count int) error {
	d.present.Add(int64(min(count-len(s.consumers), 0)))
	for _, c := range s.consumers[min(count, len(s.consumers)):] {
		c.leaving.Store(true)
		s.pool.notify(c)
	}
	s.consumers = slices.Delete(s.consumers, min(count, len(s.consumers)), len(s.consumers))
	for n := len(s.consumers); n < count; n++ {
		// It counts as listed until it has its subscription, so that its pool does not look before.
		c := &consumer{service: s, seat: &s.seats[n], reader: d.ledger.Reader(s.Queue, s.firstReader+n), listed: true}
		options := target.SubscribeOptions{Prefetch: s.Prefetch, AutoAck: s.AutoAck, OnDelivery: func() { s.pool.notify(c) }}
		subscription, err := d.target.Subscribe(ctx, s.Queue, options)
		if err != nil {
			return err
		}
		c.reader.Outside, _ = subscription.(audit.Outside)
		locked(&s.pool.mu, func() { s.queue.roomSince = d.clock.Now() })
		locked(&s.pool.inboxMu, func() { c.subscription, c.listed = subscription, false })
		s.pool.notify(c)
		s.consumers = append(s.consumers, c)
		d.present.Add(1)
	}
	return nil
}

func locked(mu *sync.Mutex, f func()) {
	mu.Lock()
	defer mu.Unlock()
	f()
}
