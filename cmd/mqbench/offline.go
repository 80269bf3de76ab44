package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/topology/traffic"
	"github.com/mqbench/mqbench/workloads/plan"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// offlineFlags are those that route, check and list share.
type offlineFlags struct {
	*settingFlags
	format *formatFlag
}

func declareOffline(flags *pflag.FlagSet, formats []string, settings ...string) *offlineFlags {
	return &offlineFlags{settingFlags: topologyFlags(flags, settings...), format: declareFormat(flags, formats)}
}

// action checks the flags and then calls run.
func (f *offlineFlags) action(run func(std streams, s scenario.Scenario, operands []string) error) action {
	return func(_ context.Context, std streams, operands []string) error {
		if !f.flags.Changed("definitions") && !f.flags.Changed("workload") {
			return errors.New("give a topology with --definitions FILE or --workload NAME")
		}
		if err := f.format.check(); err != nil {
			return err
		}
		s, err := f.values.Single()
		if err != nil {
			return err
		}
		return run(std, s, operands)
	}
}

func loadTopology(std streams, s scenario.Scenario) (*definitions.File, error) {
	file, err := plan.Declared(s, std.in)
	if err == nil {
		printNotes(std, file.Notes)
	}
	return file, err
}

// loadTraffic reads the --traffic file, if one is given.
func (f *offlineFlags) loadTraffic(std streams, s scenario.Scenario, model *definitions.Model) ([]traffic.Line, error) {
	if s.Traffic == "" {
		return nil, nil
	}
	if f.flags.Changed("exchange") {
		model = nil // even "" is then a choice
	}
	return traffic.LoadFor(model, s.Traffic, s.Exchange, std.in)
}

func printNotes(std streams, notes []string) {
	for _, note := range notes {
		fmt.Fprintln(std.err, "note:", note)
	}
}
