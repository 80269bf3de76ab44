package core

import "github.com/mqbench/mqbench/matchers"

// An index finds the bindings of one exchange that match a message. Its add and
// remove run under Broker.mu, after the exchange's own record has been changed.
type index interface {
	add(*binding)
	remove(*binding)
	// lookup appends the bindings that match, perhaps more than once.
	lookup(key string, headers Table, dst []*binding) []*binding
}

type fanoutIndex struct{ bindingList }

func (x *fanoutIndex) lookup(_ string, _ Table, dst []*binding) []*binding { return x.appendTo(dst) }

type directIndex struct{ byKey nameTable[bindingList] }

func (x *directIndex) add(b *binding) { x.byKey.ensure(b.key).add(b) }

func (x *directIndex) remove(b *binding) {
	list := x.byKey.get(b.key)
	list.remove(b)
	if list.empty() {
		x.byKey.remove(b.key)
	}
}

func (x *directIndex) lookup(key string, _ Table, dst []*binding) []*binding {
	if list := x.byKey.get(key); list != nil {
		return list.appendTo(dst)
	}
	return dst
}

// A topicIndex keeps its exchange's matcher up to date. Routing asks that matcher,
// which knows destinations but not bindings, so lookup serves Trace alone.
type topicIndex struct {
	exchange *exchange
	// withArguments counts the bindings that have arguments, by the id they would
	// have without: all of those are one binding to the matcher.
	withArguments map[bindingID]int

	// Built by lookup and dropped by any change.
	bindings   []*binding
	byPosition matchers.Matcher // gives positions in bindings
}

func (x *topicIndex) add(b *binding) {
	if x.recount(b, +1) == 1 {
		x.exchange.matcher.Bind(b.key, b.dest.id)
	}
}

func (x *topicIndex) remove(b *binding) {
	if x.recount(b, -1) == 0 {
		x.exchange.matcher.Unbind(b.key, b.dest.id)
	}
}

// recount notes that b came or went, and returns how many bindings have its
// pattern and destination.
func (x *topicIndex) recount(b *binding, change int) int {
	x.bindings, x.byPosition = nil, nil
	id := newBindingID(b.dest, b.key, nil)
	if len(b.arguments) == 0 {
		return x.withArguments[id] + max(change, 0)
	}
	count := x.withArguments[id] + change
	if count == 0 {
		delete(x.withArguments, id)
	} else {
		x.withArguments[id] = count
	}
	if x.exchange.bindings.get(id) != nil {
		count++
	}
	return count
}

// lookup needs Broker.mu.
func (x *topicIndex) lookup(key string, _ Table, dst []*binding) []*binding {
	if x.byPosition == nil {
		x.byPosition = newTrie()
		for b := range x.exchange.bindings.all {
			x.byPosition.Bind(b.key, uint32(len(x.bindings)))
			x.bindings = append(x.bindings, b)
		}
	}
	for _, position := range x.byPosition.Match(key, nil) {
		dst = append(dst, x.bindings[position])
	}
	return dst
}
