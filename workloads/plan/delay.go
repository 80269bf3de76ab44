package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/mqbench/mqbench/core"
)

// A destination is a queue or an exchange.
type destination struct {
	name     string
	exchange bool
}

// A delayPath is how a message gets through delayed exchanges.
type delayPath struct {
	delay time.Duration // 0 if none holds it
	// heldBy gives, for each queue and exchange reached, the delayed exchange
	// that holds the message on its way there, or "".
	heldBy map[destination]string
}

// delays reports whether the copy for a queue is held on its way.
func (p delayPath) delays(queue string) bool { return p.heldBy[destination{name: queue}] != "" }

// released returns a message as its queues hold it. A delayed exchange negates the delay, so that none holds it again.
func (p delayPath) released(m *core.Message) *core.Message {
	if p.delay == 0 {
		return m
	}
	return m.Released()
}

// delayPathOf follows a message through the delayed exchanges on its route. Each
// routes it afresh on release, so a queue that is reached in two ways gets two copies.
func (r *router) delayPathOf(message *core.Message) (delayPath, error) {
	if !r.hasDelayed || message.Delay() == 0 {
		return delayPath{}, nil
	}
	const secondCopy = "and the audit cannot tell the second copy from a duplicate: use --traffic without it"
	trace, err := r.broker.Trace(message)
	if err != nil {
		return delayPath{}, err
	}
	p := delayPath{heldBy: map[destination]string{}}
	holders := make([]string, len(trace.Hops))
	for i, hop := range trace.Hops {
		// An alternate exchange gets its copy at once.
		if hop.From >= 0 && (!hop.Alternate || trace.Hops[hop.From].Exchange.Name != holders[hop.From]) {
			holders[i] = holders[hop.From]
		}
		if holders[i] == "" && hop.Exchange.Type == core.Delayed {
			holders[i], p.delay = hop.Exchange.Name, message.Delay()
			diverted := func(next core.Hop) bool { return next.From == i && next.Alternate }
			if len(hop.Matched) == 0 && slices.ContainsFunc(trace.Hops, diverted) {
				return p, fmt.Errorf("a message with the key %q goes to the alternate of the delayed exchange %q twice, "+
					"when held and when released, %s", message.RoutingKey, hop.Exchange.Name, secondCopy)
			}
		}
		for _, b := range hop.Matched {
			to := destination{b.Destination, b.ToExchange}
			if other, reached := p.heldBy[to]; reached && other != holders[i] {
				return p, fmt.Errorf("a message with the key %q reaches %q both through a delayed exchange and in another way, %s",
					message.RoutingKey, to.name, secondCopy)
			}
			p.heldBy[to] = holders[i]
		}
	}
	return p, nil
}

// Delayed returns how many copies of a flow pile up over a span, at one message a
// second, in delayed exchanges that keep them for longer than a limit.
func (p *Plan) Delayed(f *Flow, limit, span time.Duration) (copies float64) {
	for i := 0; i < len(f.Shares) && len(p.delayed) > 0; i++ {
		if message := f.First + uint32(i); p.delayed[message] > limit {
			copies += f.Shares[i] * float64(len(p.Route(message))) * min(p.delayed[message], span).Seconds()
		}
	}
	return copies
}

// Delaying reports whether a delayed exchange holds some message back when it is published.
func (p *Plan) Delaying() bool { return len(p.delayed) > 0 }
