package traffic

import (
	"slices"
	"strings"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/topology/internal/paths"
	"github.com/mqbench/mqbench/topology/internal/pattern"
)

// Fanouts are the sets of queues that one message to an exchange can reach together.
type Fanouts struct {
	// Lines has a message for each set, and the set in Queues.
	Lines []Line
	// Complete is false if there may be further sets.
	Complete bool
}

// The search for keys that fit several patterns stops at these, for one exchange and for all.
const (
	maxPatterns      = 1_000
	maxIntersections = 1_000_000
)

// FindFanouts returns the Fanouts of each of the exchanges. One that leads to
// an exchange that does not route by key alone has none. broker has m's topology.
func FindFanouts(m *definitions.Model, broker *core.Broker, exchanges []string) map[string]Fanouts {
	from := map[string][]core.Binding{}
	for _, b := range m.Topology.Bindings {
		from[b.Source] = append(from[b.Source], b)
	}
	found, budget := map[string]Fanouts{}, maxIntersections
	for _, exchange := range exchanges {
		patterns, byKey := patternsBehind(m, from, exchange)
		if !byKey {
			continue
		}
		var fanouts Fanouts
		patterns, fanouts.Complete = withIntersections(patterns, &budget)
		seen := map[string]bool{"": true}
		for _, p := range patterns {
			// How many words stand for a # decides which other patterns match.
			for _, words := range []int{1, 0, 2, 3} {
				message := core.Message{Exchange: exchange, RoutingKey: p.Fill(func() string { return "any" }, func() int { return words })}
				queues, err := broker.Route(&message, nil)
				slices.Sort(queues)
				if set := strings.Join(queues, "\x00"); err == nil && !seen[set] {
					seen[set] = true
					fanouts.Lines = append(fanouts.Lines, Line{Message: message, Weight: 1, Queues: queues})
				}
				if !p.HasWildcard() {
					break
				}
			}
		}
		found[exchange] = fanouts
	}
	return found
}

// patternsBehind returns the keys of the bindings that a message to exchange may meet, and then the pattern of all keys.
func patternsBehind(m *definitions.Model, from map[string][]core.Binding, exchange string) (patterns []pattern.Pattern, byKey bool) {
	visited := map[string]bool{}
	for next := []string{exchange}; len(next) > 0; next = next[1:] {
		x, declared := m.Exchange(next[0])
		if !declared || visited[x.Name] {
			continue
		}
		visited[x.Name] = true
		if _, standIn := m.UnmodelledType(x.Name); standIn || x.Type != core.Direct && x.Type != core.Topic && x.Type != core.Fanout {
			return nil, false
		}
		if alternate, has := x.Alternate(); has {
			next = append(next, alternate)
		}
		for _, b := range from[x.Name] {
			if keys, _ := paths.Keys(x, b.RoutingKey); !keys.IsAny() {
				patterns = append(patterns, keys)
			}
			if b.ToExchange {
				next = append(next, b.Destination)
			}
		}
	}
	return append(patterns, pattern.Any), true
}

// withIntersections returns the distinct patterns, and one for each group of them that a key can match together.
func withIntersections(patterns []pattern.Pattern, budget *int) (_ []pattern.Pattern, complete bool) {
	var literal, wild []pattern.Pattern
	seen := map[string]bool{}
	add := func(p pattern.Pattern) {
		switch key := p.String(); {
		case seen[key]:
		case p.HasWildcard():
			seen[key], wild = true, append(wild, p)
		default:
			seen[key], literal = true, append(literal, p)
		}
	}
	for _, p := range patterns {
		add(p)
	}
	bound := len(wild)
	for i := 0; i < len(wild); i++ { //nolint:intrange // wild grows meanwhile
		if len(wild) > maxPatterns || *budget < 0 {
			return slices.Concat(literal, wild[:bound]), false
		}
		for _, other := range wild[:min(i, bound)] {
			*budget--
			if both, overlap := pattern.Intersect(wild[i], other); overlap {
				add(both)
			}
		}
	}
	return slices.Concat(literal, wild), true
}
