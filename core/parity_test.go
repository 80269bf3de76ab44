package core_test

import (
	"maps"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/brokertest"
)

func TestScenariosOnEmbeddedBroker(t *testing.T) {
	for name, play := range allScenarios() {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { play(newStage(t, embedded{newFixture(t, core.Options{})})) })
		})
	}
}

func TestScenariosOnRabbitMQ(t *testing.T) {
	url := brokertest.URL(t)
	// They mostly wait, so all run at once, whatever -parallel allows.
	var running sync.WaitGroup
	for name, play := range allScenarios() {
		running.Go(func() {
			t.Run(name, func(t *testing.T) { play(newStage(t, newRabbit(t, url))) })
		})
	}
	running.Wait()
}

func allScenarios() map[string]func(s *stage) {
	all := maps.Clone(scenarios)
	maps.Copy(all, featureScenarios)
	return all
}

// scenarios hold on both brokers. Every stage has a queue "dead", fed by the fanout
// exchange "dlx".
var scenarios = map[string]func(s *stage){
	"round robin in order of subscription": func(s *stage) {
		s.queue("q", nil)
		a, b, c := s.consume("q", 0), s.consume("q", 0), s.consume("q", 0)
		s.send("q", "1 2 3 4 5 6 7")
		a.gets("1 4 7")
		b.gets("2 5")
		c.gets("3 6")
		d := s.consume("q", 0)
		s.send("q", "8 9 10 11")
		b.gets("8")
		c.gets("9")
		a.gets("10")
		d.gets("11")
	},
	"a full consumer is skipped, and rejoins at the end": func(s *stage) {
		s.queue("q", nil)
		a, b, c := s.consume("q", 1), s.consume("q", 9), s.consume("q", 9)
		s.send("q", "1 2 3 4")
		a.gets("1")
		a.ack("1")
		s.send("q", "5 6 7")
		a.gets("7")
		b.gets("2 4 6")
		c.gets("3 5")
	},
	"a backlog goes to whoever subscribes first": func(s *stage) {
		s.queue("q", nil)
		s.send("q", "1 2 3 4 5 6")
		s.consume("q", 2).gets("1 2")
		s.consume("q", 0).gets("3 4 5 6")
		s.consume("q", 2).gets("")
	},
	"requeue goes to the original position": func(s *stage) {
		s.queue("q", nil)
		s.send("q", "1 2 3 4 5 6")
		c := s.consume("q", 3)
		c.gets("1 2 3")
		c.cancel()
		c.requeue("3 1 2")
		s.holds("q", "1r 2r 3r 4 5 6")
	},
	"with prefetch 1 a requeued message comes straight back": func(s *stage) {
		s.queue("q", nil)
		s.send("q", "1 2")
		c := s.consume("q", 1)
		c.gets("1")
		c.requeue("1")
		c.gets("1r")
		c.ack("1")
		c.gets("2")
	},
	"closing requeues what is unacked": func(s *stage) {
		s.queue("q", nil)
		a, b := s.consume("q", 2), s.consume("q", 2)
		s.send("q", "1 2 3 4 5")
		a.gets("1 3")
		b.gets("2 4")
		b.cancel()
		b.ack("4")
		b.close()
		s.ready("q", 2)
		a.close()
		s.holds("q", "1r 2r 3r 5")
	},
	"queue TTL needs no consumer": func(s *stage) {
		s.queue("q", toDLX(core.Table{"x-message-ttl": 300}))
		s.send("q", "1 2")
		s.consume("dead", 0).gets("1 2")
		s.tookAtLeast(300 * time.Millisecond)
		s.ready("q", 0)
	},
	"the lower TTL applies": func(s *stage) {
		s.queue("short", toDLX(core.Table{"x-message-ttl": 50}))
		s.queue("long", toDLX(core.Table{"x-message-ttl": 60_000}))
		dead := s.consume("dead", 0)
		s.sendExpiring("short", "1", "60000")
		dead.gets("1")
		s.sendExpiring("long", "2", "50")
		dead.gets("2")
	},
	"only the head expires": func(s *stage) {
		s.queue("q", toDLX(nil))
		s.sendExpiring("q", "A", "2500")
		s.sendExpiring("q", "B", "50")
		time.Sleep(300 * time.Millisecond)
		s.ready("q", 2)
		s.consume("dead", 0).gets("A B")
		s.tookAtLeast(2500 * time.Millisecond)
	},
	"an expired message is never delivered": func(s *stage) {
		s.queue("q", toDLX(nil))
		s.send("q", "1")
		s.sendExpiring("q", "2", "50")
		s.sendExpiring("q", "3", "0")
		s.send("q", "4")
		time.Sleep(200 * time.Millisecond)
		s.ready("q", 4)
		s.consume("q", 0).gets("1 4")
		s.holds("dead", "2 3")
	},
	"an unacked message keeps its deadline": func(s *stage) {
		s.queue("q", toDLX(core.Table{"x-message-ttl": 100}))
		c := s.consume("q", 0)
		s.send("q", "1")
		c.gets("1")
		time.Sleep(300 * time.Millisecond)
		s.ready("dead", 0)
		c.requeue("1")
		c.gets("")
		s.holds("dead", "1")
	},
	"TTL 0 reaches only a consumer with room": func(s *stage) {
		s.queue("q", toDLX(core.Table{"x-message-ttl": 0}))
		s.queue("plain", toDLX(nil))
		c, d := s.consume("q", 1), s.consume("plain", 1)
		s.send("q", "1 2")
		c.gets("1")
		s.ready("dead", 1)
		s.sendExpiring("plain", "3", "0")
		s.sendExpiring("plain", "4", "0")
		d.gets("3")
		s.holds("dead", "2 4")
	},
	"a dead letter tells of its death": func(s *stage) {
		s.queue("q", toDLX(nil))
		s.exchange("in", core.Direct, nil, "q", "key")
		s.publish(core.Message{Exchange: "in", RoutingKey: "key", Expiration: "20", Headers: core.Table{"own": "kept"}}, "1")
		m := s.holds("dead", "1")[0]
		s.equal([]any{m.Exchange, m.RoutingKey, m.Expiration == "", m.Headers["own"]}, "[dlx key true kept]")
		s.deaths(m, "1 expired q in [key] 20")
	},
	"a retry loop counts its rounds": func(s *stage) {
		s.queue("work", deadLetterTo("wait", nil))
		s.queue("wait", deadLetterTo("work", core.Table{"x-message-ttl": 20}))
		c := s.consume("work", 1)
		s.send("work", "1")
		for range 2 {
			c.gets("1")
			c.reject("1")
		}
		m := c.gets("1")[0]
		s.deaths(m, "2 expired wait  [wait]", "2 rejected work  [work]")
		s.equal(core.DeathPath(m.Headers), "[work wait]")
	},
	"publishing x-death again restarts the count": func(s *stage) {
		s.queue("q", toDLX(core.Table{"x-message-ttl": 0}))
		dead := s.consume("dead", 0)
		s.send("q", "1")
		again := *dead.gets("1")[0]
		again.Exchange = ""
		s.publish(again, "2")
		s.deaths(dead.gets("2")[0], "1 expired q  [q]")
	},
	"a dead letter keeps its CC and BCC keys": func(s *stage) {
		s.queue("q", core.Table{"x-dead-letter-exchange": "out", "x-message-ttl": 0})
		s.queue("cc", nil)
		s.queue("bcc", nil)
		s.exchange("in", core.Direct, nil, "q", "key")
		s.exchange("out", core.Direct, nil, "cc", "copy", "bcc", "blind")
		s.publish(core.Message{Exchange: "in", RoutingKey: "key", Headers: core.Table{"CC": []any{"copy"}, "BCC": []any{"blind"}}}, "1")
		s.holds("cc", "1")
		m := s.holds("bcc", "1")[0]
		s.deaths(m, "1 expired q in [key copy]")
		s.equal([]any{m.Headers["CC"], m.Headers["BCC"]}, "[[copy] <nil>]")
	},
	"a dead-letter key replaces all keys": func(s *stage) {
		s.queue("q", core.Table{"x-dead-letter-exchange": "out", "x-dead-letter-routing-key": "new", "x-message-ttl": 0})
		s.queue("cc", nil)
		s.exchange("in", core.Direct, nil, "q", "key")
		s.exchange("out", core.Direct, nil, "dead", "new", "cc", "copy", "cc", "key")
		s.publish(core.Message{Exchange: "in", RoutingKey: "key", Headers: core.Table{"CC": []any{"copy"}}}, "1")
		m := s.holds("dead", "1")[0]
		s.equal([]any{m.RoutingKey, m.Headers["CC"]}, "[new [copy]]")
		s.holds("cc", "")
	},
	"a missing dead-letter exchange drops, and an alternate is honoured": func(s *stage) {
		s.queue("lost", core.Table{"x-dead-letter-exchange": "missing", "x-message-ttl": 0})
		s.queue("saved", core.Table{"x-dead-letter-exchange": "unbound", "x-message-ttl": 0})
		s.exchange("unbound", core.Direct, core.Table{"alternate-exchange": "dlx"})
		s.send("lost", "1")
		s.send("saved", "2")
		s.ready("lost", 0)
		s.holds("dead", "2")
	},
	"a cycle without a rejection ends, but other queues get their copy": func(s *stage) {
		s.queue("a", deadLetterTo("b", core.Table{"x-message-ttl": 10}))
		s.queue("b", core.Table{"x-dead-letter-exchange": "back", "x-max-length": 0})
		s.exchange("back", core.Fanout, nil, "a", "", "dead", "")
		dead := s.consume("dead", 0)
		s.send("a", "1")
		s.deaths(dead.gets("1")[0], "1 maxlen b  [b]", "1 expired a  [a]")
		time.Sleep(200 * time.Millisecond)
		dead.gets("")
	},
	"a rejection before a cycle does not keep it going": func(s *stage) {
		s.queue("work", deadLetterTo("a", nil))
		s.queue("a", core.Table{"x-dead-letter-exchange": "back", "x-message-ttl": 10})
		s.exchange("back", core.Fanout, nil, "a", "", "dead", "")
		c := s.consume("work", 0)
		s.send("work", "1")
		c.gets("1")
		c.reject("1")
		time.Sleep(200 * time.Millisecond)
		s.holds("dead", "1")
	},
	"purging dead-letters nothing, and spares the unacked": func(s *stage) {
		s.queue("q", toDLX(nil))
		c := s.consume("q", 1)
		s.send("q", "1 2 3")
		c.gets("1")
		s.purge("q")
		c.close()
		s.holds("q", "1r")
		s.holds("dead", "")
	},
	"drop-head": func(s *stage) {
		s.queue("q", toDLX(core.Table{"x-max-length": 3}))
		s.send("q", "1 2 3 4 5 6")
		s.holds("q", "4 5 6")
		s.deaths(s.holds("dead", "1 2 3")[0], "1 maxlen q  [q]")
	},
	"reject-publish": func(s *stage) {
		s.queue("q", toDLX(core.Table{"x-max-length": 3, "x-overflow": "reject-publish"}))
		s.send("q", "1 2 3 4! 5!")
		s.holds("q", "1 2 3")
		s.holds("dead", "")
	},
	"reject-publish-dlx": func(s *stage) {
		s.queue("q", toDLX(core.Table{"x-max-length": 3, "x-overflow": "reject-publish-dlx"}))
		s.send("q", "1 2 3 4! 5!")
		s.holds("q", "1 2 3")
		s.deaths(s.holds("dead", "4 5")[0], "1 maxlen q  [q]")
	},
	"a requeue past the limit trims the head": func(s *stage) {
		s.queue("q", toDLX(core.Table{"x-max-length": 3}))
		c := s.consume("q", 2)
		s.send("q", "1 2 3 4 5")
		c.gets("1 2")
		s.ready("dead", 0)
		c.requeue("2")
		c.gets("3")
		c.close()
		s.holds("dead", "2 1")
		s.holds("q", "3r 4 5")
	},
	"a requeue past the limit is kept by reject-publish": func(s *stage) {
		s.queue("q", core.Table{"x-max-length": 3, "x-overflow": "reject-publish"})
		c := s.consume("q", 2)
		s.send("q", "1 2 3 4 5 6!")
		c.gets("1 2")
		c.close()
		s.holds("q", "1r 2r 3 4 5")
	},
	"the byte limit counts bodies": func(s *stage) {
		s.queue("q", toDLX(core.Table{"x-max-length-bytes": 6}))
		s.queue("strict", core.Table{"x-max-length-bytes": 6, "x-overflow": "reject-publish"})
		s.send("q", "aaa bb c dd")
		s.ready("q", 3)
		s.send("q", "toolong e")
		s.holds("q", "e")
		s.holds("dead", "aaa bb c dd toolong")
		s.send("strict", "aaa bb cc! d e!")
	},
	"with length 0 a waiting consumer gets messages, unless the queue rejects": func(s *stage) {
		s.queue("q", toDLX(core.Table{"x-max-length": 0}))
		s.queue("strict", core.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
		c, d := s.consume("q", 1), s.consume("strict", 1)
		s.send("q", "1 2")
		c.gets("1")
		s.holds("dead", "2")
		s.send("strict", "3!")
		d.gets("")
	},
	"one refusal is a nack, and the other queue keeps its copy": func(s *stage) {
		s.queue("full", core.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
		s.queue("q", nil)
		s.exchange("both", core.Fanout, nil, "full", "", "q", "")
		s.publish(core.Message{Exchange: "both"}, "1 2!")
		s.holds("q", "1 2")
	},
}

func toDLX(arguments core.Table) core.Table {
	all := deadLetterTo("", arguments)
	all["x-dead-letter-exchange"] = "dlx"
	delete(all, "x-dead-letter-routing-key")
	return all
}
