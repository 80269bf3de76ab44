// Package verdict says in plain words what a result shows: how one system fared,
// which of several cells to choose and at what cost, or what a search found.
//
// It names a leader only on a gap that a rerun would repeat, and never on a doubted figure.
package verdict

import (
	"fmt"
	"slices"
	"time"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// A Verdict is whole sentences, with users' text unescaped.
type Verdict struct {
	Headline string
	Details  []string
	// Effects say what each swept setting did, or how each group of cells fared.
	Effects []string
	// Caveats say what was left out and how sure the rest is.
	Caveats []string
	// Chosen is the cell to take, if the verdict favours one of several.
	Chosen *result.Cell
	Marks  map[*result.Cell]Mark
}

// A Mark singles out a cell.
type Mark string

// The marks that a verdict gives.
const (
	Best     Mark = "best"     // clearly ahead of every other ranked cell
	Tied     Mark = "tied"     // among the leaders, which cannot be told apart
	Highest  Mark = "highest"  // the highest offered rate that was held
	Cheapest Mark = "cheapest" // of those that meet the target
	Answer   Mark = "answer"   // what a search chose
)

// Of judges the cells of f, or words its answer if it is a search.
func Of(f *result.File, cells []*result.Cell) Verdict {
	if f.IsSearch() {
		return ofSearch(f, cells)
	}
	j := judge{File: f, Verdict: Verdict{Marks: map[*result.Cell]Mark{}}}
	if len(cells) == 1 {
		j.single(cells[0])
	} else {
		j.matrix(cells)
	}
	if stall := Stall(cells); stall != "" {
		j.Headline = stall + " " + j.Headline
	}
	return j.Verdict
}

// A judge builds one verdict.
type judge struct {
	Verdict
	*result.File
}

func (j *judge) headline(format string, args ...any) { j.Headline = fmt.Sprintf(format, args...) }

func (j *judge) detail(format string, args ...any) {
	j.Details = append(j.Details, fmt.Sprintf(format, args...))
}

func (j *judge) caveat(format string, args ...any) {
	j.Caveats = append(j.Caveats, fmt.Sprintf(format, args...))
}

// Stall describes the longest stall of any run, or returns nothing.
func Stall(cells []*result.Cell) string {
	var longest result.Stall
	var label string
	count := 0
	for _, c := range cells {
		for _, run := range c.Runs {
			for _, s := range run.Stalls {
				if count++; s.Duration > longest.Duration {
					longest, label = s, c.Prefix()
				}
			}
		}
	}
	if count == 0 {
		return ""
	}
	what := "Deliveries"
	if len(longest.Queues) == 0 {
		what = "Confirms"
	}
	words := fmt.Sprintf("%s%s stalled for %s, from %s into the run", label, what, units.Span(longest.Duration),
		units.Span(max(longest.Start, 0)))
	if count > 1 {
		words += fmt.Sprintf(" (the longest of %d stalls)", count)
	}
	var tails []string
	for i, p99 := range []time.Duration{longest.P99Before, longest.P99During, longest.P99After} {
		if p99 > 0 {
			tails = append(tails, units.Duration(p99)+[]string{" before", " during it", " after"}[i])
		}
	}
	if tails != nil {
		words += ": p99 was " + text.Enumerate(tails)
	}
	return words + "."
}

func rate(c *result.Cell) string { return units.Rate(sustained(c).Median) }

func offered(c *result.Cell) string {
	if len(c.Typical.Steps) > 1 {
		return "a mean of " + units.Rate(c.Typical.Load.Offered)
	}
	return units.Rate(c.Typical.Load.Offered)
}

// p99 writes "p99 3 ms", saying so if that is lateness or a lower bound.
func p99(c *result.Cell) string {
	words := "p99 "
	if len(c.Typical.Services) > 1 {
		words = "overall p99 "
	}
	if c.Typical.Lateness {
		words += "lateness "
	}
	if c.Latency.P99.LowerBound {
		words += "at least "
	}
	return words + units.Nanoseconds(c.Latency.P99.Median)
}

func list[T any](items []T, name func(T) string) string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = name(item)
	}
	return text.Enumerate(names)
}

func label(c *result.Cell) string { return c.Label }

func without(names []string, drop ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(drop, name) })
}
