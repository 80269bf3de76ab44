package reports

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// What a report says of how its runs were set up.

func (r report) settings() []string {
	run := r.cells[0].Typical
	return sharedSettings(r.cells, func(c *result.Cell) result.Params { return c.Params }, func(name, value string) bool {
		return matters(run, name, value)
	})
}

// matters reports whether a reader needs a setting to understand a run.
func matters(run *result.Run, name, value string) bool {
	switch name {
	case "workload", "definitions":
		return true
	case "side":
		return false
	case "consumers", "prefetch":
		return run.Services == nil // which have a table
	case "matcher":
		return !run.MatcherUnused && run.PredictedRate == 0 && !run.Simulated()
	case "keys", "key-dist":
		return !run.MatcherUnused && len(run.Queues) != 1 && run.Flows == nil
	case "queues":
		return value != "1"
	case "duration", "warmup", "in-flight":
		return false
	}
	setting := scenario.Find(name)
	if setting == nil {
		return !strings.Contains(name, ".") // a flow's or a service's stands in its row
	}
	return value != setting.Default && !switchedOff(value)
}

func switchedOff(value string) bool {
	return slices.Contains([]string{"", "0", "0s", "0%", "false"}, value)
}

// sharedSettings lists the settings that all items have in common, and that are to be shown.
func sharedSettings[T any](items []T, params func(T) result.Params, shown func(name, value string) bool) []string {
	shared := maps.Clone(params(items[0]))
	for _, item := range items[1:] {
		p := params(item)
		maps.DeleteFunc(shared, func(name string, value result.Value) bool { return p[name] != value })
	}
	maps.DeleteFunc(shared, func(name string, value result.Value) bool { return !shown(name, value.Text) })
	var settings []string
	for _, name := range inHelpOrder(slices.Collect(maps.Keys(shared))) {
		settings = append(settings, name+"="+clip(shared[name].Text, pageWidth/2))
	}
	return settings
}

// inHelpOrder sorts names of settings as help lists them, with unknown ones last.
func inHelpOrder(names []string) []string {
	settings, rank := scenario.Settings(), map[string]int{}
	for i, s := range settings {
		rank[s.Name] = i - len(settings) // below the 0 of an unknown name
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(rank[a], rank[b]), cmp.Compare(a, b)) })
	return names
}

// simulatedRemark stands in every format of a simulated result.
const simulatedRemark = "Simulated: the broker's own cost counts as nothing."

// assumptions says what the figures leave out that makes them look better than they will be.
func (r report) assumptions() []string {
	var caveats, assumed, flags []string
	if r.Simulated() {
		caveats = append(caveats, simulatedRemark)
	}
	for _, a := range []struct {
		result.Assumption
		flag string
	}{
		{result.ConstantWork, "--work p50=…:p99=…"}, {result.EvenArrivals, "--arrival poisson"}, {result.NoRoundTrip, "--rtt"},
	} {
		// One overloaded queue leaves the answers for the others standing.
		if r.anyCell(func(c *result.Cell) bool {
			return (!c.Overloaded() || r.Answer != nil) && slices.Contains(c.Typical.Assumed, a.Assumption)
		}) {
			assumed, flags = append(assumed, string(a.Assumption)), append(flags, a.flag)
		}
	}
	if assumed != nil {
		caveats = append(caveats, "This assumes "+text.Enumerate(assumed)+", which flatters it. Give "+text.Enumerate(flags)+".")
	}
	return caveats
}

// forms shows what each value that varies stands for.
func (r report) forms() section {
	var forms []result.Form
	seen := map[result.Form]bool{}
	for _, c := range r.cells {
		for _, form := range c.Typical.Forms {
			if !seen[form] {
				seen[form], forms = true, append(forms, form)
			}
		}
	}
	forms, more := firstOf(forms, maxRows, "value that varies", "values that vary")
	figure := func(title string, of func(result.Form) float64) column {
		return figures(title, forms, func(f result.Form) string {
			if f.Unit == result.Bytes {
				return units.Number(of(f)) + " B"
			}
			return units.Nanoseconds(of(f))
		})
	}
	return section{Title: "Varies", Text: more, Table: newTable(
		words("", forms, func(f result.Form) string { return clip(f.Setting, shortNameWidth+6) }),
		words("", forms, func(f result.Form) string { return clip(f.Text, shortNameWidth+6) }),
		figure("mean", func(f result.Form) float64 { return f.Mean }),
		figure("p50", func(f result.Form) float64 { return f.P50 }),
		figure("p99", func(f result.Form) float64 { return f.P99 }),
	)}
}
