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

// routeAll fills in the plan's routes and lanes, and returns how long the topology holds each message back.
func (r *router) routeAll() (holds []time.Duration, err error) {
	p := r.plan
	p.routes, p.Fanout, p.Hold = routeTable{ends: make([]uint32, 0, len(p.Messages))}, 0, 0
	p.Lanes, r.lanes, r.deadLetters = make([]Lane, len(p.Queues)), map[[2]int32]int32{}, 0
	for i := range p.Lanes {
		p.Lanes[i] = Lane{Queue: int32(i), Parent: NoLane, Ordered: true}
	}
	holds = make([]time.Duration, len(p.Messages))
	for i := range p.Messages {
		if holds[i], err = r.route(uint32(i)); err != nil {
			return nil, messageError{i, err}
		}
		if len(p.routes.queues) > maxCopies {
			return nil, errTooManyCopies
		}
		if holds[i] <= MaxHold {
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
	if r.scratch, err = r.broker.Route(message, r.scratch[:0]); err != nil {
		return 0, err
	}
	p.Fanout = max(p.Fanout, len(r.scratch))
	for _, name := range r.scratch {
		p.routes.queues = append(p.routes.queues, r.queues[name])
	}
	p.routes.ends = append(p.routes.ends, uint32(len(p.routes.queues)))
	var delay time.Duration
	if r.delayed {
		delay = message.Delay()
	}
	for _, lane := range p.Route(index) {
		if delay > 0 {
			p.Lanes[lane].Ordered = false
		}
		wait, err := r.follow(index, message, lane)
		if err != nil {
			return 0, err
		}
		hold = max(hold, wait)
	}
	return delay + hold, nil
}

// follow adds the lanes that a message takes if it dies in the given one, and
// returns how long holding queues keep it from there on.
func (r *router) follow(index uint32, message *core.Message, lane int32) (time.Duration, error) {
	p := r.plan
	queueIndex := p.Lanes[lane].Queue
	queue := &p.Queues[queueIndex]
	var onward []string
	var dead *core.Message
	if queue.HasDeadLetterExchange {
		var err error
		dead = r.broker.DeadLetter(p.Topology.Queues[queueIndex].Name, core.Expired, message)
		if onward, err = r.broker.Route(dead, nil); err != nil {
			return 0, err
		}
		if r.deadLetters += len(onward); r.deadLetters > maxDeadLetters {
			return 0, fmt.Errorf("the traffic can take over %d dead-letter hops, which is more than the audit can follow: use fewer keys", maxDeadLetters)
		}
	}
	life := lifetime(queue, message)
	if len(onward) == 0 && (life < forever || queue.Bounded()) {
		queue.Discards = true
	}
	var later time.Duration
	for _, name := range onward {
		next := r.laneAfter(lane, r.queues[name])
		if p.Lanes[lane].Onward == nil {
			p.Lanes[lane].Onward = map[uint32][]int32{}
		}
		p.Lanes[lane].Onward[index] = append(p.Lanes[lane].Onward[index], next)
		wait, err := r.follow(index, dead, next)
		if err != nil {
			return 0, err
		}
		later = max(later, wait)
	}
	if !queue.Holding {
		return 0, nil
	}
	return min(life+later, forever), nil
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

// Uses reports whether the topology has an exchange of the given type, or binds to a built-in one.
func (p *Plan) Uses(kind core.ExchangeType) bool {
	types := p.exchangeTypes()
	return slices.ContainsFunc(p.Topology.Bindings, func(b core.Binding) bool { return types[b.Source] == kind })
}

// exchangeTypes returns how each exchange routes, by name.
func (p *Plan) exchangeTypes() map[string]core.ExchangeType {
	types := map[string]core.ExchangeType{}
	for _, x := range slices.Concat(core.BuiltinExchanges(), p.Topology.Exchanges) {
		types[x.Name] = x.Routing()
	}
	return types
}
