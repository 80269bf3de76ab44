package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/mqbench/mqbench/workloads"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
)

var publishCommand = command{
	name:     "publish",
	operands: "[SCENARIO.yaml]",
	summary:  "Send to exchanges that exist, and so load your own services",
	details: `It declares, binds and deletes nothing, and needs --rate or --count. Your consumers get these messages for real.
A scenario file gives its flows. Merge the result with that of consume to find losses and duplicates.`,
	examples: []string{
		"mqbench publish --url amqp://localhost --exchange orders -k order.created --body order.json --rate 100 -z 1m --watch payments",
		"mqbench publish --url amqp://localhost -k quotes --body request.json --rate 20 -z 1m --reply",
	},
	measures: true,
	declare:  func(flags *pflag.FlagSet) action { return sideAction(flags, result.Publishing) },
}

// sideAction declares the flags of publish or consume, which make one run.
func sideAction(flags *pflag.FlagSet, side result.Side) action {
	m := measurementFlags(flags, false, func(s *scenario.Setting) bool { return s.Serves(side) })
	m.values.Side = side
	for _, s := range scenario.Settings() {
		if flag := flags.Lookup(s.Name); flag != nil {
			flag.Usage, flag.DefValue = s.HelpFor(side)
		}
	}
	return func(ctx context.Context, std streams, operands []string) error {
		if err := m.readScenario(operands, std.in); err != nil {
			return err
		}
		if _, err := m.values.Single(); err != nil {
			return err
		}
		one, _ := m.values.Expand() // which Single has just done
		status := newStatusLine(std.err, 1, nil)
		return m.measure(ctx, std, one, status, func(r *workloads.Runner) (*result.File, error) { return r.RunMatrix(ctx, one) })
	}
}
