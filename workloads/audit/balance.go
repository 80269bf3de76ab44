package audit

import (
	"cmp"
	"slices"

	"github.com/mqbench/mqbench/workloads/plan"
	"github.com/mqbench/mqbench/workloads/result"
)

// Balance closes the books, once nothing else uses the ledger. It leaves Unsent
// to the caller. empty says whether a queue is known to have ended empty; a
// missing copy is lost only if every queue that it could still be in has.
// waiting is called for each undrained copy that a consumer should have got.
func (l *Ledger) Balance(empty func(queue int) bool, waiting func(producer int, sequence uint64)) result.Audit {
	a := result.Audit{
		Misrouted: l.misrouted.Load(), Redelivered: l.redelivered.Load(), Confirmed: l.confirmed.Load(),
		Nacked: l.nacked.Load(), Unconfirmed: l.unconfirmed.Load(), Returned: l.returned.Load(),
	}
	for i := range l.producers {
		a.Published += int64(l.producers[i].next.Load() - l.producers[i].first)
	}
	a.Unroutable, a.UnroutableKeys = l.unroutable()

	// A lane comes after its parent, so going backwards visits children first.
	mayHold := make([]bool, len(l.lanes))
	for i := len(l.lanes) - 1; i >= 0; i-- {
		lane := &l.lanes[i]
		mayHold[i] = mayHold[i] || !empty(int(lane.Queue))
		direct := lane.Parent == plan.NoLane
		entered := lane.entered
		if direct {
			entered = l.routedTo(lane)
		} else if mayHold[i] {
			mayHold[lane.Parent] = true
		}
		a.Expected += entered - lane.passedOn
		a.Delivered += lane.delivered
		a.Dropped += lane.dropped
		a.DeadLettered += lane.passedOn
		a.Duplicated += lane.duplicated
		a.Reordered += lane.reordered
		missing := entered - lane.delivered - lane.dropped - lane.passedOn
		if missing <= 0 {
			continue
		}
		var unaccepted int64
		if direct {
			unaccepted = l.writeOffDoubted(lane)
		}
		a.Unaccepted += unaccepted
		if !mayHold[i] {
			a.Lost += missing - unaccepted
			continue
		}
		a.Undrained += missing - unaccepted
		if direct && !l.plan.Queues[lane.Queue].Holding {
			l.eachMissing(lane, waiting)
		}
	}
	return a
}

func (l *Ledger) routedTo(lane *lane) (copies int64) {
	for i := range l.producers {
		first, _ := lane.Rank(l.producers[i].first)
		next, _ := lane.Rank(l.producers[i].next.Load())
		copies += int64(next - first)
	}
	return copies
}

// writeOffDoubted settles and counts a lane's missing copies whose messages the broker never vouched for.
func (l *Ledger) writeOffDoubted(lane *lane) (copies int64) {
	for i := range l.producers {
		p := &l.producers[i]
		for _, doubted := range p.doubted {
			rank, _ := lane.Rank(doubted.start)
			for end, _ := lane.Rank(min(doubted.end, p.next.Load())); rank < end; rank++ {
				if lane.seen[i].add(rank) {
					copies++
				}
			}
		}
	}
	return copies
}

func (l *Ledger) eachMissing(lane *lane, visit func(producer int, sequence uint64)) {
	for i := range l.producers {
		end, _ := lane.Rank(l.producers[i].next.Load())
		for rank := range lane.seen[i].missing(end) {
			visit(i, lane.Sequence(rank))
		}
	}
}

// unroutable counts the published messages that the plan sends to no queue, and their commonest keys.
func (l *Ledger) unroutable() (total int64, commonest []result.KeyCount) {
	// steps[place] is how many more times that place was sent than the one before.
	period := uint64(len(l.plan.Stream))
	steps := make([]int64, period)
	for i := range l.producers {
		first, next := l.producers[i].first, l.producers[i].next.Load()
		steps[0] += int64(next/period - first/period)
		steps[first%period]++
		steps[next%period]--
	}
	byKey := map[result.KeyCount]int64{}
	var sent int64
	for place, message := range l.plan.Stream {
		sent += steps[place]
		if sent > 0 && len(l.plan.Route(message)) == 0 {
			m := &l.plan.Messages[message]
			byKey[result.KeyCount{Exchange: m.Exchange, RoutingKey: m.RoutingKey}] += sent
			total += sent
		}
	}
	for key, count := range byKey {
		key.Count = count
		commonest = append(commonest, key)
	}
	slices.SortFunc(commonest, func(a, b result.KeyCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.RoutingKey, b.RoutingKey), cmp.Compare(a.Exchange, b.Exchange))
	})
	return total, slices.Clone(commonest[:min(len(commonest), result.MaxUnroutableKeys)])
}

// Shed returns how many copies expired or overflowed in queues that have
// consumers, whether or not they were dead-lettered. Like Balance, it is for the end.
func (l *Ledger) Shed() (copies int64) {
	for i := range l.lanes {
		if lane := &l.lanes[i]; !l.plan.Queues[lane.Queue].Holding {
			copies += lane.dropped + lane.passedOn
		}
	}
	return copies
}
