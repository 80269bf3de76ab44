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

	"github.com/mqbench/mqbench/workloads/target"
)

// slowNodeTimeout is how long the other nodes get to answer at the start, once one has.
const slowNodeTimeout = 2 * time.Second

var errClosed = errors.New("the run is over")

// A client is one run's connections to a cluster, and its record of their
// faults. It knows nothing of what the run declares, sends or consumes.
type client struct {
	options Options
	prefix  string // unique to the run; it starts the names of connections
	// endpoints[:server.nodes] answered at the start. The others serve only after a failure.
	endpoints []endpoint
	server    server
	// repair, if set, is called before each attempt to replace a channel that failed at the given time.
	repair func(ctx context.Context, failed time.Time) error

	running context.Context
	stop    context.CancelFunc
	tasks   sync.WaitGroup

	// control declares and inspects. It never publishes, so no alarm blocks it.
	control              *link
	producers, consumers linkPool

	faults  faults
	transit transit
	heldUp  atomic.Int64 // nanoseconds that publishers have waited for the broker
	// fewChannels says that the broker has refused a channel, so that calls take turns on one.
	fewChannels atomic.Bool
	// stamps, if set before a dial, gives that session a tap.
	stamps stampPlace

	mu          sync.Mutex
	links       []*link
	attachments map[*attachment]bool
}

// connect returns a client, and a session on each node that answers, which the caller must close.
// A node that is down gets a warning, but one that refuses the login is an error.
func (o Options) connect(ctx context.Context) (*client, []*session, error) {
	endpoints, err := o.endpoints()
	if err != nil {
		return nil, nil, err
	}
	c := &client{
		options: o, prefix: "mqbench-" + strings.ToLower(rand.Text()[:10]),
		producers:   linkPool{role: "producer", size: o.Connections},
		consumers:   linkPool{role: "consumer", size: o.Connections},
		attachments: map[*attachment]bool{},
	}
	sessions, failures := make([]*session, len(endpoints)), make([]error, len(endpoints))
	limited, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var dials sync.WaitGroup
	for i, e := range endpoints {
		dials.Go(func() {
			if sessions[i], failures[i] = c.dial(limited, e, "set-up"); failures[i] == nil {
				time.AfterFunc(slowNodeTimeout, func() { cancel(context.DeadlineExceeded) })
			}
		})
	}
	dials.Wait()

	var down []endpoint
	for i, failure := range failures {
		switch {
		case failure == nil:
			c.endpoints = append(c.endpoints, endpoints[i])
		case errors.Is(failure, errUnreachable) && ctx.Err() == nil:
			down = append(down, endpoints[i])
			c.faults.warn(fmt.Sprintf("a node was down at the start, so the run used the others (%v)", failure))
		case err == nil:
			err = failure
		}
	}
	sessions = slices.DeleteFunc(sessions, func(s *session) bool { return s == nil })
	if err == nil && len(sessions) == 0 {
		err = errors.Join(failures...)
	}
	if err != nil {
		closeAll(ctx, sessions)
		return nil, nil, err
	}
	c.endpoints, c.server = append(c.endpoints, down...), sessions[0].server()
	c.server.nodes = len(sessions)
	c.running, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	c.control = c.link(&linkPool{role: "control"}, 0)
	return c, sessions, nil
}

func closeAll(ctx context.Context, sessions []*session) {
	for _, s := range sessions {
		s.close(ctx)
	}
}

// spawn runs task in a goroutine that halt waits for, unless the run is over.
func (c *client) spawn(task func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running.Err() != nil {
		return false
	}
	c.tasks.Go(task)
	return true
}

// await returns task's error, or ctx's if that ends first. The library's calls
// take no context, so task then goes on until it has its answer or the run ends.
func (c *client) await(ctx context.Context, task func() error) error {
	done := make(chan error, 1)
	if !c.spawn(func() { done <- task() }) {
		return errClosed
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// halt closes every connection, at once if ctx ends, and waits for every goroutine.
func (c *client) halt(ctx context.Context) target.Report {
	c.reportSilence()
	defer context.AfterFunc(ctx, func() {
		for _, s := range c.sessions() {
			s.abort()
		}
	})()
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	c.tasks.Wait()
	report := c.faults.report()
	report.Broker, report.HeldUp = c.server.String(), time.Duration(c.heldUp.Load())
	return report
}

// sessions returns the connections that are up.
func (c *client) sessions() (sessions []*session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.links {
		if s := l.live(); s != nil {
			sessions = append(sessions, s)
		}
	}
	return sessions
}

// A linkPool hands out the links of one role.
type linkPool struct {
	role  string
	size  int // 0: a link for each user
	links map[int]*link
}

// link returns the link of the pool's user with the given index. Links take the nodes in turn.
func (c *client) link(p *linkPool, user int) *link {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p.size > 0 {
		user %= p.size
	}
	if p.links == nil {
		p.links = map[int]*link{}
	}
	if p.links[user] == nil {
		name, node := fmt.Sprint(p.role, " ", user), len(c.links)%c.server.nodes
		p.links[user] = &link{client: c, name: name, dialling: make(chan struct{}, 1), next: node}
		c.links = append(c.links, p.links[user])
	}
	return p.links[user]
}
