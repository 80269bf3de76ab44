package workloads

import (
	"math"

	"github.com/mqbench/mqbench/workloads/plan"
	"github.com/mqbench/mqbench/workloads/scenario"
)

const (
	// defaultBodyBytes bounds the bodies in a default window.
	defaultBodyBytes = 64_000_000
	// leastInFlight keeps a small closed loop from being limited by its window.
	leastInFlight = 32
)

// A windowSizes is what one kind of broker needs in flight, in copies.
type windowSizes struct {
	flatOut int // to reach its peak rate
	most    int // that it can hold and still drain in seconds
}

var (
	embeddedWindow = windowSizes{flatOut: 16_384, most: 1_000_000}
	realWindow     = windowSizes{flatOut: 2000, most: 100_000}
)

// defaultInFlight returns the window for a scenario that gives none.
func defaultInFlight(s scenario.Scenario, p *plan.Plan) int {
	sizes := realWindow
	if s.Embedded() {
		sizes = embeddedWindow
	}
	var copies int
	switch buffered, bounded := summedPrefetch(s, p); {
	case s.OpenLoop():
		copies = sizes.most + backlogCopies(s, p)
	case p.Hold > 0:
		copies = sizes.most
	case s.Simulated() && bounded:
		// Any more, and the slowest consumer's backlog would still be building when the run ends.
		copies = min(max(2*buffered, leastInFlight), sizes.most)
	case s.Simulated():
		copies = sizes.most
	default:
		publishing := int(math.Ceil(float64(s.Producers*(2*s.Batch+s.Confirm)) * p.MeanCopies()))
		copies = min(max(sizes.flatOut, 2*buffered+publishing), sizes.most)
	}
	return max(1, min(copies, defaultBodyBytes/s.Size))
}

// summedPrefetch adds up the prefetch of every consumer that traffic reaches.
// An unlimited prefetch counts as what would keep that consumer busy, which
// has no bound for one with a round trip and no work.
func summedPrefetch(s scenario.Scenario, p *plan.Plan) (sum int, bounded bool) {
	for n := range s.Consumers {
		switch work := s.WorkOf(n); {
		case !s.Unlimited():
			sum += s.Prefetch
		case work > 0:
			sum += int(min((s.RTT+work-1)/work+1, scenario.MaxInFlight))
		case s.RTT > 0:
			return 0, false
		default:
			sum++
		}
	}
	fed := 0
	for _, share := range queueShares(p) {
		if share > 0 {
			fed++
		}
	}
	return sum * fed, true
}

// queueShares returns how many copies of the average message each queue's consumers get.
func queueShares(p *plan.Plan) []float64 {
	shares := make([]float64, len(p.Queues))
	sure := make([]bool, len(p.Lanes)) // copies that can take the lane do
	for i := range p.Lanes {
		lane := &p.Lanes[i]
		sure[i] = lane.Parent == plan.NoLane || sure[lane.Parent] && p.Queues[p.Lanes[lane.Parent].Queue].Holding
		if sure[i] && !p.Queues[lane.Queue].Holding {
			shares[lane.Queue] += lane.Share()
		}
	}
	return shares
}

func backlogCopies(s scenario.Scenario, p *plan.Plan) int {
	return int(math.Ceil(float64(s.Backlog) * p.MeanCopies() / float64(s.Instance.Count)))
}
