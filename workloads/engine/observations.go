package engine

import (
	"math"
	"runtime"
	"time"

	"github.com/mqbench/mqbench/workloads/audit"
	"github.com/mqbench/mqbench/workloads/histogram"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/target"
)

// Observations are all that a run saw. Times count from the start of the window, and lists follow the job's.
type Observations struct {
	// Started is the real time of that start. Length is the window's, and Finished when the drain ended.
	Started          time.Time
	Length, Finished time.Duration
	// Failure is what cut the run short, if anything.
	Failure error
	// Drained says that nothing more was going to arrive when the run ended.
	Drained bool

	All       *Latencies
	Confirm   *histogram.Histogram
	Flows     []histogram.Histogram // their waits
	Producers []Producer
	Services  []Service
	Queues    []Queue
	Steps     []Step
	Points    []Point
	Stalls    []Stall

	Audit   result.Audit
	Report  target.Report
	Churned int64
	// CPU is the processor time that this process used over CPUSpan, of the Cores that it has.
	CPU, CPUSpan time.Duration
	Cores        int
}

// A Producer is what one producer did.
type Producer struct {
	Flow int
	// Sent counts the messages sent in the window, and AfterWindow those due in it and sent later.
	Sent, AfterWindow int64
	ByStep            []int64
	// Waited is the time in the window for which the in-flight window was full.
	Waited time.Duration
	// LastSend is when its last message went, and Lag how late that was.
	LastSend, Lag time.Duration
}

// A Service is what one service's consumers did.
type Service struct {
	Latencies *Latencies // nil if the run has too many services
	Consumers []Consumer
}

// A Consumer is what the nth consumer of a service did in the window.
type Consumer struct {
	Attempts int64
	Busy     time.Duration        // nominal work, over all its workers
	Wait     *histogram.Histogram // nil if the run has too many consumers
}

// A Queue is what happened in one queue.
type Queue struct {
	audit.Account
	Depth
	InRate float64
	Series []QueuePoint
}

// A Depth is the most ready messages that a queue was seen to have in the window.
type Depth struct {
	Peak int
	// EmptyAt is when it was first seen empty after that, or clock.Never.
	PeakAt, EmptyAt time.Duration
}

// A Step is what happened between two changes of the load.
type Step struct {
	Wait      histogram.Histogram
	Attempts  int64
	PeakDepth int
}

// A Point is one of the run's series, with the fewest copies that were due and unconsumed at any time in it.
type Point struct {
	result.Point
	Backlog float64
}

// A QueuePoint is one of a queue's series, with the copies that were ready or with consumers at its end.
type QueuePoint struct {
	result.QueuePoint
	Backlog int64
}

// A Stall is a gap in one queue's deliveries while they were due, or in confirms.
type Stall struct {
	Queue    int
	From, To time.Duration
}

// NoQueue is the Queue of a stall in confirms.
const NoQueue = -1

// observe gathers what the tasks have seen, once all have ended.
func (d *director) observe(report target.Report, finished time.Duration, failure error) *Observations {
	j, t := d.job, d.timeline.Load()
	o := &Observations{
		Started: d.started.Add(t.from), Length: d.length(failure == nil), Finished: finished - t.from, Failure: failure,
		Confirm: &d.confirms.latency, Report: report, Churned: d.churner.measured,
		CPU: d.last.cpu - d.first.cpu, CPUSpan: d.last.time - d.first.time, Cores: runtime.GOMAXPROCS(0),
	}
	accounts := d.closeBooks(o, finished)
	for _, p := range d.pools {
		p.pending.Flush()
	}
	d.sampler.endAt(o.Length)
	o.Points = d.sampler.points

	sum := &d.pools[0].tally
	for _, p := range d.pools[1:] {
		sum.merge(&p.tally)
	}
	o.All, o.Flows, o.Steps = sum.all, sum.flows, sum.steps
	if o.Flows == nil {
		o.Flows = []histogram.Histogram{o.All.Wait.Histogram}
	}
	for i := range o.Steps {
		o.Steps[i].PeakDepth = d.watcher.stepPeaks[i]
	}
	for _, stall := range append(sum.stalls, d.confirms.stalls...) {
		o.Stalls = append(o.Stalls, Stall{stall.Queue, stall.From - t.from, stall.To - t.from})
	}
	for _, p := range d.producers {
		seen := p.seen
		seen.Lag, seen.LastSend = seen.LastSend-p.marks.latest(p.sequence), seen.LastSend-t.from
		o.Producers = append(o.Producers, seen)
	}
	o.Services = make([]Service, len(d.services))
	for i := range d.services {
		o.Services[i].Latencies = d.services[i].latencies
		for n := range d.services[i].seats {
			o.Services[i].Consumers = append(o.Services[i].Consumers, d.services[i].seats[n].Consumer)
		}
	}
	if len(o.Services) == 1 {
		o.Services[0].Latencies = o.All
	}
	span := d.last.time - d.first.time
	if j.Duration == 0 {
		span = o.Length
	}
	o.Queues = make([]Queue, len(accounts))
	for i := range o.Queues {
		o.Queues[i] = Queue{Account: accounts[i], Depth: d.watcher.depths[i], InRate: perSecond(d.last.entered[i]-d.first.entered[i], span)}
		if d.sampler.queues != nil {
			o.Queues[i].Series = d.sampler.queues[i]
		}
	}
	return o
}

func (y *tally) merge(other *tally) {
	y.all.Merge(other.all)
	for i := range y.flows {
		y.flows[i].Merge(&other.flows[i])
	}
	for i := range y.steps {
		y.steps[i].Wait.Merge(&other.steps[i].Wait)
		y.steps[i].Attempts += other.steps[i].Attempts
	}
	y.stalls = append(y.stalls, other.stalls...)
}

// length returns that of the window. A finished count run's ends with its
// last message, not with the wait that confirmed it to be the last.
func (d *director) length(finished bool) time.Duration {
	t := d.timeline.Load()
	if d.job.Duration > 0 || !finished {
		return t.to - t.from
	}
	end := t.from
	for _, p := range d.producers {
		end = max(end, p.seen.LastSend)
	}
	for _, p := range d.pools {
		end = max(end, p.lastDone)
	}
	return min(end, t.to) - t.from
}

// closeBooks balances the audit, and records the messages that never reached a
// consumer at their age, so that overload cannot hide behind the end of the run.
func (d *director) closeBooks(o *Observations, finished time.Duration) (accounts []audit.Account) {
	j, t := d.job, d.timeline.Load()
	waiting := func(s *service, own *Latencies, stamp target.Stamp, until time.Duration, copies int64) {
		if t.times(stamp.Time) && copies > 0 {
			sample := histogram.NewSample(s.pool.since(stamp, until), copies, true)
			if s.pool.addWait(&sample, stamp, t); own != nil {
				own.Wait.AddAt(&sample, stamp.Time-t.from)
			}
		}
	}
	end := audit.Ending{Outage: len(o.Report.Outages) > 0}
	if seen := d.watcher.latest.Load(); d.watcher.drained.Load() && !seen.InTransit {
		o.Drained = true
		if !j.Live.Reply { // a reply that never came counts at its age
			end.Ready = seen.Ready
		}
	}
	oldest := map[*service]target.Stamp{}
	o.Audit, accounts = d.ledger.Balance(end, func(queue, producer int, sequence uint64) {
		s, stamp := &d.services[j.ServicesOf[queue][0]], target.NewStamp(producer, sequence, d.producers[producer].marks.latest(sequence))
		waiting(s, s.latencies, stamp, finished, 1)
		if first, found := oldest[s]; !found || stamp.Time < first.Time {
			oldest[s] = stamp
		}
	})
	for s, stamp := range oldest {
		s.queue.noteArrival(&target.Delivery{Stamp: stamp}, 0, finished, s.queue.arrived, t, s.pool)
	}
	for _, p := range d.producers {
		consumed, held := p.flow.MeanCopies()
		p.eachUnsent(t, func(scheduled time.Duration, count int64) {
			if o.Audit.Unsent += count; len(d.services) == 0 {
				return
			}
			waiting(&d.services[0], nil, target.NewStamp(p.index, p.sequence, scheduled), t.graceEnd,
				int64(math.Round(float64(count)*max(consumed, min(held, 1)))))
		})
	}
	return accounts
}
