package peers

import (
	"fmt"
	"testing"
	"time"
)

// BenchmarkLongestBind finds the slowest call on the way to a million bindings,
// and in a million more binds and unbinds there.
func BenchmarkLongestBind(b *testing.B) {
	for _, impl := range []string{"trie", "gsl"} {
		b.Run(fmt.Sprintf("bindings=%d/impl=%s", million, impl), func(b *testing.B) {
			patterns := spell(impl, defaultScheme()[0].Bindings(million, 1)...)
			var longest time.Duration
			timed := func(change func(string, uint32), dest int) {
				start := time.Now()
				change(patterns[dest], uint32(dest))
				longest = max(longest, time.Since(start))
			}
			for b.Loop() {
				m := newMatcher(impl)
				for dest := range patterns {
					timed(m.Bind, dest)
				}
				for dest := range million / 2 {
					timed(m.Unbind, dest)
					timed(m.Bind, dest)
				}
			}
			b.ReportMetric(float64(longest), "max-ns")
		})
	}
}
