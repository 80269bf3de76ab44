package rabbitmq_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/internal/brokertest"
	"github.com/mqbench/mqbench/internal/machine"
	"github.com/mqbench/mqbench/workloads"
	"github.com/mqbench/mqbench/workloads/rabbitmq"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// sideCount is how many messages fill the queue, and are then taken from it.
const sideCount = 60_000

// A side sends sideCount messages to a queue, or takes them.
type side func(b *testing.B, url, queue string, size int)

// BenchmarkSides sets publish and consume against plain use of the client library, which also sends the time in a header.
// The CPU time is the whole process's, from connecting to the last acknowledgement. Run it with -benchtime 1x.
func BenchmarkSides(b *testing.B) {
	url := brokertest.URL(b)
	defer rabbitmq.Tune()()
	for _, size := range []int{16, 1024} {
		for _, impl := range []struct {
			name             string
			publish, consume side
		}{{"mqbench", publishEngine, consumeEngine}, {"plain", publishPlain, consumePlain}} {
			b.Run(fmt.Sprintf("size=%d/impl=%s", size, impl.name), func(b *testing.B) {
				queue := brokertest.Queue(b, url, nil)
				cpu := func(s side) float64 {
					runtime.GC()
					before := machine.CPUTime()
					s(b, url, queue, size)
					return (machine.CPUTime() - before).Seconds()
				}
				var publishing, consuming float64
				for b.Loop() {
					publishing += cpu(impl.publish)
					consuming += cpu(impl.consume)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(sideCount*float64(b.N)/publishing, "msg/publish-cpu-s")
				b.ReportMetric(sideCount*float64(b.N)/consuming, "msg/consume-cpu-s")
			})
		}
	}
}

func must(b *testing.B, err error) {
	if err != nil {
		b.Helper() // which is too slow for every message
		b.Fatal(err)
	}
}

func runSide(b *testing.B, side result.Side, settings ...string) result.Audit {
	values, err := scenario.Parse(append(settings, fmt.Sprint("count=", sideCount))...)
	must(b, err)
	values.Side = side
	s, err := values.Single()
	must(b, err)
	run, err := new(workloads.Runner).Run(b.Context(), s)
	must(b, err)
	return run.Audit
}

func publishEngine(b *testing.B, url, queue string, size int) {
	a := runSide(b, result.Publishing, "url="+url, "routing-key="+queue, fmt.Sprint("size=", size), fmt.Sprint("confirm=", window))
	if a.Confirmed != sideCount {
		b.Fatalf("%+v", a)
	}
}

func consumeEngine(b *testing.B, url, queue string, _ int) {
	if a := runSide(b, result.Consuming, "url="+url, "queue="+queue, fmt.Sprint("prefetch=", window)); a.Delivered != sideCount {
		b.Fatalf("%+v", a)
	}
}

func publishPlain(b *testing.B, url, queue string, size int) {
	ch := brokertest.Channel(b, url)
	must(b, ch.Confirm(false))
	confirms, unconfirmed := ch.NotifyPublish(make(chan amqp.Confirmation, window)), make(chan time.Time, window)
	latencies, confirmed := hdrhistogram.New(1, int64(time.Hour), 3), make(chan struct{})
	go func() {
		defer close(confirmed)
		for sent := range unconfirmed {
			<-confirms
			_ = latencies.RecordValue(int64(time.Since(sent))) // always in range
		}
	}()
	body := make([]byte, size)
	for range sideCount {
		now := time.Now()
		unconfirmed <- now
		must(b, ch.Publish("", queue, true, false, amqp.Publishing{Headers: amqp.Table{"sent": now.UnixNano()}, Body: body}))
	}
	close(unconfirmed)
	<-confirmed
}

func consumePlain(b *testing.B, url, queue string, _ int) {
	ch := brokertest.Channel(b, url)
	must(b, ch.Qos(window, 0, false))
	deliveries, err := ch.Consume(queue, "plain", false, false, false, false, nil)
	must(b, err)
	latencies := hdrhistogram.New(1, int64(time.Hour), 3)
	for range sideCount {
		d := <-deliveries
		_ = latencies.RecordValue(time.Now().UnixNano() - d.Headers["sent"].(int64)) // always in range
		must(b, d.Ack(false))
	}
	must(b, ch.Close())
}
