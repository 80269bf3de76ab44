package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/workloads/target"
)

const (
	sinkPrefetch = 2000
	// sinkAckEvery is also how many drops an outage can cause to be reported twice.
	sinkAckEvery = 100
	probeTimeout = 2 * time.Second
	probeKey     = "probe"
)

// attachSink reports each dead letter in the sink as a drop.
func (b *broker) attachSink(_ *session, ch *amqp.Channel) (func(), error) {
	deliveries, err := consume(ch, b.layout.sink(), target.SubscribeOptions{Prefetch: sinkPrefetch})
	return func() {
		warned := false
		for d := range deliveries {
			b.transit.moves.Add(1)
			if deaths := b.layout.deaths(d.Headers); len(deaths) > 0 {
				b.events.Died(deaths, target.ReadStamp(d.Body))
				if q := b.layout.queues[deaths[0].Queue]; !q.discards && !warned {
					warned = true
					b.faults.warn(fmt.Sprintf("queue %q dropped messages (%v) though the topology sets no such limit; look for a policy on the broker",
						q.original, d.Headers["x-first-death-reason"]))
				}
			}
			if d.DeliveryTag%sinkAckEvery == 0 {
				_ = d.Ack(true) // if it fails, deliveries ends too
			}
		}
	}, err
}

func (b *broker) via(deaths []target.Death) target.Via {
	if len(deaths) == 0 {
		return target.Direct
	}
	return b.events.Via(deaths)
}

// probeDeadLetterKey fails if a policy on the broker replaces the keys of dead
// letters. No argument can undo that, and the copies gone astray would look
// lost. A probe that cannot be made, as under an alarm, finds nothing.
func (b *broker) probeDeadLetterKey(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	s, err := b.endpoints[0].dial(ctx, b.layout.prefix+" probe")
	if err != nil {
		return nil
	}
	defer s.close(ctx)
	defer context.AfterFunc(ctx, s.abort)()

	// Both queues are exclusive and both exchanges auto-delete, so all go with s.
	key := probeKey
	_ = s.call(func(ch *amqp.Channel) error {
		dying, dead := b.layout.prefix+"-probe", b.layout.prefix+"-probed"
		for name, deadLetters := range map[string]string{dying: dead, dead: b.layout.nowhere()} {
			_, err := ch.QueueDeclare(name, false, false, true, false, queueArguments(classic, lease, deadLetters))
			if err := errors.Join(err,
				ch.ExchangeDeclare(name, amqp.ExchangeFanout, false, true, false, false, amqp.Table{"alternate-exchange": b.layout.nowhere()}),
				ch.QueueBind(name, "", name, false, nil),
			); err != nil {
				return err
			}
		}
		deliveries, err := consume(ch, dead, target.SubscribeOptions{AutoAck: true})
		if err := errors.Join(err, ch.Publish(dying, probeKey, false, false, amqp.Publishing{Expiration: "0"})); err != nil {
			return err
		}
		if d, arrived := <-deliveries; arrived {
			key = d.RoutingKey
		}
		return nil
	})
	if key != probeKey {
		return fmt.Errorf("a policy on the broker gives every dead letter the key %q, which would misroute this topology's; use a virtual host without that policy", key)
	}
	return nil
}
