package core_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mqbench/mqbench/core"
)

func TestPolicyAgainstArgument(t *testing.T) {
	type table = core.Table
	for name, c := range map[string]struct{ arguments, policy, want table }{
		"the lower limit wins": {
			table{"x-message-ttl": 5, "x-max-length": 9},
			table{"message-ttl": 7, "max-length": 3, "max-length-bytes": 8},
			table{"x-message-ttl": 5, "x-max-length": 3, "x-max-length-bytes": 8},
		},
		"the argument wins key by key": {
			table{"x-dead-letter-exchange": "own", "x-overflow": "drop-head"},
			table{"dead-letter-exchange": "other", "dead-letter-routing-key": "k", "overflow": "reject-publish"},
			table{"x-dead-letter-exchange": "own", "x-dead-letter-routing-key": "k", "x-overflow": "drop-head"},
		},
		"the policy's overflow wins on a quorum queue": {
			table{"x-queue-type": "quorum", "x-overflow": "drop-head"},
			table{"overflow": "reject-publish"},
			table{"x-queue-type": "quorum", "x-overflow": "reject-publish"},
		},
		"a key without an exchange does nothing": {nil, table{"dead-letter-routing-key": "k", "ha-mode": "all"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, core.Options{})
			resolved, err := core.Topology{
				Queues:   []core.Queue{{Name: "q", Arguments: c.arguments}},
				Policies: []core.Policy{{Name: "p", Definition: c.policy}},
			}.Resolved()
			f.ok(err)
			f.equal(resolved.Queues[0].Arguments, c.want)
			f.ok(f.Declare(resolved))
		})
	}
}

func TestWhichPolicyApplies(t *testing.T) {
	for name, c := range map[string]struct {
		rival core.Policy // has no length limit
		hides bool
	}{
		"higher":              {core.Policy{Priority: 1}, true},
		"lower":               {core.Policy{Priority: -1}, false},
		"unanchored":          {core.Policy{Priority: 1, Pattern: "der"}, true},
		"other name":          {core.Policy{Priority: 1, Pattern: "^der"}, false},
		"lookahead":           {core.Policy{Priority: 1, Pattern: `^(?!amq\.).*`}, true},
		"lookbehind":          {core.Policy{Priority: 1, Pattern: `(?<!ers)$`}, false},
		"for exchanges":       {core.Policy{Priority: 1, ApplyTo: "exchanges"}, false},
		"for classic queues":  {core.Policy{Priority: 1, ApplyTo: "classic_queues"}, true},
		"for quorum queues":   {core.Policy{Priority: 1, ApplyTo: "quorum_queues"}, false},
		"for all of any kind": {core.Policy{Priority: 1, ApplyTo: "all"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, core.Options{})
			f.ok(f.Declare(core.Topology{
				Queues:   []core.Queue{{Name: "orders"}},
				Policies: []core.Policy{{Name: "limit", Definition: core.Table{"max-length": 0}}, c.rival},
			}))
			f.fill("orders", 1, 1)
			f.equal(f.status("orders").Ready == 1, c.hides)
		})
	}
}

func TestBadPolicies(t *testing.T) {
	f := newFixture(t, core.Options{})
	for _, p := range []core.Policy{
		{Pattern: "("},
		{ApplyTo: "bindings"},
		{Definition: core.Table{"message-ttl": "5"}},
		{Definition: core.Table{"overflow": "drop-tail"}},
		{Definition: core.Table{"alternate-exchange": 1}},
	} {
		f.refused(406, p.Validate())
		f.refused(406, f.SetPolicy(p))
		f.refused(406, second(core.Topology{Policies: []core.Policy{p}}.Resolved()))
	}
}

func TestExponentialPatternIsGivenUp(t *testing.T) {
	t.Parallel()
	name := strings.Repeat("a", 200)
	_, err := core.Topology{
		Queues:   []core.Queue{{Name: name + "!"}, {Name: name + "?"}},
		Policies: []core.Policy{{Pattern: `^(?!b)(a|aa)+\1$`}},
	}.Resolved()
	fixture{t: t}.refused(406, err)
}

func TestPolicyChangesALiveQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, core.Options{})
		f.queue("dead", nil)
		f.queue("q", deadLetterTo("dead", nil))
		dead := f.consume("dead", 0)
		set := func(definition core.Table) {
			f.ok(f.SetPolicy(core.Policy{Name: "p", Pattern: "^q$", Definition: definition}))
		}
		f.fill("q", 1, 5)
		set(core.Table{"max-length": 4})
		f.gets(dead, "1")
		set(core.Table{"max-length-bytes": 2})
		f.gets(dead, "2 3")

		set(core.Table{"message-ttl": 100})
		f.fill("q", 6, 6)
		set(core.Table{"message-ttl": 5000})
		f.fill("q", 7, 7)
		f.ok(f.DeletePolicy("p"))
		f.fill("q", 8, 8)
		time.Sleep(time.Second)
		f.gets(f.consume("q", 2), "4 5")
		f.gets(dead, "6")
		time.Sleep(time.Hour)
		f.gets(dead, "7")
		f.counts("q", 1, 2)
	})
}

func TestASlowPatternFailsOnlyWhatDependsOnIt(t *testing.T) {
	t.Parallel()
	b := core.New(core.Options{})
	defer b.Close()
	if err := b.Declare(core.Topology{Policies: []core.Policy{
		{Name: "slow", Pattern: "^(?!b)(a|aa)+$", ApplyTo: "queues"},
		{Name: "first", Pattern: "^settled$", Priority: 1},
	}}); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{strings.Repeat("a", 100) + "!", "later"} {
		_, err := b.DeclareQueue(core.Queue{Name: name})
		if refusal, ok := errors.AsType[*core.Error](err); !ok || refusal.Code != core.PreconditionFailed ||
			!strings.Contains(err.Error(), `"slow"`) {
			t.Errorf("queue %s: got %v", name, err)
		}
	}
	_, err := b.DeclareQueue(core.Queue{Name: "settled"})
	if err := errors.Join(err, b.DeclareExchange(core.Exchange{Name: "x", Type: core.Direct})); err != nil {
		t.Error(err)
	}
}
