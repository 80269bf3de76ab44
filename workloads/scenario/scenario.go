// Package scenario says what to measure.
//
// [Settings] is the one list behind flags, scenario files, help and a result's
// params. [Values] holds settings as a user wrote them, and [Values.Expand]
// turns them into a checked [Matrix] of [Scenario] cells with every default filled in.
package scenario

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/result"
)

// A Scenario is one cell of a matrix. Get one from [Values.Expand]; each field
// is the setting of the same name.
type Scenario struct {
	Workload    string // empty with Definitions, or where Services alone give the queues
	Queues      int
	Bindings    int
	Definitions string
	Vhost       string
	Holding     []string
	QueueType   string
	QueueArgs   core.Table

	// The top-level values. Where there are Flows or Services, these were only their defaults.
	Flow
	Service
	// In file order, with the defaults applied; nil if the file has none.
	Flows    []NamedFlow
	Services []NamedService

	Keys    int
	KeyDist string
	Seed    int64

	Matcher string
	Shards  int

	Batch    int
	InFlight int // 0 until the run works out its default
	Churn    float64
	Backlog  int

	Clock       result.Clock
	Duration    time.Duration // 0 with Count, or to simulate until p99 is known
	Warmup      time.Duration
	WarmupGiven bool
	Count       int64
	Repeat      int

	URLs        []string
	Confirm     int
	Persistent  bool
	Connections int
	CAFile      string
	CertFile    string
	KeyFile     string
	Insecure    bool
	Force       bool

	Live

	Thresholds result.Thresholds

	Instance result.Instance // 1 of 1 unless given
	StartAt  time.Time

	queue string   // in the view of a service, its queue
	swept []string // as Matrix.Swept
}

// The values of KeyDist and Arrival.
const (
	Uniform = "uniform"
	Zipf    = "zipf"
	Fixed   = "fixed"
	Poisson = "poisson"
)

// AllFlows returns Flows, or the top-level flow with an empty name. Consume has none.
func (s *Scenario) AllFlows() []NamedFlow {
	if s.Flows == nil && s.Side != result.Consuming {
		return []NamedFlow{{Flow: s.Flow}}
	}
	return s.Flows
}

// OpenLoop reports whether every flow sends on a schedule.
func (s *Scenario) OpenLoop() bool {
	return s.Side != result.Consuming && !slices.ContainsFunc(s.AllFlows(), func(f NamedFlow) bool { return !f.OpenLoop() })
}

// Embedded reports whether the run uses the embedded broker.
func (s *Scenario) Embedded() bool { return len(s.URLs) == 0 }

// TLSSettings name the settings that serve an amqps broker, and definitions from an https URL.
var TLSSettings = []string{"ca-file", "cert-file", "key-file", "insecure"}

// DefinitionsOverTLS reports whether the topology comes from an https URL.
func (s *Scenario) DefinitionsOverTLS() bool {
	return strings.HasPrefix(strings.ToLower(s.Definitions), "https://")
}

// Clone returns a copy whose flows and services, steps included, can be changed without changing s.
func (s *Scenario) Clone() Scenario {
	c := *s
	c.Flow, c.Service, c.QueueArgs = s.Flow.clone(), s.Service.clone(), maps.Clone(s.QueueArgs)
	c.Flows, c.Services = slices.Clone(s.Flows), slices.Clone(s.Services)
	for i := range c.Flows {
		c.Flows[i].Flow = c.Flows[i].clone()
	}
	for i := range c.Services {
		c.Services[i].Service = c.Services[i].clone()
	}
	return c
}

// A view is a Scenario with one flow's or service's values at the top, where settings look for them.

// show makes s the view of one of its flows or services, and returns which it is.
func (s *Scenario) show(of scope, index int) member {
	if of == flowScope {
		f := &s.Flows[index]
		s.Flow = f.Flow
		return member{f.Name, of, f.Line, index}
	}
	v := &s.Services[index]
	s.Service, s.queue, s.Thresholds.MaxP99 = v.Service, v.Queue, v.MaxP99
	return member{v.Name, of, v.Line, index}
}

// views yields the view of each flow or each service, valid until the next. Without any, it yields s.
func (s *Scenario) views(of scope) iter.Seq2[member, *Scenario] {
	return func(yield func(member, *Scenario) bool) {
		view, count := *s, map[scope]int{flowScope: len(s.Flows), serviceScope: len(s.Services)}[of]
		if count == 0 {
			yield(member{}, s)
		}
		for i := range count {
			if !yield(view.show(of, i), &view) {
				return
			}
		}
	}
}

// Params returns the settings that shape this cell's measurement. A flow or service
// has "NAME.KEY" where it differs from the top level, and where that key is swept.
func (s *Scenario) Params() result.Params {
	params := result.Params{}
	for _, setting := range Settings() {
		if setting.notParam {
			continue
		}
		top := setting.field.get(s)
		for m, view := range s.views(setting.scope) {
			if setting.unusedBy(view) != "" {
				continue
			}
			switch value, name := setting.field.get(view), qualified(m.name, setting.Name); {
			case value.Text == "":
			case value != top || slices.Contains(s.swept, name):
				params[name] = value
			case top.Text != setting.omitted || slices.Contains(s.swept, setting.Name):
				params[setting.Name] = top
			}
		}
	}
	for _, v := range s.Services {
		if v.Queue != v.Name {
			params[qualified(v.Name, queueKey.Name)] = result.Value{Text: v.Queue}
		}
	}
	return params
}
