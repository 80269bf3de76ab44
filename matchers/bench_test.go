package matchers_test

import (
	"testing"

	"github.com/mqbench/mqbench/matchers"
	"github.com/mqbench/mqbench/matchers/matchertest"
)

func BenchmarkMatchers(b *testing.B) {
	for _, name := range matchers.Names() {
		newMatcher, _ := matchers.Factory(name)
		b.Run("matcher="+name, func(b *testing.B) { matchertest.Benchmark(b, newMatcher) })
	}
}
