// Package capture describes a live system from its broker's statistics.
//
// [Watch] polls the management API and returns a [System]: the flows and
// services of a scenario, each value with a [Mark] that says how far it is known.
// docs/capture.md explains the estimates.
package capture

import (
	"time"

	"github.com/mqbench/mqbench/topology/management"
)

// A System is what was seen of one virtual host.
type System struct {
	Address, Vhost, Version string
	Start                   time.Time
	Watched                 time.Duration // from the first sample to the last
	Topology                management.Export
	Flows                   []Flow    // the busiest first; none if no traffic was seen
	Services                []Service // those that fell behind first, then the busiest
	// Notes tell what the scenario lacks or could have wrong.
	Notes []string
}

// A Flow is a stream of messages with one routing key.
type Flow struct {
	Name, Exchange, RoutingKey string
	Route                      Mark     // of the exchange and the key
	Queues                     []string // those that it reaches
	Rate                       Figure   // messages a second
	Size                       Figure   // bytes
	Paced                      Mark     // set if the gaps between messages are even
}

// A Service is the consumers of one queue that are set up alike.
type Service struct {
	Name, Queue         string
	AutoAck             bool
	Consumers, Prefetch Figure
	Work                Figure // seconds, in the mean
	Concurrency         Figure // 0 where there is no choice
	Reject, Requeue     Figure // shares of attempts

	// The rest is of the whole queue.
	Arrivals, Served float64 // messages a second; a requeued message counts once
	Held             float64 // seconds from a delivery to its acknowledgement, in the mean
	FellBehind       bool
}

// A Figure is a value and how it is known. An Unknown one is 0.
type Figure struct {
	Value float64
	// Margin is the relative error from sampling, at about 95% confidence; 0 if it cannot be told.
	Margin float64
	Mark
}

// A Mark says how a value is known. The zero Mark is that of a measured one.
type Mark struct {
	Basis Basis
	Why   string
}

// A Basis is the kind of a Mark.
type Basis string

// The bases.
const (
	Measured  Basis = ""
	Estimated Basis = "estimate"
	Assumed   Basis = "assumed"
	Unknown   Basis = "unknown"
)

// Everywhere lists what holds for all flows or all services.
var Everywhere = []Mark{
	{Assumed, "rates are steady, arrivals are random (Poisson) unless marked, and a flow's messages all have its mean size"},
	{Assumed, "work varies exponentially about its mean, since its spread does not show; it includes the network's round trip"},
}

// PlaceholderRate is the rate of a scenario without flows.
var PlaceholderRate = Figure{Value: 10, Mark: Mark{Unknown, "no traffic was seen, so the rate and the keys are placeholders"}}

var (
	madeUpKey     = Mark{Assumed, "routing keys do not show, so this one is made up to reach the same queues"}
	aloneKey      = Mark{Assumed, "routes do not show, so this one is made up to reach the queue alone"}
	solvedRate    = Mark{Estimated, "the only rate that fits the counts of the exchange and its queues"}
	balancedRate  = Mark{Estimated, "with arrivals that the queue had, but that no publish or modelled dead letter explains"}
	pacedArrivals = Mark{Estimated, "messages came too evenly to be random"}
	sampledSize   = Mark{Estimated, "the mean size of the messages seen in the queue"}
	unseenSize    = Mark{Unknown, "no message was seen waiting, so there is no size"}

	variedCount    = Mark{Estimated, "the consumers changed meanwhile; this is their commonest number"}
	polling        = Mark{Assumed, "clients poll with basic.get, which is taken as one consumer"}
	unseenPrefetch = Mark{Unknown, "the consumers are not listed, so the default prefetch applies"}
	globalPrefetch = Mark{Assumed, "the channel's shared prefetch is taken as each consumer's own"}

	heldWork     = Mark{Estimated, "work from how long messages stayed unacknowledged"}
	busyWork     = Mark{Estimated, "work from how often the consumers' channels held a message"}
	fullWork     = Mark{Estimated, "work from the rate of consumers that were never idle"}
	fittedWork   = Mark{Estimated, "work that fits the unacknowledged messages; rough, since it rests on how the work varies"}
	autoAckWork  = Mark{Unknown, "auto-ack hides the work, so it is left at 0"}
	unseenWork   = Mark{Unknown, "no work was seen, so it is left at 0"}
	serial       = Mark{Assumed, "one message at a time"}
	concurrent   = Mark{Assumed, "many messages at a time, since consumers held several steadily while none waited"}
	rejectShare  = Mark{Estimated, "deliveries that were neither acknowledged nor delivered again"}
	requeueShare = Mark{Estimated, "redeliveries, which include those after a consumer left"}
)
