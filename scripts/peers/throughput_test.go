package peers

import (
	"flag"
	"fmt"
	"iter"
	"runtime/metrics"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/mqbench/mqbench/workloads"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
	"github.com/mqbench/mqbench/workloads/target"
)

// An iteration of these benchmarks is one timed run, so use -benchtime 1x.
var window = flag.Duration("window", time.Second, "measured time of a throughput run, after a quarter as much warm-up")

func warmup() time.Duration { return *window / 4 }

// A peer is tried at each of these bounds on its messages under way, and its best counts.
var (
	channelBuffers = []int{128, 1024, 16_384, 262_144}
	natsWindows    = []int{1024, 8192, 65_536}
)

func BenchmarkThroughput(b *testing.B) {
	for _, c := range []struct {
		name, settings, peer string
		bounds               []int
		start                func(b *testing.B, l *peerLoad, bound int)
	}{
		{"simple", "workload=simple producers=1 prefetch=256", "channel", channelBuffers, startChannel(1)},
		{"work-queue", "workload=work-queue producers=4 consumers=4", "channel", channelBuffers, startChannel(4)},
		{"topic", "workload=topic matcher=cached keys=64 queues=1 consumers=1 prefetch=256", "nats", natsWindows, startNATS},
	} {
		b.Run("load="+c.name+"/impl=mqbench", func(b *testing.B) { timeEngine(b, c.settings) })
		for _, bound := range c.bounds {
			b.Run(fmt.Sprintf("load=%s/impl=%s/bound=%d", c.name, c.peer, bound), func(b *testing.B) {
				reportRate(b, func() float64 {
					l := &peerLoad{base: time.Now()}
					c.start(b, l, bound)
					return l.rate()
				})
			})
		}
	}
}

func BenchmarkShards(b *testing.B) {
	for _, load := range []string{
		"workload=simple producers=8 queues=64 batch=64",
		"workload=simple producers=8 queues=64 batch=1",
		"workload=topic producers=8 queues=64 batch=64",
		"workload=topic producers=8 queues=64 batch=1",
	} {
		for _, impl := range []struct{ name, setting string }{{"sharded", ""}, {"one-lock", "shards=1"}} {
			b.Run(strings.ReplaceAll(load, " ", "/")+"/impl="+impl.name, func(b *testing.B) {
				timeEngine(b, load+" "+impl.setting)
			})
		}
	}
}

func reportRate(b *testing.B, run func() float64) {
	var sum float64
	for b.Loop() {
		sum += run()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(sum/float64(b.N), "msg/s")
}

// timeEngine runs what "mqbench run" does. Allocations are counted between
// the reports of progress in the measured window.
func timeEngine(b *testing.B, settings string) {
	values, err := scenario.Parse(strings.Fields(fmt.Sprintf("%s duration=%v warmup=%v", settings, *window, warmup()))...)
	must(err)
	s, err := values.Single()
	must(err)
	var allocations, messages float64
	reportRate(b, func() float64 {
		objects := []metrics.Sample{{Name: "/gc/heap/allocs:objects"}, {Name: "/gc/heap/tiny/allocs:objects"}}
		var last struct{ allocations, messages float64 }
		runner := workloads.Runner{Progress: func(p workloads.Progress) {
			if p.Phase != "measuring" {
				return
			}
			metrics.Read(objects)
			now := float64(objects[0].Value.Uint64() + objects[1].Value.Uint64())
			if last.messages > 0 {
				allocations += now - last.allocations
				messages += float64(p.Published) - last.messages
			}
			last.allocations, last.messages = now, float64(p.Published)
		}}
		run, err := runner.Run(b.Context(), s)
		must(err)
		if a := run.Audit; a.Faults() > 0 || a.Delivered != a.Expected {
			b.Fatalf("the audit is not clean: %+v", a)
		}
		return run.DeliverRate
	})
	b.ReportMetric(allocations/messages, "allocs/msg")
}

// A peerLoad times a peer's producers and consumers. Each end reads the
// monotonic clock once for a message, and that reading also tells it the phase.
type peerLoad struct {
	base           time.Time
	producers      sync.WaitGroup
	drain          func() // returns once the consumers have everything
	sent, received atomic.Int64
	inWindow       atomic.Int64
}

// stamps gives one producer's messages until the window ends.
func (l *peerLoad) stamps(producer int) iter.Seq[target.Stamp] {
	return func(send func(target.Stamp) bool) {
		base, end := l.base, warmup()+*window
		var n uint64
		for now := time.Since(base); now < end && send(target.NewStamp(producer, n, now)); now = time.Since(base) {
			n++
		}
		l.sent.Add(int64(n))
	}
}

// A peerConsumer belongs to one goroutine.
type peerConsumer struct {
	base      time.Time
	from, to  time.Duration
	latencies *hdrhistogram.Histogram
	inWindow  int64
}

func (l *peerLoad) newConsumer() peerConsumer {
	return peerConsumer{base: l.base, from: warmup(), to: warmup() + *window, latencies: result.NewHistogram()}
}

func (c *peerConsumer) record(s target.Stamp) {
	now := time.Since(c.base)
	must(c.latencies.RecordValue(int64(now - s.Time)))
	if c.from <= now && now < c.to {
		c.inWindow++
	}
}

func (l *peerLoad) collect(c *peerConsumer) {
	l.received.Add(c.latencies.TotalCount())
	l.inWindow.Add(c.inWindow)
}

func (l *peerLoad) rate() float64 {
	l.producers.Wait()
	l.drain()
	if sent, received := l.sent.Load(), l.received.Load(); sent != received {
		panic(fmt.Sprintf("the peer delivered %d of %d messages", received, sent))
	}
	return float64(l.inWindow.Load()) / window.Seconds()
}

// startChannel joins n producers to n consumers by one buffered channel.
func startChannel(n int) func(*testing.B, *peerLoad, int) {
	return func(_ *testing.B, l *peerLoad, buffer int) {
		queue := make(chan target.Stamp, buffer)
		var consumers sync.WaitGroup
		for producer := range n {
			consumers.Go(func() {
				c := l.newConsumer()
				for stamp := range queue {
					c.record(stamp)
				}
				l.collect(&c)
			})
			l.producers.Go(func() {
				for stamp := range l.stamps(producer) {
					queue <- stamp
				}
			})
		}
		l.drain = func() {
			close(queue)
			consumers.Wait()
		}
	}
}

// startNATS publishes to 64 subjects of a server that has no socket, with one
// wildcard subscriber. Room in the window is taken and given back in blocks, so
// that the bound costs NATS next to nothing.
func startNATS(b *testing.B, l *peerLoad, inFlight int) {
	const block = 256
	s, err := server.NewServer(&server.Options{DontListen: true, NoLog: true, NoSigs: true})
	must(err)
	s.Start()
	b.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(10 * time.Second) {
		b.Fatal("the NATS server did not start")
	}
	connect := func() *nats.Conn {
		conn, err := nats.Connect("", nats.InProcessServer(s))
		must(err)
		b.Cleanup(conn.Close)
		return conn
	}
	out, in := connect(), connect()
	var subjects [64]string
	for i := range subjects {
		subjects[i] = fmt.Sprint("k.", i)
	}

	l.base = time.Now()
	c, blocks, received := l.newConsumer(), make(chan struct{}, inFlight/block), 0
	subscription, err := in.Subscribe("k.*", func(m *nats.Msg) {
		c.record(target.ReadStamp(m.Data))
		if received++; received%block == 0 {
			<-blocks
		}
	})
	must(err)
	must(subscription.SetPendingLimits(-1, -1))
	must(in.Flush())

	l.producers.Go(func() {
		body, n := make([]byte, target.StampSize), 0
		for stamp := range l.stamps(0) {
			if n%block == 0 {
				blocks <- struct{}{}
			}
			stamp.Put(body)
			must(out.Publish(subjects[n%len(subjects)], body))
			n++
		}
	})
	l.drain = func() {
		must(out.Flush())
		must(in.Flush())
		done := make(chan struct{})
		must(in.Barrier(func() { close(done) }))
		<-done
		l.collect(&c)
	}
}
