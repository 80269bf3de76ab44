package definitions

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/mqbench/mqbench/core"
)

const queueTypeArgument = "x-queue-type"

// modelledQueueArguments are those that the broker acts on. One that needs another comes after it.
var modelledQueueArguments = []string{
	"x-dead-letter-exchange", "x-dead-letter-routing-key", "x-message-ttl",
	"x-max-length", "x-max-length-bytes", "x-overflow", queueTypeArgument,
}

// The names of settings are those of policies; as a queue's argument each has "x-" before it.
var (
	numericSettings = []string{
		"message-ttl", "expires", "max-length", "max-length-bytes", "max-priority", "delivery-limit",
		"consumer-timeout", "queue-version", "quorum-initial-group-size", "initial-cluster-size",
		"max-in-memory-length", "max-in-memory-bytes", "stream-max-segment-size-bytes", "stream-filter-size-bytes",
	}
	// These and the numeric ones are RabbitMQ's own, and have no say in which queues get a message.
	otherSettings = []string{
		"single-active-consumer", "queue-mode", "queue-master-locator", "queue-leader-locator", "max-age",
		"dead-letter-strategy", "quorum-target-group-size", "target-group-size", "internal-purpose",
		"ha-mode", "ha-params", "ha-sync-mode", "ha-sync-batch-size", "ha-promote-on-shutdown", "ha-promote-on-failure", "ha-policy",
	}
)

// withNumbers returns table with its numeric settings as integers, where they
// are whole numbers written as strings or doubles. Other values keep their
// types, since 1, 1.0 and "1" differ in a table.
func withNumbers(table core.Table, prefix string) core.Table {
	result, shared := table, true
	for key, value := range table {
		number, isDouble := value.(float64)
		if digits, isString := value.(string); isString {
			var err error
			number, err = strconv.ParseFloat(strings.TrimSpace(digits), 64)
			isDouble = err == nil
		}
		setting, hasPrefix := strings.CutPrefix(key, prefix)
		if !isDouble || !hasPrefix || number != math.Trunc(number) || math.Abs(number) > 1<<53 || !slices.Contains(numericSettings, setting) {
			continue
		}
		if shared {
			result, shared = maps.Clone(table), false
		}
		result[key] = int64(number)
	}
	return result
}

// A nameSet collects the names for one note.
type nameSet map[string]bool

func (s nameSet) String() string { return quoteSome(slices.Sorted(maps.Keys(s))) }

// unmodelledSettings returns the queue arguments and policy keys that the broker
// ignores: RabbitMQ's own, and those of plugins or of no known meaning.
func unmodelledSettings(t core.Topology) (own, foreign nameSet) {
	own, foreign = nameSet{}, nameSet{}
	sort := func(key, argument string) {
		switch setting, hasPrefix := strings.CutPrefix(argument, "x-"); {
		case slices.Contains(modelledQueueArguments, argument):
		case hasPrefix && (slices.Contains(numericSettings, setting) || slices.Contains(otherSettings, setting)):
			own[key] = true
		default:
			foreign[key] = true
		}
	}
	for _, q := range t.Queues {
		for key := range q.Arguments {
			sort(key, key)
		}
		if kind := q.Arguments[queueTypeArgument]; kind == "quorum" || kind == "stream" {
			own[fmt.Sprint(queueTypeArgument, "=", kind)] = true
		}
	}
	for _, p := range t.Policies {
		for key := range p.Definition {
			if key != "alternate-exchange" {
				sort(key, "x-"+key)
			}
		}
	}
	return own, foreign
}

func (b *builder) writeNotes(declared core.Topology) {
	byType := map[core.ExchangeType]nameSet{}
	for name, kind := range b.unmodelled {
		if byType[kind] == nil {
			byType[kind] = nameSet{}
		}
		byType[kind][name] = true
	}
	for _, kind := range slices.Sorted(maps.Keys(byType)) {
		note := fmt.Sprintf("exchange type %q is not modelled, so nothing is routed through %v", kind, byType[kind])
		if kind == Omitted {
			note = fmt.Sprintf("rabbitmqctl leaves internal exchanges out of its export, so nothing is routed through %v; %s", byType[kind], exportAdvice)
		}
		b.Caveats = append(b.Caveats, note)
	}
	own, foreign := unmodelledSettings(declared)
	if len(foreign) > 0 {
		b.Caveats = append(b.Caveats, fmt.Sprintf("queue arguments and policy keys that are not modelled: %v", foreign))
	}
	b.Notes = b.RoutingNotes()
	if len(own) > 0 {
		b.Notes = append(b.Notes, fmt.Sprintf("queue settings that the embedded broker ignores: %v", own))
	}
}

// RoutingNotes returns the Notes that bear on which queues get a message: the
// Caveats, and one each for Dangling and Faults.
func (m *Model) RoutingNotes() []string {
	notes := slices.Clone(m.Caveats)
	if count := len(m.Dangling); count > 0 {
		notes = append(notes, fmt.Sprintf("left out %s, as one end is not declared%s", Describe(m.Dangling[0]), andMore(count-1)))
	}
	if count := len(m.Faults); count > 0 {
		notes = append(notes, "invalid, so left out: "+m.Faults[0].Problem+andMore(count-1))
	}
	return notes
}

func andMore(count int) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf("; mqbench check lists %d more", count)
}
