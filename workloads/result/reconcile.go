package result

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/mqbench/mqbench/internal/units"
)

type bitmap = roaring64.Bitmap

// A takenQueue is what all consume processes took from one queue.
type takenQueue struct {
	last      *Taken // of the process that saw it last
	consumers int    // of all processes
	seen      int
	runs      map[string]*takenSets
	routes    map[uint64]bool // the hashes of those that reached it, from any publish
}

type takenSets struct {
	all, fresh, deadLetters, reordered bitmap
	again                              bitmap // taken by more than one process
}

// straight returns the messages that were routed to the queue, and not only dead-lettered into it.
func (s *takenSets) straight(sent *Sent) *bitmap {
	straight := roaring64.Or(roaring64.AndNot(&s.all, &s.deadLetters), &s.fresh)
	straight.And(&sent.All.Bitmap)
	straight.AndNot(&sent.Unroutable.Bitmap)
	return straight
}

// reconcile sets what was sent against what was taken. The audit already has each process's own counts.
func (sum *Run) reconcile(publishers, consumers []*Run) {
	a, queues := &sum.Audit, joinTaken(&sum.Audit, consumers)
	a.Expected = a.Delivered
	if publishers == nil {
		return
	}
	known := map[string]*Sent{}
	for _, r := range publishers {
		known[r.Live.ID] = r.Live.Sent
	}
	var ours, others uint64
	for _, q := range queues {
		for id, sets := range q.runs {
			sent := known[id]
			if sent == nil {
				others += sets.all.GetCardinality()
				continue
			}
			ours += sets.all.GetCardinality()
			for route, came := range sent.ByRoute(sets.straight(sent)) {
				if came > 0 {
					q.routes[sent.Hashes.Value[route]] = true
				}
			}
		}
	}
	// With nothing to tell the routes by, the one queue that the user chose stands for them.
	presumed := ours == 0 && len(queues) == 1
	for _, r := range publishers {
		sum.trace(r.Live.ID, r.Live.Sent, queues, presumed)
	}
	if presumed && a.Lost > 0 {
		sum.Warnings = append(sum.Warnings,
			"No message arrived at all. They count as lost, which holds only if they were routed to this queue.")
	}
	if others > 0 {
		a.Unverified = cmp.Or(a.Unverified,
			units.Plural(int64(others), "copy is", "copies are")+" from a publish whose file is not given")
	}
	if n := sum.Live.Untraced; n > 0 {
		a.Unverified = cmp.Or(a.Unverified, units.Plural(n, "message", "messages")+" reached no consumer here, "+
			"and may have been lost or gone to a queue that was not consumed")
	}
}

// joinTaken returns the queues in order of name, and counts the copies that more than one process took.
func joinTaken(a *Audit, consumers []*Run) (queues []*takenQueue) {
	byName := map[string]*takenQueue{}
	for _, r := range consumers {
		for i := range r.Live.Taken {
			t := &r.Live.Taken[i]
			q := cmp.Or(byName[t.Queue], &takenQueue{last: t, runs: map[string]*takenSets{}, routes: map[uint64]bool{}})
			if byName[t.Queue] = q; t.Ended.After(q.last.Ended) {
				q.last = t
			}
			q.consumers, q.seen = q.consumers+t.Consumers, max(q.seen, t.Seen)
			for id, run := range t.Runs {
				sets, fresh := cmp.Or(q.runs[id], new(takenSets)), roaring64.Xor(&run.All.Bitmap, &run.Irregular.Bitmap)
				twice := roaring64.And(&sets.all, &run.All.Bitmap)
				again, duplicated := int64(twice.GetCardinality()), int64(sets.fresh.AndCardinality(fresh))
				retried := int64(twice.AndCardinality(roaring64.Or(&sets.deadLetters, &run.DeadLetters.Bitmap)))
				a.Delivered, a.Duplicated = a.Delivered-again, a.Duplicated+duplicated
				a.Repeated += max(0, again-duplicated-retried)
				sets.all.Or(&run.All.Bitmap)
				sets.fresh.Or(fresh)
				sets.deadLetters.Or(&run.DeadLetters.Bitmap)
				sets.reordered.Or(&run.Reordered.Bitmap)
				sets.again.Or(twice)
				q.runs[id] = sets
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		queues = append(queues, byName[name])
	}
	return queues
}

// trace accounts for the messages of one publish. No side knows the bindings, so a
// queue is due every message of a route if one came straight there, or the route names it.
func (sum *Run) trace(id string, sent *Sent, queues []*takenQueue, presumed bool) {
	a, due := &sum.Audit, roaring64.AndNot(&sent.All.Bitmap, &sent.Unroutable.Bitmap)
	var anywhere, twice, deadLetters bitmap
	reached, reach := make([][]bool, len(queues)), make([]int, len(sent.Queues.Value))
	for i, q := range queues {
		sets := cmp.Or(q.runs[id], new(takenSets))
		straight := sets.straight(sent)
		twice.Or(roaring64.And(&anywhere, straight))
		anywhere.Or(straight)
		deadLetters.Or(&sets.deadLetters)
		if a.Misrouted += int64(roaring64.AndNot(&sets.all, due).GetCardinality()); sent.Ordered {
			a.Reordered += int64(roaring64.AndNot(&sets.reordered, &sets.again).GetCardinality())
		}
		reached[i] = make([]bool, len(reach))
		for route, named := range sent.Queues.Value {
			if q.routes[sent.Hashes.Value[route]] || named == q.last.Queue || presumed && named == "" {
				reached[i][route], reach[route] = true, reach[route]+1
			}
		}
	}
	// A route that fed several queues, and no message to two, chooses among them.
	for route, fannedOut := range sent.ByRoute(&twice) {
		if reach[route] > 1 && fannedOut == 0 {
			reach[route] = 0
		}
	}
	due.AndNot(&deadLetters) // they turned up where their queue sent them
	a.DeadLettered += int64(deadLetters.GetCardinality())
	doubtedDue := roaring64.And(due, &sent.Doubted.Bitmap)
	dues, doubts := sent.ByRoute(due), sent.ByRoute(doubtedDue)
	// absent counts the due messages of some routes that are not present. It walks only those that are.
	absent := func(present *bitmap, wanted func(route int) bool) (sure, doubted int64) {
		came, doubtedCame := sent.ByRoute(roaring64.And(present, due)), sent.ByRoute(roaring64.And(present, doubtedDue))
		for route := range dues {
			if wanted(route) {
				sure, doubted = sure+dues[route]-came[route], doubted+doubts[route]-doubtedCame[route]
			}
		}
		return sure - doubted, doubted
	}
	for i, q := range queues {
		present := &cmp.Or(q.runs[id], new(takenSets)).all
		missing, doubted := absent(present, func(route int) bool { return reached[i][route] && reach[route] > 0 })
		a.Expected, a.Unaccepted = a.Expected+missing+doubted, a.Unaccepted+doubted
		sum.explain(missing, q, sent)
	}
	untraced, doubted := absent(&anywhere, func(route int) bool { return reach[route] == 0 })
	sum.Live.Untraced, a.Expected, a.Unaccepted = sum.Live.Untraced+untraced, a.Expected+doubted, a.Unaccepted+doubted
}

// explain counts a queue's missing copies as lost, unless they may still be in it or someone else may have them.
func (sum *Run) explain(missing int64, q *takenQueue, sent *Sent) {
	a, name, undrained := &sum.Audit, q.last.Queue, missing
	switch {
	case missing == 0:
	case q.seen > q.consumers:
		a.Unverified = cmp.Or(a.Unverified, fmt.Sprintf("queue %q had other consumers, which may have taken what is missing", name))
	case q.last.Ended.Before(sent.Ended.Add(-sum.Live.EarlyBy)):
		a.Unverified = cmp.Or(a.Unverified, fmt.Sprintf("consume left queue %q before publish had ended", name))
	default:
		left := *q.last
		undrained = min(missing, left.Left)
		left.Left -= undrained
		if q.last = &left; undrained > 0 {
			a.Unverified = cmp.Or(a.Unverified, fmt.Sprintf("consume left messages in queue %q", name))
		}
	}
	a.Undrained, a.Lost = a.Undrained+undrained, a.Lost+missing-undrained
	if i := slices.IndexFunc(sum.Queues, func(q Queue) bool { return q.Name == name }); i >= 0 {
		sum.Queues[i].Lost += missing - undrained
	}
}

// ByRoute counts some of the messages that were sent.
func (s *Sent) ByRoute(messages *roaring64.Bitmap) []int64 {
	counts := make([]int64, len(s.Queues.Value))
	if len(counts) == 1 {
		counts[0] = int64(messages.GetCardinality())
		return counts
	}
	var routes [][]int // by producer
	for _, f := range s.Flows {
		routes = append(routes, slices.Repeat([][]int{f.Routes.Value}, f.Producers)...)
	}
	for message := range roaring64.Values(messages) {
		own := routes[message>>sequenceBits]
		counts[own[message&(1<<sequenceBits-1)%uint64(len(own))]]++
	}
	return counts
}
