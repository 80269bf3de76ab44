package matchertest

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/mqbench/mqbench/internal/machine"
	"github.com/mqbench/mqbench/matchers"
	"github.com/mqbench/mqbench/matchers/topicgen"
)

// setUpLimit keeps a matcher whose binds slow down as it fills from stalling the benchmark.
const setUpLimit = 20 * time.Second

// Benchmark times a matcher on the same bindings and keys as the built-in ones.
// At 100, 10,000 and 1,000,000 bindings it has these sub-benchmarks:
//
//   - op=match: one match, for hot, zipf and uniform keys
//   - op=rebind: one unbind and one bind
//   - op=fill: making a matcher with all the bindings, and the memory that it keeps
//
// The largest size is skipped with -short, and so is any that takes over 20 s to bind.
func Benchmark(b *testing.B, newMatcher func() matchers.Matcher) {
	for _, size := range []int{100, 10_000, 1_000_000} {
		b.Run(fmt.Sprint("bindings=", size), func(b *testing.B) {
			if testing.Short() && size > 10_000 {
				b.Skip("slow to set up")
			}
			benchmarkSize(b, newMatcher, size)
		})
	}
}

func benchmarkSize(b *testing.B, fresh func() matchers.Matcher, size int) {
	scheme := topicgen.Schemes()[0]
	patterns := scheme.Bindings(size, 1)
	fill := func(b *testing.B) matchers.Matcher {
		m, start := fresh(), time.Now()
		for dest, pattern := range patterns {
			if m.Bind(pattern, uint32(dest)); dest%1024 == 0 && time.Since(start) > setUpLimit {
				b.Skipf("%d binds took %v", dest, setUpLimit)
			}
		}
		return m
	}
	m := fill(b)
	for _, mix := range topicgen.Mixes() {
		stream := sync.OnceValue(func() []string { return mix.Stream(scheme, patterns, 2) })
		b.Run("op=match/keys="+mix.Name, func(b *testing.B) {
			b.ReportAllocs()
			cursor := topicgen.NewCursor(m, stream())
			cursor.Warm()
			for b.Loop() {
				cursor.Match()
			}
		})
	}
	b.Run("op=rebind", func(b *testing.B) {
		b.ReportAllocs()
		for i := 0; b.Loop(); i = (i + 1) % size {
			m.Unbind(patterns[i], uint32(i))
			m.Bind(patterns[i], uint32(i))
		}
	})
	b.Run("op=fill", func(b *testing.B) {
		before := machine.LiveHeap()
		var filled matchers.Matcher
		for b.Loop() {
			filled = fill(b)
		}
		b.ReportMetric(float64(b.Elapsed())/float64(b.N*size), "ns/bind")
		b.ReportMetric((machine.LiveHeap()-before)/float64(size), "B/binding")
		runtime.KeepAlive(filled)
	})
}
