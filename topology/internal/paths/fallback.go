package paths

import (
	"regexp"

	"github.com/mqbench/mqbench/core/definitions"
)

var deadLetterName = regexp.MustCompile(`(?i)dead|dlx|dlq|expired|poison|parking`)

// FallbackExchanges returns the exchanges that seem to exist only to take unroutable
// messages or dead letters. A retry loop dead-letters back into the exchange
// that publishers use, so the target of a queue with a TTL counts only if its
// name says so, and no exchange counts that feeds a queue whose consumers reject.
func FallbackExchanges(m *definitions.Model) map[string]bool {
	found, rejecting := map[string]bool{}, map[string]bool{}
	for _, q := range m.Topology.Queues {
		limits, _ := q.Limits() // a model's queues are valid
		if !limits.HasDeadLetterExchange {
			continue
		}
		rejecting[q.Name] = !limits.HasTTL
		if !limits.HasTTL || deadLetterName.MatchString(limits.DeadLetterExchange) {
			found[limits.DeadLetterExchange] = true
		}
	}
	for _, x := range m.Topology.Exchanges {
		if name, ok := x.Alternate(); ok {
			found[name] = true
		}
	}
	for _, b := range m.Topology.Bindings {
		if !b.ToExchange && rejecting[b.Destination] && !deadLetterName.MatchString(b.Source) {
			delete(found, b.Source)
		}
	}
	return found
}
