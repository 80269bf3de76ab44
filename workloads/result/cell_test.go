package result_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mqbench/mqbench/workloads/result"
	rt "github.com/mqbench/mqbench/workloads/result/resulttest"
)

const ms = time.Millisecond

func TestCellsGroupRepeats(t *testing.T) {
	cells := rt.File(rt.Run("q=1", 30, ms), rt.Run("q=2", 5, ms), rt.Run("q=1", 10, ms), rt.Run("q=1", 20, ms),
		rt.Run("q=1", 1, ms, rt.Interrupted, rt.Lossy)).Cells()
	if len(cells) != 2 || cells[0].Label != "q=1" || cells[1].Label != "q=2" {
		t.Fatalf("got %+v", cells)
	}
	c := cells[0]
	if e := c.DeliverRate; e.Median != 20 || e.Low != 10 || e.High != 30 || c.Typical.DeliverRate != 20 {
		t.Errorf("the incomplete run must not count in %+v", e)
	}
	if c.Incomplete != "interrupted" || c.Audit.Lost != 3 || c.Audit.Published != 122 {
		t.Errorf("the incomplete run must count in %q and %+v", c.Incomplete, c.Audit)
	}
}

func TestLabelsTellCellsApart(t *testing.T) {
	f := rt.File(rt.Run("q=1 z=1s", 1, ms), rt.Run("q=2 z=1s", 1, ms), rt.Run("q=2 z=4s", 1, ms))
	f.Swept = []string{"q"}
	for i, want := range []string{"q=1", "q=2 z=1s", "q=2 z=4s"} {
		if got := f.Cells()[i].Label; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEstimate(t *testing.T) {
	// The 95% interval of the median of nine values runs from the second to the eighth.
	if e := result.NewEstimate([]float64{9, 8, 7, 6, 5, 4, 3, 2, 1}); e.Median != 5 || e.Low != 2 || e.High != 8 {
		t.Errorf("got %+v", e)
	}
	low, high := result.NewEstimate([]float64{1, 2, 3, 4}), result.NewEstimate([]float64{5, 6, 7, 8})
	if p := low.P(high); low.Median != 2.5 || math.Abs(p-2.0/70) > 1e-9 {
		t.Errorf("median %v, p %v", low.Median, p)
	}
}

func TestMedianIsALowerBoundOnlyIfOneRanksAtOrBelowIt(t *testing.T) {
	for bounded, want := range []bool{true, true, false} {
		runs := []result.Run{rt.Run("q=1", 1, ms), rt.Run("q=1", 1, 2*ms), rt.Run("q=1", 1, 3*ms)}
		rt.Unfinished(&runs[bounded])
		if l := rt.File(runs...).Cells()[0].Latency; l.P99.LowerBound != want || l.P50.LowerBound {
			t.Errorf("with run %d bounded: %+v", bounded, l)
		}
	}
}

func TestFairness(t *testing.T) {
	type consumers = []result.Consumer
	for name, c := range map[string]struct {
		consumers consumers
		want      result.Fairness
	}{
		"none":         {nil, result.Fairness{Messages: 1, Busy: 1}},
		"one does all": {consumers{{Delivered: 8}, {}, {}, {}}, result.Fairness{Messages: 0.25, Busy: 0.25}},
		"even counts, uneven work": {
			consumers{{Delivered: 5, Utilization: 0.25}, {Delivered: 5, Utilization: 0.75}}, result.Fairness{Messages: 1, Busy: 0.8},
		},
		"worst queue, without the empty one": {
			consumers{{Queue: "a", Delivered: 1}, {Queue: "b", Delivered: 9}, {Queue: "a", Delivered: 3}, {Queue: "c"}, {Queue: "c"}},
			result.Fairness{Messages: 0.8, Busy: 0.8},
		},
	} {
		if got := result.NewFairness(c.consumers); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestFindings(t *testing.T) {
	unfair := func(r *result.Run) { r.Fairness.Busy = 0.5 }
	silent := func(r *result.Run) { r.Latency = result.Latency{} }
	f := rt.File(
		rt.Run("q=1", 100, ms), rt.Run("q=1", 100, ms), rt.Run("q=1", 1, time.Second), // the medians pass
		rt.Run("q=2", 99, 20*ms, unfair), rt.Run("q=3", 100, ms, rt.Unfinished), rt.Run("q=4", 100, ms, rt.Lossy, silent))
	f.Thresholds = result.Thresholds{MaxP99: 10 * ms, MinRate: 100, MinFairness: 0.9}
	want := []string{
		"q=2: p99 is 20.0 ms, above --max-p99 10ms",
		"q=2: 99.0 msg/s were delivered, below --min-rate 100",
		"q=2: fairness is 0.500, below --min-fairness 0.9",
		"q=3: p99 is 1.00 ms or more, so --max-p99 10ms is not met",
		"q=4: the audit found faults: 3 lost",
		"q=4: no latency was measured, so --max-p99 10ms is not met",
	}
	if got := f.Findings(); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	f.Instance = &result.Instance{Index: 1, Count: 2}
	if got := f.Findings(); slices.Contains(got, want[1]) || len(got) != len(want)-1 {
		t.Errorf("an instance answers for half the rate: %q", got)
	}
	f.Answer = &result.Answer{Rate: 100}
	if got := f.Findings(); !slices.Equal(got, want[4:5]) {
		t.Errorf("a search's probes miss no threshold: %q", got)
	}
}

func TestNothingDeliveredIsNotFair(t *testing.T) {
	f := rt.File(rt.Run("q=1", 0, ms))
	f.Thresholds.MinFairness = 0.9
	if got := f.Findings(); !slices.Equal(got, []string{"nothing was delivered, so --min-fairness 0.9 is not met"}) {
		t.Errorf("got %q", got)
	}
}

func TestFairnessLeavesOutAQueueWithTooFewMessagesToShare(t *testing.T) {
	rare := []result.Consumer{{Queue: "rare", Delivered: 1}, {Queue: "rare"}}
	busy := []result.Consumer{{Queue: "busy", Delivered: 50}, {Queue: "busy", Delivered: 50}}
	if beside, alone := result.NewFairness(append(busy, rare...)), result.NewFairness(rare); beside.Messages != 1 || alone.Messages != 0.5 {
		t.Errorf("got %v beside a busy queue and %v alone", beside, alone)
	}
}

func TestServiceFarthestOverItsTargetIsFoundFirst(t *testing.T) {
	shop := rt.Shop(20)
	for i := range shop.Services[:20] {
		shop.Services[i].MaxP99 = time.Millisecond
	}
	if findings := rt.File(shop).Findings(); len(findings) != 21 || !strings.HasPrefix(findings[0], "payments:") {
		t.Errorf("findings %q", findings)
	}
}

func TestRemedyAsksForNoLongerRunThanThereIs(t *testing.T) {
	if remedy := result.Remedy(result.SlowQueue, 2*result.MaxDuration.Seconds(), true); !strings.Contains(remedy, "--repeat") {
		t.Errorf("remedy %q", remedy)
	}
}
