// Package embedded is the target that runs a scenario on the broker of package core.
//
// Bodies are shared, not copied, so a stamp travels beside its body as the
// publishing's ID and nothing is allocated for a message.
package embedded

import (
	"context"
	"slices"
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

// Open starts a broker with the setup's topology. It is a target.Opener.
func (o Options) Open(_ context.Context, setup target.Setup) (target.Target, error) {
	newMatcher, err := matchers.Factory(o.Matcher)
	if err != nil {
		return nil, err
	}
	t := &broker{setup: setup, messages: slices.Clone(setup.Messages), queues: make(map[string]int, len(setup.Topology.Queues))}
	body := make([]byte, setup.Size)
	for i := range t.messages {
		t.messages[i].Body = body
	}
	for i, q := range setup.Topology.Queues {
		limits, err := q.Limits()
		if err != nil {
			return nil, err
		}
		t.queues[q.Name], t.overflow = i, append(t.overflow, limits.Overflow)
		t.deadLetters = t.deadLetters || limits.HasDeadLetterExchange
	}
	t.core = core.New(core.Options{Shards: o.Shards, OnDrop: t.dropped, NewMatcher: newMatcher})
	if err := t.core.Declare(setup.Topology); err != nil {
		t.core.Close()
		return nil, err
	}
	return t, nil
}

type broker struct {
	core     *core.Broker
	setup    target.Setup
	messages []core.Message
	queues   map[string]int
	overflow []core.Overflow // by queue
	// deadLetters says that some queue has a dead-letter exchange.
	deadLetters bool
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
	for _, d := range core.Deaths(m.Headers) {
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
	return &publisher{core: b.core.NewPublisher(), messages: b.messages}, nil
}

func (b *broker) Subscribe(_ context.Context, queue int, options target.SubscribeOptions) (target.Subscription, error) {
	consumer, err := b.core.Consume(b.setup.Topology.Queues[queue].Name, core.ConsumeOptions{Prefetch: options.Prefetch, AutoAck: options.AutoAck})
	if err != nil {
		return nil, err
	}
	return &subscription{broker: b, core: consumer}, nil
}

func (b *broker) Bind(_ context.Context, binding core.Binding) error { return b.core.Bind(binding) }

func (b *broker) Unbind(_ context.Context, binding core.Binding) error { return b.core.Unbind(binding) }

func (b *broker) Status(context.Context) (target.Status, error) {
	status := target.Status{Ready: make([]int, len(b.queues)), InTransit: b.core.Delayed() > 0}
	for i, q := range b.setup.Topology.Queues {
		queue, err := b.core.QueueStatus(q.Name)
		if err != nil {
			return status, err
		}
		status.Ready[i] = queue.Ready
		status.Unacked += queue.Unacked
	}
	// Asked again, as a copy may have left its queue while the queues were read.
	status.InTransit = status.InTransit || b.core.Delayed() > 0
	return status, nil
}

func (b *broker) Close(context.Context) (target.Report, error) {
	b.core.Close()
	return target.Report{Broker: "embedded"}, nil
}

type publisher struct {
	core     *core.Publisher
	messages []core.Message
	batch    []core.Publishing
}

func (p *publisher) Publish(_ context.Context, sends []target.Send) (int, error) {
	if cap(p.batch) < len(sends) {
		p.batch = make([]core.Publishing, 2*len(sends))
	}
	batch := p.batch[:len(sends)]
	for i := range sends {
		send := &sends[i]
		batch[i] = core.Publishing{Message: &p.messages[send.Message], ID: core.ID{Hi: send.Stamp.ID, Lo: uint64(send.Stamp.Time)}}
	}
	return p.core.PublishBatch(batch)
}

type subscription struct {
	broker *broker
	core   *core.Consumer
	batch  []core.Delivery
}

func (s *subscription) Receive(ctx context.Context, buf []target.Delivery) (int, error) {
	if len(s.batch) != len(buf) {
		s.batch = make([]core.Delivery, len(buf))
	}
	n, err := s.core.Receive(ctx, s.batch)
	batch, buf := s.batch[:n], buf[:n]
	for i := range batch {
		d := &batch[i]
		buf[i] = target.Delivery{Stamp: stampOf(d.ID), Tag: d.Tag, Redelivered: d.Redelivered}
	}
	// Looking into messages costs a cache miss each, so it is left to the topologies that need it.
	if s.broker.deadLetters {
		for i := range batch {
			buf[i].Via = s.broker.via(batch[i].Message)
		}
	}
	return n, err
}

func (s *subscription) Ack(tags []uint64, multiple bool) error { return s.core.AckEach(tags, multiple) }
