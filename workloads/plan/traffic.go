package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/topology/traffic"
	"github.com/mqbench/mqbench/workloads/preset"
	"github.com/mqbench/mqbench/workloads/scenario"
	"github.com/mqbench/mqbench/workloads/target"
)

// longHold is the wait past which derived traffic leaves a message out, as the run would measure its TTL.
const longHold = time.Second

// A flowMessages is the distinct messages of one flow.
type flowMessages struct {
	flow     *scenario.NamedFlow
	messages []core.Message
	lines    []traffic.Line  // that the messages came from; nil for a preset's, or for plain keys
	delays   []time.Duration // nil but for the delay workloads
	// generated says that the user gave neither keys nor a file.
	generated bool
}

// sourceOf returns a flow's messages. w is the scenario's workload, which has only a topology if it is no preset.
func (pl *Planner) sourceOf(s *scenario.Scenario, flow *scenario.NamedFlow, w *preset.Workload) (src flowMessages, err error) {
	src = flowMessages{flow: flow}
	switch {
	case flow.Traffic != "":
		src.lines, err = pl.load(flow.Traffic, flow.Exchange)
	case flow.RoutingKeys != nil:
		for _, key := range flow.RoutingKeys {
			src.messages = append(src.messages, core.Message{Exchange: flow.Exchange, RoutingKey: key})
		}
	case pl.model != nil:
		if src.lines, err = traffic.Derive(pl.model, s.Keys, uint64(s.Seed)); err != nil {
			return src, fmt.Errorf("%s: %w", s.Definitions, err)
		}
		src.generated = true
	default:
		src.messages, src.delays, src.generated = w.Messages, w.Delays, true
	}
	if src.lines != nil {
		src.messages = make([]core.Message, len(src.lines))
		for i := range src.lines {
			src.messages[i] = src.lines[i].Message
		}
	}
	if src.generated && flow.Exchange != "" {
		if src.keep(func(i int) bool { return src.messages[i].Exchange == flow.Exchange }); len(src.messages) == 0 {
			return src, fmt.Errorf("the generated traffic has no message for --exchange %q: give the keys with --routing-key or --traffic",
				flow.Exchange)
		}
	}
	if err == nil && (len(src.messages) == 0 || len(w.Topology.Queues) == 0) {
		err = errors.New("there is nothing to run: the topology has no queue that a message can reach")
	}
	return src, err
}

func (pl *Planner) load(path, exchange string) (lines []traffic.Line, err error) {
	if lines = pl.traffic[[2]string{path, exchange}]; lines == nil {
		lines, err = traffic.LoadFor(pl.model, path, exchange, pl.Stdin)
		pl.traffic[[2]string{path, exchange}] = lines
	}
	return lines, err
}

// keep drops the messages that are not wanted.
func (src *flowMessages) keep(wanted func(i int) bool) {
	kept := *src
	kept.messages, kept.lines, kept.delays = nil, nil, nil
	for i := range src.messages {
		if !wanted(i) {
			continue
		}
		kept.messages = append(kept.messages, src.messages[i])
		if src.lines != nil {
			kept.lines = append(kept.lines, src.lines[i])
		}
		if src.delays != nil {
			kept.delays = append(kept.delays, src.delays[i])
		}
	}
	*src = kept
}

// locate says which flow, and which line of its file, an error is about.
func (src *flowMessages) locate(err error, message int) error {
	if src.flow.Traffic != "" && message >= 0 {
		err = fmt.Errorf("%s: line %d: %w", src.flow.Traffic, src.lines[message].Number, err)
	}
	if src.flow.Name != "" {
		err = fmt.Errorf("line %d: flow %q: %w", src.flow.Line, src.flow.Name, err)
	}
	return err
}

// gather lists the messages of all sources in the plan.
func (p *Plan) gather(sources []flowMessages) {
	p.Flows, p.Messages, p.Sizes, p.Delays = make([]Flow, len(sources)), nil, nil, nil
	for f, src := range sources {
		first := len(p.Messages)
		p.Flows[f].First, p.Messages = uint32(first), append(p.Messages, src.messages...)
		for i := range src.messages {
			if m := &p.Messages[first+i]; m.Priority == 0 {
				m.Priority = uint8(src.flow.Priority)
			}
		}
		for i, line := range src.lines {
			if size := max(line.Size, len(line.Body)); size > 0 {
				p.Sizes = append(padded(p.Sizes, first+i), max(size, target.StampSize))
			}
		}
		if src.delays != nil {
			p.Delays = append(padded(p.Delays, first), src.delays...)
		}
	}
	if p.Sizes != nil {
		p.Sizes = padded(p.Sizes, len(p.Messages))
	}
	if p.Delays != nil {
		p.Delays = padded(p.Delays, len(p.Messages))
	}
	p.stripDeaths()
}

func padded[T any](s []T, length int) []T { return append(s, make([]T, length-len(s))...) }

// stripDeaths takes x-death headers off the messages. Targets read that header
// to learn a copy's path, so one from a capture would make it look misrouted.
func (p *Plan) stripDeaths() {
	const (
		header = "x-death"
		note   = "Messages are sent without their x-death header, as the audit follows dead letters by it."
	)
	for i := range p.Messages {
		m := &p.Messages[i]
		if _, has := m.Headers[header]; !has {
			continue
		}
		m.Headers = maps.Clone(m.Headers)
		delete(m.Headers, header)
		if !slices.Contains(p.Notes, note) {
			p.Notes = append(p.Notes, note)
		}
	}
}

// leaveOutLongHolds drops the derived messages that wait for long, unless all do, and reports whether there were any.
func (p *Plan) leaveOutLongHolds(src *flowMessages, holds []time.Duration) bool {
	if slices.Max(holds) <= longHold || slices.Min(holds) > longHold {
		return false
	}
	var left []string
	for i, m := range src.messages {
		if holds[i] > longHold {
			left = append(left, strings.TrimSpace(m.Exchange+" "+m.RoutingKey))
		}
	}
	p.Notes = append(p.Notes, fmt.Sprintf(
		"Left out of the derived traffic, as they wait over %v in a queue without consumers: %s. Use --traffic to send them.",
		longHold, text.Some(left, text.Printable)))
	src.keep(func(i int) bool { return holds[i] <= longHold })
	return true
}

// checkKeys refuses a flow whose routing keys all lead nowhere, which can only be a mistake.
func (p *Plan) checkKeys(f *Flow, src *flowMessages) error {
	if src.flow.RoutingKeys == nil || len(f.Lanes) > 0 {
		return nil
	}
	key := src.flow.RoutingKeys[0]
	if src.flow.Exchange == "" {
		return fmt.Errorf("no exchange is given, so the routing key must be a queue's name, and there is no queue %q%s",
			key, text.Suggestion(key, queueNames(p.Topology.Queues)))
	}
	return fmt.Errorf("exchange %q routes the key %q to no queue; `mqbench route` says why", src.flow.Exchange, key)
}
