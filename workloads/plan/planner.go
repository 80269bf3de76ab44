package plan

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/matchers"
	"github.com/mqbench/mqbench/topology/traffic"
	"github.com/mqbench/mqbench/workloads/preset"
	"github.com/mqbench/mqbench/workloads/scenario"
)

const (
	// keptSize bounds the bindings, messages and places of the plans that a Planner keeps.
	keptSize = 20_000_000
	// longHold is the wait past which derived traffic leaves a message out. Such
	// messages would fill the in-flight window, and the run would measure their TTL.
	longHold = time.Second
)

// A Planner makes the plans for the cells of one matrix. It reads each file
// once, and cells that differ in neither topology nor traffic share a plan.
type Planner struct {
	Stdin io.Reader

	file  *definitions.File
	model *definitions.Model
	lines []traffic.Line
	plans map[shape]*Plan
	size  int
}

// A shape is the part of a scenario that a matrix can vary and a plan depends on.
type shape struct {
	preset.Shape
	workload, keyDist string
}

func shapeOf(s scenario.Scenario) shape {
	return shape{preset.Shape{Queues: s.Queues, Bindings: s.Bindings, Keys: s.Keys, Seed: uint64(s.Seed)}, s.Workload, s.KeyDist}
}

// Declared returns a scenario's topology as it is declared: its definitions file, or its preset's.
func Declared(s scenario.Scenario, stdin io.Reader) (*definitions.File, error) {
	if s.Definitions != "" {
		return loadDefinitions(&s, stdin)
	}
	s.Keys = 1
	return &definitions.File{Vhost: "/", Topology: preset.Find(s.Workload).Build(shapeOf(s).Shape).Topology}, nil
}

// Plan returns the plan for a cell.
func (pl *Planner) Plan(s scenario.Scenario) (*Plan, error) {
	if p := pl.plans[shapeOf(s)]; p != nil {
		return p, nil
	}
	if err := pl.load(s); err != nil {
		return nil, err
	}
	if pl.plans == nil || pl.size > keptSize {
		pl.plans, pl.size = map[shape]*Plan{}, 0
	}
	p, err := pl.build(s)
	if err != nil {
		return nil, err
	}
	pl.plans[shapeOf(s)] = p
	pl.size += 4*(len(p.Topology.Bindings)+len(p.Messages)) + int(p.copiesBefore[len(p.Stream)]/8)
	return p, nil
}

func (pl *Planner) load(s scenario.Scenario) (err error) {
	if s.Definitions != "" && pl.model == nil {
		if pl.file, err = Declared(s, pl.Stdin); err != nil {
			return err
		}
		if pl.model, err = definitions.NewModel(pl.file.Topology); err != nil {
			return fmt.Errorf("%s: %w", s.Definitions, err)
		}
	}
	if s.Traffic != "" && pl.lines == nil {
		pl.lines, err = pl.loadTraffic(s)
	}
	return err
}

func (pl *Planner) loadTraffic(s scenario.Scenario) ([]traffic.Line, error) {
	lines, err := traffic.Load(s.Traffic, s.Exchange, pl.Stdin)
	if err == nil && s.Exchange == "" && pl.model != nil {
		err = traffic.CheckBareKeys(pl.model, lines)
	}
	if err != nil {
		return nil, err
	}
	return lines, nil
}

func (pl *Planner) build(s scenario.Scenario) (*Plan, error) {
	w, weights, err := pl.workload(s)
	if err != nil {
		return nil, err
	}
	p := &Plan{Topology: w.Topology, Messages: w.Messages, Delays: w.Delays, weights: weights}
	check := newCrossCheck(p.Topology.Bindings, len(p.Messages))
	broker := core.New(core.Options{NewMatcher: func() matchers.Matcher {
		trie, _ := matchers.New("trie")
		return check.wrap(trie)
	}})
	defer broker.Close()
	r, err := newRouter(p, broker)
	if err != nil {
		return nil, err
	}
	if pl.model != nil {
		p.Notes = slices.Concat(pl.file.Notes, pl.model.Notes)
	}
	p.stripDeaths()
	if pl.model != nil && s.Holding == nil {
		r.markDelayQueues(pl.file.Topology.Queues)
	} else if err := r.markNamed(slices.Concat(w.Holding, s.Holding)); err != nil {
		return nil, err
	}
	if err := pl.route(r, s); err != nil {
		var fault messageError
		if errors.As(err, &fault) && pl.lines != nil {
			return nil, fmt.Errorf("%s: line %d: %w", s.Traffic, pl.lines[fault.index].Number, err)
		}
		return nil, err
	}
	if check.err != nil {
		return nil, check.err
	}
	p.Stream = p.streamFor(s)
	return p, p.placeLanes()
}

// workload returns the scenario's topology and distinct messages, with their weights unless they are a preset's.
func (pl *Planner) workload(s scenario.Scenario) (w preset.Workload, weights []float64, err error) {
	lines := pl.lines
	if pl.model == nil {
		w = preset.Find(s.Workload).Build(shapeOf(s).Shape)
	} else {
		w.Topology = pl.model.Topology
	}
	if pl.model != nil && lines == nil {
		lines, err = traffic.Derive(pl.model, s.Keys, uint64(s.Seed))
		if err != nil {
			return w, nil, fmt.Errorf("%s: %w", s.Definitions, err)
		}
	}
	if s.Traffic == "" && s.Exchange != "" {
		w.Messages = slices.DeleteFunc(w.Messages, func(m core.Message) bool { return m.Exchange != s.Exchange })
		lines = slices.DeleteFunc(lines, func(line traffic.Line) bool { return line.Message.Exchange != s.Exchange })
		if len(w.Messages)+len(lines) == 0 {
			return w, nil, fmt.Errorf("the generated traffic has no message for --exchange %q: give the keys with --traffic", s.Exchange)
		}
	}
	if lines != nil {
		w.Messages, w.Delays, weights = make([]core.Message, len(lines)), nil, make([]float64, len(lines))
		for i, line := range lines {
			w.Messages[i], weights[i] = line.Message, line.Weight
		}
	}
	if len(w.Messages) == 0 || len(w.Topology.Queues) == 0 {
		return w, nil, errors.New("there is nothing to run: the topology has no queue that a message can reach")
	}
	return w, weights, nil
}

// stripDeaths takes x-death headers off the messages. Targets read that header
// to learn a copy's way, so one from a capture would make it look misrouted.
func (p *Plan) stripDeaths() {
	const header = "x-death"
	stripped := false
	for i := range p.Messages {
		m := &p.Messages[i]
		if _, has := m.Headers[header]; has {
			m.Headers, stripped = maps.Clone(m.Headers), true
			delete(m.Headers, header)
		}
	}
	if stripped {
		p.Notes = append(p.Notes, "Messages are sent without their x-death header, as the audit follows dead letters by it.")
	}
}

// route works out where each of the plan's messages goes.
func (pl *Planner) route(r *router, s scenario.Scenario) error {
	p := r.plan
	if pl.model != nil && pl.model.HasUnmodelled() {
		for i := range p.Messages {
			trace, err := r.broker.Trace(&p.Messages[i])
			if err == nil {
				err = pl.model.Unmodelled(trace)
			}
			if err != nil {
				return messageError{i, err}
			}
		}
	}
	holds, err := r.routeAll()
	derived := pl.model != nil && s.Traffic == ""
	if err != nil || !derived {
		return err
	}
	return r.leaveOutLongHolds(holds)
}

// leaveOutLongHolds drops the messages that wait for long, unless all do.
func (r *router) leaveOutLongHolds(holds []time.Duration) error {
	if slices.Max(holds) <= longHold || slices.Min(holds) > longHold {
		return nil
	}
	p := r.plan
	var kept []core.Message
	var weights []float64
	var left []string
	for i, m := range p.Messages {
		if holds[i] <= longHold {
			kept, weights = append(kept, m), append(weights, p.weights[i])
		} else {
			left = append(left, strings.TrimSpace(m.Exchange+" "+m.RoutingKey))
		}
	}
	p.Notes = append(p.Notes, fmt.Sprintf("Left out of the derived traffic, as they wait over %v in a holding queue: %s. Use --traffic to send them.", longHold, text.Some(left, text.Printable)))
	p.Messages, p.weights = kept, weights
	_, err := r.routeAll()
	return err
}
