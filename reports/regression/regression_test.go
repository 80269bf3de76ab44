package regression

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mqbench/mqbench/workloads/result"
	rt "github.com/mqbench/mqbench/workloads/result/resulttest"
)

const (
	ms = time.Millisecond
	µs = time.Microsecond
)

// six returns six repeats, paced by simulated work, whose rate and p99 each scatter by 1%.
func six(settings string, rate float64, p99 time.Duration, changes ...func(*result.Run)) []result.Run {
	var runs []result.Run
	for i := range 6 {
		factor := 1 + float64(i)/500
		runs = append(runs, rt.Run(settings, rate*factor, time.Duration(float64(p99)*factor), changes...))
		runs[i].PredictedRate = rate
	}
	return runs
}

// stalled returns repeats that differ in p99 alone.
func stalled(p99s ...time.Duration) []result.Run {
	runs := six("rate=1000", 1000, 60*µs)
	for i, p99 := range p99s {
		runs[i].Latency.P99 = p99
	}
	return runs
}

// contended returns repeats that ran flat out on the given cores, and delivered perCore on each.
func contended(perCore float64, cores ...float64) []result.Run {
	runs := six("q=1", perCore, ms)
	for i, share := range cores {
		runs[i].DeliverRate, runs[i].Generator.Cores, runs[i].PredictedRate = runs[i].DeliverRate*share, share, 0
	}
	return runs
}

// timed returns runs beside which the reference load took so long.
func timed(wall, cpu time.Duration, runs []result.Run) []result.Run {
	runs = slices.Clone(runs)
	for i := range runs {
		runs[i].Reference = result.Reference{Wall: wall, CPU: cpu}
	}
	return runs
}

// once returns one simulated run of a Poisson load.
func once(seed int, p99 time.Duration, changes ...func(*result.Run)) []result.Run {
	return []result.Run{rt.Run(fmt.Sprint("rate=1000 arrival=poisson seed=", seed), 1000, p99, append(changes, rt.Simulated)...)}
}

func TestMissingCellsCouldHideARegression(t *testing.T) {
	before, after := rt.File(slices.Concat(six("q=1", 1000, ms), six("q=2", 1000, ms))...), rt.File(six("q=1", 1000, ms)...)
	after.Incomplete = "interrupted"
	if c := Compare(before, after, DefaultTolerance); !slices.Equal(c.Obstacles, []string{"the new measurement ended early: interrupted"}) {
		t.Errorf("got %q", c.Obstacles)
	}
}

func TestCompare(t *testing.T) {
	base, open := six("q=1", 1000, 50*ms), six("rate=1000", 1000, 50*ms)
	idle := func(perCore float64) []result.Run { return contended(perCore, 1, 1, 1, 1, 1, 1) }
	busy := func(perCore float64) []result.Run { return contended(perCore, 0.3, 0.4, 0.45, 0.5, 0.6, 0.7) }
	calm := timed(20*ms, 30*ms, idle(1000))
	slow := func(r *result.Run) { r.Latency.Doubt = result.SlowQueue }
	capped := func(r *result.Run) { r.Load.Overloaded = true }
	poisson := func(seed int, p99 time.Duration) []result.Run {
		return six(fmt.Sprint("rate=360 arrival=poisson seed=", seed), 360, p99)
	}
	jittery := stalled(300*µs, 500*µs, 2*ms, 2400*µs, 3*ms, 7*ms)
	shifted := slices.Clone(jittery)
	for i := range shifted {
		shifted[i].Latency.P50 += 250 * µs
	}
	for name, c := range map[string]struct {
		before, after             []result.Run
		rate, p99                 Outcome
		failure, obstacle, remark string
	}{
		"unchanged":            {before: base, after: base, rate: Same, p99: Same},
		"within the tolerance": {before: base, after: six("q=1", 920, 54*ms), rate: Same, p99: Same},
		"slower": {
			before: base, after: six("q=1", 800, 50*ms), rate: Regressed, p99: Same, failure: "deliveries fell by 20%",
		},
		"faster": {before: base, after: six("q=1", 1300, 30*ms), rate: Improved, p99: Improved},
		"longer p99": {
			before: open, after: six("rate=1000", 1000, 60*ms), rate: Same, p99: Regressed, failure: "p99 rose from 50.3 ms to 60.3 ms",
		},
		"steady and longer p99": {
			before: six("q=1", 1, ms), after: six("q=1", 1, 1200*µs), rate: Same, p99: Regressed, failure: "p99 rose",
		},
		"timer noise":         {before: six("q=1", 1, 50*µs), after: six("q=1", 1, 70*µs), rate: Same, p99: Noise},
		"scheduler noise":     {before: stalled(), after: jittery, rate: Same, p99: Noise},
		"the median rose too": {before: stalled(), after: shifted, rate: Same, p99: Regressed, failure: "p99 rose"},
		"a busier machine":    {before: calm, after: timed(60*ms, 30*ms, busy(1000)), rate: Same, p99: Skipped},
		"a slower machine":    {before: calm, after: timed(30*ms, 45*ms, idle(800)), rate: Same, p99: Skipped},
		"dearer on a busy one": {
			before: calm, after: timed(60*ms, 30*ms, busy(750)), rate: Regressed, p99: Skipped, failure: "fell by 25%",
		},
		"a faster one hides nothing": {
			before: calm, after: timed(11250*µs, 16875*µs, idle(1000)), rate: Regressed, p99: Skipped, failure: "fell by 25%",
		},
		"more waiting on an idle machine": {
			before: calm, after: timed(20*ms, 30*ms, contended(1000, 0.7, 0.7, 0.7, 0.7, 0.7, 0.7)), rate: Regressed, p99: Skipped,
			failure: "fell",
		},
		"an older file is allowed its drift": {
			before: idle(1000), after: timed(ms, ms, idle(770)), rate: Noise, p99: Skipped, remark: "drift",
		},
		"but no more": {
			before: idle(1000), after: busy(600), rate: Regressed, p99: Skipped, failure: "fell by 40%",
		},
		"an older file has one draw of its arrivals": {before: poisson(1, 22*ms), after: poisson(2, 39*ms), rate: Same, p99: Noise},
		"which the same seed repeats": {
			before: poisson(1, 22*ms), after: poisson(1, 39*ms), rate: Same, p99: Regressed, failure: "p99 rose",
		},
		"simulated intervals overlap": {
			before: once(1, 50*ms, rt.Within(0.1)), after: once(2, 58*ms, rt.Within(0.1)), rate: Same, p99: Noise,
		},
		"or do not": {
			before: once(1, 50*ms, rt.Within(0.1)), after: once(2, 70*ms, rt.Within(0.1)), rate: Same, p99: Regressed, failure: "p99 rose",
		},
		"one simulated load needs no interval": {
			before: once(1, 50*ms), after: once(1, 58*ms), rate: Same, p99: Regressed, failure: "p99 rose",
		},
		"two do": {
			before: once(1, 50*ms), after: once(2, 58*ms), rate: Same, p99: Untestable, obstacle: "--repeat",
		},
		"two clocks": {before: once(1, 50*ms), after: open, obstacle: "simulated and the other measured"},
		"a doubted p99 proves no rise": {
			before: open, after: six("rate=1000", 1000, 90*ms, slow), rate: Same, p99: Untestable, obstacle: "too short for its queue",
		},
		"overload is a regression, whatever p99 says": {
			before: open, after: six("rate=1000", 1000, ms, capped), rate: Same, p99: Regressed, failure: "overloaded",
		},
		"too few repeats": {before: base[:3], after: six("q=1", 10, ms)[:3], rate: Untestable, p99: Untestable, obstacle: "--repeat 6"},
		"faults":          {before: base, after: six("q=1", 1000, 50*ms, rt.Lossy), rate: Same, p99: Same, failure: "18 lost"},
		"ended early": {
			before: base, after: append(base[:5:5], rt.Run("q=1", 1, ms, rt.Interrupted)), rate: Same, p99: Same, obstacle: "ended early",
		},
		"a new lower bound hides p99": {
			before: open, after: six("rate=1000", 1000, 50*ms, rt.Unfinished), rate: Same, p99: Untestable, obstacle: "lower bound",
		},
		"a new lower bound proves a rise": {
			before: open, after: six("rate=1000", 1000, 90*ms, rt.Unfinished), rate: Same, p99: Regressed, failure: "p99 rose",
		},
		"an old lower bound proves no rise": {
			before: six("rate=1000", 1000, 20*ms, rt.Unfinished), after: open, rate: Same, p99: Untestable, obstacle: "lower bound",
		},
		"both are lower bounds": {
			before: six("q=1", 1000, ms, rt.Unfinished), after: six("q=1", 1000, 90*ms, rt.Unfinished), rate: Same, p99: Skipped,
			remark: "rate alone",
		},
		"another setting": {
			before: base, after: six("q=2", 800, 50*ms), rate: Regressed, p99: Same, failure: "fell",
			remark: "The settings differ: q was 1 and is 2.",
		},
		"another workload": {
			before: six("workload=a", 1, ms), after: six("workload=b", 1, ms), obstacle: "no cell", remark: "workload was a and is b",
		},
		"pairs go by settings, not order": {
			before: slices.Concat(six("q=2", 5, ms), base), after: slices.Concat(base, six("q=3", 5, ms)), rate: Same, p99: Same,
			remark: "Only in the old file, and so not compared: q=2.",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := Compare(rt.File(c.before...), rt.File(c.after...), DefaultTolerance)
			if len(got.Pairs) != min(len(c.rate), 1) {
				t.Fatalf("%d pairs", len(got.Pairs))
			}
			if p := got.Pairs; len(p) > 0 && (p[0].Rate.Outcome != c.rate || p[0].P99.Outcome != c.p99) {
				t.Errorf("rate %s and p99 %s, want %s and %s", p[0].Rate.Outcome, p[0].P99.Outcome, c.rate, c.p99)
			}
			for _, list := range []struct {
				got  []string
				want string
			}{{got.Failures, c.failure}, {got.Obstacles, c.obstacle}} {
				if (list.want == "") != (list.got == nil) || !strings.Contains(strings.Join(list.got, "\n"), list.want) {
					t.Errorf("got %q, want %q", list.got, list.want)
				}
			}
			if !strings.Contains(strings.Join(got.Remarks, "\n"), c.remark) {
				t.Errorf("remarks %q, want %q", got.Remarks, c.remark)
			}
		})
	}
}

func TestCellsPairWhateverWasFittedToThem(t *testing.T) {
	before := rt.File(slices.Concat(six("q=1 warmup=1s in-flight=9", 1000, ms), six("q=2 warmup=1s in-flight=9", 1000, ms))...)
	after := rt.File(slices.Concat(six("q=1 warmup=1s in-flight=9", 1000, ms), six("q=2 warmup=3s in-flight=5", 500, ms))...)
	after.Swept = before.Swept
	c := Compare(before, after, DefaultTolerance)
	if len(c.Pairs) != 2 || c.Pairs[1].Rate.Outcome != Regressed ||
		!strings.Contains(strings.Join(c.Remarks, ""), "warmup was 1s and is 3s") {
		t.Errorf("%d pairs, remarks %q", len(c.Pairs), c.Remarks)
	}
}

func TestOneServiceCanRegress(t *testing.T) {
	after := rt.Shop(2)
	after.Services[1].Latency.P99 = 90 * ms
	if c := Compare(rt.File(rt.Shop(2)), rt.File(after), DefaultTolerance); !slices.Equal(c.Failures,
		[]string{"the p99 of mailer-2 rose from 9.00 ms to 90.0 ms"}) {
		t.Errorf("got %q", c.Failures)
	}
}

// With no tolerance, only the shared significance keeps ten cells of pure noise from raising alarms.
func TestFalseAlarmsStayRareInAMatrix(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	var template []result.Run
	for cell := range 10 {
		template = append(template, six(fmt.Sprint("q=", cell), 1100, ms)...)
	}
	noise := func() *result.File {
		runs := slices.Clone(template)
		for i := range runs {
			runs[i].DeliverRate, runs[i].Latency.P99 = 1000+50*random.NormFloat64(), time.Duration(1e9+1e8*random.NormFloat64())
		}
		return rt.File(runs...)
	}
	alarms := 0
	for range 200 {
		c := Compare(noise(), noise(), 0)
		if c.Obstacles != nil {
			t.Fatal(c.Obstacles)
		}
		alarms += min(len(c.Failures), 1)
	}
	if alarms > 15 {
		t.Errorf("%d false alarms in 200 comparisons", alarms)
	}
}

func TestLargeMatrixAsksForMoreRepeats(t *testing.T) {
	var runs []result.Run
	for cell := range 30 {
		runs = append(runs, six(fmt.Sprint("q=", cell), 1100, ms)...)
	}
	if c := Compare(rt.File(runs...), rt.File(runs...), DefaultTolerance); len(c.Obstacles) != 1 ||
		!strings.Contains(c.Obstacles[0], "--repeat 8") {
		t.Errorf("obstacles %q", c.Obstacles)
	}
}
