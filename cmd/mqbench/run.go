package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/mqbench/mqbench/workloads"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
)

var runCommand = command{
	name:     "run",
	operands: "[SCENARIO.yaml]",
	summary:  "Measure throughput, latency and fairness, and audit every message",
	details: `A comma list in a flag marked ",..." runs every combination, and the report ends with a verdict.
A scenario file has the flags' names as keys, and flags override it.`,
	examples: []string{
		"mqbench run --matcher trie,regex,cached --prefetch 1,10,100",
		"mqbench run --workload work-queue --work 1ms/1ms/10ms --prefetch 1,10,0",
		"mqbench run --definitions export.json --rate 5000 -o report.html -o result.json",
		"mqbench run --url amqp://localhost --confirm 100 --persistent",
	},
	measures: true,
	declare: func(flags *pflag.FlagSet) action {
		return matrixAction(measurementFlags(flags, true, allBut("clock")), result.Real)
	},
}

var simulateCommand = command{
	name:     "simulate",
	operands: "[SCENARIO.yaml]",
	summary:  "Run on a simulated clock: an hour of your system in seconds",
	details: `The same engine, broker and audit as run, in time that jumps. The broker's own cost counts as nothing.
One seed always gives the same figures. Without --duration, --count or steps, it goes on until p99 is known
to about 5%, for at most 5,000,000 deliveries.`,
	examples: []string{
		"mqbench simulate --workload work-queue -y 12 --rate 120 --arrival poisson --rtt 2ms --work p50=49ms:p99=500ms -q 1,5,50 -z 1h",
		"mqbench simulate examples/black-friday.yaml --set payments.consumers=12,20 -o report.html",
	},
	measures: true,
	declare: func(flags *pflag.FlagSet) action {
		return matrixAction(measurementFlags(flags, true, simulable), result.Virtual)
	},
}

func simulable(s *scenario.Setting) bool {
	return s.Group != scenario.Find("url").Group && allBut("clock", "start-at")(s)
}

func matrixAction(m *measurement, clock result.Clock) action {
	return func(ctx context.Context, std streams, operands []string) error {
		if clock == result.Virtual {
			_ = m.values.Set("clock", string(clock)) // which is valid
		}
		if err := m.readScenario(operands, std.in); err != nil {
			return err
		}
		matrix, err := m.values.Expand()
		if err != nil {
			return err
		}
		status := newStatusLine(std.err, len(matrix.Cells)*matrix.Cells[0].Repeat, matrix.Swept)
		return m.measure(ctx, std, matrix, status, func(r *workloads.Runner) (*result.File, error) { return r.RunMatrix(ctx, matrix) })
	}
}
