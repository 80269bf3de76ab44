package core

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"sync/atomic"
)

// A nameTable maps strings to values. Any number of readers use it without a lock
// beside one writer. Unlike sync.Map it boxes nothing, and a hit reads one slot.
// The zero value is empty.
type nameTable[V any] struct {
	slots atomic.Pointer[[]nameSlot[V]] // open addressing; the length is a power of two
	live  int32
	used  int32 // live and vacated slots
}

// A nameSlot is free while its hash is 0, and vacated while its entry is nil.
type nameSlot[V any] struct {
	hash  atomic.Uint64
	entry atomic.Pointer[named[V]]
}

type named[V any] struct {
	digest digest
	name   string
	value  V
}

// A digest and a length identify a name of up to digestBytes exactly, so that finding
// one neither calls a hash function nor reads the stored text. Those two would
// otherwise be the largest costs of a publish.
type digest struct{ head, tail uint64 }

const digestBytes = 16

var nameSeed = [2]uint64{rand.Uint64(), rand.Uint64()}

func mix(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a^nameSeed[0], b^nameSeed[1])
	return hi ^ lo
}

func load64(s string) uint64 { return binary.LittleEndian.Uint64([]byte(s)) }
func load32(s string) uint64 { return uint64(binary.LittleEndian.Uint32([]byte(s))) }

func (t *nameTable[V]) view() []nameSlot[V] {
	if slots := t.slots.Load(); slots != nil {
		return *slots
	}
	return nil
}

// get returns the value of name, or nil.
func (t *nameTable[V]) get(name string) *V {
	value, _, _ := t.find(name)
	return value
}

// find returns the value of name, or nil, and what inserting it would need. The hash
// is never 0.
func (t *nameTable[V]) find(name string) (value *V, hash uint64, d digest) {
	switch n := len(name); {
	case n >= 8:
		d = digest{load64(name), load64(name[n-8:])}
		for i := 8; i < n-8; i += 8 {
			d.head = mix(d.head, load64(name[i:]))
		}
	case n >= 4:
		d = digest{load32(name), load32(name[n-4:])}
	case n > 0:
		d = digest{uint64(name[0]) | uint64(name[n/2])<<8, uint64(name[n-1])}
	}
	hash = mix(mix(d.head, d.tail), uint64(len(name))) | 1<<63
	slots := t.view()
	for i := hash; len(slots) > 0; i++ {
		slot := &slots[i&uint64(len(slots)-1)]
		switch slot.hash.Load() {
		case hash:
			e := slot.entry.Load()
			if e != nil && e.digest == d && len(e.name) == len(name) && (len(name) <= digestBytes || e.name == name) {
				return &e.value, hash, d
			}
		case 0:
			return nil, hash, d
		}
	}
	return nil, hash, d
}

// all yields the entries in no particular order.
func (t *nameTable[V]) all(yield func(string, *V) bool) {
	slots := t.view()
	for i := range slots {
		if e := slots[i].entry.Load(); e != nil && !yield(e.name, &e.value) {
			return
		}
	}
}

// ensure returns the value of name, adding a zero value if there is none.
func (t *nameTable[V]) ensure(name string) *V {
	value, hash, d := t.find(name)
	if value == nil {
		value = t.add(hash, &named[V]{digest: d, name: name})
	}
	return value
}

// insert adds an entry whose name is not in the table. Readers see it whole.
func (t *nameTable[V]) insert(e *named[V]) {
	var hash uint64
	_, hash, e.digest = t.find(e.name)
	t.add(hash, e)
}

func (t *nameTable[V]) add(hash uint64, e *named[V]) *V {
	if slotsFor(int(t.used)+1) > len(t.view()) {
		t.rebuild(int(t.live) + int(t.live)/2 + 1)
	}
	t.place(t.view(), hash, e)
	t.live++
	return &e.value
}

func (t *nameTable[V]) place(slots []nameSlot[V], hash uint64, e *named[V]) {
	for i := hash; ; i++ {
		slot := &slots[i&uint64(len(slots)-1)]
		if slot.entry.Load() == nil {
			slot.entry.Store(e)
			if slot.hash.Swap(hash) == 0 {
				t.used++
			}
			return
		}
	}
}

// remove deletes a name that is in the table.
func (t *nameTable[V]) remove(name string) {
	slots := t.view()
	value, hash, _ := t.find(name)
	for i := hash; ; i++ {
		slot := &slots[i&uint64(len(slots)-1)]
		if e := slot.entry.Load(); e != nil && &e.value == value {
			slot.entry.Store(nil)
			break
		}
	}
	t.live--
	if 8*slotsFor(int(t.live)+1) < len(slots) {
		t.rebuild(2 * int(t.live))
	}
}

// slotsFor returns how many slots n entries need. A table that fits the processor's
// cache is kept sparse, since a second probe is a mispredicted branch.
func slotsFor(n int) int {
	const sparseFrom, sparseSlots = 4, 1 << 13
	if n < sparseFrom {
		return 2 * n
	}
	return max(2*n, min(8*n, sparseSlots))
}

// rebuild swaps in slots without vacated ones, with room for n entries.
func (t *nameTable[V]) rebuild(n int) {
	old := t.view()
	slots := make([]nameSlot[V], 1<<bits.Len(uint(slotsFor(max(n, 1))-1)))
	t.used = 0
	for i := range old {
		if e := old[i].entry.Load(); e != nil {
			t.place(slots, old[i].hash.Load(), e)
		}
	}
	t.slots.Store(&slots)
}
