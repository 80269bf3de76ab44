package definitions

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/mqbench/mqbench/core"
)

// Refusal returns an error, safe to print, if the queue has a setting that is not modelled and
// that would change the answer of a run on the embedded broker in which messages reach it.
//
// Settings that act only far outside a run's scale give none: the expiry of an unused queue, and a consumer timeout
// of five minutes or more. Nor does a stream's retention: only a run can tell whether its consumers fall that far behind.
func (m *Model) Refusal(queue string) error { return m.refusals[queue] }

// shortTimeout is the least consumer timeout that RabbitMQ recommends.
const shortTimeout = 5 * time.Minute

func (b *builder) refuse(queue, format string, args ...any) {
	if b.refusals == nil {
		b.refusals = map[string]error{}
	}
	if b.refusals[queue] == nil {
		b.refusals[queue] = fmt.Errorf("queue %q: %s", queue, fmt.Sprintf(format, args...))
	}
}

const onRabbitMQ = "which is not modelled; run on RabbitMQ with --url, or on a copy of the file without it"

func (b *builder) findRefusals() error {
	for _, choice := range b.Policies {
		if rival := Tie(b.Topology.Version, choice); rival != nil && choice.Type != "" {
			b.refuse(choice.Name, "RabbitMQ may apply %s %q or another of the same priority; give them different ones", rival.Kind(),
				rival.Name)
		}
	}
	for _, q := range b.Topology.Queues {
		if ms, _ := q.Arguments["x-consumer-timeout"].(int64); ms > 0 && ms < shortTimeout.Milliseconds() && q.Type() != core.Stream {
			b.refuse(q.Name, "it closes consumers that hold a message for %v (consumer-timeout), %s", time.Duration(ms)*time.Millisecond,
				onRabbitMQ)
		}
		if retry := textOf(q.Arguments["x-delayed-retry-type"]); retry != "" && retry != "disabled" {
			b.refuse(q.Name, "it delays requeued messages (delayed-retry-type), %s", onRabbitMQ)
		}
	}
	for _, s := range b.Topology.Shovels {
		if s.From.Local && s.To.Local && s.From.Queue != "" {
			b.refuse(s.From.Queue, "shovel %q moves its messages on to %q, which is not modelled; describe what it moves as a flow, "+
				"in a copy of the file without the shovel", s.Name, cmp.Or(s.To.Queue, s.To.Exchange))
		}
	}
	for _, binding := range b.Topology.Bindings {
		if x := b.exchanges[binding.Source]; x.Routing() == core.ConsistentHash && !binding.ToExchange {
			if _, property := x.HashedBy(); property != "" {
				b.refuse(binding.Destination, "exchange %q spreads messages by %s, which a run's messages lack; "+
					"remove its hash-property in a copy of the file, to spread them by key", x.Name, property)
			}
		}
	}
	return b.refuseHeldDeadLetters()
}

// refuseHeldDeadLetters finds the queues that dead-letter at least once into one that can be
// full. RabbitMQ then keeps the dead letters and tries again; the broker would drop them.
func (b *builder) refuseHeldDeadLetters() error {
	keys, fills := map[string][]string{}, map[string]bool{} // keys: of the queues that dead-letter at least once
	for _, q := range b.Topology.Queues {
		limits, _ := q.Limits() // repaired
		if limits.Refuses() {
			fills[q.Name] = true
		}
		if limits.Overflow == core.RejectPublish && q.Arguments["x-dead-letter-strategy"] == "at-least-once" {
			keys[q.Name] = []string{q.Name}
		}
	}
	if len(keys) == 0 || len(fills) == 0 {
		return nil
	}
	for _, binding := range b.Topology.Bindings {
		if keys[binding.Destination] != nil && !binding.ToExchange {
			keys[binding.Destination] = append(keys[binding.Destination], binding.RoutingKey) // a pattern matches itself
		}
	}
	broker, err := b.NewBroker(core.Options{})
	if err != nil {
		return err
	}
	defer broker.Close()
	for queue, keys := range keys {
		for _, key := range keys {
			_, reached := broker.Leave(queue, core.Rejected, &core.Message{RoutingKey: key})
			if reached = slices.DeleteFunc(reached, func(name string) bool { return !fills[name] }); len(reached) > 0 {
				b.refuse(queue, "it keeps dead letters while %q is full (dead-letter-strategy), %s", slices.Min(reached), onRabbitMQ)
			}
		}
	}
	return nil
}

// Tie returns a policy that RabbitMQ may choose in place of the one that c names, and that would
// change the flow of messages. It returns nil if there is none.
func Tie(v core.Version, c core.PolicyChoice) *core.Policy {
	for _, hidden := range c.Hidden {
		if winner := Winner(c, hidden); winner.Priority == hidden.Priority &&
			len(Differences(v, c, *winner, *hidden))+len(Differences(v, c, *hidden, *winner)) > 0 {
			return hidden
		}
	}
	return nil
}

// Winner returns the policy of c that applies in place of a hidden one.
func Winner(c core.PolicyChoice, hidden *core.Policy) *core.Policy {
	if hidden.Operator {
		return c.Operator
	}
	return c.Policy
}

// Differences returns the keys of p that bear on the messages of c's exchange or queue, and that other lacks or sets otherwise.
func Differences(v core.Version, c core.PolicyChoice, p, other core.Policy) (keys []string) {
	for key, value := range p.Definition {
		setting, _ := v.Setting(key)
		bears := setting.Effect != core.Housekeeping && slices.Contains(setting.Argument, c.Type)
		if (bears || c.Type == "" && key == alternateArgument) && !core.EqualValues(value, other.Definition[key]) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
