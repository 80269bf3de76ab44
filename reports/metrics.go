package reports

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/workloads/result"
)

// Metrics serves the run in progress to Prometheus. It is safe for concurrent use.
// The number of series does not grow with the number of cells.
type Metrics struct {
	http.Handler
	// Simulated says that the run in progress is on the virtual clock.
	Simulated atomic.Bool

	mu      sync.Mutex
	params  result.Params
	point   result.Point
	queues  []result.QueueLevel
	current totals // of the run in progress
	earlier totals // of the runs before it
}

const maxQueueMetrics = 1000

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
func (m *Metrics) Observe(params result.Params, p result.Point, published, delivered int64, queues ...result.QueueLevel) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if published < m.current.published || delivered < m.current.delivered || len(params.Differing(m.params)) > 0 {
		m.earlier.published += m.current.published
		m.earlier.delivered += m.current.delivered
	}
	m.params, m.point, m.current = params, p, totals{published, delivered}
	m.queues = slices.Clone(queues)
}

func (m *Metrics) collect(out chan<- prometheus.Metric) {
	m.mu.Lock()
	params, p, queues := m.params, m.point, m.queues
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
	if m.Simulated.Load() {
		send(gauge, "simulated", simulatedRemark, nil, 1)
	}
	// A scrape's size is bounded, so of many queues only the deepest are given.
	queues = slices.SortedStableFunc(slices.Values(queues), func(a, b result.QueueLevel) int { return b.Depth - a.Depth })
	for _, q := range queues[:min(len(queues), maxQueueMetrics)] {
		labels := prometheus.Labels{"queue": text.Printable(q.Name)}
		send(gauge, "queue_ready", "Messages ready in one queue.", labels, float64(q.Depth))
		send(gauge, "queue_deliver_rate", "Deliveries a second from one queue in the latest interval.", labels, q.DeliverRate)
		send(gauge, "queue_latency_p99_seconds", "99th percentile of one queue's latency in the latest interval.", labels, q.P99.Seconds())
	}
	if params != nil {
		labels := prometheus.Labels{}
		for name, value := range params {
			labels[labelName(name)] = text.Printable(value.Text)
		}
		send(gauge, "run_info", "The settings of the run in progress.", labels, 1)
	}
}

// labelName turns a setting's name, which may hold a service's, into one that every Prometheus takes.
func labelName(name string) string {
	label := regexp.MustCompile(`\W`).ReplaceAllString(name, "_")
	if strings.IndexAny(label, "_0123456789") == 0 {
		return "x" + label
	}
	return label
}

// A collector declares no metrics beforehand, as run_info's labels vary.
type collector func(chan<- prometheus.Metric)

func (c collector) Describe(chan<- *prometheus.Desc)     {}
func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }
