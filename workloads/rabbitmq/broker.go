package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/target"
)

// abandonTimeout is how long a failed Open spends on removing what it declared.
const abandonTimeout = 10 * time.Second

// A broker is the Target: one run's layout on a RabbitMQ cluster.
type broker struct {
	*client
	layout *layout
	events target.Events
	notes  []string

	repairing chan struct{} // a lock on repaired and damaged
	repaired  time.Time     // when the last repair began
	damaged   bool

	polling sync.Mutex // held while Status asks the broker

	// client.mu guards these.
	publishers    []*publisher
	subscriptions []*subscription // nil where a consumer has left
	vacant        []int           // those places
}

// Open is a [target.Opener].
func (o Options) Open(ctx context.Context, setup target.Setup) (target.Target, error) {
	if err := o.Admit(setup.Topology); err != nil {
		return nil, err
	}
	c, nodes, err := o.connect(ctx)
	if err != nil {
		return nil, err
	}
	b := &broker{client: c, events: setup.Events, repairing: make(chan struct{}, 1)}
	c.repair, c.stamps = b.redeclare, inBody
	if b.layout, err = newLayout(c.prefix, setup, c.server); err != nil {
		closeAll(ctx, nodes)
		c.halt(ctx)
		return nil, err
	}
	if err := b.start(ctx, nodes); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonTimeout)
		defer cancel()
		_, _ = b.Close(ctx) // the first error is the one to tell
		return nil, err
	}
	return b, nil
}

// start declares the layout through the nodes' sessions, which it closes, and starts the sink.
func (b *broker) start(ctx context.Context, nodes []*session) error {
	b.spawn(b.renewLeases)
	err := b.declare(ctx, nodes)
	if err != nil && b.fewChannels.Load() { // the broker has closed a connection over the limit
		for i := range nodes {
			if nodes[i], err = b.dial(ctx, b.endpoints[i], "set-up"); err != nil {
				closeAll(ctx, nodes[:i])
				return err
			}
		}
		err = b.declare(ctx, nodes)
	}
	if err != nil {
		return err
	}
	b.notes = b.layout.notes(nodes)
	if err := b.control.keep(ctx, channelUser{lifetime: b.running, attach: (&sink{broker: b}).attach}); err != nil {
		return fmt.Errorf("cannot consume: %w", err)
	}
	if b.layout.keepsDeadLetterKeys {
		return b.probeDeadLetterKey(ctx)
	}
	return nil
}

// declare closes the sessions, and so frees their channels, once it has used them.
func (b *broker) declare(ctx context.Context, nodes []*session) error {
	defer closeAll(ctx, nodes)
	err := b.await(ctx, func() error { return b.layout.declare(ctx, nodes...) })
	if refused := refusal(err); refused != nil && refused.Code == amqp.AccessRefused && b.server.product == lavinMQ {
		return fmt.Errorf(`%w; LavinMQ needs the read permission ".*" for a queue with a dead-letter exchange`, err)
	}
	return err
}

func (b *broker) Bind(ctx context.Context, binding core.Binding) error {
	return b.change(ctx, binding, bind)
}

func (b *broker) Unbind(ctx context.Context, binding core.Binding) error {
	return b.change(ctx, binding, unbind)
}

// change applies a change of bindings, waiting out an outage.
func (b *broker) change(ctx context.Context, binding core.Binding, apply func(*amqp.Channel, core.Binding) error) error {
	binding, err := b.layout.binding(binding)
	if err != nil {
		return err
	}
	return b.await(ctx, func() error {
		var refused error
		err := retry(b.running, func() error {
			s, err := b.control.session(b.running)
			if err == nil {
				err = s.call(func(ch *amqp.Channel) error { return apply(ch, binding) })
			}
			if err != nil && (permanent(err) || ctx.Err() != nil) {
				refused, err = fmt.Errorf("cannot change a binding: %w", err), nil
			}
			return err
		})
		return errors.Join(refused, err)
	})
}

func (b *broker) Close(ctx context.Context) (target.Report, error) {
	report := b.halt(ctx)
	report.Notes = b.notes
	answered, err := b.cleanUp(ctx)
	if err == nil {
		return report, nil
	}
	remains := fmt.Sprintf("what remains of %s* expires by itself", b.layout.prefix)
	if b.layout.hasStreams() {
		remains += ", but its streams and their exchanges stay until you delete them"
	}
	if !answered {
		return report, fmt.Errorf("the broker is gone: %w; %s", err, remains)
	}
	report.Warnings = append(report.Warnings, fmt.Sprintf("the clean-up did not finish (%v); %s", err, remains))
	return report, nil
}

// cleanUp removes the layout through a new connection, which no earlier call
// can be stuck in. answered says that the broker was there to the end.
func (b *broker) cleanUp(ctx context.Context) (answered bool, err error) {
	var removed atomic.Int64
	var refused error
	attempt := 0
	err = retry(ctx, func() error {
		// A node that is frozen must leave time for the others.
		e := b.endpoints[attempt%len(b.endpoints)]
		if attempt++; attempt < len(b.endpoints) {
			e.dialTimeout = min(e.dialTimeout, 2*time.Second)
		}
		removed.Store(0)
		s, err := b.dial(ctx, e, "clean-up")
		if err != nil {
			return err
		}
		defer s.close(ctx)
		defer context.AfterFunc(ctx, func() { s.socket.abort(errors.New("out of time")) })()
		err = b.layout.remove(ctx, s, &removed)
		if r := refusal(err); r != nil && r.Recover {
			refused, err = plain(r), nil
		}
		return err
	})
	if err == nil {
		return true, refused
	}
	if removed.Load() > 0 && ctx.Err() != nil {
		return true, errors.New("out of time")
	}
	return false, err
}
