package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/workloads/target"
)

// A publisher is one producer's channel, through all its reconnections.
type publisher struct {
	broker *broker
	mode   uint8
	// composer makes the messages for a user's own exchanges. Without it, a body is a stamp and zeros.
	composer *composer

	unconfirmed atomic.Int64
	ready       chan struct{} // tells Publish that it may be able to go on
	sent        chan struct{} // tells collect that pending has grown

	mu      sync.Mutex
	socket  *socket
	channel *amqp.Channel // nil during an outage
	pending []pending     // sent on channel, and not yet taken by collect
	refused error         // why the broker will take no more
}

// bodies lends buffers, zero past the stamp, so that no producer keeps one of the longest size.
var bodies = sync.Pool{New: func() any { return new([]byte) }}

// pending is a message that awaits its confirm.
type pending struct {
	confirm *amqp.DeferredConfirmation
	stamp   target.Stamp
}

func (b *broker) Publisher(ctx context.Context, producer int) (target.Publisher, error) {
	return b.addPublisher(ctx, producer, nil)
}

func (b *broker) addPublisher(ctx context.Context, producer int, c *composer) (target.Publisher, error) {
	p := &publisher{broker: b, composer: c, ready: make(chan struct{}, 1), sent: make(chan struct{}, 1)}
	if b.options.Persistent {
		p.mode = amqp.Persistent
	}
	if err := b.link(&b.producers, producer).keep(ctx, channelUser{lifetime: b.running, attach: p.attach, fatal: p.giveUp}); err != nil {
		return nil, fmt.Errorf("cannot add a producer: %w", err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.publishers = append(b.publishers, p)
	return p, nil
}

func (p *publisher) attach(s *session, ch *amqp.Channel) (func(), error) {
	if p.broker.options.Confirm > 0 {
		if err := ch.Confirm(false); err != nil {
			return nil, err
		}
	}
	stampOf := func(r *amqp.Return) target.Stamp { return target.ReadStamp(r.Body) }
	if c := p.composer; c != nil {
		stampOf = func(r *amqp.Return) target.Stamp { return c.wire.Own(markOf(r.Headers)) }
		if err := c.listen(ch); err != nil {
			return nil, err
		}
	}
	returns := ch.NotifyReturn(make(chan amqp.Return, 64))
	p.setChannel(s.socket, ch)
	return func() {
		closed := make(chan struct{})
		var collector sync.WaitGroup
		collector.Go(func() { p.collect(ch, closed) })
		for r := range returns {
			p.broker.events.Returned(stampOf(&r))
		}
		p.setChannel(nil, nil)
		close(closed)
		collector.Wait()
	}, nil
}

func (p *publisher) setChannel(s *socket, ch *amqp.Channel) {
	p.mu.Lock()
	p.socket, p.channel = s, ch
	p.mu.Unlock()
	signal(p.ready)
}

// giveUp ends publishing if the broker closed the channel over the messages themselves.
func (p *publisher) giveUp(cause error) bool {
	if errors.Is(cause, errSilent) && p.broker.options.Confirm == 0 {
		p.broker.faults.doubt(cause.Error() + ", so without --confirm the fate of its messages is unknown")
	}
	if !permanent(cause) {
		return false
	}
	p.mu.Lock()
	p.refused = fmt.Errorf("the broker refused a message: %w", cause)
	p.mu.Unlock()
	signal(p.ready)
	return true
}

func (p *publisher) Publish(ctx context.Context, batch []target.Send) (int, error) {
	done := 0
	for {
		n, room, err := p.write(batch[done:])
		if done += n; done == len(batch) || err != nil {
			return done, err
		}
		if err := p.wait(ctx, room); err != nil {
			return done, err
		}
	}
}

// wait returns when the broker may take more, and counts the time until then.
func (p *publisher) wait(ctx context.Context, room <-chan struct{}) error {
	began := time.Now()
	defer func() { p.broker.heldUp.Add(int64(time.Since(began))) }()
	select {
	case <-room:
	case <-p.ready:
	case <-ctx.Done():
		return ctx.Err()
	case <-p.broker.running.Done():
		return errClosed
	}
	return nil
}

// write sends as much of batch as can go without waiting. If the socket was
// what stopped it, room is closed when that has changed.
func (p *publisher) write(batch []target.Send) (n int, room <-chan struct{}, err error) {
	b := p.broker
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.channel == nil {
		return 0, nil, p.refused
	}
	if window := b.options.Confirm; window > 0 {
		batch = batch[:min(len(batch), window-int(p.unconfirmed.Load()))]
	}
	before := len(p.pending)
	body := bodies.Get().(*[]byte)
	defer bodies.Put(body)
	p.socket.cork()
	defer p.socket.uncork()
	for _, send := range batch {
		if room = p.socket.full(); room != nil {
			break
		}
		m := &b.layout.messages[send.Message]
		content := amqp.Publishing{Headers: m.headers, Expiration: m.expiration, Priority: m.priority, DeliveryMode: p.mode}
		if p.composer != nil {
			p.composer.compose(&content, send)
		} else {
			if len(*body) < int(send.Size) {
				*body = make([]byte, send.Size)
			}
			send.Stamp.Put(*body)
			content.Body = (*body)[:send.Size]
		}
		confirm, err := p.channel.PublishWithDeferredConfirm(m.exchange, m.key, m.mandatory, false, content)
		if err != nil {
			break // the channel is closed, so this message waits for the next one
		}
		if confirm != nil {
			p.pending = append(p.pending, pending{confirm, send.Stamp})
		}
		n++
	}
	if added := len(p.pending) - before; added > 0 {
		p.unconfirmed.Add(int64(added))
		signal(p.sent)
	}
	b.transit.moves.Add(int64(n))
	if n > 0 && b.layout.maxDelay > 0 {
		b.transit.delayedUntil.Store(time.Now().Add(b.layout.maxDelay).UnixNano())
	}
	return n, room, nil
}

// collect reports the fate of each message sent on ch, in the order of sending.
// It uses deferred confirms because the library's stream of them can show a nack as an ack.
func (p *publisher) collect(ch *amqp.Channel, closed <-chan struct{}) {
	events := p.broker.events
	var taken []pending
	var confirmed []target.Stamp
	settled := 0
	flush := func() {
		if len(confirmed) > 0 {
			events.Confirmed(confirmed)
		}
		if settled > 0 {
			p.unconfirmed.Add(-int64(settled))
			signal(p.ready)
		}
		confirmed, settled = confirmed[:0], 0
	}
	for last := false; !last; {
		select {
		case <-p.sent:
		case <-closed:
			last = true
		}
		p.mu.Lock()
		taken, p.pending = p.pending, taken[:0]
		p.mu.Unlock()
		for _, m := range taken {
			acked := m.confirm.Acked()
			if !acked {
				flush()
				acked = m.confirm.Wait() // a closing channel ends all waits
			}
			switch {
			case acked:
				confirmed = append(confirmed, m.stamp)
			case ch.IsClosed():
				events.Unconfirmed(m.stamp)
			default:
				events.Nacked(m.stamp)
			}
			settled++
		}
		flush()
	}
}
