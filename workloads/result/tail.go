package result

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/aclements/go-moremath/stats"
)

// A Ruling is how a figure stands to a limit. The worse ruling is the greater.
type Ruling int

// The rulings. Only Met passes a gate.
const (
	Met    Ruling = iota
	Untold        // it cannot be told: the figure is doubted, or its interval holds the limit
	Missed
)

// TailSamples is how many samples a p99 needs, so that ten lie beyond it.
const TailSamples = 1000

// A Tail is the p99 of a cell, or of one of its queues, services or flows, over
// the repeats. Median is the figure, in nanoseconds; where repeats had too few
// samples each, it is that of all their samples together.
type Tail struct {
	Estimate
	// Needs is about how many seconds a window would need to end the Doubt, or 0 if that is unknown.
	Needs float64

	repeats   []Latency
	pooled    *Latency // of all the repeats' samples, if the figure is
	measured  float64  // the length of a window
	simulated bool
}

// newTail returns the p99, with its interval or its doubt, of one latency of each run. The
// function of gives that latency, and whether the consumers behind it were overloaded.
func newTail(runs []*Run, of func(*Run) (l Latency, overloaded bool)) Tail {
	var t Tail
	var doubts []Doubt
	var samples int64
	for _, r := range runs {
		l, overloaded := of(r)
		if l.Count == 0 {
			continue
		}
		l.Doubt = r.doubtOf(l, overloaded)
		t.repeats, doubts, samples = append(t.repeats, l), append(doubts, l.Doubt), samples+l.Count
		t.measured, t.simulated, t.Needs = r.Measured, r.Simulated(), max(t.Needs, l.Needs)
	}
	t.Estimate = percentile(t.repeats, func(l Latency) time.Duration { return l.P99 })
	if t.repeats == nil {
		return t
	}
	if t.Doubt = middleDoubt(doubts); t.Doubt == FewSamples {
		t.pool(samples)
	}
	if t.Doubt == "" {
		t.Needs = 0
		t.widen()
	}
	return t
}

// pool reads the figure from all the repeats' samples together, if those are enough.
func (t *Tail) pool(samples int64) {
	if samples < TailSamples {
		t.Needs = max(t.Needs/float64(len(t.repeats)), t.measured*TailSamples/float64(samples))
		return
	}
	if len(t.repeats) == 1 {
		return
	}
	if h, err := Pool(t.repeats); err == nil {
		t.pooled, t.Doubt = new(NewLatency(h, 0, 0)), ""
		t.moveTo(t.pooled.P99)
	}
}

// widen makes the interval at least as wide as the runs' own intervals imply, as a few repeats may agree by chance.
func (t *Tail) widen() {
	bounded := slices.DeleteFunc(slices.Clone(t.repeats), func(l Latency) bool { return l.P99High == 0 })
	if len(bounded) == 0 {
		return
	}
	root := math.Sqrt(float64(len(t.repeats)))
	t.Low = max(0, min(t.Low, t.Median-Estimated(bounded, func(l Latency) float64 { return float64(l.P99 - l.P99Low) }).Median/root))
	t.High = max(t.High, t.Median+Estimated(bounded, func(l Latency) float64 { return float64(l.P99High - l.P99) }).Median/root)
	t.Confident = true
}

// Within rules on whether the p99 is at most limit. Overload misses any limit,
// and a tail without samples meets none.
func (t Tail) Within(limit time.Duration) Ruling {
	bound := float64(limit)
	switch t.Doubt {
	case "":
	case Survivors:
		return Missed
	case FewSamples:
		return t.byCount(limit)
	case StillWaiting:
		return ruling(false, t.Median > bound)
	default:
		return Untold
	}
	if t.repeats == nil {
		return Untold
	}
	if byInterval := ruling(t.High <= bound, t.Low > bound); byInterval != Untold || t.simulated {
		return byInterval
	}
	// Other work on the machine spoils the odd repeat, so on the wall clock most of them decide.
	var met, missed int
	for _, l := range t.repeats {
		if l.Doubt == "" && max(l.P99, l.P99High) <= limit {
			met++
		} else if l.Doubt == "" && cmp.Or(l.P99Low, l.P99) > limit {
			missed++
		}
	}
	return ruling(2*met > len(t.repeats), 2*missed > len(t.repeats))
}

func ruling(met, missed bool) Ruling {
	switch {
	case met:
		return Met
	case missed:
		return Missed
	}
	return Untold
}

// byCount rules on a few samples by how many of them lie above the limit, against the one in 100 that may.
func (t Tail) byCount(limit time.Duration) Ruling {
	// Late samples come in clusters, so a miss takes more evidence than their number suggests.
	const missChance = 0.001
	var samples, least, most float64
	for _, l := range t.repeats {
		low, high := l.above(limit)
		samples, least, most = samples+float64(l.Count), least+low, most+high
	}
	late := stats.BinomialDist{N: int(samples), P: 0.01}
	return ruling(most == 0 && late.CDF(0) < Significance, 1-late.CDF(least-1) < missChance)
}

// above returns the least and the most samples that can lie above limit.
func (l Latency) above(limit time.Duration) (least, most float64) {
	if h, err := Pool([]Latency{l}); err == nil {
		for _, bar := range h.Distribution() {
			if bar.To > int64(limit) {
				most += float64(bar.Count)
			}
		}
		return most, most
	}
	count := float64(l.Count)
	most = count
	for i, value := range []time.Duration{l.Min, l.P50, l.P90, l.P99, l.Max} {
		beyond := count * []float64{1, 0.5, 0.1, 0.01, 0}[i]
		if value > limit {
			return math.Ceil(beyond), math.Ceil(most)
		}
		most = beyond
	}
	return 0, 0
}

// NeedsFor returns about how many seconds a window would need for a ruling on limit, or 0 if that is unknown.
func (t Tail) NeedsFor(limit time.Duration) float64 {
	const most = 100 // a figure that lies on the limit is never told from it
	if t.Doubt != "" || len(t.repeats) != 1 {
		return t.Needs
	}
	reach, gap := t.High-t.Median, float64(limit)-t.Median
	if gap < 0 {
		reach = t.Median - t.Low
	}
	if factor := 2 * reach * reach / (gap * gap); factor < most {
		return t.measured * factor
	}
	return 0
}

// QueueP99 returns the p99 of the named queue. The instance is 0 unless the file is merged.
func (c *Cell) QueueP99(name string, instance int) Tail {
	return newTail(c.Counted, func(r *Run) (Latency, bool) {
		q := c.queue(r, name, instance)
		return q.Latency, q.Overloaded || r.heldBack()
	})
}

// ServiceP99 returns the p99 of the named service. Overload in another queue casts no doubt on it.
func (c *Cell) ServiceP99(name string, instance int) Tail {
	return newTail(c.Counted, func(r *Run) (Latency, bool) {
		s := c.service(r, name, instance)
		return s.Latency, c.queue(r, s.Queue, instance).Overloaded || r.heldBack()
	})
}
