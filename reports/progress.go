package reports

import (
	"fmt"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

const progressWidth = 79

// Progress returns a status line of under 80 columns for a run in progress.
// It shows "[cell/cells]" where there are several, and p unless that is zero.
func Progress(cell, cells int, label, phase string, p result.Point) string {
	counter, state := "", phase
	if cells > 1 {
		counter = fmt.Sprintf("[%d/%d] ", cell, cells)
	}
	if p != (result.Point{}) {
		if p.Time >= 120 {
			state += " " + units.Span(p.Time)
		} else if p.Time > 0 { // the clock starts after the warm-up
			state += fmt.Sprintf(" %.1f s", p.Time)
		}
		state += "  " + units.Rate(p.DeliverRate)
		if p.P99 > 0 {
			state += "  p99 " + units.Duration(p.P99)
		}
	}
	const leastUseful = 8
	if room := progressWidth - terminal.StringWidth(counter+state) - 2; label != "" && room >= leastUseful {
		counter += clip(label, room) + "  "
	}
	return clip(counter+state, progressWidth)
}
