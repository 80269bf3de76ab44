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
	Latency, Confirm         Percentiles
}

// Percentiles are the figures of a Latency, in nanoseconds, over the repeats that have samples.
type Percentiles struct{ Min, P50, P90, P99, P999, Max Estimate }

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
		cells[i] = newCell(group)
	}
	for _, namesakes := range Group(cells, func(c *Cell) Params { return c.Params.Only(f.Swept) }) {
		names := slices.Clone(f.Swept)
		for _, c := range namesakes[1:] {
			for _, name := range c.Params.Differing(namesakes[0].Params) {
				if !slices.Contains(names, name) {
					names = append(names, name)
				}
			}
		}
		for _, c := range namesakes {
			c.Label = c.Params.Label(names)
		}
	}
	return cells
}

func newCell(runs []*Run) *Cell {
	c := &Cell{Params: runs[0].Params, Runs: runs}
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
	var latencies, confirms []Latency
	for _, r := range measured {
		if r.Load != nil && r.Load.Overloaded {
			c.Overloads = append(c.Overloads, r)
		}
		if r.Latency.Count > 0 {
			latencies = append(latencies, r.Latency)
		}
		if r.Confirm != nil && r.Confirm.Count > 0 {
			confirms = append(confirms, *r.Confirm)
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
	c.Latency, c.Confirm = newPercentiles(latencies), newPercentiles(confirms)
	return c
}

func newPercentiles(repeats []Latency) Percentiles {
	estimate := func(figure func(Latency) time.Duration) Estimate {
		e := Estimated(repeats, func(l Latency) float64 { return float64(figure(l)) })
		// A value that may be higher moves the median only if it ranks at or below the middle.
		e.LowerBound = slices.ContainsFunc(repeats, func(l Latency) bool {
			return l.IsLowerBound(figure(l)) && float64(figure(l)) <= e.Values[len(e.Values)/2]
		})
		return e
	}
	return Percentiles{
		Min:  estimate(func(l Latency) time.Duration { return l.Min }),
		P50:  estimate(func(l Latency) time.Duration { return l.P50 }),
		P90:  estimate(func(l Latency) time.Duration { return l.P90 }),
		P99:  estimate(func(l Latency) time.Duration { return l.P99 }),
		P999: estimate(func(l Latency) time.Duration { return l.P999 }),
		Max:  estimate(func(l Latency) time.Duration { return l.Max }),
	}
}
