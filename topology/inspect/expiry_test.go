package inspect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/topology/inspect"
	"github.com/mqbench/mqbench/topology/traffic"
)

func TestRouteFollowsExpiries(t *testing.T) {
	for _, c := range []struct{ lines, expiration, want string }{
		{"queue a" + ttl, "", ""},
		{"queue a" + dlx + dlk + "b; queue b", "", ""},
		{"queue a" + ttl + dlx + dlk + "b; queue b", "", "a 10ms [b] "},
		{"queue a" + ttl + dlx + dlk + "b; queue b", "3", "a 3ms [b] "},
		{"queue a" + ttl + dlx + dlk + "b; queue b", "30", "a 10ms [b] "},
		// A dead letter has no expiration of its own.
		{"queue a" + dlx + dlk + "b; queue b" + dlx + dlk + "a", "30", "a 30ms [b] "},
		{"queue a" + ttl + dlx + dlk + "b", "", "a 10ms [] it reaches no queue"},
		{"queue a" + ttl + dlx + "gone", "", "a 10ms [] that exchange is not declared"},
		{"queue a" + ttl + dlx + "y; x-random y", "", `a 10ms [] exchange "y" has type "x-random", which is not modelled`},
		{"queue a" + ttl + dlx + dlk + "b; queue b" + ttl + dlx + dlk + "a", "",
			`a 10ms [b] ; b 10ms [] it has already expired in queue "a", so the broker drops it`},
	} {
		answer := inspector(t, sketch(c.lines)).Route(traffic.Line{Message: core.Message{RoutingKey: "a", Expiration: c.expiration}})
		var got []string
		for _, e := range answer.Expiries {
			got = append(got, fmt.Sprint(e.Queue, " ", e.TTL, e.Letter.Queues, " ", e.Letter.Reason))
		}
		if strings.Join(got, "; ") != c.want || answer.Failed() || answer.MoreExpiries || fmt.Sprint(answer.Queues) != "[a]" {
			t.Errorf("%s: got %q, from %v", c.lines, got, answer.Queues)
		}
	}
}

// These queues all expire into one another.
func TestExpiriesAreBounded(t *testing.T) {
	lines := "fanout x"
	for i := range 50 {
		lines += fmt.Sprintf("; queue q%d%s%sx; x -> q%d", i, ttl, dlx, i)
	}
	answer := inspector(t, sketch(lines)).Route(traffic.Line{Message: core.Message{Exchange: "x"}})
	if len(answer.Expiries) != inspect.MaxExpiries || !answer.MoreExpiries {
		t.Errorf("got %d expiries, and more: %t", len(answer.Expiries), answer.MoreExpiries)
	}
}
