package definitions

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/text"
)

const (
	queueTypeArgument = "x-queue-type"
	alternateArgument = "alternate-exchange"
)

// deduplicationKeys are what a community plugin adds, as arguments and as policy keys.
var deduplicationKeys = []string{"x-message-deduplication", "x-cache-size", "x-cache-ttl", "x-cache-persistence"}

// repair edits table, of which it takes a copy first, until refusal finds nothing in it. A whole
// number that is written as a string or a double becomes an integer; anything else goes.
func repair(table *core.Table, refusal func() (key string, err error), report func(key string, err error)) {
	var reported []string
	for key, err := refusal(); err != nil; key, err = refusal() {
		if reported == nil {
			*table = maps.Clone(*table)
		}
		if !slices.Contains(reported, key) {
			reported = append(reported, key)
			report(key, err)
		}
		if n, ok := wholeNumber((*table)[key]); ok {
			(*table)[key] = n
		} else {
			delete(*table, key)
		}
	}
}

func wholeNumber(value any) (int64, bool) {
	number, ok := value.(float64)
	if digits, isString := value.(string); isString {
		var err error
		number, err = strconv.ParseFloat(strings.TrimSpace(digits), 64)
		ok = err == nil
	}
	return int64(number), ok && number == math.Trunc(number) && math.Abs(number) <= 1<<53
}

// checkQueueArguments reports the arguments that RabbitMQ accepts and then ignores.
func (b *builder) checkQueueArguments(q core.Queue) {
	for _, key := range slices.Sorted(maps.Keys(q.Arguments)) {
		value := q.Arguments[key]
		_, known := b.Topology.Version.ArgumentSetting(key)
		_, isString := value.(string)
		switch {
		case known && isString && key == "x-delivery-limit":
			b.fault(Ignored, "remove the quotes", "queue %q has %s as a string, which RabbitMQ ignores", q.Name, key)
		case known, key == "x-internal-purpose", key == "x-quorum-target-group-size":
		case key == alternateArgument:
			b.fault(Doubtful, "give it to an exchange", "queue %q has %q, which only an exchange reads", q.Name, key)
		case strings.HasPrefix(key, "x-ha-"): // mirroring as it was asked for before 3.0
		default:
			b.unknownQueueArgument(q.Name, key)
		}
	}
}

func (b *builder) unknownQueueArgument(queue, key string) {
	meant, seen := b.meant[key]
	if !seen {
		meant = nearestArgument(b.Topology.Version, key)
		b.meant[key] = meant
	}
	setting, found := b.Topology.Version.ArgumentSetting(meant)
	switch _, hasBoth := b.queues[queue].Arguments[meant]; {
	case !found:
		b.foreign[key] = true
	case setting.Effect == core.Housekeeping || hasBoth:
		b.fault(Doubtful, fmt.Sprintf("write %q", meant), "queue %q has the argument %q, which RabbitMQ ignores", queue, key)
	default:
		b.fault(Ignored, fmt.Sprintf("write %q", meant), "queue %q has the argument %q, which RabbitMQ ignores", queue, key)
	}
}

// nearestArgument returns the queue argument that key is probably meant as, or "".
func nearestArgument(v core.Version, key string) string {
	if _, later := core.RabbitMQ43.ArgumentSetting(key); later {
		return ""
	}
	var names []string
	for _, setting := range v.Settings() {
		if setting.Argument != nil {
			names = append(names, setting.Name)
		}
	}
	if name, found := text.Nearest(bareName(key), names); found {
		return "x-" + name
	}
	return ""
}

func bareName(key string) string {
	return strings.TrimPrefix(strings.ReplaceAll(strings.ToLower(key), "_", "-"), "x-")
}

// checkExchangeArguments reports the arguments that an exchange of a modelled type ignores.
func (b *builder) checkExchangeArguments(x core.Exchange) {
	reads := []string{alternateArgument}
	if x.Routing() == core.ConsistentHash {
		reads = append(reads, "hash-header", "hash-property")
	}
	for _, key := range slices.Sorted(maps.Keys(x.Arguments)) {
		meant, near := text.Nearest(bareName(key), reads)
		setting, _ := b.Topology.Version.ArgumentSetting(key)
		switch {
		case near && x.Arguments[meant] == nil:
			b.fault(Ignored, fmt.Sprintf("write %q", meant), "exchange %q has the argument %q, which RabbitMQ ignores", x.Name, key)
		case setting.Effect == core.Modelled:
			b.fault(Doubtful, "give it to the queues", "exchange %q has %q, which only a queue reads", x.Name, key)
		}
	}
}

// policyKeyFix says what to do about a policy key that v refuses.
func policyKeyFix(v core.Version, key string) string {
	var keys []string
	for _, setting := range v.Settings() {
		if setting.Policy != nil {
			keys = append(keys, setting.Name)
		}
	}
	_, isArgument := v.ArgumentSetting("x-" + bareName(key))
	switch older, _ := core.RabbitMQ313.Setting(key); {
	case slices.Contains(keys, key):
		return "correct the policy"
	case older.Policy != nil:
		return "remove the key, which only earlier versions take; to check for 3.x, give --rabbitmq 3.13"
	case slices.Contains(keys, bareName(key)):
		return fmt.Sprintf("write %q", bareName(key))
	case isArgument:
		return fmt.Sprintf("give the queues the argument %q instead", "x-"+bareName(key))
	}
	return "remove the key" + text.Suggestion(key, keys)
}
