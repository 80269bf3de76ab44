package workloads

import (
	"math"
	"time"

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
	spread  int // that are worth spreading over many consumers' prefetch
	most    int // that it can hold and still drain in seconds
	refill  int // that it delivers in a blink
}

var (
	embeddedWindow = windowSizes{flatOut: 16_384, spread: 1_000_000, most: 1_000_000, refill: 4096}
	realWindow     = windowSizes{flatOut: 2000, spread: 10_000, most: 100_000, refill: 256}
)

func sizesFor(s scenario.Scenario) windowSizes {
	if s.Embedded() {
		return embeddedWindow
	}
	return realWindow
}

// refill returns how much room wakes a producer that waits. A flat-out producer
// sleeps once for many batches; any other must send as soon as it can.
func refill(s scenario.Scenario, p *plan.Plan) int {
	if s.OpenLoop() || s.Simulated() || p.Hold > 0 {
		return 1
	}
	return max(1, min(s.InFlight/4, max(sizesFor(s).refill, s.Batch*p.Fanout)))
}

// defaultInFlight returns the window for a scenario that gives none.
func defaultInFlight(s scenario.Scenario, p *plan.Plan) int {
	sizes := sizesFor(s)
	var copies int
	buffered, bounded := summedPrefetch(s)
	fed, busy := loadedQueues(p)
	switch {
	case s.OpenLoop():
		copies = sizes.most + backlogCopies(s, p)
	case p.Hold > 0:
		copies = sizes.most
	case s.Simulated() && bounded:
		// Any more, and the slowest consumer's backlog would still be building when the run ends.
		copies = min(max(int(math.Round(2*float64(buffered)*busy)), leastInFlight), sizes.most)
	case s.Simulated():
		copies = sizes.most
	default:
		publishing := int(math.Ceil(float64(s.Producers*(2*s.Batch+s.Confirm)) * p.MeanCopies()))
		copies = min(max(sizes.flatOut, min(2*buffered*fed, sizes.spread)+publishing), sizes.most)
	}
	return max(1, min(copies, defaultBodyBytes/int(s.Size.Mean())))
}

// summedPrefetch adds up the prefetch of one queue's consumers.
// An unlimited prefetch counts as what would keep that consumer busy, which
// has no bound for one with a round trip and no work.
func summedPrefetch(s scenario.Scenario) (sum int, bounded bool) {
	for n := range s.Consumers {
		switch work := time.Duration(s.WorkOf(n).Mean()); {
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
	return sum, true
}

// backlogCopies returns about how many copies this instance's share of the backlog makes.
func backlogCopies(s scenario.Scenario, p *plan.Plan) int {
	return int(math.Ceil(float64(s.Backlog) * p.MeanCopies() / float64(s.Instance.Count)))
}
