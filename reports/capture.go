package reports

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/capture"
)

// maxCapturedRows bounds each table of a capture's summary. The scenario file has the rest.
const maxCapturedRows = 20

// CaptureSummary tells what a capture found, and how far each value is known.
func CaptureSummary(s *capture.System) []byte {
	t := s.Topology.Topology
	d := document{title: fmt.Sprintf("Vhost %q of %s, watched for %v: %s, %s, %s", s.Vhost, s.Address, s.Watched.Round(time.Second),
		units.Plural(len(t.Queues), "queue", "queues"), units.Plural(len(s.Flows), "flow", "flows"),
		units.Plural(len(s.Services), "service", "services"))}
	var marks captureMarks
	d.add(marks.flows(s.Flows), marks.services(s.Services))
	if s.Flows == nil {
		marks.sign(capture.PlaceholderRate.Mark)
	} else {
		marks = append(marks, capture.Everywhere...)
	}
	for _, basis := range []capture.Basis{capture.Estimated, capture.Assumed, capture.Unknown} {
		legend := section{Title: captureSigns[basis] + " " + string(basis)}
		for _, mark := range marks {
			if mark.Basis == basis {
				legend.say(bullet + mark.Why)
			}
		}
		d.add(legend)
	}
	notes := section{Title: "Notes"}
	for _, note := range s.Notes {
		notes.say(bullet + note)
	}
	d.add(notes)
	var out bytes.Buffer
	d.text(&out)
	return out.Bytes()
}

var captureSigns = map[capture.Basis]string{capture.Estimated: "~", capture.Assumed: "*", capture.Unknown: "?"}

// captureMarks collects the marks of a summary's values, for its legend.
type captureMarks []capture.Mark

func (m *captureMarks) sign(mark capture.Mark) string {
	if !slices.Contains(*m, mark) {
		*m = append(*m, mark)
	}
	return captureSigns[mark.Basis]
}

func (m *captureMarks) cell(f capture.Figure, write func(float64) string) string {
	switch sign := m.sign(f.Mark); {
	case f.Basis == capture.Unknown:
		return sign
	case f.Value == 0:
		return absent
	case f.Margin > 0:
		return sign + write(f.Value) + " ±" + units.Percent(f.Margin)
	default:
		return sign + write(f.Value)
	}
}

func (m *captureMarks) flows(flows []capture.Flow) section {
	name := func(s string) string {
		if s == "" {
			return `""`
		}
		return clip(s, maxNameWidth*2/3)
	}
	return firstRows(
		words("flow", flows, func(f capture.Flow) string { return name(f.Name) }),
		words("exchange", flows, func(f capture.Flow) string { return name(f.Exchange) }),
		words("routing key", flows, func(f capture.Flow) string { return m.sign(f.Route) + name(f.RoutingKey) }),
		figures("queues", flows, func(f capture.Flow) string { return units.Count(len(f.Queues)) }),
		figures("msg/s", flows, func(f capture.Flow) string { return m.cell(f.Rate, units.Number) }),
		words("arrival", flows, func(f capture.Flow) string {
			if f.Paced == (capture.Mark{}) {
				return absent
			}
			return m.sign(f.Paced) + "fixed"
		}),
		figures("size", flows, func(f capture.Flow) string {
			return m.cell(f.Size, func(size float64) string { return humanize.Bytes(uint64(math.Round(size))) })
		}),
	)
}

func (m *captureMarks) services(services []capture.Service) section {
	whole := func(x float64) string { return units.Count(int(x)) }
	figure := func(title string, of func(capture.Service) capture.Figure, write func(float64) string) column {
		return figures(title, services, func(s capture.Service) string { return m.cell(of(s), write) })
	}
	listed := firstRows(
		words("service", services, func(s capture.Service) string { return clip(s.Name, maxNameWidth*2/3) }),
		figures("msg/s", services, func(s capture.Service) string { return m.cell(capture.Figure{Value: s.Served}, units.Number) }),
		figure("consumers", func(s capture.Service) capture.Figure { return s.Consumers }, whole),
		figures("prefetch", services, func(s capture.Service) string {
			if s.AutoAck {
				return "auto-ack"
			} else if s.Prefetch == (capture.Figure{}) {
				return "0"
			}
			return m.cell(s.Prefetch, whole)
		}),
		figure("work", func(s capture.Service) capture.Figure { return s.Work }, units.Seconds),
		figure("at once", func(s capture.Service) capture.Figure { return s.Concurrency }, whole),
		figure("reject", func(s capture.Service) capture.Figure { return s.Reject }, units.Percent),
		figure("requeue", func(s capture.Service) capture.Figure { return s.Requeue }, units.Percent),
	)
	var behind []string
	for _, s := range services {
		if s.FellBehind {
			behind = append(behind, fmt.Sprintf("%q (%s in, %s served)", s.Queue, units.Rate(s.Arrivals), units.Rate(s.Served)))
		}
	}
	if behind != nil {
		listed.say("Fell behind: " + text.Some(slices.Compact(behind), text.Printable) + ".")
	}
	return listed
}

// firstRows returns a section with the start of a table.
func firstRows(columns ...column) (s section) {
	if rest := len(columns[0].Cells) - maxCapturedRows; rest > 0 {
		for i := range columns {
			columns[i].Cells = columns[i].Cells[:maxCapturedRows]
		}
		s.say("The scenario file has " + units.Count(rest) + " more.")
	}
	s.Table = newTable(columns...)
	return s
}

// CaptureProgress returns the line that tells how far a capture of some duration has come.
func CaptureProgress(p capture.Progress, duration time.Duration) string {
	line := fmt.Sprintf("%v of %v: ", p.Elapsed, duration)
	if p.Err != nil {
		return line + text.Printable(p.Err.Error())
	}
	line += units.Plural(p.Queues, "queue", "queues") + ", " + units.Plural(p.Consumers, "consumer", "consumers")
	if p.Elapsed == 0 {
		return line + "; Ctrl-C ends early and keeps what was seen"
	}
	return line + ", " + units.Rate(p.Rate) + " into queues"
}
