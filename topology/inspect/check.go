package inspect

import (
	"fmt"
	"slices"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/topology/internal/paths"
	"github.com/mqbench/mqbench/topology/traffic"
)

// A Rule is a kind of Finding.
type Rule string

// The rules, in the order in which Check reports them. The last four need traffic.
const (
	DanglingBinding           Rule = "dangling-binding"
	InvalidDeclaration        Rule = "invalid-declaration"
	IgnoredSetting            Rule = "ignored-setting"
	PolicyTie                 Rule = "policy-tie"
	SkippedPolicy             Rule = "skipped-policy"
	HiddenPolicy              Rule = "hidden-policy"
	DeadEndExchange           Rule = "dead-end-exchange"
	MissingAlternateExchange  Rule = "missing-alternate-exchange"
	MissingDeadLetterExchange Rule = "missing-dead-letter-exchange"
	LostDeadLetters           Rule = "lost-dead-letters"
	LiteralWildcard           Rule = "literal-wildcard"
	ImpossibleHeaders         Rule = "impossible-headers"
	IgnoredCondition          Rule = "ignored-condition"
	DelayedAlternate          Rule = "delayed-alternate"
	RefusedMessage            Rule = "refused-message"
	UnroutableMessage         Rule = "unroutable-message"
	VanishingMessage          Rule = "vanishing-message"
	UnusedBinding             Rule = "unused-binding"
)

var rules = []Rule{
	DanglingBinding, InvalidDeclaration, IgnoredSetting, PolicyTie, SkippedPolicy, HiddenPolicy,
	DeadEndExchange, MissingAlternateExchange, MissingDeadLetterExchange, LostDeadLetters,
	LiteralWildcard, ImpossibleHeaders, IgnoredCondition, DelayedAlternate,
	RefusedMessage, UnroutableMessage, VanishingMessage, UnusedBinding,
}

// A Finding is something that would fail an import, or lose or misdeliver messages.
type Finding struct {
	Rule    Rule   `json:"rule"`
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
	Nearest string `json:"nearest,omitzero"` // the binding that came closest, and why it missed
	Warning bool   `json:"warning,omitzero"` // it is only suspicious
	Vhost   string `json:"vhost,omitzero"`   // set by the caller, where there are several
}

// CountFaults counts the findings that are more than warnings.
func CountFaults(findings []Finding) (count int) {
	for _, f := range findings {
		if !f.Warning {
			count++
		}
	}
	return count
}

type checker struct {
	*Inspector
	findings map[Rule][]Finding
	deadEnds map[string]bool
	broad    map[string]bool // dead-letter exchanges that have sent one message to many queues
	lossy    map[string]bool // queues whose dead letters have a finding
	followed int             // queues and exchanges met in the search for cycles
	// accounted holds the bindings that need no further finding: those reported, and those that are used.
	accounted map[bindingID]bool
	finder    *paths.Finder // built on first use
}

// Check returns the faults of the topology and, if there are lines, those that the traffic shows.
func (in *Inspector) Check(lines []traffic.Line) (findings []Finding) {
	c := checker{
		Inspector: in, findings: map[Rule][]Finding{},
		broad: map[string]bool{}, lossy: map[string]bool{}, accounted: map[bindingID]bool{},
	}
	c.danglingBindings()
	for _, fault := range in.model.Faults {
		finding := Finding{Rule: InvalidDeclaration, Problem: fault.Problem, Fix: fault.Fix, Warning: fault.Kind == definitions.Doubtful}
		if fault.Kind == definitions.Ignored {
			finding.Rule = IgnoredSetting
		}
		c.add(finding)
	}
	c.quorumSettings()
	c.policies()
	c.exchanges()
	c.bindings()
	c.deadLetters()
	if len(lines) > 0 {
		c.traffic(lines)
	}
	for _, rule := range rules {
		for _, warnings := range []bool{false, true} {
			for _, f := range c.findings[rule] {
				if f.Warning == warnings {
					findings = append(findings, f)
				}
			}
		}
	}
	return findings
}

func (c *checker) add(f Finding) { c.findings[f.Rule] = append(c.findings[f.Rule], f) }

func (c *checker) report(rule Rule, fix, format string, args ...any) {
	c.add(Finding{Rule: rule, Problem: fmt.Sprintf(format, args...), Fix: fix})
}

func (c *checker) warn(rule Rule, fix, format string, args ...any) {
	c.add(Finding{Rule: rule, Problem: fmt.Sprintf(format, args...), Fix: fix, Warning: true})
}

// reportBinding gives a binding its one finding.
func (c *checker) reportBinding(rule Rule, b core.Binding, problem, fix string) {
	if id := identify(b); !c.accounted[id] {
		c.accounted[id] = true
		c.add(Finding{Rule: rule, Problem: definitions.Describe(b) + problem, Fix: fix})
	}
}

func (c *checker) danglingBindings() {
	for _, b := range c.model.Dangling {
		kind, name, names := "exchange", b.Destination, &c.exchangeNames
		if _, declared := c.model.Exchange(b.Source); !declared {
			name = b.Source
		} else if !b.ToExchange {
			kind, names = "queue", &c.queueNames
		}
		_, isQueue := c.model.Queue(name)
		_, isExchange := c.model.Exchange(name)
		fix := fmt.Sprintf("declare %s %q, or remove the binding", kind, name)
		switch {
		case name == b.Source && name != b.Destination || !isQueue && !isExchange:
			fix += names.suggest(name)
		case isQueue:
			fix = fmt.Sprintf(`%q is a queue: set "destination_type" to "queue", or declare the exchange`, name)
		default:
			fix = fmt.Sprintf(`%q is an exchange: set "destination_type" to "exchange", or declare the queue`, name)
		}
		c.reportBinding(DanglingBinding, b, fmt.Sprintf(": %s %q is not declared", kind, name), fix)
	}
}

// exchanges reports missing alternates, and the exchanges from which no queue can be reached.
func (c *checker) exchanges() {
	t := c.model.Topology
	feeders, hasWayOut := map[string][]string{}, map[string]bool{}
	live, pending := map[string]bool{}, []string(nil)
	markLive := func(name string) {
		if !live[name] {
			live[name], pending = true, append(pending, name)
		}
	}
	for _, b := range t.Bindings {
		if b.ToExchange {
			feeders[b.Destination], hasWayOut[b.Source] = append(feeders[b.Destination], b.Source), true
		} else {
			markLive(b.Source)
		}
	}
	for _, x := range t.Exchanges {
		if _, unmodelled := c.model.UnmodelledType(x.Name); unmodelled {
			markLive(x.Name)
		}
		alternate, _ := x.Alternate()
		if _, declared := c.model.Exchange(alternate); !declared {
			c.report(MissingAlternateExchange, c.declareExchange(alternate),
				"exchange %q sends unroutable messages to %q, which is not declared", x.Name, alternate)
		} else if alternate != "" {
			if x.Type == core.Delayed {
				c.warn(DelayedAlternate, "route to a second exchange after the delay, and give the alternate to that one",
					"exchange %q also sends every message that it holds to its alternate %q, at once", x.Name, alternate)
			}
			feeders[alternate], hasWayOut[x.Name] = append(feeders[alternate], x.Name), true
		}
	}
	for len(pending) > 0 {
		name := pending[0]
		pending = pending[1:]
		for _, feeder := range feeders[name] {
			markLive(feeder)
		}
	}
	c.deadEnds = map[string]bool{}
	for _, x := range slices.Concat(t.Exchanges, core.BuiltinExchanges()) {
		if live[x.Name] || c.deadEnds[x.Name] || definitions.IsReserved(x.Name) && len(feeders[x.Name]) == 0 {
			continue
		}
		c.deadEnds[x.Name] = true
		cause := "has no binding to a declared queue or exchange"
		if hasWayOut[x.Name] {
			cause = "leads only to exchanges that reach no queue"
		}
		c.report(DeadEndExchange, "bind a durable queue to it, give it an alternate exchange, or remove it",
			"exchange %q %s, so it drops every message", x.Name, cause)
	}
}

func (c *checker) declareExchange(name string) string {
	return fmt.Sprintf("declare exchange %q and bind a queue to it%s", name, c.exchangeNames.suggest(name))
}
