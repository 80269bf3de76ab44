package inspect

import (
	"fmt"
	"slices"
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
	// excluded are the queues that match the dead letter but do not take it, as it has expired in them already.
	excluded []string
}

func (e *Expiry) vanishes() bool { return e.Letter.Outcome == Unroutable }

// expiries follows m from each of queues in which it can expire, and on from the queues
// that its dead letters reach, nearest first. more is set if it stopped at MaxExpiries.
func (in *Inspector) expiries(m *core.Message, queues []string) (all []Expiry, more bool) {
	if !slices.ContainsFunc(queues, func(queue string) bool { return in.deadLettering[queue].HasDeadLetterExchange }) {
		return nil, false
	}
	stays := in.broker.Follow(m, queues, func(queue string, m *core.Message) []core.Reason {
		limits, deadLetters := in.deadLettering[queue]
		ttl, expires := limits.Lifetime(m)
		if !deadLetters || !expires {
			return nil
		}
		if more = len(all) == MaxExpiries; more {
			return nil
		}
		all = append(all, Expiry{Queue: queue, TTL: ttl})
		return []core.Reason{core.Expired}
	})
	for i, stay := range slices.DeleteFunc(stays, func(s core.Stay) bool { return s.Exits == nil }) {
		e := &all[i]
		e.Letter = in.trace(traffic.Line{Message: *stay.Exits[0].Letter})
		e.excluded = excludedQueues(&e.Letter)
		e.explain()
	}
	return all, more
}

// excludedQueues returns the queues that a dead letter's bindings lead to, and that it does not reach.
func excludedQueues(letter *Answer) (queues []string) {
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
	case len(e.excluded) > 0:
		e.Letter.Reason = fmt.Sprintf("it has already expired in queue %q, so the broker drops it", e.excluded[0])
	default:
		e.Letter.Reason = "it reaches no queue"
	}
}
