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
