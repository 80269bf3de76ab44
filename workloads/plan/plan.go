// Package plan works out, before the clock starts, what a scenario will declare
// and send, and where each message must end up.
//
// Every producer of a flow sends the same endless stream, [Flow.Stream] over and
// over, from a starting point of its own. A message's sequence number is its place in
// that stream, so its stamp alone tells the audit which queues it belongs in.
package plan

import (
	"slices"
	"time"

	"github.com/mqbench/mqbench/core"
)

// A Plan is read-only, and may serve many runs at once.
type Plan struct {
	// Topology is resolved: its policies are folded into its arguments.
	Topology core.Topology
	// Queues describes each of Topology.Queues.
	Queues []Queue
	// Messages are the distinct messages of all flows, without bodies.
	Messages []core.Message
	// Sizes, if set, is each message's own body length, or 0 where its flow decides.
	Sizes []int
	// Delays, if set, is the delay to take off each message's latency.
	Delays []time.Duration
	// Bodies is set for publish. It has each message's body, or nil where only a size is given.
	Bodies [][]byte
	// Flows are in the scenario's order.
	Flows []Flow
	// Fanout is the most copies that publishing one message makes.
	Fanout int
	// Notes tell the user what was left out or decided for them.
	Notes []string
	// Unmodelled is why the embedded broker cannot stand in for RabbitMQ here, if it cannot.
	Unmodelled error

	queueIndex map[string]int32
	routes     routeTable
	stays      map[uint32][]Stay        // by message, for those that can be dead-lettered
	holds      []time.Duration          // the distinct times for which the topology holds messages back
	delayed    map[uint32]time.Duration // by message: its wait in a delayed exchange
	released   map[uint32]*core.Message // by message: what that exchange then routes
	letters    *letterCache
}

// A Queue is what a run needs to know about a queue.
type Queue struct {
	core.Limits
	// Holding queues get no consumers.
	Holding bool
	// Readers is how many copies of a message are consumed from it: 1, or a stream's consumers.
	Readers int
	// Reached says that some message can enter it, and Fed that one is routed straight there.
	Reached, Fed bool
	// Discards says that a copy can die here without a consumer seeing that it did.
	Discards bool
	// Onward lists the queues that its dead letters can reach.
	Onward []int32
	// Retries says that a rejected copy can come back.
	Retries bool

	rejects, returns bool // what its consumers may do with a copy
}

// QueueIndex returns the place in Queues of one that the plan has.
func (p *Plan) QueueIndex(name string) int { return int(p.queueIndex[name]) }

// Route returns the queues that a message is routed to when it is published.
func (p *Plan) Route(message uint32) []int32 { return p.routes.of(message) }

// Hold returns the longest time, up to a limit, for which holding queues and delayed
// exchanges keep a message or its retry back. Longer holds do not count.
func (p *Plan) Hold(limit time.Duration) (longest time.Duration) {
	for _, hold := range p.holds {
		if hold <= limit {
			longest = max(longest, hold)
		}
	}
	return longest
}

// Holding returns the indexes of the queues that get no consumers.
func (p *Plan) Holding() []int { return p.queuesWhere(func(q *Queue) bool { return q.Holding }) }

// Discarding returns the indexes of the queues where copies can die unseen.
func (p *Plan) Discarding() []int { return p.queuesWhere(func(q *Queue) bool { return q.Discards }) }

func (p *Plan) queuesWhere(wanted func(*Queue) bool) (indexes []int) {
	for i := range p.Queues {
		if wanted(&p.Queues[i]) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// Names returns the names of some queues.
func (p *Plan) Names(queues []int32) (names []string) {
	for _, queue := range queues {
		names = append(names, p.Topology.Queues[queue].Name)
	}
	return names
}

// Uses reports whether an exchange that routes in the given way has a binding.
func (p *Plan) Uses(kind core.ExchangeType) bool {
	types := p.ExchangeTypes()
	return slices.ContainsFunc(p.Topology.Bindings, func(b core.Binding) bool { return types[b.Source] == kind })
}

// ExchangeTypes returns how each exchange routes, by name.
func (p *Plan) ExchangeTypes() map[string]core.ExchangeType {
	types := map[string]core.ExchangeType{}
	for _, x := range slices.Concat(core.BuiltinExchanges(), p.Topology.Exchanges) {
		types[x.Name] = x.Routing()
	}
	return types
}

// A routeTable lists each message's queues, one list after another.
type routeTable struct {
	ends   []uint32
	queues []int32
}

func (t routeTable) of(message uint32) []int32 {
	if message == 0 {
		return t.queues[:t.ends[0]]
	}
	return t.queues[t.ends[message-1]:t.ends[message]]
}
