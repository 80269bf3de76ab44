// Package embedded is the target that runs a scenario on the broker of package core.
//
// Bodies are shared, not copied, so a stamp travels beside its body as the
// publishing's ID. Nothing is allocated for a message unless a queue limits its bytes.
package embedded

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/matchers"
	"github.com/mqbench/mqbench/workloads/target"
)

// Options choose the broker's matcher and its number of locks.
type Options struct {
	Matcher string
	Shards  int
}

// Traits are those of the embedded broker.
var Traits = target.Traits{
	PeakInFlight: 16_384, SpreadInFlight: 1_000_000, MostInFlight: 1_000_000, Refill: 4096,
	DrainPoll: time.Millisecond, Settle: 50 * time.Millisecond,
}

// Open starts a broker with the setup's topology. It is a target.Opener.
func (o Options) Open(_ context.Context, setup target.Setup) (target.Target, error) {
	newMatcher, err := matchers.Factory(o.Matcher)
	if err != nil {
		return nil, err
	}
	t := &broker{setup: setup, queues: make(map[string]int, len(setup.Topology.Queues))}
	for i, q := range setup.Topology.Queues {
		limits, err := q.Limits()
		if err != nil {
			return nil, err
		}
		t.queues[q.Name], t.overflow = i, append(t.overflow, limits.Overflow)
		t.deadLetters = t.deadLetters || limits.HasDeadLetterExchange
		if limits.MaxBytes >= 0 && t.body == nil {
			t.body = make([]byte, setup.Size)
		}
	}
	t.core = core.New(core.Options{Shards: o.Shards, OnDrop: t.dropped, NewMatcher: newMatcher, Clock: setup.Clock, TrimStreams: true})
	if err := t.core.Declare(setup.Topology); err != nil {
		t.core.Close()
		return nil, err
	}
	for _, q := range setup.Topology.Queues {
		gauge, _ := t.core.Gauge(q.Name) // it has just been declared
		t.gauges = append(t.gauges, gauge)
	}
	return t, nil
}

type broker struct {
	core  *core.Broker
	setup target.Setup
	// body is what all bodies are cut from. It is nil if no queue counts their bytes.
	body     []byte
	queues   map[string]int
	overflow []core.Overflow // by queue
	gauges   []core.Gauge
	// deadLetters says that some queue has a dead-letter exchange.
	deadLetters bool
	publishing  atomic.Int64 // about how long core has taken over all publishes
}

func stampOf(id core.ID) target.Stamp { return target.Stamp{ID: id.Hi, Time: time.Duration(id.Lo)} }

func (b *broker) dropped(name string, reason core.Reason, p core.Publishing) {
	queue := b.queues[name]
	if reason == core.MaxLen && b.overflow[queue] == core.RejectPublish {
		b.setup.Events.Refused(queue, b.via(p.Message), stampOf(p.ID))
		return
	}
	b.setup.Events.Died(append([]target.Death{{Queue: queue, Reason: reason, Count: 1}}, b.deaths(p.Message)...), stampOf(p.ID))
}

func (b *broker) deaths(m *core.Message) (deaths []target.Death) {
	for _, d := range m.Deaths() {
		deaths = append(deaths, target.Death{Queue: b.queues[d.Queue], Reason: d.Reason, Count: d.Count})
	}
	return deaths
}

func (b *broker) via(m *core.Message) target.Via {
	if deaths := b.deaths(m); deaths != nil {
		return b.setup.Events.Via(deaths)
	}
	return target.Direct
}

func (b *broker) Publisher(context.Context, int) (target.Publisher, error) {
	return &publisher{broker: b, core: b.core.NewPublisher()}, nil
}

func (b *broker) Subscribe(_ context.Context, queue int, options target.SubscribeOptions) (target.Subscription, error) {
	declared := b.setup.Topology.Queues[queue]
	consumer, err := b.core.Consume(declared.Name, core.ConsumeOptions{
		Prefetch: options.Prefetch, AutoAck: options.AutoAck, OnDelivery: options.OnDelivery, FromFirst: declared.Type() == core.Stream,
	})
	if err != nil {
		return nil, err
	}
	return &subscription{broker: b, core: consumer}, nil
}

func (b *broker) Bind(_ context.Context, binding core.Binding) error { return b.core.Bind(binding) }

func (b *broker) Unbind(_ context.Context, binding core.Binding) error { return b.core.Unbind(binding) }

func (b *broker) Status(context.Context) (target.Status, error) {
	status := target.Status{Ready: make([]int, len(b.queues)), InTransit: b.core.Delayed() > 0}
	for i, gauge := range b.gauges {
		ready, unacked := gauge.Read()
		status.Ready[i], status.Unacked = ready, status.Unacked+unacked
	}
	// Asked again, as a copy may have left its queue while the queues were read.
	status.InTransit = status.InTransit || b.core.Delayed() > 0
	return status, nil
}

func (b *broker) Close(context.Context) (target.Report, error) {
	b.core.Close()
	report := target.Report{Broker: "embedded"}
	if b.setup.Clock == nil {
		report.HeldUp = time.Duration(b.publishing.Load())
	}
	return report, nil
}

type publisher struct {
	core   *core.Publisher
	broker *broker
	batch  []core.Publishing
	calls  uint
}

func (p *publisher) Publish(_ context.Context, sends []target.Send) (int, error) {
	if cap(p.batch) < len(sends) {
		p.batch = make([]core.Publishing, 2*len(sends))
	}
	batch, messages, body := p.batch[:len(sends)], p.broker.setup.Messages, p.broker.body
	for i := range sends {
		send := &sends[i]
		batch[i] = core.Publishing{Message: &messages[send.Message], ID: core.ID{Hi: send.Stamp.ID, Lo: uint64(send.Stamp.Time)}}
	}
	for i := 0; i < len(sends) && body != nil; i++ {
		sized := *batch[i].Message
		sized.Body, batch[i].Message = body[:sends[i].Size], &sized
	}
	// Reading the clock would cost more than a small batch, so only some are timed.
	const timedEvery = 64
	if p.calls++; p.calls%timedEvery != 0 {
		return p.core.PublishBatch(batch)
	}
	began := time.Now()
	n, err := p.core.PublishBatch(batch)
	p.broker.publishing.Add(timedEvery * int64(time.Since(began)))
	return n, err
}

type subscription struct {
	broker *broker
	core   *core.Consumer
	batch  []core.Delivery // grows with use, as most of 10,000 queues' consumers never need one
}

func (s *subscription) Poll(buf []target.Delivery) (n int, _ error) {
	var few [4]core.Delivery
	for n < len(buf) {
		batch := few[:]
		if s.batch != nil {
			batch = s.batch
		}
		batch = batch[:min(len(batch), len(buf)-n)]
		got := s.core.Poll(batch)
		s.convert(batch[:got], buf[n:])
		if n += got; got < len(batch) {
			break
		}
		if n > len(s.batch) {
			s.batch = make([]core.Delivery, min(4*n, len(buf)))
		}
	}
	return n, nil
}

func (s *subscription) convert(batch []core.Delivery, buf []target.Delivery) {
	buf = buf[:len(batch)]
	for i := range batch {
		d := &batch[i]
		buf[i] = target.Delivery{Stamp: stampOf(d.ID), Tag: d.Tag, Redelivered: d.Redelivered}
	}
	// Looking into messages costs a cache miss each, so it is left to the topologies that need it.
	for i := 0; i < len(batch) && s.broker.deadLetters; i++ {
		buf[i].Via = s.broker.via(batch[i].Message)
	}
}

func (s *subscription) Ack(tags []uint64, multiple bool) error { return s.core.AckEach(tags, multiple) }

func (s *subscription) Nack(tag uint64, requeue bool) error { return s.core.Nack(tag, false, requeue) }

func (s *subscription) Close() { s.core.Close() }
