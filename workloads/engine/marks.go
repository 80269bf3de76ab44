package engine

import (
	"sort"
	"time"
)

// marks remembers, in bounded memory, roughly when each message was scheduled.
type marks struct {
	newest mark // kept apart, as most are replaced by the next
	list   []mark
	gap    time.Duration // between listed marks
	next   time.Duration // the earliest time of one more
}

// A mark says that the messages before a sequence were scheduled by a time.
type mark struct {
	before uint64
	time   time.Duration
}

// note adds a mark. A full list drops every other one, and keeps them further apart from then on.
func (m *marks) note(before uint64, at time.Duration) {
	const most = 512
	if m.newest = (mark{before, at}); at < m.next {
		return
	}
	if len(m.list) == most {
		for i := range most / 2 {
			m.list[i] = m.list[2*i+1]
		}
		m.list, m.gap = m.list[:most/2], (at-m.list[0].time)/most*2
	}
	m.list, m.next = append(m.list, m.newest), at+m.gap
}

// latest returns a time that a sent message was not scheduled after. It is 0 if none was sent.
func (m *marks) latest(sequence uint64) time.Duration {
	if first := sort.Search(len(m.list), func(i int) bool { return m.list[i].before > sequence }); first < len(m.list) {
		return m.list[first].time
	}
	return m.newest.time
}
