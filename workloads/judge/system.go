package judge

import (
	"cmp"
	"slices"
	"time"

	"github.com/mqbench/mqbench/workloads/clock"
	"github.com/mqbench/mqbench/workloads/engine"
	"github.com/mqbench/mqbench/workloads/histogram"
	"github.com/mqbench/mqbench/workloads/result"
)

// effort is what some consumers did in the window.
type effort struct {
	attempts        int64
	busy, available float64 // of their workers
}

func (f *effort) add(other effort) {
	f.attempts, f.busy, f.available = f.attempts+other.attempts, f.busy+other.busy, f.available+other.available
}

func (f effort) utilization() float64 { return min(ratio(f.busy, f.available), 1) }

// describeConsumers fills in the run's queues, services and consumers, and what adds up from them.
func (e *evidence) describeConsumers(out *result.Run) {
	j := e.job
	efforts, all := make([]effort, len(j.Services)), effort{}
	for i := range j.Services {
		s := &j.Services[i]
		for n, present := range s.Presence(e.Length) {
			c := &e.Services[i].Consumers[n]
			one := effort{c.Attempts, float64(c.Busy), float64(present) * float64(s.Concurrency)}
			if efforts[i].add(one); present == 0 && e.Length > 0 {
				continue
			}
			consumer := result.Consumer{
				Queue: j.Plan.Topology.Queues[s.Queue].Name, Service: s.Name, Work: time.Duration(s.WorkOf(n).Mean()),
				Delivered: c.Attempts, Utilization: one.utilization(), SingleActive: j.Plan.Queues[s.Queue].SingleActive,
			}
			if c.Wait != nil {
				consumer.Latency = new(c.Wait.Summary())
			}
			out.Consumers = append(out.Consumers, consumer)
		}
		all.add(efforts[i])
	}
	out.DeliverRate, out.Fairness = e.rate(all.attempts), result.NewFairness(out.Consumers)

	overloaded := make([]bool, len(e.Queues))
	for i := range e.Queues {
		if j.Plan.Queues[i].Reached {
			out.Queues = append(out.Queues, e.queue(i, efforts))
			overloaded[i] = out.Queues[len(out.Queues)-1].Overloaded
		}
	}
	keepBusiestSeries(out.Queues)
	for i := 0; i < len(j.Services) && j.Services[i].Name != ""; i++ {
		s := &j.Services[i]
		service := result.Service{
			Name: s.Name, Queue: j.Plan.Topology.Queues[s.Queue].Name, Consumers: s.Consumers, Prefetch: s.Prefetch,
			Concurrency: s.Concurrency, MaxP99: s.MaxP99, DeliverRate: e.rate(efforts[i].attempts), Utilization: efforts[i].utilization(),
		}
		service.Latency, service.Done = e.latencies(e.Services[i].Latencies, s.Queue, overloaded[s.Queue])
		out.Services = append(out.Services, service)
	}
}

func (e *evidence) queue(index int, efforts []effort) result.Queue {
	p, seen, members := e.job.Plan, &e.Queues[index], e.job.ServicesOf[index]
	q := result.Queue{
		Name: p.Topology.Queues[index].Name, Holding: p.Queues[index].Holding, DeadLettersTo: p.Names(p.Queues[index].Onward),
		InRate: seen.InRate, PeakLoad: e.theory.Queues[index].PeakLoad, PeakDepth: seen.Peak, PeakAt: seen.PeakAt.Seconds(),
		Rejected: seen.Rejected, Requeued: seen.Requeued, Abandoned: seen.Abandoned, Lost: seen.Lost,
	}
	if seen.EmptyAt != clock.Never {
		q.Recovery = new((seen.EmptyAt - seen.PeakAt).Seconds())
	}
	for _, point := range seen.Series {
		q.Series = append(q.Series, point.QueuePoint)
	}
	if q.Holding {
		return q
	}
	if !p.Queues[index].Retries && e.job.Live.Side == "" { // where a user's own queue sends its dead letters is not known
		q.Discarded = seen.Rejected
	}
	q.Unattended = seen.Peak > 0 && (e.theory.Queues[index].Unattended || e.job.OpenLoop && e.job.Backlog > 0)
	var sum effort
	for _, i := range members {
		sum.add(efforts[i])
	}
	if first := &e.job.Services[members[0]]; p.Queues[index].SingleActive {
		sum.available = float64(e.Length) * float64(first.Concurrency) // the others only stand by
	}
	q.DeliverRate, q.Utilization, q.Shed, q.Overloaded = e.rate(sum.attempts), sum.utilization(), seen.Shed, e.queueOverloaded(index)
	all := e.Services[members[0]].Latencies
	if len(members) > 1 && all != nil {
		all = all.Blank()
		for _, i := range members {
			all.Merge(e.Services[i].Latencies)
		}
	}
	q.Latency, q.Done = e.latencies(all, index, q.Overloaded)
	return q
}

func (e *evidence) latencies(l *engine.Latencies, queue int, overloaded bool) (wait, done result.Latency) {
	if l == nil {
		return wait, done
	}
	wait, done = l.Wait.Summary(), l.Done.Summary()
	if !e.job.Timed {
		done = wait
	}
	e.doubtTail(&wait, &l.Wait, e.theory.Queues[queue].Swing, overloaded)
	return wait, done
}

// keepBusiestSeries drops the series of all but the queues with the least room.
func keepBusiestSeries(queues []result.Queue) {
	if len(queues) <= result.MaxQueueSeries {
		return
	}
	busiest := make([]*result.Queue, len(queues))
	for i := range queues {
		busiest[i] = &queues[i]
	}
	load := func(q *result.Queue) float64 {
		if q.Unattended {
			return max(q.PeakLoad, 1)
		}
		return max(q.PeakLoad, q.Utilization)
	}
	slices.SortStableFunc(busiest, func(a, b *result.Queue) int {
		return cmp.Or(cmp.Compare(load(b), load(a)), cmp.Compare(b.PeakDepth, a.PeakDepth))
	})
	for _, q := range busiest[result.MaxQueueSeries:] {
		q.Series = nil
	}
}

func (e *evidence) flows() (flows []result.Flow) {
	if len(e.job.Flows) == 0 || e.job.Flows[0].Name == "" {
		return nil
	}
	sent := make([]int64, len(e.Flows))
	for _, p := range e.Producers {
		sent[p.Flow] += p.Sent
	}
	for i, f := range e.job.Flows {
		flow := result.Flow{Name: f.Name, PublishRate: e.rate(sent[i]), Latency: e.Flows[i].Summary()}
		for _, lane := range f.Lanes {
			flow.Queues = append(flow.Queues, e.job.Plan.Topology.Queues[lane.Queue].Name)
		}
		flows = append(flows, flow)
	}
	return flows
}

func (e *evidence) steps() (steps []result.Step) {
	j := e.job
	for i := 0; i+1 < len(j.Steps) && j.Steps[i] < e.Length; i++ {
		start, seen := j.Steps[i], &e.Steps[i]
		length := (min(j.Steps[i+1], e.Length) - start).Seconds()
		step := result.Step{
			Start: start.Seconds(), Duration: length, DeliverRate: float64(seen.Attempts) / length, PeakDepth: seen.PeakDepth,
			Latency: seen.Wait.Summary(),
		}
		for _, p := range e.Producers {
			step.PublishRate += float64(p.ByStep[i]) / length
		}
		for f := 0; f < len(j.Flows) && j.OpenLoop; f++ {
			rate, _ := j.Flows[f].Schedule.RateAt(start)
			step.Offered += rate / float64(j.Instance.Count)
		}
		for s := range j.Services {
			consumers, _ := j.Services[s].ConsumersAt(start)
			step.Consumers += consumers
		}
		steps = append(steps, step)
	}
	return steps
}

// stalls joins the gaps that overlap, and gives the p99 around each.
func (e *evidence) stalls() (stalls []result.Stall) {
	var spans []engine.Stall
	for _, gap := range slices.SortedFunc(slices.Values(e.Stalls), func(a, b engine.Stall) int { return cmp.Compare(a.From, b.From) }) {
		if len(spans) == 0 || gap.From > spans[len(spans)-1].To {
			spans, stalls = append(spans, gap), append(stalls, result.Stall{})
		}
		span, stall := &spans[len(spans)-1], &stalls[len(stalls)-1]
		if span.To = max(span.To, gap.To); gap.Queue != engine.NoQueue {
			stall.Queues = append(stall.Queues, e.job.Plan.Topology.Queues[gap.Queue].Name)
		}
	}
	wait := &e.All.Wait
	p99 := func(h *histogram.Histogram) time.Duration { return h.Quantile(0.99) }
	for i, span := range spans {
		before, after, stall := time.Duration(0), clock.Never, &stalls[i]
		if i > 0 {
			before = spans[i-1].To
		}
		if i+1 < len(spans) {
			after = spans[i+1].From
		}
		slices.Sort(stall.Queues)
		stall.Start, stall.Duration, stall.Queues = span.From.Seconds(), (span.To - span.From).Seconds(), slices.Compact(stall.Queues)
		stall.P99Before, stall.P99After = p99(wait.Between(before, span.From-wait.Width())), p99(wait.Between(span.To, after))
		stall.P99During = p99(wait.Between(span.From-wait.Width(), span.To+wait.Width()))
	}
	return stalls
}
