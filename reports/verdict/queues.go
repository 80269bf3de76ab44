package verdict

import (
	"cmp"
	"slices"

	"github.com/mqbench/mqbench/workloads/result"
)

// A State is how a queue fared. The worse state is the greater.
type State int

// The states.
const (
	Holding    State = iota // it has no consumers
	Easy                    // it kept up, with room to spare
	Tight                   // it kept up, with little room
	Backlogged              // it was offered more than it can take for a time
	OffTarget               // a service on it misses its max-p99
	Overloaded              // it did not keep up, or shed its load
)

func (s State) String() string {
	return [...]string{"no consumers", "", "tight", "fell behind", "misses target", "OVERLOADED"}[s]
}

// tightLoad is the share of its capacity from which a queue has little room.
const tightLoad = 0.85

// A Standing is one queue of a cell's typical run, judged over all the repeats.
type Standing struct {
	*result.Queue
	// Label is its name, with its instance in a merged file.
	Label    string
	State    State
	P99      result.Tail
	Services []*result.Service
	// Load is the most of its consumers' capacity that it was asked for, or 0 if they simulate no work.
	Load float64
}

// Standings returns a cell's queues, the one that broke or has the least room first.
func Standings(c *result.Cell) []Standing {
	run := c.Typical
	services := map[string][]*result.Service{}
	for i, s := range run.Services {
		queue := result.Qualified(s.Queue, s.Instance)
		services[queue] = append(services[queue], &run.Services[i])
	}
	standings := make([]Standing, len(run.Queues))
	for i := range standings {
		q := &run.Queues[i]
		s := Standing{Queue: q, Label: result.Qualified(q.Name, q.Instance), P99: c.QueueP99(q.Name, q.Instance),
			Load: max(q.PeakLoad, q.Utilization)}
		s.Services = services[s.Label]
		switch {
		case q.Overloaded:
			s.State = Overloaded
		case q.Holding:
		case slices.ContainsFunc(s.Services, func(s *result.Service) bool {
			return s.MaxP99 > 0 && c.ServiceP99(s.Name, s.Instance).Within(s.MaxP99) == result.Missed
		}):
			s.State = OffTarget
		case q.FellBehind():
			s.State = Backlogged
		case s.Load >= tightLoad && c.OpenLoop():
			s.State = Tight
		default:
			s.State = Easy
		}
		standings[i] = s
	}
	slices.SortStableFunc(standings, func(a, b Standing) int {
		return cmp.Or(cmp.Compare(b.State, a.State), cmp.Compare(b.Load, a.Load), cmp.Compare(b.InRate, a.InRate))
	})
	return standings
}
