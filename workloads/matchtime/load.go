package matchtime

import (
	"slices"
	"strings"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/plan"
)

// A topicLoad is the work that a plan gives to topic matchers.
type topicLoad struct {
	Exchanges int // topic exchanges with bindings, numbered from 0
	Bindings  []topicBinding
	// Lookups is one period of the matches that the stream causes. Each key is a
	// copy of its own, as it would be coming off the wire.
	Lookups []topicLookup
	Keys    int // distinct, among Lookups

	churn     *plan.Churn
	exchanges map[string]uint32
	dests     map[[2]string]uint32
}

// A topicBinding is a binding as its exchange's matcher sees it.
type topicBinding struct {
	exchange uint32
	plan.TopicBinding
}

// A topicLookup is one match on one exchange.
type topicLookup struct {
	Exchange uint32
	Key      string
}

// newTopicLoad works out what the plan's topic exchanges are asked to do.
func newTopicLoad(p *plan.Plan) (*topicLoad, error) {
	load := &topicLoad{exchanges: map[string]uint32{}, dests: map[[2]string]uint32{}}
	types := p.ExchangeTypes()
	bindings := slices.DeleteFunc(slices.Clone(p.Topology.Bindings), func(b core.Binding) bool { return types[b.Source] != core.Topic })
	for _, b := range bindings {
		load.Bindings = append(load.Bindings, load.numbered(b))
	}
	load.Exchanges, load.churn = len(load.exchanges), p.ChurnOf(bindings)
	visited, err := topicsVisited(p, load.exchanges)
	if err != nil {
		return nil, err
	}
	stream := p.Flows[0].Stream
	size, counted := 0, make([]bool, len(p.Messages))
	for _, message := range stream {
		if exchanges := visited(message); len(exchanges) > 0 {
			size += len(exchanges) * len(p.Messages[message].RoutingKey)
			if !counted[message] {
				counted[message] = true
				load.Keys++
			}
		}
	}
	var copies strings.Builder
	copies.Grow(size)
	load.Lookups = make([]topicLookup, 0, len(stream))
	for _, message := range stream {
		for _, exchange := range visited(message) {
			start := copies.Len()
			copies.WriteString(p.Messages[message].RoutingKey)
			load.Lookups = append(load.Lookups, topicLookup{exchange, copies.String()[start:]})
		}
	}
	return load, nil
}

// topicsVisited returns a function that lists the numbered exchanges on a message's route.
func topicsVisited(p *plan.Plan, numbers map[string]uint32) (func(message uint32) []uint32, error) {
	chained := slices.ContainsFunc(p.Topology.Bindings, func(b core.Binding) bool { return b.ToExchange }) ||
		slices.ContainsFunc(p.Topology.Exchanges, func(x core.Exchange) bool { _, has := x.Alternate(); return has })
	if !chained {
		var one [1]uint32
		return func(message uint32) []uint32 {
			number, found := numbers[p.Messages[message].Exchange]
			if !found {
				return nil
			}
			one[0] = number
			return one[:]
		}, nil
	}
	broker := core.New(core.Options{})
	defer broker.Close()
	if err := broker.Declare(p.Topology); err != nil {
		return nil, err
	}
	visited := make([][]uint32, len(p.Messages))
	for i := range p.Messages {
		trace, err := broker.Trace(&p.Messages[i])
		if err != nil {
			return nil, err
		}
		for _, hop := range trace.Hops {
			if number, found := numbers[hop.Exchange.Name]; found {
				visited[i] = append(visited[i], number)
			}
		}
	}
	return func(message uint32) []uint32 { return visited[message] }, nil
}

// agrees reports whether a matcher's answer to a lookup is the naive matcher's.
func (l *topicLoad) agrees(asked topicLookup, answer []uint32) bool {
	var bindings []plan.TopicBinding
	for _, b := range l.Bindings {
		if b.exchange == asked.Exchange {
			bindings = append(bindings, b.TopicBinding)
		}
	}
	return plan.Agrees(bindings, asked.Key, answer)
}

// churnStep is Churn.Step over the topic bindings.
func (l *topicLoad) churnStep(n uint64) (binding topicBinding, bind bool) {
	b, bind := l.churn.Step(n)
	return l.numbered(b), bind
}

func (l *topicLoad) numbered(b core.Binding) topicBinding {
	dest := numberOf(l.dests, [2]string{b.DestinationKind(), b.Destination})
	return topicBinding{numberOf(l.exchanges, b.Source), plan.TopicBinding{Pattern: b.RoutingKey, Dest: dest}}
}

func numberOf[K comparable](numbers map[K]uint32, key K) uint32 {
	number, found := numbers[key]
	if !found {
		number = uint32(len(numbers))
		numbers[key] = number
	}
	return number
}
