package engine

import (
	"math"
	"slices"
	"time"

	"github.com/mqbench/mqbench/workloads/histogram"
	"github.com/mqbench/mqbench/workloads/result"
)

// levelInterval is the longest that the queues' levels go stale on the wall clock, however long their series' intervals are.
const levelInterval = time.Second

// totals are a run's counts at one time.
type totals struct {
	time                 time.Duration
	published, delivered int64
}

// A sampler builds a run's time series, one tick at a time. Ticks make points, and points make the
// queues' longer intervals. A series that fills up is halved, so a run of unknown length fits too.
type sampler struct {
	*shared
	services []service
	pools    []*pool
	watcher  *watcher
	deployer *deployer

	interval, queueInterval time.Duration // of a point of the run, and of a queue

	lastTick, lastPoint       totals
	tickLatency, pointLatency histogram.Histogram
	backlog                   float64 // the least in this point so far
	points                    []Point

	lastQueuePoint time.Duration
	queues         [][]QueuePoint        // nil if there are too many
	waits          []histogram.Histogram // by queue, from lastQueuePoint to lastLevels

	lastLevels time.Duration
	attempts   []int64 // by queue, at lastLevels
	levels     []result.QueueLevel
}

func newSampler(s *shared, services []service, pools []*pool, w *watcher, d *deployer) *sampler {
	j := s.job
	m := &sampler{shared: s, services: services, pools: pools, watcher: w, deployer: d, interval: pollInterval, backlog: math.Inf(1)}
	m.tickLatency.Precision, m.pointLatency.Precision = histogram.TwoDigits, histogram.TwoDigits
	m.queueInterval = m.interval
	if j.Duration > 0 && !j.UntilKnown {
		tick := min(pollInterval, max(j.Duration/10, 5*time.Millisecond))
		m.interval = tick * ((j.Duration-1)/tick/result.MaxPoints + 1)
		m.queueInterval = m.interval * ((j.Duration-1)/m.interval/result.MaxQueuePoints + 1)
	}
	if timesServices(j) {
		m.queues, m.attempts = make([][]QueuePoint, len(j.Plan.Queues)), make([]int64, len(j.Plan.Queues))
		m.waits = slices.Repeat([]histogram.Histogram{{Precision: histogram.TwoDigits}}, len(j.Plan.Queues))
	}
	return m
}

func (m *sampler) begin(now time.Duration) {
	m.lastTick = totals{time: now, published: m.watcher.activity().published}
	m.lastPoint, m.lastQueuePoint, m.lastLevels = m.lastTick, now, now
}

// tick returns the time between two samples in a phase. A simulation needs few that are not points.
func (m *sampler) tick(measured bool, length time.Duration) time.Duration {
	switch {
	case !m.job.Virtual:
		return min(m.interval, pollInterval)
	case measured:
		return m.interval
	}
	return max(m.interval, length/100)
}

// sample ends a tick. A measured one joins the series, and the last closes it.
func (m *sampler) sample(measured, last bool) Progress {
	now := totals{time: m.clock.Now(), published: m.watcher.activity().published}
	m.tickLatency.Reset()
	for _, p := range m.pools {
		locked(&p.mu, func() {
			now.delivered += p.attempts
			p.pending.Flush()
			m.tickLatency.Take(&p.recent)
		})
	}
	update := Progress{Point: m.point(m.lastTick, now, &m.tickLatency), Published: now.published, Delivered: now.delivered}
	m.lastTick = now
	// Half a tick allows for a sample that came late.
	slack := m.tick(true, 0) / 2
	if !measured {
		m.lastPoint = now
	} else {
		m.pointLatency.Merge(&m.tickLatency)
		m.backlog = min(m.backlog, m.dueCopies(now.time))
		if last || now.time+slack >= m.lastPoint.time+m.interval {
			m.addPoint(now)
		}
	}
	if m.queues != nil && len(m.services) == 1 { // it has no latencies apart from the run's
		m.services[0].recent.Merge(&m.tickLatency)
	}
	ends := last || measured && now.time+slack >= m.lastQueuePoint+m.queueInterval
	if m.queues != nil && (ends || !m.job.Virtual && now.time+slack >= m.lastLevels+levelInterval) {
		m.sampleQueues(now.time, measured, ends)
	}
	update.Queues = m.levels
	return update
}

// dueCopies returns the copies that are due and unconsumed, apart from those that wait on purpose.
func (m *sampler) dueCopies(now time.Duration) float64 {
	copies := float64(m.window.copies.level())
	for _, p := range m.watcher.producers {
		copies += p.overdue(now)
	}
	return copies
}

func (m *sampler) point(from, to totals, latency *histogram.Histogram) result.Point {
	span, seen := to.time-from.time, m.watcher.latest.Load()
	return result.Point{
		Time:        (to.time - m.timeline.Load().from).Seconds(),
		PublishRate: perSecond(to.published-from.published, span), DeliverRate: perSecond(to.delivered-from.delivered, span),
		P50: latency.Quantile(0.5), P99: latency.Quantile(0.99),
		Depth: seen.ready + seen.held, Unacked: seen.Unacked, Consumers: int(m.deployer.present.Load()),
	}
}

func (m *sampler) addPoint(now totals) {
	if len(m.points) == result.MaxPoints {
		// Percentiles cannot be averaged, so each pair keeps its higher ones.
		m.points, m.interval = halved(m.points, func(a, b Point) Point {
			b.PublishRate, b.DeliverRate = (a.PublishRate+b.PublishRate)/2, (a.DeliverRate+b.DeliverRate)/2
			b.P50, b.P99, b.Backlog = max(a.P50, b.P50), max(a.P99, b.P99), min(a.Backlog, b.Backlog)
			return b
		}), 2*m.interval
	}
	m.points = append(m.points, Point{m.point(m.lastPoint, now, &m.pointLatency), m.backlog})
	m.lastPoint, m.backlog = now, math.Inf(1)
	m.pointLatency.Reset()
}

// sampleQueues renews the queues' levels. With ends it also ends their interval, which joins their series if it is measured.
func (m *sampler) sampleQueues(now time.Duration, measured, ends bool) {
	j, seen := m.job, m.watcher.latest.Load()
	waits, full := &m.tickLatency, false
	waits.Reset() // its tick is over
	m.levels = m.levels[:0]
	for queue, members := range j.ServicesOf {
		if !j.Plan.Queues[queue].Reached {
			continue
		}
		var point QueuePoint
		if seen.Ready != nil {
			point.Depth, point.Backlog = seen.Ready[queue], int64(seen.Ready[queue])
		}
		level := result.QueueLevel{Name: j.Plan.Topology.Queues[queue].Name, Depth: point.Depth}
		var attempts int64
		for _, i := range members {
			s := &m.services[i]
			locked(&s.pool.mu, func() {
				waits.Take(&s.recent)
				attempts, point.Backlog = attempts+s.attempts, point.Backlog+s.held
			})
		}
		level.P99, level.DeliverRate = waits.Quantile(0.99), perSecond(attempts-m.attempts[queue], now-m.lastLevels)
		m.levels, m.attempts[queue] = append(m.levels, level), attempts
		if m.waits[queue].Take(waits); !ends {
			continue
		}
		locked(&m.watcher.mu, func() { point.Depth, m.watcher.recent[queue] = max(point.Depth, m.watcher.recent[queue]), 0 })
		point.Time, point.P99 = (now - m.timeline.Load().from).Seconds(), m.waits[queue].Quantile(0.99)
		if m.waits[queue].Reset(); !measured {
			continue
		}
		if len(m.queues[queue]) == result.MaxQueuePoints {
			m.queues[queue], full = halved(m.queues[queue], func(a, b QueuePoint) QueuePoint {
				b.Depth, b.P99, b.Backlog = max(a.Depth, b.Depth), max(a.P99, b.P99), min(a.Backlog, b.Backlog)
				return b
			}), true
		}
		m.queues[queue] = append(m.queues[queue], point)
	}
	if m.lastLevels = now; ends {
		m.lastQueuePoint = now
	}
	if full {
		m.queueInterval *= 2
	}
}

func halved[T any](series []T, join func(a, b T) T) []T {
	for i := range len(series) / 2 {
		series[i] = join(series[2*i], series[2*i+1])
	}
	return series[:len(series)/2]
}

// endAt ends the series with the window. A count run is sampled on past its
// last message, and the final interval of any run may be a sliver whose rate means nothing.
func (m *sampler) endAt(length time.Duration) {
	for n := len(m.points); n > 0; n-- {
		last, start := &m.points[n-1], 0.0
		if n > 1 {
			start = m.points[n-2].Time
		}
		span := min(last.Time, length.Seconds()) - start
		if span < min(m.interval, pollInterval).Seconds()/2 && n > 1 || span <= 0 {
			m.points = m.points[:n-1]
			continue
		}
		if m.job.Duration == 0 {
			squeeze := (last.Time - start) / span
			last.Time, last.PublishRate, last.DeliverRate = start+span, last.PublishRate*squeeze, last.DeliverRate*squeeze
		}
		break
	}
}
