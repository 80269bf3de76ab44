package matchers_test

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mqbench/mqbench/matchers"
)

func TestConcurrentChangesShowAtOnceAndDisturbNothing(t *testing.T) {
	forEachMatcher(t, func(t *testing.T, fresh func() matchers.Matcher) {
		m := fresh()
		steady := []uint32{0, 1, 2, 3}
		for dest, pattern := range []string{"a.#", "a.#", "#.z", "a.*.z"} {
			m.Bind(pattern, uint32(dest))
		}
		var writers, readers sync.WaitGroup
		var done atomic.Bool
		for writer := range uint32(2) {
			// Each batch grows and shrinks the matcher, and moves what the readers are reading.
			writers.Go(func() {
				dest := 100 + writer
				for round := range 600 {
					word := fmt.Sprint(writer, "-", round%150)
					key, bind := "a."+word+".z", round/150%2 == 0
					change := m.Unbind
					if bind {
						change = m.Bind
					}
					change("*."+word+".z", dest)
					change("other."+word, 999)
					change("a.#", 200+dest+2*uint32(round%20))
					if got := m.Match(key, nil); slices.Contains(got, dest) != bind {
						t.Errorf("bound is %v, but %q gives %v", bind, key, got)
						return
					}
				}
			})
			readers.Go(func() {
				for round := 0; !done.Load(); round++ {
					got := m.Match(fmt.Sprint("a.", writer, "-", round%150, ".z"), nil)
					slices.Sort(got)
					if len(got) < 4 || !slices.Equal(got[:4], steady) || slices.Contains(got, 999) ||
						len(slices.Compact(slices.Clone(got))) != len(got) {
						t.Errorf("got %v", got)
						return
					}
					if round%16 == 0 {
						runtime.Gosched() // so that the writers get a turn on a small machine
					}
				}
			})
		}
		writers.Wait()
		done.Store(true)
		readers.Wait()
	})
}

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
		defer writer.Wait()
		defer done.Store(true)
		writer.Go(func() {
			for !done.Load() {
				m.Bind(to, 0)
				m.Unbind(from, 0)
				from, to = to, from
			}
		})
		var got []uint32
		for start := time.Now(); time.Since(start) < 100*time.Millisecond; {
			if got = m.Match("a.b", got[:0]); len(got) != 2001 {
				t.Fatalf("got %d destinations", len(got))
			}
		}
	})
}
