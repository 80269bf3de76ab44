// Package judge turns what a run saw into its result: the figures, whether it kept up, and which figures to doubt.
// It is all pure functions of a job and its observations.
package judge

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/mqbench/mqbench/workloads/engine"
	"github.com/mqbench/mqbench/workloads/job"
	"github.com/mqbench/mqbench/workloads/result"
)

// evidence is what a run is judged on.
type evidence struct {
	job *job.Job
	*engine.Observations
	// span is the part of the window in which messages fell due, and theory covers that.
	span   time.Duration
	theory job.Theory
}

// Run returns the result of a run. It fails only if a histogram cannot be stored.
func Run(j *job.Job, o *engine.Observations) (*result.Run, error) {
	e := &evidence{job: j, Observations: o, span: o.Length}
	if j.Count > 0 && j.OpenLoop {
		// Past the end of its schedule, a count run only drains.
		var end time.Duration
		for i := range j.Flows {
			end = max(end, j.Flows[i].Schedule.TimeOf(float64(j.Flows[i].Count-j.Flows[i].Backlog)))
		}
		e.span = min(e.span, end)
	}
	e.theory = j.Expect(max(e.span, 1))

	out := &result.Run{
		Params: j.Params, Clock: result.Real, Started: o.Started.UTC(), Incomplete: result.Reason(o.Failure),
		MatcherUnused: j.MatcherUnused, Measured: o.Length.Seconds(), Lateness: j.Plan.Delays != nil, Forms: j.Forms, Assumed: j.Assumed,
		Audit: e.audit(), Churned: e.rate(o.Churned), Outages: e.outages(), Blocked: o.Report.Blocked.Seconds(),
		Series: make([]result.Point, len(o.Points)), Notes: slices.Concat(j.Notes, j.Undrained, o.Report.Notes),
	}
	if j.Virtual {
		out.Clock = result.Virtual
	} else if o.CPUSpan > 0 {
		out.Generator = result.Generator{CPU: o.CPU.Seconds(), Cores: o.CPU.Seconds() / o.CPUSpan.Seconds()}
	}
	for i, point := range o.Points {
		out.Series[i] = point.Point
	}
	var sent int64
	for _, p := range o.Producers {
		sent += p.Sent
	}
	out.PublishRate = e.rate(sent)
	if e.theory.Limited {
		out.PredictedRate = e.theory.Attempts
	}
	var errs [4]error
	out.Latency, errs[0] = o.All.Wait.Stored()
	if out.Done = out.Latency; j.Timed {
		out.Done, errs[1] = o.All.Done.Stored()
	}
	out.Throughput, errs[2] = throughput(o.Points)
	if j.Confirm > 0 {
		out.Confirm = new(result.Latency)
		*out.Confirm, errs[3] = o.Confirm.Stored()
	}

	e.describeConsumers(out)
	if j.OpenLoop && e.span > 0 {
		out.Load = e.load(out)
	}
	e.doubtTail(&out.Latency, &o.All.Wait, e.swing(out.Latency.P99), out.Load != nil && out.Load.Overloaded)
	out.Flows, out.Steps, out.Stalls = e.flows(), e.steps(), e.stalls()
	out.RateDoubt = e.doubtRate(out)
	out.Warnings = e.warnings(out)
	if overtaken := e.overtaken(out); overtaken != "" && j.Broker.Remote {
		out.Warnings = append(out.Warnings, "Copies may count as lost, as "+overtaken+".")
	} else if overtaken != "" {
		out.Audit.Unverified = cmp.Or(out.Audit.Unverified, overtaken+"; that is not modelled")
	}
	return out, errors.Join(errs[:]...)
}

// rate returns a count over the length of the window.
func (e *evidence) rate(count int64) float64 { return ratio(float64(count), e.Length.Seconds()) }

func ratio(part, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return part / whole
}

func (e *evidence) audit() result.Audit {
	a := e.Audit
	a.Unverified = e.Report.Unverified
	for i := range e.Queues {
		// What a delayed exchange keeps is on the books of the queue that it is bound for.
		if e.job.Plan.Queues[i].Holding || e.longDelayed(time.Second) > 0 {
			a.Held += e.Queues[i].Undrained
		}
	}
	return a
}

// longDelayed returns how many copies pile up over a span in delayed exchanges that keep them for longer than a run waits.
func (e *evidence) longDelayed(span time.Duration) (copies float64) {
	for i := range e.job.Flows {
		f, rate := &e.job.Flows[i], 1.0
		if f.Schedule != nil {
			rate = f.Schedule.CountBy(e.job.Warmup+span) / (e.job.Warmup + span).Seconds() / float64(e.job.Instance.Count)
		}
		copies += rate * e.job.Plan.Delayed(f.Flow, e.job.HoldLimit, span)
	}
	return copies
}

func (e *evidence) outages() (outages []result.Outage) {
	for _, o := range e.Report.Outages {
		end := o.End
		if end.IsZero() {
			end = e.Started.Add(e.Finished)
		}
		outages = append(outages, result.Outage{
			Start: o.Start.Sub(e.Started).Seconds(), Duration: max(0, end.Sub(o.Start).Seconds()), Recovered: !o.End.IsZero(),
			Cause: o.Cause,
		})
	}
	return outages
}

// throughput sums up the delivery rates of the series.
func throughput(points []engine.Point) (summary result.Throughput, err error) {
	const highest = 1e12
	if len(points) == 0 {
		return summary, nil
	}
	h := hdrhistogram.New(1, highest, 3)
	for _, point := range points {
		_ = h.RecordValue(int64(min(math.Round(point.DeliverRate), highest))) // fails only out of range
	}
	summary = result.Throughput{Min: h.Min(), P50: h.ValueAtQuantile(50), Max: h.Max()}
	summary.Histogram, err = result.Encode(h)
	return summary, err
}
