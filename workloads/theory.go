package workloads

import (
	"math"
	"slices"

	"github.com/mqbench/mqbench/workloads/plan"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// consumerCapacity returns the deliveries a second that queuing theory allows
// the simulated consumers, or +Inf if nothing simulated limits them. The queue
// with the largest share of the traffic fills the window and so paces the rest.
func consumerCapacity(s scenario.Scenario, p *plan.Plan) float64 {
	perQueue, slowest := 0.0, math.Inf(1)
	for n := range s.Consumers {
		work := s.WorkOf(n).Seconds()
		rate := 1 / work
		if !s.Unlimited() {
			// Each acknowledgement makes room for its messages once a round trip and their work.
			group := float64(s.AckEvery)
			rate = min(rate, float64(s.Prefetch/s.AckEvery)*group/(s.RTT.Seconds()+group*work))
		}
		perQueue, slowest = perQueue+rate, min(slowest, rate)
	}
	if s.Unlimited() {
		perQueue = slowest * float64(s.Consumers) // round robin ignores speed
	}
	shares, total := queueShares(p), 0.0
	for _, share := range shares {
		total += share
	}
	if total == 0 {
		return math.Inf(1)
	}
	return perQueue * total / slices.Max(shares)
}
