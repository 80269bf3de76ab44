package core

import "sync"

// cacheLine covers the pair of 64-byte lines that processors fetch together.
const cacheLine = 128

// A shard is the lock of some queues and their consumers, and the work that its
// holder leaves for after the unlock.
type shard struct {
	mu sync.Mutex

	// The blocked consumers that have got something, listed through nextWoken. They
	// are woken one at a time, each by the one before. That spares the publisher most
	// of the scheduler's work, and lets deliveries gather while consumers are behind.
	firstWoken, lastWoken *Consumer
	waking                bool // one has been signalled, and has not taken the lock yet

	dropping []*queue // those that have dropped copies
	drops    int64    // how many copies

	_ [cacheLine]byte
}

// wake lines up a blocked consumer to be signalled after an unlock.
func (s *shard) wake(c *Consumer) {
	if s.firstWoken == nil {
		s.firstWoken = c
	} else {
		s.lastWoken.nextWoken = c
	}
	s.lastWoken = c
}

// unlock releases the shard, and then signals the next consumer to wake. It appends
// the queues that have dropped copies, for Broker.forward.
func (s *shard) unlock(dropping []*queue) []*queue {
	if len(s.dropping) > 0 {
		s.dropping[0].broker.inTransit.Add(s.drops)
		dropping = append(dropping, s.dropping...)
		clear(s.dropping)
		s.dropping, s.drops = s.dropping[:0], 0
	}
	c := s.firstWoken
	if c == nil || s.waking {
		s.mu.Unlock()
		return dropping
	}
	s.firstWoken, c.nextWoken, s.waking = c.nextWoken, nil, true
	s.mu.Unlock()
	c.wakeup.Signal()
	return dropping
}

// Lock takes the lock of q's shard.
func (q *queue) Lock() { q.shard.mu.Lock() }

// Unlock releases q's shard, and moves on the copies that were dropped meanwhile.
func (q *queue) Unlock() {
	if dropping := q.shard.unlock(nil); dropping != nil {
		q.broker.forward(dropping)
	}
}
