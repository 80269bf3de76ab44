package matchers_test

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mqbench/mqbench/matchers"
)

// A destination moves between two patterns, binding the new before unbinding the
// old. A match that saw one before the move and the other after it would miss both.
func TestHandOverLeavesNoGap(t *testing.T) {
	forEachMatcher(t, func(t *testing.T, fresh func() matchers.Matcher) {
		m := fresh()
		for dest := range uint32(2000) {
			m.Bind("a.#", dest+1) // read between the two, which widens the window
		}
		from, to := "#", "a.b"
		m.Bind(from, 0)
		var writer sync.WaitGroup
		var done atomic.Bool
		var moves atomic.Int64
		defer writer.Wait()
		defer done.Store(true)
		writer.Go(func() {
			for !done.Load() {
				m.Bind(to, 0)
				m.Unbind(from, 0)
				from, to = to, from
				moves.Add(1)
			}
		})
		var got []uint32
		for matches := 0; matches < 10_000 || moves.Load() < 10_000; matches++ {
			if got = m.Match("a.b", got[:0]); len(got) != 2001 {
				t.Fatalf("got %d destinations", len(got))
			}
		}
	})
}
