package core_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/mqbench/mqbench/core"
)

func TestAHeldMessageGoesToTheAlternateAtOnceAndIsHeldOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, core.Options{})
		f.exchange("first", core.Delayed, core.Table{"x-delayed-type": "fanout", "alternate-exchange": "amq.fanout"})
		f.exchange("second", core.Delayed, core.Table{"x-delayed-type": "fanout", "alternate-exchange": "amq.direct"})
		f.queue("wait", core.Table{"x-message-ttl": 50, "x-dead-letter-exchange": "second"})
		for queue, source := range map[string]string{"other": "amq.fanout", "never": "amq.direct", "end": "second"} {
			f.queue(queue, nil)
			f.bind(source, queue, "")
		}
		f.bind("first", "wait", "")
		m := &core.Message{Exchange: "first", Headers: core.Table{"x-delay": 300}}

		trace, err := f.Trace(m)
		f.ok(err)
		f.equal([][]string{trace.Queues, trace.AtOnce, trace.OnRelease}, "[[other wait] [other] [wait]]")
		stays := f.Follow(m, []string{"wait"}, func(string, *core.Message) []core.Reason { return []core.Reason{core.Expired} })
		f.equal([]any{len(stays), stays[1].Queue, stays[1].Message.Delay()}, "[2 end 0s]")

		f.ok(f.Publish(m, false))
		f.counts("other", 1, 0)
		f.elapse(349 * time.Millisecond)
		f.counts("end", 0, 0)
		f.elapse(2 * time.Millisecond)
		f.counts("other", 1, 0)
		f.counts("never", 0, 0)
		f.equal(dispatched(f.consume("end", 0))[0].Message.Headers["x-delay"], -300)
		f.equal(m.Delay(), 300*time.Millisecond)
	})
}
