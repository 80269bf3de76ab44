package core_test

import (
	"testing"

	"github.com/mqbench/mqbench/core"
)

func TestResolvedFoldsEveryKey(t *testing.T) {
	type table = core.Table
	for _, c := range []struct {
		kind                  core.QueueType
		own, policy, operator table
		want                  string
	}{
		{core.Quorum, table{"x-delivery-limit": 5}, table{"delivery-limit": 3}, nil, "map[x-delivery-limit:3]"},
		{core.Quorum, table{"x-delivery-limit": 5}, table{"delivery-limit": -1}, nil, "map[x-delivery-limit:5]"},
		{core.Quorum, table{"x-delivery-limit": -1}, table{"delivery-limit": 30}, nil, "map[x-delivery-limit:30]"},
		{core.Quorum, table{"x-dead-letter-strategy": "at-most-once"},
			table{"dead-letter-strategy": "at-least-once", "consumer-timeout": 9}, nil,
			"map[x-consumer-timeout:9 x-dead-letter-strategy:at-most-once]"},
		{core.Quorum, nil, table{"queue-version": 2, "target-group-size": 3, "max-length": 1}, nil, "map[x-max-length:1]"},
		{core.Stream, table{"x-max-length-bytes": 1}, table{"max-length-bytes": 2, "max-age": "1D"}, nil,
			"map[x-max-age:1D x-max-length-bytes:2]"},
		{core.Classic, nil, table{"max-length": 1, "delivery-limit": 1}, table{"message-ttl": 7}, "map[x-message-ttl:7]"},
		{core.Classic, table{"x-max-length": 9}, table{"max-length": 5, "expires": 1}, table{"max-length": 3, "expires": 2},
			"map[x-expires:1 x-max-length:3]"},
	} {
		q := core.Queue{Name: "q", Arguments: table{"x-queue-type": string(c.kind)}}
		for name, value := range c.own {
			q.Arguments[name] = value
		}
		resolved, err := core.Topology{Queues: []core.Queue{q}, Policies: []core.Policy{
			{Name: "p", Pattern: "^q", Definition: c.policy}, {Name: "p", Operator: true, Definition: c.operator},
		}}.Resolved()
		f := fixture{t: t}
		f.ok(err)
		f.ok(resolved.Queues[0].Validate())
		delete(resolved.Queues[0].Arguments, "x-queue-type")
		f.equal(resolved.Queues[0].Arguments, c.want)
	}
}

func TestPatternsWithAndWithoutALiteral(t *testing.T) {
	for pattern, matches := range map[string]bool{
		"^ab": true, "^abcd": false, "^x|bc": true, "^ax?b": true, "(?i)^AB": true, "^abc$": true, "^b": false, "^(a|x)b": true,
		"^ab*c": true,
		"bc":    true, "x*.c": true, "(xyz)?c": true, "cb": false,
	} {
		choices, err := core.Topology{
			Queues: []core.Queue{{Name: "abc"}}, Policies: []core.Policy{{Name: "p", Pattern: pattern, ApplyTo: "queues"}},
		}.PolicyChoices()
		if err != nil || (len(choices) == 1) != matches {
			t.Errorf("%s: got %v, %v", pattern, choices, err)
		}
	}
}
