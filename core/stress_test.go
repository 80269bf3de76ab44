package core_test

import (
	"context"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mqbench/mqbench/core"
)

const (
	stressProducers = 4
	stressBatches   = 60
	stressBatch     = 70
	stressTotal     = stressProducers * stressBatches * stressBatch
)

// produce publishes stressTotal messages. An ID holds the producer and a sequence.
func (f fixture) produce(messages ...*core.Message) {
	var producing sync.WaitGroup
	for producer := range uint64(stressProducers) {
		producing.Go(func() {
			p, batch := f.NewPublisher(), make([]core.Publishing, 0, stressBatch)
			for i := range stressBatches * stressBatch {
				batch = append(batch, core.Publishing{Message: messages[i%len(messages)], ID: core.ID{Hi: producer, Lo: uint64(i)}})
				if len(batch) == stressBatch {
					f.refused(0, second(p.PublishBatch(batch)))
					batch = batch[:0]
				}
			}
		})
	}
	producing.Wait()
}

// Each message must be acked exactly once, whatever happens to it on its way and
// around it.
func TestStress(t *testing.T) {
	f := newFixture(t, core.Options{Shards: 2})
	f.queue("work", deadLetterTo("wait", core.Table{"x-max-length": 100}))
	f.queue("wait", deadLetterTo("last", core.Table{"x-message-ttl": 1}))
	f.queue("last", nil)
	f.exchange("later", core.Delayed, core.Table{"x-delayed-type": "direct"})
	var messages []*core.Message
	sources := []string{"amq.direct", "amq.fanout", "amq.topic", "amq.headers", "later"}
	for _, source := range sources {
		f.bind(source, "work", "key")
		messages = append(messages, &core.Message{Exchange: source, RoutingKey: "key", Headers: core.Table{"x-delay": 1}})
	}

	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	var acks [stressProducers][stressBatches * stressBatch]atomic.Int32
	var acked atomic.Int64
	var running sync.WaitGroup
	for i := range uint64(6) {
		running.Go(func() {
			f.consumeFitfully(ctx, []string{"work", "last"}[i%2], i, func(id core.ID) {
				if acks[id.Hi][id.Lo].Add(1); acked.Add(1) == stressTotal {
					stop()
				}
			})
		})
	}
	running.Go(func() { f.churn(ctx, sources) })
	f.produce(messages...)
	running.Wait()

	for producer := range acks {
		for i := range acks[producer] {
			if n := acks[producer][i].Load(); n != 1 {
				t.Fatalf("message %d of producer %d was acked %d times", i, producer, n)
			}
		}
	}
	for _, queue := range []string{"work", "wait", "last"} {
		f.counts(queue, 0, 0)
	}
}

// consumeFitfully acks, requeues, rejects, gives up waiting and resubscribes at random.
func (f fixture) consumeFitfully(ctx context.Context, queue string, seed uint64, onAck func(core.ID)) {
	random, buf := rand.New(rand.NewPCG(seed, 0)), make([]core.Delivery, 16)
	for ctx.Err() == nil {
		c, err := f.Consume(queue, core.ConsumeOptions{Prefetch: random.IntN(20)})
		f.refused(0, err)
		for range 20 {
			brief, cancel := context.WithTimeout(ctx, time.Duration(random.IntN(200))*time.Microsecond)
			n, _ := c.Receive(brief, buf)
			cancel()
			for _, i := range random.Perm(n) {
				switch d, dice := buf[i], random.IntN(20); dice {
				case 0: // left for Close
				case 1, 2:
					f.refused(0, c.Nack(d.Tag, false, dice == 1 || queue == "last"))
				default:
					f.refused(0, c.Ack(d.Tag, false))
					onAck(d.ID)
				}
			}
		}
		c.Close()
	}
}

// churn adds and deletes queues. Those that are never bound take over the ids of
// those that were, and must get nothing.
func (f fixture) churn(ctx context.Context, sources []string) {
	for ctx.Err() == nil {
		for _, bound := range []bool{true, false} {
			for i := range 40 {
				f.refused(0, second(f.DeclareQueue(core.Queue{Name: numbered("churn", i)})))
				for j := 0; j < len(sources) && bound; j++ {
					f.refused(0, f.Bind(core.Binding{Source: sources[j], Destination: numbered("churn", i), RoutingKey: "key"}))
				}
			}
			f.refused(0, second(f.Trace(&core.Message{Exchange: "amq.topic", RoutingKey: "key"})))
			for i := range 40 {
				f.refused(0, second(f.DeleteQueue(numbered("churn", i), core.DeleteOptions{IfEmpty: !bound})))
			}
		}
		runtime.Gosched()
	}
}

func TestDeadLettersOfConcurrentPublishersStayInOrder(t *testing.T) {
	f := newFixture(t, core.Options{})
	f.queue("first", deadLetterTo("second", core.Table{"x-max-length": 10}))
	f.queue("second", deadLetterTo("dead", core.Table{"x-max-length": 10}))
	f.queue("dead", nil)
	f.produce(&core.Message{RoutingKey: "first"})
	f.counts("dead", stressTotal-20, 0)
	f.equal(f.Delayed(), 0)
	var next [stressProducers]uint64
	for _, d := range dispatched(f.consume("dead", 0)) {
		if d.ID.Lo != next[d.ID.Hi] {
			t.Fatalf("got message %d of producer %d, want %d", d.ID.Lo, d.ID.Hi, next[d.ID.Hi])
		}
		next[d.ID.Hi]++
	}
}
