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
		work := s.WorkOf(n).Mean() / 1e9
		rate := 1 / work
		if !s.Unlimited() {
			// An acknowledgement makes room for a group of messages. What is left of the prefetch
			// after whole groups is worked on ahead, so the next one follows that much sooner.
			ahead := s.Prefetch % s.AckEvery
			rate = min(rate, float64(s.Prefetch-ahead)/(s.RTT.Seconds()+float64(s.AckEvery-ahead)*work))
		}
		perQueue, slowest = perQueue+rate, min(slowest, rate)
	}
	if s.Unlimited() {
		perQueue = slowest * float64(s.Consumers) // round robin ignores speed
	}
	_, busy := loadedQueues(p)
	if busy == 0 {
		return math.Inf(1)
	}
	return perQueue * busy
}

// loadedQueues returns how many consumed queues traffic reaches, and how many
// like the busiest they add up to.
func loadedQueues(p *plan.Plan) (fed int, busy float64) {
	shares := queueShares(p)
	busiest := slices.Max(shares)
	for _, share := range shares {
		if share > 0 {
			fed++
			busy += share / busiest
		}
	}
	return fed, busy
}

// consumedCopies returns how many deliveries the average message leads to.
func consumedCopies(p *plan.Plan) (copies float64) {
	for _, share := range queueShares(p) {
		copies += share
	}
	return copies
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
