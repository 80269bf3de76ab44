package workloads

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mqbench/mqbench/matchers"
)

// benchmarkCells measures each cell of a matrix through the whole engine, with
// acks, audit and histograms. One op is one published message; set-up is not timed.
func benchmarkCells(b *testing.B, settings string) {
	m, runner := matrixOf(b, settings), new(Runner)
	for _, cell := range m.Cells {
		var name []string
		for _, swept := range m.Swept {
			name = append(name, swept+"="+cell.Params()[swept].Text)
		}
		b.Run(strings.Join(name, "/"), func(b *testing.B) {
			cell.Count, cell.Duration, cell.Warmup = int64(b.N), 0, 0
			run, err := runner.Run(b.Context(), cell)
			if err != nil || run.Audit.Faults() > 0 {
				b.Fatal(err, run)
			}
			b.ReportMetric(run.Measured*float64(time.Second)/float64(b.N), "ns/op")
			b.ReportMetric(run.DeliverRate, "deliveries/s")
			b.ReportMetric(float64(run.Latency.P99), "p99-ns")
		})
	}
}

func BenchmarkWorkload(b *testing.B) {
	benchmarkCells(b, "workload=simple,work-queue,pubsub,routing,topic,headers")
}

func BenchmarkMatcher(b *testing.B) {
	benchmarkCells(b, fmt.Sprintf("matcher=%s bindings=1000,100000", strings.Join(matchers.Names(), ",")))
}

func BenchmarkPrefetch(b *testing.B) {
	benchmarkCells(b, "workload=work-queue prefetch=1,4,16,64,256,1024,0")
}

func BenchmarkShards(b *testing.B) {
	benchmarkCells(b, "workload=simple producers=8 queues=64 consumers=1 shards=1,4,16,64")
}

// BenchmarkSimulate times simulations with audit and histograms. One op is one published message.
func BenchmarkSimulate(b *testing.B) {
	for name, settings := range map[string]string{
		"100 consumers": "workload=work-queue consumers=100 prefetch=5 rate=1100 work=exp:80ms",
		"1000 queues":   "workload=work-queue queues=1000 consumers=20 prefetch=5 rate=10000 work=p50=1s:p99=5s",
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			run := simulated(b, fmt.Sprintf("%s arrival=poisson rtt=2ms count=%d", settings, b.N), nil)
			b.ReportMetric(float64(run.Audit.Delivered)/b.Elapsed().Seconds(), "deliveries/s")
		})
	}
}
