package matchers

import (
	"sync"
	"sync/atomic"
)

func (t *trie) Match(key string, dst []uint32) []uint32 {
	version := t.version.Load()
	d := t.directory.Load()
	if d == nil {
		return dst
	}
	var w walk
	w.directory, w.lists, w.dst = *d, &t.lists, dst
	at := w.key.open(key)
	w.descend(&t.root, 0, at)
	if version&1 != 0 || t.version.Load() != version {
		t.mu.RLock()
		w.directory, w.dst = *t.directory.Load(), dst
		w.descend(&t.root, 0, at)
		t.mu.RUnlock()
	}
	if w.sources > 1 {
		return dropRepeats(w.dst, len(dst))
	}
	return w.dst
}

// A walk is one depth-first search of the trie for a key.
type walk struct {
	key       topic
	directory directory
	lists     *listTable
	dst       []uint32
	sources   int // how many patterns have added to dst; one alone has no repeats

	// Below a "#" edge a node can be reached many times. spanned holds the ids
	// of the nodes there whose own "#" edge has been followed.
	belowAnyWords bool
	spanned       map[uint32]struct{}
}

// descend collects what the subtree of n, whose path is h, gives for the key
// from offset at on. This loop is most of a match. topic.piece and segment.seek
// are too big for the compiler to inline, so it spells them out.
func (w *walk) descend(n *node, h path, at int) {
	for {
		s, id := n.loadState(), atomic.LoadUint32(&n.id)
		if s&(hasRest|hasAnyWords) != 0 {
			if s&hasRest != 0 {
				w.collect(n, s, rest)
			}
			if s&hasAnyWords != 0 {
				w.span(id, h, at)
			}
		}
		if at > len(w.key.text) {
			if s&hasExact != 0 {
				w.collect(n, s, exact)
			}
			return
		}

		p := piece{lo: w.key.load(at)}
		var nextWord int
		if dots := findByte(p.lo, '.'); dots != 0 {
			p.lo = throughFirst(p.lo, dots)
			at += firstByte(dots) + 1
			nextWord = at
		} else {
			p.hi = w.key.load(at + 8)
			dots = findByte(p.hi, '.')
			p.hi = throughFirst(p.hi, dots)
			at += firstByte(dots|1<<63) + 9
			if nextWord = at; dots == 0 && s&hasAnyWord != 0 {
				nextWord = w.key.nextWord(at)
			}
		}

		if s&hasAnyWord != 0 {
			h := h.wildcard(anyWord)
			seg := w.directory.segment(h)
			for slot := seg.home(h); ; slot = seg.next(slot) {
				child := &seg.nodes[slot]
				if atomic.LoadUint32(&child.parent) == id && atomic.LoadUint64(&child.lo) == anyWord {
					w.descend(child, h, nextWord)
					break
				}
				if child.isFree() {
					break
				}
			}
		}

		if h = h.word(p); s&wordBit(h) == 0 {
			return
		}
		seg := w.directory.segment(h)
		for slot := seg.home(h); ; slot = seg.next(slot) {
			if n = &seg.nodes[slot]; n.is(id, p) {
				break
			}
			if n.isFree() {
				return
			}
		}
	}
}

var spannedSets = sync.Pool{New: func() any { return map[uint32]struct{}{} }}

// span follows a "#" edge over none, one and each greater number of words.
// Shorter spans go first, so the first arrival at a deeper "#" edge has the
// most of the key left and covers every later one. Skipping those keeps the
// time within nodes times words.
func (w *walk) span(parent uint32, h path, at int) {
	outermost := !w.belowAnyWords
	if !outermost {
		if w.spanned == nil {
			w.spanned = spannedSets.Get().(map[uint32]struct{})
		}
		if _, done := w.spanned[parent]; done {
			return
		}
		w.spanned[parent] = struct{}{}
	}
	h = h.wildcard(anyWords)
	child := w.directory.find(h, parent, piece{lo: anyWords})
	if child == nil {
		return
	}

	w.belowAnyWords = true
	for ; at <= len(w.key.text); at = w.key.nextWord(at) {
		w.descend(child, h, at)
	}
	w.descend(child, h, at)
	w.belowAnyWords = !outermost

	if outermost && w.spanned != nil {
		clear(w.spanned)
		spannedSets.Put(w.spanned)
		w.spanned = nil
	}
}

func (w *walk) collect(n *node, s state, e ending) {
	w.sources++
	dest := atomic.LoadUint32(&n.dest)
	if s&inLists == 0 {
		w.dst = append(w.dst, dest)
	} else if lists := w.lists.get(dest); lists != nil {
		w.dst = lists[e].appendTo(w.dst)
	}
}
