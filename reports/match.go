package reports

import (
	"fmt"
	"slices"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/reports/verdict"
	"github.com/mqbench/mqbench/workloads/result"
)

func describeMatch(f *result.MatchFile) document {
	type cell = *result.MatchCell
	// Matchers that compete on the same bindings and keys stand together.
	others := slices.DeleteFunc(slices.Clone(f.Swept), func(name string) bool { return name == "matcher" })
	cells := slices.Concat(result.Group(f.Cells(), func(c cell) result.Params { return c.Params.Only(others) })...)
	params := func(c cell) result.Params { return c.Params }
	v, marks := verdict.OfMatch(f.Swept, cells)
	d := document{title: "mqbench: topic matchers alone",
		settings: sharedSettings(cells, params, func(_, value string) bool { return !switchedOff(value) })}
	if repeats := len(cells[0].NsPerMatch.Values); repeats > 1 {
		d.title += fmt.Sprintf(", medians of %d runs", repeats)
	}
	d.add(verdictSection("Verdict", v), section{Table: newTable(append(settingColumns(append(others, "matcher"), cells, params),
		figures("ns/match", cells, func(c cell) string { return units.Number(c.NsPerMatch.Median) }),
		figures("", cells, func(c cell) string { return plusMinus(c.NsPerMatch) }),
		figures("allocs", cells, func(c cell) string { return fmt.Sprintf("%.2f", c.AllocsPerMatch) }),
		figures("B/binding", cells, func(c cell) string { return units.Number(c.BytesPerBinding) }),
		figures("bind", cells, func(c cell) string { return units.Nanoseconds(c.NsPerBind) }),
		figures("unbind", cells, func(c cell) string { return units.Nanoseconds(c.NsPerUnbind) }),
		figures("hits/key", cells, func(c cell) string { return units.Number(c.MatchesPerKey) }),
		words("", cells, func(c cell) string { return pointer(marks[c]) }),
	)...)})
	return d
}
