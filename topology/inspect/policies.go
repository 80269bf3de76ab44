package inspect

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/internal/text"
)

// quorumSettings reports the settings that a quorum queue accepts and then replaces.
func (c *checker) quorumSettings() {
	for _, q := range c.model.Topology.Queues {
		if q.Type() != core.Quorum {
			continue
		}
		overflow := q.Arguments["x-overflow"]
		if overflow == string(core.RejectPublishDLX) {
			c.report(IgnoredSetting, "set overflow to reject-publish, or make the queue classic",
				"quorum queue %q takes the overflow reject-publish-dlx as drop-head, so it drops old messages and refuses none", q.Name)
		}
		if _, deadLetters := c.deadLettering[q.Name]; deadLetters && overflow != string(core.RejectPublish) &&
			q.Arguments["x-dead-letter-strategy"] == "at-least-once" {
			c.report(IgnoredSetting, "set overflow to reject-publish",
				"quorum queue %q dead-letters at most once, as at-least-once needs the overflow reject-publish", q.Name)
		}
	}
}

// A policyLoss is what several exchanges or queues go without for one reason.
type policyLoss struct {
	rule        Rule
	kind        string // "exchange", or the type of queue
	cause, keys string
	fix         string
	warning     bool
}

// policies reports the policies that fit an exchange or queue and do not apply, where that matters.
func (c *checker) policies() {
	version := c.model.Topology.Version
	var losses []policyLoss
	losers := map[policyLoss][]string{}
	note := func(choice core.PolicyChoice, loss policyLoss) {
		if loss.kind = "exchange"; choice.Type != "" {
			loss.kind = "queue"
		}
		if losers[loss] == nil {
			losses = append(losses, loss)
		}
		losers[loss] = append(losers[loss], choice.Name)
	}
	for _, choice := range c.model.Policies {
		if rival := definitions.Tie(version, choice); rival != nil {
			note(choice, policyLoss{
				rule: PolicyTie, fix: "give them different priorities, or merge them into one policy",
				cause: fmt.Sprintf("%s %q has the same priority as %q (%d), so which of them applies is undefined",
					rival.Kind(), definitions.Winner(choice, rival).Name, rival.Name, rival.Priority),
			})
			continue
		}
		for _, p := range choice.Skipped {
			winner := definitions.Winner(choice, p)
			if keys, drops := c.lacks(choice, p); keys != "" && (winner == nil || winner.Priority <= p.Priority) {
				key, _ := version.Skips(choice.Type, *p)
				note(choice, policyLoss{
					rule: SkippedPolicy, keys: keys, warning: !drops,
					cause: fmt.Sprintf("%s %q is skipped whole, as a %s queue takes no %s", p.Kind(), p.Name, choice.Type, key),
					fix:   fmt.Sprintf(`make a policy for each type of queue, by "apply-to", and keep %s out of this type's`, key),
				})
			}
		}
		for _, p := range choice.Hidden {
			if keys, drops := c.lacks(choice, p); keys != "" {
				winner := definitions.Winner(choice, p)
				note(choice, policyLoss{
					rule: HiddenPolicy, keys: keys, warning: !drops,
					cause: fmt.Sprintf("%s %q hides %q, as only one applies", p.Kind(), winner.Name, p.Name),
					fix:   fmt.Sprintf("repeat in %q what should still hold", winner.Name),
				})
			}
		}
	}
	for _, loss := range losses {
		names := losers[loss]
		subject := loss.kind + "s"[:min(len(names)-1, 1)] + " " + text.Some(names, strconv.Quote)
		problem := fmt.Sprintf("%s: %s", subject, loss.cause)
		if loss.keys != "" {
			problem += "; that leaves out its " + loss.keys
			if !loss.warning {
				problem += ", so messages vanish"
			}
		}
		c.add(Finding{Rule: loss.rule, Problem: problem, Fix: loss.fix, Warning: loss.warning})
	}
}

// lacks lists the settings of p that the exchange or queue gets nowhere else. drops tells
// whether it then loses the messages that p would have sent on.
func (c *checker) lacks(choice core.PolicyChoice, p *core.Policy) (list string, drops bool) {
	keys := definitions.Differences(c.model.Topology.Version, choice, *p, core.Policy{})
	if choice.Type == "" {
		x, _ := c.model.Exchange(choice.Name)
		alternate, _ := p.Definition["alternate-exchange"].(string)
		if _, has := x.Alternate(); has || alternate == x.Name || x.Routing() == core.Fanout {
			return "", false
		}
		return strings.Join(keys, ", "), true
	}
	q, _ := c.model.Queue(choice.Name)
	exchange, deadLetters := p.Definition["dead-letter-exchange"].(string)
	if deadLetters && c.takesDeadLetters(q.Name, exchange, p) {
		return "", false // it is kept from that policy on purpose
	}
	// A skipped policy was meant for this queue, so another's values are no stand-in, and even rejected messages count.
	skipped, instead := slices.Contains(choice.Skipped, p), choice.Definition()
	keys = slices.DeleteFunc(keys, func(key string) bool {
		return q.Arguments["x-"+key] != nil && (!skipped || instead[key] == nil || core.EqualValues(instead[key], p.Definition[key]))
	})
	limits, _ := q.Limits() // a model's queues are valid
	dropsAny := dropsByItself(limits) || q.Arguments["x-delivery-limit"] != nil || skipped
	return strings.Join(keys, ", "), dropsAny && deadLetters && !limits.HasDeadLetterExchange
}

// takesDeadLetters reports whether p sends dead letters straight to a queue.
func (c *checker) takesDeadLetters(queue, exchange string, p *core.Policy) bool {
	if exchange == "" {
		return p.Definition["dead-letter-routing-key"] == queue
	}
	return c.near.between(exchange, queue) != nil
}

// dropsByItself reports whether a queue discards messages that no consumer has rejected.
func dropsByItself(limits core.Limits) bool {
	return limits.HasTTL || limits.Bounded() && !limits.Refuses()
}
