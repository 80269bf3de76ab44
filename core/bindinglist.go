package core

import "sync/atomic"

// A bindingList is a set of bindings that readers walk without a lock beside one
// writer. Adding and removing take amortized constant time. A binding never moves
// within the slots that a reader holds, so a reader misses none that stays bound.
// The zero value is empty.
type bindingList struct {
	first atomic.Pointer[binding] // most lists need no more than this
	rest  atomic.Pointer[bindingBlock]
}

type bindingBlock struct {
	slots []atomic.Pointer[binding] // nil where a binding was removed
	used  atomic.Int32
	live  int32
	index map[*binding]int32 // built by the first removal from a long block
}

// shortBlock is the most slots that a removal searches one by one.
const shortBlock = 32

func (l *bindingList) empty() bool { return l.first.Load() == nil && l.rest.Load() == nil }

func (l *bindingList) appendTo(dst []*binding) []*binding {
	if b := l.first.Load(); b != nil {
		dst = append(dst, b)
	}
	if block := l.rest.Load(); block != nil {
		slots := block.slots[:block.used.Load()]
		for i := range slots {
			if b := slots[i].Load(); b != nil {
				dst = append(dst, b)
			}
		}
	}
	return dst
}

func (l *bindingList) add(b *binding) {
	if l.first.CompareAndSwap(nil, b) {
		return
	}
	block := l.rest.Load()
	if block == nil || int(block.used.Load()) == len(block.slots) {
		block = block.compacted()
		l.rest.Store(block)
	}
	block.push(b)
}

// remove deletes a binding that is in the list.
func (l *bindingList) remove(b *binding) {
	if l.first.CompareAndSwap(b, nil) {
		return
	}
	block := l.rest.Load()
	block.slots[block.find(b)].Store(nil)
	delete(block.index, b)
	block.live--
	switch {
	case block.live == 0:
		l.rest.Store(nil)
	case 4*block.live < block.used.Load():
		l.rest.Store(block.compacted())
	}
}

func (k *bindingBlock) push(b *binding) {
	at := k.used.Load()
	k.slots[at].Store(b)
	k.used.Store(at + 1)
	k.live++
	if k.index != nil {
		k.index[b] = at
	}
}

func (k *bindingBlock) find(b *binding) int32 {
	used := k.used.Load()
	if k.index == nil {
		// The newest bindings are the likeliest to go.
		for i := used - 1; i >= max(0, used-shortBlock); i-- {
			if k.slots[i].Load() == b {
				return i
			}
		}
		k.index = make(map[*binding]int32, k.live)
		for i := range used {
			if other := k.slots[i].Load(); other != nil {
				k.index[other] = i
			}
		}
	}
	return k.index[b]
}

// compacted returns a half-full copy of k, which may be nil, without its gaps.
func (k *bindingBlock) compacted() *bindingBlock {
	if k == nil {
		return &bindingBlock{slots: make([]atomic.Pointer[binding], 2)}
	}
	fresh := &bindingBlock{slots: make([]atomic.Pointer[binding], 2*k.live)}
	for i := range k.used.Load() {
		if b := k.slots[i].Load(); b != nil {
			fresh.push(b)
		}
	}
	return fresh
}
