package rabbitmq_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/mqbench/mqbench/internal/brokertest"
	"github.com/mqbench/mqbench/internal/machine"
	"github.com/mqbench/mqbench/internal/timer"
	"github.com/mqbench/mqbench/workloads"
	"github.com/mqbench/mqbench/workloads/rabbitmq"
	"github.com/mqbench/mqbench/workloads/scenario"
	"github.com/mqbench/mqbench/workloads/target"
)

// Both generators have one producer and one consumer on one classic queue, each
// with its own connection, and acknowledge every message.
const (
	window   = 1000 // prefetch, and unconfirmed messages
	inFlight = 4000
	warmup   = 500 * time.Millisecond
	duration = 2 * time.Second
)

type load struct {
	size int
	rate int // 0: as fast as it goes
}

type figures struct {
	rate, cores float64
	p99         time.Duration
}

// BenchmarkGenerator sets the whole engine, with its audit, against plain use
// of the client library. Run it with -benchtime 1x; an iteration is one run.
// Both sides have the same runtime settings: all processors, and Tune's ballast.
func BenchmarkGenerator(b *testing.B) {
	url := brokertest.URL(b)
	defer rabbitmq.Tune()()
	for _, l := range []load{{size: 16}, {size: 1024}, {size: 16, rate: 1000}} {
		for _, impl := range []struct {
			name string
			run  func(*testing.B, string, load) figures
		}{{"mqbench", runEngine}, {"plain", runPlain}} {
			b.Run(fmt.Sprintf("size=%d/rate=%d/impl=%s", l.size, l.rate, impl.name), func(b *testing.B) {
				var sum figures
				for b.Loop() {
					f := impl.run(b, url, l)
					sum = figures{sum.rate + f.rate, sum.cores + f.cores, sum.p99 + f.p99}
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(sum.rate/sum.cores, "msg/cpu-s")
				b.ReportMetric(sum.rate/float64(b.N), "msg/s")
				b.ReportMetric(float64(sum.p99)/float64(b.N), "p99-ns")
			})
		}
	}
}

func runEngine(b *testing.B, url string, l load) figures {
	settings := []string{
		"workload=simple", "url=" + url, fmt.Sprint("size=", l.size), fmt.Sprint("confirm=", window), fmt.Sprint("prefetch=", window),
		fmt.Sprint("in-flight=", inFlight), fmt.Sprint("warmup=", warmup), fmt.Sprint("duration=", duration),
	}
	if l.rate > 0 {
		settings = append(settings, fmt.Sprint("rate=", l.rate))
	}
	values, err := scenario.Parse(settings...)
	if err != nil {
		b.Fatal(err)
	}
	s, err := values.Single()
	if err != nil {
		b.Fatal(err)
	}
	run, err := new(workloads.Runner).Run(b.Context(), s)
	if err != nil || run.Audit.Faults() > 0 {
		b.Fatalf("%v: %+v", err, run)
	}
	return figures{rate: run.DeliverRate, cores: run.Generator.Cores, p99: run.Latency.P99}
}

// runPlain uses the library as its documentation does. It gets the engine's
// timer, so that latency, from each message's scheduled time, compares like with like.
func runPlain(b *testing.B, url string, l load) figures {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	out, in := brokertest.Channel(b, url), brokertest.Channel(b, url)
	queue, err := in.QueueDeclare("", true, true, false, false, amqp.Table{"x-queue-type": "classic"})
	check(err)
	defer in.Close()
	defer out.Close()
	check(in.Qos(window, 0, false))
	deliveries, err := in.Consume(queue.Name, "plain", false, false, false, false, nil)
	check(err)
	check(out.Confirm(false))
	confirms := out.NotifyPublish(make(chan amqp.Confirmation, window))

	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	sleeper, err := timer.Precise()
	check(err)
	defer sleeper.Close()
	base := time.Now()
	unconfirmed, unconsumed := make(chan struct{}, window), make(chan struct{}, inFlight)
	latencies := hdrhistogram.New(1, int64(time.Hour), 3)
	var delivered atomic.Int64
	go func() {
		for range confirms {
			<-unconfirmed
		}
	}()
	var group errgroup.Group
	group.Go(func() error {
		body := make([]byte, l.size)
		for n := uint64(0); ctx.Err() == nil; n++ {
			unconsumed <- struct{}{}
			unconfirmed <- struct{}{}
			due := time.Since(base)
			if l.rate > 0 {
				due = time.Duration(n) * time.Second / time.Duration(l.rate)
				sleeper.SleepUntil(base.Add(due))
			}
			target.NewStamp(0, n, due).Put(body)
			if err := out.Publish("", queue.Name, false, false, amqp.Publishing{Body: body}); err != nil {
				return err
			}
		}
		return in.Cancel("plain", false)
	})
	group.Go(func() error {
		for d := range deliveries {
			if due := target.ReadStamp(d.Body).Time; due >= warmup && due < warmup+duration {
				_ = latencies.RecordValue(int64(time.Since(base) - due)) // always in range
			}
			if err := d.Ack(false); err != nil {
				return err
			}
			delivered.Add(1)
			<-unconsumed
		}
		return nil
	})

	time.Sleep(warmup)
	count, cpu, from := delivered.Load(), machine.CPUTime(), time.Now()
	time.Sleep(duration)
	count, cpu, span := delivered.Load()-count, machine.CPUTime()-cpu, time.Since(from).Seconds()
	stop()
	check(group.Wait())
	return figures{rate: float64(count) / span, cores: cpu.Seconds() / span, p99: time.Duration(latencies.ValueAtQuantile(99))}
}
