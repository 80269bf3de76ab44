package core_test

import (
	"maps"
	"strings"
	"time"

	"github.com/mqbench/mqbench/core"
)

func quorum(arguments core.Table) core.Table {
	all := core.Table{"x-queue-type": "quorum"}
	maps.Copy(all, arguments)
	return all
}

var streamType = core.Table{"x-queue-type": "stream"}

// featureScenarios are those of priorities, single active consumers, quorum queues and streams.
var featureScenarios = map[string]func(s *stage){
	"the highest priority goes first, up to the queue's greatest": func(s *stage) {
		s.queue("q", core.Table{"x-max-priority": 5})
		s.queue("plain", nil)
		s.send("q", "1 2^3 3^5 4^9 5^3 6^5 7")
		s.holds("q", "3 4 6 2 5 1 7")
		s.send("plain", "1 2^9")
		s.holds("plain", "1 2")
	},
	"priority reorders only what waits": func(s *stage) {
		s.queue("q", core.Table{"x-max-priority": 5})
		c := s.consume("q", 3)
		s.send("q", "1 2 3 4 5 A^5 B^5")
		c.gets("1 2 3")
		c.ack("2")
		c.works("A B 4 5")
	},
	"a requeue goes to the front of its own priority": func(s *stage) {
		s.queue("q", core.Table{"x-max-priority": 5})
		c := s.consume("q", 2)
		s.send("q", "1 A^3 2 B^3 H^5")
		c.gets("1 A")
		c.cancel()
		c.requeue("A")
		c.close()
		s.holds("q", "H Ar B 1r 2")
	},
	"drop-head drops the highest priority": func(s *stage) {
		s.queue("q", toDLX(core.Table{"x-max-priority": 5, "x-max-length": 2}))
		s.send("q", "1 A^3 2 H^5")
		s.holds("q", "1 2")
		s.equal(s.holds("dead", "A H")[0].Priority, 3)
	},
	"an expired message waits behind one of a higher priority": func(s *stage) {
		s.queue("q", toDLX(core.Table{"x-max-priority": 5}))
		s.send("q", "A^3")
		s.sendExpiring("q", "1", "50")
		time.Sleep(300 * time.Millisecond)
		s.ready("q", 2)
		s.consume("q", 0).gets("A")
		s.holds("dead", "1")
	},
	"a single active consumer is followed by the next to subscribe": func(s *stage) {
		s.queue("q", core.Table{"x-single-active-consumer": true})
		a, b, c, d := s.consume("q", 2), s.consume("q", 1), s.consume("q", 1), s.consume("q", 9)
		s.send("q", "1 2 3 4 5")
		a.gets("1 2")
		b.gets("")
		c.close()
		a.cancel()
		b.gets("3")
		a.requeue("2")
		b.close()
		d.gets("2r 3r 4 5")
	},
	"quorum: a single active consumer is followed by the greatest prefetch": func(s *stage) {
		s.queue("q", quorum(core.Table{"x-single-active-consumer": true}))
		a, b, c, d := s.consume("q", 1), s.consume("q", 1), s.consume("q", 2), s.consume("q", 2)
		s.send("q", "1 2 3 4 5")
		a.gets("1")
		a.cancel()
		c.gets("2 3")
		c.close()
		d.gets("2r1 3r1")
		b.gets("")
	},
	"quorum: consumers rejoin in the order of their acks": func(s *stage) {
		for queue, want := range map[string][3]string{"classic": {"4", "5", "6"}, "quorum": {"5", "6", "4"}} {
			s.queue(queue, core.Table{"x-queue-type": queue})
			a, b, c := s.consume(queue, 1), s.consume(queue, 1), s.consume(queue, 1)
			s.send(queue, "1 2 3")
			c.works("3")
			a.works("1")
			b.works("2")
			s.send(queue, "4 5 6")
			a.gets(want[0])
			b.gets(want[1])
			c.gets(want[2])
		}
	},
	"quorum: prefetch 0 is 2,000": func(s *stage) {
		s.queue("q", quorum(nil))
		s.flood("q", 2002)
		c := s.consume("q", 0)
		c.gets(strings.TrimSpace(strings.Repeat("x ", 2000)))
		c.ack("x")
		c.gets("x")
		s.ready("q", 1)
	},
	"quorum: requeues go to the front in the order returned": func(s *stage) {
		s.queue("q", quorum(nil))
		c := s.consume("q", 4)
		s.send("q", "1 2 3 4 5 H^9")
		c.gets("1 2 3 4")
		c.cancel()
		c.requeue("3 1")
		c.close()
		s.holds("q", "3r1 1r1 2r1 4r1 H 5")
	},
	"quorum: with no delivery limit a nack goes to the back, and a close to the front": func(s *stage) {
		s.queue("q", quorum(core.Table{"x-delivery-limit": -1}))
		c := s.consume("q", 3)
		s.send("q", "1 H^9 2 3 4")
		c.gets("1 H 2")
		c.cancel()
		c.requeue("H 1")
		c.close()
		s.holds("q", "2r1 3 4 Hr1 1r1")
	},
	"quorum: a message blocks the rest until it passes the delivery limit": func(s *stage) {
		s.queue("q", toDLX(quorum(core.Table{"x-delivery-limit": 2})))
		s.send("q", "1 2")
		c := s.consume("q", 1)
		for _, want := range []string{"1", "1r1", "1r2"} {
			c.gets(want)
			c.requeue("1")
		}
		c.gets("2")
		s.deaths(s.holds("dead", "1")[0], "1 delivery_limit q  [q]")
	},
	"quorum: the delivery limit is 20 by default": func(s *stage) {
		s.queue("q", toDLX(quorum(nil)))
		s.send("q", "1")
		c := s.consume("q", 1)
		c.gets("1")
		for i := range 20 {
			c.requeue("1")
			c.gets(numbered("1r", i+1))
		}
		c.requeue("1")
		s.holds("dead", "1")
	},
	"quorum: a close counts against all that is held, and a cancel against none": func(s *stage) {
		s.queue("q", toDLX(quorum(core.Table{"x-delivery-limit": 1})))
		s.send("q", "1 2 3 4")
		a := s.consume("q", 2)
		a.gets("1 2")
		a.cancel()
		a.close()
		b := s.consume("q", 3)
		b.gets("1r1 2r1 3")
		b.close()
		s.holds("q", "3r1 4")
		s.ready("dead", 2) // RabbitMQ sends them in no set order
	},
	"quorum: the delivery limit in a loop without a rejection is a cycle": func(s *stage) {
		s.queue("work", deadLetterTo("wait", quorum(core.Table{"x-delivery-limit": 0})))
		s.queue("wait", core.Table{"x-dead-letter-exchange": "back", "x-message-ttl": 10})
		s.exchange("back", core.Fanout, nil, "work", "", "dead", "")
		c := s.consume("work", 1)
		s.send("work", "1")
		c.gets("1")
		c.requeue("1")
		s.holds("dead", "1")
		c.gets("")
	},
	"quorum: each round of a retry loop is redelivered, and may be requeued afresh": func(s *stage) {
		s.queue("work", deadLetterTo("wait", quorum(core.Table{"x-delivery-limit": 1})))
		s.queue("wait", deadLetterTo("work", core.Table{"x-message-ttl": 10}))
		c := s.consume("work", 1)
		s.send("work", "1")
		for round := range 3 {
			d, ok := c.next(timeout)
			s.equal([]bool{ok, d.Redelivered}, []bool{true, round > 0})
			c.nack(d.Tag, true)
			c.gets("1r1")
			c.reject("1")
		}
	},
	"quorum: a requeued message keeps its deadline": func(s *stage) {
		s.queue("q", toDLX(quorum(core.Table{"x-message-ttl": 1500})))
		c := s.consume("q", 1)
		s.send("q", "1")
		c.gets("1")
		time.Sleep(1600 * time.Millisecond)
		s.send("q", "2")
		c.requeue("1")
		c.gets("2")
		s.deaths(s.holds("dead", "1")[0], "1 expired q  [q]")
	},
	"quorum: a high priority expires ahead of a normal one": func(s *stage) {
		s.queue("q", toDLX(quorum(nil)))
		s.send("q", "1")
		s.sendExpiring("q", "H^5", "50")
		s.holds("dead", "H")
	},
	"quorum: every third turn goes to the older of two priorities": func(s *stage) {
		for queue, messages := range map[string][2]string{
			"normal first": {"1 2^4 3 4 A^5 B^9 C^5 D^255 E^5 F^5", "A B 1 C D 2 E F 3 4"},
			"high first":   {"A^5 B^5 C^5 D^5 1 2", "A B C D 1 2"},
		} {
			s.queue(queue, quorum(nil))
			s.send(queue, messages[0])
			s.holds(queue, messages[1])
		}
	},
	"quorum: the turns count messages that never waited, but not requeues": func(s *stage) {
		s.queue("q", quorum(nil))
		c := s.consume("q", 1)
		s.send("q", "1 2 3 A^5 B^5 C^5 D^5")
		c.gets("1")
		c.requeue("1")
		c.works("1r1 A 2 B C 3 D")
	},
	"quorum: drop-head takes what is next, and reject-publish-dlx does the same": func(s *stage) {
		s.queue("q", toDLX(quorum(core.Table{"x-max-length": 2, "x-overflow": "reject-publish-dlx"})))
		s.send("q", "1 A^5 2 3")
		s.holds("q", "2 3")
		s.holds("dead", "A 1")
	},
	"quorum: a requeue past the length limit reaches a consumer with room": func(s *stage) {
		s.queue("q", toDLX(quorum(core.Table{"x-max-length": 2})))
		c := s.consume("q", 1)
		s.send("q", "1 2 3")
		c.gets("1")
		c.requeue("1")
		c.gets("1r1")
		c.close()
		s.holds("dead", "1")
		s.holds("q", "2 3")
	},
	"quorum: reject-publish begins over the limit, and ends at 80% of it": func(s *stage) {
		s.queue("q", quorum(core.Table{"x-max-length": 5, "x-overflow": "reject-publish"}))
		c := s.consume("q", 1)
		s.send("q", "1 2 3 4 5 6 7")
		c.gets("1")
		s.send("q", "8!")
		c.ack("1")
		c.gets("2")
		s.send("q", "9!")
		c.ack("2")
		c.gets("3")
		s.send("q", "10")
		s.ready("q", 5)
	},
	"stream: each consumer gets every message from its start, at its own pace": func(s *stage) {
		s.queue("q", streamType)
		slow, fast := s.consume("q", 1), s.consume("q", 9)
		s.send("q", "1 2 3")
		fast.gets("1 2 3")
		late := s.consume("q", 9)
		s.sendExpiring("q", "4", "0")
		late.gets("4")
		slow.works("1 2 3 4")
		s.consumeWith("q", core.ConsumeOptions{Prefetch: 9, FromFirst: true}).gets("1 2 3 4")
	},
	"stream: a nack is an ack, and nothing is redelivered": func(s *stage) {
		s.queue("q", streamType)
		a, b := s.consume("q", 1), s.consume("q", 9)
		s.send("q", "1 2 3 4")
		b.gets("1 2 3 4")
		a.gets("1")
		a.requeue("1")
		a.gets("2")
		a.reject("2")
		a.gets("3")
		a.close()
		b.gets("")
	},
}
