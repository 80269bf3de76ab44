package core

// DeleteOptions are the conditions of a deletion. One that does not hold is an
// Error with PreconditionFailed.
type DeleteOptions struct {
	IfUnused bool // the queue has no consumer; the exchange is the source of no binding
	IfEmpty  bool // the queue has no ready message
}

// DeleteExchange removes an exchange, if it exists, with the bindings to and from
// it and the messages that it delays.
func (b *Broker) DeleteExchange(name string, options DeleteOptions) error {
	return b.change(func() error {
		switch x := b.exchange(name); {
		case name == "" || reserved(name):
			return reservedName("exchange", name)
		case x == nil:
		case options.IfUnused && x.bindings.count > 0:
			return invalid("exchange %q is in use", name)
		default:
			b.removeExchange(x)
		}
		return nil
	})
}

func (b *Broker) removeExchange(x *exchange) {
	b.exchanges.remove(x.node.name)
	x.delays.stop()
	for made := range x.bindings.all {
		made.leaveDestination()
	}
	x.bindings = bindingSet{}
	b.removeNode(x.node)
}

// DeleteQueue removes a queue, if it exists, with its bindings, and cancels its
// consumers. It returns the number of ready messages that went with it.
func (b *Broker) DeleteQueue(name string, options DeleteOptions) (ready int, err error) {
	err = b.change(func() (err error) {
		if q := b.queue(name); q != nil {
			ready, err = b.removeQueue(q, options)
		}
		return err
	})
	return ready, err
}

func (b *Broker) removeQueue(q *queue, options DeleteOptions) (ready int, err error) {
	ready, err = q.stopIf(options)
	if err == nil {
		b.queues.remove(q.node.name)
		b.removeNode(q.node)
	}
	return ready, err
}

func (q *queue) stopIf(options DeleteOptions) (ready int, err error) {
	q.Lock()
	defer q.Unlock()
	ready = q.backlog()
	switch {
	case options.IfUnused && len(q.consumers) > 0:
		return 0, invalid("queue %q is in use", q.node.name)
	case options.IfEmpty && ready > 0:
		return 0, invalid("queue %q is not empty", q.node.name)
	}
	q.stop(ErrCancelled)
	return ready, nil
}

// removeIfUnused deletes an auto-delete queue that has lost a consumer, if that
// was its last.
func (b *Broker) removeIfUnused(q *queue) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.queue(q.node.name) == q {
		_, _ = b.removeQueue(q, DeleteOptions{IfUnused: true}) // a refusal means that it stays
	}
}

// Purge discards a queue's ready messages, and returns their number.
func (b *Broker) Purge(name string) (int, error) {
	q := b.queue(name)
	if q == nil {
		return 0, noQueue(name)
	}
	if q.stream {
		return 0, refuse(NotImplemented, "the stream %q cannot be purged", name)
	}
	q.Lock()
	defer q.Unlock()
	ready := q.depth
	q.purge()
	return ready, nil
}
