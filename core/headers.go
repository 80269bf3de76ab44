package core

import (
	"slices"
	"strings"
)

const argMatch = "x-match"

// HeaderConditions reads b's arguments as a headers exchange does. It returns the
// sorted names of those that a message is compared with, and whether all must
// match or just one. With no names, "all" matches every message and "any" none.
func (b Binding) HeaderConditions() (names []string, all bool, err error) {
	mode := "all"
	if value, present := b.Arguments[argMatch]; present {
		mode, _ = asText(value)
	}
	mode, withX := strings.CutSuffix(mode, "-with-x")
	if mode != "all" && mode != "any" {
		return nil, false, invalid("binding from %q to %q: %s must be all, any, all-with-x or any-with-x, not %s",
			b.Source, b.Destination, argMatch, describe(b.Arguments[argMatch]))
	}
	for name := range b.Arguments {
		if name != argMatch && (withX || !strings.HasPrefix(name, "x-")) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, mode == "all", nil
}

// A headersIndex is a tree whose edges are conditions on one header. An "all"
// binding lies at the end of the path of its conditions, in order of name; an "any"
// binding lies one step from the root for each of its conditions. A lookup walks
// only the edges that the message satisfies, so it never tests a binding.
type headersIndex struct{ root headerNode }

type headerNode struct {
	bindings bindingList
	byName   nameTable[headerEdges]
}

// headerEdges are the conditions on one header that leave one node.
type headerEdges struct {
	texts  nameTable[headerNode] // by the string itself
	others nameTable[headerNode] // by appendValue
	exists nameTable[headerNode] // under "": a void value, which asks only for presence
}

// edge returns the table, and the key in it, for the condition that the header has this value.
func (e *headerEdges) edge(value any) (*nameTable[headerNode], string) {
	if value == nil {
		return &e.exists, ""
	}
	if text, ok := asText(value); ok {
		return &e.texts, text
	}
	return &e.others, string(appendValue(nil, value))
}

// headerPaths yields each sequence of header names that leads to a valid binding.
func (b *binding) headerPaths(yield func([]string) bool) {
	names, all, _ := b.declaration().HeaderConditions()
	if all {
		yield(names)
		return
	}
	slices.Chunk(names, 1)(yield)
}

func (x *headersIndex) add(b *binding) {
	for path := range b.headerPaths {
		n := &x.root
		for _, name := range path {
			children, key := n.byName.ensure(name).edge(b.arguments[name])
			n = children.ensure(key)
		}
		n.bindings.add(b)
	}
}

func (x *headersIndex) remove(b *binding) {
	for path := range b.headerPaths {
		x.root.remove(b, path)
	}
}

// remove deletes b from the end of path, and the nodes that this leaves empty.
func (n *headerNode) remove(b *binding, path []string) {
	if len(path) == 0 {
		n.bindings.remove(b)
		return
	}
	edges := n.byName.get(path[0])
	children, key := edges.edge(b.arguments[path[0]])
	child := children.get(key)
	child.remove(b, path[1:])
	if child.bindings.empty() && child.byName.live == 0 {
		children.remove(key)
	}
	if edges.texts.live+edges.others.live+edges.exists.live == 0 {
		n.byName.remove(path[0])
	}
}

func (x *headersIndex) lookup(_ string, headers Table, dst []*binding) []*binding {
	return x.root.collect(headers, dst)
}

// collect appends the bindings at and below n, which may be nil, that headers match.
func (n *headerNode) collect(headers Table, dst []*binding) []*binding {
	if n == nil {
		return dst
	}
	dst = n.bindings.appendTo(dst)
	// Walk the shorter of the node's names and the message's. A table has a few
	// slots for each name, and ranging over a map costs more than asking it.
	if len(n.byName.view()) <= 8*len(headers) {
		for name, edges := range n.byName.all {
			if value, present := headers[name]; present {
				dst = edges.collect(value, headers, dst)
			}
		}
		return dst
	}
	for name, value := range headers {
		if edges := n.byName.get(name); edges != nil {
			dst = edges.collect(value, headers, dst)
		}
	}
	return dst
}

func (e *headerEdges) collect(value any, headers Table, dst []*binding) []*binding {
	for _, n := range e.exists.all {
		dst = n.collect(headers, dst)
	}
	if text, ok := asText(value); ok {
		return e.texts.get(text).collect(headers, dst)
	}
	var buf [32]byte
	return e.others.get(string(appendValue(buf[:0], value))).collect(headers, dst)
}
