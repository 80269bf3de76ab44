// Package repeats orders the measurements of a matrix.
package repeats

import (
	"slices"

	"github.com/mqbench/mqbench/workloads/scenario"
)

// Interleave measures every cell once and then starts over for each repeat, so
// that drift in the machine's speed touches all cells alike. It returns the
// results cell by cell. It stops at the first error, and keeps any result that came with it.
func Interleave[T any](m scenario.Matrix, measure func(cell scenario.Scenario, repeat int) (*T, error)) ([]T, error) {
	byCell := make([][]T, len(m.Cells))
	for repeat := range m.Cells[0].Repeat {
		for i, cell := range m.Cells {
			result, err := measure(cell, repeat)
			if result != nil {
				byCell[i] = append(byCell[i], *result)
			}
			if err != nil {
				return slices.Concat(byCell...), err
			}
		}
	}
	return slices.Concat(byCell...), nil
}
