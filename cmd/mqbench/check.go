package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/reports/topology"
	"github.com/mqbench/mqbench/topology/inspect"
	"github.com/mqbench/mqbench/topology/management"
	"github.com/mqbench/mqbench/topology/traffic"
	"github.com/mqbench/mqbench/workloads/plan"
	"github.com/mqbench/mqbench/workloads/scenario"
)

var checkCommand = command{
	name:    "check",
	summary: "Find what would fail an import or lose messages",
	details: "Every vhost is checked unless one is named. Each finding comes with a fix. With --traffic,\n" +
		"messages that reach no queue or vanish on expiry, and bindings that take no message, are\n" +
		"findings too. The exit status is 1 if there is any. A warning leaves it alone.",
	examples: []string{
		"mqbench check --definitions examples/shop.json",
		"mqbench check --definitions examples/shop.json --rabbitmq 4.3",
		"mqbench check --definitions examples/shop.json --traffic examples/shop-traffic.jsonl",
	},
	declare: func(flags *pflag.FlagSet) action {
		c := &checkFlags{offlineFlags: declareOffline(flags, []string{topology.Text, topology.JSON}, "traffic", "exchange")}
		flags.StringVar(&c.release, "rabbitmq", "", "`VERSION` to check for: 3.13, 4.2 or 4.3 (default: the file's own, else 4.2)")
		return c.action(c.run)
	},
}

type checkFlags struct {
	*offlineFlags
	release string
}

func (c *checkFlags) run(std streams, s scenario.Scenario, operands []string) error {
	if len(operands) > 0 {
		return fmt.Errorf("unexpected %q: check takes only flags", operands[0])
	}
	files, err := c.load(std, s)
	if err != nil {
		return err
	}
	if s.Traffic != "" && !slices.ContainsFunc(files, func(f *definitions.File) bool { return f.Default }) {
		return errors.New("several vhosts have queues: say with --vhost which one the traffic is for")
	}
	var findings []inspect.Finding
	for _, file := range files {
		found, err := c.check(std, s, file)
		if err != nil {
			return err
		}
		for i := 0; i < len(found) && len(files) > 1; i++ {
			found[i].Vhost = file.Vhost
		}
		findings = append(findings, found...)
	}
	if err := topology.WriteFindings(std.out, c.format.name, findings); err != nil {
		return unwritten(err)
	}
	if inspect.CountFaults(findings) > 0 {
		return errFinding
	}
	return nil
}

func (c *checkFlags) load(std streams, s scenario.Scenario) ([]*definitions.File, error) {
	var target *core.Version
	if c.flags.Changed("rabbitmq") {
		version, err := definitions.ParseVersion(c.release)
		if target = &version; err != nil {
			return nil, fmt.Errorf("--rabbitmq: %w", err)
		}
	}
	if s.Definitions != "" && !management.IsURL(s.Definitions) {
		return definitions.LoadAll(s.Definitions, s.Vhost, target, std.in)
	}
	file, err := plan.Declared(s, std.in)
	if err != nil {
		return nil, err
	}
	if file.Default = true; target != nil {
		file.Topology.Version = *target
	}
	return []*definitions.File{file}, nil
}

func (c *checkFlags) check(std streams, s scenario.Scenario, file *definitions.File) ([]inspect.Finding, error) {
	model, err := file.Model()
	if err != nil {
		return nil, err
	}
	var lines []traffic.Line
	if file.Default {
		if lines, err = c.loadTraffic(std, s, model); err != nil {
			return nil, err
		}
	}
	printNotes(std, slices.Concat(file.Notes, model.Caveats, model.HashNotes()))
	inspector, err := inspect.New(model, core.Options{})
	if err != nil {
		return nil, err
	}
	defer inspector.Close()
	return inspector.Check(lines), nil
}
