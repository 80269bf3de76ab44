package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/brokertest"
	"github.com/mqbench/mqbench/workloads/target"
)

func TestDeliverAcknowledgeAndCleanUp(t *testing.T) {
	for _, queueType := range []string{classic, quorum} {
		t.Run(queueType, func(t *testing.T) {
			t.Parallel()
			typed := core.Table{"x-queue-type": queueType}
			r := open(t, Options{URLs: []string{brokertest.URL(t)}, Confirm: 2}, queues(typed, typed))
			s := r.subscribe(3)
			r.publish(r.publisher(), 2, 1, 0, 0, 0, 0, 0)
			r.expectFates("confirmed, returned", "confirmed", "confirmed")
			first := r.receive(s, 3)
			if status := r.settle(); !slices.Equal(status.Ready, []int{2, 1}) || status.Unacked != 3 {
				t.Errorf("with a full consumer: %+v", status)
			}
			r.check(s.Ack([]uint64{first[1].Tag}, true))
			for i, d := range append(first, r.receive(s, 2)...) {
				if d.Stamp.Sequence() != uint64(i+2) || d.Via != target.Direct || d.Redelivered {
					t.Errorf("delivery %d is %+v", i, d)
				}
			}
			r.check(s.Ack([]uint64{first[2].Tag}, false))
			if status := r.settle(); !slices.Equal(status.Ready, []int{0, 1}) || status.Unacked != 2 {
				t.Errorf("after three acknowledgements: %+v", status)
			}

			if report := r.close(); !strings.HasPrefix(report.Broker, "RabbitMQ ") || report.Outages != nil || report.Warnings != nil {
				t.Errorf("report: %+v", report)
			}
			for _, q := range r.layout.queues {
				if _, err := q.inspect(brokertest.Channel(t, brokertest.URL(t))); !missing(err) {
					t.Errorf("queue %s after Close: %v", q.name, err)
				}
			}
			for _, x := range r.layout.exchanges {
				ch := brokertest.Channel(t, brokertest.URL(t))
				if err := ch.ExchangeDeclarePassive(x.name, "direct", true, true, false, false, nil); !missing(err) {
					t.Errorf("exchange %s after Close: %v", x.name, err)
				}
			}
		})
	}
}

func TestEveryDropIsReportedWithItsPath(t *testing.T) {
	t.Parallel()
	onwardTo := func(queue string) core.Table {
		return core.Table{"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
	}
	setup := queues(
		nil, onwardTo("q0"), onwardTo("q1"), // two hops to a consumer
		core.Table{"x-max-length": 0}, onwardTo("q3"), onwardTo("none"),
		core.Table{"x-max-length": 1, "x-overflow": "reject-publish"},
	)
	setup.Discards = []int{3, 5, 6}
	r := open(t, Options{URLs: []string{brokertest.URL(t)}, Confirm: 10}, setup)
	s := r.subscribe(1)
	r.publish(r.publisher(), 2, 3, 4, 5, 6, 6)
	if path := r.path(r.receive(s, 1)[0].Via); path != "[2 1]" {
		t.Errorf("the dead letter came through %s, want [2 1]", path)
	}
	r.expectFates("confirmed", "confirmed, dropped in 3 after []", "confirmed, dropped in 3 after [4]", "confirmed, dropped in 5 after []",
		"confirmed", "dropped in 6 after [], nacked")
	if report := r.close(); report.Warnings != nil {
		t.Errorf("warnings: %q", report.Warnings)
	}
}

func TestReconnect(t *testing.T) {
	t.Parallel()
	r, proxy := proxied(t, Options{Confirm: 10}, "", queues(nil))
	s, p := r.subscribe(10), r.publisher()
	r.publish(p, 0)
	before := r.receive(s, 1)[0]
	r.expectFates("confirmed")
	proxy.Freeze()
	r.publish(p, 0)
	proxy.Drop()
	proxy.Thaw()
	r.expectFates("confirmed", "unconfirmed")

	again := r.receive(s, 1)[0]
	if again.Stamp != before.Stamp || !again.Redelivered || again.Tag <= before.Tag {
		t.Errorf("%+v came again as %+v", before, again)
	}
	r.check(s.Ack([]uint64{before.Tag}, false))
	if status := r.settle(); status.Unacked != 1 {
		t.Errorf("a tag from before the outage was not ignored: %+v", status)
	}
	r.publish(p, 0)
	if d := r.receive(s, 1)[0]; d.Stamp.Sequence() != 2 {
		t.Errorf("got %+v, want message 2", d)
	}
	r.expectFates("confirmed", "unconfirmed", "confirmed")
	if outages := r.close().Outages; len(outages) != 1 || outages[0].End.IsZero() || !strings.Contains(outages[0].Cause, "lost") {
		t.Errorf("outages: %+v", outages)
	}
}

func TestConnectionsSpreadOverURLsAndFailOver(t *testing.T) {
	for connections, want := range map[int]int{0: 8, 1: 2} {
		t.Run(fmt.Sprint("connections=", connections), func(t *testing.T) {
			t.Parallel()
			first, second := brokertest.NewProxy(t, brokertest.URL(t), nil), brokertest.NewProxy(t, brokertest.URL(t), nil)
			r := open(t, Options{URLs: []string{first.URL, second.URL}, Connections: connections}, queues(nil))
			var p target.Publisher
			var subscriptions []*subscription
			for range 4 {
				p, subscriptions = r.publisher(), append(subscriptions, r.subscribe(1))
			}
			// Each URL has had one more for the set-up, and the first has control's.
			if a, b := first.Connections()-2, second.Connections()-1; a != want/2 || b != want/2 {
				t.Errorf("got %d and %d connections, want %d on each", a, b, want/2)
			}
			first.Close()
			r.waitFor("the outage", func() bool { return len(r.faults.report().Outages) > 0 })
			r.settle()
			r.publish(p, 0, 0, 0, 0)
			for _, s := range subscriptions {
				r.receive(s, 1)
			}
			r.close()
		})
	}
}

func TestDeletedQueueIsDeclaredAgain(t *testing.T) {
	t.Parallel()
	r := open(t, Options{URLs: []string{brokertest.URL(t)}}, queues(nil, nil))
	s, p := r.subscribe(1), r.publisher()
	for _, q := range r.layout.queues[:2] {
		_, err := brokertest.Channel(t, brokertest.URL(t)).QueueDelete(q.name, false, false, false)
		r.check(err)
		r.settle()
	}
	r.publish(p, 0, 1)
	r.receive(s, 1)
	r.waitFor("the queue without a consumer", func() bool { return r.settle().Ready[1] == 1 })
	if report := r.close(); len(report.Warnings) != 1 || !strings.Contains(report.Warnings[0], "declared again") {
		t.Errorf("report: %+v", report)
	}
}

func TestMessagesInAStalledConnectionAreInTransit(t *testing.T) {
	for _, stalled := range []string{"producer", "consumer"} {
		t.Run(stalled, func(t *testing.T) {
			t.Parallel()
			r, proxy := proxied(t, Options{}, "", queues(nil))
			p := r.publisher()
			if stalled == "producer" {
				proxy.FreezeNewest()
			}
			s := r.subscribe(1)
			if stalled == "consumer" {
				proxy.FreezeNewest()
			}
			r.publish(p, 0)
			for range 8 {
				if status, err := r.Status(r.ctx); err != nil || !status.InTransit {
					t.Fatalf("got %+v, %v", status, err)
				}
				time.Sleep(quietBeforePing / 2)
			}
			proxy.Thaw()
			r.receive(s, 1)
			r.settle()
		})
	}
}

func TestNothingOutlivesItsContextOnAFrozenBroker(t *testing.T) {
	t.Parallel()
	setup := queues(nil)
	setup.Size = 1 << 20
	r, proxy := proxied(t, Options{Confirm: 1000}, "", setup)
	s, p := r.subscribe(1), r.publisher()
	proxy.Freeze()

	sent, publishErr := p.Publish(shortly(t), r.batch(make([]uint32, 1000)...))
	s.Close()
	_, statusErr := r.Status(shortly(t))
	_, subscribeErr := r.Subscribe(shortly(t), 0, target.SubscribeOptions{})
	bindErr := r.Bind(shortly(t), core.Binding{Source: "amq.direct", Destination: "q0"})
	_, openErr := r.options.Open(shortly(t), setup)
	for i, err := range []error{publishErr, statusErr, subscribeErr, bindErr, openErr} {
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("call %d: got %v, want the context's error", i, err)
		}
	}
	if _, err := r.Close(shortly(t)); err == nil || !strings.Contains(err.Error(), "the broker is gone") {
		t.Errorf("Close: %v", err)
	}
	if sent == 0 || sent > 100 || len(r.fates) != sent || r.of(0) != "unconfirmed" {
		t.Errorf("%d messages were handed over, with the fates %v", sent, r.fates)
	}
}

func TestSilentBrokerIsAnOutageFromItsLastWord(t *testing.T) {
	t.Parallel()
	r, proxy := proxied(t, Options{}, "?heartbeat=1", queues(nil))
	r.settle()
	proxy.Freeze()
	frozen := time.Now()
	r.waitFor("the outage", r.faults.ongoing)
	report, err := r.Close(shortly(t))
	if err == nil || len(report.Outages) != 1 {
		t.Fatalf("got %+v, %v", report, err)
	}
	if o := report.Outages[0]; !strings.Contains(o.Cause, "no word") || o.Start.After(frozen.Add(time.Second)) || !o.End.IsZero() {
		t.Errorf("frozen at %v: %+v", frozen, o)
	}
}

func TestRefusedMessageEndsPublishing(t *testing.T) {
	t.Parallel()
	setup := queues(nil)
	setup.Messages[0].Expiration = "soon"
	r := open(t, Options{URLs: []string{brokertest.URL(t)}}, setup)
	p := r.publisher()
	var err error
	r.waitFor("the refusal", func() bool {
		_, err = p.Publish(r.ctx, r.batch(0))
		return err != nil
	})
	if !strings.Contains(err.Error(), "invalid expiration") {
		t.Errorf("got %v", err)
	}
}

func TestLeaseRenewalKeepsMessagesInPlace(t *testing.T) {
	t.Parallel()
	r := open(t, Options{URLs: []string{brokertest.URL(t)}, Confirm: 2}, queues(core.Table{"x-queue-type": quorum, "x-delivery-limit": 5}))
	r.publish(r.publisher(), 0, 0)
	r.settle()
	r.check(r.control.live().call(r.layout.queues[0].renew))
	r.waitFor("the requeue", func() bool { return r.settle().Ready[0] == 2 })
	if d := r.receive(r.subscribe(2), 2); d[0].Stamp.Sequence() != 0 || d[1].Stamp.Sequence() != 1 {
		t.Errorf("got %+v", d)
	}
}

func TestOpenFailsInOneClearLine(t *testing.T) {
	changed := func(change func(*url.URL)) []string {
		u, err := url.Parse(brokertest.URL(t))
		if err != nil {
			t.Fatal(err)
		}
		change(u)
		return []string{u.String()}
	}
	gone := brokertest.NewProxy(t, brokertest.URL(t), nil)
	gone.Close()
	for want, c := range map[string]struct {
		urls      []string
		arguments core.Table
	}{
		"refused":            {urls: []string{gone.URL}},
		`login as "nobody"`:  {urls: changed(func(u *url.URL) { u.User = url.UserPassword("nobody", "s3cret") })},
		"no-such-vhost":      {urls: changed(func(u *url.URL) { u.Path = "/no-such-vhost" })},
		"does not speak TLS": {urls: changed(func(u *url.URL) { u.Scheme = "amqps" })},
		"x-max-age":          {urls: []string{brokertest.URL(t)}, arguments: core.Table{"x-queue-type": stream, "x-max-age": "soon"}},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			_, err := Options{URLs: c.urls}.Open(t.Context(), queues(c.arguments))
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") ||
				strings.Contains(err.Error(), "\n") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestDelayedExchangeWorksOrNamesThePlugin(t *testing.T) {
	t.Parallel()
	setup := queues(nil)
	setup.Topology.Exchanges = []core.Exchange{{Name: "x", Type: core.Delayed, Arguments: core.Table{"x-delayed-type": "fanout"}}}
	setup.Topology.Bindings = []core.Binding{{Source: "x", Destination: "q0"}}
	setup.Messages = []core.Message{{Exchange: "x", Headers: core.Table{"x-delay": 500}}}
	o := Options{URLs: []string{brokertest.URL(t)}}
	ch := brokertest.Channel(t, o.URLs[0])
	if ch.ExchangeDeclare("mqbench-test-delayed", string(core.Delayed), false, true, false, false,
		amqp.Table{"x-delayed-type": "fanout"}) != nil {
		if _, err := o.Open(t.Context(), setup); err == nil || !strings.Contains(err.Error(), "rabbitmq_delayed_message_exchange") {
			t.Errorf("got %v", err)
		}
		return
	}
	r := open(t, o, setup)
	r.check(ch.ExchangeDelete("mqbench-test-delayed", false, false))
	r.publish(r.publisher(), 0)
	r.waitFor("the delayed message", func() bool { return r.settle().Ready[0] == 1 })
}

func TestHashRingIsBoundInOrderOrNamesThePlugin(t *testing.T) {
	t.Parallel()
	setup := queues(make([]core.Table, 40)...)
	setup.Topology.Exchanges = []core.Exchange{{Name: "x", Type: core.ConsistentHash, Arguments: core.Table{"hash-header": "id"}}}
	setup.Messages = nil
	for i, q := range setup.Topology.Queues {
		setup.Topology.Bindings = append(setup.Topology.Bindings,
			core.Binding{Source: "x", Destination: q.Name, RoutingKey: fmt.Sprint(1 + i%3)})
	}
	slices.Reverse(setup.Topology.Bindings)
	model, want, all := declared(t, setup.Topology), map[string]int{}, []uint32{}
	for i := range uint32(300) {
		setup.Messages, all = append(setup.Messages, core.Message{Exchange: "x", Headers: core.Table{"id": fmt.Sprint(i)}}), append(all, i)
		want[route(t, model, &setup.Messages[i])[0]]++
	}
	o, ch := direct(t), brokertest.Channel(t, brokertest.URL(t))
	if ch.ExchangeDeclare("mqbench-test-hash", string(core.ConsistentHash), false, true, false, false, nil) != nil {
		if _, err := o.Open(t.Context(), setup); err == nil || !strings.Contains(err.Error(), "rabbitmq_consistent_hash_exchange") {
			t.Errorf("got %v", err)
		}
		return
	}
	r := open(t, o, setup)
	r.check(ch.ExchangeDelete("mqbench-test-hash", false, false))
	r.publish(r.publisher(), all...)
	for i, ready := range r.settle().Ready {
		if name := setup.Topology.Queues[i].Name; ready != want[name] {
			t.Errorf("%s holds %d, want %d", name, ready, want[name])
		}
	}
}
