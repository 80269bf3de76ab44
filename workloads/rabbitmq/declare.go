package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/text"
)

// declare puts the layout on the broker. All of it is durable, so that it is
// there from the first moment after a restart. Queues go by their lease and not
// by auto-delete, which would take their messages with a lost connection.
func (l *layout) declare(ctx context.Context, nodes ...*session) error {
	// Queues come first: an exchange removes itself only once it has had a binding.
	s := nodes[0]
	var err error
	for i, queues := range l.placement(len(nodes)) {
		if err == nil {
			err = nodes[i].callEach(ctx, len(queues), func(ch *amqp.Channel, i int) error { return queues[i].declare(ch) })
		}
		if err == nil && i > 0 { // the first node learns of them a moment later
			limited, cancel := context.WithTimeout(ctx, firstAttachTimeout)
			err = retry(limited, func() error { return inspectAll(ctx, s, queues) })
			cancel()
		}
	}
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

// placement returns the queues to declare through each node. A queue's leader starts on
// that node, so those that can fail over are spread, and the loss of any node tests an election.
func (l *layout) placement(nodes int) [][]queue {
	placed, next := make([][]queue, nodes), 0
	for _, q := range l.queues {
		node := 0
		if q.kind != core.Classic {
			node, next = next%nodes, next+1
		}
		placed[node] = append(placed[node], q)
	}
	return placed
}

func (l *layout) hasStreams() bool {
	return slices.ContainsFunc(l.queues, func(q queue) bool { return q.kind == core.Stream })
}

// notes says where placement has put the queues, if there was a choice, and how the copy differs from its original.
func (l *layout) notes(nodes []*session) (notes []string) {
	if slices.ContainsFunc(l.queues, func(q queue) bool { return q.arguments["x-max-length-bytes"] == streamRetention }) {
		notes = append(notes, "a stream without a limit of its own keeps its last 2 GB on the broker")
	}
	var parts []string
	for i, queues := range l.placement(len(nodes)) {
		var names []string
		for _, q := range queues {
			if q.local {
				names = append(names, q.original)
			}
		}
		if names != nil && len(nodes) > 1 {
			parts = append(parts, text.Some(names, strconv.Quote)+" on "+nodes[i].address)
		}
	}
	if parts != nil {
		notes = append(notes, "queue leaders started with "+strings.Join(parts, "; "))
	}
	return notes
}

// plugins says where the exchange types that are not built in come from.
var plugins = map[core.ExchangeType]string{
	core.Delayed:        "rabbitmq_delayed_message_exchange plugin, or try --workload delay-ttl",
	core.ConsistentHash: "rabbitmq_consistent_hash_exchange plugin",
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

func inspectAll(ctx context.Context, s *session, queues []queue) error {
	return s.callEach(ctx, len(queues), func(ch *amqp.Channel, i int) error {
		_, err := queues[i].inspect(ch)
		return err
	})
}

// check fails if a queue or an exchange is missing.
func (l *layout) check(ctx context.Context, s *session) error {
	if err := inspectAll(ctx, s, l.queues); err != nil {
		return err
	}
	return s.callEach(ctx, len(l.exchanges), func(ch *amqp.Channel, i int) error {
		x := l.exchanges[i]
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

// redeclare declares the layout again if part of it is missing, unless a repair
// that began after the given time has seen to that.
func (b *broker) redeclare(ctx context.Context, after time.Time) error {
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
	if err != nil || q.kind != core.Quorum || state.Consumers > 0 {
		return err
	}
	d, got, err := ch.Get(q.name, false)
	if got {
		return d.Nack(false, true)
	}
	return err
}
