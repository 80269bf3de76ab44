package core

import "slices"

// A Trace is the way that a message takes through the exchanges.
type Trace struct {
	Hops   []Hop    // in order of visit; the first is the exchange published to
	Queues []string // sorted
}

// A Hop is one exchange that a message visits.
type Hop struct {
	Exchange  Exchange
	From      int  // the index of the hop that led here; -1 for the first
	Alternate bool // reached as the alternate exchange of From
	// Matched holds the exchange's bindings that match, in the order they were made.
	// For the default exchange they are the implicit ones.
	Matched []Binding
	// MissingAlternate is the alternate exchange, if it is needed but not declared.
	MissingAlternate string
}

// Route appends to dst the name of each queue that m would reach, once and in no
// particular order, without publishing it. A delayed exchange routes at once here.
// The errors are those of publishing, unless m comes from [Broker.DeadLetter].
func (b *Broker) Route(m *Message, dst []string) ([]string, error) {
	p := b.publishers.Get().(*Publisher)
	defer b.publishers.Put(p)
	if _, err := p.router.rehearse(m); err != nil {
		return dst, err
	}
	return p.router.takeNames(dst), nil
}

// Trace is like Route, and also tells why. Its first visit to a topic exchange
// after a change of bindings takes time in proportion to their number.
func (b *Broker) Trace(m *Message) (Trace, error) {
	p := b.publishers.Get().(*Publisher)
	defer b.publishers.Put(p)
	b.mu.Lock()
	defer b.mu.Unlock()
	m, err := p.router.rehearse(m)
	if err != nil {
		return Trace{}, err
	}
	t := Trace{Queues: p.router.takeNames(nil)}
	slices.Sort(t.Queues)
	keys := []string{m.RoutingKey}
	if m.history != nil {
		keys = append(keys, m.history.keys...)
		slices.Sort(keys)
		keys = slices.Compact(keys)
	}
	for _, h := range p.router.hops {
		hop := Hop{Exchange: h.exchange.declared, From: h.from, Alternate: h.alternate, Matched: b.matching(h.exchange, keys, m.Headers)}
		if name := h.exchange.alternate.Load(); name != nil && len(hop.Matched) == 0 && b.exchange(*name) == nil {
			hop.MissingAlternate = *name
		}
		t.Hops = append(t.Hops, hop)
	}
	return t, nil
}

func (b *Broker) matching(x *exchange, keys []string, headers Table) []Binding {
	if x.index == nil {
		var implicit []Binding
		for _, key := range keys {
			if b.queue(key) != nil {
				implicit = append(implicit, Binding{Destination: key, RoutingKey: key})
			}
		}
		return implicit
	}
	var found []*binding
	for _, key := range keys {
		found = x.index.lookup(key, headers, found)
	}
	return declarations(found)
}

// rehearse routes m as a chunk of its own, and returns it as queues would hold it.
func (r *router) rehearse(m *Message) (_ *Message, err error) {
	r.begin(false)
	r.hops, r.bit = r.hops[:0], 1
	var x *exchange
	if m.dead() {
		x = r.broker.exchange(m.Exchange)
	} else if m, err = m.accepted(); err == nil {
		x, err = r.broker.entry(m.Exchange)
	}
	if x != nil {
		r.route(x, m)
	}
	return m, err
}

func (r *router) takeNames(dst []string) []string {
	for n := range r.takeQueues {
		dst = append(dst, n.name)
	}
	return dst
}
