// Package job compiles a scenario into all that the engine and the judge need to know of it.
//
// A preset, or a scenario without flows and services, becomes one flow, and one service for each queue.
// Every default that depends on the topology is settled here, as is what queuing theory expects.
package job

import (
	"slices"
	"time"

	"github.com/mqbench/mqbench/workloads/dist"
	"github.com/mqbench/mqbench/workloads/plan"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
	"github.com/mqbench/mqbench/workloads/target"
)

// A Job is one cell, ready to run. It is read-only.
type Job struct {
	Plan     *plan.Plan
	Flows    []Flow
	Services []Service
	// ServicesOf lists each queue's services, by their index.
	ServicesOf [][]int
	// Steps holds when each step begins, and then when the last ends. A step is a part of the window
	// in which no rate and no count of consumers changes. It is nil if nothing changes.
	Steps []time.Duration

	// Live is set for publish, which has no services but one for replies, and for consume, which has no flows.
	Live Live

	Broker  target.Traits
	Virtual bool
	// Seed decides arrivals, sizes, work and failures, together with the number of the repeat.
	Seed uint64

	Batch   int
	Confirm int     // outstanding for each producer; 0 without confirms
	Churn   float64 // this instance's binds and unbinds a second
	Window  Window

	// Count and Backlog are messages over all flows and instances. A run has a Count or a Duration.
	Count, Backlog   int64
	Warmup, Duration time.Duration
	// UntilKnown ends the window before its Duration, once p99 is known well enough. Swing is then the longest of QueueTheory.Swing.
	UntilKnown bool
	Swing      float64
	// Grace is how long after the window consumers go on working.
	Grace time.Duration
	// Hold is the longest that the topology holds a message back, among the waits up to HoldLimit.
	Hold, HoldLimit time.Duration
	// Slowest is the longest round trip plus work, taking the 99.9th percentile of work that varies.
	Slowest  time.Duration
	Instance result.Instance
	StartAt  time.Time

	// OpenLoop says that messages follow a schedule, and Timed that some consumer spends simulated time.
	OpenLoop, Timed bool
	// Random says that chance plays a part in arrivals, work or failures.
	Random  bool
	poisson bool // some flow has Poisson arrivals

	// What the result says of the set-up.
	Params  result.Params
	Forms   []result.Form
	Assumed []result.Assumption
	Notes   []string
	// Undrained names the queues where messages would pile up for good, in sentences.
	Undrained []string
	// MatcherUnused says that no topic is matched in this process; MatcherChosen that the user chose how.
	MatcherUnused, MatcherChosen bool
}

// A Flow is a group of producers.
type Flow struct {
	*plan.Flow
	Name      string // empty if the scenario has no flows
	Producers int
	Schedule  *Schedule // nil in a closed loop
	Poisson   bool
	Size      dist.Dist[int]
	// Count and Backlog are its part of the job's.
	Count, Backlog int64

	attempts []queueAttempts
}

// A Service is a group of one queue's consumers.
type Service struct {
	scenario.Service
	Name   string // empty if the scenario has no services
	MaxP99 time.Duration
	Queue  int
	// Window is the most that a consumer is sent before it acknowledges; 0 for no limit.
	Window int

	variability float64
}

// ConsumersAt returns the count of consumers at a time in the window, and when that step ends.
// The first step also covers the warm-up, and the steps repeat.
func (s *Service) ConsumersAt(at time.Duration) (consumers int, until time.Duration) {
	if s.ConsumerSteps == nil {
		return s.Consumers, never
	}
	i, until := stepAt(s.ConsumerSteps, func(step scenario.ConsumerStep) time.Duration { return step.Duration }, at)
	return s.ConsumerSteps[i].Consumers, until
}

// Presence returns for how much of a window each consumer was there.
func (s *Service) Presence(length time.Duration) []time.Duration {
	present := make([]time.Duration, s.Consumers)
	for at := time.Duration(0); at < length; {
		consumers, until := s.ConsumersAt(at)
		for n := range consumers {
			present[n] += min(until, length) - at
		}
		at = until
	}
	return present
}

// longestStay returns the longest that the service's first consumer is there without a break.
func (s *Service) longestStay() (longest time.Duration) {
	var stay time.Duration
	for _, step := range slices.Repeat(s.ConsumerSteps, 2) {
		if stay += step.Duration; step.Consumers == 0 {
			stay = 0
		}
		longest = max(longest, stay)
	}
	if !slices.ContainsFunc(s.ConsumerSteps, func(step scenario.ConsumerStep) bool { return step.Consumers == 0 }) {
		return never
	}
	return longest
}

// stepAt returns which of some repeating steps a time falls in, and when that ends.
func stepAt[S any](steps []S, length func(S) time.Duration, at time.Duration) (i int, until time.Duration) {
	var pass time.Duration
	for _, step := range steps {
		pass += length(step)
	}
	at = max(at, 0)
	for until = at - at%pass + length(steps[0]); until <= at; until += length(steps[i]) {
		i++
	}
	return i, until
}

// Producers returns how many there are in all flows.
func (j *Job) Producers() (count int) {
	for i := range j.Flows {
		count += j.Flows[i].Producers
	}
	return count
}

// Consumers returns the most that all services can have at once.
func (j *Job) Consumers() (count int) {
	for i := range j.Services {
		count += j.Services[i].Consumers
	}
	return count
}

// LongestBody returns the greatest size that a message can have.
func (j *Job) LongestBody() (size int) {
	for i := range j.Flows {
		size = max(size, j.Flows[i].Size.Max())
	}
	for _, own := range j.Plan.Sizes {
		size = max(size, own)
	}
	return size
}

// Steady reports whether the load is the same all through the run, so that it has a long-run p99.
func (j *Job) Steady() bool { return j.Steps == nil && j.Backlog == 0 }
