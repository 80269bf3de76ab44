package reports

import (
	"fmt"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// The sections that show one cell in full.

const (
	lowerBoundRemark = "≥ marks a lower bound: a message still waiting at the end counts at its age then."
	closedLoopRemark = "Closed loop: latency mostly reflects the in-flight window. Set --rate to measure it."
	latenessRemark   = "Lateness is the time beyond each message's requested delay."
)

func rates(c *result.Cell) section {
	type row struct {
		name   string
		rate   result.Estimate
		remark string
	}
	run := c.Typical
	if run.Unmeasured() {
		return section{Title: "Rate", Text: []string{"The run ended before its measured window began."}}
	}
	var rows []row
	if run.Load != nil {
		rows = append(rows, row{"offered", result.Estimate{Median: run.Load.Offered}, loadRemark(c)})
	}
	published, delivered := row{name: "published", rate: c.PublishRate}, row{name: "delivered", rate: c.DeliverRate}
	if copies := c.FanOut(); copies >= 1.005 {
		published.remark = units.Number(copies) + " copies of each"
	}
	if t := run.Throughput; t.Max > t.Min && len(c.Counted) == 1 {
		delivered.remark = fmt.Sprintf("%s to %s from interval to interval", units.Count(t.Min), units.Count(t.Max))
	}
	rows = append(rows, published, delivered)
	if run.PredictedRate > 0 {
		rows = append(rows, row{"predicted", result.Estimate{Median: run.PredictedRate}, "by queuing theory"})
	}
	if run.Churned > 0 {
		rows = append(rows, row{"churn", result.Estimate{Median: run.Churned}, "binds and unbinds"})
	}
	return section{Title: "Rate", Table: newTable(
		words("", rows, func(r row) string { return r.name }),
		figures("per second", rows, func(r row) string { return units.Number(r.rate.Median) }),
		figures(intervalTitle(len(c.Counted)), rows, func(r row) string { return interval(r.rate, units.Number) }),
		words("", rows, func(r row) string { return r.remark }),
	)}
}

func loadRemark(c *result.Cell) string {
	switch {
	case len(c.Overloads) == 0 && c.Typical.Incomplete != "":
		return "held until the run was cut short"
	case len(c.Overloads) == 0:
		return "held"
	}
	load, remark := c.Overloads[0].Load, "OVERLOADED"
	if len(c.Overloads) < len(c.Counted) {
		remark += fmt.Sprintf(" in %d of %d runs", len(c.Overloads), len(c.Counted))
	}
	if load.Limit != "" {
		remark += "; limit: " + string(load.Limit)
	}
	return remark
}

func percentiles(p result.Percentiles) table {
	repeats := len(p.P50.Values)
	if repeats == 0 {
		return nil
	}
	var t table
	if repeats > 1 {
		t = table{{Words: true, Cells: []string{"median", "low", "high"}}}
	}
	titles := []string{"min", "p50", "p90", "p99", "p99.9", "max"}
	for i, e := range []result.Estimate{p.Min, p.P50, p.P90, p.P99.Estimate, p.P999, p.Max} {
		cells := []string{fmt.Sprintf("%8s", percentile(e))}
		if repeats > 1 {
			mark := boundMark(e.LowerBound)
			cells = append(cells, mark+units.Nanoseconds(e.Low), mark+units.Nanoseconds(e.High))
		}
		t = append(t, column{Title: titles[i], Cells: cells})
	}
	return t
}

func latency(c *result.Cell) section {
	s := section{Title: "Latency", Table: percentiles(c.Latency)}
	if c.Typical.Unmeasured() {
		return s
	}
	if s.Table == nil {
		s.say("No message that was sent in the measured window was delivered.")
		return s
	}
	if c.Typical.Lateness {
		s.Title = "Lateness"
		s.say(latenessRemark)
	}
	if c.Latency.Max.LowerBound {
		s.say(lowerBoundRemark)
	}
	if !c.OpenLoop() {
		s.say(closedLoopRemark)
	}
	return s
}

func confirms(c *result.Cell) section {
	return section{Title: "Confirms", Table: percentiles(c.Confirm)}
}

func fairness(c *result.Cell) section {
	s := section{Title: "Fairness"}
	if len(c.FairBusy.Values) == 0 {
		return s
	}
	s.say(fmt.Sprintf("%s by messages, %s by busy time (Jain's index in the least even queue; 1 is even)",
		units.Index(c.FairMessages.Median), units.Index(c.FairBusy.Median)))
	return s
}

func generator(f *result.File, c *result.Cell) section {
	s, g := section{Title: "Generator"}, c.Typical.Generator
	if g.CPU == 0 || c.Typical.Unmeasured() {
		return s
	}
	use := fmt.Sprintf("%.2f of %s", g.Cores, units.Plural(f.Environment.Cores, "core", "cores"))
	if f.Merged > 0 {
		use = fmt.Sprintf("%.2f cores over all instances", g.Cores)
	}
	if rate := c.Typical.PublishRate; rate > 0 {
		use += ", " + units.Seconds(g.Cores/rate) + " of CPU for each message"
	}
	if f.Environment.Embedded() {
		use += ", the embedded broker included"
	}
	s.say(use)
	return s
}

// outages sums up the time without a connection or under an alarm. The warnings give each one's cause.
func outages(c *result.Cell) section {
	var number, unrecovered int
	var down, blocked float64
	for _, run := range c.Runs {
		number, blocked = number+len(run.Outages), blocked+run.Blocked
		for _, o := range run.Outages {
			down += o.Duration
			if !o.Recovered {
				unrecovered++
			}
		}
	}
	s := section{Title: "Outages"}
	if number > 0 {
		end := "recovered"
		if unrecovered > 0 {
			end = units.Count(unrecovered) + " NOT RECOVERED"
		}
		s.say(fmt.Sprintf("%s, %s in all, %s", units.Plural(number, "outage", "outages"), units.Seconds(down), end))
	}
	if blocked > 0 {
		s.say("publishers blocked by a resource alarm for " + units.Seconds(blocked))
	}
	return s
}
