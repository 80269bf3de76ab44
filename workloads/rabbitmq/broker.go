package rabbitmq

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/target"
)

// abandonTimeout is how long a failed Open spends on removing what it declared.
const abandonTimeout = 10 * time.Second

var errClosed = errors.New("the run is over")

// A broker is the Target: one run's layout on a RabbitMQ cluster.
type broker struct {
	options   Options
	endpoints []endpoint
	layout    *layout
	events    target.Events
	size      int
	product   string
	faults    faults
	heldUp    atomic.Int64 // nanoseconds that Publish has waited

	running context.Context
	stop    context.CancelFunc
	tasks   sync.WaitGroup

	// control declares and inspects. It never publishes, so no alarm blocks it.
	control              *link
	producers, consumers pool

	repairing chan struct{} // a lock on repaired and damaged
	repaired  time.Time     // when the last repair began
	damaged   bool

	transit transit

	mu            sync.Mutex
	links         []*link
	publishers    []*publisher
	subscriptions []*subscription // nil where a consumer has left
	vacant        []int           // those places
}

// Open is a [target.Opener]. It checks that every URL works before it declares anything.
func (o Options) Open(ctx context.Context, setup target.Setup) (target.Target, error) {
	endpoints, err := o.endpoints()
	if err != nil {
		return nil, err
	}
	if err := o.Admit(setup.Topology); err != nil {
		return nil, err
	}
	layout, err := newLayout("mqbench-"+strings.ToLower(rand.Text()[:10]), setup, o.QueueType)
	if err != nil {
		return nil, err
	}
	b := &broker{
		options: o, endpoints: endpoints, layout: layout, events: setup.Events, size: setup.Size,
		producers: pool{role: "producer", size: o.Connections, links: map[int]*link{}},
		consumers: pool{role: "consumer", size: o.Connections, links: map[int]*link{}},
		repairing: make(chan struct{}, 1),
	}
	b.faults.notes = layout.notes
	b.running, b.stop = context.WithCancel(context.WithoutCancel(ctx))
	b.control = b.link(&pool{role: "control", links: map[int]*link{}}, 0)

	s, err := b.connect(ctx)
	if err != nil {
		b.halt()
		return nil, err
	}
	b.product = s.product()
	if err := b.start(ctx, s); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonTimeout)
		defer cancel()
		_, _ = b.Close(ctx) // the first error is the one to tell
		return nil, err
	}
	return b, nil
}

// connect returns the control session, once the other URLs have answered too.
func (b *broker) connect(ctx context.Context) (control *session, err error) {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		control, err = b.control.session(ctx)
		return err
	})
	for _, e := range b.endpoints[1:] {
		group.Go(func() error {
			s, err := e.dial(ctx, b.layout.prefix+" check")
			if err == nil {
				s.close(ctx)
			}
			return err
		})
	}
	err = group.Wait()
	return control, err
}

func (b *broker) start(ctx context.Context, s *session) error {
	b.spawn(b.renewLeases)
	if err := b.await(ctx, func() error { return b.layout.declare(ctx, s) }); err != nil {
		return err
	}
	if err := b.control.keep(ctx, channelUser{lifetime: b.running, attach: (&sink{broker: b}).attach}); err != nil {
		return fmt.Errorf("cannot consume: %w", err)
	}
	if b.layout.keepsDeadLetterKeys {
		return b.probeDeadLetterKey(ctx)
	}
	return nil
}

// spawn runs task in a goroutine that Close waits for, unless the run is over.
func (b *broker) spawn(task func()) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running.Err() != nil {
		return false
	}
	b.tasks.Go(task)
	return true
}

// await returns task's error, or ctx's if that ends first. The library's calls
// take no context, so task then goes on until it has its answer or the run ends.
func (b *broker) await(ctx context.Context, task func() error) error {
	done := make(chan error, 1)
	if !b.spawn(func() { done <- task() }) {
		return errClosed
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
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

// halt closes every connection and waits for every goroutine.
func (b *broker) halt() {
	b.mu.Lock()
	b.stop()
	b.mu.Unlock()
	b.tasks.Wait()
}

func (b *broker) Close(ctx context.Context) (target.Report, error) {
	stop := context.AfterFunc(ctx, func() {
		for _, s := range b.sessions() {
			s.abort()
		}
	})
	b.halt()
	stop()
	answered, err := b.cleanUp(ctx)
	report := b.faults.report()
	report.Broker, report.HeldUp = b.product, time.Duration(b.heldUp.Load())
	if err == nil {
		return report, nil
	}
	remains := fmt.Sprintf("what remains of %s* expires by itself", b.layout.prefix)
	if slices.ContainsFunc(b.layout.queues, func(q queue) bool { return q.kind == stream }) {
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
		s, err := e.dial(ctx, b.layout.prefix+" clean-up")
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

// sessions returns the connections that are up.
func (b *broker) sessions() []*session {
	b.mu.Lock()
	defer b.mu.Unlock()
	var sessions []*session
	for _, l := range b.links {
		if s := l.live(); s != nil {
			sessions = append(sessions, s)
		}
	}
	return sessions
}
