package rabbitmq

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/internal/text"
)

const (
	// lease is how long a queue outlives a run that was killed. A stream can have none.
	lease = time.Minute
	// longLease is for quorum queues that never have a consumer. Only taking a
	// message renews their lease, and that would change the order of the rest.
	longLease = 24 * time.Hour
	// streamRetention is how many bytes a stream keeps if its original has no limit, so that a run cannot fill a disk.
	streamRetention int64 = 2e9

	leaderLocator, masterLocator = "x-queue-leader-locator", "x-queue-master-locator"
	clientLocal                  = "client-local"
	lavinMQ                      = "LavinMQ"
)

// A server is what the broker says that it is, and how many of its nodes answer.
type server struct {
	product, version string
	nodes            int
}

func (s server) String() string { return text.Printable(s.product + " " + s.version) }

// series returns the releases whose queue arguments the server takes.
func (s server) series() core.Version {
	version, err := definitions.ParseVersion(s.version)
	if err != nil || s.product == lavinMQ {
		return core.RabbitMQ42
	}
	return version
}

// takes reports whether the server knows an argument, and accepts this value of it for a type of queue.
func (s server) takes(kind core.QueueType, name string, value any) bool {
	_, known := s.series().ArgumentSetting(name)
	_, err := s.series().RefusedArgument(core.Queue{Arguments: core.Table{"x-queue-type": string(kind), name: value}})
	return known && err == nil
}

// changesFlow reports whether an argument affects messages on any release.
func changesFlow(name string) bool {
	return slices.ContainsFunc(core.Versions(), func(v core.Version) bool {
		setting, _ := v.ArgumentSetting(name)
		return setting.Effect != core.Housekeeping
	})
}

// copyArguments gives a copy those of its original, or fails if it would behave otherwise on this server.
func (l *layout) copyArguments(copied *queue, q core.Queue) error {
	limits, err := q.Limits()
	if err != nil {
		return err
	}
	if l.server.product == lavinMQ && (copied.kind == core.Quorum || limits.Overflow == core.RejectPublishDLX) {
		return fmt.Errorf("queue %q: LavinMQ has neither quorum queues nor reject-publish-dlx, and would quietly make an ordinary queue",
			q.Name)
	}
	if copied.kind == core.Stream {
		copied.arguments = amqp.Table{"x-queue-type": string(core.Stream), "x-max-length-bytes": streamRetention}
	} else {
		copied.arguments = l.deadLetterArguments(copied, limits)
	}
	for _, name := range slices.Sorted(maps.Keys(q.Arguments)) {
		switch value := q.Arguments[name]; {
		case slices.Contains(ownArguments, name):
		case name == "x-dead-letter-strategy" && !limits.HasDeadLetterExchange: // it has no effect on the original
		case name == "x-delivery-limit" && limits.DeliveryLimit < 0 && l.server.series() == core.RabbitMQ313: // none is its default
		case l.server.takes(copied.kind, name, value):
			copied.arguments[name] = convertValue[amqp.Table, core.Table](value)
		case changesFlow(name):
			return fmt.Errorf("queue %q: a %s queue on %s cannot have its %s", q.Name, copied.kind, l.server, name)
		}
	}
	l.locate(copied, cmp.Or(q.Arguments[leaderLocator], q.Arguments[masterLocator]))
	return nil
}

// ownArguments are those that a copy does not take over as they are.
var ownArguments = []string{
	"x-queue-type", "x-expires", "x-overflow", "x-dead-letter-exchange", "x-dead-letter-routing-key", leaderLocator, masterLocator,
}

// deadLetterArguments returns those by which a copy's dead letters go where its original's do, and are seen.
func (l *layout) deadLetterArguments(copied *queue, limits core.Limits) amqp.Table {
	deadLetters := l.nowhere()
	if limits.HasDeadLetterExchange {
		deadLetters = l.copyExchange(limits.DeadLetterExchange)
	}
	onward := deadLetters != l.nowhere()
	l.forwardsDeadLetters = l.forwardsDeadLetters || onward
	switch {
	case !onward:
		deadLetters = l.sink()
	case copied.discards:
		deadLetters = l.tee(deadLetters)
	}
	arguments := queueArguments(copied.kind, copied.lease, deadLetters)
	arguments["x-overflow"] = string(limits.Overflow)
	if limits.Overflow == core.RejectPublish && !onward && copied.kind == core.Classic && l.server.product != lavinMQ {
		arguments["x-overflow"] = string(core.RejectPublishDLX) // no nack tells of a refused dead letter, but the sink does
	}
	if onward && limits.HasDeadLetterKey {
		arguments["x-dead-letter-routing-key"] = limits.DeadLetterKey
	} else if onward {
		l.keepsDeadLetterKeys = true
	}
	return arguments
}

// queueArguments are those of every queue but a stream. Each overrides a default or a policy of the broker's.
func queueArguments(kind core.QueueType, lease time.Duration, deadLetters string) amqp.Table {
	return amqp.Table{
		"x-queue-type":           string(kind),
		"x-expires":              lease.Milliseconds(),
		"x-overflow":             string(core.DropHead),
		"x-dead-letter-exchange": deadLetters,
	}
}

// locate gives a copy its original's rule of placement, as this server spells it.
// Without one, it stays on the node that declares it, if the run has a choice of nodes.
func (l *layout) locate(copied *queue, rule any) {
	if rule == nil && l.server.nodes < 2 {
		return
	}
	copied.local = rule == nil || rule == clientLocal
	name, value := leaderLocator, "balanced"
	if !l.server.takes(copied.kind, name, value) {
		name, value = masterLocator, "min-masters"
	}
	if copied.local {
		value = clientLocal
	}
	copied.arguments[name] = value
}
