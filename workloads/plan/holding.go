package plan

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/text"
)

// longestDelayTTL is the longest TTL that reads as a delay and not as a safety net.
const longestDelayTTL = 5 * time.Minute

var (
	// nameWord finds the words of names such as jobs.retry-5s, jobsRetry and JOBS_RETRY.
	nameWord      = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
	delayWord     = regexp.MustCompile(`(?i)^(retry|retries|retrying|delay(s|ed)?|wait(ing)?|hold(ing)?|backoff|defer(red)?|later|redeliver(y|ed)?)(q|queue|exchange)?$`)
	graveyardWord = regexp.MustCompile(`(?i)^(dead(letters?|lettered)?|dlq|dlx|errors?|fail(ed|ures?)?|park(ed|ing|inglot)?|poison|expired)(q|queue|exchange)?$`)
)

func hasWord(name string, word *regexp.Regexp) bool {
	return slices.ContainsFunc(nameWord.FindAllString(name, -1), word.MatchString)
}

// markNamed makes holding queues of the given ones. An empty name stands for none.
func (r *router) markNamed(names []string) error {
	for _, name := range names {
		if i, found := r.queues[name]; found {
			r.plan.Queues[i].Holding = true
		} else if name != "" {
			return fmt.Errorf("--holding: the topology has no queue %q%s", name, text.Suggestion(name, queueNames(r.plan.Topology.Queues)))
		}
	}
	return nil
}

// markDelayQueues guesses which queues no application reads. A definitions file
// does not say: a delay queue, and a work queue whose stale messages go to a
// graveyard, both have a TTL and a dead-letter exchange. declared are the queues
// before policies, as a TTL that a policy spreads over many queues is a safety net.
func (r *router) markDelayQueues(declared []core.Queue) {
	p := r.plan
	ownTTL := map[string]bool{}
	for _, q := range declared {
		_, ownTTL[q.Name] = q.Arguments["x-message-ttl"]
	}
	expiring := slices.ContainsFunc(p.Messages, func(m core.Message) bool { return m.Expiration != "" })
	var held []string
	for i := range p.Queues {
		queue, name := &p.Queues[i], p.Topology.Queues[i].Name
		switch {
		case !queue.HasDeadLetterExchange:
		case hasWord(name, delayWord):
			queue.Holding = queue.HasTTL || expiring
		case ownTTL[name] && queue.TTL <= longestDelayTTL:
			leadsAside := func(target string) bool { return hasWord(target, graveyardWord) || hasWord(target, delayWord) }
			queue.Holding = !leadsAside(queue.DeadLetterExchange) && !leadsAside(queue.DeadLetterKey)
		}
		if queue.Holding {
			held = append(held, name)
		}
	}
	if held != nil {
		p.Notes = append(p.Notes, fmt.Sprintf("Taken for delay queues, and given no consumers: %s. Use --holding to choose.", text.Some(held, text.Printable)))
	}
}

func queueNames(queues []core.Queue) []string {
	names := make([]string, len(queues))
	for i, q := range queues {
		names[i] = q.Name
	}
	return names
}
