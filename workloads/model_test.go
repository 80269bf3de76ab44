package workloads

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/target"
)

// A witness is a broker that misbehaves at random, and writes down all that goes in and comes out.
type witness struct {
	*meddler
	setup target.Setup

	mu        sync.Mutex
	random    *rand.Rand
	sent      []target.Send
	doubted   map[target.Stamp]bool
	consumers []*witnessed
}

type witnessed struct {
	queue    string
	received []target.Stamp
}

func newWitness(random *rand.Rand) *witness {
	w := &witness{random: random, doubted: map[target.Stamp]bool{}}
	w.meddler = &meddler{
		setup: func(s *target.Setup) { w.setup = *s },
		publish: func(ctx context.Context, batch []target.Send, next target.Publisher) (int, error) {
			_, err := next.Publish(ctx, w.mangle(batch))
			return len(batch), err
		},
	}
	return w
}

func (w *witness) open(ctx context.Context, setup target.Setup) (target.Target, error) {
	_, err := w.meddler.open(ctx, setup)
	return w, err
}

func (w *witness) mangle(batch []target.Send) (mangled []target.Send) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sent = append(w.sent, batch...)
	for _, send := range batch {
		mangled = append(mangled, send)
		last := len(mangled) - 1
		switch w.random.IntN(100) {
		case 0:
			mangled = mangled[:last]
		case 1:
			mangled = append(mangled, send)
		case 2:
			mangled[last].Message = w.random.Uint32N(uint32(len(w.setup.Messages)))
		case 3, 4:
			other := w.random.IntN(len(mangled))
			mangled[last], mangled[other] = mangled[other], send
		case 5:
			w.events.Unconfirmed(send.Stamp)
			w.doubted[send.Stamp] = true
			mangled = mangled[:last+w.random.IntN(2)]
		}
	}
	return mangled
}

func (w *witness) Subscribe(ctx context.Context, queue int, options target.SubscribeOptions) (target.Subscription, error) {
	consumer := &witnessed{queue: w.setup.Topology.Queues[queue].Name}
	w.consumers = append(w.consumers, consumer)
	next, err := w.meddler.Subscribe(ctx, queue, options)
	return meddledSubscription{next, func(buf []target.Delivery, next target.Subscription) (int, error) {
		n, err := next.Poll(buf)
		for _, d := range buf[:n] {
			consumer.received = append(consumer.received, d.Stamp)
		}
		return n, err
	}, false}, err
}

// audit works the counts out from the notes, with a map of every copy.
func (w *witness) audit(t *testing.T) result.Audit {
	router := core.New(core.Options{})
	defer router.Close()
	if err := router.Declare(w.setup.Topology); err != nil {
		t.Fatal(err)
	}
	type copyID struct {
		queue string
		stamp target.Stamp
	}
	arrived := map[copyID]bool{}
	for _, send := range w.sent {
		queues, err := router.Route(&w.setup.Messages[send.Message], nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, queue := range queues {
			arrived[copyID{queue, send.Stamp}] = false
		}
	}
	a := result.Audit{Published: int64(len(w.sent)), Expected: int64(len(arrived)), Unconfirmed: int64(len(w.doubted))}
	for _, consumer := range w.consumers {
		highest := map[int]uint64{}
		for _, stamp := range consumer.received {
			again, expected := arrived[copyID{consumer.queue, stamp}]
			switch {
			case !expected:
				a.Misrouted++
			case again:
				a.Duplicated++
			default:
				arrived[copyID{consumer.queue, stamp}] = true
				a.Delivered++
				if stamp.Sequence() < highest[stamp.Producer()] {
					a.Reordered++
				}
				highest[stamp.Producer()] = max(highest[stamp.Producer()], stamp.Sequence())
			}
		}
	}
	for id, came := range arrived {
		switch {
		case came:
		case w.doubted[id.stamp]:
			a.Unaccepted++
		default:
			a.Lost++
		}
	}
	return a
}

func randomSettings(random *rand.Rand) string {
	var settings []string
	for _, choices := range [][]string{
		{"workload=simple", "workload=work-queue queues=3", "workload=pubsub", "workload=routing", "workload=topic bindings=30 keys=100",
			"workload=headers keys=200"},
		{"producers=1", "producers=3", "producers=2 instance=2/3"},
		{"consumers=1", "consumers=3"},
		{"batch=1", "batch=7", "batch=64"},
		{"", "in-flight=5", "in-flight=100"},
		{"prefetch=1", "prefetch=0", "prefetch=20 ack-every=6", "auto-ack=true"},
		{"work=0s", "work=100us", "rtt=3ms"},
		{"count=400", "count=400 rate=3000 arrival=poisson", "rate=2000 warmup=50ms duration=150ms",
			"count=300 rate-steps=0:20ms,10000:10ms"},
	} {
		settings = append(settings, choices[random.IntN(len(choices))])
	}
	return strings.Join(settings, " ")
}

func TestAuditAgreesWithAMapOfEveryCopy(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		settings := randomSettings(random)
		t.Run(fmt.Sprint(seed, " ", settings), func(t *testing.T) {
			broker := newWitness(random)
			run := onFakeClock(t, settings, broker.open)
			want := broker.audit(t)
			want.Unsent = run.Audit.Unsent // which the broker cannot see
			// Of two consumers that get the same copy, either may be the one whose order is judged.
			if apart := want.Reordered - run.Audit.Reordered; max(apart, -apart) <= want.Duplicated &&
				strings.Contains(settings, "consumers=3") {
				want.Reordered = run.Audit.Reordered
			}
			wantAudit(t, run, want)
		})
	}
}
