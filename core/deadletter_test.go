package core_test

import (
	"cmp"
	"fmt"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mqbench/mqbench/core"
)

func TestExpiryIsOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, core.Options{})
		f.queue("dead", nil)
		f.queue("q", deadLetterTo("dead", core.Table{"x-message-ttl": 300}))
		dead := f.consume("dead", 0)
		f.fill("q", 1, 3)
		f.elapse(100 * time.Millisecond)
		f.fill("q", 4, 4)
		f.elapse(200*time.Millisecond - 1)
		f.gets(dead, "")
		f.elapse(1)
		f.gets(dead, "1 2 3")
		f.elapse(100 * time.Millisecond)
		f.gets(dead, "4")
	})
}

// elapse advances the fake clock, and lets the timers that are due finish.
func (fixture) elapse(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestOnDropHearsEachCopyBeforeItMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f fixture
		heard := make(chan string, 9)
		f = newFixture(t, core.Options{Shards: 1, OnDrop: func(queue string, reason core.Reason, p core.Publishing) {
			heard <- fmt.Sprintln(queue, reason, string(p.Message.Body), p.Message.RoutingKey, f.status("dead").Ready, f.Delayed())
		}})
		f.queue("dead", nil)
		f.queue("head", deadLetterTo("dead", core.Table{"x-max-length": 0}))
		f.queue("reject", deadLetterTo("dead", core.Table{"x-max-length": 0, "x-overflow": "reject-publish"}))
		f.queue("ttl", core.Table{"x-message-ttl": 5})
		f.fill("head", 1, 1)
		f.equal(<-heard, "head maxlen 1 head 0 1\n")
		f.is(f.Publish(&core.Message{RoutingKey: "reject", Body: []byte("2")}, false), core.ErrNacked)
		f.equal(<-heard, "reject maxlen 2 reject 1 1\n")
		f.fill("ttl", 3, 3)
		f.equal(<-heard, "ttl expired 3 ttl 1 1\n")
		synctest.Wait()
		c := f.consume("dead", 0)
		f.gets(c, "1")
		f.ok(c.Nack(1, false, false))
		f.equal(<-heard, "dead rejected 1 dead 0 1\n")

		f.fill("ttl", 4, 4)
		f.Close()
		f.elapse(time.Second)
		f.equal([]int{len(heard), f.Delayed()}, "[0 0]")
	})
}

func TestDeadLetterForetellsTheRoute(t *testing.T) {
	f := newFixture(t, core.Options{})
	f.ok(f.DeclareExchange(core.Exchange{Name: "dlx", Type: core.Direct, Internal: true}))
	f.queue("q", core.Table{"x-dead-letter-exchange": "dlx"})
	f.queue("blind", core.Table{"x-dead-letter-exchange": "missing"})
	f.queue("plain", nil)
	f.bind("dlx", "q", "q")
	f.bind("dlx", "blind", "secret")
	m := &core.Message{RoutingKey: "q", Headers: core.Table{"BCC": []any{"secret"}}}
	reaches := func(letter *core.Message) []string {
		trace, err := f.Trace(letter)
		f.ok(err)
		return trace.Queues
	}
	expired := f.DeadLetter("q", core.Expired, m)
	f.equal(reaches(expired), "[blind]")
	f.equal(reaches(f.DeadLetter("q", core.Rejected, m)), "[blind q]")
	twice := f.DeadLetter("blind", core.MaxLen, expired)
	f.equal(reaches(twice), "[]")
	f.equal(core.DeathPath(twice.Headers), "[q blind]")
	f.equal(f.DeadLetter("plain", core.Expired, m) == nil && f.DeadLetter("none", core.Expired, m) == nil, true)
	f.refused(403, f.Publish(expired, false))
}

func TestDelayHeader(t *testing.T) {
	most := core.MaxDelay.Milliseconds()
	for value, want := range map[any]int64{
		5: 5, uint8(5): 5, "5": 5, 5.9: 5, most: most, most + 1: 0, -5: 0, "soon": 0, true: 0, nil: 0, 1e30: 0,
	} {
		fixture{t: t}.equal((&core.Message{Headers: core.Table{"x-delay": value}}).Delay().Milliseconds(), want)
	}
}

func TestDelayedExchange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, core.Options{})
		f.exchange("later", core.Delayed, core.Table{"x-delayed-type": "topic"})
		f.ok(f.Bind(core.Binding{Source: "amq.fanout", Destination: "later", ToExchange: true}))
		f.queue("q", nil)
		f.queue("now", nil)
		f.bind("amq.fanout", "now", "")
		c := f.consume("q", 0)
		message := func(exchange, body string, delay int) *core.Message {
			return &core.Message{Exchange: exchange, RoutingKey: "a.b", Headers: core.Table{"x-delay": delay}, Body: []byte(body)}
		}

		// The bindings that count are those at the time of release.
		f.ok(f.Publish(message("later", "slow", 5000), true))
		f.refused(core.NoRoute, f.Publish(message("later", "undelayed", 0), true))
		f.bind("later", "q", "a.*")
		for _, body := range []string{"1", "2", "3", "4", "5"} {
			f.ok(f.Publish(message("later", body, 1000), true))
		}
		f.ok(f.Publish(message("amq.fanout", "6", 1000), true))
		f.ok(f.Publish(message("later", "undelayed", -1), true))
		f.gets(c, "undelayed")
		f.counts("now", 1, 0)
		f.equal(f.Delayed(), 7)
		routed, _ := f.Route(message("later", "", 1000), nil)
		f.equal(routed, "[q]")

		f.elapse(time.Second - 1)
		f.gets(c, "")
		f.elapse(1)
		f.gets(c, "1 2 3 4 5 6")
		f.counts("now", 1, 0)
		f.elapse(4 * time.Second)
		f.gets(c, "slow")

		f.ok(f.Publish(message("later", "lost", 1000), true))
		f.ok(f.DeleteExchange("later", core.DeleteOptions{}))
		f.elapse(time.Hour)
		f.gets(c, "")
		f.equal(f.Delayed(), 0)
	})
}

// The broker reuses what it can of earlier dead letters. Each must still be what DeadLetter makes afresh.
func TestDeadLettersOfLikeMessagesStayApart(t *testing.T) {
	f := newFixture(t, core.Options{Clock: &steppedClock{}, Shards: 1})
	f.queue("dead", nil)
	f.exchange("dlx", core.Fanout, nil)
	f.bind("dlx", "dead", "")
	for _, queue := range []string{"a", "b"} {
		f.queue(queue, toDLX(nil))
		f.bind("amq.fanout", queue, "")
		f.bind("amq.topic", queue, "#")
	}
	f.ok(f.SetPolicy(core.Policy{Name: "again", Pattern: "^dead$", Definition: core.Table{"dead-letter-exchange": "amq.fanout"}}))
	consumers := map[string]*core.Consumer{"a": f.consume("a", 0), "b": f.consume("b", 0), "dead": f.consume("dead", 0)}
	for _, m := range []core.Message{
		{}, {Body: []byte("x")}, {Priority: 3}, {RoutingKey: "k"}, {Expiration: "9"}, {Exchange: "amq.topic"},
		{Headers: core.Table{"h": 1}}, {Headers: core.Table{"h": 2}}, {Headers: core.Table{"CC": []any{"c"}}},
	} {
		m.Exchange = cmp.Or(m.Exchange, "amq.fanout")
		f.ok(f.Publish(&m, true))
	}
	want := map[string][]*core.Message{}
	for round := range 3 {
		for _, queue := range []string{"a", "b", "dead"} {
			deliveries := dispatched(consumers[queue])
			f.equal(len(deliveries) >= 9, true)
			for i, d := range deliveries {
				f.equal(d.Message.Deaths(), core.Deaths(d.Message.Headers))
				if (round > 0 || queue == "dead") && !reflect.DeepEqual(d.Message, want[queue][i]) {
					t.Fatalf("round %d: %s got %+v, want %+v", round, queue, d.Message, want[queue][i])
				}
				letter, next := f.Leave(queue, core.Rejected, d.Message)
				for _, name := range next {
					want[name] = append(want[name], letter)
				}
				f.ok(consumers[queue].Nack(d.Tag, false, false))
			}
			want[queue] = nil
		}
	}
}

func TestMoreQueuesAndDeadLettersThanAreCached(t *testing.T) {
	f := newFixture(t, core.Options{Shards: 1})
	f.queue("dead", nil)
	var batch []core.Publishing
	for i := range 1100 {
		f.queue(numbered("q", i), deadLetterTo("dead", core.Table{"x-max-length": 0}))
		batch = append(batch, core.Publishing{Message: &core.Message{RoutingKey: numbered("q", i)}})
	}
	f.consume("q0", 0)
	f.ok(second(f.NewPublisher().PublishBatch(batch[:1000])))
	deliveries := dispatched(f.consume("dead", 0))
	f.equal(len(deliveries), 999)
	for i, d := range deliveries {
		f.equal(core.DeathPath(d.Message.Headers), []string{numbered("q", i+1)})
	}
}
