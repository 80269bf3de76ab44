package plan

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/mqbench/mqbench/core"
)

const (
	// maxCopies bounds the distinct messages times the queues that each reaches.
	maxCopies = 100_000_000
	// maxDeadLetters bounds the distinct messages times the dead-letter hops that each can make.
	maxDeadLetters = 2_000_000
	// maxDeaths bounds the hops of one copy, as each costs more than the last.
	maxDeaths = 100
	// forever is the wait of a message that nothing will move on.
	forever = 1000 * time.Hour
)

var errTooManyCopies = errors.New("the keys times the queues that each reaches pass 100 million, which is more than the audit can follow: use fewer keys or queues")

// A router asks a broker that holds the topology where each message goes.
type router struct {
	plan    *Plan
	broker  *core.Broker
	queues  map[string]int32
	delayed bool // the topology has a delayed exchange

	lanes       map[[2]int32]int32 // by parent lane and queue
	deadLetters int
	scratch     []string
}

func newRouter(p *Plan, broker *core.Broker) (*router, error) {
	if err := broker.Declare(p.Topology); err != nil {
		return nil, err
	}
	r := &router{plan: p, broker: broker, queues: make(map[string]int32, len(p.Topology.Queues))}
	r.delayed = slices.ContainsFunc(p.Topology.Exchanges, func(x core.Exchange) bool { return x.Type == core.Delayed })
	for i, q := range p.Topology.Queues {
		limits, err := q.Limits()
		if err != nil {
			return nil, err
		}
		p.Queues, r.queues[q.Name] = append(p.Queues, Queue{Limits: limits}), int32(i)
	}
	return r, nil
}

// routeAll fills in the plan's routes and lanes, and returns how long the topology holds each message back.
func (r *router) routeAll() (holds []time.Duration, err error) {
	p := r.plan
	p.routes, p.Fanout, p.Hold = routeTable{ends: make([]uint32, 0, len(p.Messages))}, 0, 0
	p.longDelays = map[uint32]time.Duration{}
	p.Lanes, r.lanes, r.deadLetters = make([]Lane, len(p.Queues)), map[[2]int32]int32{}, 0
	for i := range p.Lanes {
		p.Lanes[i] = Lane{Queue: int32(i), Parent: NoLane, Ordered: true}
	}
	holds = make([]time.Duration, len(p.Messages))
	for i := range p.Messages {
		holds[i], err = r.route(uint32(i))
		if err != nil {
			return nil, messageError{i, err}
		}
		if len(p.routes.queues) > maxCopies {
			return nil, errTooManyCopies
		}
		if holds[i] <= maxHold {
			p.Hold = max(p.Hold, holds[i])
		}
	}
	return holds, nil
}

// A messageError is a fault of one of Plan.Messages.
type messageError struct {
	index int
	error
}

func (r *router) route(index uint32) (hold time.Duration, err error) {
	p := r.plan
	message := &p.Messages[index]
	r.scratch, err = r.broker.Route(message, r.scratch[:0])
	if err != nil {
		return 0, err
	}
	p.Fanout = max(p.Fanout, len(r.scratch))
	for _, name := range r.scratch {
		p.routes.queues = append(p.routes.queues, r.queues[name])
	}
	p.routes.ends = append(p.routes.ends, uint32(len(p.routes.queues)))
	way, err := r.passageOf(message)
	if err != nil {
		return 0, err
	}
	if way.delay > maxHold {
		p.longDelays[index] = way.delay
	}
	for _, lane := range p.Route(index) {
		wait, err := r.follow(index, message, lane, 0)
		if err != nil {
			return 0, err
		}
		if way.delays(p.Topology.Queues[lane].Name) {
			p.Lanes[lane].Ordered = false
			wait += way.delay
		}
		hold = max(hold, wait)
	}
	return hold, nil
}

// follow adds the lanes that a message takes if it dies in the given one, which
// it reached after some deaths. It returns how long it is held back from there on.
func (r *router) follow(index uint32, message *core.Message, lane int32, deaths int) (time.Duration, error) {
	p := r.plan
	queueIndex := p.Lanes[lane].Queue
	queue := &p.Queues[queueIndex]
	var letter deadLetter
	if queue.HasDeadLetterExchange {
		var err error
		letter, err = r.deadLetter(p.Topology.Queues[queueIndex].Name, message, deaths)
		if err != nil {
			return 0, err
		}
	}
	life := lifetime(queue, message)
	if len(letter.queues) == 0 && (life < forever || queue.Bounded()) {
		queue.Discards = true
	}
	var later time.Duration
	for _, name := range letter.queues {
		next := r.laneAfter(lane, r.queues[name])
		if p.Lanes[lane].Onward == nil {
			p.Lanes[lane].Onward = map[uint32][]int32{}
		}
		p.Lanes[lane].Onward[index] = append(p.Lanes[lane].Onward[index], next)
		wait, err := r.follow(index, letter.message, next, deaths+1)
		if err != nil {
			return 0, err
		}
		if letter.delays(name) {
			wait += letter.delay
		}
		later = max(later, wait)
	}
	if !queue.Holding {
		return 0, nil
	}
	return min(life+later, forever), nil
}

// A deadLetter is what a queue publishes for a message that dies in it, and where that goes.
type deadLetter struct {
	message *core.Message
	queues  []string
	passage
}

func (r *router) deadLetter(queue string, message *core.Message, deaths int) (letter deadLetter, err error) {
	if deaths == maxDeaths {
		return letter, fmt.Errorf("a message can be dead-lettered through over %d queues in a row, which is more than the audit can follow", maxDeaths)
	}
	letter.message = r.broker.DeadLetter(queue, core.Expired, message)
	letter.queues, err = r.broker.Route(letter.message, nil)
	if err != nil {
		return letter, err
	}
	r.deadLetters += len(letter.queues)
	if r.deadLetters > maxDeadLetters {
		return letter, fmt.Errorf("the traffic can take over %d dead-letter hops, which is more than the audit can follow: use fewer keys", maxDeadLetters)
	}
	letter.passage, err = r.passageOf(letter.message)
	return letter, err
}

func (r *router) laneAfter(parent, queue int32) int32 {
	lane, found := r.lanes[[2]int32{parent, queue}]
	if !found {
		lane = int32(len(r.plan.Lanes))
		r.lanes[[2]int32{parent, queue}] = lane
		r.plan.Lanes = append(r.plan.Lanes, Lane{Queue: queue, Parent: parent})
	}
	return lane
}

// lifetime returns how long a message can wait in a queue before it expires.
func lifetime(queue *Queue, message *core.Message) time.Duration {
	life := forever
	if queue.HasTTL {
		life = min(life, queue.TTL)
	}
	if message.Expiration != "" {
		ms, _ := strconv.ParseInt(message.Expiration, 10, 64) // the broker has checked it
		life = min(life, time.Duration(min(ms, forever.Milliseconds()))*time.Millisecond)
	}
	return life
}
