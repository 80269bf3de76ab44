package core

import (
	"cmp"
	"maps"
	"slices"
)

// SetPolicy adds a policy, or replaces the one of its name. A lower length limit
// trims queues at once; a new TTL spares the messages already queued.
func (b *Broker) SetPolicy(p Policy) error {
	return b.changePolicies(func(s policySet) (policySet, error) { return s.with(RabbitMQ42, p) })
}

// DeletePolicy removes an ordinary policy, if it exists.
func (b *Broker) DeletePolicy(name string) error {
	return b.changePolicies(func(s policySet) (policySet, error) {
		return newPolicySet(slices.DeleteFunc(s.rules, func(r *rule) bool { return r.Name == name && !r.Operator })), nil
	})
}

func (b *Broker) changePolicies(edit func(policySet) (policySet, error)) error {
	var dropping []*shard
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
// arguments by RabbitMQ's rules of precedence: every key that the queue also accepts
// as an argument. A built-in exchange that t does not list is added if a policy gives
// it an alternate exchange. The result shares t's bindings, and the arguments that no
// policy changes.
func (t Topology) Resolved() (Topology, error) {
	policies, err := policySet{}.with(t.Version, t.Policies...)
	if err != nil {
		return Topology{}, err
	}
	resolved := t
	resolved.Exchanges, resolved.Queues, resolved.Policies = slices.Clone(t.Exchanges), slices.Clone(t.Queues), nil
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

// Validate returns the error that setting p would give for its pattern or definition. Unlike
// RabbitMQ the broker ignores keys that it does not know; [Version.RefusedKey] finds those.
func (p Policy) Validate() error {
	_, err := newRule(RabbitMQ42, p)
	return err
}

// Skips returns a key of p that queues of type t do not take, so that they skip p whole.
func (v Version) Skips(t QueueType, p Policy) (key string, skipped bool) {
	for _, key := range slices.Sorted(maps.Keys(p.Definition)) {
		if setting, _ := v.Setting(key); setting.Policy != nil && !slices.Contains(setting.Policy, t) {
			return key, true
		}
	}
	return "", false
}

// A PolicyChoice tells what becomes of the policies whose pattern and apply-to fit one
// exchange or queue. Lists are by falling priority.
type PolicyChoice struct {
	Name string
	Type QueueType // empty for an exchange

	Policy, Operator *Policy   // those that apply, or nil
	Hidden           []*Policy // those that would apply but for them; at equal priority RabbitMQ may choose either
	Skipped          []*Policy // those with a key that Type does not take
}

// PolicyChoices returns the choice of each exchange, built-in or not, and each queue that some policy fits.
func (t Topology) PolicyChoices() (choices []PolicyChoice, err error) {
	policies, err := policySet{}.with(t.Version, t.Policies...)
	if err != nil || len(t.Policies) == 0 {
		return nil, err
	}
	add := func(kind QueueType, name string) {
		if c := policies.choose(kind, name, true); c.Policy != nil || c.Operator != nil || c.Skipped != nil {
			choices = append(choices, c)
		}
	}
	named := slices.DeleteFunc(slices.Clone(t.Exchanges), func(x Exchange) bool { return isBuiltin(x.Name) })
	for _, x := range append(named, BuiltinExchanges()[1:]...) {
		add(exchangeKind, x.Name)
	}
	for _, q := range t.Queues {
		add(q.Type(), q.Name)
	}
	return choices, nil
}

// Definition returns the effective policy definition: that of Policy, capped by that of Operator.
func (c PolicyChoice) Definition() (definition Table) {
	if c.Policy != nil {
		definition = c.Policy.Definition
	}
	if c.Operator == nil {
		return definition
	}
	merged := Table{}
	maps.Copy(merged, c.Operator.Definition)
	for key, value := range definition {
		own, _ := asInteger(value)
		limit, isLimit := asInteger(merged[key])
		switch {
		case merged[key] == nil:
			merged[key] = value
		case key == "target-group-size":
			merged[key] = max(own, limit)
		case isLimit && key != "queue-version":
			merged[key] = lower(Classic, value, limit)
		}
	}
	return merged
}

// A rule is a Policy, checked and ready to apply.
type rule struct {
	Policy
	version  Version
	kinds    []QueueType // of its apply-to: queue types and exchangeKind
	skipping []QueueType // those that skip it
	pattern  *namePattern
}

const exchangeKind QueueType = ""

var policyKinds = map[string][]QueueType{
	"":               {exchangeKind, Classic, Quorum, Stream},
	"all":            {exchangeKind, Classic, Quorum, Stream},
	"exchanges":      {exchangeKind},
	"queues":         {Classic, Quorum, Stream},
	"classic_queues": {Classic},
	"quorum_queues":  {Quorum},
	"streams":        {Stream},
}

func newRule(v Version, p Policy) (*rule, error) {
	r := &rule{Policy: p, version: v, kinds: policyKinds[p.ApplyTo]}
	if r.kinds == nil {
		return nil, invalid("%s %q: unknown apply-to %q", p.Kind(), p.Name, p.ApplyTo)
	}
	var err error
	if r.pattern, err = compilePattern(p.Pattern); err != nil {
		return nil, invalid("%s %q: cannot use the pattern %q: %q", p.Kind(), p.Name, p.Pattern, err)
	}
	for _, key := range slices.Sorted(maps.Keys(p.Definition)) {
		setting, _ := v.Setting(key)
		if err := setting.policy.apply(p.Kind(), p.Name, key, p.Definition[key]); err != nil {
			return nil, err
		}
	}
	for _, t := range policyKinds["queues"] {
		if _, skipped := v.Skips(t, p); skipped {
			r.skipping = append(r.skipping, t)
		}
	}
	return r, nil
}

// A policySet holds rules by falling priority, and then by name. The zero value is empty.
type policySet struct {
	rules        []*rule
	byLiteral    literalIndex
	backtracking []*rule
}

func newPolicySet(rules []*rule) policySet {
	slices.SortFunc(rules, func(a, b *rule) int { return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name)) })
	s := policySet{rules: rules}
	for i, r := range rules {
		s.byLiteral.add(r.pattern.literal, i)
		if r.pattern.linear == nil {
			s.backtracking = append(s.backtracking, r)
		}
	}
	return s
}

func (s policySet) with(v Version, policies ...Policy) (policySet, error) {
	byName := map[[2]string]*rule{}
	for _, r := range s.rules {
		byName[[2]string{r.Kind(), r.Name}] = r
	}
	for _, p := range policies {
		r, err := newRule(v, p)
		if err != nil {
			return policySet{}, err
		}
		byName[[2]string{p.Kind(), p.Name}] = r
	}
	return newPolicySet(slices.Collect(maps.Values(byName))), nil
}

// choose finds the policies that apply to an object and, if asked, those that they hide.
func (s policySet) choose(kind QueueType, name string, withHidden bool) PolicyChoice {
	c := PolicyChoice{Name: name, Type: kind}
	for _, i := range s.byLiteral.candidates(name) {
		r, chosen := s.rules[i], &c.Policy
		if r.Operator {
			chosen = &c.Operator
		}
		switch {
		case *chosen != nil && !withHidden, !slices.Contains(r.kinds, kind), !r.pattern.matches(name):
		case slices.Contains(r.skipping, kind):
			c.Skipped = append(c.Skipped, &r.Policy)
		case *chosen != nil:
			c.Hidden = append(c.Hidden, &r.Policy)
		default:
			*chosen = &r.Policy
		}
	}
	return c
}

// failure returns a *SlowPatternError if, since the last call, the choice of some
// object's policy has depended on a pattern that is given up.
func (s policySet) failure() error {
	var slow []string
	for _, r := range s.backtracking {
		if r.pattern.unanswered {
			r.pattern.unanswered = false
			slow = append(slow, r.Name)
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
	if alternate := s.choose(exchangeKind, x.Name, false).Definition()[argAlternate]; alternate != nil {
		x.Arguments = x.Arguments.With(argAlternate, alternate)
	}
	return x
}

func (s policySet) resolveQueue(q Queue) Queue {
	definition := s.choose(q.Type(), q.Name, false).Definition()
	if len(definition) == 0 {
		return q
	}
	arguments := Table{}
	maps.Copy(arguments, q.Arguments)
	for key, value := range definition {
		setting, _ := s.rules[0].version.Setting(key)
		own, given := arguments["x-"+key]
		switch {
		case !slices.Contains(setting.Argument, q.Type()) || setting.winner == nil:
		case setting.argument != nil && setting.argument(value) != "": // such as a TTL of over ten years, which is as good as none
		case given:
			arguments["x-"+key] = setting.winner(q.Type(), own, value)
		default:
			arguments["x-"+key] = value
		}
	}
	if arguments[argDeadLetterExchange] == nil && q.Arguments[argDeadLetterKey] == nil {
		delete(arguments, argDeadLetterKey)
	}
	q.Arguments = arguments
	return q
}
