package scenario

import (
	"fmt"
	"slices"
	"time"

	"github.com/mqbench/mqbench/workloads/preset"
	"github.com/mqbench/mqbench/workloads/result"
)

// A Matrix is every combination of the values given.
type Matrix struct {
	Cells []Scenario
	// Swept names the settings with several values, the slowest-changing first.
	Swept []string
	// Share says that an instance was named, so the result is for merging.
	Share bool
}

// Expand returns the matrix that the values describe, or why it cannot be run.
func (v *Values) Expand() (Matrix, error) {
	m := Matrix{Share: v.Has("instance"), Swept: v.swept()}
	if err := v.check(); err != nil {
		return m, err
	}
	m.Cells = v.cells()
	for i := range m.Cells {
		if err := m.Cells[i].check(); err != nil {
			return m, v.located(err)
		}
	}
	for _, g := range v.given {
		if reason := v.unused(g, m.Cells); reason != "" {
			return m, v.located(v.members[g.Owner].refuse(fmt.Errorf("--%s would have no effect: %s", g.Setting.Name, reason)))
		}
	}
	if len(m.Cells) > 1 {
		m.Cells = distinct(m.Cells)
	}
	return m, m.check()
}

// Single is Expand for values that must describe one cell.
func (v *Values) Single() (Scenario, error) {
	m, err := v.Expand()
	if err != nil {
		return Scenario{}, err
	}
	if len(m.Swept) > 0 {
		return Scenario{}, fmt.Errorf("%s takes one value here, not a list", flagName(m.Swept[0]))
	}
	return m.Cells[0], nil
}

// distinct drops the cells that differ from an earlier one only in a setting that they do not use.
func distinct(cells []Scenario) []Scenario {
	seen := map[string]bool{}
	return slices.DeleteFunc(cells, func(c Scenario) bool {
		key := c.Params().Key()
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}

func (v *Values) swept() (names []string) {
	for _, g := range v.given {
		if g.swept() {
			names = append(names, g.Name())
		}
	}
	return names
}

// combinations counts the cells, and stops just past MaxCells.
func (v *Values) combinations() int {
	count := 1
	for _, g := range v.given {
		if g.swept() {
			count = min(count*len(g.Values), MaxCells+1)
		}
	}
	return count
}

// cells returns every combination, unchecked, or as many as the limits allow.
func (v *Values) cells() []Scenario {
	cells, swept := make([]Scenario, min(v.combinations(), maxMemberCells/max(len(v.order), 1))), v.swept()
	for i := range cells {
		cells[i] = v.cell(i)
		cells[i].swept = swept
	}
	return cells
}

// cell returns the nth combination, with defaults.
func (v *Values) cell(n int) Scenario {
	chosen := map[string][]Given{}
	for _, g := range slices.Backward(v.given) {
		if count := len(g.Values); g.swept() {
			g.assignments, n = g.assignments[n%count:][:1], n/count
		}
		chosen[g.Owner] = append(chosen[g.Owner], g)
	}
	s := Scenario{Clock: result.Real, Live: Live{Side: v.Side}}
	for _, setting := range Settings() {
		if setting.Default != "" {
			assign, _ := setting.field.parse(setting.Default, nil) // defaults are valid, and name no file
			assign(&s)
		}
	}
	s.assign(chosen[""])
	v.fillShape(&s)
	var view Scenario
	for _, m := range v.order {
		view, view.queue = s, m.name
		view.assign(chosen[m.name])
		if m.scope == flowScope {
			s.Flows = append(s.Flows, NamedFlow{m.name, view.Flow, m.line})
		} else {
			v.fillConsumers(&view, m.name)
			s.Services = append(s.Services, NamedService{m.name, view.queue, view.Service, view.Thresholds.MaxP99, m.line})
		}
	}
	if v.fillLength(&s); s.Side != "" {
		v.fillLive(&s)
	}
	return s
}

// assign gives s some values, each in place of what s has for that setting and its alternatives.
func (s *Scenario) assign(given []Given) {
	for _, g := range given {
		g.Setting.field.clear(s)
		if g.Owner != "" {
			for _, other := range Settings() {
				if other.scope == g.Setting.scope && exclusive(other, g.Setting) {
					other.field.clear(s)
				}
			}
		}
		for _, assign := range g.assignments {
			assign(s)
		}
	}
}

// These stand in for a preset where a definitions file, or the services alone, give the topology.
var (
	fromDefinitions = preset.Preset{Defaults: preset.Shape{Keys: 10_000}, Consumers: 2}
	fromServices    = preset.Preset{Consumers: 2}
)

func (s *Scenario) preset() preset.Preset {
	switch {
	case s.Side != "":
		return preset.Preset{Consumers: 1}
	case s.Definitions != "":
		return fromDefinitions
	case s.Workload == "":
		return fromServices
	}
	return preset.Find(s.Workload)
}

// derivesKeys reports whether some flow takes its keys from the topology.
func (s *Scenario) derivesKeys() bool {
	return slices.ContainsFunc(s.AllFlows(), func(f NamedFlow) bool { return f.Traffic == "" && f.RoutingKeys == nil })
}

func (v *Values) fillShape(s *Scenario) {
	if s.Side != "" || s.Definitions != "" || v.hasMembers(serviceScope) && !v.Has("workload") {
		s.Workload = ""
	}
	p := s.preset()
	if !v.Has("queues") {
		s.Queues = p.Defaults.Queues
		if s.Bindings > 0 && p.Defaults.Bindings > 0 {
			s.Queues = min(s.Queues, s.Bindings)
		}
	}
	if !v.Has("bindings") || p.Defaults.Bindings == 0 {
		s.Bindings = max(p.Defaults.Bindings, s.Queues)
	}
	if !v.Has("keys") || p.Defaults.Keys == 0 {
		s.Keys = max(p.Defaults.Keys, s.Queues)
	}
	if !v.Has("key-dist") {
		s.KeyDist = Uniform
		if p.Zipf {
			s.KeyDist = Zipf
		}
	}
	if !v.Has("rate") && s.RateSteps == nil {
		s.Rate = p.Rate
	}
	if !v.Has("arrival") && v.hasMembers(flowScope) {
		s.Arrival = Poisson
	}
	v.fillConsumers(s, "")
}

// fillConsumers sets the number of consumers in the view of a service, or at the top for "".
func (v *Values) fillConsumers(view *Scenario, name string) {
	switch {
	case view.ConsumerSteps != nil:
		view.Consumers = 0
		for _, step := range view.ConsumerSteps {
			view.Consumers = max(view.Consumers, step.Consumers)
		}
	case v.Has("consumers") || v.Has(qualified(name, "consumers")):
	case len(view.Work) > 1:
		view.Consumers = len(view.Work)
	default:
		view.Consumers = view.preset().Consumers
	}
}

const defaultWarmup = 500 * time.Millisecond

func (v *Values) fillLength(s *Scenario) {
	var longestPass time.Duration
	for _, f := range s.AllFlows() {
		longestPass = max(longestPass, f.pass())
	}
	for _, view := range s.views(serviceScope) {
		longestPass = max(longestPass, view.Service.pass())
	}
	switch {
	case s.Count > 0:
		s.Duration = 0
	case !v.Has("duration") && (longestPass > 0 || s.Clock == result.Virtual):
		s.Duration = longestPass
	}
	if s.WarmupGiven = v.Has("warmup"); !s.WarmupGiven && s.Count == 0 && longestPass == 0 && s.Backlog == 0 {
		s.Warmup = defaultWarmup
	}
}

// Interleave measures every cell once and then starts over for each repeat, so
// that drift in the machine's speed touches all cells alike. It returns the
// results cell by cell. It stops at the first error, and keeps any result that came with it.
func Interleave[T any](m Matrix, measure func(cell Scenario, repeat int) (*T, error)) ([]T, error) {
	byCell := make([][]T, len(m.Cells))
	for repeat := range m.Cells[0].Repeat {
		for i, cell := range m.Cells {
			result, err := measure(cell, repeat)
			if result != nil {
				byCell[i] = append(byCell[i], *result)
			}
			if err != nil {
				return slices.Concat(byCell...), err
			}
		}
	}
	return slices.Concat(byCell...), nil
}
