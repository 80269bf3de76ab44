package core_test

import (
	"testing"

	"github.com/mqbench/mqbench/core"
)

// The recorded cases test the hash itself.
func TestRingFollowsItsBindings(t *testing.T) {
	f := newFixture(t, core.Options{})
	f.exchange("ring", core.ConsistentHash, nil)
	// Of four slots, RabbitMQ gives "a" the second.
	takes := func(want string) {
		t.Helper()
		routed, err := f.Route(&core.Message{Exchange: "ring", RoutingKey: "a", Headers: core.Table{"CC": []any{"order-1"}}}, nil)
		f.ok(err)
		f.equal(routed, want)
	}
	takes("[]")
	for _, name := range []string{"p", "q", "r", "s"} {
		f.queue(name, nil)
		f.bind("ring", name, "+1")
	}
	takes("[q]")
	f.bind("ring", "p", "1000")
	takes("[q]")
	f.ok(f.Unbind(core.Binding{Source: "ring", Destination: "p", RoutingKey: "1000"}))
	f.bind("ring", "p", "1")
	takes("[r]")
	for _, weight := range []string{"", "0", "1.5", "#"} {
		f.refused(core.PreconditionFailed, f.Bind(core.Binding{Source: "ring", Destination: "p", RoutingKey: weight}))
	}
	for _, arguments := range []core.Table{{"hash-property": "type"}, {"hash-property": "timestamp", "hash-header": "h"}} {
		f.refused(core.PreconditionFailed, f.DeclareExchange(core.Exchange{Name: "bad", Type: core.ConsistentHash, Arguments: arguments}))
	}
}
