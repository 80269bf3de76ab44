// Package histogram counts latencies while a run is under way.
//
// A run keeps thousands of histograms and updates several for each delivery. So these
// have HdrHistogram's buckets but hold only the range in use, and one [Sample] serves every precision.
package histogram

import (
	"math"
	"slices"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/mqbench/mqbench/workloads/result"
)

// A Precision is how many bits of the finest bucket's number a histogram leaves out.
type Precision uint8

// The precisions, with the width of their buckets.
const (
	ThreeDigits Precision = 0 // 0.1%
	TwoDigits   Precision = 3 // 0.8%
	Rough       Precision = 6 // 6%
)

// The exponent and first ten fraction bits of a float number the finest buckets.
const droppedBits = 52 - 10

// A Sample is some equal latencies.
type Sample struct {
	value  time.Duration
	bucket int
	count  int64
	// unfinished says that the true latency may be longer.
	unfinished bool
}

// NewSample returns count latencies. One past result.MaxLatency becomes unfinished at that.
func NewSample(latency time.Duration, count int64, unfinished bool) Sample {
	value := min(max(latency, 0), result.MaxLatency)
	return Sample{value, bucketOf(value), count, unfinished || latency > value}
}

func bucketOf(value time.Duration) int { return int(math.Float64bits(float64(value)) >> droppedBits) }

// A Histogram counts Samples. The zero value is empty, at three digits.
type Histogram struct {
	counts    []int64
	first     int // the bucket of counts[0]
	total     int64
	sum       float64
	low, high time.Duration
	Precision Precision

	zeros          int64
	unfinished     int64
	unfinishedFrom time.Duration
}

// Add counts a sample.
func (h *Histogram) Add(s *Sample) {
	if h.total == 0 {
		h.low = s.value
	}
	h.total += s.count
	h.sum += float64(s.value) * float64(s.count)
	h.low, h.high = min(h.low, s.value), max(h.high, s.value)
	if s.unfinished {
		h.addUnfinished(s.count, s.value)
	}
	bucket := s.bucket >> (h.Precision & 63)
	switch i := bucket - h.first; {
	case s.value == 0:
		h.zeros += s.count
	case uint(i) < uint(len(h.counts)):
		h.counts[i] += s.count
	default:
		h.cover(bucket, bucket)
		h.counts[bucket-h.first] += s.count
	}
}

func (h *Histogram) addUnfinished(count int64, from time.Duration) {
	if h.unfinished == 0 || from < h.unfinishedFrom {
		h.unfinishedFrom = from
	}
	h.unfinished += count
}

// cover widens counts to hold the given buckets, and a quarter more on the side that grows.
func (h *Histogram) cover(low, high int) {
	if h.counts == nil {
		h.first = low
	}
	first, end, spare := h.first, h.first+len(h.counts), len(h.counts)/4+4
	if low >= first && high < end {
		return
	}
	if low < first {
		first = low - spare
	}
	if high >= end {
		end = high + spare
	}
	counts := make([]int64, end-first)
	copy(counts[h.first-first:], h.counts)
	h.counts, h.first = counts, first
}

// Merge adds the samples of other, which is at least as precise.
func (h *Histogram) Merge(other *Histogram) {
	if other.total == 0 {
		return
	}
	if h.total == 0 {
		h.low = other.low
	}
	h.total, h.zeros, h.sum = h.total+other.total, h.zeros+other.zeros, h.sum+other.sum
	h.low, h.high = min(h.low, other.low), max(h.high, other.high)
	if other.unfinished > 0 {
		h.addUnfinished(other.unfinished, other.unfinishedFrom)
	}
	if other.high == 0 {
		return
	}
	// Only the buckets in use are covered, or histograms that trade places would widen each other without end.
	from := other.first + slices.IndexFunc(other.counts, func(count int64) bool { return count > 0 })
	to, shift := bucketOf(other.high)>>other.Precision, h.Precision-other.Precision
	h.cover(from>>shift, to>>shift)
	for bucket := from; bucket <= to; bucket++ {
		h.counts[bucket>>shift-h.first] += other.counts[bucket-other.first]
	}
}

// Take moves the samples of other, which has the same precision, to h.
func (h *Histogram) Take(other *Histogram) {
	if h.total == 0 {
		*h, *other = *other, *h
		return
	}
	h.Merge(other)
	other.Reset()
}

// Reset empties h, and keeps its memory.
func (h *Histogram) Reset() {
	if h.total > 0 {
		clear(h.counts)
		*h = Histogram{counts: h.counts, first: h.first, Precision: h.Precision}
	}
}

// Count returns the number of latencies.
func (h *Histogram) Count() int64 { return h.total }

// top returns the longest latency that counts[i] can hold.
func (h *Histogram) top(i int) time.Duration {
	next := math.Float64frombits(uint64(h.first+i+1) << h.Precision << droppedBits)
	return min(time.Duration(math.Ceil(next))-1, h.high)
}

// Quantile returns the latency that the given share do not exceed, at the top of its bucket. It is 0 if h is empty.
func (h *Histogram) Quantile(share float64) time.Duration {
	if h.high == 0 {
		return 0
	}
	// Most callers want the tail, so the search starts at the top.
	above := h.total - max(int64(share*float64(h.total)+0.5), 1)
	for i := bucketOf(h.high)>>h.Precision - h.first; i >= 0; i-- {
		if above -= h.counts[i]; above < 0 {
			return h.top(i)
		}
	}
	return 0
}

// CountFrom returns how many latencies lie in the bucket of a positive one, or above it.
func (h *Histogram) CountFrom(latency time.Duration) (count int64) {
	for i := max(bucketOf(latency)>>h.Precision-h.first, 0); i < len(h.counts); i++ {
		count += h.counts[i]
	}
	return count
}

// Summary returns h's figures.
func (h *Histogram) Summary() result.Latency {
	if h.total == 0 {
		return result.Latency{}
	}
	l := result.Latency{
		Count: h.total, Mean: h.mean(), Min: h.low, Max: h.high,
		P50: h.Quantile(0.5), P90: h.Quantile(0.9), P99: h.Quantile(0.99), P999: h.Quantile(0.999),
		Unfinished: h.unfinished, UnfinishedFrom: h.unfinishedFrom,
	}
	l.NameLowerBounds()
	return l
}

func (h *Histogram) mean() time.Duration { return time.Duration(h.sum/float64(max(h.total, 1)) + 0.5) }

// Stored returns the figures of a three-digit histogram as HdrHistogram reads them, with the histogram itself.
func (h *Histogram) Stored() (l result.Latency, err error) {
	hdr := h.hdr()
	l = result.NewLatency(hdr, h.unfinished, h.unfinishedFrom)
	l.Mean = h.mean()
	l.Histogram, err = result.Encode(hdr)
	return l, err
}

func (h *Histogram) hdr() *hdrhistogram.Histogram {
	hdr := result.NewHistogram()
	// Recording fails only out of range.
	if h.zeros > 0 {
		_ = hdr.RecordValues(0, h.zeros)
	}
	for i, count := range h.counts {
		if count > 0 {
			_ = hdr.RecordValues(int64(h.top(i)), count)
		}
	}
	return hdr
}
