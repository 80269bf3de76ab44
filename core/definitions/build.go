package definitions

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/text"
)

// NewModel returns the model of t, which it does not change.
func NewModel(t core.Topology) (*Model, error) {
	b := builder{meant: map[string]string{}, foreign: nameSet{}, Model: &Model{
		Topology:   core.Topology{Version: t.Version, Shovels: t.Shovels},
		Unfollowed: map[string][]core.Binding{},
		exchanges:  make(map[string]core.Exchange, len(t.Exchanges)),
		queues:     make(map[string]core.Queue, len(t.Queues)),
		unmodelled: map[string]core.ExchangeType{},
	}}
	for _, x := range core.BuiltinExchanges() {
		b.exchanges[x.Name] = x
	}
	for _, x := range t.Exchanges {
		b.addExchange(x)
	}
	for _, q := range t.Queues {
		b.addQueue(q)
	}
	for _, p := range t.Policies {
		b.addPolicy(p)
	}
	if err := b.resolvePolicies(); err != nil {
		return nil, err
	}
	b.Topology.Bindings = make([]core.Binding, 0, len(t.Bindings))
	for _, binding := range t.Bindings {
		b.addBinding(binding)
	}
	b.writeNotes()
	return b.Model, b.findRefusals()
}

// A builder adds declarations to a Model, and leaves out or repairs those that the broker would refuse.
type builder struct {
	*Model
	meant   map[string]string // for each unknown queue argument, the known one that it resembles
	foreign nameSet           // arguments and policy keys that only plugins read
}

// refused records a declaration that the broker refuses; err names it.
func (b *builder) refused(err error, fix string) {
	why := err.Error()
	if refusal, ok := errors.AsType[*core.Error](err); ok {
		why = refusal.Reason
	}
	b.Faults = append(b.Faults, Fault{Refused, text.Printable(why), fix})
}

func (b *builder) fault(kind FaultKind, fix, format string, args ...any) {
	b.Faults = append(b.Faults, newFault(kind, fix, format, args...))
}

// internalPrefix starts the names of exchanges that only the broker and its plugins publish to.
const internalPrefix = "amq.rabbitmq."

const keepOne = "keep one declaration; the first is used here"

func (b *builder) addExchange(x core.Exchange) {
	first, repeated := b.exchanges[x.Name]
	switch {
	case IsReserved(x.Name):
		if !repeated && !strings.HasPrefix(x.Name, internalPrefix) {
			b.fault(Refused, "rename it", `exchange %q is skipped on import, since names that start with "amq." are reserved`, x.Name)
		}
		return
	case repeated:
		if _, standIn := b.unmodelled[x.Name]; !standIn && (first.Type != x.Type || !sameTable(first.Arguments, x.Arguments)) {
			b.fault(Refused, keepOne, "exchange %q is declared twice, differently", x.Name)
		}
		return
	}
	if x.Type == core.Delayed && b.Topology.Version >= core.RabbitMQ43 {
		b.fault(Refused, "hold messages in a queue with a TTL and a dead-letter exchange instead",
			"exchange %q needs the delayed-message plugin, which does not run on RabbitMQ %v", x.Name, b.Topology.Version)
	}
	if !slices.Contains(routingTypes, x.Routing()) {
		x = b.standIn(x)
	} else if err := x.Validate(); err != nil {
		b.refused(err, "correct the argument")
		x.Type, x.Arguments = x.Routing(), nil
	} else {
		b.checkExchangeArguments(x)
	}
	b.exchanges[x.Name] = x
	b.Topology.Exchanges = append(b.Topology.Exchanges, x)
}

var routingTypes = []core.ExchangeType{core.Direct, core.Fanout, core.Topic, core.Headers, core.ConsistentHash}

// standIn returns what replaces an exchange whose routing is not known.
func (b *builder) standIn(x core.Exchange) core.Exchange {
	declared := x.Routing()
	if declared == "" {
		declared = x.Type
	}
	b.unmodelled[x.Name] = declared
	if declared == Omitted {
		b.fault(Refused, exportAdvice, "exchange %q is bound but not declared, as rabbitmqctl exports no internal exchange", x.Name)
	} else if isPlugin := strings.HasPrefix(string(declared), "x-") && declared != core.Delayed; !isPlugin {
		field := `"type"`
		if x.Type == core.Delayed {
			field = `the "x-delayed-type" argument`
		}
		b.fault(Refused, "set "+field+" to direct, fanout, topic or headers",
			"exchange %q has no valid type: %s is %q", x.Name, field, x.Routing())
	}
	x.Type, x.Arguments = core.Direct, nil
	return x
}

func (b *builder) addQueue(q core.Queue) {
	if first, repeated := b.queues[q.Name]; repeated {
		if !sameTable(first.Arguments, q.Arguments) {
			b.fault(Refused, keepOne, "queue %q is declared twice, differently", q.Name)
		}
		return
	}
	b.queues[q.Name] = q
	version := b.Topology.Version
	repair(&q.Arguments, func() (string, error) { return version.RefusedArgument(q) }, func(_ string, err error) {
		b.refused(err, fmt.Sprintf("correct the argument; RabbitMQ %v does not import the queue as it is", version))
	})
	b.checkQueueArguments(q)
	switch {
	case strings.HasPrefix(q.Name, "amq.gen-"):
		b.fault(Doubtful, "remove it; its client makes a new one", "queue %q is skipped on import, since the broker named it", q.Name)
	case IsReserved(q.Name):
		b.fault(Refused, "rename it", `queue %q is skipped on import, since names that start with "amq." are reserved`, q.Name)
	case q.Type() != core.Classic && (!q.Durable || q.AutoDelete):
		b.fault(Refused, "make it durable and not auto-delete, or make it classic",
			"queue %q is left out on import, since a %s queue cannot be transient or auto-delete", q.Name, q.Type())
	case !q.Durable && version >= core.RabbitMQ43:
		b.fault(Refused, "make it durable", "queue %q is transient, which RabbitMQ %v refuses by default", q.Name, version)
	}
	b.Topology.Queues = append(b.Topology.Queues, q)
}

func (b *builder) addPolicy(p core.Policy) {
	if len(p.Definition) == 0 {
		b.fault(Refused, "give it a key, or remove it", "%s %q has an empty definition", p.Kind(), p.Name)
		return
	}
	version := b.Topology.Version
	repair(&p.Definition, func() (string, error) { return version.RefusedKey(p) }, func(key string, err error) {
		if slices.Contains(deduplicationKeys, key) {
			b.foreign[key] = true
		} else {
			b.refused(err, policyKeyFix(version, key))
		}
	})
	for key := range p.Definition {
		if setting, _ := version.Setting(key); setting.Effect == core.Unmodelled && setting.Argument == nil {
			b.foreign[key] = true
		}
	}
	if err := p.Validate(); err != nil {
		b.refused(err, "correct the policy; it is not applied here")
		return
	}
	b.Topology.Policies = append(b.Topology.Policies, p)
}

// resolvePolicies folds the policies into the arguments, without those whose patterns take too long.
func (b *builder) resolvePolicies() error {
	resolved, err := b.Topology.Resolved()
	if slow, ok := errors.AsType[*core.SlowPatternError](err); ok {
		for _, name := range slow.Policies {
			b.Caveats = append(b.Caveats, fmt.Sprintf("policy %q is left out, as its pattern takes too long to match", name))
		}
		isSlow := func(p core.Policy) bool { return slices.Contains(slow.Policies, p.Name) }
		b.Topology.Policies = slices.DeleteFunc(b.Topology.Policies, isSlow)
		return b.resolvePolicies()
	} else if err != nil {
		return err
	}
	if b.Policies, err = b.Topology.PolicyChoices(); err != nil {
		return err
	}
	b.Topology = resolved
	for i, x := range b.Topology.Exchanges {
		if _, standIn := b.unmodelled[x.Name]; standIn {
			x.Arguments = nil
		}
		b.Topology.Exchanges[i], b.exchanges[x.Name] = x, x
	}
	for _, q := range b.Topology.Queues {
		b.queues[q.Name] = q
	}
	return nil
}

func (b *builder) addBinding(binding core.Binding) {
	source, hasSource := b.exchanges[binding.Source]
	var hasDestination bool
	if binding.ToExchange {
		_, hasDestination = b.exchanges[binding.Destination]
	} else {
		_, hasDestination = b.queues[binding.Destination]
	}
	_, fromStandIn := b.unmodelled[binding.Source]
	switch {
	case !hasSource && hasDestination && strings.HasPrefix(binding.Source, internalPrefix), fromStandIn && hasDestination:
		b.Unfollowed[binding.Source] = append(b.Unfollowed[binding.Source], binding)
	case !hasSource || !hasDestination:
		b.Dangling = append(b.Dangling, binding)
	case binding.IsImplicit():
	case binding.Source == "" || binding.Destination == "":
		b.fault(Refused, "bind to and from named exchanges only",
			"%s is not applied, since the default exchange takes no bindings", Describe(binding))
	default:
		if err := source.ValidateBinding(binding); err != nil {
			b.refused(err, "correct the binding; RabbitMQ refuses it as it is")
			return
		}
		b.checkBinding(source, binding)
		b.Topology.Bindings = append(b.Topology.Bindings, binding)
	}
}

// checkBinding reports a binding that the broker takes and an import does not.
func (b *builder) checkBinding(source core.Exchange, binding core.Binding) {
	if !binding.ToExchange && IsReserved(binding.Destination) {
		b.fault(Refused, "remove the binding", "%s fails the import, which skips that queue", Describe(binding))
	}
	version := b.Topology.Version
	if version < core.RabbitMQ43 {
		return
	}
	switch source.Routing() {
	case core.Topic:
		words := strings.Split(binding.RoutingKey, ".")
		if len(slices.DeleteFunc(words, func(word string) bool { return word != "#" })) > 2 {
			b.fault(Refused, "split it into simpler patterns", "%s has more than two #, which RabbitMQ %v refuses", Describe(binding),
				version)
		}
	case core.ConsistentHash:
		if weight, _ := binding.Weight(); weight > 10_000 {
			b.fault(Refused, "scale the weights down", "%s has a weight above 10,000, which RabbitMQ %v refuses", Describe(binding),
				version)
		}
	}
}

func sameTable(a, b core.Table) bool { return maps.EqualFunc(a, b, core.EqualValues) }
