package inspect

import (
	"fmt"
	"maps"

	"github.com/mqbench/mqbench/core/amqpjson"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/topology/internal/paths"
	"github.com/mqbench/mqbench/topology/traffic"
)

// traffic reports each distinct message that reaches no queue or vanishes on
// expiry, and the bindings that none hits.
func (c *checker) traffic(lines []traffic.Line) {
	counts := make(map[traffic.Identity]int, len(lines))
	var distinct []*traffic.Line
	for i := range lines {
		id := traffic.Identify(&lines[i].Message)
		if counts[id]++; counts[id] == 1 {
			distinct = append(distinct, &lines[i])
		}
	}
	visited := map[string]bool{}
	for _, line := range distinct {
		answer := c.trace(*line)
		c.markUsed(&answer)
		for _, step := range answer.Steps {
			visited[step.Exchange.Name] = true
		}
		c.followExpiries(&answer, counts)
		switch answer.Outcome {
		case Refused:
			c.report(RefusedMessage, "correct the publisher; the broker closes its channel",
				"%s is refused: %s", describeLine(line, counts), answer.Reason)
		case Unroutable:
			c.add(Finding{
				Rule: UnroutableMessage, Problem: describeLine(line, counts) + " reaches no queue",
				Fix: "correct the message, or add a binding or an alternate exchange", Nearest: c.nearestMiss(&answer),
			})
		}
	}
	c.unusedBindings(visited)
}

// followExpiries reports where a message vanishes on expiry, unless that queue has a finding already.
func (c *checker) followExpiries(answer *Answer, counts map[traffic.Identity]int) {
	expiries, _ := c.expiries(&answer.Line.Message, answer.Queues)
	for i := range expiries {
		e := &expiries[i]
		if c.markUsed(&e.Letter); !e.vanishes() || c.lossy[e.Queue] {
			continue
		}
		letter := &e.Letter.Line.Message
		c.add(Finding{
			Rule: VanishingMessage,
			Problem: fmt.Sprintf("%s vanishes if it expires in queue %q and goes to exchange %q with key %q: %s",
				describeLine(&answer.Line, counts), e.Queue, letter.Exchange, letter.RoutingKey, e.Letter.Reason),
			Fix:     "correct the message, or bind another queue to that exchange with this key",
			Nearest: c.nearestMiss(&e.Letter),
		})
	}
}

func describeLine(line *traffic.Line, counts map[traffic.Identity]int) string {
	m := &line.Message
	headers, repeats := "", ""
	if len(m.Headers) > 0 {
		headers = " with headers " + text.Printable(amqpjson.Format(m.Headers))
	}
	if count := counts[traffic.Identify(m)]; count > 1 {
		repeats = fmt.Sprintf(" and %d more", count-1)
	}
	return fmt.Sprintf("key %q%s to exchange %q (line %d%s)", m.RoutingKey, headers, m.Exchange, line.Number, repeats)
}

func (c *checker) markUsed(answer *Answer) {
	for _, step := range answer.Steps {
		for _, b := range step.Matched {
			c.accounted[identify(b)] = true
		}
	}
}

// nearestMiss describes the nearest binding of the first exchange that matched nothing, if it has one.
func (c *checker) nearestMiss(answer *Answer) string {
	for _, step := range answer.Steps {
		if len(step.Matched) > 0 {
			continue
		}
		for _, miss := range c.near.misses(step.Exchange, &answer.Line.Message, 1) {
			if miss.Binding.Source == "" {
				return fmt.Sprintf("queue %q: %s", miss.Binding.Destination, miss.Why)
			}
			return definitions.Describe(miss.Binding) + ": " + miss.Why
		}
	}
	return ""
}

// unusedBindings leaves out those that wait for dead letters or unroutable
// messages, and those of an exchange that an unmodelled one feeds. visited
// holds the exchanges that the traffic passes as it is published.
func (c *checker) unusedBindings(visited map[string]bool) {
	exempt, _ := c.model.FedByUnmodelled()
	maps.Copy(exempt, paths.FallbackExchanges(c.model))
	for _, limits := range c.deadLettering {
		if !visited[limits.DeadLetterExchange] {
			exempt[limits.DeadLetterExchange] = true
		}
	}
	for _, b := range c.model.Topology.Bindings {
		if !exempt[b.Source] {
			c.reportBinding(UnusedBinding, b, " takes none of the traffic",
				"correct its key or headers, or remove it if no publisher needs it")
		}
	}
}
