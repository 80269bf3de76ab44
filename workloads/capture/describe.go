package capture

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// quietest returns the queues for which a scenario has no room: those in use with the least traffic.
func (w *poller) quietest() map[string]bool {
	leftOut, members, consumers := map[string]bool{}, 0, 0
	for _, name := range slices.SortedFunc(maps.Keys(w.queues), func(a, b string) int {
		return cmp.Or(cmp.Compare(w.queues[b].arrived(), w.queues[a].arrived()), cmp.Compare(a, b))
	}) {
		groups := w.queues[name].consumers()
		if groups == nil && w.queues[name].arrived() == 0 {
			continue
		}
		members += max(len(groups), 1)
		for _, g := range groups {
			consumers += g.consumers
		}
		if members > scenario.MaxMembers || consumers > scenario.MaxConsumers {
			leftOut[name] = true
		}
	}
	return leftOut
}

// describe fills in the flows, the services and the notes.
func (s *System) describe(w *poller, leftOut map[string]bool) error {
	model, err := definitions.NewModel(s.Topology.Topology)
	if err != nil {
		return err
	}
	noted := map[string][]string{} // queues, by what there is to say of them
	for _, name := range slices.Sorted(maps.Keys(w.queues)) {
		t := w.queues[name]
		q, declared := model.Queue(name)
		if leftOut[name] || !declared {
			if leftOut[name] {
				noted[noRoom] = append(noted[noRoom], name)
			} else if t.arrived() > 0 || t.consumers() != nil {
				noted[gone] = append(noted[gone], name)
			}
			delete(w.queues, name)
			continue
		}
		if q.Type() != core.Stream {
			s.Services = append(s.Services, t.services(name)...)
		}
		for _, note := range t.remarks(q, s.Watched) {
			noted[note] = append(noted[note], name)
		}
	}
	found, err := w.findFlows(model)
	if err != nil {
		return err
	}
	s.Flows, noted[lostFanout], noted[overfed] = found.flows, found.lostFanout, found.overfed
	slices.SortStableFunc(s.Flows, func(a, b Flow) int { return cmp.Compare(b.Rate.Value, a.Rate.Value) })
	if len(s.Flows) > scenario.MaxMembers {
		s.note("A scenario has no room for the %s with the lowest rates.", units.Plural(len(s.Flows)-scenario.MaxMembers, "flow", "flows"))
		s.Flows = s.Flows[:scenario.MaxMembers]
	}
	slices.SortStableFunc(s.Services, func(a, b Service) int {
		if a.FellBehind == b.FellBehind {
			return cmp.Compare(b.Arrivals, a.Arrivals)
		} else if a.FellBehind {
			return -1
		}
		return 1
	})
	s.name()

	if s.Watched >= interval && s.Watched < DefaultDuration/2 {
		s.note("The broker renews its statistics every %v, so after %v a rate can be off by %s, and work by much more. The default is %v.",
			interval, s.Watched.Round(time.Second), units.Percent(interval.Seconds()/s.Watched.Seconds()), DefaultDuration)
	}
	if s.Services == nil {
		s.note("No consumer was seen, so the scenario names no service, and a simulation gives the queues default consumers.")
	}
	for _, note := range slices.Sorted(maps.Keys(noted)) {
		if noted[note] != nil {
			s.note("%s: %s.", note, text.Some(noted[note], strconv.Quote))
		}
	}
	for _, note := range slices.Concat(s.Topology.Notes, model.RoutingNotes()) {
		s.note("%s.", strings.ToUpper(note[:1])+note[1:])
	}
	return nil
}

func (s *System) note(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

// What a note may say of queues.
const (
	noRoom     = "A scenario has no room for the quietest queues, so both files leave them out"
	gone       = "Queues that were deleted meanwhile are left out"
	lostFanout = "The counts do not tell which messages these queues share, so each has a flow of its own. " +
		"Their loads are right, but a shared message is published once for each"
	overfed     = "With the made-up keys, these queues get more dead letters than they had"
	unmodelled  = "Messages left these queues undelivered, by a purge or a TTL of their own. In the scenario they stay"
	unconsumed  = "These queues got messages but had no consumer, and have none in the scenario"
	streamReads = "The consumers of streams are left out"
	partlySeen  = "These queues were seen for only part of the time, and have the rates of that part"
	peaked      = "These queues had a minute at well over their mean rate, which the scenario evens out (see rate-steps)"
	oldBacklog  = "These queues had a backlog from the start, but start empty in the scenario"
)

// remarks returns the ways in which the scenario differs from what the queue did.
func (t *queueTally) remarks(q core.Queue, watched time.Duration) (notes []string) {
	limits, _ := q.Limits() // a model's queues are valid
	limited, consumed := limits.HasTTL || limits.Bounded(), t.consumers() != nil
	if limits.Type == core.Stream {
		if consumed {
			return []string{streamReads}
		}
		return nil
	}
	perMinute := 60 * t.rate(t.published)
	for note, applies := range map[string]bool{
		unmodelled: t.shed() > 0 && !limited,
		unconsumed: t.arrived() > 0 && !consumed && t.shed() == 0 && !limits.HasTTL,
		partlySeen: t.seconds < 0.8*watched.Seconds() && (consumed || t.arrived() > 0),
		peaked:     60*t.peakRate > 1.2*perMinute+4*math.Sqrt(perMinute),
		oldBacklog: consumed && float64(*t.last.Ready)-t.readyGrowth > max(10*t.rate(t.served()), 100),
	} {
		if applies {
			notes = append(notes, note)
		}
	}
	return notes
}

// name gives the flows names, and makes those of flows and services distinct and short enough.
func (s *System) name() {
	taken := map[string]bool{}
	distinct := func(wanted string) string {
		wanted = strings.ToValidUTF8(wanted[:min(len(wanted), core.MaxNameBytes-10)], "")
		name := wanted
		for n := 2; taken[name]; n++ {
			name = wanted + "-" + strconv.Itoa(n)
		}
		taken[name] = true
		return name
	}
	for i, service := range s.Services {
		s.Services[i].Name = distinct(service.Name)
	}
	for i, flow := range s.Flows {
		name := "to-" + flow.Queues[0]
		if len(flow.Queues) > 1 {
			name = "via-" + flow.Exchange
		}
		s.Flows[i].Name = distinct(name)
	}
}
