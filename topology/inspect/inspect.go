// Package inspect answers questions about a topology without running it: where a
// message goes and why ([Inspector.Route]), what would drop messages silently
// ([Inspector.Check]), and what is declared ([Declared], [Listed]).
//
// Every route comes from the broker's own router. Sentences quote names as Go
// strings, so they are safe to print; names in other fields are exact.
package inspect

import (
	"slices"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
)

// An Inspector examines one topology. It is not safe for concurrent use.
type Inspector struct {
	model  *definitions.Model
	broker *core.Broker
	near   nearby

	deadLettering             map[string]core.Limits // of the queues that have a dead-letter exchange
	shovels                   map[string]bool        // the queues that stand for shovels
	exchangeNames, queueNames nameIndex
}

// New returns an Inspector that routes with a broker of the given options. The caller closes it.
func New(model *definitions.Model, options core.Options) (*Inspector, error) {
	broker, err := model.NewBroker(options)
	if err != nil {
		return nil, err
	}
	in := &Inspector{model: model, broker: broker, near: nearby{model: model}, deadLettering: map[string]core.Limits{}}
	in.shovels = map[string]bool{}
	for _, s := range model.Topology.Shovels {
		in.shovels[definitions.ShovelQueue(s)] = true
	}
	for _, x := range slices.Concat(model.Topology.Exchanges, core.BuiltinExchanges()) {
		if x.Name != "" {
			in.exchangeNames.names = append(in.exchangeNames.names, x.Name)
		}
	}
	for _, q := range model.Topology.Queues {
		in.queueNames.names = append(in.queueNames.names, q.Name)
		if limits, _ := q.Limits(); limits.HasDeadLetterExchange { // a model's queues are valid
			in.deadLettering[q.Name] = limits
		}
	}
	return in, nil
}

// Close releases the broker.
func (in *Inspector) Close() { in.broker.Close() }
