package main

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/reports/topology"
	"github.com/mqbench/mqbench/topology/inspect"
	"github.com/mqbench/mqbench/workloads/scenario"
)

var checkCommand = command{
	name:    "check",
	summary: "Find what would silently drop messages",
	details: "Each finding comes with a fix. With --traffic, messages that reach no queue or vanish\n" +
		"on expiry, and bindings that take no message, are findings too.\n" +
		"The exit status is 1 if there is any.",
	examples: []string{
		"mqbench check --definitions examples/shop.json",
		"mqbench check --definitions examples/shop.json --traffic examples/shop-traffic.jsonl",
	},
	declare: func(flags *pflag.FlagSet) action {
		f := declareOffline(flags, []string{topology.Text, topology.JSON}, "traffic", "exchange")
		return f.action(func(std streams, s scenario.Scenario, operands []string) error {
			if len(operands) > 0 {
				return fmt.Errorf("unexpected %q: check takes only flags", operands[0])
			}
			return checkTopology(std, s, f)
		})
	},
}

func checkTopology(std streams, s scenario.Scenario, f *offlineFlags) error {
	model, err := loadModel(std, s)
	if err != nil {
		return err
	}
	lines, err := f.loadTraffic(std, s, model)
	if err != nil {
		return err
	}
	printNotes(std, model.Caveats)
	inspector, err := inspect.New(model, core.Options{})
	if err != nil {
		return err
	}
	defer inspector.Close()
	findings := inspector.Check(lines)
	if err := topology.WriteFindings(std.out, f.format.name, findings); err != nil {
		return unwritten(err)
	}
	if len(findings) > 0 {
		return errFinding
	}
	return nil
}
