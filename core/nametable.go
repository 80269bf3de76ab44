package core

import (
	"hash/maphash"
	"math/bits"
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
	name  string
	value V
}

var nameSeed = maphash.MakeSeed()

// hashName never returns 0.
func hashName(name string) uint64 {
	return maphash.String(nameSeed, name) | 1<<63
}

func (t *nameTable[V]) view() []nameSlot[V] {
	if slots := t.slots.Load(); slots != nil {
		return *slots
	}
	return nil
}

// get returns the value of name, or nil.
func (t *nameTable[V]) get(name string) *V {
	slots := t.view()
	if len(slots) == 0 {
		return nil
	}
	hash := hashName(name)
	for i := hash; ; i++ {
		slot := &slots[i&uint64(len(slots)-1)]
		switch slot.hash.Load() {
		case hash:
			if e := slot.entry.Load(); e != nil && e.name == name {
				return &e.value
			}
		case 0:
			return nil
		}
	}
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
	if value := t.get(name); value != nil {
		return value
	}
	e := &named[V]{name: name}
	t.insert(e)
	return &e.value
}

// insert adds an entry whose name is not in the table.
func (t *nameTable[V]) insert(e *named[V]) {
	if 2*int(t.used) >= len(t.view()) {
		t.rebuild(int(t.live) + int(t.live)/2)
	}
	t.place(t.view(), hashName(e.name), e)
	t.live++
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
	slots, hash := t.view(), hashName(name)
	for i := hash; ; i++ {
		slot := &slots[i&uint64(len(slots)-1)]
		if e := slot.entry.Load(); e != nil && slot.hash.Load() == hash && e.name == name {
			slot.entry.Store(nil)
			break
		}
	}
	t.live--
	if 16*int(t.live+1) < len(slots) {
		t.rebuild(2 * int(t.live))
	}
}

// rebuild swaps in slots without vacated ones, under half full with n entries.
func (t *nameTable[V]) rebuild(n int) {
	old := t.view()
	slots := make([]nameSlot[V], 2<<bits.Len(uint(n)))
	t.used = 0
	for i := range old {
		if e := old[i].entry.Load(); e != nil {
			t.place(slots, old[i].hash.Load(), e)
		}
	}
	t.slots.Store(&slots)
}
