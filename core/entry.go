package core

import "time"

// An entry is one copy of a message in a queue, in 32 bytes.
type entry struct {
	Publishing
	ordinal ordinal
}

// An ordinal orders the entries of a queue by arrival. Its two low bits are flags.
//
// For an entry that can expire it is also the time of arrival, which saves a field for
// the deadline. The bits above the flags then count nanoseconds on the broker's clock.
// Only whole microseconds are time; the rest tells apart entries that arrive together.
type ordinal uint64

const (
	redelivered ordinal = 1 << iota
	expirable           // has a time to live
	ordinalStep         // the step between two ordinals
)

// ordinalAt returns the first ordinal whose time is not before t.
func ordinalAt(t time.Duration) ordinal {
	return ordinal((t + time.Microsecond - 1).Truncate(time.Microsecond)) * ordinalStep
}

func (s ordinal) time() time.Duration {
	return time.Duration(s / ordinalStep).Truncate(time.Microsecond)
}

// An entryHeap yields the entry with the lowest ordinal first. It does the work of
// container/heap without boxing each entry.
type entryHeap []entry

func (h *entryHeap) push(e entry) {
	*h = append(*h, e)
	s, i := *h, len(*h)-1
	for ; i > 0 && s[(i-1)/2].ordinal > e.ordinal; i = (i - 1) / 2 {
		s[i] = s[(i-1)/2]
	}
	s[i] = e
}

func (h *entryHeap) pop() entry {
	s, n := *h, len(*h)-1
	top, last := s[0], s[n]
	i := 0
	for child := 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && s[child+1].ordinal < s[child].ordinal {
			child++
		}
		if last.ordinal <= s[child].ordinal {
			break
		}
		s[i] = s[child]
	}
	s[i], s[n] = last, entry{}
	*h = emptied(s[:n])
	return top
}

// keptScratch is the most elements that an empty scratch slice keeps room for.
const keptScratch = 1 << 14

// emptied returns s, or nil if s is empty and holds on to the memory of a spike.
func emptied[S ~[]E, E any](s S) S {
	if len(s) == 0 && cap(s) > keptScratch {
		return nil
	}
	return s
}
