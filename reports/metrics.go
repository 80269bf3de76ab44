package reports

import (
	"net/http"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/workloads/result"
)

// Metrics serves the run in progress to Prometheus. It is safe for concurrent use.
// The number of series is fixed, however many cells are run.
type Metrics struct {
	http.Handler

	mu      sync.Mutex
	params  result.Params
	point   result.Point
	current totals // of the run in progress
	earlier totals // of the runs before it
}

type totals struct{ published, delivered int64 }

// NewMetrics returns metrics that read zero until Observe is called.
func NewMetrics() *Metrics {
	m := &Metrics{}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(m.collect))
	m.Handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return m
}

// Observe records a run's latest interval and its totals so far. Other params,
// or a total that has fallen, mean that another run has begun.
func (m *Metrics) Observe(params result.Params, p result.Point, published, delivered int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if published < m.current.published || delivered < m.current.delivered || len(params.Differing(m.params)) > 0 {
		m.earlier.published += m.current.published
		m.earlier.delivered += m.current.delivered
	}
	m.params, m.point, m.current = params, p, totals{published, delivered}
}

func (m *Metrics) collect(out chan<- prometheus.Metric) {
	m.mu.Lock()
	params, p := m.params, m.point
	sum := totals{m.earlier.published + m.current.published, m.earlier.delivered + m.current.delivered}
	m.mu.Unlock()

	send := func(kind prometheus.ValueType, name, help string, labels prometheus.Labels, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("mqbench_"+name, help, nil, labels), kind, value)
	}
	counter, gauge := prometheus.CounterValue, prometheus.GaugeValue
	send(counter, "published_total", "Messages published.", nil, float64(sum.published))
	send(counter, "delivered_total", "Copies delivered to consumers.", nil, float64(sum.delivered))
	send(gauge, "publish_rate", "Messages published a second in the latest interval.", nil, p.PublishRate)
	send(gauge, "deliver_rate", "Copies delivered a second in the latest interval.", nil, p.DeliverRate)
	send(gauge, "latency_p50_seconds", "Median latency in the latest interval.", nil, p.P50.Seconds())
	send(gauge, "latency_p99_seconds", "99th percentile of latency in the latest interval.", nil, p.P99.Seconds())
	send(gauge, "queue_depth", "Messages ready in all queues.", nil, float64(p.Depth))
	send(gauge, "unacked", "Deliveries not yet acknowledged.", nil, float64(p.Unacked))
	send(gauge, "consumers", "Consumers attached.", nil, float64(p.Consumers))
	if params != nil {
		labels := prometheus.Labels{}
		for name, value := range params {
			labels[strings.ReplaceAll(name, "-", "_")] = text.Printable(value.Text)
		}
		send(gauge, "run_info", "The settings of the run in progress.", labels, 1)
	}
}

// A collector declares no metrics beforehand, as run_info's labels vary.
type collector func(chan<- prometheus.Metric)

func (c collector) Describe(chan<- *prometheus.Desc)     {}
func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }
