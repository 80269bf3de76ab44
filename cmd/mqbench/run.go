package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/mqbench/mqbench/workloads"
	"github.com/mqbench/mqbench/workloads/result"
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
		m := measurementFlags(flags, true, allBut("clock"))
		return func(ctx context.Context, std streams, operands []string) error {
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
	},
}
