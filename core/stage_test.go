package core_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mqbench/mqbench/core"
)

// A driver is a broker that scenarios run on. It fails the test on an error.
type driver interface {
	queue(name string, arguments core.Table)
	exchange(name string, kind core.ExchangeType, arguments core.Table)
	bind(source, queue, key string)
	purge(queue string)
	depth(queue string) int
	confirmed(m *core.Message) bool
	flood(queue string, n int) // sends n messages "x", without waiting for each
	subscribe(queue string, options core.ConsumeOptions) subscription
}

// The methods of a subscription return once the queue has acted on them.
type subscription interface {
	next(wait time.Duration) (delivery, bool)
	ack(tag uint64)
	nack(tag uint64, requeue bool)
	cancel()
	close()
}

type delivery struct {
	core.Delivery
	count int64 // x-delivery-count
}

const (
	timeout = 8 * time.Second       // for what must come
	quiet   = 50 * time.Millisecond // for what must not
)

// A stage is the language of the scenarios. It writes messages as their bodies,
// separated by spaces: "2r" is redelivered, "2r3" also has a delivery count of 3, "2!" is
// nacked when published, and "2^5" is published with priority 5.
type stage struct {
	driver
	t     *testing.T
	start time.Time
}

func newStage(t *testing.T, d driver) *stage {
	s := &stage{driver: d, t: t}
	s.queue("dead", nil)
	s.exchange("dlx", core.Fanout, nil, "dead", "")
	return s
}

func (s *stage) equal(got, want any) {
	s.t.Helper()
	fixture{t: s.t}.equal(got, want)
}

// exchange declares an exchange with bindings, each a queue and then a key.
func (s *stage) exchange(name string, kind core.ExchangeType, arguments core.Table, bindings ...string) {
	s.driver.exchange(name, kind, arguments)
	for i := 0; i < len(bindings); i += 2 {
		s.bind(name, bindings[i], bindings[i+1])
	}
}

func (s *stage) publish(template core.Message, bodies string) {
	s.t.Helper()
	if s.start.IsZero() {
		s.start = time.Now()
	}
	for body := range strings.FieldsSeq(bodies) {
		m := template
		body, nacked := strings.CutSuffix(body, "!")
		body, priority, _ := strings.Cut(body, "^")
		level, _ := strconv.ParseUint(priority, 10, 8)
		m.Body, m.Priority = []byte(body), uint8(level)
		if s.confirmed(&m) == nacked {
			s.t.Errorf("message %s: nacked is %t, want %t", body, !nacked, nacked)
		}
	}
}

func (s *stage) send(queue, bodies string) {
	s.t.Helper()
	s.publish(core.Message{RoutingKey: queue}, bodies)
}

func (s *stage) sendExpiring(queue, bodies, expiration string) {
	s.t.Helper()
	s.publish(core.Message{RoutingKey: queue, Expiration: expiration}, bodies)
}

// tookAtLeast checks the time since the first publishing.
func (s *stage) tookAtLeast(least time.Duration) {
	s.t.Helper()
	if took := time.Since(s.start); took < least {
		s.t.Errorf("took %v, want at least %v", took, least)
	}
}

// ready waits for a queue to hold so many ready messages.
func (s *stage) ready(queue string, want int) {
	s.t.Helper()
	for deadline := time.Now().Add(timeout); s.depth(queue) != want; time.Sleep(quiet) {
		if time.Now().After(deadline) {
			s.t.Fatalf("queue %s holds %d messages, want %d", queue, s.depth(queue), want)
		}
	}
}

// holds checks all that a queue holds, by consuming it.
func (s *stage) holds(queue, want string) []*core.Message {
	s.t.Helper()
	s.ready(queue, len(strings.Fields(want)))
	return s.consume(queue, 0).gets(want)
}

// deaths checks the death headers. Each death is written, newest first, as its count,
// reason, queue, exchange, routing keys and any original expiration.
func (s *stage) deaths(m *core.Message, want ...string) {
	s.t.Helper()
	deaths := m.Headers["x-death"].([]any)
	var got []string
	for _, death := range deaths {
		d := death.(core.Table)
		expiration, _ := d["original-expiration"].(string)
		line := fmt.Sprintln(d["count"].(int64), d["reason"], d["queue"], d["exchange"], d["routing-keys"], expiration)
		got = append(got, strings.TrimSpace(line))
		if at := d["time"].(time.Time); time.Since(at).Abs() > time.Minute || at.Nanosecond() != 0 {
			s.t.Errorf("the time of death is %v", at)
		}
	}
	s.equal(strings.Join(got, "; "), strings.Join(want, "; "))
	for _, field := range []string{"queue", "reason", "exchange"} {
		s.equal(m.Headers["x-last-death-"+field], deaths[0].(core.Table)[field])
		s.equal(m.Headers["x-first-death-"+field], deaths[len(deaths)-1].(core.Table)[field])
	}
}

// An actor is a consumer on a stage, which names deliveries by their bodies.
type actor struct {
	subscription
	t    *testing.T
	tags map[string]uint64
}

func (s *stage) consume(queue string, prefetch int) actor {
	return s.consumeWith(queue, core.ConsumeOptions{Prefetch: prefetch})
}

func (s *stage) consumeWith(queue string, options core.ConsumeOptions) actor {
	return actor{s.subscribe(queue, options), s.t, map[string]uint64{}}
}

// gets checks that these messages arrive, and no more.
func (a actor) gets(want string) (messages []*core.Message) {
	a.t.Helper()
	var got []string
	for {
		wait := timeout
		if len(got) >= len(strings.Fields(want)) {
			wait = quiet
		}
		d, ok := a.next(wait)
		if !ok {
			break
		}
		a.tags[string(d.Message.Body)] = d.Tag
		got, messages = append(got, word(d.Message.Body, d.Redelivered)), append(messages, d.Message)
		if d.count > 0 {
			got[len(got)-1] += fmt.Sprint(d.count)
		}
	}
	if strings.Join(got, " ") != want {
		a.t.Fatalf("got %v, want [%s]", got, want)
	}
	return messages
}

func (a actor) ack(body string)    { a.subscription.ack(a.tags[body]) }
func (a actor) reject(body string) { a.nack(a.tags[body], false) }

// works checks that these messages arrive one by one, as each is acked.
func (a actor) works(want string) {
	a.t.Helper()
	for word := range strings.FieldsSeq(want) {
		a.ack(string(a.gets(word)[0].Body))
	}
}

func (a actor) requeue(bodies string) {
	for body := range strings.FieldsSeq(bodies) {
		a.nack(a.tags[body], true)
	}
}

// embedded drives this package's broker.
type embedded struct{ fixture }

func (e embedded) purge(queue string)     { e.ok(second(e.Purge(queue))) }
func (e embedded) depth(queue string) int { return e.status(queue).Ready }

func (e embedded) confirmed(m *core.Message) bool {
	err := e.Publish(m, true)
	if !errors.Is(err, core.ErrNacked) {
		e.ok(err)
	}
	return err == nil
}

func (e embedded) flood(queue string, n int) {
	for range n {
		e.ok(e.Publish(&core.Message{RoutingKey: queue, Body: []byte("x")}, true))
	}
}

func (e embedded) subscribe(queue string, options core.ConsumeOptions) subscription {
	c, err := e.Consume(queue, options)
	e.ok(err)
	return embeddedSubscription{e.fixture, c}
}

type embeddedSubscription struct {
	f fixture
	c *core.Consumer
}

func (s embeddedSubscription) next(wait time.Duration) (delivery, bool) {
	ctx, cancel := context.WithTimeout(s.f.t.Context(), wait)
	defer cancel()
	var buf [1]core.Delivery
	if _, err := s.c.Receive(ctx, buf[:]); err != nil {
		return delivery{}, false
	}
	return delivery{buf[0], buf[0].Requeues()}, true
}

func (s embeddedSubscription) ack(tag uint64)                { s.f.ok(s.c.Ack(tag, false)) }
func (s embeddedSubscription) nack(tag uint64, requeue bool) { s.f.ok(s.c.Nack(tag, false, requeue)) }
func (s embeddedSubscription) cancel()                       { s.c.Cancel() }
func (s embeddedSubscription) close()                        { s.c.Close() }
