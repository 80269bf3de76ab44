package core

import "time"

// An entry is one copy of a message in a queue, in 32 bytes.
type entry struct {
	Publishing
	stamp stamp
}

// A stamp orders the entries of a queue by arrival, and has two flags in its low
// bits. The stamp of an entry that can expire is also its time of arrival, so no
// entry needs room for a deadline: the bits above the flags count nanoseconds on
// the broker's clock, and those of one microsecond serve to break ties.
type stamp uint64

const (
	redelivered stamp = 1 << iota
	mortal            // has a time to live
	tick              // the step between two stamps
)

// stampAt returns the first stamp whose time is not before t.
func stampAt(t time.Duration) stamp {
	return stamp((t + time.Microsecond - 1).Truncate(time.Microsecond)) * tick
}

func (s stamp) time() time.Duration { return time.Duration(s / tick).Truncate(time.Microsecond) }

// An entryHeap yields the entry with the lowest stamp first. It does the work of
// container/heap without boxing each entry.
type entryHeap []entry

func (h *entryHeap) push(e entry) {
	*h = append(*h, e)
	s, i := *h, len(*h)-1
	for ; i > 0 && s[(i-1)/2].stamp > e.stamp; i = (i - 1) / 2 {
		s[i] = s[(i-1)/2]
	}
	s[i] = e
}

func (h *entryHeap) pop() entry {
	s, n := *h, len(*h)-1
	top, last := s[0], s[n]
	i := 0
	for child := 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && s[child+1].stamp < s[child].stamp {
			child++
		}
		if last.stamp <= s[child].stamp {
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
