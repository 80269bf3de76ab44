package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// longestDelayTTL is the longest TTL that reads as a delay and not as a safety net.
const longestDelayTTL = 5 * time.Minute

var (
	// nameWord finds the words of names such as jobs.retry-5s, jobsRetry and JOBS_RETRY.
	nameWord  = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
	delayWord = regexp.MustCompile(`(?i)^(retry|retries|retrying|delay(s|ed)?|wait(ing)?|hold(ing)?|backoff|defer(red)?|` +
		`later|redeliver(y|ed)?)(q|queue|exchange)?$`)
	// lengthOfTime finds the 5s of jobs-5s.
	lengthOfTime   = regexp.MustCompile(`(?i)\d[._-]?(ms|s|secs?|seconds?|m|mins?|minutes?|h|hours?)($|[^a-z])`)
	deadLetterWord = regexp.MustCompile(`(?i)^(dead(letters?|lettered)?|dlq|dlx|dl|graveyard|errors?|fail(ed|ures?)?|` +
		`park(ed|ing|inglot)?|poison|expired)(q|queue|exchange)?$`)
)

func hasWord(name string, word *regexp.Regexp) bool {
	return slices.ContainsFunc(nameWord.FindAllString(name, -1), word.MatchString)
}

// serve notes what a service's consumers do in the queue.
func (q *Queue) serve(s *scenario.Service) {
	q.rejects, q.returns = q.rejects || s.Reject > 0, q.returns || s.Requeue > 0 || s.ConsumerSteps != nil
	if q.Type == core.Stream {
		q.Readers += s.Consumers
	}
}

// assign decides which queues have consumers. named are the preset's holding queues.
// It returns the queues that could be either kind, which it treats as holding.
func (pl *Planner) assign(r *router, s *scenario.Scenario, named []string) (unsure []int32, err error) {
	p := r.plan
	find := func(name string) (*Queue, error) {
		if i, found := p.queueIndex[name]; found {
			return &p.Queues[i], nil
		}
		return nil, fmt.Errorf("the topology has no queue %q%s", name, text.Suggestion(name, queueNames(p.Topology.Queues)))
	}
	for i := range p.Queues {
		q := &p.Queues[i]
		if q.Holding = s.Services != nil; q.Type == core.Stream {
			q.Readers = 0
		}
	}
	for i := range s.Services {
		service := &s.Services[i]
		q, err := find(service.Queue)
		if err != nil {
			return nil, fmt.Errorf("line %d: service %q: %w", service.Line, service.Name, err)
		}
		q.Holding = false
		q.serve(&service.Service)
	}
	if s.Services == nil {
		for _, name := range slices.Concat(named, s.Holding) {
			if q, err := find(name); err == nil {
				q.Holding = true
			} else if name != "" { // which stands for none
				return nil, fmt.Errorf("--holding: %w", err)
			}
		}
		if pl.model != nil && s.Holding == nil {
			unsure = r.guessHolding(pl.file.Topology.Queues)
		}
	}
	for i := range p.Queues {
		if q := &p.Queues[i]; q.Holding {
			q.Readers = 1
		} else if s.Services == nil {
			q.serve(&s.Service)
		}
	}
	return unsure, nil
}

// guessHolding marks the queues that no application reads, and returns those of them that it cannot be sure of.
// A definitions file does not say: a delay queue, and a work queue whose stale messages go to a
// dead-letter queue, both have a TTL and a dead-letter exchange. declared are the queues
// before policies, as a TTL that a policy spreads over many queues is a safety net.
func (r *router) guessHolding(declared []core.Queue) (unsure []int32) {
	p := r.plan
	ownTTL, keys := map[string]bool{}, map[string]string{}
	for _, q := range declared {
		_, ownTTL[q.Name] = q.Arguments["x-message-ttl"]
		keys[q.Name] = q.Name
	}
	for _, b := range p.Topology.Bindings {
		if !b.ToExchange {
			keys[b.Destination] = b.RoutingKey
		}
	}
	onward := func(queue string) []string {
		_, queues := r.broker.Leave(queue, core.Expired, &core.Message{RoutingKey: keys[queue]})
		return queues
	}
	aside := func(name string) bool { return hasWord(name, deadLetterWord) || hasWord(name, delayWord) }
	expiring := slices.ContainsFunc(p.Messages, func(m core.Message) bool { return m.Expiration != "" })
	var held []string
	for i := range p.Queues {
		q, name := &p.Queues[i], p.Topology.Queues[i].Name
		switch {
		case !q.HasDeadLetterExchange:
		case hasWord(name, delayWord):
			q.Holding = q.HasTTL || expiring
		case ownTTL[name] && q.TTL <= longestDelayTTL && !aside(q.DeadLetterExchange) && !aside(q.DeadLetterKey):
			next := onward(name)
			retried := slices.ContainsFunc(next, func(other string) bool { return !ownTTL[other] && slices.Contains(onward(other), name) })
			q.Holding = slices.ContainsFunc(next, func(other string) bool { return !aside(other) })
			if q.Holding && !retried && !lengthOfTime.MatchString(name) {
				unsure = append(unsure, int32(i))
				continue
			}
		}
		if q.Holding {
			held = append(held, name)
		}
	}
	if held != nil {
		p.Notes = append(p.Notes,
			fmt.Sprintf("Taken for delay queues, and given no consumers: %s. Use --holding to choose.", text.Some(held, text.Printable)))
	}
	return unsure
}

// refuseUnsure returns an error if traffic reaches a queue that may or may not have consumers.
func (p *Plan) refuseUnsure(unsure []int32) error {
	names := p.Names(slices.DeleteFunc(unsure, func(queue int32) bool { return !p.Queues[queue].Reached }))
	if names == nil {
		return nil
	}
	return fmt.Errorf("cannot tell whether an application consumes from %s, or messages only wait there for their TTL: "+
		`give --holding for each queue that has no consumers, or --holding "" if all have; or list services in a scenario file`,
		text.Some(names, strconv.Quote))
}

func queueNames(queues []core.Queue) []string {
	names := make([]string, len(queues))
	for i, q := range queues {
		names[i] = q.Name
	}
	return names
}
