package inspect

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/topology/internal/pattern"
)

// bindings reports those that cannot match what they seem to ask for.
func (c *checker) bindings() {
	c.ignoredKeys()
	for _, b := range c.model.Topology.Bindings {
		hasWildcard := strings.ContainsAny(b.RoutingKey, "*#")
		if !hasWildcard && len(b.Arguments) == 0 {
			continue
		}
		switch source, _ := c.model.Exchange(b.Source); {
		case source.Routing() == core.Headers:
			c.headersBinding(b)
		case b.Arguments["x-match"] != nil && len(b.Arguments) > 1:
			c.warn(IgnoredCondition, fmt.Sprintf("make %q a headers exchange, or remove the arguments", b.Source),
				"%s: a %s exchange does not compare headers", definitions.Describe(b), source.Routing())
		case source.Routing() == core.Direct && hasWildcard:
			c.reportBinding(LiteralWildcard, b, ": a direct exchange takes * and # literally",
				fmt.Sprintf("make %q a topic exchange, or bind each key in full", b.Source))
		case source.Routing() == core.Topic && hasWildcard:
			if word, found := gluedWildcard(pattern.Topic(b.RoutingKey)); found {
				c.reportBinding(LiteralWildcard, b, fmt.Sprintf(": %q is a literal word", word),
					"put * or # alone between dots, as in order.* or order.#")
			}
		}
	}
}

func (c *checker) headersBinding(b core.Binding) {
	names, all, _ := b.HeaderConditions() // a model's bindings are valid
	impossible := 0
	var cause, fix string
	for _, name := range names {
		value := b.Arguments[name]
		if _, isArray := value.([]any); name == "CC" && !isArray && value != nil {
			impossible, cause, fix = impossible+1, `the broker refuses a "CC" header that is not an array`, "match on another header"
		} else if name == "BCC" {
			impossible, cause, fix = impossible+1, `the "BCC" header is removed before routing`, "match on another header"
		}
	}
	switch {
	case !all && len(names) == 0 && len(b.Arguments) > 1:
		cause, fix = `"any" skips headers that start with "x-"`, `set "x-match" to "any-with-x"`
	case !all && len(names) == 0:
		cause, fix = "there is no header to compare", `add a header, or set "x-match" to "all" to take every message`
	case impossible == 0 || !all && impossible < len(names):
		c.skippedHeaders(b, names, all)
		return
	}
	c.reportBinding(ImpossibleHeaders, b, " can never match: "+cause, fix)
}

// skippedHeaders reports the arguments of b that are not among the names that it compares.
func (c *checker) skippedHeaders(b core.Binding, compared []string, all bool) {
	var skipped []string
	for name := range b.Arguments {
		if strings.HasPrefix(name, "x-") && name != "x-match" && name != "x-bound-from" && !slices.Contains(compared, name) {
			skipped = append(skipped, name) // federation adds x-bound-from
		}
	}
	if len(skipped) == 0 {
		return
	}
	slices.Sort(skipped)
	mode, outcome := "any", ""
	if all {
		mode = "all"
	}
	if len(compared) == 0 {
		outcome = ", so it matches every message"
	}
	c.reportBinding(IgnoredCondition, b,
		fmt.Sprintf(`: %q skips headers that start with "x-", such as %q%s`, mode, skipped[0], outcome),
		fmt.Sprintf(`set "x-match" to "%s-with-x", or rename the header`, mode))
}

// ignoredKeys warns where destinations have different keys, and the keys do not matter.
func (c *checker) ignoredKeys() {
	keys := map[string]map[string]int{} // by exchange: how many destinations have each key
	destinations := map[string]int{}
	seen := map[bindingID]bool{}
	isNew := func(id bindingID) bool {
		defer func() { seen[id] = true }()
		return !seen[id]
	}
	weights := map[bindingID]string{}
	for _, b := range c.model.Topology.Bindings {
		ends := bindingID{source: b.Source, destination: b.Destination, toExchange: b.ToExchange}
		switch source, _ := c.model.Exchange(b.Source); {
		case source.Routing() == core.ConsistentHash:
			if first, repeated := weights[ends]; !repeated {
				weights[ends] = b.RoutingKey
			} else if first != b.RoutingKey {
				c.warn(IgnoredCondition, "keep one binding, with the whole weight",
					"%s adds nothing, or replaces the weight %s: a destination keeps the first that is bound", definitions.Describe(b),
					first)
			}
		case source.Routing() != core.Fanout && (source.Routing() != core.Headers || len(b.Arguments) > 0):
		case b.RoutingKey != "" && b.RoutingKey != "#" && b.RoutingKey != b.Destination: // clients fill these in by themselves
			if keys[b.Source] == nil {
				keys[b.Source] = map[string]int{}
			}
			if isNew(ends) {
				destinations[b.Source]++
			}
			if ends.key = b.RoutingKey; isNew(ends) {
				keys[b.Source][b.RoutingKey]++
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		if x, _ := c.model.Exchange(name); slices.Min(slices.Collect(maps.Values(keys[name]))) < destinations[name] {
			c.warn(IgnoredCondition, "make it a direct or topic exchange, or remove the keys",
				"%s exchange %q ignores the keys of its bindings (%s), so each of them takes every message",
				x.Routing(), name, text.Some(slices.Sorted(maps.Keys(keys[name])), strconv.Quote))
		}
	}
}
