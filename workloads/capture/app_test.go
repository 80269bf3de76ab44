package capture

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/topology/management"
	mock "github.com/mqbench/mqbench/topology/management/managementtest"
)

// An app is an application with known settings. It runs on the embedded broker and a fake clock, behind the mock API.
type app struct {
	core.Topology
	senders []sender
	workers []worker
	// sharedChannel puts all consumers on one channel, and unlisted hides consumers and channels from the lists.
	sharedChannel, unlisted bool

	mutex    sync.Mutex
	broker   *core.Broker
	counts   map[string]map[string]int // by "queue NAME", "exchange NAME" or "consumer N"
	gauges   []core.QueueStatus
	counters map[string]mock.Object
	channels []mock.Object
}

const bodySize = 700

type sender struct {
	exchange, key string
	rate          float64
	paced         bool
	uncounted     bool // as delayed messages are
}

type worker struct {
	queue               string
	consumers, prefetch int
	work                time.Duration // exponential, unless constant
	constant            bool
	concurrent, autoAck bool
	reject, requeue     float64
}

func queues(names ...string) (declared []core.Queue) {
	for _, name := range names {
		declared = append(declared, core.Queue{Name: name})
	}
	return declared
}

// bindings takes a key and a queue for each.
func bindings(exchange string, pairs ...string) (declared []core.Binding) {
	for i := 0; i < len(pairs); i += 2 {
		declared = append(declared, core.Binding{Source: exchange, RoutingKey: pairs[i], Destination: pairs[i+1]})
	}
	return declared
}

func (a *app) count(object, counter string, n int) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.counts[object] == nil {
		a.counts[object] = map[string]int{}
	}
	a.counts[object][counter] += n
}

// capture runs the app, and watches it once it has settled.
func (a *app) capture(t *testing.T, duration time.Duration) (s *System) {
	synctest.Test(t, func(t *testing.T) {
		a.broker, a.counts = core.New(core.Options{}), map[string]map[string]int{}
		if err := a.broker.Declare(a.Topology); err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		for i, s := range a.senders {
			running.Go(func() { a.send(ctx, s, rand.New(rand.NewPCG(1, uint64(i)))) })
		}
		a.eachConsumer(func(w worker, name string, number uint64) {
			running.Go(func() { a.consume(ctx, &running, w, name, rand.New(rand.NewPCG(2, number))) })
		})
		running.Go(func() { a.collect(ctx) })
		time.Sleep(4*interval + time.Second)
		s = watch(t.Context(), t, &mock.API{List: a.list}, duration)
		stop()
		running.Wait()
		a.broker.Close()
	})
	return s
}

func watch(ctx context.Context, t testing.TB, api *mock.API, duration time.Duration) *System {
	t.Helper()
	s, err := tryWatch(ctx, api, duration)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func tryWatch(ctx context.Context, api *mock.API, duration time.Duration) (*System, error) {
	client, err := management.Connect(ctx, management.Options{URL: mock.Login("http://broker"), Transport: api})
	if err != nil {
		return nil, err
	}
	return Watch(ctx, client, duration, func(Progress) {})
}

func (a *app) eachConsumer(visit func(w worker, name string, number uint64)) {
	number := uint64(0)
	for _, w := range a.workers {
		for range w.consumers {
			number++
			visit(w, fmt.Sprint("consumer ", number), number)
		}
	}
}

func (a *app) send(ctx context.Context, s sender, random *rand.Rand) {
	m := &core.Message{Exchange: s.exchange, RoutingKey: s.key}
	reached, _ := a.broker.Route(m, nil)
	for ctx.Err() == nil {
		gap := 1.0
		if !s.paced {
			gap = random.ExpFloat64()
		}
		time.Sleep(time.Duration(gap / s.rate * float64(time.Second)))
		if a.broker.Publish(m, false) != nil || s.uncounted {
			continue
		}
		a.count("exchange "+s.exchange, "publish_in", 1)
		a.count("exchange "+s.exchange, "publish_out", len(reached))
		for _, queue := range reached {
			a.count("queue "+queue, "publish", 1)
		}
	}
}

func (a *app) consume(ctx context.Context, running *sync.WaitGroup, w worker, name string, random *rand.Rand) {
	consumer, _ := a.broker.Consume(w.queue, core.ConsumeOptions{Prefetch: w.prefetch, AutoAck: w.autoAck})
	for buf := make([]core.Delivery, 1); ctx.Err() == nil; {
		if _, err := consumer.Receive(ctx, buf); err != nil {
			return
		} else if w.autoAck {
			a.count("queue "+w.queue, "deliver_no_ack", 1)
			continue
		}
		tag, work, fate := buf[0].Tag, time.Duration(random.ExpFloat64()*float64(w.work)), random.Float64()
		if w.constant {
			work = w.work
		}
		handle := func() {
			a.count(name, "working", 1)
			time.Sleep(work)
			a.count(name, "working", -1)
			a.count("queue "+w.queue, "deliver", 1)
			switch {
			case fate < w.reject:
				_ = consumer.Nack(tag, false, false)
			case fate < w.reject+w.requeue:
				_ = consumer.Nack(tag, false, true)
				a.count("queue "+w.queue, "redeliver", 1)
			default:
				_ = consumer.Ack(tag, false)
				a.count("queue "+w.queue, "ack", 1)
			}
		}
		if w.concurrent {
			running.Go(handle)
		} else {
			handle()
		}
	}
}

// collect renews the statistics as RabbitMQ does: the queues' gauges at one moment, and what channels count at another.
func (a *app) collect(ctx context.Context) {
	for ctx.Err() == nil {
		time.Sleep(interval / 2)
		a.mutex.Lock()
		a.counters, a.channels = map[string]mock.Object{}, []mock.Object{}
		for object, counts := range a.counts {
			a.counters[object] = mock.Object{}
			for counter, n := range counts {
				a.counters[object][counter] = n
			}
			a.channels = append(a.channels, mock.Object{"name": object, "messages_unacknowledged": counts["working"]})
		}
		for _, q := range a.broker.Queues() {
			if counters := a.counters["queue "+q.Name]; counters != nil {
				counters["deliver"] = a.counts["queue "+q.Name]["deliver"] + q.Unacked
			}
		}
		a.mutex.Unlock()
		time.Sleep(interval / 2)
		a.mutex.Lock()
		a.gauges = a.broker.Queues()
		a.mutex.Unlock()
	}
}

func (a *app) list(name string) (items []mock.Object) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	switch name {
	case "queues":
		for _, q := range a.gauges {
			items = append(items, mock.Object{
				"name": q.Name, "arguments": q.Arguments, "consumers": q.Consumers, "message_stats": a.counters["queue "+q.Name],
				"messages_ready": q.Ready, "messages_unacknowledged": q.Unacked, "message_bytes": bodySize * (q.Ready + q.Unacked),
			})
		}
	case "totals":
		for _, q := range a.broker.Queues() {
			items = append(items, mock.Object{
				"name": q.Name, "type": q.Type(), "messages_ready": q.Ready, "messages_unacknowledged": q.Unacked,
			})
		}
	case "exchanges":
		for _, x := range a.broker.Exchanges() {
			items = append(items, mock.Object{"name": x.Name, "type": x.Type, "message_stats": a.counters["exchange "+x.Name]})
		}
	case "bindings":
		for _, b := range a.Bindings {
			items = append(items, mock.Object{"source": b.Source, "destination": b.Destination, "routing_key": b.RoutingKey})
		}
	case "channels":
		if !a.unlisted {
			items = append([]mock.Object{{"name": "shared", "messages_unacknowledged": 1}}, a.channels...)
		}
	}
	a.eachConsumer(func(w worker, channel string, _ uint64) {
		if a.sharedChannel {
			channel = "shared"
		}
		if name == "consumers" && !a.unlisted || name == "queues/"+w.queue {
			items = append(items, mock.Object{
				"queue": mock.Object{"name": w.queue}, "channel_details": mock.Object{"name": channel},
				"prefetch_count": w.prefetch, "ack_required": !w.autoAck,
			})
		}
	})
	return items
}
