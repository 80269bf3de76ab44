// Package plan works out, before the clock starts, what a scenario will declare
// and send, and where each message must end up.
//
// Every producer sends the same endless stream, [Plan.Stream] over and over,
// from a starting point of its own. A message's sequence number is its place in
// that stream, so its stamp alone tells the audit which queues it belongs in.
package plan

import (
	"slices"
	"time"

	"github.com/mqbench/mqbench/core"
)

// maxHold is the longest that a run waits for messages which its topology holds back.
const maxHold = 8 * time.Second

// A Plan is read-only, and may serve many runs.
type Plan struct {
	// Topology is resolved: its policies are folded into its arguments.
	Topology core.Topology
	// Queues describes each of Topology.Queues.
	Queues []Queue
	// Messages are the distinct messages, without bodies.
	Messages []core.Message
	// Delays, if set, is the delay to take off each message's latency.
	Delays []time.Duration
	// Stream is one period of the traffic, as indexes of Messages.
	Stream []uint32
	// Lanes begins with one for each queue, for the copies routed straight to it.
	Lanes []Lane
	// Fanout is the most copies that publishing one message makes.
	Fanout int
	// Hold is the longest that a holding queue or delayed exchange keeps a
	// message, among the waits up to maxHold.
	Hold time.Duration
	// Notes tell the user what was left out or decided for them.
	Notes []string

	weights      []float64 // of Messages; nil for a preset's
	routes       routeTable
	copiesBefore []int64                  // for each place in Stream, and its end
	longDelays   map[uint32]time.Duration // by message: the waits past maxHold in a delayed exchange
}

// A Queue is what a run needs to know about a queue.
type Queue struct {
	core.Limits
	// Holding queues get no consumers: messages wait in them on purpose.
	Holding bool
	// Discards says that a copy can expire or overflow here and reach no other queue.
	Discards bool
}

// Bounded reports whether the queue has a length limit.
func (q Queue) Bounded() bool { return q.MaxLength >= 0 || q.MaxBytes >= 0 }

// Rejects reports whether the queue refuses publishes when it is full.
func (q Queue) Rejects() bool { return q.Bounded() && q.Overflow != core.DropHead }

// Route returns the queues that a message is routed to when it is published.
func (p *Plan) Route(message uint32) []int32 { return p.routes.of(message) }

// MessageAt returns the index of the message with the given sequence number.
func (p *Plan) MessageAt(sequence uint64) uint32 { return p.Stream[sequence%uint64(len(p.Stream))] }

// Start returns the first sequence number of one producer among all.
func (p *Plan) Start(producer, producers int) uint64 {
	// Whole passes through the messages keep short runs evenly spread over the keys.
	stride := uint64(len(p.Messages))
	return uint64(producer) * uint64(len(p.Stream)) / uint64(producers) / stride * stride
}

// Copies returns how many copies n messages make, starting at a place in Stream.
func (p *Plan) Copies(place, n int) int64 {
	end, period := place+n, len(p.Stream)
	if end <= period {
		return p.copiesBefore[end] - p.copiesBefore[place]
	}
	return int64(end/period)*p.copiesBefore[period] + p.copiesBefore[end%period] - p.copiesBefore[place]
}

// MeanCopies returns how many copies a message makes on average.
func (p *Plan) MeanCopies() float64 {
	return float64(p.copiesBefore[len(p.Stream)]) / float64(len(p.Stream))
}

// Consumed returns the indexes of the queues that get consumers.
func (p *Plan) Consumed() []int { return p.queuesWhere(func(q Queue) bool { return !q.Holding }) }

// Holding returns the indexes of the queues that get no consumers.
func (p *Plan) Holding() []int { return p.queuesWhere(func(q Queue) bool { return q.Holding }) }

// Discarding returns the indexes of the queues where copies can end unconsumed.
func (p *Plan) Discarding() []int { return p.queuesWhere(func(q Queue) bool { return q.Discards }) }

func (p *Plan) queuesWhere(wanted func(Queue) bool) (indexes []int) {
	for i, q := range p.Queues {
		if wanted(q) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// Uses reports whether an exchange that routes in the given way has a binding.
func (p *Plan) Uses(kind core.ExchangeType) bool {
	types := p.exchangeTypes()
	return slices.ContainsFunc(p.Topology.Bindings, func(b core.Binding) bool { return types[b.Source] == kind })
}

// exchangeTypes returns how each exchange routes, by name.
func (p *Plan) exchangeTypes() map[string]core.ExchangeType {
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
