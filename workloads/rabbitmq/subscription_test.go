package rabbitmq

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/brokertest"
	"github.com/mqbench/mqbench/workloads/target"
)

func direct(t *testing.T) Options { return Options{URLs: []string{brokertest.URL(t)}, Confirm: 100} }

func sequences(deliveries []target.Delivery) (all []uint64) {
	for _, d := range deliveries {
		all = append(all, d.Stamp.Sequence())
	}
	return all
}

func TestTagSetCountsLikeAPlainSet(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 200 {
		var set tagSet
		plain := map[uint64]bool{}
		for range 30 {
			tag, multiple := 1+random.Uint64N(40), random.IntN(10) == 0
			fresh := !plain[tag]
			plain[tag] = true
			for earlier := uint64(1); fresh && multiple && earlier < tag; earlier++ {
				plain[earlier] = true
			}
			if set.add(tag, multiple) != fresh || int(set.floor)+len(set.above) != len(plain) {
				t.Fatalf("after %d (multiple: %v): got %+v, want %v", tag, multiple, set, plain)
			}
		}
	}
}

func TestAcknowledgeInAnyOrderRejectAndRequeue(t *testing.T) {
	t.Parallel()
	r := open(t, direct(t), queues(core.Table{"x-queue-type": quorum, "x-delivery-limit": 1}))
	var calls atomic.Int64
	subscribed, err := r.Subscribe(r.ctx, 0, target.SubscribeOptions{Prefetch: 5, OnDelivery: func() { calls.Add(1) }})
	r.check(err)
	s := subscribed.(*subscription)
	r.publish(r.publisher(), 0, 0, 0, 0, 0)
	r.waitFor("OnDelivery", func() bool { return calls.Load() > 0 })
	d := r.receive(s, 5)
	r.check(s.Ack([]uint64{d[4].Tag, d[2].Tag}, false))
	r.check(s.Nack(d[0].Tag, false))
	r.check(s.Nack(d[1].Tag, true))
	again := r.receive(s, 1)[0]
	if again.Stamp != d[1].Stamp || !again.Redelivered {
		t.Errorf("%+v came again as %+v", d[1], again)
	}
	r.check(s.Nack(again.Tag, true))
	r.expectFates("confirmed, dropped in 0 after []", "confirmed, dropped in 0 after []")
	if status := r.settle(); status.Unacked != 1 || status.Ready[0] != 0 {
		t.Errorf("got %+v", status)
	}
	if report := r.close(); report.Warnings != nil || report.Outages != nil {
		t.Errorf("report: %+v", report)
	}
}

func TestConsumersThatLeaveReturnWhatTheyHoldAndLeakNothing(t *testing.T) {
	for _, kind := range []string{classic, quorum} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			r, proxy := proxied(t, Options{}, "", queues(core.Table{"x-queue-type": kind}))
			r.publish(r.publisher(), 0, 0, 0)
			for round := range 10 {
				s := r.subscribe(2)
				if d := r.receive(s, 2); d[0].Redelivered != (round > 0) {
					t.Errorf("round %d: got %+v", round, d)
				}
				s.Close()
				r.waitFor("the close", func() bool { return len(r.liveSubscriptions()) == 0 })
			}
			if status := r.settle(); status.Unacked != 0 || status.Ready[0] != 3 || proxy.Connections() != 4 {
				t.Errorf("got %+v after %d connections", status, proxy.Connections())
			}

			s := r.subscribe(2)
			r.receive(s, 2)
			r.settle()
			proxy.FreezeNewest()
			s.Close()
			if status, err := r.Status(r.ctx); err != nil || !status.InTransit || status.Unacked != 0 {
				t.Errorf("before the close is confirmed: %+v, %v", status, err)
			}
			proxy.Thaw()
			if report := r.close(); report.Outages != nil {
				t.Errorf("outages: %+v", report.Outages)
			}
		})
	}
}

func TestPrioritiesAndSizesAreSent(t *testing.T) {
	t.Parallel()
	setup := queues(core.Table{"x-max-priority": 5}, nil)
	setup.Messages[2], setup.Size = core.Message{RoutingKey: "q0", Priority: 5}, 1<<20
	r := open(t, direct(t), setup)
	batch := r.batch(0, 2, 1, 1, 1)
	sizes := []uint32{100, 1 << 20, target.StampSize}
	for i, size := range sizes {
		batch[2+i].Size = size
	}
	_, err := r.publisher().Publish(r.ctx, batch)
	r.check(err)
	r.settle()
	if got := sequences(r.receive(r.subscribe(2), 2)); !slices.Equal(got, []uint64{1, 0}) {
		t.Errorf("got %v, want the higher priority first", got)
	}
	ch := brokertest.Channel(t, brokertest.URL(t))
	for _, size := range sizes {
		if d, _, err := ch.Get(r.layout.queues[1].name, true); err != nil || len(d.Body) != int(size) {
			t.Errorf("got %d bytes, want %d: %v", len(d.Body), size, err)
		}
	}
}

func TestEachConsumerOfAStreamGetsEveryMessageOnce(t *testing.T) {
	t.Parallel()
	setup := queues(core.Table{"x-queue-type": stream},
		core.Table{"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "q0"})
	r, proxy := proxied(t, Options{Confirm: 10}, "", setup)
	fast, p := r.subscribe(10), r.publisher()
	for range 3 { // one by one, as releases before 4.0 deliver a stored batch whole, whatever the prefetch
		r.publish(p, 0)
		r.receive(fast, 1)
	}
	slow := r.subscribe(1)
	r.receive(slow, 1)
	r.waitFor("the slow consumer's lag", func() bool { return r.settle().Ready[0] == 2 })

	proxy.Drop()
	r.waitFor("the outage", func() bool { return len(r.faults.report().Outages) > 0 })
	r.settle()
	r.publish(p, 1)
	if d := r.receive(fast, 1)[0]; d.Stamp.Sequence() != 3 || r.path(d.Via) != "[1]" {
		t.Errorf("after the outage: %+v by %s", d, r.path(d.Via))
	}
	for want := range uint64(3) {
		d := r.receive(slow, 1)[0]
		if r.check(slow.Ack([]uint64{d.Tag}, false)); d.Stamp.Sequence() != want+1 {
			t.Errorf("got %+v, want message %d", d, want+1)
		}
	}
	if status := r.settle(); status.Ready[0] != 0 {
		t.Errorf("at the end: %+v", status)
	}
	if _, err := r.Subscribe(r.ctx, 0, target.SubscribeOptions{}); err == nil || !strings.Contains(err.Error(), "prefetch above 0") {
		t.Errorf("without a prefetch: %v", err)
	}
}

func TestDeathsAreReportedOnceThroughAnOutage(t *testing.T) {
	t.Parallel()
	setup := queues(core.Table{"x-max-length": 0})
	setup.Discards = []int{0}
	r, proxy := proxied(t, Options{}, "", setup)
	p := r.publisher()
	for i := range 2 {
		r.publish(p, 0)
		r.expectFates(slices.Repeat([]string{"dropped in 0 after []"}, i+1)...)
		proxy.Drop()
		r.waitFor(fmt.Sprint("outage ", i), func() bool { return len(r.faults.report().Outages) > i })
		r.settle()
	}
	r.expectFates("dropped in 0 after []", "dropped in 0 after []")
}
