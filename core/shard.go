package core

import "sync"

// cacheLine covers the pair of 64-byte lines that processors fetch together.
const cacheLine = 128

// A shard is the lock of some queues and their consumers, and the work that its
// holder leaves for after the unlock.
type shard struct {
	mu       sync.Mutex
	woken    *Consumer // a list through nextWoken
	dropping []*queue  // those that have dropped copies
	drops    int64     // how many copies
	_        [cacheLine]byte
}

// unlock releases the shard and then wakes the consumers that have got something.
// It appends the queues that have dropped copies, for Broker.forward.
func (s *shard) unlock(dropping []*queue) []*queue {
	woken := s.woken
	if woken != nil {
		s.woken = nil
	}
	if len(s.dropping) > 0 {
		s.dropping[0].broker.inTransit.Add(s.drops)
		dropping = append(dropping, s.dropping...)
		clear(s.dropping)
		s.dropping, s.drops = s.dropping[:0], 0
	}
	s.mu.Unlock()
	for woken != nil {
		c := woken
		woken, c.nextWoken = c.nextWoken, nil
		c.wakeup <- struct{}{}
	}
	return dropping
}

func (q *queue) lock() { q.shard.mu.Lock() }

// unlock releases q's shard, and moves on the copies that were dropped meanwhile.
func (q *queue) unlock() {
	if dropping := q.shard.unlock(nil); dropping != nil {
		q.broker.forward(dropping)
	}
}
