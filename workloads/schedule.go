package workloads

import (
	"math"
	"sort"
	"time"

	"github.com/mqbench/mqbench/workloads/scenario"
)

// never is later than any time in a run, and safe to add a run's times to.
const never = time.Duration(math.MaxInt64 / 4)

// A schedule maps between time since the start and the number of messages due
// by then, over all producers and instances. Message n, from 0, is due at timeOf(n).
type schedule struct {
	// A steady rate has only a lead. With steps, the lead is the warm-up at the
	// first step's rate, and the steps then repeat.
	leadRate  float64
	leadTime  time.Duration
	leadCount float64
	steps     []stepEnd
}

// A stepEnd is where a step ends, measured from the start of the steps.
type stepEnd struct {
	time        time.Duration
	count, rate float64
}

func newSchedule(s scenario.Scenario) *schedule {
	if s.RateSteps == nil {
		return &schedule{leadRate: s.Rate, leadTime: never, leadCount: math.Inf(1)}
	}
	first := s.RateSteps[0].Rate
	sch := &schedule{leadRate: first, leadTime: s.Warmup, leadCount: messagesIn(s.Warmup, first)}
	var end stepEnd
	for _, step := range s.RateSteps {
		end = stepEnd{end.time + step.Duration, end.count + messagesIn(step.Duration, step.Rate), step.Rate}
		sch.steps = append(sch.steps, end)
	}
	return sch
}

func messagesIn(d time.Duration, rate float64) float64 { return float64(d) * rate / 1e9 }

func timeFor(messages, rate float64) time.Duration {
	return time.Duration(min(messages*1e9/rate+0.5, float64(never)))
}

func (s *schedule) timeOf(n float64) time.Duration {
	if n < s.leadCount {
		return timeFor(n, s.leadRate)
	}
	last := s.steps[len(s.steps)-1]
	rest := math.Mod(n-s.leadCount, last.count)
	cycles := math.Round((n - s.leadCount - rest) / last.count)
	end := s.steps[sort.Search(len(s.steps), func(i int) bool { return s.steps[i].count > rest })]
	whole := time.Duration(min(cycles*float64(last.time), float64(never)))
	return s.leadTime + whole + end.time - timeFor(end.count-rest, end.rate)
}

func (s *schedule) countBy(t time.Duration) float64 {
	if t <= s.leadTime {
		return messagesIn(t, s.leadRate)
	}
	last := s.steps[len(s.steps)-1]
	cycles, rest := (t-s.leadTime)/last.time, (t-s.leadTime)%last.time
	end := s.steps[sort.Search(len(s.steps), func(i int) bool { return s.steps[i].time > rest })]
	return s.leadCount + float64(cycles)*last.count + end.count - messagesIn(end.time-rest, end.rate)
}

func (s *schedule) peakRate() float64 {
	peak := s.leadRate
	for _, step := range s.steps {
		peak = max(peak, step.rate)
	}
	return peak
}
