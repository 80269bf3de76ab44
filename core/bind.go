package core

import (
	"cmp"
	"slices"
)

// A binding is a declared Binding.
type binding struct {
	dest      *node
	source    *exchange
	key       string
	arguments Table
	serial    uint64   // order of declaration
	inboundAt int32    // its position in dest.inbound
	hash      uint32   // of its bindingID
	next      *binding // in its chain of source.bindings
}

// A bindingID tells apart the bindings of one exchange.
type bindingID struct {
	key          string // the routing key, encoded with the arguments if there are any
	dest         uint32
	hasArguments bool
}

func newBindingID(dest *node, key string, arguments Table) bindingID {
	if len(arguments) == 0 {
		return bindingID{key: key, dest: dest.id}
	}
	return bindingID{string(appendValue(appendText(nil, key), arguments)), dest.id, true}
}

func (b *binding) declaration() Binding {
	return Binding{
		Source:      b.source.node.name,
		Destination: b.dest.name,
		ToExchange:  b.dest.exchange != nil,
		RoutingKey:  b.key,
		Arguments:   b.arguments,
	}
}

// declarations returns each of the bindings once, in the order they were made.
func declarations(bindings []*binding) []Binding {
	slices.SortFunc(bindings, func(a, b *binding) int { return cmp.Compare(a.serial, b.serial) })
	bindings = slices.Compact(bindings)
	list := slices.Grow([]Binding(nil), len(bindings))
	for _, b := range bindings {
		list = append(list, b.declaration())
	}
	return list
}

// Bind adds a binding, unless it exists. Its arguments are part of its identity.
func (b *Broker) Bind(declared Binding) error {
	return b.change(func() error { return b.bind(declared) })
}

func (b *Broker) bind(declared Binding) error {
	source, dest, err := b.ends(declared)
	switch {
	case err != nil:
		return err
	case source == nil:
		return noExchange(declared.Source)
	case dest == nil && declared.ToExchange:
		return noExchange(declared.Destination)
	case dest == nil:
		return noQueue(declared.Destination)
	}
	if err := source.declared.ValidateBinding(declared); err != nil {
		return err
	}
	id := newBindingID(dest, declared.RoutingKey, declared.Arguments)
	if source.bindings.get(id) != nil {
		return nil
	}
	b.bindingsMade++
	made := &binding{
		dest: dest, source: source, key: declared.RoutingKey, arguments: declared.Arguments,
		serial: b.bindingsMade, inboundAt: int32(len(dest.inbound)), hash: id.hash(),
	}
	if len(dest.inbound) == cap(dest.inbound) {
		dest.inbound = slices.Grow(dest.inbound, len(dest.inbound)+1) // append grows a long slice in small steps
	}
	dest.inbound = append(dest.inbound, made)
	source.bindings.add(made)
	source.index.add(made)
	return nil
}

// ends finds what a binding connects. An end that is missing is nil.
func (b *Broker) ends(declared Binding) (source *exchange, dest *node, err error) {
	if declared.Source == "" || declared.ToExchange && declared.Destination == "" {
		return nil, nil, refuse(AccessRefused, "the default exchange cannot be bound or unbound")
	}
	names := &b.queues
	if declared.ToExchange {
		names = &b.exchanges
	}
	return b.exchange(declared.Source), names.get(declared.Destination), checkName("binding key", declared.RoutingKey)
}

// Unbind removes a binding, if it exists. An auto-delete exchange goes with the
// last binding that it is the source of.
func (b *Broker) Unbind(declared Binding) error {
	return b.change(func() error {
		source, dest, err := b.ends(declared)
		if err != nil || source == nil || dest == nil {
			return err
		}
		if made := source.bindings.get(newBindingID(dest, declared.RoutingKey, declared.Arguments)); made != nil {
			b.unbind(made)
		}
		return nil
	})
}

func (b *Broker) unbind(made *binding) {
	source := made.source
	made.leaveDestination()
	source.bindings.remove(made)
	source.index.remove(made)
	if source.declared.AutoDelete && source.bindings.count == 0 {
		b.removeExchange(source)
	}
}

func (b *binding) leaveDestination() {
	inbound := b.dest.inbound
	last := len(inbound) - 1
	inbound[last].inboundAt = b.inboundAt
	inbound[b.inboundAt], inbound[last] = inbound[last], nil
	b.dest.inbound = emptied(inbound[:last])
}

// removeNode drops the bindings that lead to n, and frees its id.
func (b *Broker) removeNode(n *node) {
	for len(n.inbound) > 0 {
		b.unbind(n.inbound[len(n.inbound)-1])
	}
	b.nodes.remove(n)
}
