// Package scenario says what to measure.
//
// [Settings] is the one list behind flags, scenario files, help and a result's
// params. [Values] holds settings as a user wrote them, and [Values.Expand]
// turns them into a checked [Matrix] of [Scenario] cells with every default filled in.
package scenario

import (
	"slices"
	"time"

	"github.com/mqbench/mqbench/workloads/result"
)

// A Scenario is one cell of a matrix. Get one from [Values.Expand]; each field
// is the setting of the same name.
type Scenario struct {
	Workload    string // empty with Definitions
	Queues      int
	Bindings    int
	Definitions string
	Vhost       string
	Holding     []string

	Keys     int
	KeyDist  string
	Traffic  string
	Exchange string
	Size     int
	Seed     int64

	Matcher string
	Shards  int

	Producers int
	Rate      float64
	Arrival   string
	RateSteps []Step
	Batch     int
	InFlight  int // 0 until the run works out its default
	Churn     float64

	Consumers int
	Prefetch  int
	AckEvery  int
	AutoAck   bool
	Work      []time.Duration // dealt out to each queue's consumers in turn
	RTT       time.Duration
	Backlog   int

	Duration time.Duration // 0 with Count
	Warmup   time.Duration
	Count    int64
	Repeat   int

	URLs        []string
	Confirm     int
	Persistent  bool
	QueueType   string
	Connections int
	CAFile      string
	CertFile    string
	KeyFile     string
	Insecure    bool
	Force       bool

	Thresholds result.Thresholds

	Instance result.Instance // 1 of 1 unless given
	StartAt  time.Time
}

// A Step is a rate that is held for a time.
type Step struct {
	Rate     float64
	Duration time.Duration
}

// The values of KeyDist and Arrival.
const (
	Uniform = "uniform"
	Zipf    = "zipf"
	Fixed   = "fixed"
	Poisson = "poisson"
)

// OpenLoop reports whether messages are sent on a schedule.
func (s *Scenario) OpenLoop() bool { return s.Rate > 0 || len(s.RateSteps) > 0 }

// Embedded reports whether the run uses the embedded broker.
func (s *Scenario) Embedded() bool { return len(s.URLs) == 0 }

// Simulated reports whether consumers spend simulated time.
func (s *Scenario) Simulated() bool { return s.LongestWork() > 0 || s.RTT > 0 }

// WorkOf returns the work per message of a queue's nth consumer, counted from 0.
func (s *Scenario) WorkOf(n int) time.Duration { return s.Work[n%len(s.Work)] }

// LongestWork returns the slowest consumer's work per message.
func (s *Scenario) LongestWork() time.Duration { return slices.Max(s.Work) }

// Unlimited reports whether the broker sends to consumers without waiting for acks.
func (s *Scenario) Unlimited() bool { return s.Prefetch == 0 || s.AutoAck }

// Params returns the settings that shape this cell's measurement.
func (s *Scenario) Params() result.Params {
	params := result.Params{}
	for _, setting := range Settings() {
		if value := setting.field.get(s); !setting.aside && value.Text != "" && setting.unusedBy(s) == "" {
			params[setting.Name] = value
		}
	}
	return params
}
