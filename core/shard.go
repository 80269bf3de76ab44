package core

import (
	"sync"
	"sync/atomic"
)

// cacheLine covers the pair of 64-byte lines that processors fetch together.
const cacheLine = 128

// A shard is the lock of some queues and their consumers, and the work that its
// holder leaves for after the unlock.
type shard struct {
	mu sync.Mutex

	// The blocked consumers that have got something, listed through nextWoken. Each is
	// woken by the one before it. That spares the publisher most of the scheduler's
	// work, and lets deliveries gather while consumers are behind.
	firstWoken, lastWoken *receiver
	waking                bool // one has been signalled, and has not taken the lock yet

	drops     int64         // how many copies have been dropped since the lock was taken
	dropped   []dropped     // waiting to be moved on
	inTransit *atomic.Int64 // the broker's

	forwardMu sync.Mutex // keeps dropped copies in order, and guards the rest; taken before any shard's mu
	spare     []dropped
	letters   letterCache

	_ [cacheLine]byte
}

// wake lines up a blocked consumer to be signalled after an unlock.
func (s *shard) wake(r *receiver) {
	if s.firstWoken == nil {
		s.firstWoken = r
	} else {
		s.lastWoken.nextWoken = r
	}
	s.lastWoken = r
}

// unlock releases the shard, and then signals the next consumer to wake. If copies have
// been dropped, it appends s to dropping, for Broker.forward.
func (s *shard) unlock(dropping []*shard) []*shard {
	if s.drops > 0 {
		s.inTransit.Add(s.drops)
		s.drops, dropping = 0, append(dropping, s)
	}
	r := s.firstWoken
	if r == nil || s.waking {
		s.mu.Unlock()
		return dropping
	}
	s.firstWoken, r.nextWoken, s.waking = r.nextWoken, nil, true
	s.mu.Unlock()
	r.wakeup.Signal()
	return dropping
}

// Lock takes the lock of q's shard.
func (q *queue) Lock() { q.shard.mu.Lock() }

// Unlock releases q's shard, and moves on the copies that were dropped meanwhile.
func (q *queue) Unlock() {
	var buf [1]*shard
	if dropping := q.shard.unlock(buf[:0]); len(dropping) > 0 {
		q.broker.forward(dropping)
	}
}
