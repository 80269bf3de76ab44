package audit

import (
	"github.com/mqbench/mqbench/workloads/result"
)

// An Ending is what is known of the broker at the end of a run.
type Ending struct {
	// Ready is what each queue still held. It is nil if the run did not drain, and then no copy counts as lost.
	Ready []int
	// Outage says that a connection was down at some time.
	Outage bool
}

// An Account is the audit of one queue.
type Account struct {
	Rejected, Requeued, Abandoned int64
	// Shed counts the copies that died without a rejection, whether or not they were dead-lettered.
	Shed, Lost, Undrained int64
}

// Balance returns the final audit, once nothing else uses the ledger. It leaves Unsent to the caller.
// waiting is called for each undrained copy that was routed straight to a queue with consumers.
func (l *Ledger) Balance(end Ending, waiting func(queue, producer int, sequence uint64)) (result.Audit, []Account) {
	a := result.Audit{
		Misrouted: l.misrouted.Load(), Redelivered: l.redelivered.Load(), Confirmed: l.confirmed.Load(),
		Nacked: l.nacked.Load(), Unconfirmed: l.unconfirmed.Load(), Returned: l.returned.Load(),
	}
	for i := range l.producers {
		a.Published += int64(l.producers[i].next.Load() - l.producers[i].First)
	}
	a.Unroutable, a.UnroutableKeys = l.unroutable()

	accounts, missing := make([]Account, len(l.books)), make([]int64, len(l.books))
	for queue := range l.books {
		for i := range l.books[queue] {
			missing[queue] += l.add(&l.books[queue][i], &a, &accounts[queue], end.Outage)
		}
	}
	for queue := range accounts {
		account := &accounts[queue]
		account.Undrained = missing[queue]
		if end.Ready != nil && missing[queue] > 0 {
			account.Undrained = min(missing[queue], int64(end.Ready[queue])+l.heldOnward(queue, end.Ready, missing, map[int32]bool{}))
		}
		account.Lost = missing[queue] - account.Undrained
		a.Undrained, a.Lost = a.Undrained+account.Undrained, a.Lost+account.Lost
		for i := 0; i < len(l.books[queue]) && account.Undrained > 0 && !l.plan.Queues[queue].Holding; i++ {
			l.eachMissing(&l.books[queue][i], waiting)
		}
	}
	return a, accounts
}

// add adds a book to the audit and to its queue's account, and returns how many of its copies are missing.
func (l *Ledger) add(b *book, a *result.Audit, account *Account, outage bool) (missing int64) {
	expected := b.entered + l.routedTo(b) - b.deadLettered
	a.Expected += expected
	a.Delivered += b.delivered
	a.Dropped += b.dropped
	a.DeadLettered += b.deadLettered
	a.Duplicated += b.duplicated
	a.Reordered += b.reordered
	a.Rejected, account.Rejected = a.Rejected+b.rejected, account.Rejected+b.rejected
	a.Requeued, account.Requeued = a.Requeued+b.requeued, account.Requeued+b.requeued
	a.Abandoned, account.Abandoned = a.Abandoned+b.abandoned, account.Abandoned+b.abandoned
	account.Shed += b.shed
	if outage {
		a.Redelivered += b.consumedThenDead
	} else {
		a.Duplicated += b.consumedThenDead
	}
	if missing = expected - b.delivered - b.dropped; missing > 0 {
		unaccepted := l.settleUnconfirmed(b)
		a.Unaccepted += unaccepted
		missing -= unaccepted
	}
	return missing
}

// heldOnward counts the unexpected copies in the queues that a queue's dead letters can reach.
// They got there by deaths that the broker did not report, so they are undrained and not lost.
func (l *Ledger) heldOnward(queue int, ready []int, missing []int64, visited map[int32]bool) (copies int64) {
	for _, onward := range l.plan.Queues[queue].Onward {
		if !visited[onward] {
			visited[onward] = true
			copies += max(0, int64(ready[onward])-missing[onward]) + l.heldOnward(int(onward), ready, missing, visited)
		}
	}
	return copies
}

// settleUnconfirmed settles and counts a book's missing copies whose messages were nacked or never confirmed.
func (l *Ledger) settleUnconfirmed(b *book) (copies int64) {
	for i := range b.sources {
		s := &b.sources[i]
		p := &l.producers[s.producer]
		for _, doubted := range p.unconfirmed {
			rank, _ := s.lane.Rank(doubted.start)
			for end, _ := s.lane.Rank(min(doubted.end, p.next.Load())); rank < end; rank++ {
				if s.seen.add(rank) {
					copies++
				}
			}
		}
	}
	return copies
}

func (l *Ledger) eachMissing(b *book, visit func(queue, producer int, sequence uint64)) {
	for i := range b.sources {
		s := &b.sources[i]
		end, _ := s.lane.Rank(l.producers[s.producer].next.Load())
		for rank := range s.seen.missing(end) {
			visit(b.queue, s.producer, s.lane.Sequence(rank))
		}
	}
}

// unroutable counts the published messages that the plan sends to no queue, and their commonest keys.
func (l *Ledger) unroutable() (total int64, commonest []result.KeyCount) {
	byKey := map[result.KeyCount]int64{}
	for producers := l.producers; len(producers) > 0; {
		flow := producers[0].Flow
		// steps[place] is how many more times that place was sent than the one before.
		period := uint64(len(flow.Stream))
		steps := make([]int64, period)
		for ; len(producers) > 0 && producers[0].Flow == flow; producers = producers[1:] {
			first, next := producers[0].First, producers[0].next.Load()
			steps[0] += int64(next/period - first/period)
			steps[first%period]++
			steps[next%period]--
		}
		var sent int64
		for place, message := range flow.Stream {
			if sent += steps[place]; sent > 0 && len(l.plan.Route(message)) == 0 {
				m := &l.plan.Messages[message]
				byKey[result.KeyCount{Exchange: m.Exchange, RoutingKey: m.RoutingKey}] += sent
				total += sent
			}
		}
	}
	return total, result.CommonestKeys(byKey)
}
