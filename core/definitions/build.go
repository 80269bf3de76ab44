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
	b := builder{&Model{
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
	b.writeNotes(t)
	return b.Model, nil
}

// A builder adds declarations to a Model, and leaves out or repairs those that the broker would refuse.
type builder struct{ *Model }

// refused records a declaration that the broker refuses; err names it.
func (b *builder) refused(err error, fix string) {
	why := err.Error()
	if refusal, ok := errors.AsType[*core.Error](err); ok {
		why = refusal.Reason
	}
	b.Faults = append(b.Faults, Fault{text.Printable(why), fix})
}

func (b *builder) fault(fix, format string, args ...any) {
	b.Faults = append(b.Faults, Fault{fmt.Sprintf(format, args...), fix})
}

// brokersOwn starts the names of exchanges that only the broker and its plugins publish to.
const brokersOwn = "amq.rabbitmq."

const keepOne = "keep one declaration; the first is used here"

func (b *builder) addExchange(x core.Exchange) {
	first, repeated := b.exchanges[x.Name]
	switch {
	case IsReserved(x.Name):
		if !repeated && !strings.HasPrefix(x.Name, brokersOwn) {
			b.fault("rename it", `exchange %q is skipped on import, since names that start with "amq." are reserved`, x.Name)
		}
		return
	case repeated:
		if _, standIn := b.unmodelled[x.Name]; !standIn && (first.Type != x.Type || !sameTable(first.Arguments, x.Arguments)) {
			b.fault(keepOne, "exchange %q is declared twice, differently", x.Name)
		}
		return
	}
	if !slices.Contains(routingTypes, string(x.Routing())) {
		x = b.standIn(x)
	} else if err := x.Validate(); err != nil {
		b.refused(err, "correct the argument; RabbitMQ refuses the exchange as it is")
		x.Type, x.Arguments = x.Routing(), nil
	}
	b.exchanges[x.Name] = x
	b.Topology.Exchanges = append(b.Topology.Exchanges, x)
}

var routingTypes = []string{string(core.Direct), string(core.Fanout), string(core.Topic), string(core.Headers)}

// standIn returns what replaces an exchange whose routing is not known.
func (b *builder) standIn(x core.Exchange) core.Exchange {
	declared := x.Routing()
	if declared == "" {
		declared = x.Type
	}
	b.unmodelled[x.Name] = declared
	if isPlugin := strings.HasPrefix(string(declared), "x-") && declared != core.Delayed; !isPlugin && declared != Omitted {
		field := `"type"`
		if x.Type == core.Delayed {
			field = `the "x-delayed-type" argument`
		}
		b.fault("set "+field+" to direct, fanout, topic or headers", "exchange %q has no valid type: %s is %q", x.Name, field, x.Routing())
	}
	x.Type, x.Arguments = core.Direct, nil
	return x
}

func (b *builder) addQueue(q core.Queue) {
	q.Arguments = withNumbers(q.Arguments, "x-")
	if first, repeated := b.queues[q.Name]; repeated {
		if !sameTable(first.Arguments, q.Arguments) {
			b.fault(keepOne, "queue %q is declared twice, differently", q.Name)
		}
		return
	}
	b.queues[q.Name] = q
	b.Topology.Queues = append(b.Topology.Queues, b.repaired(q))
}

// repaired returns q without what the broker would refuse.
func (b *builder) repaired(q core.Queue) core.Queue {
	err := q.Validate()
	if err == nil {
		return q
	}
	b.refused(err, "correct the argument; RabbitMQ refuses the queue as it is")
	declared := q.Arguments
	q.Arguments = core.Table{}
	for _, key := range modelledQueueArguments {
		if value, given := declared[key]; given {
			if q.Arguments[key] = value; q.Validate() != nil {
				delete(q.Arguments, key)
			}
		}
	}
	return q
}

func (b *builder) addPolicy(p core.Policy) {
	p.Definition = withNumbers(p.Definition, "")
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
		b.Topology.Policies = slices.DeleteFunc(b.Topology.Policies, func(p core.Policy) bool { return slices.Contains(slow.Policies, p.Name) })
		return b.resolvePolicies()
	} else if err != nil {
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
	case !hasSource && hasDestination && strings.HasPrefix(binding.Source, brokersOwn), fromStandIn && hasDestination:
		b.Unfollowed[binding.Source] = append(b.Unfollowed[binding.Source], binding)
	case !hasSource || !hasDestination:
		b.Dangling = append(b.Dangling, binding)
	case IsImplicit(binding):
	case binding.Source == "" || binding.Destination == "":
		b.fault("bind to and from named exchanges only", "%s is not applied, since the default exchange takes no bindings", Describe(binding))
	default:
		if source.Routing() == core.Headers {
			if _, _, err := binding.HeaderConditions(); err != nil {
				b.refused(err, "correct x-match; RabbitMQ refuses the binding as it is")
				return
			}
		}
		b.Topology.Bindings = append(b.Topology.Bindings, binding)
	}
}

func sameTable(a, b core.Table) bool { return maps.EqualFunc(a, b, core.EqualValues) }
