package scenario

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mqbench/mqbench/workloads/preset"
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
	m := Matrix{Share: v.Has("instance")}
	for i, g := range v.given {
		for _, earlier := range v.given[:i] {
			if exclusive(g.Setting, earlier.Setting) {
				return m, conflict(earlier.Setting, g.Setting)
			}
		}
		if g.Setting.Kind == Sweep && len(g.Values) > 1 {
			m.Swept = append(m.Swept, g.Setting.Name)
		}
	}
	if m.Cells = v.cells(); len(m.Cells) > MaxCells {
		return m, fmt.Errorf("the matrix has more than %d cells", MaxCells)
	}
	for _, cell := range m.Cells {
		if err := cell.check(); err != nil {
			return m, err
		}
	}
	for _, g := range v.given {
		if !g.Setting.usedBy(m.Cells) {
			return m, fmt.Errorf("--%s would have no effect: %s", g.Setting.Name, g.Setting.unusedBy(&m.Cells[0]))
		}
	}
	m.Cells = distinct(m.Cells)
	return m, m.check()
}

// Single is Expand for values that must describe one cell.
func (v *Values) Single() (Scenario, error) {
	m, err := v.Expand()
	if err != nil {
		return Scenario{}, err
	}
	if len(m.Swept) > 0 {
		return Scenario{}, fmt.Errorf("--%s takes one value here, not a list", m.Swept[0])
	}
	return m.Cells[0], nil
}

func conflict(a, b *Setting) error {
	if a.Name == "url" {
		a, b = b, a
	}
	if b.Name == "url" {
		return fmt.Errorf("--%s sets up the embedded broker, so it cannot be used with --url", a.Name)
	}
	return fmt.Errorf("--%s and --%s cannot be used together", a.Name, b.Name)
}

// distinct drops the cells that differ from an earlier one only in a setting that they do not use.
func distinct(cells []Scenario) []Scenario {
	seen := map[string]bool{}
	return slices.DeleteFunc(cells, func(c Scenario) bool {
		params := c.Params()
		var identity []byte
		for _, name := range slices.Sorted(maps.Keys(params)) {
			identity = fmt.Appendf(identity, "%s=%q", name, params[name].Text)
		}
		repeated := seen[string(identity)]
		seen[string(identity)] = true
		return repeated
	})
}

// cells returns every combination, unchecked, and stops just past MaxCells.
func (v *Values) cells() []Scenario {
	combinations := 1
	for _, g := range v.given {
		if g.Setting.Kind == Sweep {
			combinations = min(combinations*len(g.Values), MaxCells+1)
		}
	}
	cells := make([]Scenario, combinations)
	for i := range cells {
		cells[i] = v.cell(i)
	}
	return cells
}

// cell returns the nth combination, with defaults. Set has checked every value.
func (v *Values) cell(n int) Scenario {
	var s Scenario
	for _, setting := range Settings() {
		if setting.Default != "" {
			_ = setting.field.set(&s, setting.Default)
		}
	}
	for _, g := range slices.Backward(v.given) {
		values := g.Values
		if g.Setting.Kind == Sweep {
			values, n = values[n%len(values):][:1], n/len(values)
		}
		for _, value := range values {
			_ = g.Setting.field.set(&s, value)
		}
	}
	v.fillShape(&s)
	v.fillLength(&s)
	return s
}

// fromDefinitions stands in for a preset where a definitions file gives the topology.
var fromDefinitions = preset.Preset{Defaults: preset.Shape{Keys: 10_000}, Consumers: 2}

func (s *Scenario) preset() preset.Preset {
	if s.Definitions != "" {
		return fromDefinitions
	}
	return preset.Find(s.Workload)
}

func (v *Values) fillShape(s *Scenario) {
	if s.Definitions != "" {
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
	if !v.Has("consumers") {
		s.Consumers = p.Consumers
		if len(s.Work) > 1 {
			s.Consumers = len(s.Work)
		}
	}
}

const defaultWarmup = 500 * time.Millisecond

func (v *Values) fillLength(s *Scenario) {
	switch {
	case s.Count > 0:
		s.Duration = 0
	case s.RateSteps != nil && !v.Has("duration"):
		s.Duration = s.stepsLength()
	}
	if !v.Has("warmup") && s.Count == 0 && s.RateSteps == nil && s.Backlog == 0 {
		s.Warmup = defaultWarmup
	}
}

// stepsLength returns the time that one pass of RateSteps takes, or a time past MaxDuration.
func (s *Scenario) stepsLength() (total time.Duration) {
	for _, step := range s.RateSteps {
		total = min(total+step.Duration, MaxDuration+1)
	}
	return total
}

// check refuses the combinations of settings that cannot work.
func (s *Scenario) check() error {
	switch {
	case s.Definitions == "-" && s.Traffic == "-":
		return errors.New("--definitions and --traffic cannot both read stdin")
	case s.Bindings < s.Queues:
		return fmt.Errorf("--bindings %d would leave some of the %d queues unbound", s.Bindings, s.Queues)
	case s.Workload == "headers" && max(s.Bindings, s.Keys) > maxHeaderSets:
		return fmt.Errorf("the headers workload takes at most %s bindings and keys", humanize.Comma(maxHeaderSets))
	case s.AutoAck && s.AckEvery > 1:
		return errors.New("--ack-every cannot be used with --auto-ack, which sends no acknowledgements")
	case !s.Unlimited() && s.AckEvery > s.Prefetch:
		return fmt.Errorf("--ack-every %d would stall at --prefetch %d: a consumer never holds enough messages to acknowledge", s.AckEvery, s.Prefetch)
	case len(s.Work) > s.Consumers:
		return fmt.Errorf("--work gives %d speeds, but --consumers is %d for each queue", len(s.Work), s.Consumers)
	case s.Count > 0 && int64(s.Backlog) > s.Count:
		return fmt.Errorf("--backlog %d is more than --count %d, which includes it", s.Backlog, s.Count)
	case s.RateSteps != nil && !slices.ContainsFunc(s.RateSteps, func(step Step) bool { return step.Rate > 0 }):
		return errors.New("--rate-steps needs a step with a rate above 0")
	case s.stepsLength() > MaxDuration:
		return fmt.Errorf("--rate-steps lasts longer than %v", MaxDuration)
	case s.Producers*s.Batch > maxBatched:
		return fmt.Errorf("--producers times --batch must be at most %s", humanize.Comma(maxBatched))
	case !s.Embedded() && int64(s.Size)*int64(max(s.InFlight, s.Backlog, s.Producers)) > maxBodyBytes:
		return fmt.Errorf("--size times --in-flight, --backlog or --producers must be at most %s on a real broker", humanize.IBytes(maxBodyBytes))
	}
	return nil
}

func (m Matrix) check() error {
	first := m.Cells[0]
	switch runs := len(m.Cells) * first.Repeat; {
	case runs > MaxRuns:
		return fmt.Errorf("%d cells with --repeat %d make more than %s runs", len(m.Cells), first.Repeat, humanize.Comma(MaxRuns))
	case first.AutoAck && slices.Contains(m.Swept, "prefetch"):
		return errors.New("a list for --prefetch would compare equal cells, as --auto-ack ignores it")
	case runs > 1 && !first.StartAt.IsZero():
		return errors.New("--start-at starts one run, so it cannot be used with a matrix or --repeat")
	}
	return nil
}
