package core

import (
	"crypto/rand"
	"strings"
)

// Declare applies a whole topology, as importing a definitions file does: policies,
// exchanges, queues and then bindings. It stops at the first error, and keeps what
// came before it.
//
// Unlike the calls for one object it accepts what a real export holds: names that
// start with "amq.", and the default exchange with its implicit bindings. A
// built-in exchange takes on the arguments that t lists for it.
func (b *Broker) Declare(t Topology) error {
	if len(t.Policies) > 0 {
		if err := b.changePolicies(func(s policySet) (policySet, error) { return s.with(t.Version, t.Policies...) }); err != nil {
			return err
		}
	}
	return b.change(func() error {
		for _, x := range t.Exchanges {
			if err := b.importExchange(x); err != nil {
				return err
			}
		}
		for _, q := range t.Queues {
			if err := b.declareQueue(q); err != nil {
				return err
			}
		}
		b.reserve(t.Bindings)
		for _, binding := range t.Bindings {
			if binding.IsImplicit() && b.queue(binding.Destination) != nil {
				continue
			}
			if err := b.bind(binding); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *Broker) importExchange(declared Exchange) error {
	x := b.exchange(declared.Name)
	if x == nil || !isBuiltin(declared.Name) || x.declared.Type != declared.Type {
		return b.declareExchange(declared)
	}
	if err := declared.Validate(); err != nil {
		return err
	}
	if declared.Name != "" && len(declared.Arguments) > 0 {
		x.declared.Arguments = declared.Arguments
		x.applyPolicy(b.policies)
	}
	return nil
}

// reserve sizes the records of unbound exchanges for the bindings to come.
func (b *Broker) reserve(bindings []Binding) {
	counts := map[string]int{}
	for i := range bindings {
		counts[bindings[i].Source]++
	}
	for name, count := range counts {
		if x := b.exchange(name); x != nil && x.bindings.count == 0 {
			x.bindings.reserve(count)
			if direct, ok := x.index.(*directIndex); ok {
				direct.byKey.rebuild(count)
			}
		}
	}
}

// DeclareExchange adds an exchange. If it exists, the declarations must be equivalent.
func (b *Broker) DeclareExchange(declared Exchange) error {
	return b.change(func() error {
		if declared.Name == "" || reserved(declared.Name) && b.exchange(declared.Name) == nil {
			return reservedName("exchange", declared.Name)
		}
		return b.declareExchange(declared)
	})
}

func reservedName(kind, name string) error {
	return refuse(AccessRefused, "the %s name %q is reserved for the broker", kind, name)
}

func (b *Broker) declareExchange(declared Exchange) error {
	if err := declared.Validate(); err != nil {
		return err
	}
	if x := b.exchange(declared.Name); x != nil {
		return checkEquivalent("exchange", declared.Name, x.declared.identity(), declared.identity())
	}
	b.addExchange(declared)
	return b.policies.failure()
}

var dropLineBreaks = strings.NewReplacer("\r", "", "\n", "")

// DeclareQueue adds a queue and returns its name, which the broker makes up if it
// is empty. If the queue exists, the declarations must be equivalent.
func (b *Broker) DeclareQueue(declared Queue) (name string, err error) {
	declared.Name = dropLineBreaks.Replace(declared.Name)
	if reserved(declared.Name) {
		return "", reservedName("queue", declared.Name)
	}
	if declared.Name == "" {
		declared.Name = "amq.gen-" + rand.Text()
	}
	if err := b.change(func() error { return b.declareQueue(declared) }); err != nil {
		return "", err
	}
	return declared.Name, nil
}

func (b *Broker) declareQueue(declared Queue) error {
	if err := declared.Validate(); err != nil {
		return err
	}
	if q := b.queue(declared.Name); q != nil {
		return checkEquivalent("queue", declared.Name, q.declared.identity(), declared.identity())
	}
	b.addQueue(declared)
	return b.policies.failure()
}

// A property is one of the things that a second declaration must repeat.
type property struct {
	name  string
	value any
}

func (x Exchange) identity() []property {
	return []property{
		{"type", string(x.Type)},
		{"durable", x.Durable},
		{"auto-delete", x.AutoDelete},
		{"internal", x.Internal},
		{argAlternate, x.Arguments[argAlternate]},
		{argDelayedType, string(x.Routing())},
	}
}

func (q Queue) identity() []property {
	properties := []property{{"durable", q.Durable}, {"auto-delete", q.AutoDelete}, {argQueueType, string(q.Type())}}
	for _, name := range []string{
		argTTL, argExpires, argMaxLength, argMaxBytes, argOverflow, argMaxPriority,
		argDeadLetterExchange, argDeadLetterKey, argSingleActive,
	} {
		properties = append(properties, property{name, q.Arguments[name]})
	}
	return properties
}

func checkEquivalent(kind, name string, current, given []property) error {
	for i, p := range current {
		if !EqualValues(p.value, given[i].value) {
			return invalid("%s %q is already declared with a different %s: %s, not %s",
				kind, name, p.name, describe(p.value), describe(given[i].value))
		}
	}
	return nil
}
