package main

import (
	"fmt"
	"slices"

	"github.com/mqbench/mqbench/reports/regression"
	"github.com/mqbench/mqbench/reports/verdict"
	"github.com/mqbench/mqbench/workloads/result"
)

// reruns makes the same measurements in many processes, and counts the conclusions that differ.
func reruns(l *lab, p *page) {
	const repeated = "run -z 200ms --warmup 50ms --repeat 6"
	matrix := "run --matcher trie,regex,cached --prefetch 1,10,100" + pick(l, "", " -z 100ms --warmup 20ms")
	var idle, busy, matrices []trial
	for round := range pick(l, 20, 3) {
		idle = append(idle, l.try(job{line: repeated, round: 2 * round}))
		busy = append(busy, l.try(job{line: repeated, round: 2*round + 1, busy: true}))
		matrices = append(matrices, l.try(job{line: matrix, round: round}))
	}
	t := newTable(fmt.Sprintf("`mqbench`, %d times", len(idle)), "Machine", "Of each ordered pair", "Measured", "Expected", "Met")
	row := func(command, machine, what string, first, second []trial, holds func(a, b trial) bool, want bounds) {
		var count, pairs int
		for _, a := range first {
			for _, b := range second {
				if a.file == b.file {
					continue
				}
				if pairs++; holds(a, b) {
					count++
				}
			}
		}
		share := float64(count) / float64(pairs)
		expected, outcome := want.judge(share, percent)
		t.row(command, machine, what, fmt.Sprintf("%d of %d (%s)", count, pairs, percent(share)), expected, outcome)
	}
	fails := func(a, b trial) bool {
		c := regression.Compare(a.file, b.file, regression.DefaultTolerance)
		return c.Failures != nil || c.Obstacles != nil
	}
	catches := func(a, b trial) bool {
		return regression.Compare(a.file, slowed(b.file, 0.75), regression.DefaultTolerance).Failures != nil
	}
	for _, m := range []struct {
		command, machine string
		first, second    []trial
	}{{code(repeated), "idle", idle, idle}, {"", "busy", busy, busy}, {"", "idle, then busy", idle, busy}} {
		row(m.command, m.machine, "`compare` fails", m.first, m.second, fails, atMost(0.05))
		row("", "", "`compare` fails once the second file's rates are cut by 25%", m.first, m.second, catches, between(0.9, 1))
	}
	row(code(matrix), "idle", "The verdicts differ in their winner, or in which of two cells is faster", matrices, matrices, contradicts,
		exactly(0))
	p.set("reruns", t.String())
}

// slowed returns a file whose runs delivered a share as much in the same time.
func slowed(f *result.File, share float64) *result.File {
	slower := *f
	slower.Runs = slices.Clone(f.Runs)
	for i := range slower.Runs {
		slower.Runs[i].DeliverRate *= share
	}
	return &slower
}

// contradicts reports whether two trials of one matrix have different winners, or find some pair of cells in opposite order.
func contradicts(a, b trial) bool {
	if x, y := verdict.Of(a.file, a.cells).Chosen, verdict.Of(b.file, b.cells).Chosen; x != nil && y != nil && x.Label != y.Label {
		return true
	}
	for i := range a.cells {
		for j := range a.cells {
			if verdict.Faster(a.cells[i], a.cells[j]) && verdict.Faster(b.cells[j], b.cells[i]) {
				return true
			}
		}
	}
	return false
}
