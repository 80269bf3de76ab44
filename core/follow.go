package core

import "slices"

// A Stay is one copy of a message in one queue.
type Stay struct {
	Queue   string
	Message *Message // as that queue holds it
	Exits   []Exit
}

// An Exit is a way for a copy to leave its queue unconsumed.
type Exit struct {
	Reason Reason
	// Letter is what the queue then publishes. It is nil if the queue has no dead-letter exchange.
	Letter *Message
	// Next lists the stays that Letter begins, by their index among all.
	Next []int
}

// Leave returns where m goes if it leaves a queue for a reason: its dead letter,
// as [Broker.DeadLetter] gives it, and the queues that this reaches.
func (b *Broker) Leave(queue string, reason Reason, m *Message) (letter *Message, queues []string) {
	if letter = b.DeadLetter(queue, reason, m); letter != nil {
		queues, _ = b.Route(letter, nil) // a dead letter is never refused
	}
	return letter, queues
}

// Follow walks a message's dead letters, breadth first, without publishing anything.
// The first stays are those in the given queues, in order. reasons says why a
// copy may leave its queue; the walk takes no other exit.
//
// Dead letters that enter a queue with the same key and for the same reason share a
// stay, so a retry loop is a cycle among the stays, and the walk ends.
func (b *Broker) Follow(m *Message, queues []string, reasons func(queue string, m *Message) []Reason) []Stay {
	type arrival struct {
		queue, key string
		reason     Reason
	}
	stays := make([]Stay, len(queues))
	arriving := b.arriving(m)
	for i, queue := range queues {
		stays[i] = Stay{Queue: queue, Message: arriving(queue)}
	}
	known := map[arrival]int{}
	for i := 0; i < len(stays); i++ {
		for _, reason := range reasons(stays[i].Queue, stays[i].Message) {
			letter, reached := b.Leave(stays[i].Queue, reason, stays[i].Message)
			exit := Exit{Reason: reason, Letter: letter}
			arriving := b.arriving(letter)
			for _, queue := range reached {
				next, found := known[arrival{queue, letter.RoutingKey, reason}]
				if !found {
					next = len(stays)
					known[arrival{queue, letter.RoutingKey, reason}] = next
					stays = append(stays, Stay{Queue: queue, Message: arriving(queue)})
				}
				exit.Next = append(exit.Next, next)
			}
			stays[i].Exits = append(stays[i].Exits, exit)
		}
	}
	return stays
}

// arriving tells in which form each queue gets m: as it is, or released by a delayed exchange.
func (b *Broker) arriving(m *Message) func(queue string) *Message {
	if m == nil || m.Delay() == 0 {
		return func(string) *Message { return m }
	}
	trace, _ := b.Trace(m) // a refused message reaches no queue
	released := m.Released()
	return func(queue string) *Message {
		if _, found := slices.BinarySearch(trace.OnRelease, queue); found {
			return released
		}
		return m
	}
}
