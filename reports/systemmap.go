package reports

import (
	"fmt"
	"slices"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/reports/verdict"
	"github.com/mqbench/mqbench/workloads/result"
)

// A systemMap draws flows, the weakest queues and their services in three columns.
type systemMap struct {
	Width, Height   int
	Headings, Boxes []box
	Links           []mapLine
	Note            string
}

type box struct {
	X, Y              int
	Name, Note, Class string
	Filled            int // the length of its bar of load
}

type mapLine struct{ Path, Class string }

// The layout of a systemMap, in CSS pixels. page.html draws boxes of this size.
const (
	boxWidth, boxHeight        = 260, 44
	flowsX, queuesX, servicesX = 1, 380, 759
	firstRow, rowHeight        = 22, 54
	maxMapRows                 = 14
)

func newSystemMap(run *result.Run, all []verdict.Standing) systemMap {
	m := systemMap{
		Width:    servicesX + boxWidth + 1,
		Headings: []box{{X: flowsX, Name: "Flows"}, {X: queuesX, Name: "Queues"}, {X: servicesX, Name: "Consumers"}},
		Note:     "Green has room, amber is tight, orange fell behind for a time, and red broke. A bar shows the load.",
	}
	queues := mapped(all)
	if len(queues) < len(all) {
		m.Note += fmt.Sprintf(" These are the weakest %d of %s queues, with their dead letters.", len(queues), units.Count(len(all)))
	}
	middle := map[string]int{} // of each queue's box
	row := 0
	for _, q := range queues {
		note := fmt.Sprintf("%s in, peak %s", units.Rate(q.InRate), units.Count(q.PeakDepth))
		middle[q.Label] = m.add(queuesX, row, box{Name: q.Label, Note: note, Class: stateClass(q.State)}, q.Load)
		services := q.Services[:min(len(q.Services), 3)]
		if q.Services == nil && !q.Holding {
			services = []*result.Service{{Name: "consumers", Utilization: q.Utilization, Consumers: consumersOf(run, q.Queue)}}
		}
		for i, s := range services {
			note := units.Plural(s.Consumers, "consumer", "consumers")
			if s.Utilization > 0 {
				note += ", " + units.Percent(s.Utilization) + " busy"
			}
			m.connect(queuesX, middle[q.Label], servicesX,
				m.add(servicesX, row+i, box{Name: s.Name, Note: note, Class: stateClass(q.State)}, s.Utilization))
		}
		row += max(len(services), 1)
	}
	m.addDeadLetters(queues, middle)
	m.addFlows(run, queues, middle)
	return m
}

// mapped returns the weakest queues, each followed by the holding queues that take its dead letters.
func mapped(all []verdict.Standing) []verdict.Standing {
	var queues []verdict.Standing
	add := func(q verdict.Standing) {
		if len(queues) < maxMapRows && !slices.ContainsFunc(queues, func(other verdict.Standing) bool { return other.Queue == q.Queue }) {
			queues = append(queues, q)
		}
	}
	for _, q := range all[:min(len(all), maxMapRows)] {
		add(q)
		for _, next := range all {
			if next.Holding && next.Instance == q.Instance && slices.Contains(q.DeadLettersTo, next.Name) {
				add(next)
			}
		}
	}
	return queues
}

func consumersOf(run *result.Run, q *result.Queue) (count int) {
	for _, c := range run.Consumers {
		if c.Queue == q.Name && c.Instance == q.Instance {
			count++
		}
	}
	return count
}

func (m *systemMap) addDeadLetters(queues []verdict.Standing, middle map[string]int) {
	before := len(m.Links)
	for _, q := range queues {
		for _, name := range q.DeadLettersTo {
			// It leaves a box low and enters one high, with an arrowhead, so that the two ways of a retry loop stay apart.
			if to, drawn := middle[result.Qualified(name, q.Instance)]; drawn {
				from, x := middle[q.Label]+12, queuesX+boxWidth
				bulge := min(max(from-to, to-from)/4+22, 90)
				m.Links = append(m.Links,
					mapLine{fmt.Sprintf("M%d %dC%d %[2]d %[3]d %[4]d %[1]d %[4]dl6 -4m-6 4l6 4", x, from, x+bulge, to-12), "dead"})
			}
		}
	}
	if len(m.Links) > before {
		m.Note += " Dashed lines carry dead letters."
	}
}

func (m *systemMap) addFlows(run *result.Run, queues []verdict.Standing, middle map[string]int) {
	flows, row := run.Flows, 0
	if flows == nil {
		flows = []result.Flow{{Name: "producers", PublishRate: run.PublishRate}}
	}
	for _, f := range flows {
		fed := slices.DeleteFunc(slices.Clone(queues),
			func(q verdict.Standing) bool { return run.Flows != nil && !slices.Contains(f.Queues, q.Name) })
		if row >= maxMapRows || len(fed) == 0 && len(flows) > maxMapRows {
			continue
		}
		from := m.add(flowsX, row, box{Name: f.Name, Note: units.Rate(f.PublishRate), Class: "plain"}, 0)
		for _, q := range fed {
			if run.Flows != nil || !q.Holding {
				m.connect(flowsX, from, queuesX, middle[q.Label])
			}
		}
		row++
	}
}

// add places a box with a bar of its load, and returns the height of its middle.
func (m *systemMap) add(x, row int, b box, load float64) int {
	b.X, b.Y, b.Name, b.Filled = x, firstRow+row*rowHeight, clip(b.Name, shortNameWidth+4), int(min(load, 1)*(boxWidth-16))
	m.Boxes, m.Height = append(m.Boxes, b), max(m.Height, b.Y+boxHeight+1)
	return b.Y + boxHeight/2
}

// connect joins the right edge of a box at fromX to the left edge of one at toX.
func (m *systemMap) connect(fromX, fromY, toX, toY int) {
	fromX += boxWidth
	m.Links = append(m.Links, mapLine{Path: fmt.Sprintf("M%d %dC%d %[2]d %[3]d %[4]d %[5]d %[4]d", fromX, fromY, (fromX+toX)/2, toY, toX)})
}
