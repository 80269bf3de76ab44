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
	// Windows shorter than the README's are noisier, and so the harder test.
	const matrix = "run --matcher trie,regex,cached --prefetch 1,10,100 -z 400ms --warmup 100ms"
	var files []*result.File
	var matrices []trial
	for round := range pick(l, 20, 3) {
		files = append(files, l.try(job{line: repeated, round: round}).file)
		matrices = append(matrices, l.try(job{line: matrix, round: round}))
	}
	var pairs, failed, caught, contradictions int
	for i := range files {
		for j := range files {
			if i == j {
				continue
			}
			pairs++
			if c := regression.Compare(files[i], files[j], regression.DefaultTolerance); c.Failures != nil || c.Obstacles != nil {
				failed++
			}
			if regression.Compare(files[i], slowed(files[j], 0.75), regression.DefaultTolerance).Failures != nil {
				caught++
			}
			if contradicts(matrices[i], matrices[j]) {
				contradictions++
			}
		}
	}
	t := newTable(fmt.Sprintf("`mqbench`, %d times", len(files)), "Of each ordered pair", "Measured", "Expected", "Met")
	row := func(command, what string, count int, want bounds) {
		share := float64(count) / float64(pairs)
		expected, outcome := want.judge(share, percent)
		t.row(command, what, fmt.Sprintf("%d of %d (%s)", count, pairs, percent(share)), expected, outcome)
	}
	row(code(repeated), "`compare` fails", failed, atMost(0.05))
	row("", "`compare` fails once the second file's rates are cut by 25%", caught, between(0.9, 1))
	row(code(matrix), "The verdicts differ in their winner, or in which of two cells is faster", contradictions, exactly(0))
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
