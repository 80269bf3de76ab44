package core

import "slices"

// A Trace is the way that a message takes through the exchanges.
type Trace struct {
	Hops   []Hop    // in order of visit; the first is the exchange published to
	Queues []string // sorted
	// If a delayed exchange holds the message, these are the Queues that get it at once, and
	// those that get it on release, sorted. A queue in both gets two copies.
	AtOnce, OnRelease []string
}

// A Hop is one exchange that a message visits.
type Hop struct {
	Exchange  Exchange
	From      int  // the index of the hop that led here; -1 for the first
	Alternate bool // reached as the alternate exchange of From
	Held      bool // a delayed exchange keeps the message, and Matched is what it finds on release
	// Matched holds the exchange's bindings that match, in the order they were made.
	// For the default exchange they are the implicit ones.
	Matched []Binding
	// MissingAlternate is the alternate exchange, if it is needed but not declared.
	MissingAlternate string
}

// Route appends to dst the name of each queue that m would reach, once and in no
// particular order, without publishing it. It counts those that m reaches after a delay.
// The errors are those of publishing, unless m comes from [Broker.DeadLetter].
func (b *Broker) Route(m *Message, dst []string) ([]string, error) {
	p := b.publishers.Get().(*Publisher)
	defer b.publishers.Put(p)
	if _, err := p.router.dryRun(m); err != nil {
		return dst, err
	}
	p.router.holds = p.router.holds[:0]
	for n := range p.router.takeQueues {
		dst = append(dst, n.name)
	}
	return dst, nil
}

// Trace is like Route, and also tells why. Its first visit to a topic exchange
// after a change of bindings takes time in proportion to their number.
func (b *Broker) Trace(m *Message) (Trace, error) {
	p := b.publishers.Get().(*Publisher)
	defer b.publishers.Put(p)
	b.mu.Lock()
	defer b.mu.Unlock()
	m, err := p.router.dryRun(m)
	if err != nil {
		return Trace{}, err
	}
	var t Trace
	holds := p.router.holds
	p.router.holds = holds[:0]
	for n, mask := range p.router.takeQueues {
		t.Queues = append(t.Queues, n.name)
		if len(holds) > 0 && mask&atOnce != 0 {
			t.AtOnce = append(t.AtOnce, n.name)
		}
		if mask&onRelease != 0 {
			t.OnRelease = append(t.OnRelease, n.name)
		}
	}
	slices.Sort(t.Queues)
	slices.Sort(t.AtOnce)
	slices.Sort(t.OnRelease)
	seen := make([]*Message, len(p.router.hops)) // the message as each hop routes it
	for i, h := range p.router.hops {
		hop := Hop{Exchange: h.exchange.declared, From: h.from, Alternate: h.alternate}
		hop.Held = slices.ContainsFunc(holds, func(held hold) bool { return held.hop == i })
		if seen[i] = m; hop.Held {
			seen[i] = m.Released()
		} else if i > 0 && (!h.alternate || !t.Hops[h.from].Held) {
			seen[i] = seen[h.from]
		}
		hop.Matched = b.matching(h.exchange, seen[i])
		if name := h.exchange.alternate.Load(); name != nil && (len(hop.Matched) == 0 || hop.Held) && b.exchange(*name) == nil {
			hop.MissingAlternate = *name
		}
		t.Hops = append(t.Hops, hop)
	}
	return t, nil
}

func (b *Broker) matching(x *exchange, m *Message) []Binding {
	keys := append([]string{m.RoutingKey}, x.furtherKeys(m)...)
	slices.Sort(keys)
	keys = slices.Compact(keys)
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
		found = x.index.lookup(key, m.Headers, found)
	}
	return declarations(found)
}

// The bits of a message in a dry run.
const (
	atOnce    = 1
	onRelease = 2
)

// dryRun routes m as a chunk of its own, and then from each exchange that holds it.
// It returns m as the first exchange sees it.
func (r *router) dryRun(m *Message) (_ *Message, err error) {
	r.begin()
	r.hops, r.bit = r.hops[:0], atOnce
	var x *exchange
	if m.dead() {
		x = r.broker.exchange(m.Exchange)
	} else if m, err = m.accepted(); err == nil {
		x, err = r.broker.entry(m.Exchange)
	}
	if x != nil {
		r.route(x, m)
	}
	r.bit = onRelease
	for _, held := range r.holds {
		released, next := m.Released(), len(r.hops)
		r.current = held.hop
		r.mark(held.line.exchange.node).mask |= r.bit
		r.pass(held.line.exchange, released)
		r.walk(released, next)
	}
	return m, err
}
