package core

import "time"

// chunkSize is the number of messages whose routes share a bit mask.
const chunkSize = 64

// A router walks messages through the exchanges without taking a lock. It is one
// goroutine's scratch space. For each node that a chunk of messages reaches it keeps
// a mask with a bit for each message, which removes duplicates, ends cycles and
// groups the chunk by queue, all at once.
type router struct {
	broker *Broker
	nodes  nodeView
	named  *node // the queue that the default exchange last found in this batch

	marks   []reachMask // by node id
	reached []uint32    // the ids of the marks in use
	bit     uint64      // of the message being routed

	hops    []hop // the exchanges that this message visits, starting with its entry
	current int   // the hop being visited

	holds []hold // the messages of this chunk that delayed exchanges keep

	ids   []uint32
	found []*binding
	sink  byte // keeps the compiler from dropping the reads of warm
}

type reachMask struct {
	node *node
	mask uint64
}

type hop struct {
	exchange  *exchange
	from      int
	alternate bool
}

// A hold is a message of the chunk that a delayed exchange keeps for now.
type hold struct {
	line  *delayLine
	bit   uint64
	delay time.Duration
	hop   int
}

// newRouter gives what is written for each message whole cache lines of its own.
func newRouter(b *Broker) router {
	return router{
		broker: b,
		marks:  make([]reachMask, 0, cacheLine/16),
		ids:    make([]uint32, 0, cacheLine/4),
		found:  make([]*binding, 0, cacheLine/8),
	}
}

// begin starts a batch.
func (r *router) begin() { r.nodes, r.named = r.broker.nodes.view(), nil }

// warm reads both ends of each message, and then of each routing key. Where the messages
// are too many for the processor's cache, these short loops overlap the misses that
// would otherwise stall routing one by one.
func (r *router) warm(chunk []Publishing) {
	if len(chunk) < 2 || chunk[0].Message == chunk[len(chunk)-1].Message {
		return
	}
	var sum byte
	for i := range chunk {
		if m := chunk[i].Message; m != nil {
			sum += byte(len(m.RoutingKey) + len(m.Body))
		}
	}
	for i := range chunk {
		if m := chunk[i].Message; m != nil && m.RoutingKey != "" {
			sum += m.RoutingKey[0] + m.RoutingKey[len(m.RoutingKey)-1]
		}
	}
	r.sink = sum
}

// route marks what m reaches from the exchange that it enters by.
func (r *router) route(entry *exchange, m *Message) {
	r.hops = append(r.hops[:0], hop{exchange: entry, from: -1})
	r.walk(m, 0)
}

// routePlain routes the leading publishings that are plain and enter where the last
// message did, and returns their number. It leaves bit at the next one.
func (r *router) routePlain(batch []Publishing) int {
	x := r.hops[0].exchange
	name := x.node.name
	r.hops, r.current = r.hops[:1], 0
	for i := range batch {
		m := batch[i].Message
		if !m.plain() || len(m.Exchange) != len(name) || name != "" && m.Exchange != name {
			return i
		}
		if !r.match(x, m.RoutingKey, nil) {
			r.divert(x)
		}
		if len(r.hops) > 1 {
			r.walk(m, 1)
			r.hops, r.current = r.hops[:1], 0
		}
		r.bit <<= 1
	}
	return len(batch)
}

// walk visits the hops from the given one on, adding those that they lead to.
func (r *router) walk(m *Message, from int) {
	for r.current = from; r.current < len(r.hops); r.current++ {
		x := r.hops[r.current].exchange
		if x.delays != nil && m.Delay() > 0 {
			r.holds = append(r.holds, hold{x.delays, r.bit, m.Delay(), r.current})
			r.divert(x) // to RabbitMQ a held message has matched nothing
		} else {
			r.pass(x, m)
		}
	}
	if m.history != nil {
		r.exclude(m.history.excluded)
	}
}

// pass takes m through x, by each of its keys.
func (r *router) pass(x *exchange, m *Message) {
	matched := r.match(x, m.RoutingKey, m.Headers)
	for _, key := range x.furtherKeys(m) {
		matched = r.match(x, key, m.Headers) || matched
	}
	if !matched {
		r.divert(x)
	}
}

// furtherKeys returns the CC and BCC keys of m, unless x ignores them.
func (x *exchange) furtherKeys(m *Message) []string {
	if _, hashes := x.index.(*hashRing); hashes || m.history == nil {
		return nil
	}
	return m.history.keys
}

// match follows the bindings of x that match, and reports whether there are any.
func (r *router) match(x *exchange, key string, headers Table) (matched bool) {
	switch {
	case x.index == nil:
		n := r.named
		if n == nil || n.name != key {
			n = r.broker.queues.get(key)
			r.named = n
		}
		if n != nil && !r.reachAgain(n) {
			r.reach(n)
		}
		return n != nil
	case x.matcher != nil:
		r.ids = x.matcher.Match(key, r.ids[:0])
		for _, id := range r.ids {
			if n := r.nodes.get(id); n != nil {
				if matched = true; !r.reachAgain(n) {
					r.reach(n)
				}
			}
		}
		return matched
	default:
		r.found = x.index.lookup(key, headers, r.found[:0])
		for _, b := range r.found {
			if !r.reachAgain(b.dest) {
				r.reach(b.dest)
			}
		}
		return len(r.found) > 0
	}
}

// divert leads on to the alternate exchange of x.
func (r *router) divert(x *exchange) {
	if name := x.alternate.Load(); name != nil {
		if alternate := r.broker.exchange(*name); alternate != nil {
			r.visit(alternate, true)
		}
	}
}

// reachAgain is the common case of reach, small enough to be inlined: a queue that
// the chunk has reached before.
func (r *router) reachAgain(n *node) bool {
	if int(n.id) < len(r.marks) {
		if m := &r.marks[n.id]; m.node == n && n.exchange == nil {
			m.mask |= r.bit
			return true
		}
	}
	return false
}

func (r *router) reach(n *node) {
	if n.exchange != nil {
		r.visit(n.exchange, false)
		return
	}
	r.mark(n).mask |= r.bit
}

// visit adds x to the hops, unless the message has been there.
func (r *router) visit(x *exchange, alternate bool) {
	if m := r.mark(x.node); m.mask&r.bit == 0 && x != r.hops[0].exchange {
		m.mask |= r.bit
		r.hops = append(r.hops, hop{x, r.current, alternate})
	}
}

func (r *router) mark(n *node) *reachMask {
	if missing := int(n.id) + 1 - len(r.marks); missing > 0 {
		r.marks = append(r.marks, make([]reachMask, missing)...)
	}
	m := &r.marks[n.id]
	if m.node == nil {
		r.reached = append(r.reached, n.id)
	}
	if m.node != n { // unused, or of a deleted node that had the same id
		*m = reachMask{node: n}
	}
	return m
}

// exclude removes the named queues from the route of the message.
func (r *router) exclude(queues []string) {
	for _, name := range queues {
		if n := r.broker.queues.get(name); n != nil {
			r.mark(n).mask &^= r.bit
		}
	}
}

// takeQueues ends a chunk. It yields each queue reached, with the mask of the
// messages that reached it, and must run to its end.
func (r *router) takeQueues(yield func(*node, uint64) bool) {
	for _, id := range r.reached {
		m := r.marks[id]
		r.marks[id] = reachMask{}
		if m.node.queue != nil && m.mask != 0 {
			yield(m.node, m.mask)
		}
	}
	r.reached = r.reached[:0]
}

// entry returns the exchange that a publisher may send to under this name.
func (b *Broker) entry(name string) (*exchange, error) {
	x := b.exchange(name)
	if x == nil {
		return nil, noExchange(name)
	}
	if x.internal {
		return nil, refuse(AccessRefused, "exchange %q is internal, so nothing can be published to it", name)
	}
	return x, nil
}
