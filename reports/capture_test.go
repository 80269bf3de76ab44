package reports

import (
	"regexp"
	"slices"
	"testing"

	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/workloads/capture"
)

func TestCaptureSummaryMarksWhatWasNotMeasured(t *testing.T) {
	mark := func(basis capture.Basis) capture.Mark {
		return capture.Mark{Basis: basis, Why: "why it is " + string(basis)}
	}
	s := &capture.System{Notes: []string{"A note."}}
	s.Topology.File = &definitions.File{}
	s.Flows = slices.Repeat([]capture.Flow{{
		Name: "to-a", RoutingKey: "a\x1b", Route: mark(capture.Assumed), Queues: []string{"a"},
		Rate: capture.Figure{Value: 20}, Size: capture.Figure{Mark: mark(capture.Unknown)},
	}}, maxCapturedRows+3)
	s.Services = []capture.Service{{
		Name: "a", Queue: "a", Consumers: capture.Figure{Value: 2}, Arrivals: 20, Served: 16, FellBehind: true,
		Work: capture.Figure{Value: 0.125, Margin: 0.1, Mark: mark(capture.Estimated)},
	}}
	summary := CaptureSummary(s)
	for _, want := range []string{
		`to-a +"" +\*a\\x1b +1 +20.0 +\?`, `The scenario file has 3 more\.`, `a +16.0 +2 +0 +~125 ms ±10%`,
		`Fell behind: "a" \(20.0 msg/s in, 16.0 msg/s served\)\.`,
		`~ estimate +- why it is estimate`, `\* assumed +- why it is assumed`, `\? unknown +- why it is unknown`, `Notes +- A note\.`,
	} {
		if !regexp.MustCompile("(?m)^" + want + "$").Match(summary) {
			t.Errorf("no line %s in:\n%s", want, summary)
		}
	}
}
