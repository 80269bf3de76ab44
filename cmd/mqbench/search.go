package main

import (
	"context"
	"errors"

	"github.com/spf13/pflag"

	"github.com/mqbench/mqbench/workloads"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
	"github.com/mqbench/mqbench/workloads/search"
)

const probeLength = "Each probe lasts 1 s, or ten round trips and their work, unless --duration says otherwise."

var tuneCommand = command{
	name:     "tune",
	operands: "[SCENARIO.yaml]",
	summary:  "Recommend a prefetch",
	details: `Finds the smallest prefetch within 5% of the best throughput; with --rate, the smallest that holds
the rate within 10% of the lowest p99. A prefetch that misses a threshold is ruled out.
` + probeLength,
	examples: []string{
		"mqbench tune --workload simple --rtt 100ms --work 4ms",
		"mqbench tune --workload work-queue --work 200us/200us/2ms --rate 5000",
	},
	measures: true,
	declare: func(flags *pflag.FlagSet) action {
		return searchAction(flags, "tune", "prefetch", search.Tune, nil, "auto-ack")
	},
}

var capacityCommand = command{
	name:     "capacity",
	operands: "[SCENARIO.yaml] --max-p99 TIME",
	summary:  "Find the highest rate that holds a latency target",
	details: `Searches for the highest open-loop rate whose p99 is within --max-p99 and whose backlog does not grow,
and confirms it with a run four times as long.
` + probeLength,
	examples: []string{
		"mqbench capacity --workload work-queue -y 4 --work 1ms --max-p99 50ms",
		"mqbench capacity --definitions export.json --url amqp://localhost --max-p99 20ms",
	},
	measures: true,
	declare: func(flags *pflag.FlagSet) action {
		needsTarget := func(s scenario.Scenario) error {
			if s.Thresholds.MaxP99 == 0 {
				return errors.New("capacity needs a latency target, such as --max-p99 50ms")
			}
			return nil
		}
		return searchAction(flags, "capacity", "rate", search.Capacity, needsTarget, "rate-steps", "min-rate")
	},
}

type searcher func(context.Context, scenario.Scenario, search.Probe) (search.Outcome, error)

// searchAction declares a command that varies one setting. It has no flags for
// that setting, for those in without, or for those that shape a single run.
func searchAction(flags *pflag.FlagSet, name, searched string, find searcher, check func(scenario.Scenario) error, without ...string) action {
	m := measurementFlags(flags, false, allBut(append(without, searched, "count", "repeat", "backlog", "instance", "start-at")...))
	return func(ctx context.Context, std streams, operands []string) error {
		if err := m.readScenario(operands, std.in); err != nil {
			return err
		}
		s, err := search.Base(&m.values, searched)
		if err == nil && check != nil {
			err = check(s)
		}
		if err != nil {
			return err
		}
		swept := []string{searched}
		return m.measure(ctx, std, scenario.Matrix{Cells: []scenario.Scenario{s}}, newStatusLine(std.err, 0, swept), func(r *workloads.Runner) (*result.File, error) {
			outcome, err := find(ctx, s, r.Run)
			file := r.File(outcome.Runs)
			file.Search, file.Swept, file.Answer = name, swept, outcome.Answer
			if file.Answer != nil {
				file.Thresholds = s.Thresholds
			}
			return file, err
		})
	}
}
