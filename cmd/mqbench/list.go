package main

import (
	"errors"
	"strings"

	"github.com/spf13/pflag"

	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/reports/topology"
	"github.com/mqbench/mqbench/workloads/scenario"
)

var listCommand = command{
	name:     "list",
	operands: "exchanges|queues|bindings [COLUMN...]",
	summary:  "List a topology like rabbitmqctl, or draw it",
	details: "Text has rabbitmqctl's tab-separated columns, with the built-in exchanges and the default\n" +
		"exchange's bindings. JSON is an array of just what the file declares.\n" +
		"--format mermaid draws the whole topology, and needs no operand.",
	examples: []string{
		"mqbench list bindings --definitions examples/shop.json",
		"mqbench list queues name type arguments --definitions examples/shop.json",
		"mqbench list --workload routing --format mermaid",
	},
	declare: func(flags *pflag.FlagSet) action {
		f := declareOffline(flags, []string{topology.Text, topology.JSON, topology.Mermaid})
		return f.action(func(std streams, s scenario.Scenario, operands []string) error {
			return listTopology(std, s, f.format.name, operands)
		})
	},
}

func listTopology(std streams, s scenario.Scenario, format string, operands []string) error {
	var list topology.List
	switch {
	case len(operands) == 0 && format != topology.Mermaid:
		return errors.New("say what to list: exchanges, queues or bindings")
	case len(operands) > 1 && format != topology.Text:
		return errors.New("columns can be chosen only for --format text")
	case len(operands) > 0:
		var err error
		columns := strings.Fields(strings.ReplaceAll(strings.Join(operands[1:], " "), ",", " "))
		if list, err = topology.NewList(operands[0], columns); err != nil {
			return err
		}
	}
	file, err := loadTopology(std, s)
	if err != nil {
		return err
	}
	if format != topology.Mermaid {
		return unwritten(list(std.out, format, file))
	}
	model, err := definitions.NewModel(file.Topology)
	if err != nil {
		return err
	}
	return unwritten(topology.WriteMermaid(std.out, file.Topology, model))
}
