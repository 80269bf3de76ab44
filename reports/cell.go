package reports

import (
	"cmp"
	"fmt"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// The sections that show one cell in full.

const (
	lowerBoundRemark = "≥ marks a lower bound: a message still waiting at the end counts at its age then."
	closedLoopRemark = "Closed loop: latency mostly reflects how much is in flight. Set --rate to measure it."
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
	only := func(rate float64) result.Estimate { return result.NewEstimate([]float64{rate}) }
	if run.Load != nil {
		rows = append(rows, row{"offered", only(run.Load.Offered), loadRemark(c)})
	}
	published, delivered := row{name: "published", rate: c.PublishRate}, row{name: "delivered", rate: c.DeliverRate}
	if copies := c.FanOut(); copies >= 1.005 {
		published.remark = units.Number(copies) + " copies of each"
	}
	if t := run.Throughput; c.DeliverRate.Doubt != "" {
		delivered.remark = string(c.DeliverRate.Doubt)
	} else if 2*t.Min < t.P50 && len(c.Counted) == 1 && !run.Simulated() && run.Steps == nil {
		delivered.remark = fmt.Sprintf("%s to %s from interval to interval", units.Count(t.Min), units.Count(t.Max))
	}
	switch live := run.Live; {
	case live != nil && live.Side == result.Consuming:
		rows = append(rows, delivered)
	case live != nil && live.Side == result.Publishing && !live.Replies:
		rows = append(rows, published)
	default:
		rows = append(rows, published, delivered)
	}
	if run.PredictedRate > 0 && (run.Load == nil || run.Load.Overloaded) {
		rows = append(rows, row{"predicted", only(run.PredictedRate), "by queuing theory"})
	}
	if run.Churned > 0 {
		rows = append(rows, row{"churn", only(run.Churned), "binds and unbinds"})
	}
	return section{Title: "Rate", Table: newTable(
		words("", rows, func(r row) string { return r.name }),
		figures("per second", rows, func(r row) string { return median(r.rate, units.Number) }),
		figures(intervalTitle(c.DeliverRate), rows, func(r row) string { return interval(r.rate, units.Number) }),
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

func latency(c *result.Cell) section {
	type row struct {
		name string
		result.Percentiles
	}
	s, rows := section{Title: "Latency"}, []row{{"wait", c.Latency}}
	if c.Typical.Unmeasured() {
		return s
	}
	if len(c.Latency.P99.Values) == 0 {
		if rows = nil; c.Typical.Live == nil {
			s.say("No message that was sent in the measured window was delivered.")
		}
	} else if live := c.Typical.Live; live != nil && live.Replies {
		rows[0].name = "reply"
	}
	if done(c.Typical.Done, c.Typical.Latency, "") != absent {
		rows = append(rows, row{"done", c.Done})
	}
	if len(c.Confirm.P99.Values) > 0 {
		rows = append(rows, row{"confirm", c.Confirm})
	}
	s.Table = newTable(
		words("", rows, func(r row) string { return r.name }),
		figures("     mean", rows, func(r row) string { return percentile(r.Mean) }),
		figures("      min", rows, func(r row) string { return percentile(r.Min) }),
		figures("      p50", rows, func(r row) string { return percentile(r.P50) }),
		figures("      p90", rows, func(r row) string { return percentile(r.P90) }),
		figures("      p99", rows, func(r row) string { return tail(r.P99) }),
		figures("    p99.9", rows, func(r row) string { return percentile(r.P999) }),
		figures("      max", rows, func(r row) string { return percentile(r.Max) }),
	)
	if p99 := c.Latency.P99; p99.Doubt == "" && interval(p99.Estimate, units.Nanoseconds) != "" {
		s.say(fmt.Sprintf("The %s of the wait's p99 is %s.", intervalTitle(p99.Estimate), interval(p99.Estimate, units.Nanoseconds)))
	}
	s.say(latencyRemarks(c)...)
	if c.Typical.Lateness {
		s.Title = "Lateness"
	}
	return s
}

// latencyRemarks says how to read the latencies of some cells.
func latencyRemarks(cells ...*result.Cell) []string {
	var doubts []result.Doubt
	var late, bounded, closed bool
	for _, c := range cells {
		doubts = append(doubts, c.Latency.P99.Doubt, c.Confirm.P99.Doubt, c.DeliverRate.Doubt)
		late, closed = late || c.Typical.Lateness, closed || !c.OpenLoop() && c.Typical.Live == nil
		bounded = bounded || c.Latency.P99.LowerBound || c.Confirm.P99.LowerBound || len(cells) == 1 && c.Latency.Max.LowerBound
	}
	remarks := doubtRemark(doubts...)
	if late {
		remarks = append(remarks, latenessRemark)
	}
	if bounded {
		remarks = append(remarks, lowerBoundRemark)
	}
	if closed {
		remarks = append(remarks, closedLoopRemark)
	}
	return remarks
}

// evenAbove is the fairness from which consumers have shared their work evenly.
const evenAbove = 0.95

func uneven(c *result.Cell) bool {
	return len(c.FairBusy.Values) > 0 && min(c.FairBusy.Median, c.FairMessages.Median) < evenAbove
}

func fairness(c *result.Cell) section {
	s := section{Title: "Fairness"}
	if len(c.FairBusy.Values) == 0 || len(c.Typical.Consumers) == 1 ||
		!uneven(c) && (c.Typical.Services != nil || c.Typical.Simulated() || c.Typical.Live != nil) {
		return s
	}
	s.say(fmt.Sprintf("%s by messages, %s by busy time (Jain's index in the least even queue; 1 is even)",
		units.Index(c.FairMessages.Median), units.Index(c.FairBusy.Median)))
	return s
}

func generator(f *result.File, c *result.Cell) section {
	s, g := section{Title: "Generator"}, c.Typical.Generator
	if g.CPU == 0 || c.Typical.Measured == 0 || c.Typical.Simulated() || c.Typical.Unmeasured() {
		return s
	}
	use := fmt.Sprintf("%.2f of %s", g.Cores, units.Plural(f.Environment.Cores, "core", "cores"))
	if f.Merged > 0 {
		use = fmt.Sprintf("%.2f cores over all instances", g.Cores)
	}
	if rate := cmp.Or(c.Typical.PublishRate, c.Typical.DeliverRate); rate > 0 {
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
