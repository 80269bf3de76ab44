package core_test

import (
	"cmp"
	"slices"

	"pgregory.net/rapid"

	"github.com/mqbench/mqbench/core"
)

// A modelQueue is the reference for one queue. It finds its head by looking at every ready copy.
type modelQueue struct {
	kind          core.QueueType
	maxLength     int // -1 for none
	deliveryLimit int64
	maxPriority   uint8
	singleActive  bool

	ready               []modelCopy // in the order they became so
	consumers, rotation []*modelConsumer
	active              *modelConsumer
	turns               int
}

type modelCopy struct {
	id, tag  uint64
	priority uint8
	requeues int64
	front    bool // has been returned to the front of a quorum queue
}

func anyQueue(t *rapid.T) *modelQueue {
	return &modelQueue{
		kind:          rapid.SampledFrom([]core.QueueType{core.Classic, core.Quorum, core.Classic, core.Stream}).Draw(t, "type"),
		maxLength:     rapid.SampledFrom([]int{-1, -1, 0, 5}).Draw(t, "length"),
		deliveryLimit: rapid.Int64Range(-1, 2).Draw(t, "delivery limit"),
		maxPriority:   rapid.SampledFrom([]uint8{0, 0, 5}).Draw(t, "priorities"),
		singleActive:  rapid.IntRange(0, 3).Draw(t, "single active") == 3,
	}
}

func (q *modelQueue) arguments() core.Table {
	arguments := core.Table{"x-queue-type": string(q.kind)}
	switch q.kind {
	case core.Stream:
		return arguments
	case core.Quorum:
		arguments["x-delivery-limit"] = q.deliveryLimit
	case core.Classic:
		arguments["x-max-priority"] = int(q.maxPriority)
	}
	if arguments["x-single-active-consumer"] = q.singleActive; q.maxLength >= 0 {
		arguments["x-max-length"] = q.maxLength
	}
	return arguments
}

func (q *modelQueue) publish(id uint64, priority uint8) {
	if q.kind == core.Quorum {
		priority = min(priority/5, 1)
	} else {
		priority = min(priority, q.maxPriority)
	}
	q.ready = append(q.ready, modelCopy{id: id, priority: priority})
	q.dispatch()
	q.trim()
}

func (q *modelQueue) requeue(c modelCopy, closing bool) {
	c.requeues++
	if q.kind == core.Quorum {
		c.priority, c.front = 0, closing || q.deliveryLimit >= 0
	}
	if q.kind == core.Classic || q.kind == core.Quorum && (q.deliveryLimit < 0 || c.requeues <= q.deliveryLimit) {
		q.ready = append(q.ready, c)
	}
}

func (q *modelQueue) pop() modelCopy {
	i := slices.IndexFunc(q.ready, func(c modelCopy) bool { return c.front })
	switch {
	case q.kind == core.Classic:
		i = slices.Index(q.ready, slices.MinFunc(q.ready, func(a, b modelCopy) int {
			return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.id, b.id))
		}))
	case i < 0:
		if q.turns++; q.turns%3 != 0 {
			i = slices.IndexFunc(q.ready, func(c modelCopy) bool { return c.priority > 0 })
		}
		i = max(i, 0)
	}
	head := q.ready[i]
	q.ready = slices.Delete(q.ready, i, i+1)
	return head
}

func (q *modelQueue) dispatch() {
	if q.kind == core.Stream {
		for _, c := range q.consumers {
			for ; c.offset < len(q.ready) && !c.full(); c.offset++ {
				c.expect(q.ready[c.offset])
			}
		}
		return
	}
	for len(q.ready) > 0 && len(q.rotation) > 0 {
		c := q.rotation[0]
		if q.rotation = q.rotation[1:]; c.full() {
			continue
		}
		if c.expect(q.pop()); q.kind == core.Classic || !c.full() {
			q.rotation = append(q.rotation, c)
		}
	}
}

func (q *modelQueue) trim() {
	for q.kind != core.Stream && q.maxLength >= 0 && len(q.ready) > q.maxLength {
		q.pop()
	}
}

func (q *modelQueue) backlog() int {
	if q.kind != core.Stream || len(q.consumers) == 0 {
		return len(q.ready)
	}
	return len(q.ready) - slices.MinFunc(q.consumers, func(a, b *modelConsumer) int { return a.offset - b.offset }).offset
}

func (c *modelConsumer) expect(sent modelCopy) {
	c.lastTag++
	sent.tag = c.lastTag
	c.unacked, c.expected = append(c.unacked, sent), append(c.expected, sent)
}

func (c *modelConsumer) refill() {
	q := c.queue
	if q.singleActive && len(q.consumers) > 0 {
		if !slices.Contains(q.consumers, q.active) {
			if q.active = q.consumers[0]; q.kind == core.Quorum {
				q.active = slices.MaxFunc(q.consumers, func(a, b *modelConsumer) int { return a.prefetch - b.prefetch })
			}
		}
		c = q.active
	}
	if !c.cancelled && !c.full() && !slices.Contains(q.rotation, c) {
		q.rotation = append(q.rotation, c)
	}
	if q.kind == core.Quorum {
		q.dispatch()
	}
	q.trim()
	q.dispatch()
}
