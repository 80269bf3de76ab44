package histogram

import (
	"math"
	"time"
)

// A Timed histogram also keeps its samples roughly by when their messages were due.
// That shows how far its tail rests on a few moments.
type Timed struct {
	Histogram
	slices []Histogram // each of one width of time
	width  time.Duration
	most   int
}

// NewTimed returns a histogram of at most so many slices, which double in width if the samples outlast length.
func NewTimed(precision Precision, slices int, length time.Duration) Timed {
	return Timed{Histogram: Histogram{Precision: precision}, most: slices, width: length/time.Duration(slices) + 1}
}

// Blank returns an empty histogram that t can be merged into.
func (t *Timed) Blank() Timed {
	return Timed{Histogram: Histogram{Precision: t.Precision}, most: t.most, width: t.width}
}

// AddAt counts a sample of messages that were due at a time.
func (t *Timed) AddAt(s *Sample, due time.Duration) {
	t.Add(s)
	i := int(max(due, 0) / t.width)
	if i >= len(t.slices) {
		for ; i >= t.most; i /= 2 {
			t.widen()
		}
		t.extend(i + 1)
	}
	t.slices[i].Add(s)
}

func (t *Timed) extend(slices int) {
	for len(t.slices) < slices {
		t.slices = append(t.slices, Histogram{Precision: Rough})
	}
}

func (t *Timed) widen() {
	wider := Timed{}
	wider.extend((len(t.slices) + 1) / 2)
	for i := range t.slices {
		wider.slices[i/2].Merge(&t.slices[i])
	}
	t.slices, t.width = wider.slices, 2*t.width
}

// MergeTimed adds the samples of other, which was made with the same arguments.
func (t *Timed) MergeTimed(other *Timed) {
	t.Merge(&other.Histogram)
	for t.width < other.width {
		t.widen()
	}
	for i := range other.slices {
		at := i / int(t.width/other.width)
		t.extend(at + 1)
		t.slices[at].Merge(&other.slices[i])
	}
}

// Between returns the rough histogram of the slices that lie wholly in a span of time.
func (t *Timed) Between(from, to time.Duration) *Histogram {
	sum := &Histogram{Precision: Rough}
	for i := range t.slices {
		if start := time.Duration(i) * t.width; start >= from && start+t.width <= to {
			sum.Merge(&t.slices[i])
		}
	}
	return sum
}

// Width returns the length of time of one slice.
func (t *Timed) Width() time.Duration { return t.width }

// A Tail is how well a steady run knows its long-run p99.
type Tail struct {
	// Low and High bound it with 95% confidence.
	Low, High time.Duration
	// Error is the relative standard error of the share of latencies past the measured p99.
	// It is 1 if all of those fell in one stretch of the run.
	Error float64
}

// Tail estimates by batch means, as neighbouring latencies are far from independent: the run is cut into
// stretches, and the spread of their shares past p99 gives an interval of shares, and so of latencies.
// leastError is what theory says that the Error must be, whatever the samples show.
func (t *Timed) Tail(leastError float64) Tail {
	const (
		tail      = 0.01
		stretches = 16
		// student is Student's t at 95% for about so many stretches.
		student = 2.2
	)
	p99 := t.Quantile(1 - tail)
	spread := max(leastError, math.Sqrt((1-tail)/(tail*float64(max(t.total, 1))))) // the latter if samples are independent
	if group := (len(t.slices) + stretches - 1) / stretches; p99 > 0 && len(t.slices) > 1 {
		var past, all [stretches]float64
		var totalPast, squares float64
		for i := range t.slices {
			count := float64(t.slices[i].CountFrom(p99))
			past[i/group] += count
			all[i/group] += float64(t.slices[i].total)
			totalPast += count
		}
		for i := range past {
			squares += math.Pow(past[i]/totalPast-all[i]/float64(t.total), 2)
		}
		used := float64((len(t.slices) + group - 1) / group)
		spread = max(spread, math.Sqrt(squares*used/(used-1)))
	}
	factor := math.Exp(student * spread)
	// A run that missed the long swings has no samples where the truth lies, so the tail is also extended as an exponential one.
	extended := p99 + time.Duration(float64(p99-t.Quantile(0.9))*min(math.Log10(factor), 10))
	return Tail{Low: t.Quantile(max(1-tail*factor, 0)), High: max(t.Quantile(1-tail/factor), extended), Error: spread}
}
