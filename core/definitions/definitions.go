// Package definitions reads RabbitMQ definitions files, bare or in their Kubernetes forms.
//
// [Load] returns what one virtual host declares, faults included. [NewModel]
// turns that into a topology that the broker accepts, and says what it had to
// leave out. No password, user name or URI is kept.
package definitions

import (
	"cmp"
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
	MaxYAMLBytes = 32 << 20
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
	// Topology is as declared, with repeats, dangling bindings and plugin types. The Omitted
	// exchanges are added, and the vhost's default queue type is in the queues' arguments.
	Topology core.Topology
	// Notes tell of things in the file that Topology does not cover. They are safe to print.
	Notes []string
	// Faults are those of the way it is written, which Topology does not show. Load
	// gives a note instead.
	Faults []Fault
	// Default tells whether this is the vhost that Load takes.
	Default bool
}

// Model is NewModel for explaining a file, not for running it. It adds the file's Faults, and
// a queue in place of each shovel that takes from an exchange, named by [ShovelQueue].
func (f *File) Model() (*Model, error) {
	t := f.Topology
	t.Queues, t.Bindings = slices.Clip(t.Queues), slices.Clip(t.Bindings)
	types := map[string]core.ExchangeType{}
	for _, x := range slices.Concat(t.Exchanges, core.BuiltinExchanges()[1:]) {
		types[x.Name] = x.Type
	}
	for _, s := range t.Shovels {
		if types[s.From.Exchange] != "" { // any other is on another broker
			t.Queues = append(t.Queues, core.Queue{Name: ShovelQueue(s), Durable: true})
			t.Bindings = append(t.Bindings, core.Binding{Source: s.From.Exchange, Destination: ShovelQueue(s), RoutingKey: s.From.Key})
		}
	}
	m, err := NewModel(t)
	if err == nil {
		m.Faults = slices.Concat(f.Faults, m.Faults)
	}
	return m, err
}

// ShovelQueue names the queue that a shovel binds to its source exchange. RabbitMQ makes up the real name.
func ShovelQueue(s core.Shovel) string { return fmt.Sprintf("(shovel:%.60s)", s.Name) }

// Load reads one vhost from the file at path, or from stdin if path is "-". An empty
// vhost means the only one that has queues, or else DefaultVhost, or else the only one.
func Load(path, vhost string, stdin io.Reader) (*File, error) {
	doc, err := readDocument(path, stdin)
	if err != nil {
		return nil, err
	}
	files, err := doc.files(vhost, false, doc.exportedBy())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", input.Name(path), err)
	}
	file := files[0]
	if note := faultNote(file.Faults); note != "" {
		file.Notes = append(file.Notes, note)
	}
	file.Faults = nil
	return file, nil
}

// LoadAll is like Load, but an empty vhost means each one.
// If target is not nil, it replaces the file's own version.
func LoadAll(path, vhost string, target *core.Version, stdin io.Reader) ([]*File, error) {
	doc, err := readDocument(path, stdin)
	if err != nil {
		return nil, err
	}
	files, err := doc.files(vhost, true, *cmp.Or(target, new(doc.exportedBy())))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", input.Name(path), err)
	}
	return files, nil
}

// ParseVersion returns the series of a release such as 3.12.14 or 4.3.
func ParseVersion(release string) (core.Version, error) {
	var major, minor int
	switch _, err := fmt.Sscanf(release, "%d.%d", &major, &minor); {
	case err != nil || major < 1:
		return 0, fmt.Errorf("%q is not a release of RabbitMQ, such as 3.13, 4.2 or 4.3", release)
	case major < 4:
		return core.RabbitMQ313, nil
	case major == 4 && minor < 3:
		return core.RabbitMQ42, nil
	}
	return core.RabbitMQ43, nil
}

// exportedBy returns the file's own version, or the default one if it has none.
func (d *document) exportedBy() core.Version {
	version, _ := ParseVersion(d.version)
	return version
}

// files returns the vhost that is asked for or, if none is, each one or the likeliest.
// The first has the notes and faults of the file as a whole.
func (d *document) files(asked string, each bool, version core.Version) (files []*File, err error) {
	faults := d.faults(asked, version)
	unassigned := d.vhost("", 0)
	delete(d.vhosts, "")
	all := slices.Sorted(maps.Keys(d.vhosts))
	chosen, err := d.chooseVhost(asked, all)
	names := []string{chosen}
	if each && asked == "" && len(all) > 0 {
		names = all
	} else if err != nil {
		return nil, err
	}
	d.vhost(cmp.Or(chosen, names[0]), 0).adopt(unassigned)
	for _, name := range names {
		file, err := d.file(name, version)
		if err != nil {
			return nil, err
		}
		file.Default = name == chosen
		files = append(files, file)
	}
	first := files[0]
	first.Faults = append(faults, first.Faults...)
	if others := slices.DeleteFunc(all, func(name string) bool { return name == chosen }); !each && asked == "" && len(others) > 0 {
		note := fmt.Sprintf("reading vhost %q; the file also has %s (use --vhost)", first.Vhost, quoteSome(others))
		first.Notes = slices.Insert(first.Notes, 0, note)
	}
	return files, nil
}

func (v *vhost) adopt(other *vhost) {
	for _, i := range other.keyless {
		v.keyless = append(v.keyless, len(v.Bindings)+i)
	}
	v.Exchanges, v.Queues = append(v.Exchanges, other.Exchanges...), append(v.Queues, other.Queues...)
	v.Bindings, v.Policies = append(v.Bindings, other.Bindings...), append(v.Policies, other.Policies...)
	v.Shovels, v.parameters = append(v.Shovels, other.Shovels...), append(v.parameters, other.parameters...)
	v.defaultType = cmp.Or(v.defaultType, other.defaultType)
	maps.Copy(v.typeFields, other.typeFields)
}

func (d *document) file(name string, version core.Version) (*File, error) {
	v := d.vhosts[name]
	objects := len(v.Exchanges) + len(v.Queues)
	if count, limit := len(v.Policies), min(MaxPolicies, MaxPolicyTests/max(objects, 1)); count > limit {
		return nil, fmt.Errorf("vhost %q has %d policies; the limit for its %d exchanges and queues is %d", name, count, objects, limit)
	}
	if v.Version = version; d.hasRabbitMQVersion && !d.hasInternalField {
		v.Exchanges = append(v.Exchanges, omittedExchanges(v.Topology)...)
	}
	v.applyDefaultType()
	file := &File{Vhost: name, Topology: v.Topology, Faults: v.faults()}
	if len(v.parameters) > 0 {
		slices.Sort(v.parameters)
		file.Notes = append(file.Notes, "parameters that are not modelled: "+quoteSome(slices.Compact(v.parameters)))
	}
	return file, nil
}

var queueTypes = []core.QueueType{core.Classic, core.Quorum, core.Stream}

// applyDefaultType gives the vhost's default type to the queues that ask for it, and to
// those that name no type and can have it.
func (v *vhost) applyDefaultType() {
	for i := range v.Queues {
		q := &v.Queues[i]
		own, typed := q.Arguments[queueTypeArgument]
		if own == "undefined" {
			delete(q.Arguments, queueTypeArgument)
		} else if typed || !q.Durable || q.AutoDelete {
			continue
		}
		if v.defaultType == string(core.Quorum) || v.defaultType == string(core.Stream) {
			q.Arguments = q.Arguments.With(queueTypeArgument, v.defaultType)
		}
	}
}

func (d *document) chooseVhost(asked string, choices []string) (string, error) {
	withQueues := slices.DeleteFunc(slices.Clone(choices), func(name string) bool { return len(d.vhosts[name].Queues) == 0 })
	if asked == "" && len(withQueues) > 0 {
		choices = withQueues
	}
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
