package matchers_test

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/mqbench/mqbench/internal/topicgen"
	"github.com/mqbench/mqbench/matchers"
)

var (
	benchScheme = topicgen.Schemes()[0]
	benchSizes  = []int{100, 10_000, 1_000_000}
	idSink      uint32
)

// forEachSize runs measure for every matcher at every size. -short leaves out the largest.
func forEachSize(b *testing.B, measure func(b *testing.B, name string, bindings []string)) {
	for _, name := range matchers.Names() {
		for _, size := range benchSizes {
			b.Run(fmt.Sprintf("matcher=%s/bindings=%d", name, size), func(b *testing.B) {
				if testing.Short() && size == slices.Max(benchSizes) {
					b.Skip("slow to set up")
				}
				measure(b, name, benchScheme.Bindings(size, 1))
			})
		}
	}
}

func BenchmarkMatch(b *testing.B) {
	forEachSize(b, func(b *testing.B, name string, bindings []string) {
		m := bindAll(b, name, bindings)
		for _, mix := range topicgen.Mixes() {
			stream := sync.OnceValue(func() []string { return mix.Stream(benchScheme, bindings, 2) })
			b.Run("keys="+mix.Name, func(b *testing.B) {
				b.ReportAllocs()
				cursor := topicgen.NewCursor(m, stream())
				cursor.Warm()
				for b.Loop() {
					cursor.Match()
				}
				idSink += cursor.Sum
			})
		}
	})
}

// One operation is an unbind and a bind of one of the bindings.
func BenchmarkRebind(b *testing.B) {
	forEachSize(b, func(b *testing.B, name string, bindings []string) {
		b.ReportAllocs()
		m := bindAll(b, name, bindings)
		m.Match("", nil) // a cache that has never been used has nothing to invalidate
		for i := 0; b.Loop(); i = (i + 1) % len(bindings) {
			m.Unbind(bindings[i], uint32(i))
			m.Bind(bindings[i], uint32(i))
		}
	})
}

// One operation makes a matcher with all the bindings.
func BenchmarkSetUp(b *testing.B) {
	forEachSize(b, func(b *testing.B, name string, bindings []string) {
		before := liveHeap()
		var m matchers.Matcher
		for b.Loop() {
			m = bindAll(b, name, bindings)
		}
		size := float64(len(bindings))
		b.ReportMetric(float64(b.Elapsed())/float64(b.N)/size, "ns/bind")
		b.ReportMetric(float64(liveHeap()-before)/size, "B/binding")
		runtime.KeepAlive(m)
		runtime.KeepAlive(bindings)
	})
}

// The slowest single bind while a matcher fills. Each bind counts at its best
// of three or more fillings, since a pause of the matcher's own comes back
// every time and one of the machine's does not.
func BenchmarkBindStall(b *testing.B) {
	forEachSize(b, func(b *testing.B, name string, bindings []string) {
		best := slices.Repeat([]time.Duration{time.Hour}, len(bindings))
		for b.Loop() {
			for range 3 {
				m := newMatcher(b, name)
				for i, pattern := range bindings {
					start := time.Now()
					m.Bind(pattern, uint32(i))
					best[i] = min(best[i], time.Since(start))
				}
			}
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(slices.Max(best)), "worst-ns/bind")
	})
}
