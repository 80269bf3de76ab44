package plan

import (
	"slices"

	"github.com/mqbench/mqbench/core"
)

// A Flow is the messages that one group of producers sends.
type Flow struct {
	// Stream is one period of the traffic, as indexes of Plan.Messages.
	Stream []uint32
	// Lanes has one for each queue that a message is routed to, in the order of the queues.
	Lanes []Lane
	// Shares gives the share of the stream of each message, from First on.
	Shares []float64
	First  uint32

	// pass is the length of the stretches of Stream that hold each message once; 1 if there are none.
	pass int
	// For each place in Stream, and its end: the copies that the messages before
	// it make for consumers, and for holding queues. The latter is nil if there are none.
	copiesBefore, heldBefore []int64
}

// A Lane is the part of a flow that is routed to one queue.
type Lane struct {
	// Places lists, in order, the places in the stream whose messages take the lane. It is nil if All do.
	Places []uint32
	Period uint64 // the length of the stream
	Queue  int32
	All    bool
	// Ordered lanes deliver each producer's messages in the order sent.
	Ordered bool
}

// MessageAt returns the index of the message with the given sequence number.
func (f *Flow) MessageAt(sequence uint64) uint32 { return f.Stream[sequence%uint64(len(f.Stream))] }

// Start returns the first sequence number of one producer among all. It spreads even a short run over the keys:
// each producer starts a pass of its own, or if there are too few, all share the first.
func (f *Flow) Start(producer, producers int) uint64 {
	if passes := len(f.Stream) / f.pass; producers <= passes {
		return uint64(producer * passes / producers * f.pass)
	}
	return uint64(producer * f.pass / producers)
}

// Copies returns how many copies n messages make, starting at a place in Stream: for consumers, and for holding queues.
func (f *Flow) Copies(place, n int) (consumed, held int64) {
	if f.heldBefore != nil {
		held = between(f.heldBefore, place, place+n)
	}
	return between(f.copiesBefore, place, place+n), held
}

func between(before []int64, place, end int) int64 {
	period := len(before) - 1
	if end <= period {
		return before[end] - before[place]
	}
	return int64(end/period)*before[period] + before[end%period] - before[place]
}

// MeanCopies is Copies for the average message.
func (f *Flow) MeanCopies() (consumed, held float64) {
	copies, parked := f.Copies(0, len(f.Stream))
	return float64(copies) / float64(len(f.Stream)), float64(parked) / float64(len(f.Stream))
}

// Rank returns how many messages before a sequence number take the lane, and whether that message does.
func (l *Lane) Rank(sequence uint64) (rank uint64, takes bool) {
	if l.All {
		return sequence, true
	}
	i, found := slices.BinarySearch(l.Places, uint32(sequence%l.Period))
	return sequence/l.Period*uint64(len(l.Places)) + uint64(i), found
}

// Sequence returns the sequence number of the lane's message with the given rank.
func (l *Lane) Sequence(rank uint64) uint64 {
	if l.All {
		return rank
	}
	count := uint64(len(l.Places))
	return rank/count*l.Period + uint64(l.Places[rank%count])
}

// A laneTally is what index learns of one queue.
type laneTally struct {
	places    int
	lane      int
	priority  uint8
	unordered bool
}

// index computes a flow's Shares, Lanes and copy counts from its Stream, which has so many distinct messages.
// tallies is scratch space with an element for each queue, and is left zero.
func (r *router) index(f *Flow, messages int, tallies []laneTally) error {
	p, period := r.plan, len(f.Stream)
	counts, consumed, held := make([]int, messages), make([]int64, messages), make([]int64, messages)
	for _, message := range f.Stream {
		counts[message-f.First]++
	}
	var queues []int32
	f.Shares = make([]float64, messages)
	for i, count := range counts {
		if count == 0 {
			continue
		}
		message := f.First + uint32(i)
		f.Shares[i] = float64(count) / float64(period)
		for _, queue := range p.Route(message) {
			q, tally, priority := &p.Queues[queue], &tallies[queue], p.Messages[message].Priority
			if tally.places == 0 {
				queues, tally.priority = append(queues, queue), priority
			}
			tally.places += count
			overtakes := priority != tally.priority && (q.MaxPriority > 0 || q.Type == core.Quorum)
			tally.unordered = tally.unordered || overtakes || r.late[queue]
			if q.Holding {
				held[i]++
			} else {
				consumed[i] += int64(q.Readers)
			}
		}
	}
	f.copiesBefore = f.runningSum(consumed)
	if slices.Max(held) > 0 {
		f.heldBefore = f.runningSum(held)
	}

	slices.Sort(queues)
	f.Lanes = make([]Lane, len(queues))
	listedBefore := r.listed
	for i, queue := range queues {
		tally := &tallies[queue]
		tally.lane, f.Lanes[i] = i, Lane{Queue: queue, Period: uint64(period), All: tally.places == period, Ordered: !tally.unordered}
		if f.Lanes[i].All {
			continue
		}
		if r.listed += tally.places; r.listed > maxCopies {
			return errTooManyCopies
		}
		f.Lanes[i].Places = make([]uint32, 0, tally.places)
	}
	for place := 0; place < period && r.listed > listedBefore; place++ {
		for _, queue := range p.Route(f.Stream[place]) {
			if lane := &f.Lanes[tallies[queue].lane]; !lane.All {
				lane.Places = append(lane.Places, uint32(place))
			}
		}
	}
	for _, queue := range queues {
		tallies[queue] = laneTally{}
	}
	return nil
}

func (f *Flow) runningSum(byMessage []int64) []int64 {
	before := make([]int64, len(f.Stream)+1)
	for place, message := range f.Stream {
		before[place+1] = before[place] + byMessage[message-f.First]
	}
	return before
}
