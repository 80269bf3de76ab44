package matchers

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// A piece labels an edge of the trie. It is up to 16 bytes of a word and the
// dot that ends it, padded with zeros, so that two pieces compare as two pairs
// of integers. A longer word is a chain of pieces.
type piece struct{ lo, hi uint64 }

// The lo of a wildcard's piece holds two dots, which that of no word does.
const (
	anyWord  = '*'<<16 | '.'<<8 | '.'
	anyWords = '#'<<16 | '.'<<8 | '.'
)

// golden is 2⁶⁴ divided by the golden ratio. Multiplying by it spreads nearby
// numbers evenly over the high bits.
const golden = 0x9e3779b97f4a7c15

// hash folds a piece into 32 bits.
func (p piece) hash() uint32 {
	const scramble = 0xbb67ae8584caa73b // a regular word such as 00000000 would be a poor multiplier
	a, b := bits.Mul64(p.lo^scramble, p.hi^golden)
	return uint32(a ^ b>>32)
}

// A path is the hash of the edges from the root to a node.
type path uint32

// child extends a path by an edge, given the hash of its piece or a wildcard.
func (h path) child(edge uint32) path { return h*(golden>>32) + path(edge) }

// A topic is a key or pattern, read eight bytes at a time as if a dot followed it.
type topic struct {
	text string
	tail uint64 // the last seven bytes of text, and the dot
}

// open returns the offset of the first word. Any offset past len(text) means
// that no word is left.
func (t *topic) open(text string) (at int) {
	t.text, t.tail = text, '.'<<56
	if len(text) >= 8 {
		t.tail |= load64(text[len(text)-8:]) >> 8
		return 0
	}
	for i := range len(text) {
		t.tail |= uint64(text[i]) << (8 * (7 - len(text) + i))
	}
	if text == "" {
		return 1
	}
	return 0
}

// load returns the eight bytes at an offset from 0 to len(text). It checks
// the bounds once, where slicing would check them three more times.
func (t *topic) load(at int) uint64 {
	if at+8 <= len(t.text) {
		return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(t.text)), at))[:])
	}
	return t.tail >> (8 * (at + 7 - len(t.text)) & 63)
}

// piece returns the piece at an offset, and the offset of the next one.
func (t *topic) piece(at int) (p piece, next int) {
	p.lo = t.load(at)
	if dots := findByte(p.lo, '.'); dots != 0 {
		return piece{lo: throughFirst(p.lo, dots)}, at + firstByte(dots) + 1
	}
	p.hi = t.load(at + 8)
	dots := findByte(p.hi, '.')
	return piece{p.lo, throughFirst(p.hi, dots)}, at + firstByte(dots|1<<63) + 9
}

// nextWord returns the offset just past the first dot from at on.
func (t *topic) nextWord(at int) int {
	for ; ; at += 8 {
		if dots := findByte(t.load(at), '.'); dots != 0 {
			return at + firstByte(dots) + 1
		}
	}
}

// findByte sets the top bit of each byte of x that equals b. Above the lowest
// such byte it may mark others too.
func findByte(x uint64, b byte) uint64 {
	const ones = 0x0101010101010101
	x ^= ones * uint64(b)
	return (x - ones) &^ x & (ones << 7)
}

// firstByte returns the index of the lowest byte that findByte marked.
func firstByte(marks uint64) int { return bits.TrailingZeros64(marks) >> 3 }

// throughFirst clears the bytes of x above the lowest marked one, if any is marked.
func throughFirst(x, marks uint64) uint64 { return x & (marks ^ (marks - 1)) }

// load64 compiles to one little-endian load.
func load64(s string) uint64 { return binary.LittleEndian.Uint64([]byte(s)) }
