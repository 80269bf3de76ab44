package core_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/mqbench/mqbench/core"
)

func TestLimitsOfEachType(t *testing.T) {
	f := fixture{t: t}
	for want, arguments := range map[string]core.Table{
		"classic 0 false -1 drop-head 0 true":          nil,
		"classic 9 true -1 drop-head 0 true":           {"x-max-priority": 9, "x-single-active-consumer": true},
		"classic 0 false -1 reject-publish-dlx 0 true": {"x-overflow": "reject-publish-dlx"},
		"quorum 0 false 20 drop-head 2000 true":        quorum(core.Table{"x-overflow": "reject-publish-dlx", "x-delivery-limit": "5"}),
		"quorum 0 false 0 drop-head 2000 true":         quorum(core.Table{"x-delivery-limit": 0}),
		"quorum 0 false -1 reject-publish 2000 true":   quorum(core.Table{"x-delivery-limit": -1, "x-overflow": "reject-publish"}),
		"stream 0 false -1 drop-head 0 false":          streamType,
	} {
		l, err := core.Queue{Arguments: arguments}.Limits()
		f.ok(err)
		_, expires := l.Lifetime(&core.Message{Expiration: "5"})
		f.equal([]any{l.Type, l.MaxPriority, l.SingleActive, l.DeliveryLimit, l.Overflow, l.Prefetch(0, false), expires}, "["+want+"]")
		f.equal([]int{l.Prefetch(3000, false), l.Prefetch(5, true)}, "[3000 0]")
	}
}

func TestStreamRefusals(t *testing.T) {
	f := newFixture(t, core.Options{})
	f.queue("stream", streamType)
	f.queue("classic", nil)
	f.refused(406, second(f.Consume("stream", core.ConsumeOptions{})))
	f.refused(540, second(f.Consume("stream", core.ConsumeOptions{Prefetch: 1, AutoAck: true})))
	f.refused(540, second(f.Purge("stream")))
	f.refused(406, second(f.Consume("classic", core.ConsumeOptions{FromFirst: true})))
}

func TestTrimmedStreamKeepsWhatTheSlowestNeeds(t *testing.T) {
	f := newFixture(t, core.Options{TrimStreams: true})
	f.queue("q", streamType)
	fromFirst := func() *core.Consumer {
		c, err := f.Consume("q", core.ConsumeOptions{Prefetch: 9, FromFirst: true})
		f.ok(err)
		return c
	}
	slow, fast := f.consume("q", 2), f.consume("q", 9)
	f.fill("q", 1, 5)
	f.counts("q", 3, 7)
	late := fromFirst()
	f.gets(late, "3 4 5")
	f.gets(slow, "1 2")
	f.ok(slow.Ack(2, false))
	f.counts("q", 2, 10)
	fast.Close()
	late.Close()
	slow.Close()
	f.counts("q", 2, 0)
	f.gets(fromFirst(), "4 5")
}

func TestDeletedStreamLetsConsumersSettle(t *testing.T) {
	f := newFixture(t, core.Options{TrimStreams: true})
	f.queue("q", streamType)
	c := f.consume("q", 1)
	f.fill("q", 1, 3)
	f.ok(second(f.DeleteQueue("q", core.DeleteOptions{})))
	f.gets(c, "1")
	f.ok(c.Ack(1, false))
	f.gets(c, "")
	c.Close()
}

func TestRequeueToTheBackKeepsTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, core.Options{})
		f.queue("q", quorum(core.Table{"x-delivery-limit": -1, "x-message-ttl": 100}))
		c := f.consume("q", 1)
		f.fill("q", 1, 1)
		f.elapse(60 * time.Millisecond)
		f.fill("q", 2, 2)
		f.gets(c, "1")
		f.ok(c.Nack(1, false, true))
		f.gets(c, "2")
		f.elapse(40*time.Millisecond - 1)
		f.counts("q", 1, 1)
		f.elapse(1)
		f.counts("q", 0, 1)
	})
}

func TestRequeuesBelongToOneCopy(t *testing.T) {
	published := &core.Message{Exchange: "amq.fanout"}
	var dropped []bool
	f := newFixture(t, core.Options{OnDrop: func(_ string, reason core.Reason, p core.Publishing) {
		dropped = append(dropped, reason == core.DeliveryLimit && p.Message == published)
	}})
	for _, queue := range []string{"a", "b"} {
		f.queue(queue, quorum(core.Table{"x-delivery-limit": 1}))
		f.bind("amq.fanout", queue, "")
	}
	a, b := f.consume("a", 1), f.consume("b", 0)
	f.ok(f.Publish(published, true))
	f.ok(a.Nack(dispatched(a)[0].Tag, false, true))
	again := dispatched(a)[0]
	f.ok(f.Publish(again.Message, true))
	others := dispatched(b)
	f.equal([]int64{again.Requeues(), others[0].Requeues(), others[1].Requeues()}, "[1 0 0]")
	a.Close()
	f.equal(dropped, "[true]")
}
