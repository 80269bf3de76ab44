package reports

import (
	"bytes"
	"encoding/csv"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/workloads/result"
)

// writeCSV writes one row for each run. Beyond the settings, its columns are always the same.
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
				l := of(r)
				if l == nil || l.Count == 0 {
					return ""
				}
				return strconv.FormatInt(int64([]time.Duration{l.Min, l.P50, l.P90, l.P99, l.P999, l.Max}[i]), 10)
			})
		}
	}
	add("measured_s", func(r *result.Run) string { return decimal(r.Measured) })
	addMeasured("publish_rate", func(r *result.Run) string { return decimal(r.PublishRate) })
	addMeasured("deliver_rate", func(r *result.Run) string { return decimal(r.DeliverRate) })
	add("predicted_rate", func(r *result.Run) string {
		if r.PredictedRate == 0 {
			return ""
		}
		return decimal(r.PredictedRate)
	})
	addLoad("offered_rate", func(l *result.Load) string { return decimal(l.Offered) })
	addLoad("overloaded", func(l *result.Load) string { return strconv.FormatBool(l.Overloaded) })
	addLoad("limit", func(l *result.Load) string { return inert(string(l.Limit)) })
	addLatency("", func(r *result.Run) *result.Latency { return &r.Latency })
	add("lower_bounds", func(r *result.Run) string { return inert(strings.Join(r.Latency.LowerBounds, " ")) })
	add("lateness", func(r *result.Run) string { return strconv.FormatBool(r.Lateness) })
	addLatency("confirm_", func(r *result.Run) *result.Latency { return r.Confirm })
	addMeasured("fairness_messages", func(r *result.Run) string { return decimal(r.Fairness.Messages) })
	addMeasured("fairness_busy", func(r *result.Run) string { return decimal(r.Fairness.Busy) })
	for i, tally := range new(result.Audit).Tallies() {
		add(tally.Name, func(r *result.Run) string { return strconv.FormatInt(*r.Audit.Tallies()[i].Count, 10) })
	}
	addMeasured("generator_cores", func(r *result.Run) string { return decimal(r.Generator.Cores) })
	add("outages", func(r *result.Run) string { return strconv.Itoa(len(r.Outages)) })
	add("blocked_s", func(r *result.Run) string { return decimal(r.Blocked) })
	add("incomplete", func(r *result.Run) string { return inert(r.Incomplete) })
	add("warnings", func(r *result.Run) string { return inert(strings.Join(r.Warnings, " ")) })
	return t.csv(out)
}

func writeMatchCSV(out *bytes.Buffer, f *result.MatchFile) error {
	t := paramColumns(f.Swept, f.Runs, func(r result.MatchRun) result.Params { return r.Params })
	add := func(title string, figure func(result.MatchRun) float64) {
		t = append(t, figures(title, f.Runs, func(r result.MatchRun) string { return decimal(figure(r)) }))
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
		t = append(t, figures(inert(name), runs, func(run T) string {
			if value := params(run)[name]; !value.Bare {
				return inert(value.Text)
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

func decimal(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

// inert keeps a spreadsheet from running s as a formula.
func inert(s string) string {
	s = text.Printable(s)
	if strings.IndexAny(strings.TrimSpace(s), "=+-@") == 0 {
		return "'" + s
	}
	return s
}
