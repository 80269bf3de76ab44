package plan

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/text"
)

// maxCopies bounds the distinct messages times the queues that each reaches.
const maxCopies = 100_000_000

var errTooManyCopies = errors.New(
	"the keys times the queues that each reaches pass 100 million, which is more than the audit can follow: use fewer keys or queues")

// A router asks a broker that holds the topology where each message goes.
type router struct {
	plan       *Plan
	broker     *core.Broker
	hasDelayed bool // the topology has a delayed exchange

	late    map[int32]bool // the queues that some message reaches through a delayed exchange
	stays   int            // so far
	listed  int            // places in lanes, so far
	scratch []string
}

func newRouter(p *Plan, topology core.Topology, broker *core.Broker) (*router, error) {
	if err := broker.Declare(topology); err != nil {
		return nil, err
	}
	r := &router{plan: p, broker: broker}
	r.hasDelayed = slices.ContainsFunc(p.Topology.Exchanges, func(x core.Exchange) bool { return x.Type == core.Delayed })
	p.Queues, p.queueIndex = make([]Queue, len(p.Topology.Queues)), make(map[string]int32, len(p.Topology.Queues))
	for i, q := range p.Topology.Queues {
		limits, err := q.Limits()
		if err != nil {
			return nil, err
		}
		p.Queues[i], p.queueIndex[q.Name] = Queue{Limits: limits, Readers: 1}, int32(i)
	}
	return r, nil
}

// routeAll fills in the plan's routes and stays, and returns how long the topology holds each message back.
func (r *router) routeAll() (holds []time.Duration, err error) {
	p := r.plan
	p.routes, p.Fanout, p.holds = routeTable{ends: make([]uint32, 0, len(p.Messages))}, 0, nil
	p.stays, p.delayed, r.late, r.stays = map[uint32][]Stay{}, map[uint32]time.Duration{}, map[int32]bool{}, 0
	p.released = map[uint32]*core.Message{}
	for i := range p.Queues {
		q := &p.Queues[i]
		q.Reached, q.Fed, q.Discards, q.Retries, q.Onward = false, false, false, false, nil
	}
	holds = make([]time.Duration, len(p.Messages))
	for i := range p.Messages {
		if holds[i], err = r.route(uint32(i)); err != nil {
			return nil, messageError{i, err}
		}
		if len(p.routes.queues) > maxCopies {
			return nil, errTooManyCopies
		}
	}
	return holds, nil
}

// A messageError is a fault of one of Plan.Messages.
type messageError struct {
	index int
	error
}

// explain words the error of a publish for a user: for an unknown exchange, with the nearest name.
func (p *Plan) explain(err error, exchange string) error {
	if refusal, ok := errors.AsType[*core.Error](err); !ok || refusal.Code != core.NotFound {
		return err
	}
	var names []string
	for _, x := range p.Topology.Exchanges {
		names = append(names, x.Name)
	}
	return fmt.Errorf("the topology has no exchange %q%s", exchange, text.Suggestion(exchange, names))
}

func (r *router) route(index uint32) (hold time.Duration, err error) {
	p := r.plan
	message := &p.Messages[index]
	if r.scratch, err = r.broker.Route(message, r.scratch[:0]); err != nil {
		return 0, p.explain(err, message.Exchange)
	}
	path, err := r.delayPathOf(message)
	if err != nil {
		return 0, err
	}
	copies, plain := 0, path.delay == 0
	for _, name := range r.scratch {
		queue := p.queueIndex[name]
		q := &p.Queues[queue]
		p.routes.queues, q.Reached, q.Fed = append(p.routes.queues, queue), true, true
		copies += q.Readers
		plain = plain && !q.Holding && q.reasons(message) == nil
		if path.delays(name) {
			r.late[queue], p.delayed[index] = true, path.delay
		}
	}
	p.routes.ends, p.Fanout = append(p.routes.ends, uint32(len(p.routes.queues))), max(p.Fanout, copies)
	if plain {
		return 0, nil
	}
	return r.follow(index, path)
}
