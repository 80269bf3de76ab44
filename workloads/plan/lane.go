package plan

import "slices"

// NoLane is the Parent of a lane that copies are routed straight to.
const NoLane = -1

// A Lane is one way of reaching a queue: straight from the publisher, or as a
// dead letter from another lane. A message travels each lane at most once, so a
// second copy in a lane is a duplicate, while two lanes may end in one queue.
type Lane struct {
	Queue  int32
	Parent int32
	// Ordered lanes deliver each producer's messages in the order sent.
	Ordered bool
	// Onward gives the lanes that each message takes if it dies in this one.
	Onward map[uint32][]int32
	// Places lists, in order, the places in Plan.Stream whose messages can take
	// the lane. It is nil if All do.
	Places []uint32
	All    bool

	period uint64 // the length of Plan.Stream
}

// Rank returns how many messages before a sequence number can take the lane,
// and whether that message can.
func (l *Lane) Rank(sequence uint64) (rank uint64, takes bool) {
	if l.All {
		return sequence, true
	}
	i, found := slices.BinarySearch(l.Places, uint32(sequence%l.period))
	return sequence/l.period*uint64(len(l.Places)) + uint64(i), found
}

// Sequence returns the sequence number of the lane's message with the given rank.
func (l *Lane) Sequence(rank uint64) uint64 {
	if l.All {
		return rank
	}
	count := uint64(len(l.Places))
	return rank/count*l.period + uint64(l.Places[rank%count])
}

// Share returns the fraction of all messages that can take the lane.
func (l *Lane) Share() float64 {
	if l.All {
		return 1
	}
	return float64(len(l.Places)) / float64(l.period)
}

// eachLane calls visit for every lane that a message can take.
func (p *Plan) eachLane(message uint32, lanes []int32, visit func(lane int32)) {
	for _, lane := range lanes {
		visit(lane)
		if onward := p.Lanes[lane].Onward; onward != nil {
			p.eachLane(message, onward[message], visit)
		}
	}
}

// placeLanes indexes Stream by lane and by copies.
func (p *Plan) placeLanes() error {
	frequency := make([]uint32, len(p.Messages))
	p.copiesBefore = make([]int64, len(p.Stream)+1)
	for place, message := range p.Stream {
		frequency[message]++
		p.copiesBefore[place+1] = p.copiesBefore[place] + int64(len(p.Route(message)))
	}
	counts := make([]int, len(p.Lanes))
	for message, n := range frequency {
		p.eachLane(uint32(message), p.Route(uint32(message)), func(lane int32) { counts[lane] += int(n) })
	}
	listed := 0
	for i := range p.Lanes {
		lane := &p.Lanes[i]
		lane.period, lane.All = uint64(len(p.Stream)), counts[i] == len(p.Stream)
		if lane.All {
			continue
		}
		listed += counts[i]
		if listed > maxCopies {
			return errTooManyCopies
		}
		lane.Places = make([]uint32, 0, counts[i])
	}
	if listed == 0 {
		return nil
	}
	for place, message := range p.Stream {
		p.eachLane(message, p.Route(message), func(i int32) {
			if lane := &p.Lanes[i]; !lane.All {
				lane.Places = append(lane.Places, uint32(place))
			}
		})
	}
	return nil
}
