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
	if len(w.dst)-len(dst) > 1 {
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

	// Below a "#" edge a node can be reached many times. spanned holds the ids
	// of the nodes there whose own "#" edge has been followed.
	belowAnyWords bool
	spanned       map[uint32]struct{}
}

// descend collects what the subtree of n gives for the key from offset at on.
// This loop is most of a match, so the usual cases of topic.piece and
// directory.find are written out in it.
func (w *walk) descend(n *node, path uint32, at int) {
	for {
		s, id := n.loadState(), atomic.LoadUint32(&n.id)
		if s&(hasRest|hasAnyWords) != 0 {
			if s&hasRest != 0 {
				w.collect(n, s, rest)
			}
			if s&hasAnyWords != 0 {
				w.span(id, path, at)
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
			if s&hasAnyWord != 0 {
				nextWord = w.key.nextWord(at + 8)
			}
			p.hi = w.key.load(at + 8)
			dots := findByte(p.hi, '.')
			p.hi = throughFirst(p.hi, dots)
			at += firstByte(dots|1<<63) + 9
		}

		if s&hasAnyWord != 0 {
			star := piece{lo: anyWord}
			path := extend(path, star)
			child := w.directory.first(path)
			if !child.is(id, star) {
				child = w.directory.find(path, id, star)
			}
			if child != nil {
				w.descend(child, path, nextWord)
			}
		}
		path = extend(path, p)
		if s&wordBit(path) == 0 {
			return
		}
		if n = w.directory.first(path); !n.is(id, p) {
			if n = w.directory.find(path, id, p); n == nil {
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
func (w *walk) span(parent, path uint32, at int) {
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
	edge := piece{lo: anyWords}
	path = extend(path, edge)
	child := w.directory.find(path, parent, edge)
	if child == nil {
		return
	}

	w.belowAnyWords = true
	for ; at <= len(w.key.text); at = w.key.nextWord(at) {
		w.descend(child, path, at)
	}
	w.descend(child, path, at)
	w.belowAnyWords = !outermost

	if outermost && w.spanned != nil {
		clear(w.spanned)
		spannedSets.Put(w.spanned)
		w.spanned = nil
	}
}

func (w *walk) collect(n *node, s state, e ending) {
	dest := atomic.LoadUint32(&n.dest)
	if s&inLists == 0 {
		w.dst = append(w.dst, dest)
	} else if lists := w.lists.get(dest); lists != nil {
		w.dst = lists[e].appendTo(w.dst)
	}
}
