package result

import (
	"cmp"
	"slices"
	"time"
)

// A Cell is one combination of settings, summed up over its repeats.
type Cell struct {
	Params Params
	// Label names the cell by its swept settings, and by others where those do not
	// tell it apart, as with probes of two lengths. It is empty for a lone cell.
	Label string
	// Embedded says that its file's broker ran in the same process.
	Embedded bool
	// Runs are all the repeats, and Audit is their sum.
	Runs  []*Run
	Audit Audit
	// Incomplete says why a repeat ended early; empty if none did.
	Incomplete string

	// Counted are the repeats that the figures below cover: the complete
	// ones, or all if none is complete.
	Counted []*Run
	// Typical is the repeat with the middle DeliverRate.
	Typical *Run
	// Overloads are the repeats that did not keep up with their schedule.
	Overloads []*Run

	// These have no Values if the cell is unmeasured, and fairness has none if nothing was delivered.
	PublishRate, DeliverRate Estimate
	FairMessages, FairBusy   Estimate
	Latency, Done, Confirm   Percentiles

	queues, services map[runMember]int // each one's place in its run's list
}

// A runMember is a queue or a service of one run.
type runMember struct {
	run      *Run
	name     string
	instance int
}

// queue returns the named queue of one of the cell's runs, or an empty one.
func (c *Cell) queue(r *Run, name string, instance int) *Queue {
	if at, ok := c.queues[runMember{r, name, instance}]; ok {
		return &r.Queues[at]
	}
	return &Queue{}
}

func (c *Cell) service(r *Run, name string, instance int) *Service {
	if at, ok := c.services[runMember{r, name, instance}]; ok {
		return &r.Services[at]
	}
	return &Service{}
}

// Percentiles are the figures of a Latency, in nanoseconds, over the repeats that have samples.
type Percentiles struct {
	Mean, Min, P50, P90, P999, Max Estimate
	P99                            Tail
}

// Prefix returns the cell's label and a colon, or nothing if it has no label.
func (c *Cell) Prefix() string {
	if c.Label == "" {
		return ""
	}
	return c.Label + ": "
}

// FanOut returns how many copies the average message made, or 0 if none was published.
func (c *Cell) FanOut() float64 {
	if c.Audit.Published == 0 {
		return 0
	}
	return float64(c.Audit.Expected) / float64(c.Audit.Published)
}

// OpenLoop reports whether the cell's messages followed a schedule.
func (c *Cell) OpenLoop() bool { return c.Typical.Load != nil }

// Paced reports whether simulated work or a round trip set the cell's rate, which then repeats closely.
func (c *Cell) Paced() bool {
	predicted := c.Typical.PredictedRate
	return c.Typical.Simulated() || predicted > 0 && c.DeliverRate.Median > 0.8*predicted
}

// Overloaded reports whether at least half of the repeats were overloaded.
func (c *Cell) Overloaded() bool { return 2*len(c.Overloads) >= len(c.Counted) }

// Cells groups the runs by their Params, in order of first appearance.
func (f *File) Cells() []*Cell {
	runs := make([]*Run, len(f.Runs))
	for i := range f.Runs {
		runs[i] = &f.Runs[i]
	}
	groups := Group(runs, func(r *Run) Params { return r.Params })
	cells := make([]*Cell, len(groups))
	for i, group := range groups {
		cells[i] = NewCell(group)
		cells[i].Embedded = f.Environment.Embedded()
	}
	for _, sameLabel := range Group(cells, func(c *Cell) Params { return c.Params.Only(f.Swept) }) {
		names := slices.Clone(f.Swept)
		for _, c := range sameLabel[1:] {
			for _, name := range c.Params.Differing(sameLabel[0].Params) {
				if !slices.Contains(names, name) {
					names = append(names, name)
				}
			}
		}
		for _, c := range sameLabel {
			c.Label = c.Params.Label(names)
		}
	}
	return cells
}

// NewCell sums up one or more repeats of the same settings.
func NewCell(runs []*Run) *Cell {
	c := &Cell{Params: runs[0].Params, Runs: runs, queues: map[runMember]int{}, services: map[runMember]int{}}
	var audits []Audit
	for _, r := range runs {
		audits = append(audits, r.Audit)
		c.Incomplete = cmp.Or(c.Incomplete, r.Incomplete)
		if r.Incomplete == "" {
			c.Counted = append(c.Counted, r)
		}
	}
	c.Audit = SumAudits(audits)
	if c.Counted == nil {
		c.Counted = runs
	}
	measured := slices.DeleteFunc(slices.Clone(c.Counted), (*Run).Unmeasured)
	delivering := slices.DeleteFunc(slices.Clone(measured), func(r *Run) bool { return r.DeliverRate == 0 })
	var rateDoubts []Doubt
	for _, r := range measured {
		if r.Load != nil && r.Load.Overloaded {
			c.Overloads = append(c.Overloads, r)
		}
		rateDoubts = append(rateDoubts, r.DeliverRateDoubt())
		for i := range r.Queues {
			c.queues[runMember{r, r.Queues[i].Name, r.Queues[i].Instance}] = i
		}
		for i := range r.Services {
			c.services[runMember{r, r.Services[i].Name, r.Services[i].Instance}] = i
		}
	}
	byRate := slices.SortedStableFunc(slices.Values(c.Counted), func(a, b *Run) int {
		return cmp.Compare(a.DeliverRate, b.DeliverRate)
	})
	c.Typical = byRate[(len(byRate)-1)/2]
	c.PublishRate = Estimated(measured, func(r *Run) float64 { return r.PublishRate })
	c.DeliverRate = Estimated(measured, func(r *Run) float64 { return r.DeliverRate })
	c.FairMessages = Estimated(delivering, func(r *Run) float64 { return r.Fairness.Messages })
	c.FairBusy = Estimated(delivering, func(r *Run) float64 { return r.Fairness.Busy })
	c.DeliverRate.Doubt = middleDoubt(rateDoubts)
	c.Latency = newPercentiles(measured, func(r *Run) (Latency, bool) { return r.Latency, r.overloaded() })
	c.Done = newPercentiles(measured, func(r *Run) (Latency, bool) { return r.Done, r.overloaded() })
	c.Done.P99.Doubt = c.Latency.P99.Doubt // as both cover the same copies
	c.Confirm = newPercentiles(measured, func(r *Run) (Latency, bool) { return *cmp.Or(r.Confirm, &Latency{}), r.heldBack() })
	return c
}

// RateAtLeast rules on whether the cell delivered at least limit copies a second.
func (c *Cell) RateAtLeast(limit float64) Ruling {
	rate := c.DeliverRate.Median
	switch c.DeliverRate.Doubt {
	case "":
		return ruling(rate >= limit, true)
	case HarnessLimit: // the system can do at least this much
		return ruling(rate >= limit, false)
	case FewDeliveries: // the window's ends decide one message for each consumer
		slack := float64(max(len(c.Typical.Consumers), 1)) / c.Typical.Measured
		return ruling(rate-slack >= limit, rate+slack < limit)
	}
	return Untold
}

func newPercentiles(runs []*Run, of func(*Run) (l Latency, overloaded bool)) Percentiles {
	p99 := newTail(runs, of)
	estimate := func(figure func(Latency) time.Duration) Estimate {
		e := percentile(p99.repeats, figure)
		if p99.pooled != nil {
			e.moveTo(figure(*p99.pooled))
		}
		return e
	}
	p := Percentiles{
		Min:  estimate(func(l Latency) time.Duration { return l.Min }),
		P50:  estimate(func(l Latency) time.Duration { return l.P50 }),
		P90:  estimate(func(l Latency) time.Duration { return l.P90 }),
		P99:  p99,
		P999: estimate(func(l Latency) time.Duration { return l.P999 }),
		Max:  estimate(func(l Latency) time.Duration { return l.Max }),
	}
	if slices.ContainsFunc(p99.repeats, func(l Latency) bool { return l.Mean > 0 || l.Max == 0 }) { // older files have none
		p.Mean = estimate(func(l Latency) time.Duration { return l.Mean })
		p.Mean.LowerBound = p.Max.LowerBound
	}
	return p
}

func percentile(repeats []Latency, figure func(Latency) time.Duration) Estimate {
	e := Estimated(repeats, func(l Latency) float64 { return float64(figure(l)) })
	// A value that may be higher moves the median only if it ranks at or below the middle.
	e.LowerBound = slices.ContainsFunc(repeats, func(l Latency) bool {
		return l.IsLowerBound(figure(l)) && float64(figure(l)) <= e.Values[len(e.Values)/2]
	})
	return e
}
