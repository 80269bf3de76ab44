package plan

import (
	"slices"
	"strings"

	"github.com/mqbench/mqbench/core"
)

// A TopicLoad is the work that a plan gives to topic matchers.
type TopicLoad struct {
	Exchanges int // topic exchanges with bindings, numbered from 0
	Bindings  []TopicBinding
	// Lookups is one period of the matches that the stream causes. Each key is a
	// copy of its own, as it would be coming off the wire.
	Lookups []Lookup
	Keys    int // distinct, among Lookups

	churn     *Churn
	exchanges map[string]uint32
	dests     map[destination]uint32
}

// A TopicBinding is a binding as a matcher sees it.
type TopicBinding struct {
	Exchange, Dest uint32
	Pattern        string
}

// A Lookup is one match on one exchange.
type Lookup struct {
	Exchange uint32
	Key      string
}

type destination struct {
	name     string
	exchange bool
}

// TopicLoad works out what the plan's topic exchanges are asked to do.
func (p *Plan) TopicLoad() (*TopicLoad, error) {
	load := &TopicLoad{exchanges: map[string]uint32{}, dests: map[destination]uint32{}}
	types := p.exchangeTypes()
	bindings := slices.DeleteFunc(slices.Clone(p.Topology.Bindings), func(b core.Binding) bool { return types[b.Source] != core.Topic })
	for _, b := range bindings {
		load.Bindings = append(load.Bindings, load.numbered(b))
	}
	load.Exchanges, load.churn = len(load.exchanges), p.churnOf(bindings)
	visited, err := p.topicsVisited(load.exchanges)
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
	load.Lookups = make([]Lookup, 0, len(stream))
	for _, message := range stream {
		for _, exchange := range visited(message) {
			start := copies.Len()
			copies.WriteString(p.Messages[message].RoutingKey)
			load.Lookups = append(load.Lookups, Lookup{exchange, copies.String()[start:]})
		}
	}
	return load, nil
}

// topicsVisited returns a function that lists the numbered exchanges on a message's route.
func (p *Plan) topicsVisited(numbers map[string]uint32) (func(message uint32) []uint32, error) {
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

// Agrees reports whether a matcher's answer to a lookup is the naive matcher's.
func (l *TopicLoad) Agrees(lookup Lookup, answer []uint32) bool {
	return agrees(l.Bindings, lookup, answer)
}

// ChurnStep is Churn.Step over the topic bindings.
func (l *TopicLoad) ChurnStep(n uint64) (binding TopicBinding, bind bool) {
	b, bind := l.churn.Step(n)
	return l.numbered(b), bind
}

func (l *TopicLoad) numbered(b core.Binding) TopicBinding {
	return TopicBinding{numberOf(l.exchanges, b.Source), numberOf(l.dests, destination{b.Destination, b.ToExchange}), b.RoutingKey}
}

func numberOf[K comparable](numbers map[K]uint32, key K) uint32 {
	number, found := numbers[key]
	if !found {
		number = uint32(len(numbers))
		numbers[key] = number
	}
	return number
}
