package workloads

import (
	"math"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/mqbench/mqbench/workloads/result"
)

// maxThroughput is the highest rate that the throughput histogram holds.
const maxThroughput = 1e12

// A tally is a run's totals at one time.
type tally struct {
	time                 time.Duration
	published, delivered int64
}

// A sampler builds a run's time series, one tick at a time.
type sampler struct {
	run  *run
	tick time.Duration
	// stride is how many ticks make a point, which keeps the series bounded.
	stride, ticks int

	lastTick, lastPoint       tally
	tickLatency, pointLatency *hdrhistogram.Histogram

	points []result.Point
	// backlogs has, for each point, the fewest copies that were due and unconsumed at any of its ticks.
	backlogs []float64
	backlog  float64
}

func newSampler(r *run) *sampler {
	s := &sampler{
		run: r, tick: pollInterval, stride: 1, backlog: math.Inf(1), points: []result.Point{},
		tickLatency: newCoarseHistogram(), pointLatency: newCoarseHistogram(),
	}
	if length := r.scenario.Duration; length > 0 {
		s.tick = min(s.tick, max(length/10, 5*time.Millisecond))
		s.stride = int(length/s.tick/(result.MaxPoints-1)) + 1
	}
	return s
}

// sample ends a tick. A measured one joins the series, and the last closes it.
func (s *sampler) sample(phase string, measured, last bool) {
	r := s.run
	s.tickLatency.Reset()
	for _, recorder := range r.recorders {
		recorder.collect(s.tickLatency)
	}
	now := tally{r.now(), r.activity().published, s.lastTick.delivered + s.tickLatency.TotalCount()}
	tick := s.point(s.lastTick, now, s.tickLatency)
	s.lastTick = now
	r.progress(Progress{Phase: phase, Point: tick, Published: now.published, Delivered: now.delivered})
	if !measured {
		s.lastPoint = now
		return
	}
	s.pointLatency.Merge(s.tickLatency)
	s.backlog = min(s.backlog, r.backlog(now.time))
	s.ticks++
	if s.ticks < s.stride && !last {
		return
	}
	if len(s.points) == result.MaxPoints {
		s.halve()
	}
	s.points, s.backlogs = append(s.points, s.point(s.lastPoint, now, s.pointLatency)), append(s.backlogs, s.backlog)
	s.lastPoint, s.ticks, s.backlog = now, 0, math.Inf(1)
	s.pointLatency.Reset()
}

func (s *sampler) point(from, to tally, latency *hdrhistogram.Histogram) result.Point {
	r, span := s.run, to.time-from.time
	status := r.watcher.latest.Load()
	p := result.Point{
		Time:        (to.time - r.timeline.Load().from).Seconds(),
		PublishRate: perSecond(to.published-from.published, span), DeliverRate: perSecond(to.delivered-from.delivered, span),
		Depth: status.ready + status.held, Unacked: status.Unacked, Consumers: int(r.joined.Load()),
	}
	if latency.TotalCount() > 0 {
		p.P50, p.P99 = time.Duration(latency.ValueAtQuantile(50)), time.Duration(latency.ValueAtQuantile(99))
	}
	return p
}

// halve joins the points in pairs, for a run whose length was not known.
// Percentiles cannot be averaged, so each pair keeps its higher ones.
func (s *sampler) halve() {
	for i := range len(s.points) / 2 {
		a, b := s.points[2*i], s.points[2*i+1]
		b.PublishRate, b.DeliverRate = (a.PublishRate+b.PublishRate)/2, (a.DeliverRate+b.DeliverRate)/2
		b.P50, b.P99 = max(a.P50, b.P50), max(a.P99, b.P99)
		s.points[i], s.backlogs[i] = b, min(s.backlogs[2*i], s.backlogs[2*i+1])
	}
	s.points, s.backlogs, s.stride = s.points[:len(s.points)/2], s.backlogs[:len(s.backlogs)/2], 2*s.stride
}

// endAt ends the series with the window. A count run is sampled on past its
// last message, and the final interval of any run may be a sliver whose rate means nothing.
func (s *sampler) endAt(length time.Duration) {
	for n := len(s.points); n > 0; n-- {
		last, start := &s.points[n-1], 0.0
		if n > 1 {
			start = s.points[n-2].Time
		}
		span := min(last.Time, length.Seconds()) - start
		if span < s.tick.Seconds()/2 && n > 1 || span <= 0 {
			s.points = s.points[:n-1]
			continue
		}
		if s.run.scenario.Count > 0 {
			squeeze := (last.Time - start) / span
			last.Time, last.PublishRate, last.DeliverRate = start+span, last.PublishRate*squeeze, last.DeliverRate*squeeze
		}
		break
	}
	s.backlogs = s.backlogs[:len(s.points)]
}

// backlogsUntil returns the backlogs of the points up to a time in the window.
func (s *sampler) backlogsUntil(end time.Duration) []float64 {
	n := len(s.points)
	for n > 0 && s.points[n-1].Time > (end+s.tick/2).Seconds() {
		n--
	}
	return s.backlogs[:n]
}

// throughput sums up the delivery rates of the series.
func (s *sampler) throughput() (summary result.Throughput, err error) {
	if len(s.points) == 0 {
		return summary, nil
	}
	h := hdrhistogram.New(1, maxThroughput, 3)
	for _, point := range s.points {
		_ = h.RecordValue(int64(min(math.Round(point.DeliverRate), maxThroughput))) // fails only out of range
	}
	summary = result.Throughput{Min: h.Min(), P50: h.ValueAtQuantile(50), Max: h.Max()}
	summary.Histogram, err = result.Encode(h)
	return summary, err
}

func perSecond(count int64, span time.Duration) float64 {
	if span <= 0 {
		return 0
	}
	return float64(count) / span.Seconds()
}
