package core

import (
	"encoding/binary"
	"math"
	"slices"
	"sort"
	"strconv"
	"sync/atomic"
)

const (
	argHashHeader   = "hash-header"
	argHashProperty = "hash-property"
)

// HashedBy returns what a consistent-hash exchange hashes: a header, a property, or, if
// both are empty, the routing key. A Message has none of the properties that can be
// hashed, so such an exchange sends them all one way, as it does those without the header.
func (x Exchange) HashedBy() (header, property string) {
	header, _ = asText(x.Arguments[argHashHeader])
	property, _ = asText(x.Arguments[argHashProperty])
	return header, property
}

// Weight reads the key of a binding from a consistent-hash exchange.
func (b Binding) Weight() (int, error) {
	weight, err := strconv.ParseInt(b.RoutingKey, 10, 32)
	if err != nil || weight < 1 {
		return 0, invalid("binding from %q to %q: on a consistent-hash exchange the key is a weight from 1 to %d, not %q",
			b.Source, b.Destination, math.MaxInt32, b.RoutingKey)
	}
	return int(weight), nil
}

// A hashRing is the index of a consistent-hash exchange: a row of slots, to which each
// destination's first binding appends as many as its weight.
type hashRing struct {
	header, property string
	spans            atomic.Pointer[[]slotRange] // readers take no lock, so a published span never changes
	placed           map[*node]bool
}

// A slotRange is the slots of one binding, which run up to but not including end.
type slotRange struct {
	binding *binding
	end     int
}

func newHashRing(x Exchange) *hashRing {
	ring := &hashRing{placed: map[*node]bool{}}
	ring.header, ring.property = x.HashedBy()
	ring.spans.Store(new([]slotRange))
	return ring
}

func appendSpan(spans []slotRange, b *binding) []slotRange {
	end, _ := b.declaration().Weight() // checked when b was made
	if len(spans) > 0 {
		end += spans[len(spans)-1].end
	}
	return append(spans, slotRange{b, end})
}

func (x *hashRing) add(b *binding) {
	if !x.placed[b.dest] {
		x.placed[b.dest] = true
		spans := appendSpan(*x.spans.Load(), b)
		x.spans.Store(&spans)
	}
}

// remove takes away the destination's slots, even if another binding made them.
func (x *hashRing) remove(b *binding) {
	delete(x.placed, b.dest)
	var spans []slotRange
	for _, s := range *x.spans.Load() {
		if s.binding.dest != b.dest {
			spans = appendSpan(spans, s.binding)
		}
	}
	x.spans.Store(&spans)
}

func (x *hashRing) lookup(key string, headers Table, dst []*binding) []*binding {
	spans := *x.spans.Load()
	if len(spans) == 0 {
		return dst
	}
	var hash uint64
	switch {
	case x.property != "":
		hash = hashValue(nil)
	case x.header != "":
		hash = hashValue(headers[x.header])
	default:
		hash = hashText(key)
	}
	slot := jump(hash, spans[len(spans)-1].end)
	return append(dst, spans[sort.Search(len(spans), func(i int) bool { return spans[i].end > slot })].binding)
}

// hashValue gives the number that RabbitMQ derives from a header. Doubles, times, arrays
// and tables are spread as evenly as there, but not to the same slots.
func hashValue(value any) uint64 {
	if n, ok := asInteger(value); ok {
		return uint64(n)
	}
	if text, ok := asText(value); ok {
		return hashText(text)
	}
	switch value {
	case nil:
		return 45914356
	case true:
		return 506293
	case false:
		return 7111573
	}
	return hashText(string(appendValue(nil, value)))
}

// hashText is Erlang's phash2 of a binary: 27 bits of Jenkins' lookup2.
func hashText(text string) uint64 {
	if text == "" {
		return 13708901
	}
	a, b, c := uint32(0x9e3779b9), uint32(0x9e3779b9), uint32(0x08d12e65)
	for rest, last := text, false; !last; {
		var block [12]byte
		n := copy(block[:], rest)
		rest, last = rest[n:], n < len(block)
		third := binary.LittleEndian.Uint32(block[8:])
		if last {
			third = third<<8 + uint32(len(text))
		}
		a, b, c = a+binary.LittleEndian.Uint32(block[:]), b+binary.LittleEndian.Uint32(block[4:]), c+third
		for _, shift := range [3][3]uint{{13, 8, 13}, {12, 16, 5}, {3, 10, 15}} {
			a = (a - b - c) ^ c>>shift[0]
			b = (b - c - a) ^ a<<shift[1]
			c = (c - a - b) ^ b>>shift[2]
		}
	}
	return uint64(c & (1<<27 - 1))
}

// jump is the jump consistent hash, with its draws from Erlang's xorshift1024* generator.
func jump(hash uint64, slots int) int {
	part := func(multiplier uint64) uint64 { return (hash + 1) * multiplier % (1 << 21) }
	seed := part(2097131)<<43 + part(2097133)<<22 + part(2097143)<<1 + 1
	var state [16]uint64
	for i := range slices.Backward(state[:]) {
		seed ^= seed >> 12
		seed ^= seed << 25
		seed ^= seed >> 27
		state[i] = seed * 2685821657736338717
	}
	for slot, i := 0, 0; ; i++ {
		u, w := state[i%16], &state[(i+1)%16]
		*w ^= *w << 31
		*w ^= *w>>11 ^ u ^ u>>30
		next := float64(slot+1) / (float64(*w*1181783497276652981) / (1 << 64))
		if next >= float64(slots) {
			return slot
		}
		slot = int(next)
	}
}
