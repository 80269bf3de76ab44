package inspect

import (
	"fmt"
	"slices"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/internal/paths"
	"github.com/mqbench/mqbench/core/internal/pattern"
	"github.com/mqbench/mqbench/core/traffic"
)

// deadLetters follows each queue's dead letters, with every key that they can have.
func (c *checker) deadLetters() {
	keepsKeys := map[string]core.Limits{} // queues whose dead letters keep the key they came with
	for _, q := range c.model.Topology.Queues {
		limits, _ := q.Limits() // a model's queues are valid
		_, declared := c.model.Exchange(limits.DeadLetterExchange)
		switch {
		case !limits.HasDeadLetterExchange || c.deadEnds[limits.DeadLetterExchange]:
		case !declared:
			c.report(MissingDeadLetterExchange, c.declareExchange(limits.DeadLetterExchange),
				"queue %q sends dead letters to %q, which is not declared", q.Name, limits.DeadLetterExchange)
		case limits.HasDeadLetterKey:
			c.followDeadLetters(q.Name, limits, pattern.Key(limits.DeadLetterKey))
		default:
			keepsKeys[q.Name] = limits
		}
	}
	if len(keepsKeys) == 0 {
		return
	}
	_, bound := c.model.FedByUnmodelled()
	reported := map[string]bool{}
	for _, b := range c.model.Topology.Bindings {
		limits, keeps := keepsKeys[b.Destination]
		if !keeps || b.ToExchange || reported[b.Destination] {
			continue
		}
		source, _ := c.model.Exchange(b.Source)
		keys, _ := paths.Keys(source, b.RoutingKey)
		if keys.IsAny() && bound[b.Destination] {
			continue
		}
		bound[b.Destination] = true
		reported[b.Destination] = !c.followDeadLetters(b.Destination, limits, keys)
	}
	for _, q := range c.model.Topology.Queues {
		if limits, keeps := keepsKeys[q.Name]; keeps && !bound[q.Name] {
			c.followDeadLetters(q.Name, limits, pattern.Key(q.Name))
		}
	}
}

func readsHeaders(s Step) bool { return s.Exchange.Routing() == core.Headers }

func (c *checker) paths() *paths.Finder {
	if c.finder == nil {
		c.finder = paths.NewFinder(c.model)
	}
	return c.finder
}

// broadFanOut is the number of queues and exchanges from which a route is costly to trace.
const broadFanOut = 16

// followDeadLetters reports if no dead letter of queue with one of keys can
// reach a queue. It returns whether all is well.
func (c *checker) followDeadLetters(queue string, limits core.Limits, keys pattern.Pattern) bool {
	exchange := limits.DeadLetterExchange
	if c.broad[exchange] && c.paths().MayReachQueue(exchange, keys) {
		return true // without a trace, which would cost as much as the fan-out each time
	}
	sample := &core.Message{RoutingKey: keys.Fill(func() string { return "any" }, func() int { return 1 })}
	letter := c.broker.DeadLetter(queue, core.Rejected, sample)
	answer := c.trace(traffic.Line{Message: *letter})
	c.markUsed(&answer)
	if len(answer.Queues)+len(answer.Steps) > broadFanOut {
		c.broad[exchange] = true
	}
	subject := func() string {
		key := "key"
		if !limits.HasDeadLetterKey {
			key = "their original key"
		}
		return fmt.Sprintf("dead letters of queue %q go to exchange %q with %s %q", queue, exchange, key, keys)
	}
	dropsItself := limits.HasTTL || limits.Overflow == core.DropHead && max(limits.MaxLength, limits.MaxBytes) >= 0
	switch {
	case answer.Outcome == Routed && len(answer.Queues) == 1 && answer.Queues[0] == queue && dropsItself:
		c.report(LostDeadLetters, "send them to another queue, with another dead-letter exchange or key",
			"%s and lead only back to it, so the broker drops those that expire or overflow", subject())
		return false
	case answer.Outcome != Unroutable, keys.HasWildcard() && exchange == "":
		return true
	case (keys.HasWildcard() || slices.ContainsFunc(answer.Steps, readsHeaders)) && c.paths().MayReachQueue(exchange, keys):
		return true // the sample is lost, but others need not be
	}
	finding := Finding{
		Rule: LostDeadLetters, Problem: subject() + " and reach no queue",
		Fix: "bind a queue to that exchange with this key, or set x-dead-letter-routing-key to one that is bound",
	}
	if exchange == "" {
		finding.Fix = "set x-dead-letter-routing-key to the name of a declared queue"
	}
	if !keys.HasWildcard() {
		finding.Nearest = c.nearestMiss(&answer)
	}
	c.add(finding)
	return false
}
