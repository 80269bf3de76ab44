package inspect

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/topology/traffic"
)

// MaxExpiries is the most expiries that are followed for one message.
const MaxExpiries = 64

// An Expiry tells where a message goes on if it outlives its TTL in a queue
// that has a dead-letter exchange.
type Expiry struct {
	Queue string
	TTL   time.Duration
	// Letter is the route of the dead letter. If that is Unroutable the message
	// vanishes, and its Reason says why.
	Letter Answer
	// barred are the queues that match the dead letter but do not take it, as it has expired in them already.
	barred []string
}

func (e *Expiry) vanishes() bool { return e.Letter.Outcome == Unroutable }

// expiresAfter returns how long m may wait in queue, if it is then dead-lettered.
func (in *Inspector) expiresAfter(queue string, m *core.Message) (ttl time.Duration, expires bool) {
	limits, deadLetters := in.deadLettering[queue]
	if !deadLetters || m.Expiration == "" {
		return limits.TTL, limits.HasTTL
	}
	milliseconds, _ := strconv.ParseInt(m.Expiration, 10, 64) // the broker has accepted m
	if ttl = time.Duration(milliseconds) * time.Millisecond; limits.HasTTL {
		ttl = min(ttl, limits.TTL)
	}
	return ttl, true
}

// expiries follows m from each of queues in which it can expire, and on from the
// queues that its dead letters reach, depth first. more is set if it stopped at MaxExpiries.
func (in *Inspector) expiries(m *core.Message, queues []string) (all []Expiry, more bool) {
	var follow func(m *core.Message, queues []string)
	follow = func(m *core.Message, queues []string) {
		for _, queue := range queues {
			ttl, expires := in.expiresAfter(queue, m)
			if !expires {
				continue
			}
			if more = len(all) == MaxExpiries; more {
				return
			}
			letter := in.broker.DeadLetter(queue, core.Expired, m)
			e := Expiry{Queue: queue, TTL: ttl, Letter: in.trace(traffic.Line{Message: *letter})}
			e.barred = barredQueues(&e.Letter)
			e.explain()
			all = append(all, e)
			follow(letter, e.Letter.Queues)
		}
	}
	follow(m, queues)
	return all, more
}

// barredQueues returns the queues that a dead letter's bindings lead to, and that it does not reach.
func barredQueues(letter *Answer) (queues []string) {
	for _, step := range letter.Steps {
		for _, b := range step.Matched {
			if _, reached := slices.BinarySearch(letter.Queues, b.Destination); !reached && !b.ToExchange {
				queues = append(queues, b.Destination)
			}
		}
	}
	slices.Sort(queues)
	return slices.Compact(queues)
}

func (e *Expiry) explain() {
	switch {
	case !e.vanishes():
	case len(e.Letter.Steps) == 0:
		e.Letter.Reason = "that exchange is not declared"
	case len(e.barred) > 0:
		e.Letter.Reason = fmt.Sprintf("it has already expired in queue %q, so the broker drops it", e.barred[0])
	default:
		e.Letter.Reason = "it reaches no queue"
	}
}
