package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/target"
	"github.com/mqbench/mqbench/workloads/wire"
)

// existing is the Target of publish and consume: the user's own exchanges and queues, under their own names.
// It only asks whether they exist, and never declares, binds or deletes.
type existing struct {
	broker  *broker // not embedded, as its other methods would change the topology
	wire    *wire.Wire
	replies *subscription // nil unless messages ask for them

	// unseen marks each queue that held messages at the start, until a consumer has looked at the first.
	unseen []atomic.Bool
	// taking ends when a consumer meets a message that must stay.
	taking     context.Context
	stopTaking context.CancelFunc
	// stopping counts the consumers that were told to stop, and may still get deliveries.
	stopping atomic.Int64
}

// OpenExisting returns a target that uses the setup's names as they are. Its subscriptions are [target.Stoppable].
func (o Options) OpenExisting(ctx context.Context, setup target.Setup, w *wire.Wire) (target.Target, error) {
	l := &layout{}
	for _, q := range setup.Topology.Queues {
		l.queues = append(l.queues, queue{name: q.Name, original: q.Name})
	}
	for _, m := range setup.Messages {
		// A delayed exchange returns every mandatory message that it holds back.
		sent := message{m.Exchange, m.RoutingKey, convertTable[amqp.Table](m.Headers), m.Expiration, m.Priority, m.Delay() <= 0}
		if l.messages = append(l.messages, sent); len(m.Exchange) > core.MaxNameBytes || !encodable(sent.headers) {
			return nil, fmt.Errorf("the message with key %.40q has an exchange or a header that AMQP cannot carry", m.RoutingKey)
		}
	}
	c, nodes, err := o.connect(ctx)
	if err != nil {
		return nil, err
	}
	closeAll(ctx, nodes)
	c.stamps = inHeader
	e := &existing{broker: &broker{client: c, layout: l, events: setup.Events}, wire: w, unseen: make([]atomic.Bool, len(l.queues))}
	e.taking, e.stopTaking = context.WithCancel(context.Background())
	if w.Reply {
		e.replies = &subscription{broker: e.broker, lifetime: c.running}
	}
	if err := c.await(ctx, func() error { return e.check(ctx) }); err != nil {
		c.halt(ctx)
		return nil, err
	}
	return e, nil
}

// check makes sure that every exchange and queue is there, and keeps the control connection up.
func (e *existing) check(ctx context.Context) error {
	b := e.broker
	idle := func(_ *session, ch *amqp.Channel) (func(), error) { return closing(ch), nil }
	if err := b.control.keep(ctx, channelUser{lifetime: b.running, attach: idle}); err != nil {
		return err
	}
	s, err := b.control.session(ctx)
	if err != nil {
		return err
	}
	checked := map[string]bool{"": true}
	for _, m := range b.layout.messages {
		if checked[m.exchange] {
			continue
		}
		checked[m.exchange] = true
		// A user who may publish need not be allowed to ask.
		err := s.call(func(ch *amqp.Channel) error {
			return ch.ExchangeDeclarePassive(m.exchange, "", true, false, false, false, nil)
		})
		if refused := refusal(err); err != nil && (refused == nil || refused.Code != amqp.AccessRefused) {
			return fmt.Errorf("cannot publish, and mqbench declares nothing here: %w", err)
		}
	}
	status, err := e.poll(ctx)
	if err != nil {
		return fmt.Errorf("cannot use a queue, and mqbench declares nothing here: %w", err)
	}
	for queue, ready := range status.Ready {
		e.unseen[queue].Store(ready > 0 && e.wire.Careful)
	}
	return nil
}

var errUnchangeable = errors.New("a user's own topology is never changed")

func (*existing) Bind(context.Context, core.Binding) error   { return errUnchangeable }
func (*existing) Unbind(context.Context, core.Binding) error { return errUnchangeable }

func (e *existing) Close(ctx context.Context) (target.Report, error) { return e.broker.halt(ctx), nil }

func (e *existing) Status(ctx context.Context) (target.Status, error) {
	return e.broker.status(ctx, e.poll)
}

func (e *existing) poll(ctx context.Context) (target.Status, error) {
	b, began := e.broker, time.Now()
	status := target.Status{Ready: make([]int, len(b.layout.queues)), Consumers: make([]int, len(b.layout.queues))}
	err := b.ask(ctx, len(b.layout.queues), func(ch *amqp.Channel, i int) error {
		if i == 0 && e.replies != nil {
			return nil
		}
		state, err := b.layout.queues[i].inspect(ch)
		status.Ready[i], status.Consumers[i] = state.Messages, state.Consumers
		return err
	})
	for _, s := range b.liveSubscriptions() {
		unacked, _ := s.progress()
		status.Unacked += unacked
	}
	status.InTransit = b.unsettled(began) || e.stopping.Load() > 0
	return status, err
}

func (e *existing) Publisher(ctx context.Context, producer int) (target.Publisher, error) {
	return e.broker.addPublisher(ctx, producer, &composer{existing: e, filling: e.wire.Filling(), headers: amqp.Table{}})
}

// A composer makes one producer's messages, and reads what comes back.
type composer struct {
	*existing
	filling *wire.Filling
	headers amqp.Table
	scratch []byte
}

// zeros is the body of every message that has only a size.
var zeros [core.MaxBodyBytes]byte

// compose fills in a message, which is valid until the next call.
func (c *composer) compose(p *amqp.Publishing, send target.Send) {
	m, mark := &c.wire.Messages[send.Message], c.wire.Mark(send.Stamp)
	clear(c.headers)
	maps.Copy(c.headers, p.Headers)
	p.Headers, c.headers[wire.Header] = c.headers, mark
	p.ContentType, p.ContentEncoding, p.ReplyTo = m.ContentType, m.ContentEncoding, m.ReplyTo
	p.Type, p.UserId, p.AppId = m.Type, m.UserID, m.AppID
	c.filling.Next()
	p.MessageId = string(c.filling.Fill(m.MessageID, &c.scratch))
	if p.CorrelationId = string(c.filling.Fill(m.CorrelationID, &c.scratch)); c.replies != nil {
		p.CorrelationId, p.ReplyTo = mark, c.broker.layout.queues[0].name
	}
	if m.Timestamp {
		p.Timestamp = time.Now()
	}
	if p.Body = zeros[:send.Size]; m.Body != nil {
		p.Body = c.filling.Fill(m.Body, &c.scratch)
	}
}

func markOf(headers amqp.Table) string {
	mark, _ := headers[wire.Header].(string)
	return mark
}

// listen takes the replies to what is published on a channel, which direct reply-to gives to that channel alone.
func (c *composer) listen(ch *amqp.Channel) error {
	if c.replies == nil {
		return nil
	}
	replies, err := ch.Consume(c.broker.layout.queues[0].name, consumerTag, true, false, false, false, nil)
	if err == nil {
		c.broker.spawn(func() {
			for d := range replies {
				c.replies.push(target.Delivery{Stamp: c.wire.Own(d.CorrelationId)})
			}
		})
	}
	return err
}
