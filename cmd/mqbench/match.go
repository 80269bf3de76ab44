package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/pflag"

	"github.com/mqbench/mqbench/matchers"
	"github.com/mqbench/mqbench/workloads"
	"github.com/mqbench/mqbench/workloads/matchtime"
	"github.com/mqbench/mqbench/workloads/result"
)

var matchCommand = command{
	name:     "match",
	operands: "[SCENARIO.yaml]",
	summary:  "Time topic matchers alone, on your bindings and keys",
	details:  "Measures time and allocations for each match, memory for each binding, and the cost of binding, on one core.",
	examples: []string{
		"mqbench match --bindings 100,10000 --key-dist uniform,zipf",
		"mqbench match --definitions export.json --traffic keys.txt --exchange orders --repeat 6",
	},
	measures: true,
	declare: func(flags *pflag.FlagSet) action {
		settings, out := declareSettings(flags, true, named(matchtime.Settings...)), outputFlags(flags)
		defaults := [][2]string{{"matcher", strings.Join(matchers.Names(), ",")}, {"duration", "500ms"}, {"warmup", "100ms"}}
		for _, d := range defaults {
			flag := flags.Lookup(d[0])
			flag.DefValue = d[1]
			flag.Usage, _, _ = strings.Cut(flag.Usage, " (default")
		}
		return func(ctx context.Context, std streams, operands []string) error {
			if err := settings.readScenario(operands, std.in); err != nil {
				return err
			}
			for _, d := range defaults {
				if !settings.values.Has(d[0]) {
					_ = settings.values.Set(d[0], d[1]) // the values above are valid
				}
			}
			return timeMatchers(ctx, std, settings, out)
		}
	},
}

func timeMatchers(ctx context.Context, std streams, settings *settingFlags, out *outputs) error {
	matrix, err := settings.values.Expand()
	if err != nil {
		return err
	}
	if err := out.checkMatch(settings.values.Files()...); err != nil {
		return err
	}
	status := newStatusLine(std.err, len(matrix.Cells)*matrix.Cells[0].Repeat, matrix.Swept)
	timer := matchtime.Timer{Stdin: std.in, Progress: func(run int, params result.Params) {
		status.show(run, params, "timing", result.Point{})
	}}
	if err := untilInterrupted(ctx, func() error { return timer.Check(matrix) }); err != nil {
		return err
	}
	runs, err := timer.TimeMatrix(ctx, matrix)
	status.clear()
	if len(runs) == 0 {
		return unfinished(err)
	}
	file := &result.MatchFile{Format: result.Format, Environment: workloads.Environment(), Command: settings.commandLine(),
		Swept: matrix.Swept, Runs: runs}
	return errors.Join(unfinished(err), out.writeMatch(std, file))
}
