package rabbitmq

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/brokertest"
	"github.com/mqbench/mqbench/workloads/target"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const classic, quorum, stream = "classic", "quorum", "stream"

// testTimeout only ends a test that has failed, so it is generous.
const testTimeout = 30 * time.Second

// journal keeps events as text, by message.
type journal struct {
	mu    sync.Mutex
	paths []string
	fates map[uint64][]string
}

func (j *journal) note(stamp target.Stamp, fate string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.fates[stamp.Sequence()] = append(j.fates[stamp.Sequence()], fate)
}

func (j *journal) of(sequence uint64) string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return strings.Join(slices.Sorted(slices.Values(j.fates[sequence])), ", ")
}

func (j *journal) Via(deaths []target.Death) target.Via {
	path := make([]int, len(deaths))
	for i, death := range deaths {
		path[len(path)-1-i] = death.Queue
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.paths = append(j.paths, fmt.Sprint(path))
	return target.Via(len(j.paths))
}

func (j *journal) path(via target.Via) string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return append([]string{"[]"}, j.paths...)[via]
}

func (j *journal) Died(deaths []target.Death, stamp target.Stamp) {
	j.note(stamp, fmt.Sprintf("dropped in %d after %s", deaths[0].Queue, j.path(j.Via(deaths[1:]))))
}

func (j *journal) Confirmed(stamps []target.Stamp) {
	for _, stamp := range stamps {
		j.note(stamp, "confirmed")
	}
}

func (j *journal) Refused(_ int, _ target.Via, stamp target.Stamp) { j.note(stamp, "refused") }
func (j *journal) Nacked(stamp target.Stamp)                       { j.note(stamp, "nacked") }
func (j *journal) Unconfirmed(stamp target.Stamp)                  { j.note(stamp, "unconfirmed") }
func (j *journal) Returned(stamp target.Stamp)                     { j.note(stamp, "returned") }

// A rig is an open target and a record of its events. Its methods fail the test on an error.
type rig struct {
	*broker
	journal
	t       *testing.T
	ctx     context.Context
	longest int
	next    uint64 // the sequence of the next message
}

// queues returns a setup with one queue for each table of arguments. Message i
// goes to queue i, and one more to no queue.
func queues(arguments ...core.Table) target.Setup {
	s := target.Setup{Size: target.StampSize}
	for i, table := range arguments {
		s.Topology.Queues = append(s.Topology.Queues, core.Queue{Name: fmt.Sprint("q", i), Durable: true, Arguments: table})
		s.Messages = append(s.Messages, core.Message{RoutingKey: fmt.Sprint("q", i)})
	}
	s.Messages = append(s.Messages, core.Message{RoutingKey: "none"})
	return s
}

func open(t *testing.T, o Options, setup target.Setup) *rig {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	r := &rig{t: t, ctx: ctx, longest: setup.Size, journal: journal{fates: map[uint64][]string{}}}
	setup.Events = &r.journal
	opened, err := o.Open(ctx, setup)
	r.check(err)
	r.broker = opened.(*broker)
	t.Cleanup(func() {
		r.halt(context.Background())
		var err error
		if r.endpoints, err = (Options{URLs: []string{brokertest.URL(t)}}).endpoints(); err == nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), testTimeout)
			defer cancel()
			_, err = r.cleanUp(ctx)
		}
		r.check(err)
	})
	return r
}

// proxied is open behind a proxy. query is added to the URL.
func proxied(t *testing.T, o Options, query string, setup target.Setup) (*rig, *brokertest.Proxy) {
	t.Helper()
	proxy := brokertest.NewProxy(t, brokertest.URL(t), nil)
	o.URLs = []string{proxy.URL + query}
	return open(t, o, setup), proxy
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) publisher() target.Publisher {
	r.t.Helper()
	p, err := r.Publisher(r.ctx, len(r.publishers))
	r.check(err)
	return p
}

// subscribe adds a consumer to the first queue.
func (r *rig) subscribe(prefetch int) *subscription {
	r.t.Helper()
	s, err := r.Subscribe(r.ctx, 0, target.SubscribeOptions{Prefetch: prefetch})
	r.check(err)
	return s.(*subscription)
}

func (r *rig) batch(messages ...uint32) (batch []target.Send) {
	for _, m := range messages {
		batch = append(batch, target.Send{Stamp: target.NewStamp(0, r.next, 0), Message: m, Size: uint32(r.longest)})
		r.next++
	}
	return batch
}

func (r *rig) publish(p target.Publisher, messages ...uint32) {
	r.t.Helper()
	_, err := p.Publish(r.ctx, r.batch(messages...))
	r.check(err)
}

func (r *rig) receive(s *subscription, count int) []target.Delivery {
	r.t.Helper()
	deliveries := make([]target.Delivery, count)
	got := 0
	r.waitFor(fmt.Sprint(count, " deliveries"), func() bool {
		n, err := s.Poll(deliveries[got:])
		r.check(err)
		got += n
		return got == count
	})
	return deliveries
}

func (r *rig) waitFor(what string, done func() bool) {
	r.t.Helper()
	for !done() {
		if time.Sleep(10 * time.Millisecond); r.ctx.Err() != nil {
			r.t.Fatalf("gave up waiting for %s; events: %v", what, r.fates)
		}
	}
}

// settle waits until nothing is in transit.
func (r *rig) settle() (status target.Status) {
	r.t.Helper()
	r.waitFor("rest", func() bool {
		var err error
		status, err = r.Status(r.ctx)
		return err == nil && !status.InTransit
	})
	return status
}

func (r *rig) close() target.Report {
	r.t.Helper()
	report, err := r.Close(r.ctx)
	r.check(err)
	return report
}

func (r *rig) expectFates(want ...string) {
	r.t.Helper()
	for i, fate := range want {
		r.waitFor(fmt.Sprintf("message %d to be %q", i, fate), func() bool { return r.of(uint64(i)) == fate })
	}
}

func shortly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}
