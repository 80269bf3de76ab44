package inspect

import (
	"fmt"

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
	bound, reported := map[string]bool{}, map[string]bool{}
	for _, b := range c.model.Topology.Bindings {
		limits, keeps := keepsKeys[b.Destination]
		if !keeps || b.ToExchange || reported[b.Destination] {
			continue
		}
		bound[b.Destination] = true
		reported[b.Destination] = !c.followDeadLetters(b.Destination, limits, c.paths().Start(b).Keys)
	}
	for _, b := range c.model.Unfollowed {
		bound[b.Destination] = bound[b.Destination] || !b.ToExchange
	}
	for _, q := range c.model.Topology.Queues {
		if limits, keeps := keepsKeys[q.Name]; keeps && !bound[q.Name] {
			c.followDeadLetters(q.Name, limits, pattern.Key(q.Name))
		}
	}
}

func (c *checker) paths() *paths.Finder {
	if c.finder == nil {
		c.finder = paths.NewFinder(c.model)
	}
	return c.finder
}

// followDeadLetters reports if no dead letter of queue with one of keys can
// reach a queue. It returns whether all is well.
func (c *checker) followDeadLetters(queue string, limits core.Limits, keys pattern.Pattern) bool {
	sample := &core.Message{RoutingKey: keys.Fill(func() string { return "any" }, func() int { return 1 })}
	letter := c.broker.DeadLetter(queue, core.Rejected, sample)
	answer := c.trace(traffic.Line{Message: *letter})
	c.markUsed(&answer)
	exchange := limits.DeadLetterExchange
	subject := fmt.Sprintf("dead letters of queue %q go to exchange %q with key %q", queue, exchange, keys)
	if !limits.HasDeadLetterKey {
		subject = fmt.Sprintf("dead letters of queue %q go to exchange %q with their original key (%q)", queue, exchange, keys)
	}
	dropsItself := limits.HasTTL || limits.Overflow == core.DropHead && max(limits.MaxLength, limits.MaxBytes) >= 0
	switch {
	case answer.Outcome == Routed && len(answer.Queues) == 1 && answer.Queues[0] == queue && dropsItself:
		c.report(LostDeadLetters, "send them to another queue, with another dead-letter exchange or key",
			"%s and lead only back to it, so the broker drops those that expire or overflow", subject)
		return false
	case answer.Outcome != Unroutable, keys.HasWildcard() && exchange == "", c.paths().MayReachQueue(exchange, keys):
		return true
	}
	fix := "bind a queue to that exchange with this key, or set another x-dead-letter-routing-key"
	if exchange == "" {
		fix = "set x-dead-letter-routing-key to the name of a declared queue"
	}
	if !keys.HasWildcard() {
		fix += c.nearestMiss(&answer)
	}
	c.report(LostDeadLetters, fix, "%s and reach no queue", subject)
	return false
}
