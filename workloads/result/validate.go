package result

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/mqbench/mqbench/internal/units"
)

// validate refuses a file that no run can have written, or that no report could show.
func (f *File) validate() error {
	if i := f.Instance; i != nil && (i.Index < 1 || i.Index > i.Count) {
		return fmt.Errorf("there is no instance %s", i)
	}
	if len(f.Swept) > MaxSwept {
		return fmt.Errorf("sweeps more than %d params", MaxSwept)
	}
	names := map[string]bool{}
	for _, name := range f.Swept {
		if names[name] {
			return fmt.Errorf("sweeps %q twice", name)
		}
		names[name] = true
	}
	for i := range f.Runs {
		if err := f.Runs[i].validate(); err != nil {
			return fmt.Errorf("run %d: %w", i+1, err)
		}
		if f.Runs[i].Simulated() != f.Runs[0].Simulated() && !f.IsSearch() {
			return fmt.Errorf("runs 1 and %d are on different clocks", i+1)
		}
		for name := range f.Runs[i].Params {
			names[name] = true
		}
	}
	if len(names) > MaxParams {
		return fmt.Errorf("names more than %d params", MaxParams)
	}
	if len(names)*len(f.Runs) > MaxEntries {
		return fmt.Errorf("has %s params for each of %s runs, which is too many", units.Count(len(names)), units.Count(len(f.Runs)))
	}
	return nil
}

func (r *Run) validate() error {
	switch {
	case len(r.Params) == 0:
		return errors.New(`has no "params"`)
	case r.Clock != "" && r.Clock != Real && r.Clock != Virtual:
		return fmt.Errorf("its clock is %q, not %s or %s", r.Clock, Real, Virtual)
	case len(r.Series) > MaxPoints:
		return fmt.Errorf("has more than %d points in its series", MaxPoints)
	case len(r.Steps) > MaxSteps:
		return fmt.Errorf("has more than %d steps", MaxSteps)
	case slices.ContainsFunc(r.Queues, func(q Queue) bool { return len(q.Series) > MaxPoints }):
		return fmt.Errorf("has more than %d points in a queue's series", MaxPoints)
	}
	if err := r.Live.validate(); err != nil {
		return err
	}
	for _, tally := range r.Audit.Tallies() {
		if *tally.Count < 0 || *tally.Count > MaxFigure {
			return fmt.Errorf("audit.%s is out of range", tally.Name)
		}
	}
	figures, latencies := r.figures()
	for _, l := range latencies {
		if min(l.Mean, l.Min, l.P50, l.P90, l.P99, l.P999, l.Max, l.P99Low, l.P99High) < 0 {
			return errors.New("a latency is negative")
		}
		figures = append(figures, float64(l.Count), l.Needs)
		if l.Histogram != "" {
			if _, err := l.Histogram.Decode(); err != nil {
				return err
			}
		}
	}
	if i := slices.IndexFunc(figures, func(x float64) bool { return x < 0 || x > MaxFigure }); i >= 0 {
		return fmt.Errorf("the figure %v is out of range", figures[i])
	}
	return nil
}

// figures returns the run's numbers that cannot be negative, and its latencies.
func (r *Run) figures() (figures []float64, latencies []*Latency) {
	add := func(more ...float64) { figures = append(figures, more...) }
	add(r.Measured, r.PublishRate, r.DeliverRate, r.PredictedRate, r.Fairness.Messages, r.Fairness.Busy,
		r.Churned, r.Blocked, r.Generator.CPU, r.Generator.Cores, r.Reference.Wall.Seconds(), r.Reference.CPU.Seconds())
	latencies = append(latencies, &r.Latency, &r.Done)
	if r.Confirm != nil {
		latencies = append(latencies, r.Confirm)
	}
	if r.Load != nil {
		add(r.Load.Offered, math.Abs(r.Load.BacklogGrowth))
	}
	for _, p := range r.Series {
		add(p.Time, p.PublishRate, p.DeliverRate)
	}
	for _, c := range r.Consumers {
		add(float64(c.Delivered), c.Utilization)
	}
	for i, q := range r.Queues {
		add(q.InRate, q.DeliverRate, q.Utilization, q.PeakLoad, float64(q.PeakDepth), math.Abs(q.PeakAt),
			float64(q.Rejected), float64(q.Requeued), float64(q.Abandoned), float64(q.Lost), float64(q.Shed), float64(q.Discarded))
		if q.Recovery != nil {
			add(*q.Recovery)
		}
		for _, p := range q.Series {
			add(p.Time, float64(p.Depth), p.P99.Seconds())
		}
		latencies = append(latencies, &r.Queues[i].Latency, &r.Queues[i].Done)
	}
	for i, s := range r.Services {
		add(float64(s.Consumers), float64(s.Prefetch), float64(s.Concurrency), s.MaxP99.Seconds(), s.DeliverRate, s.Utilization)
		latencies = append(latencies, &r.Services[i].Latency, &r.Services[i].Done)
	}
	for i, f := range r.Flows {
		add(f.PublishRate)
		latencies = append(latencies, &r.Flows[i].Latency)
	}
	for i, s := range r.Steps {
		add(math.Abs(s.Start), s.Duration, s.Offered, float64(s.Consumers), s.PublishRate, s.DeliverRate, float64(s.PeakDepth))
		latencies = append(latencies, &r.Steps[i].Latency)
	}
	for _, s := range r.Stalls {
		add(math.Abs(s.Start), s.Duration, s.P99Before.Seconds(), s.P99During.Seconds(), s.P99After.Seconds())
	}
	for _, f := range r.Forms {
		add(f.Mean, f.P50, f.P99)
	}
	return figures, latencies
}
