package plan

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/matchers"
	"github.com/mqbench/mqbench/topology/traffic"
	"github.com/mqbench/mqbench/workloads/preset"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// keptSize bounds the bindings, messages and places of the plans that a Planner keeps.
const keptSize = 20_000_000

// A Planner makes the plans for the cells of one matrix. It reads each file
// once, and cells that differ in neither topology nor traffic share a plan.
type Planner struct {
	Stdin io.Reader

	file    *definitions.File
	model   *definitions.Model
	traffic map[[2]string][]traffic.Line // by path and exchange
	plans   map[string]*Plan
	size    int
	bodies  map[string][]byte // by path
}

func shapeOf(s *scenario.Scenario) preset.Shape {
	return preset.Shape{Queues: s.Queues, Bindings: s.Bindings, Keys: s.Keys, Seed: uint64(s.Seed)}
}

// identity spells out the part of a scenario that a matrix or a search can vary and a plan depends on.
func (pl *Planner) identity(s *scenario.Scenario) string {
	id := fmt.Append(nil, shapeOf(s), s.Workload, " ", s.KeyDist, " ", s.QueueType)
	for _, f := range s.AllFlows() {
		id = fmt.Appendf(id, "%q%q%q%d%s", f.Exchange, f.RoutingKeys, f.Traffic, f.Priority, f.Arrival)
	}
	isStream := func(q core.Queue) bool { return q.Type() == core.Stream }
	streams := isStream(core.Queue{Arguments: queueArguments(s, nil)}) ||
		pl.model != nil && slices.ContainsFunc(pl.model.Topology.Queues, isStream)
	for _, service := range append([]scenario.NamedService{{Service: s.Service}}, s.Services...) {
		var q Queue
		if streams {
			q.Type = core.Stream
		}
		q.serve(&service.Service)
		id = fmt.Appendf(id, "%q%d%t%t", service.Queue, q.Readers, q.rejects, q.returns)
	}
	return string(id)
}

// Declared returns a scenario's topology as it is declared: its definitions file, or its preset's.
func Declared(s scenario.Scenario, stdin io.Reader) (*definitions.File, error) {
	if s.Definitions != "" {
		return loadDefinitions(&s, stdin)
	}
	s.Keys = 1
	return &definitions.File{Vhost: "/", Topology: builtIn(&s).Topology}, nil
}

// builtIn returns the scenario's preset, or else a plain queue for each service.
func builtIn(s *scenario.Scenario) (w preset.Workload) {
	if s.Workload != "" {
		return preset.Find(s.Workload).Build(shapeOf(s))
	}
	declared := map[string]bool{}
	for _, service := range s.Services {
		if !declared[service.Queue] {
			declared[service.Queue] = true
			w.Topology.Queues = append(w.Topology.Queues, core.Queue{Name: service.Queue, Durable: true})
			w.Messages = append(w.Messages, core.Message{RoutingKey: service.Queue})
		}
	}
	return w
}

// queueArguments returns a queue's own arguments with those that the scenario gives to all.
func queueArguments(s *scenario.Scenario, own core.Table) core.Table {
	if len(s.QueueArgs) == 0 && s.QueueType == "" {
		return own
	}
	arguments := core.Table{}
	maps.Copy(arguments, s.QueueArgs)
	maps.Copy(arguments, own)
	if s.QueueType != "" {
		arguments["x-queue-type"] = s.QueueType
	}
	return arguments
}

// Plan returns the plan for a cell.
func (pl *Planner) Plan(s scenario.Scenario) (p *Plan, err error) {
	if s.Side != "" {
		return pl.existing(&s)
	}
	if s.Definitions != "" && pl.model == nil {
		if pl.file, err = Declared(s, pl.Stdin); err != nil {
			return nil, err
		}
		if pl.model, err = definitions.NewModel(pl.file.Topology); err != nil {
			return nil, fmt.Errorf("%s: %w", s.Definitions, err)
		}
	}
	id := pl.identity(&s)
	if p := pl.plans[id]; p != nil {
		return p, nil
	}
	if pl.traffic == nil {
		pl.traffic = map[[2]string][]traffic.Line{}
	}
	if pl.plans == nil || pl.size > keptSize {
		pl.plans, pl.size = map[string]*Plan{}, 0
	}
	if p, err = pl.build(&s); err != nil {
		return nil, err
	}
	pl.plans[id] = p
	pl.size += 4 * (len(p.Topology.Bindings) + len(p.Messages))
	for _, f := range p.Flows {
		pl.size += int(f.copiesBefore[len(f.Stream)] / 8)
	}
	return p, nil
}

func (pl *Planner) build(s *scenario.Scenario) (*Plan, error) {
	p := new(Plan)
	var w preset.Workload
	if pl.model == nil {
		w = builtIn(s)
	} else {
		w.Topology, p.Notes = pl.model.Topology, slices.Concat(pl.file.Notes, pl.model.Notes)
	}
	p.Topology = w.Topology
	p.Topology.Queues = slices.Clone(w.Topology.Queues)
	for i := range p.Topology.Queues {
		q := &p.Topology.Queues[i]
		q.Arguments, q.Durable, q.AutoDelete = queueArguments(s, q.Arguments), true, false
	}
	flows, messages := s.AllFlows(), 0
	sources := make([]flowMessages, len(flows))
	for i := range flows {
		var err error
		if sources[i], err = pl.sourceOf(s, &flows[i], &w); err != nil {
			return nil, sources[i].locate(err, -1)
		}
		messages += len(sources[i].messages)
	}

	topology := p.pruned(sources, messages)
	check := newCrossCheck(topology.Bindings, messages)
	// Nothing is published on this broker, so it needs no closing.
	r, err := newRouter(p, topology, core.New(core.Options{NewMatcher: func() matchers.Matcher {
		trie, _ := matchers.New("trie")
		return check.wrap(trie)
	}}))
	if err != nil {
		return nil, err
	}
	p.gather(sources)
	unsure, err := pl.assign(r, s, w.Holding)
	if err != nil {
		return nil, err
	}
	if err := pl.route(r, sources, unsure); err != nil {
		return nil, err
	}
	if check.err != nil {
		return nil, check.err
	}
	if slices.ContainsFunc(p.Queues, func(q Queue) bool { return q.HasDeadLetterExchange }) {
		p.letters = &letterCache{router: r, known: map[leaveKey]leaveResult{}}
	}
	tallies := make([]laneTally, len(p.Queues))
	for i := range sources {
		f, src := &p.Flows[i], &sources[i]
		f.makeStream(src, s, streamLength(p.Fanout, len(sources)), uint64(s.Seed)+uint64(i))
		if err := r.index(f, len(src.messages), tallies); err != nil {
			return nil, err
		}
		if err := p.checkKeys(f, src); err != nil {
			return nil, src.locate(err, -1)
		}
	}
	return p, nil
}

// route lists the sources' messages in the plan, and works out where each goes.
// It refuses traffic that reaches one of the queues that may or may not have consumers.
func (pl *Planner) route(r *router, sources []flowMessages, unsure []int32) error {
	p := r.plan
	holds, err := pl.routeSources(r, sources)
	if err == nil {
		err = p.refuseUnsure(unsure)
	}
	if err != nil || pl.model == nil {
		return err
	}
	shortened := false
	for i := range sources {
		if src := &sources[i]; src.generated {
			shortened = p.leaveOutLongHolds(src, holds[p.Flows[i].First:][:len(src.messages)]) || shortened
		}
	}
	if shortened {
		p.gather(sources)
		_, err = pl.routeSources(r, sources)
	}
	for i := 0; i < len(p.Queues) && p.Unmodelled == nil; i++ {
		if p.Queues[i].Reached {
			p.Unmodelled = pl.model.Refusal(p.Topology.Queues[i].Name)
		}
	}
	return err
}

func (pl *Planner) routeSources(r *router, sources []flowMessages) (holds []time.Duration, err error) {
	p := r.plan
	for i := 0; i < len(p.Messages) && err == nil && pl.model != nil && pl.model.HasUnmodelled(); i++ {
		var trace core.Trace
		if trace, err = r.broker.Trace(&p.Messages[i]); err == nil {
			err = pl.model.Unmodelled(trace)
		}
		if err != nil {
			err = messageError{i, err}
		}
	}
	if err == nil {
		holds, err = r.routeAll()
	}
	if fault, ok := errors.AsType[messageError](err); ok {
		f := sort.Search(len(sources), func(f int) bool { return int(p.Flows[f].First) > fault.index }) - 1
		err = sources[f].locate(err, fault.index-int(p.Flows[f].First))
	}
	return holds, err
}
