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
		t.mu.Lock()
		w.directory, w.dst = *t.directory.Load(), dst
		w.descend(&t.root, 0, at)
		t.mu.Unlock()
	}
	if w.sources > 1 {
		return dropRepeats(w.dst, len(dst))
	}
	return w.dst
}

// A walk is one search of the trie for a key.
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

// maxWidth is how many branches of the trie one call of descend follows side by side.
const maxWidth = 4

// descend collects what the subtree of n, whose path is h, gives for the key from
// offset at on. It goes breadth first, so each word is read once and the cache
// misses of the branches overlap. This loop is most of a match. It spells out
// topic.piece and segment.seek, which are too big for the compiler to inline.
func (w *walk) descend(n *node, h path, at int) {
	const size = 2 * maxWidth // a branch forks in two at most
	var queue [size]struct {
		n *node
		h path
	}
	queue[0].n, queue[0].h = n, h
	for head, tail := uint(0), uint(1); head < tail; {
		for ; tail-head > maxWidth; head++ {
			w.descend(queue[head%size].n, queue[head%size].h, at)
		}
		if at > len(w.key.text) {
			for ; head < tail; head++ {
				n := queue[head%size].n
				if s := n.loadState(); s&(hasExact|hasRest|hasAnyWords) != 0 {
					w.collect(n, queue[head%size].h, s, at)
				}
			}
			return
		}

		start, p := at, piece{lo: w.key.load(at)}
		dots := findByte(p.lo, '.')
		if dots != 0 {
			p.lo = throughFirst(p.lo, dots)
			at += firstByte(dots) + 1
		} else {
			p.hi = w.key.load(at + 8)
			dots = findByte(p.hi, '.')
			p.hi = throughFirst(p.hi, dots)
			at += firstByte(dots|1<<63) + 9
		}
		hash := p.hash()
		bit := wordBit(hash)

		for end := tail; head < end; head++ {
			n, h := queue[head%size].n, queue[head%size].h
			s, id := n.loadState(), atomic.LoadUint32(&n.id)
			if s&(hasRest|hasAnyWords) != 0 {
				w.collect(n, h, s&^hasExact, start)
			}
			if s&bit != 0 {
				h := h.child(hash)
				seg := w.directory.segment(h)
				for slot := seg.home(h); ; slot = seg.next(slot) {
					if n = element(seg.nodes, slot); n.is(id, p) {
						queue[tail%size].n, queue[tail%size].h = n, h
						tail++
						break
					}
					if n.isFree() {
						break
					}
				}
			}
			if s&hasAnyWord != 0 {
				h := h.child(anyWord)
				seg := w.directory.segment(h)
				for slot := seg.home(h); ; slot = seg.next(slot) {
					if n = element(seg.nodes, slot); uint64(atomic.LoadUint32(&n.parent)^id)|(atomic.LoadUint64(&n.lo)^anyWord) == 0 {
						if dots == 0 { // the word goes on, and "*" takes all of it
							w.descend(n, h, w.key.nextWord(at))
						} else {
							queue[tail%size].n, queue[tail%size].h = n, h
							tail++
						}
						break
					}
					if n.isFree() {
						break
					}
				}
			}
		}
	}
}

// collect adds the destinations of n whose endings are in s, and those below its "#" edge.
func (w *walk) collect(n *node, h path, s state, at int) {
	if s&hasAnyWords != 0 {
		w.span(atomic.LoadUint32(&n.id), h, at)
	}
	if s&(hasExact|hasRest) == 0 {
		return
	}
	dest := atomic.LoadUint32(&n.dest)
	if s&inLists == 0 {
		w.dst = append(w.dst, dest)
		w.sources++
	} else if lists := w.lists.get(dest); lists != nil {
		for e := range lists {
			if s&ending(e).bit() != 0 {
				w.dst = lists[e].appendTo(w.dst)
				w.sources++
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
	h = h.child(anyWords)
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
