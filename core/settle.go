package core

import (
	"cmp"
	"slices"
)

// A settlement is how a delivery is settled.
type settlement uint8

const (
	acked settlement = iota
	rejected
	requeued
	abandoned // requeued because its consumer has closed
)

// Ack settles the delivery with this tag, and with multiple all before it; tag 0
// with multiple stands for all that were received. A tag that is not outstanding is
// an Error with PreconditionFailed, which settles nothing and leaves c open.
func (c *Consumer) Ack(tag uint64, multiple bool) error { return c.settleOne(tag, multiple, acked) }

// Nack is like Ack, but gives the messages back to the queue, or without requeue drops or
// dead-letters them. On a stream it is the same as Ack.
func (c *Consumer) Nack(tag uint64, multiple, requeue bool) error {
	if requeue {
		return c.settleOne(tag, multiple, requeued)
	}
	return c.settleOne(tag, multiple, rejected)
}

func (c *Consumer) settleOne(tag uint64, multiple bool, f settlement) error {
	c.queue.Lock()
	err := c.settle(tag, multiple, f)
	c.refill()
	c.queue.Unlock()
	return err
}

// AckEach is Ack for each of the tags in turn, under one lock. It stops at the
// first error.
func (c *Consumer) AckEach(tags []uint64, multiple bool) (err error) {
	run := 0
	for run < len(tags) && tags[run] == tags[0]+uint64(run) {
		run++
	}
	c.queue.Lock()
	if run > 0 && tags[0] == c.firstTag && run <= int(c.received) && !multiple {
		c.settleHeld(run, acked)
		tags = tags[run:]
	}
	for i := 0; i < len(tags) && err == nil; i++ {
		err = c.settle(tags[i], multiple, acked)
	}
	c.refill()
	c.queue.Unlock()
	return err
}

func (c *Consumer) settle(tag uint64, multiple bool, f settlement) error {
	switch position := tag - c.firstTag; {
	case c.closed:
		return ErrClosed
	case tag == 0 && multiple:
		c.settleAll(f)
	case tag < c.firstTag:
		i, found := c.skipped.find(tag)
		if !found {
			return unknownTag(tag)
		}
		if multiple {
			c.settleSkipped(0, i+1, f)
		} else {
			c.settleSkipped(i, i+1, f)
		}
	case position >= uint64(c.received):
		return unknownTag(tag)
	case multiple:
		c.settleSkipped(0, len(c.skipped.entries), f)
		c.settleHeld(int(position)+1, f)
	default:
		c.skip(int(position))
		c.settleHeld(1, f)
	}
	return nil
}

func unknownTag(tag uint64) error { return invalid("unknown delivery tag %d", tag) }

func (c *Consumer) settleAll(f settlement) {
	c.settleSkipped(0, len(c.skipped.entries), f)
	c.settleHeld(int(c.received), f)
}

// settleHeld settles the first n of held.
func (c *Consumer) settleHeld(n int, f settlement) {
	if f != acked {
		for i := range n {
			c.queue.takeBack(*c.held.at(i), f)
		}
	}
	c.advance(n)
	c.free(n)
}

// skip moves the first n of held, which an ack has passed over, out of its way.
func (c *Consumer) skip(n int) {
	for i := range n {
		c.skipped.entries = append(c.skipped.entries, skippedEntry{c.firstTag + uint64(i), *c.held.at(i)})
	}
	c.advance(n)
}

func (c *Consumer) advance(n int) {
	if n > 0 {
		c.held.drop(n)
		c.firstTag += uint64(n)
		c.received -= int32(n)
	}
}

func (c *Consumer) free(n int) {
	c.room += n
	c.queue.unacked -= n
}

func (c *Consumer) settleSkipped(from, to int, f settlement) {
	if from == to {
		return
	}
	for i := max(from, c.skipped.first); i < to; i++ {
		if e := &c.skipped.entries[i].entry; e.Message != nil {
			c.queue.takeBack(*e, f)
			*e = entry{}
			c.skipped.gaps++
			c.free(1)
		}
	}
	c.skipped.tidy()
}

// refill uses the room that settling has made, and deals what it has requeued.
func (c *Consumer) refill() {
	q := c.queue
	if c.next == nil && c.room > 0 && c.active {
		if q.stream {
			c.catchUp()
			return
		}
		q.join(c)
	}
	if q.depth == 0 {
		return
	}
	if q.bounded {
		if q.quorum { // a classic queue drops what is requeued past its limit, even if a consumer has room
			q.dispatch()
		}
		q.trim()
	}
	q.dispatch()
}

// A skippedList holds, in order of tag, the unsettled deliveries that a later one has
// overtaken. Keeping them apart leaves held free of gaps, so that one forgotten delivery
// does not pin the memory of all that follow it.
type skippedList struct {
	entries []skippedEntry
	gaps    int // settled entries, whose Message is nil
	first   int // all before it are gaps
}

type skippedEntry struct {
	tag   uint64
	entry entry
}

func (l *skippedList) find(tag uint64) (int, bool) {
	i, found := slices.BinarySearchFunc(l.entries, tag, func(e skippedEntry, tag uint64) int { return cmp.Compare(e.tag, tag) })
	return i, found && l.entries[i].entry.Message != nil
}

// tidy removes the gaps once they are half of the list.
func (l *skippedList) tidy() {
	isGap := func(e skippedEntry) bool { return e.entry.Message == nil }
	if 2*l.gaps >= len(l.entries) {
		*l = skippedList{entries: emptied(slices.DeleteFunc(l.entries, isGap))}
		return
	}
	for isGap(l.entries[l.first]) {
		l.first++
	}
}
