package rabbitmq

import (
	"context"
	"fmt"
	"slices"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/target"
)

const (
	// consumerTag is short because every delivery repeats it. Each consumer has a channel to itself.
	consumerTag  = "c"
	streamOffset = "x-stream-offset"
)

// A subscription is one consumer's channel, through all its reconnections.
// It takes each delivery from the library at once and keeps only its stamp, so
// that a slow consumer neither stalls its connection nor holds bodies in memory.
type subscription struct {
	broker  *broker
	queue   int
	options target.SubscribeOptions

	lifetime context.Context // ends with Close, or with the run
	leave    context.CancelFunc

	mu      sync.Mutex
	inbox   []target.Delivery
	head    int // how much of inbox has been polled
	socket  *socket
	channel *amqp.Channel // the latest
	base    uint64        // the last tag of the channels before it
	last    uint64        // the last tag so far
	settled tagSet        // the tags that need no acknowledgement
	offset  int64         // of the next message of a stream
}

// A tagSet holds every tag up to floor, and some above it.
type tagSet struct {
	floor uint64
	above map[uint64]bool
}

// add adds a tag, and with multiple all earlier ones. It reports whether the tag is new.
func (t *tagSet) add(tag uint64, multiple bool) bool {
	switch {
	case tag <= t.floor || t.above[tag]:
		return false
	case multiple || tag == t.floor+1:
		for ; t.floor < tag || t.above[t.floor+1]; t.floor++ {
			delete(t.above, t.floor+1)
		}
	case t.above == nil:
		t.above = map[uint64]bool{tag: true}
	default:
		t.above[tag] = true
	}
	return true
}

func (b *broker) Subscribe(ctx context.Context, queue int, options target.SubscribeOptions) (target.Subscription, error) {
	if q := b.layout.queues[queue]; q.kind == core.Stream && (options.AutoAck || options.Prefetch == 0) {
		return nil, fmt.Errorf("%q is a stream, whose consumers must acknowledge and have a prefetch above 0", q.original)
	}
	s := &subscription{broker: b, queue: queue, options: options}
	return s, b.subscribe(ctx, s, s.attach)
}

func (b *broker) subscribe(ctx context.Context, s *subscription, attach attacher) error {
	s.lifetime, s.leave = context.WithCancel(b.running)

	// A new consumer takes the place, and so the connection, of one that has left.
	b.mu.Lock()
	place := len(b.subscriptions)
	if last := len(b.vacant) - 1; last >= 0 {
		place, b.vacant = b.vacant[last], b.vacant[:last]
		b.subscriptions[place] = s
	} else {
		b.subscriptions = append(b.subscriptions, s)
	}
	b.mu.Unlock()
	vacate := func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.subscriptions[place], b.vacant = nil, append(b.vacant, place)
	}
	if err := b.link(&b.consumers, place).keep(ctx, channelUser{lifetime: s.lifetime, attach: attach, ended: vacate}); err != nil {
		s.leave()
		return fmt.Errorf("cannot add a consumer: %w", err)
	}
	return nil
}

// liveSubscriptions returns those whose channel the broker has not yet closed.
func (b *broker) liveSubscriptions() []*subscription {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(b.subscriptions), func(s *subscription) bool { return s == nil })
}

func consume(ch *amqp.Channel, queue string, options target.SubscribeOptions, arguments amqp.Table) (<-chan amqp.Delivery, error) {
	if err := ch.Qos(options.Prefetch, 0, false); err != nil {
		return nil, err
	}
	return ch.Consume(queue, consumerTag, options.AutoAck, false, false, false, arguments)
}

func (s *subscription) attach(session *session, ch *amqp.Channel) (func(), error) {
	b := s.broker
	q := &b.layout.queues[s.queue]
	if q.kind != core.Stream && !b.layout.forwardsDeadLetters { // so no header matters
		s.use(session, ch)
		_, await, err := s.listen(session, ch, q.name, func(a arrival) {
			s.push(target.Delivery{Stamp: a.stamp, Tag: s.base + a.tag, Redelivered: a.redelivered})
		})
		return await, err
	}
	var arguments amqp.Table
	if q.kind == core.Stream { // after an outage, it reads on from where it was
		arguments = amqp.Table{streamOffset: s.offset}
	}
	deliveries, err := consume(ch, q.name, s.options, arguments)
	if err != nil {
		return nil, err
	}
	s.use(session, ch)
	return func() {
		for d := range deliveries {
			s.store(q, &d)
		}
	}, nil
}

// listen subscribes through the session's tap. await returns once hear has had the last delivery.
func (s *subscription) listen(session *session, ch *amqp.Channel, queue string, hear func(arrival)) (tag string, await func(), err error) {
	if err := ch.Qos(s.options.Prefetch, 0, false); err != nil {
		return "", nil, err
	}
	tag, leave := session.tap.listen(hear)
	ended, err := ch.Consume(queue, tag, s.options.AutoAck, false, false, false, nil)
	if err != nil {
		leave()
		return "", nil, err
	}
	return tag, func() {
		<-ended
		leave()
	}, nil
}

// use moves the subscription to a new channel.
func (s *subscription) use(session *session, ch *amqp.Channel) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.socket, s.channel, s.base, s.settled = session.socket, ch, s.last, tagSet{floor: s.last}
}

func (s *subscription) store(q *queue, d *amqp.Delivery) {
	b := s.broker
	delivery := target.Delivery{
		Stamp:       target.ReadStamp(d.Body),
		Tag:         s.base + d.DeliveryTag,
		Via:         b.via(b.layout.deaths(d.Headers)),
		Redelivered: d.Redelivered,
	}
	if q.kind == core.Stream {
		s.mu.Lock()
		offset, _ := d.Headers[streamOffset].(int64)
		if offset > s.offset {
			b.faults.doubt(fmt.Sprintf("the retention of stream %q removed messages before a consumer had read them", q.original))
		}
		s.offset = offset + 1
		s.mu.Unlock()
	}
	s.push(delivery)
}

func (s *subscription) push(delivery target.Delivery) {
	s.broker.transit.moves.Add(1)
	s.mu.Lock()
	first := s.head == len(s.inbox)
	s.inbox, s.last = append(s.inbox, delivery), delivery.Tag
	s.mu.Unlock()
	if first && s.lifetime.Err() == nil && s.options.OnDelivery != nil {
		s.options.OnDelivery()
	}
}

// Poll has no error to give before the run is over: an outage only leaves it empty.
func (s *subscription) Poll(buf []target.Delivery) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := copy(buf, s.inbox[s.head:])
	if s.head += n; s.head*2 >= len(s.inbox) {
		s.inbox, s.head = s.inbox[:copy(s.inbox, s.inbox[s.head:])], 0
	}
	if n == 0 && s.broker.running.Err() != nil {
		return 0, errClosed
	}
	return n, nil
}

// Ack and Nack only write to the socket's buffer. If that fails, the channel is
// closed, and the broker will deliver the message again.
func (s *subscription) Ack(tags []uint64, multiple bool) error {
	s.mu.Lock()
	socket := s.socket
	s.mu.Unlock()
	socket.cork()
	defer socket.uncork()
	for _, tag := range tags {
		if ch, tag := s.settle(tag, multiple); ch != nil {
			_ = ch.Ack(tag, multiple)
		}
	}
	return nil
}

// Nack sends basic.reject, which every version counts towards a delivery limit.
func (s *subscription) Nack(tag uint64, requeue bool) error {
	if ch, tag := s.settle(tag, false); ch != nil {
		s.broker.transit.moves.Add(1)
		_ = ch.Reject(tag, requeue)
	}
	return nil
}

// settle returns the channel that holds a delivery and its tag there, or nil if none does any more.
func (s *subscription) settle(tag uint64, multiple bool) (*amqp.Channel, uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lifetime.Err() != nil || !s.settled.add(tag, multiple) {
		return nil, 0
	}
	return s.channel, tag - s.base
}

func (s *subscription) Close() { s.leave() }

// progress returns how many deliveries await an acknowledgement, and a stream's next offset.
func (s *subscription) progress() (unacked, offset int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.options.AutoAck {
		return 0, 0
	}
	return int(s.last-s.settled.floor) - len(s.settled.above), int(s.offset)
}
