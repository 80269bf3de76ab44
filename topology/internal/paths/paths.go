// Package paths works out what a message must look like to follow given
// bindings. It proposes messages; only the broker decides where one goes.
package paths

import (
	"iter"
	"maps"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/topology/internal/pattern"
)

// A Path describes the messages that follow a chain of bindings.
type Path struct {
	Exchange    string // where the chain starts
	Keys        pattern.Pattern
	Keyed       bool // some exchange on it reads the routing key
	Headers     core.Table
	ByAlternate bool // it passes to an alternate exchange, so the message must also miss bindings
	// HashedAt is a consistent-hash exchange on it, so that only some of these messages follow it.
	HashedAt string
}

// A search gives up after stepsPerSearch edges. All searches together get
// stepsEarned more for each one begun, which keeps their cost linear.
const (
	stepsPerSearch = 2_000
	stepsEarned    = 32
	stepsAtFirst   = 500_000
	// unindexed is the number of edges that are simply tried in turn.
	unindexed = 16
)

// An exchangeEdge is a binding, or the step from an exchange to its alternate.
type exchangeEdge struct {
	*core.Binding
	alternate bool
}

type edgeList struct {
	list  []exchangeEdge
	index pattern.Index // built on first use
}

// A Finder searches one model. It is not safe for concurrent use.
type Finder struct {
	model    *definitions.Model
	from, to map[string]*edgeList // by exchange
	credit   int

	steps   int             // left to the current search
	onChain map[string]bool // exchanges on the chain being tried
}

// NewFinder returns a Finder for m.
func NewFinder(m *definitions.Model) *Finder {
	f := &Finder{model: m, from: map[string]*edgeList{}, to: map[string]*edgeList{}, credit: stepsAtFirst, onChain: map[string]bool{}}
	for i := range m.Topology.Bindings {
		f.add(exchangeEdge{Binding: &m.Topology.Bindings[i]})
	}
	for _, x := range m.Topology.Exchanges {
		name, _ := x.Alternate()
		if _, declared := m.Exchange(name); declared && name != "" {
			f.add(exchangeEdge{&core.Binding{Source: x.Name, Destination: name, ToExchange: true}, true})
		}
	}
	return f
}

func (f *Finder) add(e exchangeEdge) {
	insert := func(by map[string]*edgeList, name string) {
		if by[name] == nil {
			by[name] = &edgeList{}
		}
		by[name].list = append(by[name].list, e)
	}
	if insert(f.from, e.Source); e.ToExchange {
		insert(f.to, e.Destination)
	}
}

// Through returns a path from an exchange that isEntry accepts, through b, to a queue.
func (f *Finder) Through(b core.Binding, isEntry func(core.Exchange) bool) (path Path, found bool) {
	defer f.begin()()
	if path, found = f.follow(Path{Keys: pattern.Any}, exchangeEdge{Binding: &b}); !found {
		return path, false
	}
	if b.ToExchange {
		if path, found = f.down(path, b.Destination, false); !found {
			return path, false
		}
	}
	return f.up(path, b.Source, isEntry)
}

// MayReachQueue reports whether a message with one of keys, and any headers,
// can get from exchange to a queue. It errs towards true: when the search gives
// up, and when it meets an exchange that is not modelled.
func (f *Finder) MayReachQueue(exchange string, keys pattern.Pattern) bool {
	defer f.begin()()
	_, found := f.down(Path{Keys: keys}, exchange, true)
	return found || f.steps <= 0
}

// begin lends a search its steps, and returns what takes back the unused ones.
func (f *Finder) begin() (end func()) {
	f.credit += stepsEarned
	f.steps = min(f.credit, stepsPerSearch)
	f.credit -= f.steps
	return func() { f.credit += max(f.steps, 0) }
}

func (f *Finder) down(path Path, exchange string, orUnmodelled bool) (Path, bool) {
	if _, unmodelled := f.model.UnmodelledType(exchange); unmodelled {
		return path, orUnmodelled
	}
	for e, next := range f.onward(path, exchange, f.from[exchange]) {
		if !e.ToExchange {
			return next, true
		}
		if next, found := f.down(next, e.Destination, orUnmodelled); found {
			return next, true
		}
	}
	return path, false
}

func (f *Finder) up(path Path, exchange string, isEntry func(core.Exchange) bool) (Path, bool) {
	if x, _ := f.model.Exchange(exchange); isEntry(x) {
		path.Exchange = exchange
		return path, true
	}
	for e, next := range f.onward(path, exchange, f.to[exchange]) {
		if next, found := f.up(next, e.Source, isEntry); found {
			return next, true
		}
	}
	return path, false
}

// onward yields the edges of exchange that path can follow, likely ones first,
// each with the narrowed path. An exchange already on the chain has none.
func (f *Finder) onward(path Path, exchange string, es *edgeList) iter.Seq2[exchangeEdge, Path] {
	return func(yield func(exchangeEdge, Path) bool) {
		if es == nil || f.onChain[exchange] {
			return
		}
		f.onChain[exchange] = true
		defer delete(f.onChain, exchange)
		try := func(e exchangeEdge) (goOn bool) {
			if f.steps--; f.steps <= 0 {
				return false
			}
			next, possible := f.follow(path, e)
			return !possible || yield(e, next)
		}
		if len(es.list) > unindexed {
			if es.index == nil {
				es.index = pattern.NewIndex(len(es.list), func(i int) string { return es.list[i].RoutingKey })
			}
			for i := range es.index.Sharing(path.Keys, unindexed) {
				if !try(es.list[i]) {
					return
				}
			}
		}
		for _, e := range es.list {
			if !try(e) {
				return
			}
		}
	}
}

// follow narrows path to the messages that also take e.
func (f *Finder) follow(path Path, e exchangeEdge) (_ Path, possible bool) {
	if e.alternate {
		path.ByAlternate = true
		return path, true
	}
	source, _ := f.model.Exchange(e.Source)
	if source.Routing() == core.Headers {
		path.Headers, possible = satisfy(path.Headers, e.Binding)
		return path, possible
	}
	if source.Routing() == core.ConsistentHash && path.HashedAt == "" {
		path.HashedAt = source.Name
	}
	keys, keyed := Keys(source, e.RoutingKey)
	path.Keys, possible = pattern.Intersect(path.Keys, keys)
	path.Keyed = path.Keyed || keyed
	return path, possible
}

// Keys returns the routing keys that a binding of source lets through, and whether source reads keys at all.
func Keys(source core.Exchange, bindingKey string) (keys pattern.Pattern, keyed bool) {
	switch source.Routing() {
	case core.Direct:
		return pattern.Key(bindingKey), true
	case core.Topic:
		return pattern.Topic(bindingKey), true
	}
	return pattern.Any, false
}

// satisfy returns headers with what a headers binding needs added.
func satisfy(headers core.Table, b *core.Binding) (_ core.Table, possible bool) {
	names, all, _ := b.HeaderConditions() // a model's bindings are valid
	result := make(core.Table, len(headers)+len(names))
	maps.Copy(result, headers)
	for _, name := range names {
		wanted := b.Arguments[name]
		have, present := result[name]
		switch {
		case !present && wanted == nil:
			result[name] = true // void asks only that the header be there
		case !present:
			result[name] = wanted
		case wanted != nil && !core.EqualValues(have, wanted):
			if all {
				return nil, false
			}
			continue
		}
		if !all {
			return result, true
		}
	}
	return result, all
}
