package job

import (
	"math"
	"sort"
	"time"

	"github.com/mqbench/mqbench/workloads/clock"
	"github.com/mqbench/mqbench/workloads/scenario"
)

const never = clock.Never

// A Schedule maps between time since the start and the number of a flow's messages due
// by then, over all producers and instances. Message n, from 0, is due at TimeOf(n).
type Schedule struct {
	rate  float64 // of the lead
	steps []scenario.Step
	ends  []stepEnd

	// A steady rate has only a lead. With steps, the lead is the warm-up at the
	// first step's rate, and the steps then repeat.
	leadTime  time.Duration
	leadCount float64
}

// A stepEnd is where a step ends, measured from the start of the steps.
type stepEnd struct {
	time        time.Duration
	count, rate float64
}

func (s *Schedule) index() {
	var end stepEnd
	for _, step := range s.steps {
		end = stepEnd{end.time + step.Duration, end.count + messagesIn(step.Duration, step.Rate), step.Rate}
		s.ends, s.rate = append(s.ends, end), s.steps[0].Rate
	}
}

func (s *Schedule) lead(warmup time.Duration) {
	s.leadTime, s.leadCount = warmup, messagesIn(warmup, s.rate)
	if s.steps == nil {
		s.leadTime, s.leadCount = never, math.Inf(1)
	}
}

func messagesIn(d time.Duration, rate float64) float64 { return float64(d) * rate / 1e9 }

// TimeFor returns how long so many events take at a rate.
func TimeFor(count, rate float64) time.Duration {
	return time.Duration(min(count*1e9/rate+0.5, float64(never)))
}

// TimeOf returns when message n is due.
func (s *Schedule) TimeOf(n float64) time.Duration {
	if n < s.leadCount {
		return TimeFor(n, s.rate)
	}
	last := s.ends[len(s.ends)-1]
	rest := math.Mod(n-s.leadCount, last.count)
	cycles := math.Round((n - s.leadCount - rest) / last.count)
	end := s.ends[sort.Search(len(s.ends), func(i int) bool { return s.ends[i].count > rest })]
	whole := time.Duration(min(cycles*float64(last.time), float64(never)))
	return s.leadTime + whole + end.time - TimeFor(end.count-rest, end.rate)
}

// CountBy returns how many messages are due by a time.
func (s *Schedule) CountBy(t time.Duration) float64 {
	if t <= s.leadTime {
		return messagesIn(t, s.rate)
	}
	last := s.ends[len(s.ends)-1]
	cycles, rest := (t-s.leadTime)/last.time, (t-s.leadTime)%last.time
	end := s.ends[sort.Search(len(s.ends), func(i int) bool { return s.ends[i].time > rest })]
	return s.leadCount + float64(cycles)*last.count + end.count - messagesIn(end.time-rest, end.rate)
}

// RateAt returns the rate at a time in the window, and when that step ends.
func (s *Schedule) RateAt(at time.Duration) (rate float64, until time.Duration) {
	if s.steps == nil {
		return s.rate, never
	}
	i, until := stepAt(s.steps, func(step scenario.Step) time.Duration { return step.Duration }, at)
	return s.steps[i].Rate, until
}

// PeakRate returns the highest rate.
func (s *Schedule) PeakRate() float64 {
	peak := s.rate
	for _, step := range s.steps {
		peak = max(peak, step.Rate)
	}
	return peak
}

func (s *Schedule) meanRate() float64 {
	if s.steps == nil {
		return s.rate
	}
	last := s.ends[len(s.ends)-1]
	return last.count / last.time.Seconds()
}
