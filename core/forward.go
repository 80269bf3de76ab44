package core

import (
	"slices"
	"time"
)

// A dropped copy has left its queue, and waits for the shard to be unlocked.
type dropped struct {
	Publishing
	reason     Reason
	deadLetter bool
}

// forwardBatch is the most copies that are moved on as one batch.
const forwardBatch = 1024

// drop notes that e leaves q unconsumed.
func (q *queue) drop(e entry, reason Reason, deadLetter bool) {
	deadLetter = deadLetter && q.limits.HasDeadLetterExchange
	if q.stopped || !deadLetter && q.broker.options.OnDrop == nil {
		return
	}
	if len(q.dropped) == 0 {
		q.broker.forwarding.Add(1)
	}
	if requeues := e.Message.requeues(); requeues.count > 0 {
		e.Message = requeues.original
	}
	q.dropped = append(q.dropped, dropped{e.Publishing, reason, deadLetter})
	s := q.shard
	s.drops++
	if len(s.dropping) == 0 || s.dropping[len(s.dropping)-1] != q {
		s.dropping = append(s.dropping, q)
	}
}

// forward moves on what the queues have dropped, and what that makes other queues
// drop. The caller holds no lock.
func (b *Broker) forward(dropping []*queue) {
	if len(dropping) == 0 {
		return
	}
	p := b.publishers.Get().(*Publisher)
	defer b.publishers.Put(p)
	p.dropping = append(p.dropping, dropping...)
	for len(p.dropping) > 0 { // forwarding may add to the list
		last := len(p.dropping) - 1
		q := p.dropping[last]
		p.dropping[last], p.dropping = nil, p.dropping[:last]
		q.forward(p)
	}
}

// forward moves on q's dropped copies. Whoever dropped one waits here until it has
// moved, so that publishers cannot pile them up.
func (q *queue) forward(p *Publisher) {
	q.forwardMu.Lock()
	defer q.forwardMu.Unlock()
	q.Lock()
	copies, limits := q.dropped, q.limits
	q.dropped, q.spare = q.spare, nil
	q.Unlock()
	if len(copies) > 0 {
		defer q.broker.forwarding.Done()
	}
	for batch := range slices.Chunk(copies, forwardBatch) {
		if onDrop := q.broker.options.OnDrop; onDrop != nil {
			for _, d := range batch {
				onDrop(q.node.name, d.reason, d.Publishing)
			}
		}
		if limits.HasDeadLetterExchange {
			p.sendDeadLetters(q.node.name, limits, batch)
		}
		q.broker.inTransit.Add(-int64(len(batch)))
	}
	clear(copies)
	q.spare = emptied(copies[:0])
}

// A letterKey picks out the copies of a batch that make the same dead letter.
type letterKey struct {
	message *Message
	reason  Reason
}

func (p *Publisher) sendDeadLetters(queue string, limits *Limits, copies []dropped) {
	now := time.Now()
	made := map[letterKey]*Message{}
	for _, d := range copies {
		if !d.deadLetter {
			continue
		}
		key := letterKey{d.Message, d.reason}
		letter := made[key]
		if letter == nil {
			letter = d.Message.deadLetter(queue, limits, d.reason, now)
			made[key] = letter
		}
		p.own = append(p.own, Publishing{letter, d.ID})
	}
	p.sendOwn(origin{deadLetters: true})
}
