package plan

import (
	"fmt"
	"time"

	"github.com/mqbench/mqbench/core"
)

// A passage is how a message gets through delayed exchanges.
type passage struct {
	delay time.Duration // 0 if none holds it
	// heldBy gives, for each queue and exchange reached, the delayed exchange
	// that holds the message on its way there, or "".
	heldBy map[destination]string
}

// delays reports whether the copy for a queue is held on its way.
func (p passage) delays(queue string) bool { return p.heldBy[destination{name: queue}] != "" }

// passageOf follows a message through the delayed exchanges on its route. Each
// routes it afresh on release, so a queue that is reached in two ways gets two copies.
func (r *router) passageOf(message *core.Message) (passage, error) {
	if !r.delayed || message.Delay() == 0 {
		return passage{}, nil
	}
	trace, err := r.broker.Trace(message)
	if err != nil {
		return passage{}, err
	}
	p := passage{heldBy: map[destination]string{}}
	holders := make([]string, len(trace.Hops))
	for i, hop := range trace.Hops {
		if hop.From >= 0 {
			holders[i] = holders[hop.From]
		}
		if holders[i] == "" && hop.Exchange.Type == core.Delayed {
			holders[i], p.delay = hop.Exchange.Name, message.Delay()
		}
		for _, b := range hop.Matched {
			to := destination{b.Destination, b.ToExchange}
			if other, reached := p.heldBy[to]; reached && other != holders[i] {
				return p, fmt.Errorf("a message with the key %q reaches %q both through a delayed exchange and in another way, "+
					"and the audit cannot tell the second copy from a duplicate: use --traffic without it", message.RoutingKey, to.name)
			}
			p.heldBy[to] = holders[i]
		}
	}
	return p, nil
}

// LongDelayed returns how many copies pile up over a span, at one message a
// second, in delayed exchanges that keep them for longer than a run waits.
func (p *Plan) LongDelayed(span time.Duration) (copies float64) {
	if len(p.longDelays) == 0 {
		return 0
	}
	for _, message := range p.Stream {
		copies += float64(len(p.Route(message))) * min(p.longDelays[message], span).Seconds()
	}
	return copies / float64(len(p.Stream))
}
