package reports

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/reports/regression"
	"github.com/mqbench/mqbench/workloads/result"
)

// ComparisonFormats names the formats that WriteComparison takes, the default first.
func ComparisonFormats() []string { return []string{"text", "markdown", "json"} }

// WriteComparison writes c in the named format, in one call to w.
func WriteComparison(w io.Writer, format string, c *regression.Comparison) error {
	return emit(w, format, map[string]func(*bytes.Buffer, *regression.Comparison) error{
		"text":     rendered(describeComparison, document.text),
		"markdown": rendered(describeComparison, document.markdown),
		"json":     writeComparisonJSON,
	}[format], c)
}

func describeComparison(c *regression.Comparison) document {
	d := document{title: fmt.Sprintf("mqbench: %s compared, with a tolerance of %s",
		units.Plural(len(c.Pairs), "cell", "cells"), units.Percent(c.Tolerance))}
	var params []result.Params
	for _, p := range c.Pairs {
		params = append(params, p.Old.Params, p.New.Params)
	}
	if params != nil {
		d.settings = sharedSettings(params, func(p result.Params) result.Params { return p }, func(name, value string) bool {
			return matters(c.Pairs[0].New.Typical, name, value)
		})
	}
	d.add(
		section{Title: "Verdict", Text: []string{conclusion(c)}}, list(failed, c.Failures), list("Untested", c.Obstacles),
		testTable(c, "delivered/s", func(p regression.Pair) regression.Test { return p.Rate }, units.Number),
		testTable(c, "p99", func(p regression.Pair) regression.Test { return p.P99 }, units.Nanoseconds),
		list("Notes", comparisonNotes(c)),
	)
	return d
}

func comparisonNotes(c *regression.Comparison) []string {
	notes := slices.Clone(c.Remarks)
	if slices.ContainsFunc(c.Pairs, func(p regression.Pair) bool { return p.Rate.Adjusted != nil }) {
		notes = append(notes, "The processor set the rate, so its change is adjusted for the machine, and p99 is skipped.")
	}
	if c.Simulated {
		notes = append(notes, simulatedRemark)
	}
	return notes
}

func testTable(c *regression.Comparison, name string, of func(regression.Pair) regression.Test, write func(float64) string) section {
	type pair = regression.Pair
	return section{Table: newTable(append(settingColumns(c.Swept, c.Pairs, func(p pair) result.Params { return p.New.Params }),
		figures(fmt.Sprintf("%15s", "old "+name), c.Pairs, func(p pair) string { return median(of(p).Old, write) }),
		figures("    ", c.Pairs, func(p pair) string { return plusMinus(of(p).Old) }),
		figures(fmt.Sprintf("%15s", "new "+name), c.Pairs, func(p pair) string { return median(of(p).New, write) }),
		figures("    ", c.Pairs, func(p pair) string { return plusMinus(of(p).New) }),
		figures("change", c.Pairs, func(p pair) string { return signedPercent(of(p).Change) }),
		figures("adjusted", c.Pairs, func(p pair) string {
			if of(p).Adjusted == nil {
				return absent
			}
			return signedPercent(*of(p).Adjusted)
		}),
		figures("p", c.Pairs, func(p pair) string {
			if len(of(p).Old.Values) < 2 {
				return absent
			}
			return fmt.Sprintf("%.3f", of(p).P)
		}),
		words("", c.Pairs, func(p pair) string {
			if of(p).Outcome == regression.Regressed {
				return "REGRESSED"
			}
			return string(of(p).Outcome)
		}),
	)...)}
}

// signedPercent writes a change to one decimal, and never as a negative zero.
func signedPercent(change float64) string {
	return strings.Replace(fmt.Sprintf("%+.1f%%", 100*change), "-0.0%", "+0.0%", 1)
}

func conclusion(c *regression.Comparison) string {
	regressed, improved := 0, 0
	for _, p := range c.Pairs {
		if p.Rate.Outcome == regression.Regressed || p.P99.Outcome == regression.Regressed || p.Services != nil {
			regressed++
		} else if p.Rate.Outcome == regression.Improved || p.P99.Outcome == regression.Improved {
			improved++
		}
	}
	cells := units.Plural(len(c.Pairs), "cell", "cells")
	switch {
	case regressed > 0:
		return fmt.Sprintf("Regression in %d of %s.", regressed, cells)
	case len(c.Failures) > 0:
		return "The new result fails: its audit found faults."
	case len(c.Obstacles) > 0:
		return "Cannot tell whether anything regressed."
	case improved > 0:
		return fmt.Sprintf("No regression found, and %d of %s improved.", improved, cells)
	}
	return "No regression found."
}

func writeComparisonJSON(out *bytes.Buffer, c *regression.Comparison) error {
	type test struct {
		Old      float64            `json:"old"`
		New      float64            `json:"new"`
		Change   float64            `json:"change"`
		Adjusted *float64           `json:"adjusted,omitempty"`
		P        float64            `json:"p"`
		Outcome  regression.Outcome `json:"outcome"`
	}
	type cell struct {
		Params result.Params `json:"params"`
		Rate   test          `json:"deliver_rate"`
		P99    test          `json:"p99_ns"`
	}
	medians := func(t regression.Test) test {
		return test{t.Old.Median, t.New.Median, t.Change, t.Adjusted, t.P, t.Outcome}
	}
	cells := make([]cell, len(c.Pairs))
	for i, p := range c.Pairs {
		cells[i] = cell{p.New.Params, medians(p.Rate), medians(p.P99)}
	}
	return writeJSON(out, struct {
		Verdict   string   `json:"verdict"`
		Tolerance float64  `json:"tolerance"`
		Cells     []cell   `json:"cells"`
		Failures  []string `json:"failures,omitempty"`
		Untested  []string `json:"untested,omitempty"`
		Notes     []string `json:"notes,omitempty"`
	}{conclusion(c), c.Tolerance, cells, c.Failures, c.Obstacles, comparisonNotes(c)})
}
