package matchers

import (
	"hash/maphash"
	"math/bits"
)

// A packedKey holds a key of usual length as four overlapping runs of 16
// bytes. Hashing and comparing those takes no branch on the length, which the
// processor could not predict and which would cost as much as the rest of a hit.
type packedKey struct {
	size  int
	runs  [8]uint64
	other string // a key of any other length
}

// pack fills a zero packedKey and returns its hash.
func (k *packedKey) pack(key string) uint64 {
	k.size = len(key)
	last := len(key) - 16
	if last < 0 || last > 48 {
		k.other = key
		return maphash.String(hashSeed, key)
	}
	run := func(i, at int, salt uint64) uint64 {
		text := key[at : at+16]
		k.runs[i], k.runs[i+1] = load64(text[:8]), load64(text[8:])
		a, b := bits.Mul64(k.runs[i]^salt, k.runs[i+1]^golden)
		return a ^ b
	}
	step := int(uint(last+2) / 3)
	sum := run(0, 0, 0xbb67ae8584caa73b) + run(2, step, 0x3c6ef372fe94f82b) +
		run(4, last-step, 0xa54ff53a5f1d36f1) + run(6, last, 0x510e527fade682d1)
	return sum + uint64(last)
}

func (k *packedKey) equals(other *packedKey) bool {
	a, b := &k.runs, &other.runs
	differ := (a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2]) | (a[3] ^ b[3]) |
		(a[4] ^ b[4]) | (a[5] ^ b[5]) | (a[6] ^ b[6]) | (a[7] ^ b[7])
	return differ == 0 && k.size == other.size && (k.other == "" || k.other == other.other)
}
