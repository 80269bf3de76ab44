package reports

import (
	"github.com/mqbench/mqbench/reports/verdict"
	"github.com/mqbench/mqbench/workloads/result"
)

// answer words what a search found, and marks the longest probe of that setting.
func answer(f *result.File, cells []*result.Cell) verdict.Verdict {
	if f.Answer == nil {
		return verdict.Verdict{Headline: "The search ended early, so it has no answer."}
	}
	v := verdict.Verdict{Headline: f.Answer.Summary}
	name, found := "rate", f.Answer.Rate
	if f.Answer.Prefetch > 0 {
		name, found = "prefetch", float64(f.Answer.Prefetch)
	}
	for _, c := range cells {
		value, _ := c.Params[name].Number()
		if found > 0 && value == found && (v.Chosen == nil || c.Typical.Measured > v.Chosen.Typical.Measured) {
			v.Chosen, v.Marks = c, map[*result.Cell]verdict.Mark{c: verdict.Answer}
		}
	}
	return v
}
