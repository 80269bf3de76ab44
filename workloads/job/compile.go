package job

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/bitmix"
	"github.com/mqbench/mqbench/workloads/plan"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
	"github.com/mqbench/mqbench/workloads/target"
)

const (
	// maxWait is the longest that a run on the wall clock extends its warm-up, or waits for work or a hold to end.
	maxWait = 8 * time.Second
	// refusalConfirms is the confirm window for a topology with reject-publish
	// queues, whose drops a real broker tells of only by nacks.
	refusalConfirms = 1000

	// MostUntilKnown is the most deliveries that a simulation without a length makes.
	MostUntilKnown = 5_000_000
	// overloadLength is the length of such a simulation if theory says that it cannot keep up.
	overloadLength = 10 * time.Minute
)

// Compile returns the job of a cell on a kind of broker, or why it cannot be run.
func Compile(s scenario.Scenario, p *plan.Plan, broker target.Traits) (*Job, error) {
	j := &Job{
		Plan: p, Broker: broker, Virtual: s.Clock == result.Virtual, Seed: bitmix.Of(uint64(s.Seed)) + uint64(s.Instance.Index),
		Batch: s.Batch, Confirm: s.Confirm, Churn: s.Churn / float64(s.Instance.Count),
		Count: s.Count, Backlog: int64(s.Backlog), Warmup: s.Warmup, Duration: s.Duration, HoldLimit: maxWait,
		Instance: s.Instance, StartAt: s.StartAt, OpenLoop: s.OpenLoop(),
		MatcherUnused: !broker.Remote && !p.Uses(core.Topic),
	}
	if j.Virtual {
		j.HoldLimit = result.MaxLatency
	}
	j.Hold = p.Hold(j.HoldLimit)
	if broker.Remote && j.Confirm == 0 && slices.ContainsFunc(p.Queues, func(q plan.Queue) bool { return q.Refuses() }) {
		j.Confirm = refusalConfirms
	}
	j.addServices(&s)
	if err := j.addFlows(&s); err != nil {
		return nil, err
	}
	j.fitSteps(&s)
	if s.Side != "" {
		return j.fitLive(s)
	}
	j.fitWindow(s.InFlight)
	j.fitLength(&s)
	if err := j.check(&s); err != nil {
		return nil, err
	}
	j.describe(s)
	return j, nil
}

func (j *Job) addServices(s *scenario.Scenario) {
	p := j.Plan
	j.ServicesOf = make([][]int, len(p.Queues))
	add := func(named *scenario.NamedService, queue int, variability float64) {
		j.ServicesOf[queue] = append(j.ServicesOf[queue], len(j.Services))
		window := p.Queues[queue].Prefetch(named.Prefetch, named.AutoAck)
		j.Services = append(j.Services, Service{named.Service, named.Name, named.MaxP99, queue, window, variability})
	}
	distinct := s.Services
	for i := range s.Services {
		add(&s.Services[i], p.QueueIndex(s.Services[i].Queue), variabilityOf(s.Services[i].Work))
	}
	if s.Services == nil {
		distinct = []scenario.NamedService{{Service: s.Service}}
		variability := variabilityOf(s.Work)
		for queue := range p.Queues {
			if !p.Queues[queue].Holding {
				add(&distinct[0], queue, variability)
			}
		}
	}
	for _, service := range distinct {
		j.Timed, j.Random = j.Timed || service.TakesTime(), j.Random || service.Fails()
		for _, work := range service.Work {
			j.Slowest, j.Random = max(j.Slowest, service.RTT+work.Quantile(0.999)), j.Random || work.Varies()
		}
	}
}

func (j *Job) addFlows(s *scenario.Scenario) error {
	var total, before float64
	for i, named := range s.AllFlows() {
		f := Flow{Flow: &j.Plan.Flows[i], Name: named.Name, Producers: named.Producers, Size: named.Size}
		if j.OpenLoop {
			f.Schedule, f.Poisson = &Schedule{rate: named.Rate, steps: named.RateSteps}, named.Arrival == scenario.Poisson
			f.Schedule.index()
		}
		j.Flows, j.poisson, total = append(j.Flows, f), j.poisson || f.Poisson, total+f.weight()
	}
	j.Random = j.Random || j.poisson
	// Flows share a count as they share the rate.
	part := func(all int64, from, to float64) int64 {
		return int64(math.Round(float64(all)*to/total) - math.Round(float64(all)*from/total))
	}
	for i := range j.Flows {
		f := &j.Flows[i]
		f.Backlog = part(j.Backlog, before, before+f.weight())
		if j.Count > 0 {
			f.Count = f.Backlog + part(j.Count-j.Backlog, before, before+f.weight())
		}
		before += f.weight()
	}
	return j.countAttempts()
}

// weight is the flow's mean rate, or 1 in a closed loop, which has one flow.
func (f *Flow) weight() float64 {
	if f.Schedule == nil {
		return 1
	}
	return f.Schedule.meanRate()
}

func (j *Job) fitSteps(s *scenario.Scenario) {
	end := cmp.Or(s.Duration, scenario.MaxDuration)
	for at := time.Duration(0); at < end && len(j.Steps) < result.MaxSteps; {
		next := never
		for i := range j.Services {
			_, until := j.Services[i].ConsumersAt(at)
			next = min(next, until)
		}
		for i := 0; i < len(j.Flows) && j.OpenLoop; i++ {
			_, until := j.Flows[i].Schedule.RateAt(at)
			next = min(next, until)
		}
		if next == never {
			return
		}
		at = min(next, end)
		j.Steps = append(j.Steps, at)
	}
	j.Steps = slices.Insert(j.Steps, 0, 0)
}

// fitLength settles the warm-up, the window and the grace period.
func (j *Job) fitLength(s *scenario.Scenario) {
	theory := j.Expect(cmp.Or(j.Duration, time.Hour))
	if j.Duration == 0 && j.Count == 0 {
		seconds := MostUntilKnown / max(theory.Attempts, 1e-9)
		j.Duration, j.UntilKnown = time.Duration(min(math.Ceil(seconds), scenario.MaxDuration.Seconds()))*time.Second, j.Backlog == 0
		for _, q := range theory.Queues {
			j.Swing = max(j.Swing, q.Swing)
		}
		if theory.Unsustainable || j.Backlog > 0 {
			j.Duration, j.UntilKnown = min(j.Duration/5, overloadLength), false
		}
	}
	if !s.WarmupGiven && j.Warmup > 0 {
		settled := max(j.Hold, 2*theory.Cycle, theory.Settles)
		if j.UntilKnown {
			settled = max(settled, min(100*theory.Cycle, j.Duration/100))
		}
		const grain = 100 * time.Millisecond
		j.Warmup = max(j.Warmup, (min(settled, j.HoldLimit) + grain - 1).Truncate(grain))
	}
	for i := 0; i < len(j.Flows) && j.OpenLoop; i++ {
		j.Flows[i].Schedule.lead(j.Warmup)
	}

	// The grace period ends with the last message, so it is long only where that may take long.
	switch {
	case j.Virtual:
		j.Grace = result.MaxLatency
	case j.Random && j.Timed && j.OpenLoop:
		j.Grace = maxWait
	default:
		j.Grace = j.usualGrace()
	}
}

// usualGrace is a quarter of the window, from 250 ms to 2 s, and then the longest that one message takes.
func (j *Job) usualGrace() time.Duration {
	return min(min(max(j.Duration/4, 250*time.Millisecond), 2*time.Second)+j.Slowest+j.Hold, maxWait)
}
