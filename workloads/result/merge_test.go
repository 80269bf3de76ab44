package result_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mqbench/mqbench/workloads/result"
	rt "github.com/mqbench/mqbench/workloads/result/resulttest"
)

// instances returns a file for each run.
func instances(runs ...result.Run) []*result.File {
	files := make([]*result.File, len(runs))
	for i, run := range runs {
		files[i] = rt.File(run)
		files[i].Instance = &result.Instance{Index: i + 1, Count: len(runs)}
	}
	return files
}

func merged(t *testing.T, runs ...result.Run) result.Run {
	t.Helper()
	files := instances(runs...)
	slices.Reverse(files)
	f, err := result.Merge(files)
	if err != nil {
		t.Fatal(err)
	}
	if f.Merged != len(runs) || f.Instance != nil || len(f.Runs) != 1 {
		t.Fatalf("got %+v", f)
	}
	return f.Runs[0]
}

func TestMergedLatencyIsThatOfAllSamples(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var all []time.Duration
	var runs []result.Run
	for scale := range 4 {
		samples := make([]time.Duration, 10+random.IntN(2000))
		for i := range samples {
			samples[i] = time.Duration(random.ExpFloat64() * float64(int64(1000)<<(5*scale)))
		}
		all = append(all, samples...)
		runs = append(runs, rt.Run("q=1", 100, ms,
			func(r *result.Run) { r.Latency, r.Confirm = rt.LatencyOf(samples...), new(rt.LatencyOf(samples...)) }))
	}
	got, want := merged(t, runs...), rt.LatencyOf(all...)
	if !reflect.DeepEqual(got.Latency, want) || !reflect.DeepEqual(*got.Confirm, want) {
		t.Errorf("got %+v\nwant %+v", got.Latency, want)
	}
}

func TestMergeAddsEveryCount(t *testing.T) {
	fill := func(factor int64) func(*result.Run) {
		return func(r *result.Run) {
			for i, field := range slices.Collect(reflect.TypeFor[result.Audit]().Fields()) {
				if field.Type.Kind() == reflect.Int64 {
					reflect.ValueOf(&r.Audit).Elem().Field(i).SetInt(factor * int64(i+1))
				}
			}
			r.Audit.UnroutableKeys = []result.KeyCount{{RoutingKey: "lost.key", Count: factor}}
		}
	}
	got := merged(t, rt.Run("q=1", 1, ms, fill(1)), rt.Run("q=1", 1, ms, fill(100)))
	if want := rt.Run("q=1", 1, ms, fill(101)); !reflect.DeepEqual(got.Audit, want.Audit) {
		t.Errorf("got %+v\nwant %+v", got.Audit, want.Audit)
	}
}

func TestMergeOfUnequalInstances(t *testing.T) {
	share := func(r *result.Run) { r.Load.Offered = 500 }
	warn := func(warnings ...string) func(*result.Run) { return func(r *result.Run) { r.Warnings = warnings } }
	got := merged(t, rt.Run("rate=1000", 500, ms, share, warn("both")),
		rt.Run("rate=1000", 100, 50*ms, share, rt.Overloaded, warn("both", "mine")))
	if want := (result.Load{Offered: 1000, Overloaded: true, Limit: result.LimitConsumers, BacklogGrowth: 400}); *got.Load != want ||
		got.DeliverRate != 600 {
		t.Errorf("load %+v at %v", got.Load, got.DeliverRate)
	}
	if got.Fairness != (result.Fairness{Messages: 1, Busy: 1}) || len(got.Consumers) != 4 {
		t.Errorf("queues of one name on two instances do not compete: %+v", got.Fairness)
	}
	if !got.Latency.IsLowerBound(got.Latency.P99) || got.Latency.IsLowerBound(got.Latency.P50) {
		t.Errorf("lower bounds %v", got.Latency.LowerBounds)
	}
	if want := (result.Point{Time: 1, PublishRate: 600, DeliverRate: 600, P50: 25 * ms, P99: 50 * ms, Depth: 2, Unacked: 4,
		Consumers: 4}); got.Series[1] != want {
		t.Errorf("point %+v, want %+v", got.Series[1], want)
	}
	if got.Throughput != (result.Throughput{Min: 600, P50: 600, Max: 600}) {
		t.Errorf("throughput %+v", got.Throughput)
	}
	if want := []string{"both", "Instance 2: mine"}; !slices.Equal(got.Warnings, want) {
		t.Errorf("warnings %q", got.Warnings)
	}
}

func TestMergeOfSystems(t *testing.T) {
	a, b := rt.Shop(1), rt.Shop(1)
	rt.Stalled(&a)
	b.Stalls, b.RateDoubt = []result.Stall{{Start: 1.2, Duration: 1, P99During: time.Second}, {Start: 9, Duration: 1}}, result.Unsteady
	b.Flows[0].Latency.P99, b.Latency.Doubt = time.Hour, result.SlowQueue
	got := merged(t, a, b)
	if len(got.Queues) != 6 || got.Queues[3].Instance != 2 || len(got.Services) != 4 || got.Services[2].Instance != 2 {
		t.Errorf("each instance has its own queues and services: %+v", got.Services)
	}
	if f, s := got.Flows[0], got.Steps[1]; len(got.Flows) != 1 || f.PublishRate != 160 || f.Latency.P99 != time.Hour || s.Offered != 360 ||
		s.Start != 1200 {
		t.Errorf("flow %+v and step %+v", f, s)
	}
	if s := got.Stalls; len(s) != 2 || s[0].Start != 1 || math.Abs(s[0].Duration-1.2) > 1e-9 || s[0].P99During != time.Second {
		t.Errorf("stalls %+v", s)
	}
	if !got.Simulated() || got.RateDoubt != result.Unsteady || got.Latency.Doubt != result.SlowQueue || got.Done.Count != 2*a.Done.Count ||
		got.Forms == nil {
		t.Errorf("clock %q, doubts %q and %q, done %+v", got.Clock, got.RateDoubt, got.Latency.Doubt, got.Done)
	}
	if findings := rt.File(got).Findings(); len(findings) != 2 || !strings.HasPrefix(findings[1], "2: payments: p99 is 115 s") {
		t.Errorf("findings %q", findings)
	}
}

func TestMergeAlignsSeriesByTime(t *testing.T) {
	series := func(points ...result.Point) func(*result.Run) { return func(r *result.Run) { r.Series = points } }
	got := merged(t,
		rt.Run("q=1", 1, ms, series(result.Point{Time: 0.5, DeliverRate: 10, P99: 9}, result.Point{Time: 1, DeliverRate: 30, P99: 2},
			result.Point{Time: 1.5, DeliverRate: 8, P99: 1})),
		rt.Run("q=1", 1, ms, series(result.Point{Time: 1, DeliverRate: 100, P99: 5}, result.Point{Time: 2, DeliverRate: 200, P99: 5})))
	if want := []result.Point{{Time: 1, DeliverRate: 120, P99: 9}, {Time: 2, DeliverRate: 204, P99: 5}}; !slices.Equal(got.Series, want) {
		t.Errorf("got %+v", got.Series)
	}
}

func TestMergeWarnsOfInstancesThatDidNotOverlap(t *testing.T) {
	got := merged(t, rt.Run("q=1", 1, ms), rt.Run("q=1", 1, ms, func(r *result.Run) { r.Started = r.Started.Add(time.Second) }))
	if len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0], "1.00 s apart") {
		t.Errorf("warnings %q", got.Warnings)
	}
}

func TestMergeRefuses(t *testing.T) {
	type files = []*result.File
	for want, spoil := range map[string]func(files) files{
		"no files":                             func(files) files { return nil },
		"instance 2/3 is missing":              func(f files) files { return files{f[0], f[2]} },
		"instance 2/3 is missing, and 1 more":  func(f files) files { return f[:1] },
		"instance 3/3 is given twice":          func(f files) files { return append(f, f[2]) },
		"not from a run with --instance":       func(f files) files { f[1].Instance = nil; return f },
		"1/3 and 2/4 are from different jobs":  func(f files) files { f[1].Instance.Count = 4; return f },
		"1 and 3 ran different jobs: q is 1 a": func(f files) files { f[2].Runs[0].Params = rt.Params("q=2"); return f },
		"they hold 1 and 2 runs":               func(f files) files { f[1].Runs = slices.Repeat(f[1].Runs, 2); return f },
		"thresholds differ":                    func(f files) files { f[1].Thresholds.MinRate = 1; return f },
		"their brokers are":                    func(f files) files { f[1].Environment.Broker = "RabbitMQ 4.2.5"; return f },
		"one was simulated":                    func(f files) files { rt.Simulated(&f[1].Runs[0]); return f },
		"has no histogram":                     func(f files) files { f[1].Runs[0].Latency.Histogram = ""; return f },
	} {
		_, err := result.Merge(spoil(instances(rt.Repeats("q=1", ms, 1, 1, 1)...)))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func BenchmarkMerge(b *testing.B) {
	for _, count := range []int{10, 100, 1000} {
		run := rt.Run("q=1", 1000, ms)
		run.Consumers, run.Series = make([]result.Consumer, 200), make([]result.Point, result.MaxPoints)
		for i := range run.Series {
			run.Series[i].Time = float64(i + 1)
		}
		files := instances(slices.Repeat([]result.Run{run}, count)...)
		b.Run(fmt.Sprint("instances=", count), func(b *testing.B) {
			for b.Loop() {
				if _, err := result.Merge(files); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestMergeKeepsWhatCutAnInstanceShort(t *testing.T) {
	files := instances(rt.Run("q=1", 1, ms), rt.Run("q=1", 1, ms))
	files[1].Incomplete = "interrupted"
	merged, err := result.Merge(files)
	if err != nil {
		t.Fatal(err)
	}
	if got := merged.EndedEarly(); got != "instance 2: interrupted" {
		t.Errorf("got %q", got)
	}
}
