package search

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
)

const (
	// resolution is how close the highest passing and lowest failing rates must come.
	resolution = 1.025
	// confirmFactor is how many times longer than a probe the confirming run is.
	confirmFactor = 4
	// creep is the share of the deliveries that may pile up in the confirming run.
	// A probe is too short to tell so little growth from noise.
	creep = 0.002
	// fewestMessages is the smallest probe whose p99 means anything.
	fewestMessages = 10
)

// Capacity finds the highest open-loop rate that keeps within the scenario's
// thresholds without a growing backlog, and confirms it with a longer run.
func Capacity(ctx context.Context, s scenario.Scenario, probe Probe) (Outcome, error) {
	c := climber{scenario: s, floor: rounded(fewestMessages / s.Duration.Seconds())}
	c.log = newLog[float64](probe, c.rejection)
	answer, err := c.search(ctx)
	return c.outcome(answer), err
}

type climber struct {
	*log[float64]
	scenario scenario.Scenario
	floor    float64 // the lowest rate worth trying
}

func (c *climber) search(ctx context.Context) (*result.Answer, error) {
	// A closed loop shows roughly where the ceiling is.
	flatOut, err := c.tryRate(ctx, 0, c.scenario.Duration)
	if err != nil {
		return nil, err
	}
	for rate := rounded(max(flatOut.PublishRate*0.98, c.floor)); rate > 0 && c.probes < maxProbes; rate = c.next() {
		if _, err := c.tryRate(ctx, rate, c.scenario.Duration); err != nil {
			return nil, err
		}
	}
	rate, failing := c.bracket()
	// A rate that fails the longer run twice gives way to ever lower ones.
	for step := resolution; rate >= c.floor; step *= step {
		for range 2 {
			run, err := c.tryRate(ctx, rate, confirmFactor*c.scenario.Duration)
			if err != nil {
				return nil, err
			}
			if run.Rejected == "" {
				return c.found(rate, failing, run), nil
			}
		}
		rate, failing = rounded(rate/step), rate
	}
	lowest := c.rates()[0]
	return &result.Answer{Summary: fmt.Sprintf("No rate meets the target. Even %s failed (%s), with a p99 of %s against the %s allowed.",
		units.Rate(lowest), c.reasons(lowest), c.p99At(lowest), units.Duration(c.scenario.Thresholds.MaxP99))}, nil
}

func (c *climber) tryRate(ctx context.Context, rate float64, length time.Duration) (*result.Run, error) {
	s := c.scenario
	s.Rate, s.Duration = rate, length
	return c.try(ctx, rate, s)
}

// rates returns the open-loop rates tried, in rising order.
func (c *climber) rates() []float64 {
	return slices.DeleteFunc(c.tried(), func(rate float64) bool { return rate == 0 })
}

// rejection says why a probe rules its rate out, if it does. The closed-loop one is not judged.
func (c *climber) rejection(run *result.Run) string {
	if run.Load == nil {
		return ""
	}
	if reason := shortfall(run, c.scenario.Thresholds); reason != "" {
		return reason
	}
	confirming, growth := run.Measured > c.scenario.Duration.Seconds(), run.Load.BacklogGrowth
	if confirming && growth > creep*run.DeliverRate && growth*run.Measured > fewestMessages {
		return "backlog grew"
	}
	return ""
}

// reasons lists why probes at a rate were ruled out.
func (c *climber) reasons(rate float64) string {
	var reasons []string
	for _, run := range c.runs[rate] {
		if run.Rejected != "" && !slices.Contains(reasons, run.Rejected) {
			reasons = append(reasons, run.Rejected)
		}
	}
	return strings.Join(reasons, ", ")
}

func (c *climber) votes(rate float64) (passes, fails int) {
	for i := range c.runs[rate] {
		if c.runs[rate][i].Rejected == "" {
			passes++
		}
	}
	return passes, len(c.runs[rate]) - passes
}

// bracket returns the highest rate that passes, and the next one tried above it. Each is 0 if there is none.
func (c *climber) bracket() (passing, failing float64) {
	for _, rate := range slices.Backward(c.rates()) {
		if passes, fails := c.votes(rate); passes > fails {
			return rate, failing
		}
		failing = rate
	}
	return 0, failing
}

// next returns the rate to probe, or 0 when the bracket is tight and its upper end has failed twice.
func (c *climber) next() float64 {
	passing, failing := c.bracket()
	// Steps grow with the distance already gone, as a guess that is off is often far off.
	rates := c.rates()
	stride := min(1.05*rates[len(rates)-1]/rates[0], 10)
	switch {
	case failing == 0 && passing < scenario.MaxRate:
		return rounded(min(passing*stride, scenario.MaxRate))
	case failing == 0:
		return 0
	case passing == 0 && failing > c.floor:
		return rounded(max(failing/stride, c.floor))
	case passing > 0 && failing > passing*resolution:
		return rounded(math.Sqrt(passing * failing))
	}
	if passes, fails := c.votes(failing); fails < 2 || fails == passes {
		return failing
	}
	return 0
}

// rounded keeps three significant digits.
func rounded(rate float64) float64 {
	if rate <= 0 {
		return 0
	}
	exponent := int(math.Floor(math.Log10(rate))) - 2
	if exponent < 0 {
		return math.Round(rate*math.Pow10(-exponent)) / math.Pow10(-exponent)
	}
	return math.Round(rate/math.Pow10(exponent)) * math.Pow10(exponent)
}

func (c *climber) found(rate, failing float64, confirmed *result.Run) *result.Answer {
	summary := fmt.Sprintf("The capacity is %s: a confirming run of %s held it with a p99 of %s, against the %s allowed, and no growing backlog.",
		units.Rate(rate), units.Seconds(confirmed.Measured), units.Duration(confirmed.Latency.P99), units.Duration(c.scenario.Thresholds.MaxP99))
	if failing > 0 {
		passes, fails := c.votes(failing)
		summary += fmt.Sprintf(" %s failed %d of %s (%s).", units.Rate(failing), fails, units.Plural(passes+fails, "run", "runs"), c.reasons(failing))
		if slices.ContainsFunc(c.runs[failing], func(run result.Run) bool { return run.Load.Limit == result.LimitGenerator }) {
			summary += " The generator was the limit there, so the broker may take more."
		}
	}
	return &result.Answer{Rate: rate, Summary: summary}
}
