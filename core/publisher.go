package core

import "math/bits"

// An Outcome is what became of one publishing.
type Outcome uint8

// The outcomes.
const (
	// Routed means that a queue or a delayed exchange got the message, even if the
	// queue dropped it at once.
	Routed Outcome = iota
	// Unroutable means that nothing got it. RabbitMQ returns such a message if it is
	// mandatory.
	Unroutable
	// Nacked means that a full queue refused it. Other queues keep their copies.
	Nacked
)

// A Publisher sends batches. It holds the scratch space of one goroutine.
type Publisher struct {
	broker *Broker
	router router

	batch   []Publishing // the caller's, or rewritten
	chunks  []chunk
	batches []queueBatch
	chains  []chain  // by shard
	shards  []uint32 // those whose chains are in use
	delays  []delayed

	own       []Publishing // dead letters or released messages
	rewritten []Publishing // a copy of the batch, if a message had to be replaced
	dropping  []*shard     // those in which the batch made queues drop copies
	sent      int
	outcomes  []Outcome
}

// A chunk holds what is known of 64 messages of the batch, with a bit for each.
type chunk struct{ routed, nacked, expiring uint64 }

// A queueBatch is the part of a chunk that goes to one queue.
type queueBatch struct {
	queue *queue
	mask  uint64
	chunk int32
	next  int32 // in its shard's chain
}

// A chain links the queueBatches of one shard in order, by their index plus one.
type chain struct{ first, last int32 }

// An origin says where a batch comes from. The zero value is a client.
type origin struct {
	deadLetters bool
	releasedBy  *exchange // a delayed exchange
}

// NewPublisher returns a Publisher, which needs no closing.
func (b *Broker) NewPublisher() *Publisher {
	return &Publisher{broker: b, router: newRouter(b), chains: make([]chain, len(b.shards))}
}

// Publish sends one message. If it is mandatory and reaches no queue, the error
// has the code NoRoute; if a full queue refuses it, the error is ErrNacked.
func (b *Broker) Publish(m *Message, mandatory bool) error {
	p := b.publishers.Get().(*Publisher)
	defer b.publishers.Put(p)
	if _, err := p.PublishBatch([]Publishing{{Message: m}}); err != nil {
		return err
	}
	switch outcome := p.Outcomes()[0]; {
	case outcome == Nacked:
		return ErrNacked
	case outcome == Unroutable && mandatory:
		return refuse(NoRoute, "no route from exchange %q for key %q", m.Exchange, m.RoutingKey)
	}
	return nil
}

// PublishBatch sends the publishings in order, and returns how many. It stops only
// with an error, at the first that is refused. It keeps the messages but not the
// slice. It allocates only as queues grow, for dead letters, and for messages with
// CC or BCC headers.
func (p *Publisher) PublishBatch(batch []Publishing) (n int, err error) {
	if p.broker.closed.Load() {
		p.sent = 0
		return 0, ErrClosed
	}
	err = p.send(batch, origin{})
	p.forwardDropped()
	return p.sent, err
}

// Outcomes returns the outcome of each publishing that the last batch sent. The
// slice is valid until the next call.
func (p *Publisher) Outcomes() []Outcome {
	p.outcomes = append(p.outcomes[:0], make([]Outcome, p.sent)...)
	for i, c := range p.chunks {
		for mask := ^c.routed | c.nacked; mask != 0; mask &= mask - 1 {
			at := i*chunkSize + bits.TrailingZeros64(mask)
			switch {
			case at >= p.sent:
				return p.outcomes
			case c.nacked&mask&-mask != 0:
				p.outcomes[at] = Nacked
			default:
				p.outcomes[at] = Unroutable
			}
		}
	}
	return p.outcomes
}

// send routes the whole batch without a lock, and then hands it to the queues. It
// adds the shards of those that drop copies to p.dropping.
func (p *Publisher) send(batch []Publishing, from origin) (err error) {
	p.batch, p.chunks, p.sent = batch, p.chunks[:0], 0
	p.router.begin()
	for p.sent < len(batch) && err == nil {
		p.chunks = append(p.chunks, chunk{})
		err = p.routeChunk(from)
		p.groupChunk()
	}
	p.enqueue()
	if len(p.delays) > 0 {
		holdAll(p.delays)
		clear(p.delays)
		p.delays = p.delays[:0]
	}
	clear(p.rewritten)
	p.batch, p.rewritten = nil, p.rewritten[:0]
	return err
}

func (p *Publisher) routeChunk(from origin) (err error) {
	r := &p.router
	var entry *exchange
	r.bit = 1
	end := min(p.sent+chunkSize, len(p.batch))
	r.warm(p.batch[p.sent:end])
	for p.sent < end {
		var m *Message
		if m, entry, err = p.admit(p.batch[p.sent].Message, entry, from); err != nil {
			return err
		}
		if entry != nil {
			r.route(entry, m)
		}
		p.sent++
		r.bit <<= 1
		if entry != nil && m.plain() {
			p.sent += r.routePlain(p.batch[p.sent:end])
		}
	}
	return nil
}

// admit prepares the next message of the batch, and finds the exchange that it
// enters by. That is nil for a dead letter whose exchange is missing.
func (p *Publisher) admit(given *Message, last *exchange, from origin) (m *Message, entry *exchange, err error) {
	m = given
	if from == (origin{}) {
		if m, err = given.accepted(); err != nil {
			return nil, nil, err
		}
	}
	if m != given {
		if len(p.rewritten) == 0 {
			p.rewritten = append(p.rewritten, p.batch...)
			p.batch = p.rewritten
		}
		p.batch[p.sent].Message = m
	}
	if m.Expiration != "" {
		p.chunks[len(p.chunks)-1].expiring |= p.router.bit
	}
	switch {
	case from.releasedBy != nil:
		entry = from.releasedBy
	case last != nil && last.node.name == m.Exchange:
		entry = last
	case from.deadLetters:
		entry = p.broker.exchange(m.Exchange)
	default:
		entry, err = p.broker.entry(m.Exchange)
	}
	return m, entry, err
}

// groupChunk groups the routes of the newest chunk by shard.
func (p *Publisher) groupChunk() {
	index := len(p.chunks) - 1
	c := &p.chunks[index]
	for n, mask := range p.router.takeQueues {
		c.routed |= mask
		p.batches = append(p.batches, queueBatch{queue: n.queue, mask: mask, chunk: int32(index)})
		link, chain := int32(len(p.batches)), &p.chains[n.shard]
		if chain.first == 0 {
			chain.first = link
			p.shards = append(p.shards, n.shard)
		} else {
			p.batches[chain.last-1].next = link
		}
		chain.last = link
	}
	for _, h := range p.router.holds {
		c.routed |= h.bit
		p.delays = append(p.delays, delayed{h.line, p.batch[index*chunkSize+bits.TrailingZeros64(h.bit)], h.delay})
	}
	p.router.holds = p.router.holds[:0]
}

// enqueue hands the batches to their queues, taking each shard's lock once.
func (p *Publisher) enqueue() {
	if len(p.batches) >= leastWarmed && len(p.batches) <= mostWarmed && len(p.router.nodes.slots) > mostWarmed {
		p.warmQueues()
	}
	for _, index := range p.shards {
		shard := &p.broker.shards[index]
		shard.mu.Lock()
		for link := p.chains[index].first; link != 0; {
			s := &p.batches[link-1]
			c := &p.chunks[s.chunk]
			c.nacked |= s.queue.enqueue(p.batch[int(s.chunk)*chunkSize:], s.mask, c.expiring)
			link = s.next
		}
		p.dropping = shard.unlock(p.dropping)
		p.chains[index] = chain{}
	}
	p.shards, p.batches = p.shards[:0], p.batches[:0]
}

// Warming the cache pays for a batch that reaches so many queues, on a broker with more queues than stay in the processor's cache.
const leastWarmed, mostWarmed = 4, 1024

// warmQueues reads a little of each queue that the batch reaches, and of its first consumer.
// Their cache misses then overlap, which they cannot do with a lock between each two.
func (p *Publisher) warmQueues() {
	for i := range p.batches {
		q := p.batches[i].queue
		if c := q.firstConsumer.Load(); c != nil && c.queue == q && c.autoAck { // fields that never change, one from each line
			p.router.sink++
		}
	}
}

func (p *Publisher) forwardDropped() {
	if len(p.dropping) > 0 {
		p.broker.forward(p.dropping)
		p.dropping = p.dropping[:0]
	}
}

// sendOwn sends the batch that the broker has gathered in p.own.
func (p *Publisher) sendOwn(from origin) {
	_ = p.send(p.own, from) // only a client's messages can be refused
	clear(p.own)
	p.own = p.own[:0]
}
