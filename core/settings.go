package core

import (
	"maps"
	"math"
	"slices"
	"strings"
)

// A Version is a series of RabbitMQ releases that accept the same declarations.
// The zero value is the one that the broker follows.
type Version int

// The versions, in order.
const (
	RabbitMQ313 Version = iota - 1 // and earlier
	RabbitMQ42                     // from 4.0
	RabbitMQ43                     // and later
)

// Versions lists the versions, oldest first.
func Versions() []Version { return []Version{RabbitMQ313, RabbitMQ42, RabbitMQ43} }

func (v Version) String() string { return [...]string{"3.13", "4.2", "4.3"}[v-RabbitMQ313] }

// An Effect says what a Setting does to the flow of messages.
type Effect int

// The effects. A copy of a queue behaves like the original if it keeps all but the first.
const (
	Housekeeping Effect = iota // storage, placement, replication, or the removal of an unused queue
	Unmodelled                 // it can change the flow on RabbitMQ, and this broker ignores it
	Modelled                   // it changes the flow here as on RabbitMQ
)

// A Setting is a policy key, a queue argument, or both.
type Setting struct {
	Name   string // the policy key; the argument has "x-" before it
	Effect Effect
	// Argument lists the queue types that accept the argument; the others refuse the queue.
	// It is nil if there is no such argument.
	Argument []QueueType
	// Policy lists the queue types that take a policy with this key; the others skip
	// that policy whole. It is nil if there is no such key.
	Policy   []QueueType
	Operator bool // an operator policy may have the key

	argument, policy valueCheck // nil takes any value
	winner           precedence // between an argument and a policy
}

// Setting returns what v knows of a policy key, or of an argument without its "x-".
func (v Version) Setting(name string) (s Setting, known bool) {
	s, known = settings[v][name]
	return s, known
}

// ArgumentSetting is Setting for a queue argument as it is written. RabbitMQ accepts
// and ignores an argument that it does not know.
func (v Version) ArgumentSetting(argument string) (s Setting, known bool) {
	name, prefixed := strings.CutPrefix(argument, "x-")
	if s = settings[v][name]; !prefixed || s.Argument == nil {
		return Setting{}, false
	}
	return s, true
}

// Settings returns all that v knows, by name.
func (v Version) Settings() []Setting {
	return slices.SortedFunc(maps.Values(settings[v]), func(a, b Setting) int { return strings.Compare(a.Name, b.Name) })
}

var settings = map[Version]map[string]Setting{
	RabbitMQ313: settingsOf(RabbitMQ313), RabbitMQ42: settingsOf(RabbitMQ42), RabbitMQ43: settingsOf(RabbitMQ43),
}

func settingsOf(v Version) map[string]Setting {
	var (
		c, q, s = []QueueType{Classic}, []QueueType{Quorum}, []QueueType{Stream}
		cq, qs  = slices.Concat(c, q), slices.Concat(q, s)
		all     = slices.Concat(c, q, s)

		count, positive = integer(0, math.MaxInt64), integer(1, math.MaxInt64)
		overflow        = oneOf(string(DropHead), string(RejectPublish), string(RejectPublishDLX))
		strategy        = oneOf("at-most-once", "at-least-once")
		mode            = oneOf("default", "lazy")
		locators        = []string{"client-local", "balanced", "random", "least-leaders"}
		segment, filter = integer(0, 3_000_000_000), integer(16, 255)
		maxTTL          = MaxTTL.Milliseconds()
	)
	table := map[string]Setting{}
	// A later row replaces an earlier one of the same name.
	add := func(rows ...Setting) {
		for _, row := range rows {
			table[row.Name] = row
		}
	}
	add([]Setting{
		{"queue-type", Modelled, all, nil, false, oneOf(string(Classic), string(Quorum), string(Stream)), nil, nil},
		{"max-priority", Modelled, c, nil, false, integer(0, math.MaxUint8), nil, nil},
		{"single-active-consumer", Modelled, cq, nil, false, boolean, nil, nil},
		{"message-ttl", Modelled, cq, cq, true, integer(0, maxTTL), count, lower},
		{"max-length", Modelled, cq, cq, true, count, count, lower},
		{"max-length-bytes", Modelled, all, all, true, count, count, lower}, // on a stream, see Retention
		{"overflow", Modelled, cq, cq, true, overflow, overflow, policyOnQuorum},
		{"dead-letter-exchange", Modelled, cq, cq, false, anyText, anyText, argumentWins},
		{"dead-letter-routing-key", Modelled, cq, cq, false, anyText, anyText, argumentWins},
		{"delivery-limit", Modelled, q, q, true, nil, integer(math.MinInt64, math.MaxInt64), lower},
		{"alternate-exchange", Modelled, nil, all, false, nil, anyText, nil},

		{"dead-letter-strategy", Unmodelled, q, q, false, strategy, strategy, argumentWins},
		{"consumer-timeout", Unmodelled, all, all, false, nil, count, lower},
		{"max-age", Unmodelled, s, s, false, age, age, policyWins},
		{"stream-max-segment-size-bytes", Unmodelled, s, s, false, segment, segment, policyWins},

		{"expires", Housekeeping, cq, cq, true, integer(1, maxTTL), positive, lower},
		{"max-in-memory-length", Housekeeping, q, q, true, count, count, lower},
		{"max-in-memory-bytes", Housekeeping, q, q, true, count, count, lower},
		{"queue-mode", Housekeeping, c, c, false, mode, mode, argumentWins},
		{"queue-version", Housekeeping, c, all, true, integer(1, 2), integer(1, 2), argumentWins},
		{"queue-leader-locator", Housekeeping, all, all, false, oneOf(append(locators, "min-masters")...), oneOf(locators...), policyWins},
		{"queue-master-locator", Housekeeping, c, c, false, nil, oneOf(append(locators, "min-masters")...), policyWins},
		{"quorum-initial-group-size", Housekeeping, q, nil, false, positive, nil, nil},
		{"target-group-size", Housekeeping, nil, q, true, nil, positive, nil},
		{"initial-cluster-size", Housekeeping, s, s, false, positive, count, policyWins},
		{"stream-filter-size-bytes", Housekeeping, all, all, false, nil, filter, policyWins},

		// The federation and sharding plugins add these.
		{"federation-upstream", Unmodelled, nil, all, false, nil, anyText, nil},
		{"federation-upstream-set", Unmodelled, nil, all, false, nil, anyText, nil},
		{"shards-per-node", Unmodelled, nil, all, false, nil, nil, nil},
		{"routing-key", Unmodelled, nil, all, false, nil, anyText, nil},
	}...)
	switch v {
	case RabbitMQ313:
		promotion := oneOf("always", "when-synced")
		add([]Setting{
			{"delivery-limit", Modelled, q, q, true, nil, count, lower},
			{"queue-leader-locator", Housekeeping, qs, qs, false, oneOf(locators...), oneOf(locators...), policyWins},
			{"queue-master-locator", Housekeeping, c, c, false, nil, oneOf("client-local", "min-masters", "random"), policyWins},
			{"ha-mode", Housekeeping, nil, c, true, nil, oneOf("all", "exactly", "nodes"), nil},
			{"ha-params", Housekeeping, nil, c, true, nil, nil, nil},
			{"ha-sync-mode", Housekeeping, nil, c, true, nil, oneOf("automatic", "manual"), nil},
			{"ha-sync-batch-size", Housekeeping, nil, all, false, nil, positive, nil},
			{"ha-promote-on-shutdown", Housekeeping, nil, c, false, nil, promotion, nil},
			{"ha-promote-on-failure", Housekeeping, nil, c, false, nil, promotion, nil},
		}...)
	case RabbitMQ43:
		add([]Setting{
			{"consumer-timeout", Unmodelled, q, all, false, nil, count, lower},
			{"consumer-disconnected-timeout", Unmodelled, q, all, false, nil, nil, lower},
			{"delayed-retry-type", Unmodelled, q, all, false, nil, nil, argumentWins},
			{"delayed-retry-min", Unmodelled, q, all, false, nil, nil, argumentWins},
			{"delayed-retry-max", Unmodelled, q, all, false, nil, nil, argumentWins},
			{"queue-version", Housekeeping, c, all, true, integer(2, 2), integer(1, 2), argumentWins},
			{"queue-master-locator", Housekeeping, []QueueType{}, nil, false, nil, nil, nil},
			{"stream-filter-size-bytes", Housekeeping, s, all, false, nil, filter, policyWins},
		}...)
	}
	return table
}

// A precedence returns the value in effect on a queue that has both an argument and a policy key.
type precedence func(t QueueType, argument, policy any) any

func argumentWins(_ QueueType, argument, _ any) any { return argument }
func policyWins(_ QueueType, _, policy any) any     { return policy }

func policyOnQuorum(t QueueType, argument, policy any) any {
	if t == Quorum {
		return policy
	}
	return argument
}

// lower takes the stricter limit, where a negative one is none. On a stream the policy wins.
func lower(t QueueType, argument, policy any) any {
	own, isLimit := asInteger(argument)
	if other, _ := asInteger(policy); t == Stream || !isLimit || own < 0 || other >= 0 && other < own {
		return policy
	}
	return argument
}
