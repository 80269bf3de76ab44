package inspect

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/topology/traffic"
)

// An Outcome is what becomes of a published message.
type Outcome string

// The outcomes.
const (
	Routed     Outcome = "routed"
	Unroutable Outcome = "unroutable" // accepted, and dropped
	Refused    Outcome = "refused"    // the broker closes the channel
	Unknown    Outcome = "unknown"    // it meets an exchange that is not modelled
)

// An Answer tells where one message goes.
type Answer struct {
	Line    traffic.Line
	Outcome Outcome
	Reason  string   // for Refused and Unknown, and for a dead letter that is Unroutable
	Queues  []string // sorted; for Unknown, those that it is sure to reach
	Steps   []Step
	// Missing and Unexpected are how Queues differs from Line.Queues, if that is given.
	// Nothing is missing from an Unknown route.
	Missing, Unexpected []string
	// Expiries follow the message on from Queues, nearest first. They have no say in Failed.
	Expiries     []Expiry
	MoreExpiries bool // there are more than MaxExpiries
}

// A Step is a visit to one exchange.
type Step struct {
	core.Hop
	Unmodelled bool           // Exchange has its declared type, and where it routes is not known
	Possible   []core.Binding // the bindings of an Unmodelled exchange, any of which may take the message
	Misses     []Miss         // nearest first; only where the message was lost or diverted, or an expected queue was missed
}

// A Miss is a binding that came close to taking a message.
type Miss struct {
	Binding core.Binding
	Why     string
}

// Mismatch reports whether the message does not go where its line says.
func (a *Answer) Mismatch() bool { return len(a.Missing)+len(a.Unexpected) > 0 }

// Failed reports whether the message goes against its line's queues or, if the
// line gives none, is unroutable or refused.
func (a *Answer) Failed() bool {
	if a.Line.Queues != nil {
		return a.Mismatch()
	}
	return a.Outcome == Unroutable || a.Outcome == Refused
}

// missesShown is the most near misses that a step lists.
const missesShown = 3

// Route tells where a line's message goes, and why not elsewhere.
func (in *Inspector) Route(line traffic.Line) Answer {
	answer := in.trace(line)
	if line.Queues != nil {
		answer.Unexpected = slices.DeleteFunc(without(answer.Queues, line.Queues), func(name string) bool { return in.shovels[name] })
		if answer.Outcome != Unknown {
			answer.Missing = without(line.Queues, answer.Queues)
		}
	}
	in.addMisses(&answer)
	answer.Expiries, answer.MoreExpiries = in.expiries(&line.Message, answer.Queues)
	for i := range answer.Expiries {
		in.addMisses(&answer.Expiries[i].Letter)
	}
	return answer
}

func (in *Inspector) addMisses(answer *Answer) {
	line := &answer.Line
	for i := range answer.Steps {
		step := &answer.Steps[i]
		if step.Unmodelled {
			continue
		}
		if len(answer.Missing) > 0 {
			step.Misses = in.near.leadingTo(answer.Missing, step.Exchange, &line.Message)
		}
		_, diverted := step.Exchange.Alternate()
		if len(step.Misses) == 0 && len(step.Matched) == 0 && (diverted || answer.Outcome == Unroutable) {
			step.Misses = in.near.misses(step.Exchange, &line.Message, missesShown)
		}
	}
}

// Routes yields the Route of each line in turn.
func (in *Inspector) Routes(lines []traffic.Line) iter.Seq[*Answer] {
	return func(yield func(*Answer) bool) {
		for _, line := range lines {
			if answer := in.Route(line); !yield(&answer) {
				return
			}
		}
	}
}

// trace is Route without comparisons, near misses and expiries.
func (in *Inspector) trace(line traffic.Line) Answer {
	trace, err := in.broker.Trace(&line.Message)
	if err != nil {
		return Answer{Line: line, Outcome: Refused, Reason: in.refusal(line.Message.Exchange, err)}
	}
	answer := Answer{Line: line, Outcome: Routed, Queues: trace.Queues, Steps: make([]Step, len(trace.Hops))}
	for i, hop := range trace.Hops {
		answer.Steps[i].Hop = hop
		if declared, found := in.model.UnmodelledType(hop.Exchange.Name); found {
			step := &answer.Steps[i]
			step.Unmodelled, step.Exchange.Type, step.Possible = true, declared, in.model.Unfollowed[hop.Exchange.Name]
		}
	}
	if err := in.model.Unmodelled(trace); err != nil {
		answer.Outcome, answer.Reason = Unknown, err.Error()
	} else if len(trace.Queues) == 0 {
		answer.Outcome = Unroutable
	}
	return answer
}

func (in *Inspector) refusal(exchange string, err error) string {
	switch x, declared := in.model.Exchange(exchange); {
	case !declared:
		return fmt.Sprintf("exchange %q is not declared%s", exchange, in.exchangeNames.suggest(exchange))
	case x.Internal:
		return fmt.Sprintf("exchange %q is internal, so only other exchanges and dead letters reach it", exchange)
	}
	if refusal, ok := errors.AsType[*core.Error](err); ok {
		return text.Printable(refusal.Reason)
	}
	return text.Printable(err.Error())
}

// without returns the names that are not in the sorted list others.
func without(names, others []string) (rest []string) {
	for _, name := range names {
		if _, found := slices.BinarySearch(others, name); !found {
			rest = append(rest, name)
		}
	}
	return rest
}

// A Tally counts answers.
type Tally struct {
	Messages             int
	Outcomes             map[Outcome]int
	Verified, Mismatched int // of the lines that give queues
	Failed               int
}

// Add counts one answer.
func (t *Tally) Add(a *Answer) {
	if t.Outcomes == nil {
		t.Outcomes = map[Outcome]int{}
	}
	t.Messages++
	t.Outcomes[a.Outcome]++
	if a.Failed() {
		t.Failed++
	}
	if a.Mismatch() {
		t.Mismatched++
	} else if a.Line.Queues != nil && a.Outcome != Unknown {
		t.Verified++
	}
}
