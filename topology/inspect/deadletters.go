package inspect

import (
	"fmt"
	"slices"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/topology/internal/paths"
	"github.com/mqbench/mqbench/topology/internal/pattern"
	"github.com/mqbench/mqbench/topology/traffic"
)

// deadLetters follows each queue's dead letters, with every key that they can have.
func (c *checker) deadLetters() {
	keepsKeys := map[string]core.Limits{} // queues whose dead letters keep the key they came with
	for _, q := range c.model.Topology.Queues {
		limits := c.deadLettering[q.Name]
		_, declared := c.model.Exchange(limits.DeadLetterExchange)
		switch {
		case !limits.HasDeadLetterExchange:
		case c.deadEnds[limits.DeadLetterExchange]:
			c.lossy[q.Name] = true
		case !declared:
			c.lossy[q.Name] = true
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
	for _, b := range c.model.Topology.Bindings {
		limits, keeps := keepsKeys[b.Destination]
		if !keeps || b.ToExchange || c.lossy[b.Destination] {
			continue
		}
		source, _ := c.model.Exchange(b.Source)
		keys, _ := paths.Keys(source, b.RoutingKey)
		if keys.IsAny() && bound[b.Destination] {
			continue
		}
		bound[b.Destination] = true
		c.followDeadLetters(b.Destination, limits, keys)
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
// reach a queue, or stay in one.
func (c *checker) followDeadLetters(queue string, limits core.Limits, keys pattern.Pattern) {
	exchange := limits.DeadLetterExchange
	if c.broad[exchange] && c.paths().MayReachQueue(exchange, keys) {
		return // without a trace, which would cost as much as the fan-out each time
	}
	sample := &core.Message{RoutingKey: keys.Fill(func() string { return "any" }, func() int { return 1 })}
	letter := c.broker.DeadLetter(queue, core.Rejected, sample)
	answer := c.trace(traffic.Line{Message: *letter})
	c.markUsed(&answer)
	if len(answer.Queues)+len(answer.Steps) > broadFanOut {
		c.broad[exchange] = true
	}
	subject := func() string {
		key := fmt.Sprintf("key %q", keys)
		if keys.IsAny() {
			key = "their original keys"
		} else if !limits.HasDeadLetterKey {
			key = "their original " + key
		}
		return fmt.Sprintf("dead letters of queue %q go to exchange %q with %s", queue, exchange, key)
	}
	switch {
	case answer.Outcome == Routed && len(answer.Queues) == 1 && answer.Queues[0] == queue && dropsByItself(limits):
		c.lossy[queue] = true
		c.report(LostDeadLetters, "send them to another queue, with another dead-letter exchange or key",
			"%s and lead only back to it, so the broker drops those that expire or overflow", subject())
		return
	case answer.Outcome == Routed:
		if cycle := c.expiryCycle(queue, sample, answer.Queues); cycle != nil {
			c.reportCycle(subject(), cycle)
		}
		return
	case answer.Outcome != Unroutable, keys.HasWildcard() && exchange == "":
		return
	case (keys.HasWildcard() || slices.ContainsFunc(answer.Steps, readsHeaders)) && c.paths().MayReachQueue(exchange, keys):
		return // the sample is lost, but others need not be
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
	c.lossy[queue] = true
	c.add(finding)
}

// cycleEffort bounds the search for cycles, in queues and exchanges met: under a second.
const cycleEffort = 300_000

// expiryCycle returns the expiries that follow if m expires in queue and goes to
// next, provided that they lead only to queues with a TTL and close a cycle that
// has no finding yet. A queue without a TTL keeps m for a consumer, whose
// rejection lets it go round again.
func (c *checker) expiryCycle(queue string, m *core.Message, next []string) []Expiry {
	keeps := func(queue string) bool { return !c.deadLettering[queue].HasTTL }
	if keeps(queue) || slices.ContainsFunc(next, keeps) || c.followed > cycleEffort {
		return nil
	}
	expiries, escapes := c.expiries(m, []string{queue})
	closed := false
	for _, e := range expiries {
		c.followed += len(e.Letter.Queues) + len(e.Letter.Steps)
		closed = closed || len(e.excluded) > 0
		escapes = escapes || c.lossy[e.Queue] || e.Letter.Outcome == Unknown || slices.ContainsFunc(e.Letter.Queues, keeps)
	}
	if escapes || !closed {
		return nil
	}
	return expiries
}

func (c *checker) reportCycle(subject string, cycle []Expiry) {
	for _, e := range cycle {
		c.lossy[e.Queue] = true
	}
	last := cycle[slices.IndexFunc(cycle, func(e Expiry) bool { return len(e.excluded) > 0 })]
	c.report(LostDeadLetters, "take the TTL off the queue that has consumers, or dead-letter one of these queues elsewhere",
		"%s and enter a cycle of queues with a TTL: the broker drops those that expire in %q and then in %q, which leads back to it",
		subject, last.excluded[0], last.Queue)
}
