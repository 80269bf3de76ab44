package matchtime

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/mqbench/mqbench/internal/machine"
	"github.com/mqbench/mqbench/matchers"
)

// chunk is how many matches share a clock reading.
const chunk = 256

// A bench is one kind of matcher, with an instance for each topic exchange.
type bench struct {
	load       *topicLoad
	name       string
	churn      float64
	countChurn bool // leave the churn's allocations out of a timing
	matchers   []matchers.Matcher
	next       int    // in load.Lookups
	changes    uint64 // of churn, so far
	sum        uint32 // of the ids found, so that they are read as a broker would read them
}

func (b *bench) bind() time.Duration {
	b.matchers = make([]matchers.Matcher, b.load.Exchanges)
	for i := range b.matchers {
		b.matchers[i], _ = matchers.New(b.name) // the scenario has checked the name
	}
	start := time.Now()
	for _, binding := range b.load.Bindings {
		b.matchers[binding.exchange].Bind(binding.Pattern, binding.Dest)
	}
	return time.Since(start)
}

// bytesPerBinding returns the live heap that binding adds. A small topology is
// bound many times over, until the heap's own changes no longer matter.
func (b *bench) bytesPerBinding() float64 {
	const enoughBytes, mostCopies = 4 << 20, 1 << 12
	var copies [][]matchers.Matcher
	before, added := machine.LiveHeap(), 0.0
	for added < enoughBytes && len(copies) < mostCopies {
		for range max(1, 3*len(copies)) {
			b.bind()
			copies = append(copies, b.matchers)
		}
		added = machine.LiveHeap() - before
	}
	runtime.KeepAlive(copies)
	return max(0, added) / float64(len(copies)*len(b.load.Bindings))
}

func (b *bench) unbind() time.Duration {
	start := time.Now()
	for _, binding := range b.load.Bindings {
		b.matchers[binding.exchange].Unbind(binding.Pattern, binding.Dest)
	}
	return time.Since(start)
}

// verify compares a sample with the naive matcher, as the speed of wrong answers is of no interest.
func (b *bench) verify() error {
	const comparisons = 200_000
	for _, lookup := range b.load.Lookups[:min(len(b.load.Lookups), comparisons/len(b.load.Bindings)+1)] {
		if !b.load.agrees(lookup, b.matchers[lookup.Exchange].Match(lookup.Key, nil)) {
			return fmt.Errorf("the %s matcher gives a wrong answer for the key %q", b.name, lookup.Key)
		}
	}
	return nil
}

type timing struct {
	matches, found int
	time           time.Duration // without the churn's own
	allocations    uint64
}

func (t timing) allocationsPerMatch() float64 { return float64(t.allocations) / float64(t.matches) }

// match goes on through the key stream for a time, and at least one chunk.
func (b *bench) match(ctx context.Context, length time.Duration) (t timing) {
	lookups, found := b.load.Lookups, make([]uint32, 0, len(b.load.Bindings))
	before := allocations()
	start, changed := time.Now(), b.changes
	for now := time.Duration(0); t.matches == 0 || now < length && ctx.Err() == nil; {
		next, sum := b.next, b.sum
		for range chunk {
			lookup := &lookups[next]
			found = b.matchers[lookup.Exchange].Match(lookup.Key, found[:0])
			for _, id := range found {
				sum += id
			}
			t.found += len(found)
			next++
			if next == len(lookups) {
				next = 0
			}
		}
		b.next, b.sum, t.matches = next, sum, t.matches+chunk
		end := time.Since(start)
		t.time, now = t.time+end-now, end
		if due := changed + uint64(b.churn*now.Seconds()); due > b.changes {
			before += b.change(min(due-b.changes, chunk))
			now = time.Since(start)
		}
	}
	t.allocations = allocations() - before
	return t
}

// change makes the churn's next changes. It returns their allocations, if they are counted.
func (b *bench) change(count uint64) (allocated uint64) {
	if !b.countChurn {
		b.apply(count)
		return 0
	}
	before := allocations()
	b.apply(count)
	return allocations() - before
}

func (b *bench) apply(count uint64) {
	for range count {
		if binding, bind := b.load.churnStep(b.changes); bind {
			b.matchers[binding.exchange].Bind(binding.Pattern, binding.Dest)
		} else {
			b.matchers[binding.exchange].Unbind(binding.Pattern, binding.Dest)
		}
		b.changes++
	}
}

func allocations() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}
