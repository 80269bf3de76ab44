package plan

import (
	"fmt"
	"maps"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/input"
	"github.com/mqbench/mqbench/topology/traffic"
	"github.com/mqbench/mqbench/workloads/preset"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// ReplyQueue stands for the replies to all producers, and is then the first of a plan's queues.
const ReplyQueue = "amq.rabbitmq.reply-to"

// existing returns the plan of publish or consume. It knows the user's queues only by name, and none of
// their bindings. Watched queues count as holding queues, and messages have a route only if they get replies.
func (pl *Planner) existing(s *scenario.Scenario) (*Plan, error) {
	p := &Plan{queueIndex: map[string]int32{}}
	add := func(holding bool, names ...string) {
		for _, name := range names {
			if _, listed := p.queueIndex[name]; !listed {
				p.queueIndex[name], p.Topology.Queues = int32(len(p.Queues)), append(p.Topology.Queues, core.Queue{Name: name})
				unknown := core.Limits{MaxLength: -1, MaxBytes: -1, DeliveryLimit: -1}
				p.Queues = append(p.Queues, Queue{Limits: unknown, Holding: holding, Readers: 1, Reached: true})
			}
		}
	}
	add(false, s.From...)
	for _, service := range s.Services {
		add(false, service.Queue)
	}
	if len(p.Queues) > 0 {
		return p, nil
	}
	if s.Reply {
		add(false, ReplyQueue)
		p.Fanout = 1
	}
	add(true, s.Watch...)

	if pl.bodies == nil {
		pl.traffic, pl.bodies = map[[2]string][]traffic.Line{}, map[string][]byte{}
	}
	flows := s.AllFlows()
	sources := make([]flowMessages, len(flows))
	for i := range flows {
		var err error
		if sources[i], err = pl.addContent(p, s, &flows[i]); err != nil {
			return nil, sources[i].locate(err, -1)
		}
	}
	p.gather(sources)
	p.routes.queues = make([]int32, len(p.Messages)*p.Fanout)
	for i := range p.Messages {
		p.routes.ends = append(p.routes.ends, uint32((i+1)*p.Fanout))
	}
	// Replies come in any order.
	r, tallies := &router{plan: p, late: map[int32]bool{0: true}}, make([]laneTally, len(p.Queues))
	for i := range sources {
		p.Flows[i].makeStream(&sources[i], s, plainLength, uint64(s.Seed)+uint64(i))
		if err := r.index(&p.Flows[i], len(sources[i].messages), tallies); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// addContent returns a flow's messages with its headers and expiration, and adds their bodies to the plan.
// What a line of traffic says goes before what its flow does.
func (pl *Planner) addContent(p *Plan, s *scenario.Scenario, flow *scenario.NamedFlow) (flowMessages, error) {
	if flow.Traffic == "" && flow.RoutingKeys == nil {
		keyless := *flow
		keyless.RoutingKeys, flow = []string{""}, &keyless
	}
	src, err := pl.sourceOf(s, flow, &preset.Workload{Topology: core.Topology{Queues: make([]core.Queue, 1)}})
	if err == nil && flow.Body != "" && pl.bodies[flow.Body] == nil {
		if flow.Body == input.Stdin && flow.Traffic == input.Stdin {
			return src, fmt.Errorf("--body and --traffic cannot both read %s", input.Name(input.Stdin))
		}
		pl.bodies[flow.Body], err = input.ReadBytes(flow.Body, pl.Stdin, scenario.MaxSize)
	}
	if err != nil {
		return src, err
	}
	for i := range src.messages {
		m, body := &src.messages[i], pl.bodies[flow.Body]
		if flow.Headers != nil {
			own := m.Headers
			m.Headers = maps.Clone(flow.Headers)
			maps.Copy(m.Headers, own)
		}
		if m.Expiration == "" {
			m.Expiration = flow.Expiration
		}
		if src.lines != nil && src.lines[i].Size > 0 {
			body = src.lines[i].Body
		}
		p.Bodies = append(p.Bodies, body)
	}
	return src, nil
}
