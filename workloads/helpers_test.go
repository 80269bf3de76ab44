package workloads

import (
	"cmp"
	"context"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/timer"
	"github.com/mqbench/mqbench/workloads/embedded"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
	"github.com/mqbench/mqbench/workloads/target"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// matrixOf expands settings written as "name=value name=value".
func matrixOf(t testing.TB, settings string) scenario.Matrix {
	t.Helper()
	values, err := scenario.Parse(strings.Fields(settings)...)
	if err != nil {
		t.Fatal(err)
	}
	m, err := values.Expand()
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// onFakeClock runs one cell in virtual time, in which only waiting takes any.
func onFakeClock(t *testing.T, settings string, open target.Opener) *result.Run {
	t.Helper()
	run, err := tryOnFakeClock(t, settings, open, nil)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

// tryOnFakeClock is onFakeClock for runs that may fail. meddle, if set, gets a function that interrupts the run.
func tryOnFakeClock(t *testing.T, settings string, open target.Opener, meddle func(interrupt func())) (run *result.Run, err error) {
	t.Helper()
	cell := matrixOf(t, settings).Cells[0]
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		if meddle != nil {
			meddle(interrupt)
		}
		run, err = (&Runner{Open: open, timers: timer.Standard}).Run(ctx, cell)
	})
	if run != nil {
		a := run.Audit
		if a.Expected != a.Delivered+a.Dropped+a.Undrained+a.Unaccepted+a.Lost {
			t.Errorf("the audit does not add up: %+v", a)
		}
	}
	return run, err
}

// matrixOfFile expands a scenario file, for the virtual clock.
func matrixOfFile(t testing.TB, content string) scenario.Matrix {
	t.Helper()
	file, err := scenario.ReadFile("-", strings.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	values := file.Values()
	for _, entry := range file.Entries {
		err = cmp.Or(err, values.Add(entry))
	}
	err = cmp.Or(err, values.Set("clock", "virtual"))
	m, expandErr := values.Expand()
	if err = cmp.Or(err, expandErr); err != nil {
		t.Fatal(err)
	}
	return m
}

// simulated runs one cell on the virtual clock.
func simulated(t testing.TB, settings string, open target.Opener) *result.Run {
	t.Helper()
	return mustRun(t, matrixOf(t, "clock=virtual "+settings), open)
}

func simulatedFile(t testing.TB, content string) *result.Run {
	t.Helper()
	return mustRun(t, matrixOfFile(t, content), nil)
}

func mustRun(t testing.TB, m scenario.Matrix, open target.Opener) *result.Run {
	t.Helper()
	if testing.Short() {
		t.Skip("a simulation has one goroutine, and takes twenty times as long under the race detector")
	}
	run, err := (&Runner{Open: open}).Run(t.Context(), m.Cells[0])
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if math.Abs(got-want) > tolerance || math.IsNaN(got) {
		t.Errorf("%s = %v, want %v within %v", what, got, want, tolerance)
	}
}

func wantClean(t *testing.T, run *result.Run) {
	t.Helper()
	if a := run.Audit; !a.Clean() || a.Delivered == 0 {
		t.Errorf("the audit is not clean: %+v", a)
	}
}

func writeFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// A meddler is the embedded target with hooks that make it misbehave. A nil hook changes nothing.
type meddler struct {
	setup      func(*target.Setup)
	publish    func(ctx context.Context, batch []target.Send, next target.Publisher) (int, error)
	receive    receiveHook
	status     func(ctx context.Context) error
	closed     func()
	subscribed func(target.SubscribeOptions)
	// lenient lets a consumer acknowledge a tag twice.
	lenient bool

	events target.Events
	target.Target
}

func (m *meddler) open(ctx context.Context, setup target.Setup) (_ target.Target, err error) {
	if m.events = setup.Events; m.setup != nil {
		m.setup(&setup)
	}
	m.Target, err = embedded.Options{Matcher: "trie", Shards: core.DefaultShards}.Open(ctx, setup)
	return m, err
}

func (m *meddler) Publisher(ctx context.Context, producer int) (target.Publisher, error) {
	next, err := m.Target.Publisher(ctx, producer)
	if m.publish == nil {
		return next, err
	}
	return publishFunc(func(ctx context.Context, batch []target.Send) (int, error) { return m.publish(ctx, batch, next) }), err
}

func (m *meddler) Status(ctx context.Context) (target.Status, error) {
	if m.status != nil {
		if err := m.status(ctx); err != nil {
			return target.Status{}, err
		}
	}
	return m.Target.Status(ctx)
}

func (m *meddler) Close(ctx context.Context) (target.Report, error) {
	if m.closed != nil {
		m.closed()
	}
	return m.Target.Close(ctx)
}

func (m *meddler) Subscribe(ctx context.Context, queue int, options target.SubscribeOptions) (target.Subscription, error) {
	next, err := m.Target.Subscribe(ctx, queue, options)
	if m.subscribed != nil {
		m.subscribed(options)
	}
	if m.receive == nil {
		return next, err
	}
	return meddledSubscription{next, m.receive, m.lenient}, err
}

type receiveHook func(buf []target.Delivery, next target.Subscription) (int, error)

type meddledSubscription struct {
	target.Subscription
	receive receiveHook
	lenient bool
}

func (s meddledSubscription) Ack(tags []uint64, multiple bool) error {
	if err := s.Subscription.Ack(tags, multiple); !s.lenient {
		return err
	}
	return nil
}

func (s meddledSubscription) Poll(buf []target.Delivery) (int, error) {
	return s.receive(buf, s.Subscription)
}

type publishFunc func(context.Context, []target.Send) (int, error)

func (f publishFunc) Publish(ctx context.Context, batch []target.Send) (int, error) {
	return f(ctx, batch)
}

// rewriting returns a meddler that publishes what change makes of each send. It serves one producer.
func rewriting(change func(nth int, send target.Send) []target.Send) *meddler {
	nth := 0
	return &meddler{publish: func(ctx context.Context, batch []target.Send, next target.Publisher) (int, error) {
		var changed []target.Send
		for _, send := range batch {
			changed = append(changed, change(nth, send)...)
			nth++
		}
		_, err := next.Publish(ctx, changed)
		return len(batch), err
	}}
}
