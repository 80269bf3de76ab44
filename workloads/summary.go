package workloads

import (
	"errors"
	"math"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/result"
)

// summarize turns an ended run into its result. failure is what cut it short, if anything.
func (r *run) summarize(failure error) (*result.Run, error) {
	s, t := &r.scenario, r.timeline.Load()
	length := r.measuredLength(failure == nil)
	r.sampler.endAt(length)
	if s.Count > 0 {
		r.cpuSpan = length
	}
	out := &result.Run{
		Params: s.Params(), Started: r.base.Add(t.from).UTC(), Measured: length.Seconds(), Lateness: r.plan.Delays != nil,
		Churned: perSecond(r.churned, length), Series: r.sampler.points, Blocked: r.report.Blocked.Seconds(), Outages: r.outages(),
		MatcherUnused: s.Embedded() && !r.plan.Uses(core.Topic), Incomplete: result.Reason(failure),
	}
	if r.cpuSpan > 0 {
		out.Generator = result.Generator{CPU: r.cpu.Seconds(), Cores: r.cpu.Seconds() / r.cpuSpan.Seconds()}
	}
	var published, delivered int64
	for _, p := range r.producers {
		published += p.measured
	}
	for _, c := range r.consumers {
		delivered += c.measured
		out.Consumers = append(out.Consumers, c.summary(length, len(r.recorders) == len(r.consumers)))
	}
	out.PublishRate, out.DeliverRate = perSecond(published, length), perSecond(delivered, length)
	out.Fairness = result.NewFairness(out.Consumers)

	all := newLatencies()
	for _, recorder := range r.recorders {
		all.merge(&recorder.window)
	}
	out.Audit = r.closeBooks(&all)
	var errs [3]error
	out.Latency, errs[0] = all.stored()
	out.Throughput, errs[1] = r.sampler.throughput()
	if s.Confirm > 0 {
		out.Confirm = new(result.Latency)
		*out.Confirm, errs[2] = r.events.confirms.stored()
	}
	capacity := consumerCapacity(*s, r.plan)
	if s.OpenLoop() {
		out.Load = r.judgeLoad(out, length, capacity)
	}
	if !math.IsInf(capacity, 1) {
		out.PredictedRate = capacity
		if out.Load != nil {
			out.PredictedRate = min(capacity, out.Load.Offered*consumedCopies(r.plan))
		}
	}
	out.Notes, out.Warnings = r.notes(), r.warnings(out)
	return out, errors.Join(errs[:]...)
}

// measuredLength returns the length of the window. A finished count run's ends
// with its last message, not with the wait that confirmed it to be the last.
func (r *run) measuredLength(finished bool) time.Duration {
	t := r.timeline.Load()
	if r.scenario.Count == 0 || !finished {
		return t.to - t.from
	}
	end := t.from
	for _, p := range r.producers {
		end = max(end, p.lastSend)
	}
	for _, c := range r.consumers {
		end = max(end, c.lastDone)
	}
	return end - t.from
}

func (c *consumer) summary(length time.Duration, ownRecorder bool) result.Consumer {
	summary := result.Consumer{Queue: c.run.plan.Topology.Queues[c.queue].Name, Work: c.work, Delivered: c.measured}
	if length > 0 {
		summary.Utilization = float64(c.busy) / float64(length)
	}
	if ownRecorder {
		summary.Latency = new(c.recorder.window.summary())
	}
	return summary
}

// closeBooks balances the audit, and records the messages that never reached a
// consumer at their age, so that overload cannot hide behind the end of the run.
func (r *run) closeBooks(all *latencies) result.Audit {
	t := r.timeline.Load()
	stillWaiting := func(scheduled, until time.Duration, copies int64) {
		if t.times(scheduled) && copies > 0 {
			all.add(until-scheduled, copies, true)
		}
	}
	books := r.ledger.Balance(r.watcher.endedEmpty, func(producer int, sequence uint64) {
		until := r.finished
		if delays := r.plan.Delays; delays != nil {
			until -= delays[r.plan.MessageAt(sequence)]
		}
		stillWaiting(r.producers[producer].marks.latest(sequence), until, 1)
	})
	if !r.scenario.OpenLoop() {
		return books
	}
	until := t.graceEnd
	if r.plan.Delays != nil {
		until -= r.plan.Hold
	}
	for _, p := range r.producers {
		p.eachUnsent(t, func(scheduled time.Duration, count int64) {
			books.Unsent += count
			stillWaiting(scheduled, until, int64(math.Round(float64(count)*r.plan.MeanCopies())))
		})
	}
	return books
}

func (r *run) outages() (outages []result.Outage) {
	from := r.base.Add(r.timeline.Load().from)
	for _, o := range r.report.Outages {
		end := o.End
		if end.IsZero() {
			end = r.base.Add(r.finished)
		}
		outages = append(outages, result.Outage{
			Start: o.Start.Sub(from).Seconds(), Duration: max(0, end.Sub(o.Start).Seconds()), Recovered: !o.End.IsZero(), Cause: o.Cause,
		})
	}
	return outages
}
