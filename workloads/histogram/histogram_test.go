package histogram

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/mqbench/mqbench/workloads/result"
)

const ms = time.Millisecond

// spread returns latencies of every size from 0 to a minute.
func spread(seed uint64, count int) []time.Duration {
	random, values := rand.New(rand.NewPCG(seed, 0)), make([]time.Duration, count)
	for i := range values {
		values[i] = time.Duration(math.Pow(60e9, random.Float64())) - 1
	}
	return values
}

func filled(precision Precision, values []time.Duration) *Histogram {
	h := &Histogram{Precision: precision}
	for _, value := range values {
		h.Add(new(NewSample(value, 1, false)))
	}
	return h
}

func TestQuantilesAreAtMostABucketAboveTheSortedValues(t *testing.T) {
	values := spread(1, 10_000)
	sorted := slices.Sorted(slices.Values(values))
	for precision, width := range map[Precision]float64{ThreeDigits: 0.001, TwoDigits: 0.008, Rough: 0.0625} {
		h := filled(precision, values)
		for rank := 10; rank <= len(sorted); rank += 10 {
			got, want := h.Quantile(float64(rank)/float64(len(sorted))), sorted[rank-1]
			if got < want || float64(got) > float64(want)*(1+width) {
				t.Fatalf("precision %d: rank %d is %v, want %v", precision, rank, got, want)
			}
		}
	}
}

func TestSummaryIsExactInCountMeanAndEnds(t *testing.T) {
	var h Histogram
	h.Add(new(NewSample(1_000_001, 3, false)))
	h.Add(new(NewSample(5_000_005, 1, false)))
	if l := h.Summary(); l.Count != 4 || l.Mean != 2_000_002 || l.Min != 1_000_001 || l.Max != 5_000_005 || h.CountFrom(2*ms) != 1 {
		t.Errorf("got %+v, and %d from 2 ms", l, h.CountFrom(2*ms))
	}
}

func TestUnfinishedAndOverlongSamplesAreLowerBounds(t *testing.T) {
	for _, tail := range []Sample{NewSample(time.Second, 2, true), NewSample(2*result.MaxLatency, 2, false)} {
		var part Histogram
		part.Add(&tail)
		h := filled(ThreeDigits, slices.Repeat([]time.Duration{ms}, 98))
		h.Merge(&part)
		l := h.Summary()
		if l.Unfinished != 2 || l.Max > result.MaxLatency || !slices.Equal(l.LowerBounds, []string{"p99", "p999", "max"}) {
			t.Errorf("got %+v", l)
		}
	}
}

func TestMergingEqualsAddingEachSample(t *testing.T) {
	values := spread(2, 3000)
	slices.Sort(values[:2000]) // so that the parts cover different ranges
	for _, precision := range []Precision{ThreeDigits, TwoDigits, Rough} {
		sum := filled(precision, spread(3, 10))
		sum.Reset()
		for _, part := range [][]time.Duration{values[1000:2000], nil, values[:1000], values[2000:]} {
			sum.Merge(filled(ThreeDigits, part))
		}
		if got, want := sum.Summary(), filled(precision, values).Summary(); !reflect.DeepEqual(got, want) || got.Count != 3000 {
			t.Errorf("precision %d: got %+v, want %+v", precision, got, want)
		}
	}
}

func TestStoredFormIsWhatHdrHistogramWouldRecord(t *testing.T) {
	values, want := spread(4, 5000), result.NewHistogram()
	for _, value := range values {
		if err := want.RecordValue(int64(value)); err != nil {
			t.Fatal(err)
		}
	}
	stored, err := filled(ThreeDigits, values).Stored()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := stored.Histogram.Decode(); err != nil || !got.Equals(want) {
		t.Errorf("the histograms differ: %v", err)
	}
}

func TestTimedKeepsSamplesByTimeThroughWideningAndMerging(t *testing.T) {
	early := NewTimed(TwoDigits, 8, 8*time.Second-8) // slices of a second
	late, sum := early.Blank(), early.Blank()
	for second := range time.Duration(32) {
		part := &late
		if second < 8 {
			part = &early
		}
		part.AddAt(new(NewSample(second*ms, 1, false)), second*time.Second)
	}
	sum.MergeTimed(&early)
	sum.MergeTimed(&late)
	// Only the slices from 4 s to 12 s lie wholly in the span.
	l := sum.Between(3*time.Second, 13*time.Second).Summary()
	if sum.Count() != 32 || sum.Width() != 4*time.Second || l.Count != 8 || l.Min != 4*ms || l.Max != 11*ms {
		t.Errorf("%d samples in slices of %v, and in the span %+v", sum.Count(), sum.Width(), l)
	}
}

// exponential returns 10,000 independent waits with a mean of 1 ms, one for each millisecond.
func exponential(seed uint64, arrange func([]time.Duration)) *Timed {
	random, values := rand.New(rand.NewPCG(seed, 0)), make([]time.Duration, 10_000)
	for i := range values {
		values[i] = time.Duration(random.ExpFloat64() * float64(ms))
	}
	arrange(values)
	h := NewTimed(ThreeDigits, 64, 10*time.Second)
	for i, value := range values {
		h.AddAt(new(NewSample(value, 1, false)), time.Duration(i)*ms)
	}
	return &h
}

func asDrawn([]time.Duration) {}

func TestTailHoldsTheTrueP99AndIsNarrow(t *testing.T) {
	const runs, truth = 100, 4_605_170 // ln 100 ms
	held := 0
	for seed := range uint64(runs) {
		tail := exponential(seed, asDrawn).Tail(0)
		if tail.Low <= truth && truth <= tail.High {
			held++
		}
		if tail.High-tail.Low > truth/4 {
			t.Errorf("seed %d: %+v", seed, tail)
		}
	}
	if held < 92 {
		t.Errorf("%d of %d intervals hold the truth", held, runs)
	}
}

func TestTailWidensForOneSwingAndForTheory(t *testing.T) {
	calm, swing := exponential(1, asDrawn), exponential(1, slices.Sort).Tail(0)
	if math.Abs(swing.Error-1) > 0.01 || swing.High <= calm.Tail(0).High {
		t.Errorf("with the tail in one stretch: %+v", swing)
	}
	if tail := calm.Tail(0.5); tail.Error != 0.5 || tail.Low >= calm.Tail(0).Low {
		t.Errorf("with a least error: %+v", tail)
	}
}

func TestBufferAndTakeLoseNoSample(t *testing.T) {
	values := spread(9, 3*bufferSize+7)
	want := filled(TwoDigits, values).Summary()
	for _, bypassed := range []bool{false, true} {
		buffer, timed := Buffer{Bypassed: bypassed}, NewTimed(TwoDigits, 4, time.Second)
		part, sum := Histogram{Precision: TwoDigits}, Histogram{Precision: TwoDigits}
		for i, value := range values {
			sample := NewSample(value, 1, false)
			buffer.Add(&part, &sample)
			buffer.AddAt(&timed, &sample, time.Duration(i)*ms)
			if i%400 == 0 {
				sum.Take(&part)
			}
		}
		buffer.Flush()
		sum.Take(&part)
		if !reflect.DeepEqual(sum.Summary(), want) || !reflect.DeepEqual(timed.Summary(), want) || part.Count() != 0 {
			t.Errorf("bypassed %t: took %+v, timed %+v, left %d, want %+v", bypassed, sum.Summary(), timed.Summary(), part.Count(), want)
		}
	}
}

func TestHistogramsThatTradePlacesStaySmall(t *testing.T) {
	a, b := filled(TwoDigits, []time.Duration{0, ms}), filled(TwoDigits, []time.Duration{0, time.Second})
	for range 30 {
		a.Merge(b)
		a, b = b, a
	}
	if most := 2 * 10 * 128; len(a.counts) > most { // twice the buckets of ten doublings
		t.Errorf("%d buckets, want at most %d", len(a.counts), most)
	}
}
