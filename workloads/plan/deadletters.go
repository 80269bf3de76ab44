package plan

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/mqbench/mqbench/core"
)

const (
	// maxStays bounds the distinct messages times the queues that their dead letters can reach.
	maxStays = 2_000_000
	// forever is the wait of a message that no consumer will get.
	forever = 1000 * time.Hour
)

// A Stay is a copy of one message in one queue. Its message's stays form a graph, in which a retry loop is a cycle.
type Stay struct {
	Queue int32
	// Next lists the stays that the copy's dead letter begins, for each reason that it can die of.
	Next map[core.Reason][]int
	// Life is how long it can wait there before it expires.
	Life time.Duration
	// wait is how long a delayed exchange holds the copy before it enters.
	wait time.Duration
}

// Stays returns a message's stays, beginning with those of its Route. It is nil if nothing holds or drops the message.
func (p *Plan) Stays(message uint32) []Stay { return p.stays[message] }

// Queued returns a message as the queues of its Route hold it.
func (p *Plan) Queued(message uint32) *core.Message {
	return cmp.Or(p.released[message], &p.Messages[message])
}

// reasons returns why m can leave the queue unconsumed.
func (q *Queue) reasons(m *core.Message) (reasons []core.Reason) {
	if _, expires := q.Lifetime(m); expires {
		reasons = append(reasons, core.Expired)
	}
	if q.Bounded() && q.Type != core.Stream {
		reasons = append(reasons, core.MaxLen)
	}
	if q.rejects {
		reasons = append(reasons, core.Rejected)
	}
	if q.returns && q.DeliveryLimit >= 0 {
		reasons = append(reasons, core.DeliveryLimit)
	}
	return reasons
}

// follow walks the paths that a routed message can take from its queues, and returns how long it is held back.
func (r *router) follow(index uint32, path delayPath) (hold time.Duration, err error) {
	p := r.plan
	if path.delay > 0 {
		p.released[index] = path.released(&p.Messages[index])
	}
	walked := r.broker.Follow(p.Queued(index), r.scratch, func(queue string, m *core.Message) []core.Reason {
		return p.Queues[p.queueIndex[queue]].reasons(m)
	})
	if r.stays += len(walked); r.stays > maxStays {
		return 0, fmt.Errorf("the traffic can take over %d dead-letter hops, which is more than the audit can follow: use fewer keys",
			maxStays)
	}
	stays := make([]Stay, len(walked))
	for i, stay := range walked {
		stays[i].Queue, stays[i].Life = p.queueIndex[stay.Queue], forever
		if life, expires := p.Queues[stays[i].Queue].Lifetime(stay.Message); expires {
			stays[i].Life = min(life, forever)
		}
		if i < len(r.scratch) && path.delays(stay.Queue) {
			stays[i].wait = path.delay
		}
	}
	for i, stay := range walked {
		if err := r.addExits(stays, &stays[i], stay); err != nil {
			return 0, err
		}
	}
	p.stays[index] = stays

	holds := make([]time.Duration, len(stays))
	for i := range r.scratch {
		hold = max(hold, p.holdFrom(stays, i, holds))
	}
	for _, stay := range stays {
		q := &p.Queues[stay.Queue]
		for _, exit := range stay.Next {
			for i := 0; i < len(exit) && !q.Holding; i++ {
				p.holdFrom(stays, exit[i], holds)
			}
		}
		returns := func(next int) bool { return p.leadsTo(stays, next, stay.Queue, map[int]bool{}) }
		q.Retries = q.Retries || slices.ContainsFunc(stay.Next[core.Rejected], returns)
	}
	return hold, nil
}

// addExits fills in a stay's Next from the walked exits, and notes on its queue where its dead letters go.
func (r *router) addExits(stays []Stay, stay *Stay, walked core.Stay) error {
	p := r.plan
	q := &p.Queues[stay.Queue]
	// After a death that no consumer caused, the broker may drop the copy as a cycle.
	deaths := core.Deaths(walked.Message.Headers)
	mayCycle := len(deaths) > 0 && deaths[0].Reason != core.Rejected
	q.Reached, stay.Next = true, make(map[core.Reason][]int, len(walked.Exits))
	for _, exit := range walked.Exits {
		if exit.Reason == core.MaxLen && q.Overflow == core.RejectPublish {
			exit.Next = nil
		}
		var path delayPath
		if exit.Next != nil {
			var err error
			if path, err = r.delayPathOf(exit.Letter); err != nil {
				return err
			}
		}
		seen := false
		for _, next := range exit.Next {
			queue := stays[next].Queue
			seen = seen || !p.Queues[queue].Holding
			if i, found := slices.BinarySearch(q.Onward, queue); !found {
				q.Onward = slices.Insert(q.Onward, i, queue)
			}
			if path.delays(p.Topology.Queues[queue].Name) {
				stays[next].wait = path.delay
			}
		}
		q.Discards = q.Discards || exit.Reason != core.Rejected && (!seen || mayCycle)
		stay.Next[exit.Reason] = exit.Next
	}
	return nil
}

// holdFrom returns how long a copy waits in delayed exchanges and holding queues, from its way into
// stay i until a consumer can get it, or forever if none will. It adds that time to p.holds.
// known caches each visited stay's answer plus one, so that 0 means not visited.
func (p *Plan) holdFrom(stays []Stay, i int, known []time.Duration) time.Duration {
	if known[i] > 0 {
		return known[i] - 1
	}
	known[i] = forever + 1
	stay := &stays[i]
	hold := stay.wait
	if p.Queues[stay.Queue].Holding {
		later := forever
		for _, next := range stay.Next[core.Expired] {
			if onward := p.holdFrom(stays, next, known); later == forever || onward < forever {
				later = max(later%forever, onward)
			}
		}
		hold = min(hold+stay.Life+later, forever)
	}
	if at, found := slices.BinarySearch(p.holds, hold); !found {
		p.holds = slices.Insert(p.holds, at, hold)
	}
	known[i] = hold + 1
	return hold
}

// leadsTo reports whether a stay is in a queue, or gets there through holding queues.
func (p *Plan) leadsTo(stays []Stay, i int, queue int32, visited map[int]bool) bool {
	stay := &stays[i]
	if stay.Queue == queue || visited[i] || !p.Queues[stay.Queue].Holding {
		return stay.Queue == queue
	}
	visited[i] = true
	return slices.ContainsFunc(stay.Next[core.Expired], func(next int) bool { return p.leadsTo(stays, next, queue, visited) })
}

// letterCache makes dead letters while a run is under way, and remembers the recent ones.
type letterCache struct {
	mu     sync.Mutex
	router *router
	known  map[leaveKey]leaveResult
}

// A leaveKey is two plain words, which are quick to hash.
type leaveKey struct {
	message       *core.Message
	queue, reason int32 // reasons differ in their first letter
}

type leaveResult struct {
	message *core.Message
	queues  []int32
}

// Leave returns what a queue publishes for a message that dies in it, and the queues that this reaches.
// m is from Queued, or is an earlier result.
func (p *Plan) Leave(queue int, reason core.Reason, m *core.Message) (deadLetter *core.Message, queues []int32) {
	const mostKnown = 100_000
	if !p.Queues[queue].HasDeadLetterExchange {
		return nil, nil
	}
	l := p.letters
	l.mu.Lock()
	defer l.mu.Unlock()
	key := leaveKey{m, int32(queue), int32(reason[0])}
	made, found := l.known[key]
	if !found {
		var names []string
		made.message, names = l.router.broker.Leave(p.Topology.Queues[queue].Name, reason, m)
		path, _ := l.router.delayPathOf(made.message) // planning has refused what would fail
		made.message = path.released(made.message)
		for _, name := range names {
			made.queues = append(made.queues, p.queueIndex[name])
		}
		if len(l.known) >= mostKnown {
			clear(l.known)
		}
		l.known[key] = made
	}
	return made.message, made.queues
}
