package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/target"
)

const (
	// sinkPrefetch stays within the 1,000 unacknowledged messages that some hosted brokers allow a connection.
	sinkPrefetch = 900
	sinkAckEvery = 100
	probeTimeout = 2 * time.Second
	probeKey     = "probe"
)

// A sink reports each dead letter in the sink queue as a death, once.
type sink struct {
	broker *broker
	warned bool
	// recent is a ring of the latest reports. An outage can undo their acknowledgements.
	recent   [sinkPrefetch]deadLetter
	reported int
}

type deadLetter struct {
	stamp  target.Stamp
	deaths []target.Death
}

func (s *sink) attach(_ *session, ch *amqp.Channel) (func(), error) {
	b := s.broker
	deliveries, err := consume(ch, b.layout.sink(), target.SubscribeOptions{Prefetch: sinkPrefetch}, nil)
	return func() {
		repeats := map[string]int{}
		for _, letter := range s.recent[:min(s.reported, sinkPrefetch)] {
			repeats[fmt.Sprint(letter)]++
		}
		for d := range deliveries {
			b.transit.moves.Add(1)
			letter := deadLetter{target.ReadStamp(d.Body), b.layout.deaths(d.Headers)}
			if d.Redelivered && repeats[fmt.Sprint(letter)] > 0 {
				repeats[fmt.Sprint(letter)]--
			} else if len(letter.deaths) > 0 {
				s.report(letter)
			}
			if d.DeliveryTag%sinkAckEvery == 0 {
				_ = d.Ack(true) // if it fails, deliveries ends too
			}
		}
	}, err
}

func (s *sink) report(letter deadLetter) {
	b := s.broker
	s.recent[s.reported%sinkPrefetch] = letter
	s.reported++
	b.events.Died(letter.deaths, letter.stamp)
	q, reason := &b.layout.queues[letter.deaths[0].Queue], letter.deaths[0].Reason
	if byConsumer := reason == core.Rejected || reason == core.DeliveryLimit; !q.discards && !byConsumer && !s.warned {
		s.warned = true
		b.faults.warn(fmt.Sprintf("queue %q dropped messages (%v) though the topology sets no such limit; look for a policy on the broker",
			q.original, reason))
	}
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
	s, err := b.dial(ctx, b.endpoints[0], "probe")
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
			_, err := ch.QueueDeclare(name, false, false, true, false, queueArguments(core.Classic, lease, deadLetters))
			if err := errors.Join(err,
				ch.ExchangeDeclare(name, amqp.ExchangeFanout, false, true, false, false,
					amqp.Table{"alternate-exchange": b.layout.nowhere()}),
				ch.QueueBind(name, "", name, false, nil),
			); err != nil {
				return err
			}
		}
		deliveries, err := consume(ch, dead, target.SubscribeOptions{AutoAck: true}, nil)
		if err := errors.Join(err, ch.Publish(dying, probeKey, false, false, amqp.Publishing{Expiration: "0"})); err != nil {
			return err
		}
		if d, arrived := <-deliveries; arrived {
			key = d.RoutingKey
		}
		return nil
	})
	if key != probeKey {
		return fmt.Errorf("a policy on the broker gives every dead letter the key %q, which would misroute this topology's; "+
			"use a virtual host without that policy", key)
	}
	return nil
}
