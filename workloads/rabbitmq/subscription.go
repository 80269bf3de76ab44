package rabbitmq

import (
	"context"
	"fmt"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/workloads/target"
)

// A subscription is one consumer's channel, through all its reconnections.
// It takes each delivery from the library at once and keeps only its stamp, so
// that a slow consumer neither stalls its connection nor holds bodies in memory.
type subscription struct {
	broker  *broker
	queue   string
	options target.SubscribeOptions
	arrived chan struct{} // tells Receive that inbox has grown

	mu      sync.Mutex
	inbox   []target.Delivery
	head    int           // how much of inbox has been received
	channel *amqp.Channel // the latest
	base    uint64        // the last tag of the channels before it
	last    uint64        // the last tag so far
	acked   uint64        // how many of its deliveries have been acknowledged
}

func (b *broker) Subscribe(ctx context.Context, queue int, options target.SubscribeOptions) (target.Subscription, error) {
	s := &subscription{broker: b, queue: b.layout.queues[queue].name, options: options, arrived: make(chan struct{}, 1)}
	b.mu.Lock()
	index := len(b.subscriptions)
	b.subscriptions = append(b.subscriptions, s)
	b.mu.Unlock()
	if err := b.link(&b.consumers, index).keep(ctx, s.attach, nil); err != nil {
		return nil, fmt.Errorf("cannot add a consumer: %w", err)
	}
	return s, nil
}

func consume(ch *amqp.Channel, queue string, options target.SubscribeOptions) (<-chan amqp.Delivery, error) {
	if err := ch.Qos(options.Prefetch, 0, false); err != nil {
		return nil, err
	}
	// Each has a channel to itself, and a short tag makes every delivery shorter.
	return ch.Consume(queue, "c", options.AutoAck, false, false, false, nil)
}

func (s *subscription) attach(_ *session, ch *amqp.Channel) (func(), error) {
	deliveries, err := consume(ch, s.queue, s.options)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.channel, s.base, s.acked = ch, s.last, 0
	base := s.base
	s.mu.Unlock()
	return func() {
		b := s.broker
		for d := range deliveries {
			delivery := target.Delivery{
				Stamp:       target.ReadStamp(d.Body),
				Tag:         base + d.DeliveryTag,
				Via:         b.via(b.layout.deaths(d.Headers)),
				Redelivered: d.Redelivered,
			}
			b.transit.moves.Add(1)
			s.mu.Lock()
			s.inbox, s.last = append(s.inbox, delivery), delivery.Tag
			s.mu.Unlock()
			signal(s.arrived)
		}
	}, nil
}

func (s *subscription) Receive(ctx context.Context, buf []target.Delivery) (int, error) {
	for {
		if n := s.take(buf); n > 0 {
			return n, nil
		}
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		select {
		case <-s.arrived:
		case <-ctx.Done():
		case <-s.broker.running.Done():
			return 0, errClosed
		}
	}
}

func (s *subscription) take(buf []target.Delivery) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := copy(buf, s.inbox[s.head:])
	if s.head += n; s.head*2 >= len(s.inbox) {
		s.inbox, s.head = s.inbox[:copy(s.inbox, s.inbox[s.head:])], 0
	}
	return n
}

func (s *subscription) Ack(tags []uint64, multiple bool) error {
	s.mu.Lock()
	ch, base := s.channel, s.base
	for len(tags) > 0 && tags[0] <= base {
		tags = tags[1:]
	}
	if multiple && len(tags) > 0 {
		s.acked = tags[len(tags)-1] - base
	} else {
		s.acked += uint64(len(tags))
	}
	s.mu.Unlock()
	for _, tag := range tags {
		if ch.Ack(tag-base, multiple) != nil {
			break // the channel is closed, and the broker will deliver these again
		}
	}
	return nil
}

func (s *subscription) unacked() int {
	if s.options.AutoAck {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return int(s.last - s.base - s.acked)
}
