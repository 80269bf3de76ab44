package core_test

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"
	"time"
	"weak"

	"github.com/mqbench/mqbench/core"
)

func TestPublishRefusals(t *testing.T) {
	f := newFixture(t, core.Options{})
	f.queue("q", nil)
	f.queue("expires", core.Table{"x-message-ttl": 0})
	f.queue("overflows", core.Table{"x-max-length": 0})
	f.exchange("saved", core.Direct, core.Table{"alternate-exchange": "amq.fanout"})
	f.exchange("lost", core.Direct, core.Table{"alternate-exchange": "amq.topic"})
	f.bind("amq.fanout", "q", "")
	type m = core.Message
	for name, c := range map[string]struct {
		message *m
		code    int
	}{
		"nil":                 {nil, 406},
		"missing exchange":    {&m{Exchange: "none"}, 404},
		"internal exchange":   {&m{Exchange: "amq.rabbitmq.trace"}, 403},
		"expiration abc":      {&m{RoutingKey: "q", Expiration: "abc"}, 406},
		"expiration -1":       {&m{RoutingKey: "q", Expiration: "-1"}, 406},
		"expiration 1.5":      {&m{RoutingKey: "q", Expiration: "1.5"}, 406},
		"longest expiration":  {&m{RoutingKey: "q", Expiration: "315360000000"}, 0},
		"too long expiration": {&m{RoutingKey: "q", Expiration: "315360000001"}, 406},
		"expiration overflow": {&m{RoutingKey: "q", Expiration: "18446744073709551617"}, 406},
		"largest body":        {&m{RoutingKey: "q", Body: make([]byte, core.MaxBodyBytes)}, 0},
		"too large a body":    {&m{RoutingKey: "q", Body: make([]byte, core.MaxBodyBytes+1)}, 406},
		"long key":            {&m{RoutingKey: tooLong}, 406},
		"CC not an array":     {&m{RoutingKey: "q", Headers: core.Table{"CC": "a"}}, 406},
		"BCC not an array":    {&m{RoutingKey: "q", Headers: core.Table{"BCC": nil}}, 406},
		"unroutable":          {&m{RoutingKey: "none"}, 312},
		"alternate routes":    {&m{Exchange: "saved"}, 0},
		"alternate does not":  {&m{Exchange: "lost"}, 312},
		"routed, expires":     {&m{RoutingKey: "expires"}, 0},
		"routed, overflows":   {&m{RoutingKey: "overflows"}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			f := fixture{f.Broker, t}
			f.refused(c.code, f.Publish(c.message, true))
			if c.code == core.NoRoute {
				c.code = 0
			}
			f.refused(c.code, f.Publish(c.message, false))
			f.refused(c.code, second(f.Route(c.message, nil)))
			f.refused(c.code, second(f.Trace(c.message)))
		})
	}
}

func TestBatchStopsAtTheFirstRefusal(t *testing.T) {
	for _, size := range []int{0, 1, 63, 64, 65, 128, 200} {
		f := newFixture(t, core.Options{})
		f.queue("q", nil)
		f.queue("full", core.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
		keys := map[core.Outcome]string{core.Routed: "q", core.Unroutable: "none", core.Nacked: "full"}
		var batch []core.Publishing
		var want []core.Outcome
		for i := range size {
			want = append(want, core.Outcome(i%3))
			batch = append(batch, core.Publishing{Message: &core.Message{RoutingKey: keys[want[i]]}})
		}
		batch = append(batch, core.Publishing{Message: &core.Message{Exchange: "none"}},
			core.Publishing{Message: &core.Message{RoutingKey: "q"}})
		p := f.NewPublisher()
		n, err := p.PublishBatch(batch)
		f.refused(404, err)
		f.equal(n, size)
		f.equal(p.Outcomes(), want)
		f.counts("q", (size+2)/3, 0)
	}
}

func TestBCCIsHiddenWithoutChangingTheCallersMessage(t *testing.T) {
	f := newFixture(t, core.Options{})
	f.queue("q", nil)
	m := &core.Message{Headers: core.Table{"BCC": []any{"q"}, "CC": []any{"other"}}}
	batch := []core.Publishing{{Message: m, ID: core.ID{Hi: 1, Lo: 2}}}
	f.ok(second(f.NewPublisher().PublishBatch(batch)))
	d := dispatched(f.consume("q", 0))[0]
	f.equal([]any{d.Message.Headers, d.ID, len(m.Headers), batch[0].Message == m}, "[map[CC:[other]] {1 2} 2 true]")
	f.refused(core.NoRoute, f.Publish(d.Message, true))
}

func TestEqualValues(t *testing.T) {
	classes := [][]any{
		{1, int8(1), uint16(1), int64(1), uint64(1)},
		{1.0, float32(1)},
		{"1", []byte("1")},
		{0.0, math.Copysign(0, -1)},
		{true}, {false}, {nil}, {""}, {0}, {-1}, {uint64(math.MaxUint64)},
		{time.Unix(1, 0), time.Unix(1, 0).UTC()},
		{[]any{1, "a"}, []any{int8(1), []byte("a")}},
		{[]any{"a", 1}}, {[]any{"a", "b"}}, {[]any{"ab"}}, {[]any{}}, {[]any{[]any{}}},
		{core.Table{"a": 1, "b": 2}, map[string]any{"b": 2, "a": int32(1)}},
		{core.Table{}},
	}
	for i, class := range classes {
		for j, other := range classes {
			for _, a := range class {
				for _, b := range other {
					if core.EqualValues(a, b) != (i == j) {
						t.Errorf("EqualValues(%#v, %#v) is %t", a, b, i != j)
					}
				}
			}
		}
	}
}

func TestTraceNamesEachHop(t *testing.T) {
	f := newFixture(t, core.Options{})
	f.queue("q", nil)
	f.exchange("in", core.Topic, nil)
	f.exchange("next", core.Direct, core.Table{"alternate-exchange": "last"})
	f.exchange("last", core.Fanout, core.Table{"alternate-exchange": "missing"})
	for _, key := range []string{"a.*", "b.*", "#"} {
		f.bind("in", "q", key)
	}
	f.ok(f.Bind(core.Binding{Source: "in", Destination: "next", ToExchange: true, RoutingKey: "*.b"}))
	f.ok(f.Bind(core.Binding{Source: "in", Destination: "in", ToExchange: true, RoutingKey: "a.b"}))
	hops := func() (lines []string) {
		trace, err := f.Trace(&core.Message{Exchange: "in", RoutingKey: "a.b"})
		f.ok(err)
		for _, h := range trace.Hops {
			var keys []string
			for _, b := range h.Matched {
				keys = append(keys, b.RoutingKey)
			}
			lines = append(lines, fmt.Sprintf("%s %d %t %v %q;", h.Exchange.Name, h.From, h.Alternate, keys, h.MissingAlternate))
		}
		return lines
	}
	f.equal(hops(), `[in -1 false [a.* # *.b a.b] ""; next 0 false [] ""; last 1 true [] "missing";]`)
	f.ok(f.DeleteExchange("next", core.DeleteOptions{}))
	f.equal(hops(), `[in -1 false [a.* # a.b] "";]`)
}

func TestSteadyTrafficDoesNotAllocate(t *testing.T) {
	for name, l := range map[string]load{
		"default": byName(3), "direct": bound(core.Direct, 9, 3), "fanout": bound(core.Fanout, 3, 3),
		"topic": bound(core.Topic, 9, 3), "headers": bound(core.Headers, 9, 3), "chain": chain(3, true),
	} {
		f := newFixture(t, core.Options{})
		f.ok(f.Declare(l.topology))
		var batch []core.Publishing
		for _, m := range slices.Repeat(l.messages, 20) {
			batch = append(batch, core.Publishing{Message: m})
		}
		var consumers []*core.Consumer
		for _, q := range l.topology.Queues {
			consumers = append(consumers, f.consume(q.Name, 10), f.consume(q.Name, 10))
		}
		p, buf, received := f.NewPublisher(), make([]core.Delivery, 16), 0
		allocations := testing.AllocsPerRun(50, func() {
			f.ok(second(p.PublishBatch(batch)))
			for _, c := range consumers {
				for n, err := c.Receive(noWait, buf); err == nil; n, err = c.Receive(noWait, buf) {
					received += n
					f.ok(c.Ack(buf[n-1].Tag, true))
				}
			}
		})
		if allocations != 0 || received < 50*len(batch) {
			t.Errorf("%s: %v allocations for each batch, and %d deliveries", name, allocations, received)
		}
	}
}

func TestSettledMessagesAreLetGo(t *testing.T) {
	f := newFixture(t, core.Options{})
	f.queue("dead", nil)
	f.queue("q", deadLetterTo("dead", nil))
	p, c, dead := f.NewPublisher(), f.consume("q", 3), f.consume("dead", 0)
	var bodies []weak.Pointer[[64]byte]
	for range 6 {
		body := new([64]byte)
		bodies = append(bodies, weak.Make(body))
		m := &core.Message{Body: body[:], Headers: core.Table{"BCC": []any{"q"}}}
		f.ok(second(p.PublishBatch([]core.Publishing{{Message: m}})))
	}
	dispatched(c)
	f.ok(c.Nack(3, false, true))
	f.ok(c.Nack(2, false, false))
	for _, c := range []*core.Consumer{c, c, c, dead} {
		dispatched(c)
		f.ok(c.Ack(0, true))
	}
	f.counts("q", 0, 0)
	runtime.GC()
	for i, body := range bodies {
		if body.Value() != nil {
			t.Errorf("message %d is still held", i+1)
		}
	}
	runtime.KeepAlive(p)
}
