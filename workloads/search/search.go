// Package search finds settings by running a scenario many times: [Tune] a prefetch,
// [Capacity] a rate, and [Scale] the consumers of each service. docs/sizing.md gives the method.
//
// Queuing theory says where to start and what not to try. A system is split into parts, one for each
// queue with services, whose searches share their runs. A setting is first probed briefly, and
// then with more and more effort only while the answer rests on it and chance could still decide.
package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/mqbench/mqbench/workloads/job"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// A Runner makes a search's probes, as workloads.Runner does. Simulated ones are made from several goroutines.
type Runner interface {
	Compile(scenario.Scenario) (*job.Job, error)
	RunRepeat(ctx context.Context, s scenario.Scenario, repeat int) (*result.Run, error)
}

// An Outcome is a search's answer, which is nil if the search was cut short, and the runs that are worth keeping.
type Outcome struct {
	Answer *result.Answer
	Runs   []result.Run
	// Swept names the setting in whose order the runs are. It is empty for a scenario with flows or services.
	Swept []string
	// Services are the scenario's, with what Scale found.
	Services []scenario.NamedService
}

// Base returns the scenario that the named search starts from, or what it lacks. Its Clock is
// empty, and a steady load's Duration is 0, unless the values give them: the search then chooses.
func Base(values *scenario.Values, search string) (s scenario.Scenario, err error) {
	// A stand-in for the searched setting lets the others be checked against it.
	supposing := values.Clone()
	switch {
	case values.HasMembers():
	case search == result.Tune:
		err = supposing.Suppose("prefetch", strconv.Itoa(scenario.MaxPrefetch))
	case search == result.Capacity:
		err = supposing.Suppose("rate", "1")
	}
	if err != nil {
		return s, err
	}
	if s, err = supposing.Single(); err != nil {
		return s, err
	}
	if search == result.Capacity && !values.HasMembers() {
		s.Rate = 0
	}
	if search == result.Scale {
		s.Clock = result.Virtual
	} else if !values.Has("clock") {
		s.Clock = ""
	}
	stepped := s.Services == nil && s.ConsumerSteps != nil ||
		slices.ContainsFunc(s.Services, func(v scenario.NamedService) bool { return v.ConsumerSteps != nil }) ||
		slices.ContainsFunc(s.AllFlows(), func(f scenario.NamedFlow) bool { return f.RateSteps != nil })
	if !values.Has("duration") && !stepped {
		s.Duration = 0
	}
	return s, check(&s, search)
}

// check says what a scenario lacks for the named search.
func check(s *scenario.Scenario, search string) error {
	service := func(test func(scenario.NamedService) bool) bool { return slices.ContainsFunc(s.Services, test) }
	timed := s.Services == nil && s.TakesTime() || service(func(v scenario.NamedService) bool { return v.TakesTime() })
	switch limits := s.Thresholds; {
	case search != result.Tune && limits.MaxP99 == 0 && !service(func(v scenario.NamedService) bool { return v.MaxP99 > 0 }):
		return fmt.Errorf("%s needs a latency target, such as --max-p99 50ms", search)
	case search == result.Tune && s.Services != nil && limits.MinRate+limits.MinFairness > 0:
		return errors.New("--min-rate and --min-fairness hold for a whole run, so tune cannot apply them to each service")
	case search == result.Scale && !s.OpenLoop():
		return errors.New("scale needs the traffic to size for: give --rate or --rate-steps")
	case search == result.Scale && !timed:
		return errors.New("scale needs the time that a consumer takes for a message: give --work")
	case s.Clock == result.Virtual && !timed:
		return fmt.Errorf("in a simulation the broker costs nothing, so %s needs --work or --rtt there", search)
	}
	return nil
}

// least returns the least n from low to high for which ok holds, or high+1. It takes ok to
// hold from some n on, and starts at a guess with strides that double, so a good guess costs two calls.
func least(guess, low, high int, ok func(int) bool) int {
	fails, holds := low-1, high+1
	for n, stride := clamp(guess, low, high), 1; holds-fails > 1; stride *= 2 {
		if ok(n) {
			holds, n = n, max(n-stride, low)
		} else {
			fails, n = n, min(n+stride, high)
		}
		if fails >= low && holds <= high {
			n = (fails + holds) / 2
		}
	}
	return holds
}

func clamp[T cmp.Ordered](value, low, high T) T { return max(min(value, high), low) }

// significant rounds x to so many digits.
func significant(x float64, digits int) float64 {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64)
	return x
}

func ceil(x float64) int { return int(math.Ceil(min(x, math.MaxInt32))) }
