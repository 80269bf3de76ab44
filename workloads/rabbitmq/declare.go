package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/core"
)

// declare puts the layout on the broker. All of it is durable, so that it is
// there from the first moment after a restart. Queues go by their lease and not
// by auto-delete, which would take their messages with a lost connection.
func (l *layout) declare(ctx context.Context, s *session) error {
	// Queues come first: an exchange removes itself only once it has had a binding.
	err := s.callEach(ctx, len(l.queues), func(ch *amqp.Channel, i int) error { return l.queues[i].declare(ch) })
	if err != nil {
		return fmt.Errorf("cannot declare a queue: %w", err)
	}
	err = s.callEach(ctx, len(l.exchanges), func(ch *amqp.Channel, i int) error {
		x := l.exchanges[i]
		return ch.ExchangeDeclare(x.name, string(x.kind), true, true, x.internal, false, x.arguments)
	})
	for kind, plugin := range plugins {
		if refused := refusal(err); refused != nil && strings.Contains(refused.Reason, "exchange type '"+string(kind)) {
			return fmt.Errorf("the broker has no %s exchanges; enable the %s", kind, plugin)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot declare an exchange: %w", err)
	}
	groups := l.bindingGroups()
	err = s.callEach(ctx, len(groups), func(ch *amqp.Channel, i int) error {
		for _, b := range groups[i] {
			if err := bind(ch, b); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("cannot declare a binding: %w", err)
	}
	return nil
}

// plugins says where the exchange types that are not built in come from.
var plugins = map[core.ExchangeType]string{
	core.Delayed:   "rabbitmq_delayed_message_exchange plugin, or try --workload delay-ttl",
	consistentHash: "rabbitmq_consistent_hash_exchange plugin",
}

// bindingGroups splits the bindings into groups that can be made side by side, each in its order.
func (l *layout) bindingGroups() (groups [][]core.Binding) {
	ordered := map[string][]core.Binding{}
	for i, b := range l.bindings {
		if l.ordered[b.Source] {
			ordered[b.Source] = append(ordered[b.Source], b)
		} else {
			groups = append(groups, l.bindings[i:i+1])
		}
	}
	return slices.AppendSeq(groups, maps.Values(ordered))
}

func (q queue) declare(ch *amqp.Channel) error {
	_, err := ch.QueueDeclare(q.name, true, false, false, false, q.arguments)
	return err
}

// inspect returns a queue's counts. That also renews a classic queue's lease.
func (q queue) inspect(ch *amqp.Channel) (amqp.Queue, error) {
	return ch.QueueDeclarePassive(q.name, true, false, false, false, nil)
}

func bind(ch *amqp.Channel, b core.Binding) error {
	if b.ToExchange {
		return ch.ExchangeBind(b.Destination, b.RoutingKey, b.Source, false, convertTable[amqp.Table](b.Arguments))
	}
	return ch.QueueBind(b.Destination, b.RoutingKey, b.Source, false, convertTable[amqp.Table](b.Arguments))
}

func unbind(ch *amqp.Channel, b core.Binding) error {
	if b.ToExchange {
		return ch.ExchangeUnbind(b.Destination, b.RoutingKey, b.Source, false, convertTable[amqp.Table](b.Arguments))
	}
	return ch.QueueUnbind(b.Destination, b.RoutingKey, b.Source, convertTable[amqp.Table](b.Arguments))
}

// check fails if a queue or an exchange is missing.
func (l *layout) check(ctx context.Context, s *session) error {
	return s.callEach(ctx, len(l.queues)+len(l.exchanges), func(ch *amqp.Channel, i int) error {
		if i < len(l.queues) {
			_, err := l.queues[i].inspect(ch)
			return err
		}
		x := l.exchanges[i-len(l.queues)]
		return ch.ExchangeDeclarePassive(x.name, string(x.kind), true, true, x.internal, false, nil)
	})
}

// remove deletes the layout and counts each object in removed.
func (l *layout) remove(ctx context.Context, s *session, removed *atomic.Int64) error {
	count := func(err error) error {
		if err == nil {
			removed.Add(1)
		}
		return err
	}
	// Exchanges come first, which stops whatever is still on its way in.
	err := s.callEach(ctx, len(l.exchanges), func(ch *amqp.Channel, i int) error {
		return count(ch.ExchangeDelete(l.exchanges[i].name, false, false))
	})
	return errors.Join(err, s.callEach(ctx, len(l.queues), func(ch *amqp.Channel, i int) error {
		_, err := ch.QueueDelete(l.queues[i].name, false, false, false)
		return count(err)
	}))
}

// checkTimeout keeps a queue whose node is down, about which RabbitMQ is slow
// to answer, from holding up every reconnection.
const checkTimeout = time.Second

// repair declares the layout again if part of it is missing, unless a repair
// that began after the given time has seen to that.
func (b *broker) repair(ctx context.Context, after time.Time) error {
	select {
	case b.repairing <- struct{}{}:
		defer func() { <-b.repairing }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if b.repaired.After(after) {
		return nil
	}
	began := time.Now()
	s, err := b.control.session(ctx)
	if err != nil {
		return err
	}
	if !b.damaged {
		limited, cancel := context.WithTimeout(ctx, checkTimeout)
		defer cancel()
		if err = b.await(limited, func() error { return b.layout.check(limited, s) }); limited.Err() != nil {
			b.repaired = time.Now()
			return ctx.Err()
		}
		b.damaged = missing(err)
	}
	if b.damaged {
		if err = b.layout.declare(ctx, s); err == nil {
			b.damaged = false
			b.faults.warn("part of the run's topology went missing from the broker, and was declared again")
		}
	}
	if err == nil || refusal(err) != nil {
		b.repaired = began
	}
	return err
}

func missing(err error) bool {
	refused := refusal(err)
	return refused != nil && refused.Code == amqp.NotFound
}

// renewLeases keeps queues without consumers from expiring, until the run ends.
func (b *broker) renewLeases() {
	const period = lease / 4
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for round := 1; ; round++ {
		select {
		case <-ticker.C:
		case <-b.running.Done():
			return
		}
		s := b.control.live()
		if s == nil {
			continue
		}
		for _, q := range b.layout.queues {
			if round%int(q.lease/lease) == 0 {
				_ = s.call(q.renew) // the next round tries again
			}
		}
	}
}

func (q queue) renew(ch *amqp.Channel) error {
	state, err := q.inspect(ch)
	if err != nil || q.kind != quorum || state.Consumers > 0 {
		return err
	}
	d, got, err := ch.Get(q.name, false)
	if got {
		return d.Nack(false, true)
	}
	return err
}
