package core

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// SetPolicy adds a policy, or replaces the one of its name. A lower length limit
// trims queues at once; a new TTL spares the messages already queued.
func (b *Broker) SetPolicy(p Policy) error {
	return b.changePolicies(func(s policySet) (policySet, error) { return s.with(p) })
}

// DeletePolicy removes a policy, if it exists.
func (b *Broker) DeletePolicy(name string) error {
	return b.changePolicies(func(s policySet) (policySet, error) {
		return slices.DeleteFunc(s, func(r rule) bool { return r.name == name }), nil
	})
}

func (b *Broker) changePolicies(edit func(policySet) (policySet, error)) error {
	var dropping []*queue
	err := b.change(func() error {
		policies, err := edit(b.policies)
		if err != nil {
			return err
		}
		b.policies = policies
		for _, n := range b.exchanges.all {
			n.exchange.applyPolicy(policies)
		}
		for _, n := range b.queues.all {
			q := n.queue
			q.Lock()
			q.applyPolicy(policies)
			dropping = q.shard.unlock(dropping)
		}
		return policies.failure()
	})
	b.forward(dropping)
	return err
}

// Resolved returns t without its policies, and with their effects folded into the
// arguments by RabbitMQ's rules of precedence. A built-in exchange that t does not
// list is added if a policy gives it an alternate exchange. The result shares t's
// bindings, and the arguments that no policy changes.
func (t Topology) Resolved() (Topology, error) {
	policies, err := policySet(nil).with(t.Policies...)
	if err != nil {
		return Topology{}, err
	}
	resolved := Topology{Exchanges: slices.Clone(t.Exchanges), Queues: slices.Clone(t.Queues), Bindings: t.Bindings}
	for i, x := range t.Exchanges {
		resolved.Exchanges[i] = policies.resolveExchange(x)
	}
	for _, builtin := range BuiltinExchanges() {
		x := policies.resolveExchange(builtin)
		if _, ok := x.Alternate(); ok && !slices.ContainsFunc(t.Exchanges, func(listed Exchange) bool { return listed.Name == x.Name }) {
			resolved.Exchanges = append(resolved.Exchanges, x)
		}
	}
	for i, q := range t.Queues {
		resolved.Queues[i] = policies.resolveQueue(q)
	}
	return resolved, policies.failure()
}

func isBuiltin(name string) bool {
	return slices.ContainsFunc(BuiltinExchanges(), func(x Exchange) bool { return x.Name == name })
}

// Validate returns the error that setting p would give for its pattern or definition.
func (p Policy) Validate() error {
	_, err := newRule(p)
	return err
}

// A rule is a Policy, checked and ready to apply.
type rule struct {
	name      string
	priority  int
	kinds     []QueueType // queue types and exchangeKind
	pattern   *namePattern
	alternate any   // nil for none
	arguments Table // for queues
}

const exchangeKind = "exchange"

var policyKinds = map[string][]QueueType{
	"":               {exchangeKind, Classic, Quorum, Stream},
	"all":            {exchangeKind, Classic, Quorum, Stream},
	"exchanges":      {exchangeKind},
	"queues":         {Classic, Quorum, Stream},
	"classic_queues": {Classic},
	"quorum_queues":  {Quorum},
	"streams":        {Stream},
}

func newRule(p Policy) (rule, error) {
	r := rule{name: p.Name, priority: p.Priority, kinds: policyKinds[p.ApplyTo], alternate: p.Definition[argAlternate], arguments: Table{}}
	if r.kinds == nil {
		return rule{}, invalid("policy %q: unknown apply-to %q", p.Name, p.ApplyTo)
	}
	var err error
	if r.pattern, err = compilePattern(p.Pattern); err != nil {
		return rule{}, invalid("policy %q: cannot use the pattern %q: %q", p.Name, p.Pattern, err)
	}
	for _, name := range []string{argTTL, argMaxLength, argMaxBytes, argOverflow, argDeadLetterExchange, argDeadLetterKey} {
		if value, present := p.Definition[strings.TrimPrefix(name, "x-")]; present {
			r.arguments[name] = value
		}
	}
	check := argumentReader{kind: "policy", name: p.Name, table: r.arguments}
	check.limits()
	check.table = p.Definition
	check.text(argAlternate)
	return r, check.err
}

// A policySet holds rules by falling priority, and then by name.
type policySet []rule

func (s policySet) with(policies ...Policy) (policySet, error) {
	byName := map[string]rule{}
	for _, r := range s {
		byName[r.name] = r
	}
	for _, p := range policies {
		r, err := newRule(p)
		if err != nil {
			return nil, err
		}
		byName[p.Name] = r
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b rule) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.name, b.name))
	}), nil
}

// find returns the one rule that applies to an object, or the zero rule.
func (s policySet) find(kind QueueType, name string) rule {
	for _, r := range s {
		if slices.Contains(r.kinds, kind) && r.pattern.matches(name) {
			return r
		}
	}
	return rule{}
}

// failure returns a *SlowPatternError if, since the last call, the choice of some
// object's policy has depended on a pattern that is given up.
func (s policySet) failure() error {
	var slow []string
	for _, r := range s {
		if r.pattern.unanswered {
			r.pattern.unanswered = false
			slow = append(slow, r.name)
		}
	}
	if slow == nil {
		return nil
	}
	return &SlowPatternError{Policies: slow}
}

func (s policySet) resolveExchange(x Exchange) Exchange {
	if _, own := x.Arguments[argAlternate]; own || x.Name == "" {
		return x
	}
	if alternate := s.find(exchangeKind, x.Name).alternate; alternate != nil {
		arguments := Table{argAlternate: alternate}
		maps.Copy(arguments, x.Arguments)
		x.Arguments = arguments
	}
	return x
}

func (s policySet) resolveQueue(q Queue) Queue {
	fromPolicy := s.find(q.Type(), q.Name).arguments
	if len(fromPolicy) == 0 {
		return q
	}
	arguments := maps.Clone(fromPolicy)
	if arguments[argDeadLetterExchange] == nil && q.Arguments[argDeadLetterExchange] == nil {
		delete(arguments, argDeadLetterKey)
	}
	for name, own := range q.Arguments {
		ownLimit, ownIsLimit := asInteger(own)
		limit, isLimit := asInteger(arguments[name])
		policyIsLower := ownIsLimit && isLimit && limit < ownLimit
		policyOverflows := name == argOverflow && arguments[name] != nil && q.Type() == Quorum
		if !policyIsLower && !policyOverflows {
			arguments[name] = own
		}
	}
	q.Arguments = arguments
	return q
}
