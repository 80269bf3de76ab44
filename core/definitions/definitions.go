// Package definitions reads RabbitMQ definitions files.
//
// [Load] returns what one virtual host declares, faults included. [NewModel]
// turns that into a topology that the broker accepts, and says what it had to
// leave out. Users, permissions and parameters' values are never decoded.
package definitions

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/input"
	"github.com/mqbench/mqbench/internal/text"
)

// The limits on a file. Names and tables have their own, which AMQP sets or the errors state.
const (
	MaxFileBytes = 512 << 20
	MaxEntries   = 2_000_000 // in each list: exchanges, queues, bindings, vhosts
	MaxPolicies  = 10_000    // in one vhost
	// MaxPolicyTests limits a vhost's policies times its exchanges and queues, as each pair may take a match.
	MaxPolicyTests = 20_000_000
	MaxPattern     = 4_096 // bytes in a policy's pattern
)

// DefaultVhost is the virtual host that Load takes when none is asked for.
const DefaultVhost = "/"

// Omitted is the type of an internal exchange that bindings name but that
// rabbitmqctl left out of its export, so that its real type is not known.
const Omitted core.ExchangeType = "unknown"

// A File is one virtual host of a definitions file.
type File struct {
	Vhost string
	// Topology is as declared, with repeats, dangling bindings and plugin types,
	// and with the Omitted exchanges added.
	Topology core.Topology
	// Notes tell of things in the file that Topology does not cover. They are safe to print.
	Notes []string
}

// Load reads one vhost from the file at path, or from stdin if path is "-".
// An empty vhost means DefaultVhost or, if the file lacks it, the only one.
func Load(path, vhost string, stdin io.Reader) (*File, error) {
	data, err := input.Read(path, stdin, MaxFileBytes)
	if err != nil {
		return nil, err
	}
	doc, err := parse(input.Name(path), data)
	if err != nil {
		return nil, err
	}
	file, err := doc.file(vhost)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", input.Name(path), err)
	}
	return file, nil
}

func (d *document) file(asked string) (*File, error) {
	unassigned := d.vhost("")
	delete(d.vhosts, "")
	name, err := chooseVhost(asked, slices.Sorted(maps.Keys(d.vhosts)))
	if err != nil {
		return nil, err
	}
	chosen := d.vhost(name)
	file := &File{Vhost: name, Topology: core.Topology{
		Exchanges: append(chosen.Exchanges, unassigned.Exchanges...),
		Queues:    append(chosen.Queues, unassigned.Queues...),
		Bindings:  append(chosen.Bindings, unassigned.Bindings...),
		Policies:  append(chosen.Policies, unassigned.Policies...),
	}}
	objects := len(file.Topology.Exchanges) + len(file.Topology.Queues)
	if count, limit := len(file.Topology.Policies), min(MaxPolicies, MaxPolicyTests/max(objects, 1)); count > limit {
		return nil, fmt.Errorf("vhost %q has %d policies; the limit for its %d exchanges and queues is %d", name, count, objects, limit)
	}
	if d.hasRabbitMQVersion && !d.hasInternalField {
		file.Topology.Exchanges = append(file.Topology.Exchanges, omittedExchanges(file.Topology)...)
	}
	if delete(d.vhosts, name); asked == "" && len(d.vhosts) > 0 {
		file.Notes = append(file.Notes, fmt.Sprintf("reading vhost %q; the file also has %s (use --vhost)",
			name, quoteSome(slices.Sorted(maps.Keys(d.vhosts)))))
	}
	if names := slices.Concat(chosen.parameters, unassigned.parameters); len(names) > 0 {
		slices.Sort(names)
		file.Notes = append(file.Notes, "parameters that are not modelled: "+quoteSome(slices.Compact(names)))
	}
	return file, nil
}

func chooseVhost(asked string, choices []string) (string, error) {
	switch {
	case asked == "" && len(choices) == 1:
		return choices[0], nil
	case asked == "" && (len(choices) == 0 || slices.Contains(choices, DefaultVhost)):
		return DefaultVhost, nil
	case asked == "":
		return "", fmt.Errorf("choose a vhost with --vhost: %s", quoteSome(choices))
	case len(choices) == 0 || slices.Contains(choices, asked):
		return asked, nil
	}
	return "", fmt.Errorf("no vhost %q; the file has %s%s", asked, quoteSome(choices), text.Suggestion(asked, choices))
}

// omittedExchanges returns the exchanges that bindings name and t does not declare.
func omittedExchanges(t core.Topology) (omitted []core.Exchange) {
	known := map[string]bool{}
	for _, x := range slices.Concat(core.BuiltinExchanges(), t.Exchanges) {
		known[x.Name] = true
	}
	add := func(name string) {
		if !known[name] && !IsReserved(name) {
			known[name] = true
			omitted = append(omitted, core.Exchange{Name: name, Type: Omitted, Durable: true, Internal: true})
		}
	}
	for _, b := range t.Bindings {
		if add(b.Source); b.ToExchange {
			add(b.Destination)
		}
	}
	return omitted
}

// IsReserved reports whether only the broker may declare an exchange of this name.
func IsReserved(name string) bool { return name == "" || strings.HasPrefix(name, "amq.") }
