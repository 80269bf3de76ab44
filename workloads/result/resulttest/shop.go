package resulttest

import (
	"fmt"
	"time"

	"github.com/mqbench/mqbench/workloads/result"
)

// Shop returns a simulated hour in which the load triples for ten minutes. The queue payments
// falls behind and misses its target, and so many other services, listed before it, keep up.
func Shop(others int) result.Run {
	const ms = time.Millisecond
	brief := func(p99 time.Duration) result.Latency {
		return result.Latency{Count: 100_000, Mean: p99 / 10, P50: p99 / 20, P90: p99 / 2, P99: p99, P999: p99, Max: p99}
	}
	series := func(peak int, calm, worst time.Duration) (points []result.QueuePoint) {
		for minute := 1; minute <= 60; minute++ {
			share := max(0, min(float64(minute-20)/10, float64(35-minute)/5))
			points = append(points, result.QueuePoint{
				Time: float64(60 * minute), Depth: int(share * float64(peak)), P99: calm + time.Duration(share*float64(worst-calm)),
			})
		}
		return points
	}
	r := Run("definitions=shop.json rtt=2ms checkout.rate-steps=60:20m,180:10m,60:30m payments.work=p50=49ms:p99=500ms", 80,
		100*time.Second, Simulated)
	r.Measured, r.Load, r.Done, r.Consumers, r.Series = 3600, &result.Load{Offered: 80}, Latency(101*time.Second), nil, nil
	r.Audit = result.Audit{Published: 288_000, Expected: 576_000, Delivered: 576_000, Rejected: 5800, DeadLettered: 11_600}
	r.Forms = []result.Form{{Setting: "payments.work", Text: "p50=49ms:p99=500ms", Unit: result.Nanoseconds, Mean: 80e6, P50: 49e6,
		P99: 500e6}}
	r.Flows = []result.Flow{{Name: "checkout", Queues: []string{"payments"}, PublishRate: 80, Latency: brief(100 * time.Second)}}
	for i, minutes := range [][2]float64{{0, 20}, {20, 10}, {30, 30}} {
		rate := float64(60 + 120*(i%2))
		r.Steps = append(r.Steps, result.Step{
			Start: 60 * minutes[0], Duration: 60 * minutes[1], Offered: rate, Consumers: 12 + 2*others, PublishRate: rate,
			DeliverRate: rate,
			PeakDepth:   18_000 * min(i, 1), Latency: brief(20*ms + time.Duration(min(i, 1))*110*time.Second),
		})
	}
	for i := range others {
		name, load := fmt.Sprint("emails-", i+1), 0.1+0.8*float64(i)/float64(others)
		r.Flows[0].Queues = append(r.Flows[0].Queues, name)
		r.Queues = append(r.Queues, result.Queue{
			Name: name, InRate: 80, DeliverRate: 80, Utilization: load / 2, PeakLoad: load, PeakDepth: 3, Recovery: new(0.1),
			Latency: brief(9 * ms), Done: brief(300 * ms), Series: series(3, 2*ms, 9*ms),
		})
		r.Services = append(r.Services, result.Service{
			Name: fmt.Sprint("mailer-", i+1), Queue: name, Consumers: 2, Prefetch: 10, Concurrency: 8, MaxP99: time.Second,
			DeliverRate: 80, Utilization: load / 2, Latency: brief(9 * ms),
		})
	}
	r.Queues = append(r.Queues, result.Queue{
		Name: "payments.retry", Holding: true, DeadLettersTo: []string{"payments"}, InRate: 1.6, PeakDepth: 31, Series: series(31, 0, 0),
	}, result.Queue{
		Name: "payments", DeadLettersTo: []string{"payments.retry"}, InRate: 81.6, DeliverRate: 81.6, Utilization: 0.54, PeakLoad: 1.22,
		PeakDepth: 18_000, PeakAt: 1800, Recovery: new(300.0), Latency: brief(115 * time.Second), Done: brief(116 * time.Second),
		Rejected: 5800, Series: series(18_000, 20*ms, 120*time.Second),
	})
	r.Services = append(r.Services, result.Service{
		Name: "payments", Queue: "payments", Consumers: 12, Prefetch: 5, Concurrency: 1, MaxP99: 2 * time.Second,
		DeliverRate: 81.6, Utilization: 0.54, Latency: brief(115 * time.Second),
	})
	return r
}

// Stalled gives a run a stall of half a second.
func Stalled(r *result.Run) {
	r.Stalls = []result.Stall{{
		Start: 1, Duration: 0.5, Queues: []string{"tasks"}, P99Before: time.Millisecond, P99During: 490 * time.Millisecond,
		P99After: 2 * time.Millisecond,
	}}
}
