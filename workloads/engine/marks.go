package engine

import (
	"sort"
	"time"
)

// marks remembers, in bounded memory, roughly when each message was scheduled.
type marks struct {
	list []mark
	gap  time.Duration // between kept marks
}

// A mark says that the messages before a sequence were scheduled by a time.
type mark struct {
	before uint64
	time   time.Duration
}

// note adds a mark. A full list drops every other one, and keeps them further apart from then on.
func (m *marks) note(before uint64, at time.Duration) {
	const most = 512
	if n := len(m.list); n >= 2 && m.list[n-1].time-m.list[n-2].time <= m.gap {
		m.list[n-1] = mark{before, at}
		return
	}
	if len(m.list) == most {
		for i := range most / 2 {
			m.list[i] = m.list[2*i+1]
		}
		m.list, m.gap = m.list[:most/2], (at-m.list[0].time)/most*2
	}
	m.list = append(m.list, mark{before, at})
}

// latest returns a time that a sent message was not scheduled after. It is 0 if none was sent.
func (m *marks) latest(sequence uint64) time.Duration {
	if len(m.list) == 0 {
		return 0
	}
	first := sort.Search(len(m.list)-1, func(i int) bool { return m.list[i].before > sequence })
	return m.list[first].time
}
