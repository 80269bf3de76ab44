// Package target is the contract between the load engine and a broker.
//
// The engine knows queues and messages by their index in a [Setup], and moves
// them in batches. Packages embedded and rabbitmq implement the contract.
package target

import (
	"context"
	"time"

	"github.com/mqbench/mqbench/core"
)

// A Setup is all that a broker needs to know about one run. It is read-only.
type Setup struct {
	// Topology has no policies: their effects are folded into the arguments.
	// It lists an amq.* exchange only if a policy gave that exchange arguments.
	Topology core.Topology
	// Messages are the distinct messages of the traffic, without bodies.
	Messages []core.Message
	// Discards lists the queues where a copy can expire, overflow or pass the delivery limit
	// without a consumer getting its dead letter next. The target must report all deaths in them.
	Discards []int
	// Unconsumed lists the holding queues, which never get a consumer.
	Unconsumed []int
	// Size is the longest body in bytes, at least StampSize.
	Size int
	// Producers and Consumers are how many the engine will ask for in all.
	Producers, Consumers int
	// Clock is the one that a simulated broker must keep. It is nil in real time.
	Clock core.Clock
	// Started is the real time at which the run's clock read 0.
	Started time.Time
	// Events is told what becomes of messages, apart from deliveries.
	Events Events
}

// Traits are what is known of a kind of broker before it is opened.
type Traits struct {
	// Remote says that the broker is another process, which holds the bodies.
	Remote bool
	// These size the in-flight window, in copies.
	PeakInFlight   int // enough for its peak rate
	SpreadInFlight int // the most that is worth spreading over many consumers' prefetch
	MostInFlight   int // the most that it can hold and still drain in seconds
	Refill         int // the room that is worth waking a flat-out producer for
	// DrainPoll is how often it may be asked whether it is empty.
	DrainPoll time.Duration
	// Settle is how long it must be empty and silent before missing copies are given up.
	Settle time.Duration
}

// An Opener declares a fresh copy of a Setup on a broker.
type Opener func(ctx context.Context, setup Setup) (Target, error)

// A Target is a broker with one run's topology on it. Its methods are safe for
// concurrent use, and each returns soon after its context ends.
type Target interface {
	// Publisher returns the sending end of one producer, counted from 0.
	Publisher(ctx context.Context, producer int) (Publisher, error)
	// Subscribe adds a consumer to the end of a queue's rotation.
	Subscribe(ctx context.Context, queue int, options SubscribeOptions) (Subscription, error)
	// Bind and Unbind change a binding whose ends are in the topology.
	Bind(ctx context.Context, binding core.Binding) error
	Unbind(ctx context.Context, binding core.Binding) error
	// Status reports what the broker holds. It fails while the broker is away.
	Status(ctx context.Context) (Status, error)
	// Close removes the run's topology and ends all its publishers and
	// subscriptions. No event follows it. The Report is valid even with an error.
	Close(ctx context.Context) (Report, error)
}

// A Send is one publishing of Setup.Messages[Message].
type Send struct {
	Stamp   Stamp
	Message uint32
	// Size is the body length in bytes, from StampSize to Setup.Size.
	Size uint32
}

// A Publisher serves one goroutine.
type Publisher interface {
	// Publish sends a batch in order and returns how many it handed over, which
	// is fewer only with an error. It waits out an outage or an alarm until ctx
	// ends, never sends a message twice, and does not keep the slice.
	Publish(ctx context.Context, batch []Send) (int, error)
}

// SubscribeOptions are fixed when a consumer subscribes.
type SubscribeOptions struct {
	Prefetch int // 0 is unlimited
	AutoAck  bool
	// OnDelivery is called when a delivery has arrived, and then need not be again until
	// Poll has left part of its buffer empty. It is brief, and never calls the Target.
	OnDelivery func()
}

// A Delivery is one copy of a message, handed to a consumer.
type Delivery struct {
	Stamp Stamp
	// Tag rises with each delivery of a Subscription, also across reconnects.
	Tag uint64
	// Via is Direct, or what Events.Via returned for the copy's dead-letter path.
	Via         Via
	Redelivered bool
}

// A Subscription serves one goroutine, which also serves others, so none of its methods blocks.
type Subscription interface {
	// Poll fills buf with as many deliveries as have arrived.
	Poll(buf []Delivery) (int, error)
	// Ack sends one acknowledgement for each tag. With multiple, each also covers
	// the earlier tags. A tag from before an outage is ignored, as by Nack.
	Ack(tags []uint64, multiple bool) error
	// Nack rejects one delivery.
	Nack(tag uint64, requeue bool) error
	// Close ends the subscription as a crash would: the broker requeues what is not acknowledged.
	Close()
}

// A Stoppable is a Subscription that can end its deliveries, and still settle those that it has.
type Stoppable interface {
	Subscription
	// Stop does not block. Deliveries that were on their way still arrive.
	Stop()
}

// A Via names the queues that dead-lettered a copy on its way.
type Via int32

// A Death says how often a message has left one queue for one reason.
type Death struct {
	Queue  int
	Reason core.Reason
	Count  int64
}

// Direct is the Via of a copy that was never dead-lettered.
const Direct Via = 0

// Events is told what becomes of messages. Its methods are safe for concurrent use, never
// call the Target, and do not keep their slices.
type Events interface {
	// Via names a dead letter's history, given as in its x-death header: the latest death first.
	Via(deaths []Death) Via
	// Died reports a copy that left a queue unconsumed, whether or not it is dead-lettered
	// onward. deaths is its history with that death at the front; a queue may then be in it twice.
	Died(deaths []Death, stamp Stamp)
	// Refused reports a copy that a full queue turned away and did not
	// dead-letter. A copy that is reported more than once counts once.
	Refused(queue int, via Via, stamp Stamp)
	// With publisher confirms, each message that Publish handed over gets
	// exactly one of Confirmed, Nacked and Unconfirmed, by the end of Close.
	Confirmed(stamps []Stamp)
	Nacked(stamp Stamp)
	Unconfirmed(stamp Stamp)
	// Returned reports a message that came back as unroutable.
	Returned(stamp Stamp)
}

// Status is what a broker holds at one moment.
type Status struct {
	// Ready is the count of messages waiting in each queue of the topology.
	Ready []int
	// Consumers, if it is known, is how many each queue has, whoever they belong to.
	Consumers []int
	// Unacked is the count of deliveries that consumers have not acknowledged.
	Unacked int
	// InTransit says that messages which were handed over may be in no queue
	// yet: held by a delayed exchange, stuck behind an alarm, or not confirmed.
	InTransit bool
}

// A Report is what a Target saw of its broker during a run.
type Report struct {
	Broker  string        // product and version
	Outages []Outage      // in order; overlapping ones are joined
	Blocked time.Duration // time during which a resource alarm blocked a publisher
	// HeldUp is how long Publish really waited for the broker, summed over the publishers:
	// on a full socket, for confirms, or through an outage.
	HeldUp time.Duration
	// Notes say how the broker's copy differs from the topology; Warnings what weakens the figures.
	Notes, Warnings []string
	// Unverified says why the audit cannot be whole, such as a connection that went silent.
	Unverified string
}

// An Outage is a time during which a connection was down.
type Outage struct {
	Start, End time.Time // End is zero if the broker never came back
	Cause      string
}
