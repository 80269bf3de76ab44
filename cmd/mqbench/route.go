package main

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/matchers"
	"github.com/mqbench/mqbench/reports/topology"
	"github.com/mqbench/mqbench/topology/inspect"
	"github.com/mqbench/mqbench/topology/traffic"
	"github.com/mqbench/mqbench/workloads/scenario"
)

var routeCommand = command{
	name:     "route",
	operands: "[KEY...]",
	summary:  "Show which queues get a message, and why",
	details: "Give routing keys, or a --traffic file. --exchange may be left out if the topology has only one.\n" +
		"A message is also followed on from each queue where it can expire and be dead-lettered.\n" +
		"The exit status is 1 if a message is unroutable or refused. A traffic line that gives\n" +
		"\"queues\" is verified instead, and only a mismatch counts. The status is 2 if nothing\n" +
		"failed but a route passes an exchange that is not modelled.",
	examples: []string{
		"mqbench route --definitions examples/shop.json --exchange orders order.eu.paid",
		"mqbench route --definitions examples/shop.json --exchange shipping -H region=eu -H express:=true",
		"mqbench route --definitions examples/shop.json --traffic examples/shop-traffic.jsonl --quiet",
	},
	declare: func(flags *pflag.FlagSet) action {
		r := &routeFlags{offlineFlags: declareOffline(flags, []string{topology.Text, topology.JSON}, "traffic", "exchange", "matcher")}
		flags.StringArrayVarP(&r.headers, "header", "H", nil, "add a string header, `NAME=TEXT`, or a typed one, NAME:=JSON; repeatable")
		flags.BoolVar(&r.quiet, "quiet", false, "show only the messages that fail")
		return r.action(r.run)
	},
}

type routeFlags struct {
	*offlineFlags
	headers []string
	quiet   bool
}

func (r *routeFlags) run(std streams, s scenario.Scenario, keys []string) error {
	switch onCommandLine := len(keys)+len(r.headers) > 0; {
	case s.Traffic != "" && onCommandLine:
		return errors.New("--traffic cannot be used with keys or --header")
	case s.Traffic == "" && !onCommandLine:
		return errors.New(`give one or more routing keys ("" is the empty key), --header, or --traffic FILE`)
	}
	file, err := loadTopology(std, s)
	if err != nil {
		return err
	}
	model, err := file.Model()
	if err != nil {
		return err
	}
	lines, err := r.lines(std, s, model, keys)
	if err != nil {
		return err
	}
	printNotes(std, append(model.RoutingNotes(), model.HashNotes()...))
	newMatcher, err := matchers.Factory(s.Matcher)
	if err != nil {
		return err
	}
	inspector, err := inspect.New(model, core.Options{NewMatcher: newMatcher})
	if err != nil {
		return err
	}
	defer inspector.Close()
	tally, err := topology.WriteRoutes(std.out, r.format.name, inspector.Routes(lines), r.quiet)
	switch unknown := tally.Outcomes[inspect.Unknown]; {
	case err != nil:
		return unwritten(err)
	case tally.Failed > 0:
		return errFinding
	case unknown > 0:
		return fmt.Errorf("%s an exchange that is not modelled", units.Plural(unknown, "message passes", "messages pass"))
	}
	return nil
}

func (r *routeFlags) lines(std streams, s scenario.Scenario, model *definitions.Model, keys []string) ([]traffic.Line, error) {
	switch {
	case s.Traffic != "":
		return r.loadTraffic(std, s, model)
	case r.flags.Changed("exchange"):
		return traffic.FromKeys(s.Exchange, keys, r.headers)
	}
	exchange, err := model.OnlyExchange()
	if err != nil {
		return nil, fmt.Errorf("give --exchange: %w", err)
	}
	return traffic.FromKeys(exchange, keys, r.headers)
}
