package topicgen

import "strings"

// A Mix is a kind of traffic for timing matchers.
type Mix struct {
	Name string

	keys   int
	length int
	draw   func(keys, length int, seed uint64) []uint32
}

// Mixes returns traffic that suits a cache well, in part and not at all: 512
// keys, 100,000 keys by Zipf's law, and a million keys in even shares.
func Mixes() []Mix {
	return []Mix{
		{"hot", 512, 1 << 16, Uniform},
		{"zipf", 100_000, 1 << 20, Zipf},
		{"uniform", 1_000_000, 1_000_000, Uniform},
	}
}

// Stream returns keys in order of arrival, for a result of s.Bindings. Of the
// distinct keys, 15% match nothing. Each arrival is a copy of its own, as if
// read from a socket, so that comparing addresses gains a matcher nothing.
func (m Mix) Stream(s Scheme, bindings []string, seed uint64) []string {
	keys := s.Keys(bindings, m.keys, 0.15, seed)
	indexes := m.draw(m.keys, m.length, seed)
	var buffer strings.Builder
	for _, index := range indexes {
		buffer.WriteString(keys[index])
	}
	rest := buffer.String()
	stream := make([]string, m.length)
	for i, index := range indexes {
		size := len(keys[index])
		stream[i], rest = rest[:size], rest[size:]
	}
	return stream
}
