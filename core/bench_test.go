package core_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/matchers"
)

// A load is a closed-loop benchmark through the whole broker. One operation is one
// delivered and acknowledged copy.
type load struct {
	options   core.Options
	topology  core.Topology
	messages  []*core.Message // each reaches the same number of consumed queues
	copies    int             // that number; 1 by default
	producers int             // 1 by default
	consumers int             // for each queue without arguments; 1 by default
	prefetch  int             // 256 by default
	batch     int             // 64 by default
}

func orDefault(value, fallback int) int {
	if value == 0 {
		return fallback
	}
	return value
}

// A window bounds the copies that are published and not consumed.
type window struct {
	free    atomic.Int64
	waiting atomic.Bool
	size    int64
	mu      sync.Mutex
	drained sync.Cond
}

func newWindow(size int) *window {
	w := &window{size: int64(size)}
	w.free.Store(w.size)
	w.drained.L = &w.mu
	return w
}

func (w *window) take(n int) {
	if w.free.Load() < int64(n) {
		w.await(w.size / 2)
	}
	w.free.Add(-int64(n))
}

func (w *window) await(free int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.waiting.Store(true); w.free.Load() < free; w.waiting.Store(true) {
		w.drained.Wait()
	}
}

func (w *window) give(n int) {
	if w.free.Add(int64(n)) >= w.size/2 && w.waiting.Load() {
		w.mu.Lock()
		w.waiting.Store(false)
		w.drained.Broadcast()
		w.mu.Unlock()
	}
}

func (l load) run(b *testing.B) {
	f := newFixture(b, l.options)
	f.ok(f.Declare(l.topology))
	copies, producers, batch := orDefault(l.copies, 1), orDefault(l.producers, 1), orDefault(l.batch, 64)
	w := newWindow(max(1<<14, 4*copies*batch, 16*len(l.topology.Queues)))
	ctx, stop := context.WithCancel(b.Context())
	var consuming, publishing sync.WaitGroup
	for _, q := range l.topology.Queues {
		for i := 0; i < orDefault(l.consumers, 1) && q.Arguments == nil; i++ {
			c := f.consume(q.Name, orDefault(l.prefetch, 256))
			buf, tags := make([]core.Delivery, 256), make([]uint64, 256)
			consuming.Go(func() { ackAll(ctx, b, c, buf, tags, w) })
		}
	}
	runtime.GC()
	b.ReportAllocs()
	b.ResetTimer()
	for i := range producers {
		publishing.Go(func() {
			p, publishings := f.NewPublisher(), make([]core.Publishing, batch)
			next := i * len(l.messages) / producers
			for left := (b.N-1)/copies/producers + 1; left > 0; left -= batch {
				publishings = publishings[:min(left, batch)]
				for j := range publishings {
					publishings[j] = core.Publishing{Message: l.messages[next], ID: core.ID{Lo: uint64(left - j)}}
					if next++; next == len(l.messages) {
						next = 0
					}
				}
				w.take(copies * len(publishings))
				if _, err := p.PublishBatch(publishings); err != nil {
					b.Error(err)
				}
			}
		})
	}
	publishing.Wait()
	w.await(w.size)
	b.StopTimer()
	stop()
	consuming.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "copies/s")
}

func ackAll(ctx context.Context, b *testing.B, c *core.Consumer, buf []core.Delivery, tags []uint64, w *window) {
	for {
		n, err := c.Receive(ctx, buf)
		if err != nil {
			return
		}
		for i := range n {
			tags[i] = buf[i].Tag
		}
		if err := c.AckEach(tags[:n], false); err != nil {
			b.Error(err)
		}
		w.give(n)
	}
}

func queues(n int) []core.Queue {
	list := make([]core.Queue, n)
	for i := range list {
		list[i].Name = numbered("q", i)
	}
	return list
}

// byName sends to each of n queues through the default exchange, in random order.
func byName(n int) load {
	l := load{topology: core.Topology{Queues: queues(n)}}
	for _, q := range l.topology.Queues {
		l.messages = append(l.messages, &core.Message{RoutingKey: q.Name})
	}
	return l.shuffled()
}

func (l load) shuffled() load {
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(l.messages), func(i, j int) {
		l.messages[i], l.messages[j] = l.messages[j], l.messages[i]
	})
	return l
}

// bound spreads bindings of exchange "x" over queues, with a message that hits each.
func bound(kind core.ExchangeType, bindings, queueCount int) load {
	l := load{topology: core.Topology{Exchanges: []core.Exchange{{Name: "x", Type: kind}}, Queues: queues(queueCount)}}
	for i := range bindings {
		binding := core.Binding{Source: "x", Destination: l.topology.Queues[i%queueCount].Name}
		m := &core.Message{Exchange: "x"}
		switch kind {
		case core.Direct:
			binding.RoutingKey, m.RoutingKey = numbered("order.created.", i), numbered("order.created.", i)
		case core.Topic:
			binding.RoutingKey, m.RoutingKey = fmt.Sprintf("shop%d.*.item%d", i%100, i), fmt.Sprintf("shop%d.created.item%d", i%100, i)
		case core.Headers:
			binding.Arguments = core.Table{"app": "shop", "region": numbered("r", i%100), "tenant": i / 100}
			m.Headers = core.Table{"app": "shop", "region": numbered("r", i%100), "tenant": i / 100}
		case core.Fanout:
			l.copies = bindings
		}
		l.topology.Bindings = append(l.topology.Bindings, binding)
		l.messages = append(l.messages, m)
	}
	return l.shuffled()
}

// each runs a benchmark for each value of one setting.
func each[T any](b *testing.B, setting string, values []T, build func(T) load) {
	for _, value := range values {
		b.Run(fmt.Sprintf("%s=%v", setting, value), func(b *testing.B) { build(value).run(b) })
	}
}

func BenchmarkExchange(b *testing.B) {
	b.Run("type=default", byName(1).run)
	kinds := []core.ExchangeType{core.Direct, core.Topic, core.Headers}
	each(b, "type", kinds, func(kind core.ExchangeType) load { return bound(kind, 64, 1) })
	b.Run("type=fanout", bound(core.Fanout, 1, 1).run)
}

func BenchmarkTopicMatcher(b *testing.B) {
	each(b, "matcher", matchers.Names(), func(name string) load {
		l := bound(core.Topic, 64, 1)
		l.options = withMatcher(b, name)
		return l
	})
}

func BenchmarkPrefetch(b *testing.B) {
	each(b, "prefetch", []int{1, 10, 100, 256, 1000, core.MaxPrefetch}, func(prefetch int) load {
		l := byName(1)
		l.prefetch = prefetch
		return l
	})
}

func BenchmarkBatch(b *testing.B) {
	each(b, "batch", []int{1, 8, 64, 1024}, func(batch int) load {
		l := byName(1)
		l.batch = batch
		return l
	})
}

func BenchmarkShards(b *testing.B) {
	each(b, "shards", []int{1, 4, core.DefaultShards}, func(shards int) load {
		l := byName(16)
		l.options.Shards, l.producers = shards, 8
		return l
	})
}

func BenchmarkWorkQueue(b *testing.B) {
	each(b, "consumers", []int{4, 1000, 10_000}, func(consumers int) load {
		l := byName(1)
		l.producers, l.consumers, l.prefetch = 4, consumers, 100
		return l
	})
}

func BenchmarkQueues(b *testing.B) {
	each(b, "queues", []int{10, 1000, 10_000}, byName)
}

func BenchmarkFanOut(b *testing.B) {
	each(b, "queues", []int{4, 1000, 10_000}, func(n int) load { return bound(core.Fanout, n, n) })
}

func BenchmarkDirect(b *testing.B) {
	each(b, "bindings", []int{100_000, 1_000_000}, func(n int) load { return bound(core.Direct, n, 1) })
}

func BenchmarkHeaders(b *testing.B) {
	each(b, "bindings", []int{10_000, 100_000}, func(n int) load { return bound(core.Headers, n, 1) })
}

// chain leads through n direct exchanges to one queue, by bindings or as alternates.
func chain(n int, alternates bool) load {
	l := load{topology: core.Topology{Queues: queues(1)}, messages: []*core.Message{{Exchange: "x0", RoutingKey: "key"}}}
	t := &l.topology
	for i := range n {
		x, next := core.Exchange{Name: numbered("x", i), Type: core.Direct}, numbered("x", i+1)
		switch {
		case i == n-1:
			t.Bindings = append(t.Bindings, core.Binding{Source: x.Name, Destination: "q0", RoutingKey: "key"})
		case alternates:
			x.Arguments = core.Table{"alternate-exchange": next}
		default:
			t.Bindings = append(t.Bindings, core.Binding{Source: x.Name, Destination: next, ToExchange: true, RoutingKey: "key"})
		}
		t.Exchanges = append(t.Exchanges, x)
	}
	return l
}

func BenchmarkExchangeChain(b *testing.B) {
	each(b, "exchanges", []int{3, 30}, func(n int) load { return chain(n, false) })
}

func BenchmarkAlternateChain(b *testing.B) {
	each(b, "exchanges", []int{3, 30}, func(n int) load { return chain(n, true) })
}

func BenchmarkDeadLetter(b *testing.B) {
	limits := map[string]core.Table{"expired": {"x-message-ttl": 1}, "maxlen": {"x-max-length": 0}}
	for _, reason := range []string{"expired", "maxlen"} {
		each(b, "reason="+reason+"/messages", []int{1, 10_000}, func(distinct int) load {
			hold := core.Queue{Name: "hold", Arguments: deadLetterTo("q0", limits[reason])}
			l := load{topology: core.Topology{Queues: append(queues(1), hold)}}
			for range distinct {
				l.messages = append(l.messages, &core.Message{RoutingKey: "hold"})
			}
			return l
		})
	}
}

func BenchmarkExpiration(b *testing.B) {
	l := byName(1)
	l.messages[0].Expiration = "600000"
	l.run(b)
}

func BenchmarkDelayedExchange(b *testing.B) {
	l := bound(core.Direct, 64, 1)
	l.topology.Exchanges[0] = core.Exchange{Name: "x", Type: core.Delayed, Arguments: core.Table{"x-delayed-type": "direct"}}
	for i, m := range l.messages {
		m.Headers = core.Table{"x-delay": 1 + i%2}
	}
	l.run(b)
}

var exchangeTypes = []core.ExchangeType{core.Direct, core.Fanout, core.Topic, core.Headers}

func BenchmarkDeclare(b *testing.B) {
	for _, kind := range []core.ExchangeType{core.Direct, core.Topic} {
		for _, n := range []int{100_000, 1_000_000} {
			b.Run(fmt.Sprintf("type=%s/bindings=%d", kind, n), func(b *testing.B) {
				topology := bound(kind, n, n/100).topology
				before := liveHeap()
				var broker *core.Broker
				for b.Loop() {
					broker = core.New(core.Options{})
					if err := broker.Declare(topology); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/binding")
				b.ReportMetric((liveHeap()-before)/float64(n), "B/binding")
				runtime.KeepAlive(topology)
				broker.Close()
			})
		}
	}
}

func liveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkChurn unbinds and binds again, while another goroutine routes.
func BenchmarkChurn(b *testing.B) {
	for _, kind := range exchangeTypes {
		for _, n := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("type=%s/bindings=%d", kind, n), func(b *testing.B) {
				l, f := bound(kind, n, n), newFixture(b, core.Options{})
				f.ok(f.Declare(l.topology))
				var done atomic.Bool
				var routing sync.WaitGroup
				routing.Go(func() {
					var names []string
					for i := 0; !done.Load(); i++ {
						names, _ = f.Route(l.messages[i%n], names[:0])
					}
				})
				for i := 0; b.Loop(); i++ {
					binding := l.topology.Bindings[i*7919%n]
					if f.Unbind(binding) != nil || f.Bind(binding) != nil {
						b.Error("the binding was refused")
					}
				}
				done.Store(true)
				routing.Wait()
			})
		}
	}
}

func BenchmarkRoute(b *testing.B) {
	for _, kind := range []core.ExchangeType{core.Direct, core.Topic, core.Headers} {
		for _, n := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("type=%s/bindings=%d", kind, n), func(b *testing.B) {
				l, f := bound(kind, n, 4), newFixture(b, core.Options{})
				f.ok(f.Declare(l.topology))
				b.Run("trace=false", func(b *testing.B) {
					var names []string
					for i := 0; b.Loop(); i++ {
						if names, _ = f.Route(l.messages[i%n], names[:0]); len(names) != 1 {
							b.Fatal(names)
						}
					}
				})
				b.Run("trace=true", func(b *testing.B) {
					for i := 0; b.Loop(); i++ {
						if trace, _ := f.Trace(l.messages[i%n]); len(trace.Queues) != 1 {
							b.Fatal(trace)
						}
					}
				})
			})
		}
	}
}
