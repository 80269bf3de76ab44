package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"github.com/mqbench/mqbench/internal/output"
	"github.com/mqbench/mqbench/reports"
	"github.com/mqbench/mqbench/workloads"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
	"github.com/mqbench/mqbench/workloads/search"
)

const whichClock = `It simulates if the broker is embedded and consumers have --work or --rtt; --clock real measures instead.
With --url, a simulation picks the probes, and the broker decides.`

var tuneCommand = command{
	name:     result.Tune,
	operands: "[SCENARIO.yaml]",
	summary:  "Recommend a prefetch, or one for each service",
	details: `Finds the smallest prefetch within 5% of the best throughput; with a rate, the smallest that holds
the rate within 10% of the lowest p99. A prefetch that misses a threshold is ruled out.
` + whichClock,
	examples: []string{
		"mqbench tune --workload simple --rtt 100ms --work 4ms",
		"mqbench tune --workload work-queue --work 200us/200us/2ms --rate 5000",
		"mqbench tune examples/black-friday.yaml",
	},
	measures: true,
	declare: func(flags *pflag.FlagSet) action {
		m := measurementFlags(flags, false, searchable("prefetch", "auto-ack", "backlog"))
		m.defaults = []string{"prefetch", "auto-ack"}
		return searchAction(m, search.Tune, nil)
	},
}

var capacityCommand = command{
	name:     result.Capacity,
	operands: "[SCENARIO.yaml] --max-p99 TIME",
	summary:  "Find the highest rate that holds a latency target",
	details: `Finds the highest rate whose p99 is within max-p99 and whose backlog does not grow. For a scenario with
flows or services, that is the factor by which all traffic can grow, and the queue that gives way first.
` + whichClock,
	examples: []string{
		"mqbench capacity --workload work-queue -y 4 --work 1ms --max-p99 50ms",
		"mqbench capacity examples/black-friday.yaml",
		"mqbench capacity --definitions export.json --url amqp://localhost --max-p99 20ms",
	},
	measures: true,
	declare: func(flags *pflag.FlagSet) action {
		m := measurementFlags(flags, false, searchable("rate", "rate-steps", "min-rate", "backlog"))
		m.defaults = []string{"rate", "rate-steps"}
		return searchAction(m, search.Capacity, nil)
	},
}

var scaleCommand = command{
	name:     result.Scale,
	operands: "[SCENARIO.yaml]",
	summary:  "Find the fewest consumers, and their prefetch, that meet each max-p99",
	details: `Simulates each service through its bursts, retries and deploys, on many loads. It shows today's setting beside
the answer, what one consumer fewer would cost, and the headroom. Without services, it sizes each queue.`,
	examples: []string{
		"mqbench scale examples/black-friday.yaml --write scaled.yaml",
		"mqbench scale --workload work-queue --rate 120 --arrival poisson --work p50=49ms:p99=500ms --rtt 2ms --max-p99 250ms",
	},
	measures: true,
	declare: func(flags *pflag.FlagSet) action {
		m := measurementFlags(flags, false, func(s *scenario.Setting) bool {
			return simulable(s) && searchable("min-rate", "min-fairness")(s)
		})
		path := flags.String("write", "", "write the scenario with the answer to `FILE`, as does -o FILE.yaml")
		return func(ctx context.Context, std streams, operands []string) error {
			var scaled []scenario.NamedService
			var paths []string
			prepare := func() error {
				isScenario := func(path string) bool { return slices.Contains([]string{".yaml", ".yml"}, filepath.Ext(path)) }
				paths = slices.DeleteFunc(slices.Clone(m.outputs.paths), func(path string) bool { return !isScenario(path) })
				if m.outputs.paths = slices.DeleteFunc(m.outputs.paths, isScenario); *path != "" {
					paths = append(paths, *path)
				}
				return checkScenarioPaths(paths, slices.Concat(operands, m.values.Files(), m.outputs.paths))
			}
			err := searchAction(m, func(ctx context.Context, s scenario.Scenario, r search.Runner) (search.Outcome, error) {
				outcome, err := search.Scale(ctx, s, r)
				if outcome.Answer != nil {
					scaled = outcome.Services
				}
				return outcome, err
			}, prepare)(ctx, std, operands)
			for i := 0; i < len(paths) && scaled != nil; i++ {
				if err := m.writeScenario(paths[i], scaled); err != nil {
					return unfinished(err)
				}
				fmt.Fprintln(std.err, "Wrote", paths[i])
			}
			return err
		}
	},
}

// checkScenarioPaths refuses a path that cannot be written, or that is among the command's other files.
func checkScenarioPaths(paths, others []string) error {
	for _, path := range paths {
		if _, err := output.Check(path); err != nil {
			return err
		}
		if slices.ContainsFunc(others, func(other string) bool { return other == path || sameFile(path, other) }) {
			return fmt.Errorf("the scaled scenario would replace %s: give it a name of its own", path)
		}
	}
	return nil
}

func (m *measurement) writeScenario(path string, services []scenario.NamedService) error {
	data, err := scenario.Rewrite(m.file, &m.values, services, filepath.Dir(path))
	if err != nil {
		return err
	}
	return output.Write(path, data)
}

// searchable leaves out the settings that shape a single run, and more by name.
func searchable(without ...string) func(*scenario.Setting) bool {
	return allBut(append(without, "count", "repeat", "instance", "start-at")...)
}

type searcher func(context.Context, scenario.Scenario, search.Runner) (search.Outcome, error)

// searchAction runs a search, after any check that needs the scenario file to have been read.
func searchAction(m *measurement, find searcher, check func() error) action {
	return func(ctx context.Context, std streams, operands []string) error {
		name := m.flags.Name()
		if err := m.readScenario(operands, std.in); err != nil {
			return err
		}
		s, err := search.Base(&m.values, name)
		if err == nil && check != nil {
			err = check()
		}
		if err != nil {
			return err
		}
		var label []string
		if !m.values.HasMembers() && name != result.Scale {
			label = []string{"prefetch", "rate"}
		}
		cells := scenario.Matrix{Cells: []scenario.Scenario{s}}
		return m.measure(ctx, std, cells, newStatusLine(std.err, 0, label), func(r *workloads.Runner) (*result.File, error) {
			outcome, err := find(ctx, s, r)
			file := r.File(outcome.Runs)
			file.Search, file.Swept, file.Answer = name, outcome.Swept, outcome.Answer
			if file.Answer != nil {
				file.Thresholds = s.Thresholds
				file.Answer.Summary = reports.Summary(file)
			}
			return file, err
		})
	}
}
