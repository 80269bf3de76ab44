package result

import (
	"errors"
	"fmt"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// MaxLatency is the largest latency that a histogram tells apart.
const MaxLatency = time.Hour

// NewHistogram returns an empty histogram for 0 to MaxLatency nanoseconds, at
// three significant digits.
func NewHistogram() *hdrhistogram.Histogram {
	return hdrhistogram.New(1, int64(MaxLatency), 3)
}

// Latency sums up a histogram of nanoseconds.
type Latency struct {
	Count int64         `json:"count"`
	Mean  time.Duration `json:"mean"`
	Min   time.Duration `json:"min"`
	P50   time.Duration `json:"p50"`
	P90   time.Duration `json:"p90"`
	P99   time.Duration `json:"p99"`
	P999  time.Duration `json:"p999"`
	Max   time.Duration `json:"max"`
	// P99Low and P99High bound the long-run p99 with 95% confidence, from this run alone. They are
	// absent with a Doubt, and where the load changes in steps or starts with a backlog.
	P99Low  time.Duration `json:"p99_low,omitempty"`
	P99High time.Duration `json:"p99_high,omitempty"`
	// Doubt says why P99 decides nothing, if it does not.
	Doubt Doubt `json:"doubt,omitempty"`
	// Needs is about how long a window would end a doubt that length can end.
	Needs float64 `json:"needs_s,omitempty"`
	// Unfinished counts the samples that are only the age of a message still
	// waiting at the end. UnfinishedFrom is the least of those ages.
	Unfinished     int64         `json:"unfinished,omitempty"`
	UnfinishedFrom time.Duration `json:"unfinished_from,omitempty"`
	// LowerBounds names the figures above for which IsLowerBound holds.
	LowerBounds []string `json:"lower_bounds,omitempty"`
	Histogram   Encoded  `json:"histogram,omitempty"`
}

// NewLatency sums up h, of whose samples unfinished are lower bounds, the least
// being from. It leaves Histogram empty.
func NewLatency(h *hdrhistogram.Histogram, unfinished int64, from time.Duration) Latency {
	l := Latency{Count: h.TotalCount(), Unfinished: unfinished}
	if l.Count == 0 {
		return l
	}
	if unfinished > 0 {
		l.UnfinishedFrom = from
	}
	l.Mean = time.Duration(h.Mean())
	at := h.ValueAtPercentiles([]float64{50, 90, 99, 99.9, 100})
	l.Min, l.P50, l.P90 = time.Duration(h.Min()), time.Duration(at[50]), time.Duration(at[90])
	l.P99, l.P999, l.Max = time.Duration(at[99]), time.Duration(at[99.9]), time.Duration(at[100])
	l.NameLowerBounds()
	return l
}

// NameLowerBounds fills in LowerBounds from the other fields.
func (l *Latency) NameLowerBounds() {
	for i, figure := range []time.Duration{l.Min, l.P50, l.P90, l.P99, l.P999, l.Max} {
		if l.IsLowerBound(figure) {
			l.LowerBounds = append(l.LowerBounds, []string{"min", "p50", "p90", "p99", "p999", "max"}[i])
		}
	}
}

// IsLowerBound reports whether the true value of a percentile may be higher
// than measured, because a message that was still waiting ranks at or below it.
func (l Latency) IsLowerBound(percentile time.Duration) bool {
	return l.Unfinished > 0 && percentile >= l.UnfinishedFrom
}

// Encoded is a histogram in HdrHistogram's compressed V2 form, as base64.
type Encoded string

// Encode returns h in its stored form.
func Encode(h *hdrhistogram.Histogram) (Encoded, error) {
	encoded, err := h.Encode(hdrhistogram.V2CompressedEncodingCookieBase)
	if err != nil {
		return "", fmt.Errorf("encoding a histogram: %w", err)
	}
	return Encoded(encoded), nil
}

// MaxSamples bounds a stored histogram's count. Far beyond it, a float64 no
// longer tells the last percentiles from 100.
const MaxSamples = 1 << 46

// Decode returns the stored latency histogram. It refuses one whose range or
// precision is not NewHistogram's.
func (e Encoded) Decode() (*hdrhistogram.Histogram, error) {
	h, err := hdrhistogram.Decode([]byte(e))
	switch {
	case err != nil:
		return nil, fmt.Errorf("decoding a histogram: %w", err)
	case h.LowestTrackableValue() != 1 || h.HighestTrackableValue() != int64(MaxLatency) || h.SignificantFigures() != 3:
		return nil, errors.New("a histogram does not cover 1 ns to 1 h at three digits")
	case h.TotalCount() > MaxSamples:
		return nil, errTooManySamples
	}
	return h, nil
}

var errTooManySamples = fmt.Errorf("a histogram holds more than %d samples", int64(MaxSamples))

// Pool returns the histogram of all the samples of parts.
func Pool(parts []Latency) (*hdrhistogram.Histogram, error) {
	var sum *hdrhistogram.Histogram
	for _, part := range parts {
		if part.Count == 0 {
			continue
		}
		if part.Histogram == "" {
			return nil, errors.New("a latency has no histogram")
		}
		h, err := part.Histogram.Decode()
		switch {
		case err != nil:
			return nil, err
		case sum == nil:
			sum = h
		case sum.Merge(h) > 0 || sum.TotalCount() > MaxSamples:
			return nil, errTooManySamples
		}
	}
	if sum == nil {
		sum = NewHistogram()
	}
	return sum, nil
}
