package reports

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// The sections that show several cells side by side.

func settingColumns[T any](swept []string, items []T, params func(T) result.Params) []column {
	var columns []column
	for _, name := range swept {
		c := figures(clip(name, maxNameWidth), items, func(item T) string { return settingText(name, params(item)[name], maxNameWidth) })
		c.Words = !slices.ContainsFunc(items, func(item T) bool { return params(item)[name].Bare })
		columns = append(columns, c)
	}
	return columns
}

func settingText(name string, value result.Value, width int) string {
	if name == "rate" && value.Text == "0" {
		return "closed"
	}
	return cmp.Or(clip(value.Text, width), absent)
}

func (r report) matrix() section {
	// columnIf writes a figure of each measured cell if shown holds, and else nothing.
	columnIf := func(shown bool, title string, cell func(*result.Cell) string) column {
		if !shown {
			return column{}
		}
		return figures(title, r.cells, func(c *result.Cell) string {
			if c.Typical.Unmeasured() && title != "" {
				return absent
			}
			return cell(c)
		})
	}
	search := r.IsSearch()
	fansOut := r.anyCell(func(c *result.Cell) bool {
		copies := c.FanOut()
		return copies > 0 && (copies < 0.95 || copies > 1.05)
	})
	works := r.anyCell(func(c *result.Cell) bool { return math.Abs(c.FairBusy.Median-c.FairMessages.Median) >= 0.005 })
	late := ""
	if r.latencyName() == "lateness" {
		late = " late"
	}
	fairness := columnIf(!r.Simulated() || r.anyCell(uneven), "fairness",
		func(c *result.Cell) string { return median(c.FairBusy, units.Index) })
	if works && r.anyCell(uneven) {
		fairness = columnIf(true, "fair msg/busy", func(c *result.Cell) string {
			if len(c.FairBusy.Values) == 0 {
				return absent
			}
			return fmt.Sprintf("%.2f / %.2f", c.FairMessages.Median, c.FairBusy.Median)
		})
	}
	status := words("", r.cells, r.status)
	for _, c := range r.cells {
		status.Classes = append(status.Classes, string(r.verdict.Marks[c]))
	}
	s := section{Table: newTable(append(settingColumns(r.Swept, r.cells, func(c *result.Cell) result.Params { return c.Params }),
		columnIf(search, "probes", func(c *result.Cell) string {
			return fmt.Sprintf("%d × %s", len(c.Runs), units.Span(c.Typical.Measured))
		}),
		spare(columnIf(fansOut && !search, "published/s", func(c *result.Cell) string { return units.Number(c.PublishRate.Median) })),
		columnIf(true, "delivered/s", func(c *result.Cell) string { return median(c.DeliverRate, units.Number) }),
		columnIf(!search, "", func(c *result.Cell) string { return plusMinus(c.DeliverRate) }),
		columnIf(search, "predicted/s", func(c *result.Cell) string {
			if c.Typical.PredictedRate == 0 {
				return absent
			}
			return units.Number(c.Typical.PredictedRate)
		}),
		spare(columnIf(r.anyCell((*result.Cell).OpenLoop), "mean"+late, func(c *result.Cell) string { return percentile(c.Latency.Mean) })),
		spare(columnIf(true, "p50"+late, func(c *result.Cell) string { return percentile(c.Latency.P50) })),
		columnIf(true, "p99"+late, func(c *result.Cell) string { return tail(c.Latency.P99) }),
		columnIf(!search, "", func(c *result.Cell) string { return plusMinus(c.Latency.P99.Estimate) }),
		spare(columnIf(!search, "done p99", func(c *result.Cell) string {
			if done(c.Typical.Done, c.Typical.Latency, "") == absent {
				return absent
			}
			return tail(c.Done.P99)
		})),
		columnIf(true, "confirm p99", func(c *result.Cell) string { return tail(c.Confirm.P99) }),
		columnIf(true, "busy", busy),
		spare(columnIf(true, "split", split)),
		fairness,
		spare(words("least room", r.cells, weakest)),
		status,
	)...)}
	switch {
	case search:
	case r.anyCell(func(c *result.Cell) bool { return len(c.Counted) > 1 && !c.DeliverRate.Confident }):
		s.say("Figures are medians, and ± is how far the repeats ranged.")
	case r.repeated():
		s.say("Figures are medians, and ± is their 95% confidence interval.")
	case r.anyCell(func(c *result.Cell) bool { return c.Latency.P99.Confident }):
		s.say("± is the 95% confidence interval of p99.")
	}
	s.say(latencyRemarks(r.cells...)...)
	return s
}

// busy writes the range of the consumers' utilization, if they simulate work.
func busy(c *result.Cell) string {
	consumers := c.Typical.Consumers
	if !slices.ContainsFunc(consumers, func(c result.Consumer) bool { return c.Work > 0 }) {
		return absent
	}
	e := result.Estimated(consumers, func(c result.Consumer) float64 { return c.Utilization })
	least, most := e.Values[0], e.Values[len(e.Values)-1]
	if most-least < 0.02 {
		return units.Percent(e.Median)
	}
	return strings.TrimSuffix(units.Percent(least), "%") + "–" + units.Percent(most)
}

// maxSplit is the most consumers whose shares a row lists.
const maxSplit = 4

// split writes the percentages that a few unequal consumers took of the least even queue.
func split(c *result.Cell) string {
	if len(c.Typical.Consumers) == 0 {
		return absent
	}
	q := slices.MinFunc(result.JudgedGroups(c.Typical.Consumers), func(a, b result.ConsumerGroup) int {
		return cmp.Compare(a.Fairness.Messages, b.Fairness.Messages)
	})
	unequal := slices.ContainsFunc(q.Consumers, func(c *result.Consumer) bool { return c.Work != q.Consumers[0].Work })
	if !unequal || len(q.Consumers) > maxSplit || q.Delivered == 0 {
		return absent
	}
	parts := make([]string, len(q.Consumers))
	for i, c := range q.Consumers {
		parts[i] = fmt.Sprintf("%.0f", 100*float64(c.Delivered)/float64(q.Delivered))
	}
	return strings.Join(parts, "/")
}

// status names what stands out about a cell.
func (r report) status(c *result.Cell) string {
	var marks []string
	if mark := r.verdict.Marks[c]; mark != "" {
		marks = append(marks, pointer(mark))
	}
	rejected := slices.DeleteFunc(slices.Clone(c.Counted), func(run *result.Run) bool { return run.Rejected == "" })
	switch ruling := result.Worst(r.Gates(c)); {
	case c.Audit.Faults() > 0:
		marks = append(marks, "FAULTS")
	case c.Incomplete != "":
		marks = append(marks, "incomplete")
	case len(rejected) > 0:
		marks = append(marks, rejected[0].Rejected+outOf(len(rejected), len(c.Counted)))
	case len(c.Overloads) > 0:
		marks = append(marks, "overloaded"+outOf(len(c.Overloads), len(c.Counted)))
	case ruling == result.Missed:
		marks = append(marks, failed)
	case ruling == result.Untold:
		marks = append(marks, "cannot tell")
	case slices.ContainsFunc(c.Runs, func(run *result.Run) bool { return run.Stalls != nil }):
		marks = append(marks, "stalled")
	}
	return strings.Join(marks, ", ")
}

// outOf writes " 2/3" for two repeats of three, and nothing for all of them.
func outOf(some, all int) string {
	if some == all {
		return ""
	}
	return fmt.Sprintf(" %d/%d", some, all)
}
