package result_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mqbench/mqbench/workloads/result"
	rt "github.com/mqbench/mqbench/workloads/result/resulttest"
)

// sampled gives a run so many samples of 1 ms, and so many of 100 ms.
func sampled(quick, slow int) func(*result.Run) {
	return func(r *result.Run) {
		r.Latency = rt.LatencyOf(slices.Concat(slices.Repeat([]time.Duration{ms}, quick),
			slices.Repeat([]time.Duration{100 * ms}, slow))...)
	}
}

func TestRulingsOnP99(t *testing.T) {
	type runs = []result.Run
	run := func(p99 time.Duration, changes ...func(*result.Run)) result.Run {
		return rt.Run("rate=100", 100, p99, changes...)
	}
	bare := func(r *result.Run) { r.Latency.Histogram = "" }
	slow := func(r *result.Run) { r.Latency.Doubt, r.Latency.Needs = result.SlowQueue, 200 }
	overloaded := func(limit result.Limit) func(*result.Run) {
		return func(r *result.Run) { r.Load.Overloaded, r.Load.Limit = true, limit }
	}
	dropping := func(r *result.Run) { r.Audit.Dropped = 180 }
	parked := func(r *result.Run) { r.Queues = []result.Queue{{Name: "parked", Holding: true}} }
	for name, c := range map[string]struct {
		runs   runs
		doubt  result.Doubt
		ruling result.Ruling
		says   string
	}{
		"under":             {runs{run(40 * ms)}, "", result.Met, ""},
		"above":             {runs{run(60 * ms)}, "", result.Missed, "p99 is 60.0 ms, above"},
		"an interval under": {runs{run(40*ms, rt.Within(0.1))}, "", result.Met, ""},
		"an interval around": {
			runs{run(40*ms, rt.Within(0.5))}, "", result.Untold, "between 20.0 ms and 60.0 ms; it needs a --duration of about 17s",
		},
		"repeats narrow it": {slices.Repeat(runs{run(40*ms, rt.Within(0.3), rt.Simulated)}, 4), "", result.Met, ""},
		"a stray repeat":    {runs{run(ms), run(ms), run(time.Second)}, "", result.Met, ""},
		"a simulation has no strays": {
			runs{run(ms, rt.Simulated), run(ms, rt.Simulated), run(time.Second, rt.Simulated)}, "", result.Untold, "between",
		},
		"overloaded": {runs{run(ms, overloaded(result.LimitConsumers))}, result.Survivors, result.Missed, "under overload"},
		"the generator's overload": {
			runs{run(time.Second, overloaded(result.LimitGenerator))}, result.HarnessLimit, result.Untold, "--instance",
		},
		"shedding in an older file": {runs{run(ms, dropping)}, result.Survivors, result.Missed, "dropped"},
		"drops in a holding queue":  {runs{run(ms, dropping, parked)}, "", result.Met, ""},
		"a low lower bound":         {runs{run(ms, rt.Unfinished)}, result.StillWaiting, result.Untold, "1.00 ms or more"},
		"a high lower bound":        {runs{run(time.Second, rt.Unfinished)}, result.StillWaiting, result.Missed, "or more"},
		"a slow queue":              {runs{run(ms, slow)}, result.SlowQueue, result.Untold, "about 4m, or use mqbench simulate"},
		"300 samples, all under":    {runs{run(0, sampled(300, 0))}, result.FewSamples, result.Met, ""},
		"the same over two repeats": {
			runs{run(0, sampled(150, 0), bare), run(0, sampled(150, 0), bare)}, result.FewSamples, result.Met, "",
		},
		"250 samples, all under":   {runs{run(0, sampled(250, 0))}, result.FewSamples, result.Untold, "about 8s"},
		"a few above":              {runs{run(0, sampled(295, 5))}, result.FewSamples, result.Untold, "too few samples"},
		"far too many above":       {runs{run(0, sampled(285, 15))}, result.FewSamples, result.Missed, "above"},
		"that without a histogram": {runs{run(0, sampled(80, 20), bare)}, result.FewSamples, result.Missed, "above"},
		"pooled":                   {slices.Repeat(runs{run(0, sampled(399, 1))}, 3), "", result.Met, ""},
		"pooling finds the tail": {
			runs{run(0, sampled(400, 0)), run(0, sampled(400, 0)), run(0, sampled(380, 20))}, "", result.Untold, "100 ms",
		},
	} {
		cell := rt.File(c.runs...).Cells()[0]
		gate := (&result.File{Thresholds: result.Thresholds{MaxP99: 50 * ms}}).Gates(cell)[0]
		if doubt := cell.Latency.P99.Doubt; doubt != c.doubt || gate.Ruling != c.ruling || !strings.Contains(gate.Finding, c.says) {
			t.Errorf("%s: doubt %q and %+v", name, doubt, gate)
		}
	}
}

func TestPoolingCoversEveryPercentile(t *testing.T) {
	calm := rt.Run("rate=1", 1, 0, sampled(400, 0))
	l := rt.File(calm, calm, rt.Run("rate=1", 1, 0, sampled(380, 20))).Cells()[0].Latency
	if l.P99.Median < float64(100*ms) || l.P999.Median < l.P99.Median || l.Max.Median < l.P999.Median {
		t.Errorf("p99 %v, p99.9 %v, max %v", l.P99.Median, l.P999.Median, l.Max.Median)
	}
}

func TestRulingsOnRate(t *testing.T) {
	for _, c := range []struct {
		rate   float64
		doubt  result.Doubt
		ruling result.Ruling
	}{
		{10, "", result.Met}, {9, "", result.Missed}, {20, result.Unsteady, result.Untold},
		{20, result.HarnessLimit, result.Met}, {9, result.HarnessLimit, result.Untold},
		{10.5, result.FewDeliveries, result.Untold}, {20, result.FewDeliveries, result.Met}, {2, result.FewDeliveries, result.Missed},
	} {
		cell := rt.File(rt.Run("q=1", c.rate, ms, func(r *result.Run) { r.RateDoubt = c.doubt })).Cells()[0]
		if got := cell.RateAtLeast(10); got != c.ruling {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	older := rt.Run("q=100", 116, ms, func(r *result.Run) { r.PredictedRate = 100 })
	if got := older.DeliverRateDoubt(); got != result.Unsteady {
		t.Errorf("an older file's rate above what its consumers can sustain has the doubt %q", got)
	}
}

func TestEachServiceIsAGate(t *testing.T) {
	f := rt.File(rt.Run("rate=100", 90, ms, rt.Overloaded, func(r *result.Run) {
		r.Queues = []result.Queue{{Name: "a", Overloaded: true}, {Name: "b"}}
		r.Services = []result.Service{
			{Name: "swamped", Queue: "a", MaxP99: time.Second, Latency: rt.Latency(ms)},
			{Name: "calm", Queue: "b", MaxP99: time.Second, Latency: rt.Latency(ms)},
			{Name: "slow", Queue: "b", MaxP99: ms, Latency: rt.Latency(9 * ms)},
			{Name: "free", Queue: "b", Latency: rt.Latency(time.Minute)},
		}
	}))
	got := f.Findings()
	if len(got) != 2 || !strings.HasPrefix(got[1], "swamped: its max-p99 1s is not met") ||
		got[0] != "slow: p99 is 9.00 ms, above its max-p99 1ms" {
		t.Errorf("got %q", got)
	}
}

func TestAMissIsNotBuriedUnderWhatCannotBeTold(t *testing.T) {
	r := rt.Shop(50)
	for i := range 50 {
		r.Services[i].Latency.Doubt = result.SlowQueue
	}
	if got := rt.File(r).Findings(); len(got) != 5 || !strings.HasPrefix(got[0], "payments: ") ||
		got[4] != "47 more limits cannot be told" {
		t.Errorf("got %q", got)
	}
}

func TestOnlyWhatIsVerifiedIsClean(t *testing.T) {
	for i, a := range []result.Audit{{}, {Undrained: 5, Held: 5}, {Undrained: 5, Held: 4}, {Unverified: "a connection died"}, {Lost: 1}} {
		if a.Clean() != (i < 2) {
			t.Errorf("%+v: clean is %v", a, a.Clean())
		}
	}
}

func TestAReleasedSearchIsKnownByItsCommand(t *testing.T) {
	for command, want := range map[string]string{"tune": "tune", "capacity": "capacity", "run": ""} {
		saved, err := result.Parse([]byte(`{"format": 1, "command": ["mqbench", "` + command + `"], "runs": [{"params": {"q": 1}}]}`))
		if err != nil || saved.Runs.Search != want || saved.Runs.IsSearch() != (want != "") {
			t.Errorf("%s: got %+v (%v)", command, saved.Runs, err)
		}
	}
}
