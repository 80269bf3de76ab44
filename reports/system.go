package reports

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/reports/verdict"
	"github.com/mqbench/mqbench/workloads/result"
)

// The sections that show a cell queue by queue.

// maxRows bounds a table in text.
const maxRows = 12

// A room bounds a table of queues, services, flows or steps: its rows, and the width of a name.
type room struct{ rows, name int }

var inText, onPage = room{maxRows, shortNameWidth}, room{1000, maxNameWidth + 6}

// firstOf returns the first few items, and a sentence that counts the rest if there are any.
func firstOf[T any](items []T, most int, one, many string) ([]T, []string) {
	if len(items) <= most {
		return items, nil
	}
	return items[:most], []string{"And " + units.Plural(len(items)-most, "more "+one, "more "+many) + ", which the JSON result has."}
}

// isSystem reports whether a run's queues have more to tell than the run as a whole.
func isSystem(run *result.Run) bool {
	several := len(run.Queues) > 1
	described := run.Services != nil || run.Steps != nil || run.Live != nil && (run.Live.Watched != nil || several)
	return slices.ContainsFunc(run.Queues, func(q result.Queue) bool {
		eventful := q.Holding || q.Overloaded || q.Unattended || q.Retried()+q.Dropped()+q.Lost > 0
		return described || eventful || several && (q.Utilization > 0 || len(run.Consumers) > maxShares)
	})
}

// system returns the tables of a cell's queues, services, flows and steps.
func system(c *result.Cell, queues []verdict.Standing, fit room) []section {
	if !isSystem(c.Typical) || c.Typical.Unmeasured() {
		return nil
	}
	return []section{queueTable(c, queues, fit), serviceTable(c, queues, fit), flowTable(c.Typical, fit), stepTable(c.Typical, fit)}
}

func queueTable(c *result.Cell, all []verdict.Standing, fit room) section {
	type queue = verdict.Standing
	queues, more := firstOf(all, fit.rows, "queue", "queues")
	if left := all[len(queues):]; more != nil && left[0].State < verdict.Backlogged {
		more = []string{"And " + units.Plural(len(left), "more queue", "more queues") + ", none fuller or in trouble."}
	}
	name := words("queue", queues, func(q queue) string { return clip(q.Label, fit.name) })
	for _, q := range queues {
		name.Classes = append(name.Classes, stateClass(q.State))
	}
	s := section{Title: "Queues", wide: true, Text: more, Table: newTable(name,
		figures("in/s", queues, func(q queue) string { return units.Number(q.InRate) }),
		figures("out/s", queues, func(q queue) string { return nonzero(q.DeliverRate, units.Number) }),
		figures("busy", queues, func(q queue) string { return nonzero(q.Utilization, units.Percent) }),
		figures("peak", queues, func(q queue) string { return units.Count(q.PeakDepth) }),
		figures("recovery", queues, func(q queue) string { return recovery(q, c.Typical) }),
		spare(figures("wait p50", queues, func(q queue) string { return sampled(q.Latency, q.Latency.P50) })),
		figures("wait p99", queues, func(q queue) string { return tail(q.P99) }),
		spare(figures("done p99", queues, func(q queue) string { return done(q.Done, q.Latency, q.P99.Doubt) })),
		figures("retried", queues, func(q queue) string { return nonzero(q.Retried(), units.Count) }),
		figures("dropped", queues, func(q queue) string { return nonzero(q.Dropped(), units.Count) }),
		figures("lost", queues, func(q queue) string { return nonzero(q.Lost, units.Count) }),
		words("", queues, func(q queue) string { return q.State.String() }),
	)}
	if len(c.Counted) > 1 {
		s.say("Wait p99 covers all the repeats. The rest is from the run with the middle delivery rate.")
	}
	var doubts []result.Doubt
	for _, q := range queues {
		doubts = append(doubts, q.P99.Doubt)
	}
	s.say(doubtRemark(doubts...)...)
	return s
}

// recovery writes how long a queue took to clear its backlog, if it had one. A user's own queue goes on after the run.
func recovery(q verdict.Standing, run *result.Run) string {
	switch {
	case q.State < verdict.Tight || q.PeakDepth == 0 || run.Live != nil && q.Recovery == nil:
		return absent
	case q.Recovering(run):
		return boundMark(true) + units.Span(max(run.Measured-q.PeakAt, 0))
	case q.Recovery == nil:
		return "never"
	}
	return units.Span(*q.Recovery)
}

func nonzero[T int64 | float64 | time.Duration](x T, write func(T) string) string {
	if x == 0 {
		return absent
	}
	return write(x)
}

// sampled writes one figure of a single run's latency.
func sampled(l result.Latency, figure time.Duration) string {
	if l.Count == 0 {
		return absent
	}
	return boundMark(l.IsLowerBound(figure)) + units.Duration(figure)
}

// done writes the p99 to the end of the work, unless there is no work.
func done(l, wait result.Latency, doubt result.Doubt) string {
	if l.Count == 0 || l.P99 == wait.P99 && l.P50 == wait.P50 && l.Mean == wait.Mean {
		return absent
	}
	return sampled(l, l.P99) + doubtMark(doubt)
}

// setting returns what a flow or a service has for a setting: its own value, or that of all.
func setting(run *result.Run, owner, name string) string {
	value := cmp.Or(run.Params[owner+"."+name].Text, run.Params[name].Text)
	if switchedOff(value) || value == `""` {
		return absent
	}
	return clip(value, shortNameWidth)
}

func serviceTable(c *result.Cell, queues []verdict.Standing, fit room) section {
	type service struct {
		*result.Service
		p99 result.Tail
	}
	var all []*result.Service
	for _, q := range queues {
		all = append(all, q.Services...)
	}
	all, more := firstOf(all, fit.rows, "service", "services")
	services := make([]service, len(all))
	for i, s := range all {
		services[i] = service{s, c.ServiceP99(s.Name, s.Instance)}
	}
	return section{Title: "Services", wide: true, Text: more, Table: newTable(
		words("service", services, func(s service) string { return clip(result.Qualified(s.Name, s.Instance), fit.name) }),
		words("on queue", services, func(s service) string {
			if s.Queue == s.Name {
				return ""
			}
			return clip(s.Queue, fit.name)
		}),
		figures("consumers", services, func(s service) string {
			if s.Concurrency > 1 {
				return units.Count(s.Consumers) + " × " + units.Count(s.Concurrency)
			}
			return units.Count(s.Consumers)
		}),
		figures("prefetch", services, func(s service) string { return units.Count(s.Prefetch) }),
		spare(words("work", services, func(s service) string { return setting(c.Typical, s.Name, "work") })),
		spare(figures("out/s", services, func(s service) string { return units.Number(s.DeliverRate) })),
		figures("busy", services, func(s service) string { return nonzero(s.Utilization, units.Percent) }),
		figures("wait p99", services, func(s service) string { return tail(s.p99) }),
		figures("target", services, func(s service) string { return nonzero(s.MaxP99, units.Duration) }),
		words("", services, func(s service) string {
			if s.MaxP99 == 0 {
				return ""
			}
			return [...]string{result.Met: "met", result.Untold: "cannot tell", result.Missed: "MISSED"}[s.p99.Within(s.MaxP99)]
		}),
	)}
}

func flowTable(run *result.Run, fit room) section {
	type flow = result.Flow
	flows, more := firstOf(run.Flows, fit.rows, "flow", "flows")
	return section{Title: "Flows", wide: true, Text: more, Table: newTable(
		words("flow", flows, func(f flow) string { return clip(f.Name, fit.name) }),
		figures("published/s", flows, func(f flow) string { return units.Number(f.PublishRate) }),
		figures("wait p50", flows, func(f flow) string { return sampled(f.Latency, f.Latency.P50) }),
		figures("wait p99", flows, func(f flow) string { return sampled(f.Latency, f.Latency.P99) + doubtMark(f.Latency.Doubt) }),
		words("to", flows, func(f flow) string {
			if len(f.Queues) > 3 {
				return units.Count(len(f.Queues)) + " queues"
			}
			return clip(strings.Join(f.Queues, ", "), pageWidth/2)
		}),
	)}
}

func stepTable(run *result.Run, fit room) section {
	type step = result.Step
	steps, more := firstOf(run.Steps, fit.rows, "step", "steps")
	return section{Title: "Steps", wide: true, Text: more, Table: newTable(
		figures("step from", steps, func(s step) string { return moment(s.Start) }),
		figures("for", steps, func(s step) string { return units.Span(s.Duration) }),
		figures("offered/s", steps, func(s step) string { return units.Number(s.Offered) }),
		figures("consumers", steps, func(s step) string { return units.Count(s.Consumers) }),
		figures("published/s", steps, func(s step) string { return units.Number(s.PublishRate) }),
		figures("delivered/s", steps, func(s step) string { return units.Number(s.DeliverRate) }),
		figures("peak", steps, func(s step) string { return units.Count(s.PeakDepth) }),
		figures("wait p50", steps, func(s step) string { return sampled(s.Latency, s.Latency.P50) }),
		figures("wait p99", steps, func(s step) string { return sampled(s.Latency, s.Latency.P99) + doubtMark(s.Latency.Doubt) }),
	)}
}

// moment writes a time since the start of the measured window.
func moment(seconds float64) string {
	if seconds <= 0 {
		return "start"
	}
	return units.Span(seconds)
}

// stalls lists the stalls of every run.
func (r report) stalls() section {
	type stall struct {
		result.Stall
		cell string
	}
	var all []stall
	for _, c := range r.cells {
		for _, run := range c.Runs {
			for _, s := range run.Stalls {
				all = append(all, stall{s, c.Label})
			}
		}
	}
	all, more := firstOf(all, maxRows, "stall", "stalls")
	return section{Title: "Stalls", Text: more, Table: newTable(
		words("", all, func(s stall) string { return clip(s.cell, shortNameWidth) }),
		figures("from", all, func(s stall) string { return moment(s.Start) }),
		figures("for", all, func(s stall) string { return units.Span(s.Duration) }),
		figures("p99 before", all, func(s stall) string { return nonzero(s.P99Before, units.Duration) }),
		figures("during", all, func(s stall) string { return nonzero(s.P99During, units.Duration) }),
		figures("after", all, func(s stall) string { return nonzero(s.P99After, units.Duration) }),
		spare(words("of", all, func(s stall) string { return clip(cmp.Or(strings.Join(s.Queues, ", "), "confirms"), maxNameWidth) })),
	)}
}

// weakest names the queue that broke or has the least room, where a cell has several that work.
func weakest(c *result.Cell) string {
	if len(c.Typical.Queues) < 2 || !slices.ContainsFunc(c.Typical.Queues, func(q result.Queue) bool { return q.Utilization > 0 }) {
		return absent
	}
	return clip(verdict.Standings(c)[0].Label, shortNameWidth)
}
