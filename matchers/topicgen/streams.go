package topicgen

import "math/rand/v2"

// zipfExponent gives the commonest of 10,000 keys about 15% of a stream, and
// the hundred commonest about 65%.
const zipfExponent = 1.1

// Zipf returns length indexes below keys, which must be positive. Index 0 is
// the most frequent, and the rest fall off by Zipf's law.
func Zipf(keys, length int, seed uint64) []uint32 {
	zipf := rand.NewZipf(rand.New(rand.NewPCG(seed, streamSequence)), zipfExponent, 1, uint64(keys-1))
	stream := make([]uint32, length)
	for i := range stream {
		stream[i] = uint32(zipf.Uint64())
	}
	return stream
}

// Uniform returns length indexes below keys, which must be positive. They are
// successive shuffles of all the indexes, so each appears equally often.
func Uniform(keys, length int, seed uint64) []uint32 {
	rng := rand.New(rand.NewPCG(seed, streamSequence))
	deck := make([]uint32, keys)
	for i := range deck {
		deck[i] = uint32(i)
	}
	stream := make([]uint32, length)
	for dealt := 0; dealt < length; dealt += keys {
		shuffle(rng, deck)
		copy(stream[dealt:], deck)
	}
	return stream
}
