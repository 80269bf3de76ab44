package core_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/matchers"
)

func TestMain(m *testing.M) {
	// The clock that limits backtracking patterns stops by itself, but seconds later.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/dlclark/regexp2/v2.runClock"))
}

// noWait makes Receive return what has been dispatched, without blocking.
var noWait = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// A fixture is a broker whose helpers fail the test on an error.
type fixture struct {
	*core.Broker
	t testing.TB
}

func newFixture(t testing.TB, options core.Options) fixture {
	f := fixture{core.New(options), t}
	t.Cleanup(f.Close)
	return f
}

func (f fixture) ok(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// code returns the reply code of err, 0 for nil and -1 for any other error.
func code(err error) int {
	if refusal, ok := errors.AsType[*core.Error](err); ok {
		return refusal.Code
	}
	if err != nil {
		return -1
	}
	return 0
}

func (f fixture) refused(want int, err error) {
	f.t.Helper()
	if code(err) != want {
		f.t.Errorf("got error %v, want reply code %d", err, want)
	}
}

func (f fixture) is(err, want error) {
	f.t.Helper()
	if !errors.Is(err, want) {
		f.t.Errorf("got error %v, want %v", err, want)
	}
}

// equal compares how two values print.
func (f fixture) equal(got, want any) {
	f.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		f.t.Errorf("got %v, want %v", got, want)
	}
}

func (f fixture) exchange(name string, kind core.ExchangeType, arguments core.Table) {
	f.t.Helper()
	f.ok(f.DeclareExchange(core.Exchange{Name: name, Type: kind, Arguments: arguments}))
}

func (f fixture) queue(name string, arguments core.Table) {
	f.t.Helper()
	f.ok(second(f.DeclareQueue(core.Queue{Name: name, Arguments: arguments})))
}

func (f fixture) bind(source, queue, key string) {
	f.t.Helper()
	f.ok(f.Bind(core.Binding{Source: source, Destination: queue, RoutingKey: key}))
}

func (f fixture) consume(queue string, prefetch int) *core.Consumer {
	f.t.Helper()
	c, err := f.Consume(queue, core.ConsumeOptions{Prefetch: prefetch})
	f.ok(err)
	return c
}

// fill publishes messages whose bodies are the numbers from first to last.
func (f fixture) fill(queue string, first, last int) {
	f.t.Helper()
	for i := first; i <= last; i++ {
		f.ok(f.Publish(&core.Message{RoutingKey: queue, Body: []byte(strconv.Itoa(i))}, true))
	}
}

func (f fixture) status(queue string) core.QueueStatus {
	f.t.Helper()
	status, err := f.QueueStatus(queue)
	f.ok(err)
	return status
}

func (f fixture) counts(queue string, ready, unacked int) {
	f.t.Helper()
	if s := f.status(queue); s.Ready != ready || s.Unacked != unacked {
		f.t.Errorf("queue %s has %d ready and %d unacked, want %d and %d", queue, s.Ready, s.Unacked, ready, unacked)
	}
	gauge, err := f.Gauge(queue)
	f.ok(err)
	f.equal(fmt.Sprint(gauge.Read()), fmt.Sprint(ready, unacked))
}

// gets checks what has been dispatched to c, written as in "1r 2 3", where r marks
// a redelivery.
func (f fixture) gets(c *core.Consumer, want string) []core.Delivery {
	f.t.Helper()
	deliveries := dispatched(c)
	var words []string
	for _, d := range deliveries {
		words = append(words, word(d.Message.Body, d.Redelivered))
	}
	f.equal(strings.Join(words, " "), want)
	return deliveries
}

func word(body []byte, redelivered bool) string {
	if redelivered {
		return string(body) + "r"
	}
	return string(body)
}

func dispatched(c *core.Consumer) (all []core.Delivery) {
	var buf [7]core.Delivery
	for {
		n, err := c.Receive(noWait, buf[:])
		if err != nil {
			return all
		}
		all = append(all, buf[:n]...)
	}
}

func second[T any](_ T, err error) error { return err }

func numbered(prefix string, i int) string { return prefix + strconv.Itoa(i) }

// deadLetterTo returns the arguments with those that send dead letters to a queue.
func deadLetterTo(queue string, arguments core.Table) core.Table {
	all := core.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
	maps.Copy(all, arguments)
	return all
}

func withMatcher(t testing.TB, name string) core.Options {
	return core.Options{NewMatcher: func() matchers.Matcher {
		m, err := matchers.New(name)
		if err != nil {
			t.Fatal(err)
		}
		return m
	}}
}
