package peers

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mqbench/mqbench/internal/machine"
	"github.com/mqbench/mqbench/matchers"
	"github.com/mqbench/mqbench/matchers/topicgen"
)

const (
	middling = 10_000
	million  = 1_000_000
)

var bindingCounts = []int{100, middling, million}

// An input is the bindings and key streams that every matcher in a cell gets.
type input struct {
	scheme   topicgen.Scheme
	bindings []string
	streams  map[string][]string
}

func newInput(scheme topicgen.Scheme, size int) *input {
	return &input{scheme, scheme.Bindings(size, 1), map[string][]string{}}
}

func (in *input) stream(mix topicgen.Mix) []string {
	if in.streams[mix.Name] == nil {
		in.streams[mix.Name] = mix.Stream(in.scheme, in.bindings, 2)
	}
	return in.streams[mix.Name]
}

// forEachCell runs measure on each scheme, size, matcher and mix. The names
// nest so that each input and matcher is built once, whatever -count is, and
// only if -bench selects it.
func forEachCell(b *testing.B, schemes []topicgen.Scheme, sizes []int, impls []string,
	measure func(b *testing.B, c cell)) {
	for _, scheme := range schemes {
		for _, size := range sizes {
			b.Run(fmt.Sprintf("scheme=%s/bindings=%d", scheme.Name, size), func(b *testing.B) {
				in := newInput(scheme, size)
				for _, impl := range impls {
					b.Run("impl="+impl, func(b *testing.B) {
						m := bindAll(impl, spell(impl, in.bindings...))
						for _, mix := range topicgen.Mixes() {
							b.Run("keys="+mix.Name, func(b *testing.B) {
								measure(b, cell{m, impl, in, in.stream(mix)})
							})
						}
					})
				}
			})
		}
	}
}

type cell struct {
	matcher matchers.Matcher
	impl    string
	input   *input
	keys    []string
}

var idSink atomic.Uint32

func warmCursor(c cell) *topicgen.Cursor {
	cursor := topicgen.NewCursor(c.matcher, c.keys)
	cursor.Warm()
	return cursor
}

func timeMatches(b *testing.B, c cell) {
	b.ReportAllocs()
	cursor := warmCursor(c)
	for b.Loop() {
		cursor.Match()
	}
	idSink.Add(cursor.Sum)
}

var contenders = []string{"trie", "gsl", "cached", "sublist"}

func defaultScheme() []topicgen.Scheme { return topicgen.Schemes()[:1] }

func BenchmarkMatch(b *testing.B) {
	forEachCell(b, topicgen.Schemes(), bindingCounts, contenders, timeMatches)
}

func BenchmarkMatchRegex(b *testing.B) {
	forEachCell(b, topicgen.Schemes(), []int{middling}, []string{"regex", "linear"}, timeMatches)
}

// One operation is a match by either goroutine. Each has half of the stream.
func BenchmarkMatchTwoGoroutines(b *testing.B) {
	forEachCell(b, defaultScheme(), []int{middling}, contenders, func(b *testing.B, c cell) {
		warmCursor(c)
		b.ResetTimer()
		var running sync.WaitGroup
		for half := range 2 {
			running.Go(func() {
				cursor := topicgen.NewCursor(c.matcher, c.keys[half*len(c.keys)/2:][:len(c.keys)/2])
				for range (b.N + half) / 2 {
					cursor.Match()
				}
				idSink.Add(cursor.Sum)
			})
		}
		running.Wait()
	})
}

// A new destination binds and unbinds one of the patterns in use, once every 1,000 matches.
func BenchmarkMatchChurn(b *testing.B) {
	forEachCell(b, defaultScheme(), []int{100, middling}, contenders, func(b *testing.B, c cell) {
		patterns := spell(c.impl, c.input.bindings...)
		cursor := warmCursor(c)
		for i := 0; b.Loop(); i++ {
			if i%1000 == 0 {
				pattern, dest := patterns[i/1000%len(patterns)], uint32(len(patterns))
				c.matcher.Bind(pattern, dest)
				c.matcher.Unbind(pattern, dest)
			}
			cursor.Match()
		}
		idSink.Add(cursor.Sum)
	})
}

// One operation is an unbind and a bind of one of the bindings.
func BenchmarkMatchRebind(b *testing.B) {
	for _, scheme := range topicgen.Schemes() {
		for _, size := range []int{100, middling} {
			for _, impl := range []string{"trie", "gsl"} {
				b.Run(fmt.Sprintf("scheme=%s/bindings=%d/impl=%s", scheme.Name, size, impl), func(b *testing.B) {
					patterns := spell(impl, scheme.Bindings(size, 1)...)
					m := bindAll(impl, patterns)
					for i := 0; b.Loop(); i = (i + 1) % size {
						m.Unbind(patterns[i], uint32(i))
						m.Bind(patterns[i], uint32(i))
					}
				})
			}
		}
	}
}

const (
	fanOut    = 10_000
	fanOutKey = "market.eu.price.changed"
)

// In a fanOutShape, each destination has one or more of the patterns that match fanOutKey.
type fanOutShape struct {
	name              string
	patterns, perDest int
}

var fanOutShapes = []fanOutShape{{"one-pattern", 1, 1}, {"four-patterns", 4, 1}, {"bound-twice", 4, 2}}

func (s fanOutShape) bind(impl string) matchers.Matcher {
	patterns := spell(impl, "market.#", fanOutKey, "market.*.price.*", "*.eu.#")
	m := newMatcher(impl)
	for dest := range fanOut {
		for i := range s.perDest {
			m.Bind(patterns[(dest+i)%s.patterns], uint32(dest))
		}
	}
	return m
}

func BenchmarkMatchFanOut(b *testing.B) {
	for _, shape := range fanOutShapes {
		for _, impl := range []string{"trie", "gsl"} {
			b.Run(fmt.Sprintf("shape=%s/impl=%s", shape.name, impl), func(b *testing.B) {
				timeMatches(b, cell{matcher: shape.bind(impl), keys: []string{fanOutKey}})
			})
		}
	}
}

// One operation is a bind and an unbind of a pattern that has 10,000 other destinations.
func BenchmarkMatchFanOutBind(b *testing.B) {
	for _, impl := range []string{"trie", "gsl"} {
		b.Run("impl="+impl, func(b *testing.B) {
			m, pattern := fanOutShapes[0].bind(impl), spell(impl, "market.#")[0]
			for b.Loop() {
				m.Bind(pattern, fanOut)
				m.Unbind(pattern, fanOut)
			}
		})
	}
}

// One operation is a million binds. The memory leaves out the patterns' text,
// which gsl keeps and the trie does not.
func BenchmarkMatchSetUp(b *testing.B) {
	for _, scheme := range topicgen.Schemes() {
		b.Run(fmt.Sprintf("scheme=%s/bindings=%d", scheme.Name, million), func(b *testing.B) {
			bindings := scheme.Bindings(million, 1)
			for _, impl := range []string{"trie", "gsl"} {
				b.Run("impl="+impl, func(b *testing.B) {
					patterns := spell(impl, bindings...)
					before := machine.LiveHeap()
					var m matchers.Matcher
					for b.Loop() {
						m = bindAll(impl, patterns)
					}
					b.ReportMetric((machine.LiveHeap()-before)/million, "B/binding")
					runtime.KeepAlive(m)
					runtime.KeepAlive(patterns)
				})
			}
		})
	}
}
