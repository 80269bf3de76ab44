package core

import (
	"reflect"
	"slices"
	"time"
	"unsafe"
)

// A dropped copy has left its queue, and waits for the shard to be unlocked.
type dropped struct {
	Publishing
	from       *dropOrigin
	reason     Reason
	deadLetter bool
}

// A dropOrigin is a queue as its dropped copies need it. It never changes, so they read it without a lock.
type dropOrigin struct {
	name   string
	limits Limits
}

// forwardBatch is the most copies that are moved on as one batch.
const forwardBatch = 1024

// drop notes that e leaves q unconsumed.
func (q *queue) drop(e entry, reason Reason, deadLetter bool) {
	deadLetter = deadLetter && q.limits.HasDeadLetterExchange
	if q.stopped || !deadLetter && q.broker.options.OnDrop == nil {
		return
	}
	if requeues := e.requeues(); requeues.count > 0 {
		e.Message = requeues.original
	}
	q.shard.dropped = append(q.shard.dropped, dropped{e.Publishing, q.source, reason, deadLetter})
	q.shard.drops++
}

// forward moves on what the shards' queues have dropped, and what that makes other queues
// drop. The caller holds no lock.
func (b *Broker) forward(dropping []*shard) {
	if len(dropping) == 0 {
		return
	}
	p := b.publishers.Get().(*Publisher)
	defer b.publishers.Put(p)
	p.dropping = append(p.dropping, dropping...)
	for len(p.dropping) > 0 { // forwarding may add to the list
		last := len(p.dropping) - 1
		s := p.dropping[last]
		p.dropping = p.dropping[:last]
		s.forward(p)
	}
}

// forward moves on s's dropped copies. Whoever dropped one waits here until it has
// moved, so that publishers cannot pile them up.
func (s *shard) forward(p *Publisher) {
	s.forwardMu.Lock()
	defer s.forwardMu.Unlock()
	s.mu.Lock()
	copies := s.dropped
	s.dropped, s.spare = s.spare, nil
	s.mu.Unlock()
	for batch := range slices.Chunk(copies, forwardBatch) {
		if onDrop := p.broker.options.OnDrop; onDrop != nil {
			for _, d := range batch {
				onDrop(d.from.name, d.reason, d.Publishing)
			}
		}
		if p.own = s.letters.appendFor(p.own, batch, p.broker.options.Clock); len(p.own) > 0 {
			p.sendOwn(origin{deadLetters: true})
		}
		s.inTransit.Add(-int64(len(batch)))
	}
	clear(copies)
	s.spare = emptied(copies[:0])
}

// A letterCache lets the dead letters of like messages share their headers, which are
// costly to make. A retry loop then makes them once for each queue and round.
type letterCache struct {
	date    time.Time // of the deaths in letters
	letters map[letterKey]Message
}

// maxCachedLetters bounds each shard's cache, to about a megabyte.
const maxCachedLetters = 512

// A letterKey holds all that a dead letter depends on, but for its body, priority and date.
type letterKey struct {
	from    *dropOrigin
	reason  Reason
	history *history
	headers unsafe.Pointer // identifies the map

	exchange, routingKey, expiration string // left out after an earlier death, whose history implies them
}

// appendFor appends the dead letters of the copies that are to have one.
func (c *letterCache) appendFor(letters []Publishing, copies []dropped, clock Clock) []Publishing {
	var previous dropped
	var letter *Message
	for _, d := range copies {
		if !d.deadLetter {
			continue
		}
		if letter == nil {
			if date := dateOf(clock); !date.Equal(c.date) {
				c.date, c.letters = date, nil
			}
		}
		if d.Message != previous.Message || d.from != previous.from || d.reason != previous.reason {
			previous, letter = d, c.letterFor(d)
		}
		letters = append(letters, Publishing{letter, d.ID})
	}
	return letters
}

func (c *letterCache) letterFor(d dropped) *Message {
	m := d.Message
	key := letterKey{from: d.from, reason: d.reason, history: m.history, headers: reflect.ValueOf(m.Headers).UnsafePointer()}
	if !m.dead() {
		key.exchange, key.routingKey, key.expiration = m.Exchange, m.RoutingKey, m.Expiration
	}
	letter, found := c.letters[key]
	if !found {
		if c.letters == nil {
			c.letters = map[letterKey]Message{}
		} else if len(c.letters) == maxCachedLetters {
			clear(c.letters)
		}
		letter = m.deadLetter(d.from, d.reason, c.date)
		letter.Body = nil
		c.letters[key] = letter
	}
	letter.Priority, letter.Body = m.Priority, m.Body
	return &letter
}
