package reports

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/reports/verdict"
	"github.com/mqbench/mqbench/workloads/result"
)

// The sections that show what a search found.

// Summary words the answer of a search, as its report does.
func Summary(f *result.File) string {
	v := newReport(f).verdict
	return strings.Join(slices.Concat([]string{v.Headline}, v.Details, v.Effects, v.Caveats), " ")
}

// sizes shows each service's answer beside today's setting.
func (r report) sizes() section {
	if r.Answer == nil || len(r.Answer.Services) == 0 {
		return section{}
	}
	services, more := firstOf(verdict.Sizings(r.Answer), maxRows, "service", "services")
	setting := func(t result.Trial) string {
		if r.Search == result.Scale {
			return fmt.Sprintf("%s × %d", units.Count(t.Consumers), t.Prefetch)
		}
		return strconv.Itoa(t.Prefetch)
	}
	outcome := func(t *result.Trial) string {
		switch {
		case t == nil || t.Runs == 0 && t.Shortfall == "":
			return absent
		case t.Shortfall == result.FallsBehind || t.Shortfall == result.Creeps:
			return "falls behind"
		case r.Runs[0].Load == nil:
			return units.Rate(t.DeliverRate)
		case t.Doubt != "":
			return units.Duration(t.P99) + "?"
		case t.Shortfall != "" && t.WorstP99 > t.P99:
			return "up to " + units.Duration(t.WorstP99)
		}
		return units.Duration(t.P99)
	}
	figure := map[bool]string{true: "p99", false: "rate"}[r.Runs[0].Load != nil]
	s := section{Title: "Services", wide: true, Text: more, Table: newTable(
		words("service", services, func(s verdict.Sizing) string { return clip(s.Name, shortNameWidth) }),
		figures("max-p99", services, func(s verdict.Sizing) string { return nonzero(float64(s.MaxP99), units.Nanoseconds) }),
		figures("today", services, func(s verdict.Sizing) string { return setting(s.Today) }),
		figures(figure, services, func(s verdict.Sizing) string { return outcome(&s.Today) }),
		figures("answer", services, func(s verdict.Sizing) string {
			if s.Obstacle != "" {
				return "none"
			}
			return setting(s.Trial)
		}),
		figures(figure, services, func(s verdict.Sizing) string { return outcome(&s.Trial) }),
		figures("one fewer", services, func(s verdict.Sizing) string { return outcome(s.Fewer) }),
		figures("headroom", services, headroom),
		spare(words("", services, func(s verdict.Sizing) string { return cmp.Or(string(s.Kept), string(s.Obstacle)) })),
	)}
	if r.Search == result.Scale {
		s.say("Settings are consumers × prefetch.")
	}
	if slices.ContainsFunc(services, func(s verdict.Sizing) bool { return s.Headroom != nil }) {
		s.say("Headroom is about how far all traffic can grow before a typical run misses the target.")
	}
	if slices.ContainsFunc(s.Table.Rows(), func(row []string) bool { return strings.Contains(strings.Join(row[1:], ""), "?") }) {
		s.say("A figure with ? is from a run too short to be sure of it.")
	}
	return s
}

func headroom(s verdict.Sizing) string {
	switch {
	case s.Headroom == nil:
		return absent
	case *s.Headroom == 0:
		return "under 2%"
	case *s.Headroom >= result.MaxHeadroom:
		return "over " + units.Percent(*s.Headroom)
	}
	return units.Percent(*s.Headroom)
}

// probes shows a search's runs, or the queues of the one run that was made of its answer.
func (r report) probes() section {
	switch {
	case len(r.Swept) > 0 || r.Answer == nil:
		return r.matrix()
	case len(r.cells) > 1 || r.cells[0].Typical.Load == nil:
		return section{}
	}
	c := r.cells[0]
	s := queueTable(c, verdict.Standings(c), inText)
	s.say("These are the queues in one run of the answer, of " + units.Span(c.Typical.Measured) + ".")
	return s
}
