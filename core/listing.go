package core

import (
	"slices"
	"strings"
)

// A QueueStatus is a queue's declaration and its counts at one moment.
type QueueStatus struct {
	Queue
	Ready     int // waiting for a consumer; in a stream, for the slowest one
	Unacked   int // dispatched and not settled
	Consumers int
}

// QueueStatus reports on one queue, as a passive declaration does.
func (b *Broker) QueueStatus(name string) (QueueStatus, error) {
	q := b.queue(name)
	if q == nil {
		return QueueStatus{}, noQueue(name)
	}
	return q.status(), nil
}

func (q *queue) status() QueueStatus {
	q.Lock()
	defer q.Unlock()
	return QueueStatus{Queue: q.declared, Ready: q.backlog(), Unacked: q.unacked, Consumers: len(q.consumers)}
}

// A Gauge reads one queue's counts, at a fraction of the cost of [Broker.QueueStatus].
type Gauge struct{ queue *queue }

// Gauge returns the Gauge of a queue. It does not follow the name to a later queue.
func (b *Broker) Gauge(name string) (Gauge, error) {
	q := b.queue(name)
	if q == nil {
		return Gauge{}, noQueue(name)
	}
	return Gauge{q}, nil
}

// Read returns what QueueStatus gives as Ready and Unacked.
func (g Gauge) Read() (ready, unacked int) {
	g.queue.Lock()
	ready, unacked = g.queue.backlog(), g.queue.unacked
	g.queue.Unlock()
	return ready, unacked
}

// Queues reports on every queue, in order of name.
func (b *Broker) Queues() []QueueStatus {
	var list []QueueStatus
	for _, n := range b.sorted(&b.queues) {
		list = append(list, n.queue.status())
	}
	return list
}

// Exchange returns the declaration of one exchange, as a passive declaration does.
func (b *Broker) Exchange(name string) (Exchange, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	x := b.exchange(name)
	if x == nil {
		return Exchange{}, noExchange(name)
	}
	return x.declared, nil
}

// Exchanges returns every exchange, the built-in ones too, in order of name.
func (b *Broker) Exchanges() []Exchange {
	nodes := b.sorted(&b.exchanges)
	b.mu.Lock()
	defer b.mu.Unlock()
	var list []Exchange
	for _, n := range nodes {
		list = append(list, n.exchange.declared)
	}
	return list
}

// Bindings returns every binding but the implicit ones of the default exchange, in
// the order they were made.
func (b *Broker) Bindings() []Binding {
	var all []*binding
	b.mu.Lock()
	for _, n := range b.exchanges.all {
		all = slices.AppendSeq(all, n.exchange.bindings.all)
	}
	b.mu.Unlock()
	return declarations(all)
}

func (b *Broker) sorted(names *nameTable[node]) []*node {
	var nodes []*node
	b.mu.Lock()
	for _, n := range names.all {
		nodes = append(nodes, n)
	}
	b.mu.Unlock()
	slices.SortFunc(nodes, func(a, b *node) int { return strings.Compare(a.name, b.name) })
	return nodes
}
