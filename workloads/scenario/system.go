package scenario

import (
	"maps"
	"slices"
	"time"

	"github.com/mqbench/mqbench/workloads/dist"
)

// A Flow is a stream of messages and the producers that send it.
type Flow struct {
	Exchange    string
	RoutingKeys []string
	Traffic     string
	Priority    int // 0 for none
	Producers   int
	Rate        float64
	RateSteps   []Step
	Arrival     string
	Size        dist.Dist[int]
	Content
}

// A NamedFlow is one of a scenario file's flows.
type NamedFlow struct {
	Name string
	Flow
	Line int
}

// A Service is a group of like consumers on one queue.
type Service struct {
	Consumers     int // with ConsumerSteps, the largest step
	Prefetch      int
	AckEvery      int
	AutoAck       bool
	Work          []dist.Dist[time.Duration] // dealt out to the consumers in turn
	RTT           time.Duration
	Concurrency   int     // at least 1
	Reject        float64 // share of attempts, from 0 to 1
	Requeue       float64 // likewise
	MaxAttempts   int     // 0 for no limit
	ConsumerSteps []ConsumerStep
}

// A NamedService is one of a scenario file's services.
type NamedService struct {
	Name  string
	Queue string
	Service
	MaxP99 time.Duration // 0 for no target
	Line   int
}

// A Step is a rate that is held for a time.
type Step struct {
	Rate     float64
	Duration time.Duration
}

// A ConsumerStep is a number of consumers that is held for a time.
type ConsumerStep struct {
	Consumers int
	Duration  time.Duration
}

// OpenLoop reports whether messages are sent on a schedule.
func (f *Flow) OpenLoop() bool { return f.Rate > 0 || len(f.RateSteps) > 0 }

// Fails reports whether some attempts fail.
func (s *Service) Fails() bool { return s.Reject+s.Requeue > 0 }

// Unlimited reports whether the broker sends to consumers without waiting for acks.
func (s *Service) Unlimited() bool { return s.Prefetch == 0 || s.AutoAck }

// WorkOf returns the work per message of the nth consumer, counted from 0.
func (s *Service) WorkOf(n int) dist.Dist[time.Duration] { return s.Work[n%len(s.Work)] }

// LongestWork returns the slowest consumer's mean work per message.
func (s *Service) LongestWork() (longest time.Duration) {
	for _, work := range s.Work {
		longest = max(longest, time.Duration(work.Mean()))
	}
	return longest
}

// TakesTime reports whether consumers spend time on work or a round trip.
func (s *Service) TakesTime() bool { return s.works() || s.RTT > 0 }

func (s *Service) works() bool {
	return slices.ContainsFunc(s.Work, func(work dist.Dist[time.Duration]) bool { return work.Max() > 0 })
}

// pass returns the time that one pass of the steps takes, or a time past MaxDuration.
func (f *Flow) pass() (total time.Duration) {
	for _, step := range f.RateSteps {
		total = min(total+step.Duration, MaxDuration+1)
	}
	return total
}

func (s *Service) pass() (total time.Duration) {
	for _, step := range s.ConsumerSteps {
		total = min(total+step.Duration, MaxDuration+1)
	}
	return total
}

func (f Flow) clone() Flow {
	f.RoutingKeys, f.RateSteps, f.Headers = slices.Clone(f.RoutingKeys), slices.Clone(f.RateSteps), maps.Clone(f.Headers)
	return f
}

func (s Service) clone() Service {
	s.Work, s.ConsumerSteps = slices.Clone(s.Work), slices.Clone(s.ConsumerSteps)
	return s
}
