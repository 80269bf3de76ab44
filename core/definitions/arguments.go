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
