package reports

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/reports/verdict"
	"github.com/mqbench/mqbench/workloads/result"
)

// writeCSV writes one row for each run. Between the settings and the queues, its columns are always the same.
func writeCSV(out *bytes.Buffer, f *result.File) error {
	runs := make([]*result.Run, len(f.Runs))
	for i := range runs {
		runs[i] = &f.Runs[i]
	}
	t := paramColumns(f.Swept, runs, func(r *result.Run) result.Params { return r.Params })
	add := func(title string, cell func(*result.Run) string) { t = append(t, figures(title, runs, cell)) }
	// addMeasured is add for a figure of the measured window.
	addMeasured := func(title string, cell func(*result.Run) string) {
		add(title, func(r *result.Run) string {
			if r.Unmeasured() {
				return ""
			}
			return cell(r)
		})
	}
	addLoad := func(title string, cell func(*result.Load) string) {
		addMeasured(title, func(r *result.Run) string {
			if r.Load == nil {
				return ""
			}
			return cell(r.Load)
		})
	}
	addLatency := func(prefix string, of func(*result.Run) *result.Latency) {
		for i, name := range []string{"min", "p50", "p90", "p99", "p999", "max"} {
			addMeasured(prefix+name+"_ns", func(r *result.Run) string {
				l := cmp.Or(of(r), &result.Latency{})
				return ifSampled(*l, []time.Duration{l.Min, l.P50, l.P90, l.P99, l.P999, l.Max}[i])
			})
		}
	}
	add("measured_s", func(r *result.Run) string { return units.Decimal(r.Measured) })
	addMeasured("publish_rate", func(r *result.Run) string { return units.Decimal(r.PublishRate) })
	addMeasured("deliver_rate", func(r *result.Run) string { return units.Decimal(r.DeliverRate) })
	add("predicted_rate", func(r *result.Run) string {
		if r.PredictedRate == 0 {
			return ""
		}
		return units.Decimal(r.PredictedRate)
	})
	addLoad("offered_rate", func(l *result.Load) string { return units.Decimal(l.Offered) })
	addLoad("overloaded", func(l *result.Load) string { return strconv.FormatBool(l.Overloaded) })
	addLoad("limit", func(l *result.Load) string { return escapeFormula(string(l.Limit)) })
	addLatency("", func(r *result.Run) *result.Latency { return &r.Latency })
	add("lower_bounds", func(r *result.Run) string { return escapeFormula(strings.Join(r.Latency.LowerBounds, " ")) })
	add("lateness", func(r *result.Run) string { return strconv.FormatBool(r.Lateness) })
	addLatency("confirm_", func(r *result.Run) *result.Latency { return r.Confirm })
	addMeasured("fairness_messages", func(r *result.Run) string { return units.Decimal(r.Fairness.Messages) })
	addMeasured("fairness_busy", func(r *result.Run) string { return units.Decimal(r.Fairness.Busy) })
	tallies := new(result.Audit).Tallies()
	addTallies := func(from, to int) {
		for i := from; i < to; i++ {
			add(tallies[i].Name, func(r *result.Run) string { return whole(*r.Audit.Tallies()[i].Count) })
		}
	}
	addTallies(0, firstTallies)
	addMeasured("generator_cores", func(r *result.Run) string { return units.Decimal(r.Generator.Cores) })
	add("outages", func(r *result.Run) string { return strconv.Itoa(len(r.Outages)) })
	add("blocked_s", func(r *result.Run) string { return units.Decimal(r.Blocked) })
	add("incomplete", func(r *result.Run) string { return escapeFormula(r.Incomplete) })
	add("warnings", func(r *result.Run) string { return escapeFormula(strings.Join(r.Warnings, " ")) })

	// Programs find columns by their place, so new ones go last.
	addTallies(firstTallies, len(tallies))
	add("unverified", func(r *result.Run) string { return escapeFormula(r.Audit.Unverified) })
	add("clock", func(r *result.Run) string { return escapeFormula(string(cmp.Or(r.Clock, result.Real))) })
	addMeasured("rate_doubt", func(r *result.Run) string { return escapeFormula(string(r.DeliverRateDoubt())) })
	addMeasured("p99_doubt", func(r *result.Run) string { return escapeFormula(string(r.P99Doubt())) })
	addMeasured("mean_ns", func(r *result.Run) string { return optional(r.Latency.Mean) })
	addMeasured("p99_low_ns", func(r *result.Run) string { return optional(r.Latency.P99Low) })
	addMeasured("p99_high_ns", func(r *result.Run) string { return optional(r.Latency.P99High) })
	addMeasured("done_mean_ns", func(r *result.Run) string { return optional(r.Done.Mean) })
	addMeasured("done_p99_ns", func(r *result.Run) string { return optional(r.Done.P99) })
	add("stalls", func(r *result.Run) string { return strconv.Itoa(len(r.Stalls)) })
	add("notes", func(r *result.Run) string {
		if r.Simulated() {
			return escapeFormula(strings.Join(append([]string{simulatedRemark}, r.Notes...), " "))
		}
		return escapeFormula(strings.Join(r.Notes, " "))
	})
	return append(t, queueColumns(runs)...).csv(out)
}

// firstTallies is how many of an audit's counts the first release had.
const firstTallies = 18

// queueColumns returns columns such as "queue.orders.in_rate", for as many of the weakest queues as a spreadsheet holds.
func queueColumns(runs []*result.Run) table {
	const maxQueues, maxInAllRuns = 1000, 200_000
	var names []string
	rows := map[string][]*result.Queue{}
	for row, run := range runs {
		for _, q := range verdict.Standings(result.NewCell(runs[row : row+1])) {
			if rows[q.Label] == nil && len(names) < min(maxQueues, maxInAllRuns/len(runs)) {
				names, rows[q.Label] = append(names, q.Label), make([]*result.Queue, len(runs))
			}
			if rows[q.Label] != nil && !run.Unmeasured() {
				figures := *q.Queue
				figures.Latency.Doubt = q.P99.Doubt
				rows[q.Label][row] = &figures
			}
		}
	}
	var t table
	for _, name := range names {
		add := func(field string, cell func(*result.Queue) string) {
			t = append(t, figures(escapeFormula("queue."+name+"."+field), rows[name], func(q *result.Queue) string {
				if q == nil {
					return ""
				}
				return cell(q)
			}))
		}
		add("in_rate", func(q *result.Queue) string { return units.Decimal(q.InRate) })
		add("deliver_rate", func(q *result.Queue) string { return units.Decimal(q.DeliverRate) })
		add("utilization", func(q *result.Queue) string { return units.Decimal(q.Utilization) })
		add("overloaded", func(q *result.Queue) string { return strconv.FormatBool(q.Overloaded) })
		add("peak_depth", func(q *result.Queue) string { return strconv.Itoa(q.PeakDepth) })
		add("recovery_s", func(q *result.Queue) string {
			if q.Recovery == nil {
				return ""
			}
			return units.Decimal(*q.Recovery)
		})
		add("p50_ns", func(q *result.Queue) string { return ifSampled(q.Latency, q.Latency.P50) })
		add("p99_ns", func(q *result.Queue) string { return ifSampled(q.Latency, q.Latency.P99) })
		add("p99_doubt", func(q *result.Queue) string { return escapeFormula(string(q.Latency.Doubt)) })
		add("done_p99_ns", func(q *result.Queue) string { return ifSampled(q.Done, q.Done.P99) })
		add("retried", func(q *result.Queue) string { return whole(q.Retried()) })
		add("dropped", func(q *result.Queue) string { return whole(q.Dropped()) })
		add("lost", func(q *result.Queue) string { return whole(q.Lost) })
	}
	return t
}

func whole[T ~int64](n T) string { return strconv.FormatInt(int64(n), 10) }

// optional writes nothing for a time that a run does not have.
func optional(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return whole(d)
}

func ifSampled(l result.Latency, figure time.Duration) string {
	if l.Count == 0 {
		return ""
	}
	return whole(figure)
}

func writeMatchCSV(out *bytes.Buffer, f *result.MatchFile) error {
	t := paramColumns(f.Swept, f.Runs, func(r result.MatchRun) result.Params { return r.Params })
	add := func(title string, figure func(result.MatchRun) float64) {
		t = append(t, figures(title, f.Runs, func(r result.MatchRun) string { return units.Decimal(figure(r)) }))
	}
	add("ns_per_match", func(r result.MatchRun) float64 { return r.NsPerMatch })
	add("allocs_per_match", func(r result.MatchRun) float64 { return r.AllocsPerMatch })
	add("bytes_per_binding", func(r result.MatchRun) float64 { return r.BytesPerBinding })
	add("ns_per_bind", func(r result.MatchRun) float64 { return r.NsPerBind })
	add("ns_per_unbind", func(r result.MatchRun) float64 { return r.NsPerUnbind })
	add("matches_per_key", func(r result.MatchRun) float64 { return r.MatchesPerKey })
	add("distinct_bindings", func(r result.MatchRun) float64 { return float64(r.Bindings) })
	add("distinct_keys", func(r result.MatchRun) float64 { return float64(r.Keys) })
	return t.csv(out)
}

// paramColumns returns a column for each setting, the swept ones first, and one that numbers repeats.
func paramColumns[T any](swept []string, runs []T, params func(T) result.Params) table {
	rest := result.Params{}
	for _, run := range runs {
		maps.Copy(rest, params(run))
	}
	for _, name := range swept {
		delete(rest, name)
	}
	var t table
	for _, name := range slices.Concat(swept, inHelpOrder(slices.Collect(maps.Keys(rest)))) {
		t = append(t, figures(escapeFormula(name), runs, func(run T) string {
			if value := params(run)[name]; !value.Bare {
				return escapeFormula(value.Text)
			}
			return params(run)[name].Text
		}))
	}
	seen := map[string]int{}
	return append(t, figures("repeat", runs, func(run T) string {
		key := params(run).Key()
		seen[key]++
		return strconv.Itoa(seen[key])
	}))
}

func (t table) csv(out *bytes.Buffer) error {
	return csv.NewWriter(out).WriteAll(append([][]string{t.titles()}, t.Rows()...))
}

func (t table) titles() []string {
	titles := make([]string, len(t))
	for i, c := range t {
		titles[i] = c.Title
	}
	return titles
}

// escapeFormula keeps a spreadsheet from running s as a formula.
func escapeFormula(s string) string {
	s = text.Printable(s)
	if strings.IndexAny(strings.TrimSpace(s), "=+-@") == 0 {
		return "'" + s
	}
	return s
}
