package core

import "math/bits"

// A ring is a first-in, first-out sequence of entries. The zero value is empty.
type ring struct {
	slots []entry // the length is a power of two; unused slots are zero
	head  int
	len   int

	// Since the size was last reviewed:
	peak    int32 // the greatest len
	dropped int32
}

const (
	minRing = 4
	// A ring up to keptRing slots shrinks only after it has stayed mostly empty for
	// reviewTurns times its size in entries, so that a steady swing in depth
	// allocates nothing. A larger one shrinks as it drains.
	keptRing    = 1 << 17
	reviewTurns = 64
)

func (r *ring) at(i int) *entry { return &r.slots[(r.head+i)&(len(r.slots)-1)] }

// span returns the n entries from position i on, which may wrap into a second part.
func (r *ring) span(i, n int) (first, second []entry) {
	start := (r.head + i) & (len(r.slots) - 1)
	if over := start + n - len(r.slots); over > 0 {
		return r.slots[start:], r.slots[:over]
	}
	return r.slots[start : start+n], nil
}

// extend adds n entries for the caller to fill in.
func (r *ring) extend(n int) (first, second []entry) {
	if r.len+n > len(r.slots) {
		r.resize(r.len + n)
	}
	r.len += n
	return r.span(r.len-n, n)
}

func (r *ring) push(e entry) {
	if r.len == len(r.slots) {
		r.resize(r.len + 1)
	}
	*r.at(r.len) = e
	r.len++
}

// pushFrom appends the n entries of source from position i on.
func (r *ring) pushFrom(source *ring, i, n int) {
	first, second := source.span(i, n)
	r.pushAll(first)
	if len(second) > 0 {
		r.pushAll(second)
	}
}

func (r *ring) pushAll(entries []entry) {
	first, second := r.extend(len(entries))
	copy(second, entries[copy(first, entries):])
}

// drop removes the first n entries, of which there is at least one.
func (r *ring) drop(n int) {
	if n == 1 {
		r.slots[r.head] = entry{}
	} else {
		first, second := r.span(0, n)
		clear(first)
		clear(second)
	}
	r.peak = max(r.peak, int32(r.len))
	r.head = (r.head + n) & (len(r.slots) - 1)
	if r.len -= n; r.len == 0 {
		r.head = 0 // a ring that is mostly empty then keeps to one cache line
	}
	r.dropped += int32(n)
	if int(r.dropped) > reviewTurns*len(r.slots) || len(r.slots) > keptRing {
		r.review()
	}
}

func (r *ring) review() {
	size := len(r.slots)
	switch {
	case size > keptRing && r.len < size/8:
		r.resize(max(2*r.len, keptRing))
	case int(r.peak) < size/16 && size <= keptRing:
		r.resize(4 * int(r.peak))
	}
	r.peak, r.dropped = int32(r.len), 0
}

// resize moves the entries to slots with room for n.
func (r *ring) resize(n int) {
	slots := make([]entry, 1<<bits.Len(uint(max(n, minRing)-1)))
	if r.len > 0 {
		first, second := r.span(0, r.len)
		copy(slots[copy(slots, first):], second)
	}
	if len(r.slots) < minRing {
		clear(r.slots) // these are part of a Consumer, which would keep their messages alive
	}
	r.slots, r.head = slots, 0
}
