package workloads

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/mqbench/mqbench/workloads/engine"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/target"
)

func within(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	near(t, what, got, want, share*want)
}

// erlangC returns the mean and p99 of the wait, in seconds, in an M/M/c queue.
func erlangC(servers int, rate, work float64) (mean, p99 float64) {
	load, blocking := rate*work, 1.0
	for n := 1; n <= servers; n++ {
		blocking = load * blocking / (float64(n) + load*blocking)
	}
	waits, drain := blocking/(1-load/float64(servers)*(1-blocking)), float64(servers)/work-rate
	return waits / drain, math.Log(waits/0.01) / drain
}

func TestExponentialWorkWaitsAsErlangCSays(t *testing.T) {
	for settings, servers := range map[string]int{"consumers=4 prefetch=1": 4, "consumers=1 concurrency=7 prefetch=50": 7} {
		rate := 0.7 * float64(servers) / 0.05
		run := simulated(t, fmt.Sprintf("workload=work-queue work=exp:50ms arrival=poisson duration=2h rate=%v %s", rate, settings), nil)
		mean, p99 := erlangC(servers, rate, 0.05)
		within(t, settings+": mean wait", run.Latency.Mean.Seconds(), mean, 0.05)
		within(t, settings+": p99 wait", run.Latency.P99.Seconds(), p99, 0.05)
		within(t, settings+": mean time to done", run.Done.Mean.Seconds(), mean+0.05, 0.05)
		within(t, settings+": utilization", run.Queues[0].Utilization, 0.7, 0.01)
		t.Logf("%s: mean %v of %.4f s, p99 %v of %.4f s", settings, run.Latency.Mean, mean, run.Latency.P99, p99)
		wantClean(t, run)
	}
}

func TestMixtureWaitsAsPollaczekKhinchineSays(t *testing.T) {
	const rate, short, long, longShare, grain = 40, 0.005, 0.2, 0.05, 0.0001
	work := (1-longShare)*short + longShare*long
	load := rate * work
	// The wait is a geometric sum of remainders of work, whose distribution is built up on a grid.
	remainder := func(i int) float64 {
		if float64(i)*grain < short-grain/2 {
			return grain / work
		}
		return longShare * grain / work
	}
	density, below := []float64{(1 - load) / (1 - load*remainder(0))}, 0.0
	for below = density[0]; below < 0.99; below += density[len(density)-1] {
		sum := 0.0
		for n, i := len(density), 1; i <= min(n, int(long/grain)-1); i++ {
			sum += remainder(i) * density[n-i]
		}
		density = append(density, load*sum/(1-load*remainder(0)))
	}
	mean, p99 := rate*((1-longShare)*short*short+longShare*long*long)/2/(1-load), float64(len(density))*grain

	run := simulated(t, "workload=simple work=5ms@95%+200ms@5% prefetch=1 rate=40 arrival=poisson duration=5h", nil)
	within(t, "mean wait", run.Latency.Mean.Seconds(), mean, 0.05)
	within(t, "p99 wait", run.Latency.P99.Seconds(), p99, 0.05)
	t.Logf("mean %v of %.4f s, p99 %v of %.4f s", run.Latency.Mean, mean, run.Latency.P99, p99)
}

func TestPrioritiesWaitAsCobhamSays(t *testing.T) {
	run := simulatedFile(t, `
queue-arg: x-max-priority=5
duration: 2h
flows:
  urgent: {routing-key: jobs, rate: 30, priority: 5}
  bulk: {routing-key: jobs, rate: 40}
services:
  jobs: {consumers: 1, prefetch: 1, work: "exp:10ms"}`)
	const remainder = 70 * 2 * 0.01 * 0.01 / 2
	for i, want := range []float64{remainder / (1 - 0.3), remainder / (1 - 0.3) / (1 - 0.7)} {
		within(t, run.Flows[i].Name+": mean wait", run.Flows[i].Latency.Mean.Seconds(), want, 0.05)
		t.Logf("%s: %v of %.4f s", run.Flows[i].Name, run.Flows[i].Latency.Mean, want)
	}
	wantClean(t, run)
}

func TestKeysOfAPoissonFlowDoNotTakeTurns(t *testing.T) {
	run := simulated(t, "workload=simple queues=4 work=exp:10ms prefetch=1 rate=200 arrival=poisson duration=20m", nil)
	mean, _ := erlangC(1, 50, 0.01)
	within(t, "mean wait", run.Latency.Mean.Seconds(), mean, 0.05)
}

// coverage simulates an M/M/4 queue with 100 seeds, and returns how many state an interval of p99, and how many of those hold the true one.
func coverage(t testing.TB, load float64, length string) (stated, covered int) {
	const settings = "workload=work-queue consumers=4 prefetch=1 work=exp:10ms arrival=poisson rate=%v duration=%s seed=%d"
	_, truth := erlangC(4, load*400, 0.01)
	for seed := range 100 {
		l := simulated(t, fmt.Sprintf(settings, load*400, length, seed), nil).Latency
		if l.Doubt == "" {
			stated++
		}
		if l.P99Low.Seconds() <= truth && truth <= l.P99High.Seconds() {
			covered++
		}
	}
	return stated, covered
}

func TestStatedIntervalCoversTheLongRunP99(t *testing.T) {
	if stated, covered := coverage(t, 0.5, "50s"); covered < 85 {
		t.Errorf("%d intervals were stated, and %d cover the truth", stated, covered)
	}
	// Runs that miss a full queue's long swings look steady, and are the furthest off.
	if stated, _ := coverage(t, 0.9, "20s"); stated > 0 {
		t.Errorf("%d runs that are far too short state an interval", stated)
	}
}

func BenchmarkCoverage(b *testing.B) {
	for _, c := range []struct {
		load   float64
		length string
	}{{0.5, "2m"}, {0.9, "30m"}} {
		b.Run(fmt.Sprintf("load=%v/length=%s/impl=mqbench", c.load, c.length), func(b *testing.B) {
			for b.Loop() {
				stated, covered := coverage(b, c.load, c.length)
				b.ReportMetric(float64(stated), "stated")
				b.ReportMetric(float64(covered), "covered")
			}
		})
	}
}

func TestTailOfAShortRunIsDoubted(t *testing.T) {
	const slow = "workload=work-queue consumers=12 rate=120 arrival=poisson work=p50=49ms:p99=500ms prefetch=50 duration="
	for length, want := range map[string]result.Doubt{"2s": result.FewSamples, "20s": result.SlowQueue, "30m": ""} {
		run := simulated(t, slow+length, nil)
		if l := run.Latency; l.Doubt != want || l.Needs > run.Measured != (want != "") || l.P99High > 0 != (want == "") {
			t.Errorf("%s: %q, which needs %v s, and up to %v", length, l.Doubt, l.Needs, l.P99High)
		}
	}
}

func TestSimulationWithoutALengthEndsOnceP99IsKnown(t *testing.T) {
	run := simulated(t, "workload=work-queue work=exp:10ms prefetch=1 rate=150 arrival=poisson", nil)
	_, p99 := erlangC(3, 150, 0.01)
	within(t, "p99", run.Latency.P99.Seconds(), p99, 0.08)
	if l := run.Latency; l.Count > 1_000_000 || l.P99Low == 0 || (l.P99High-l.P99Low).Seconds() > 0.11*p99 {
		t.Errorf("ended after %d with %v to %v", l.Count, l.P99Low, l.P99High)
	}
}

const chancy = "workload=work-queue queues=3 rate=300 arrival=poisson work=exp:20ms size=uniform:20:900 requeue=5% rtt=3ms duration=10s "

func TestSeedAloneDecidesASimulation(t *testing.T) {
	figures := func(cores int) []result.Run {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		file, err := new(Runner).RunMatrix(t.Context(), matrixOf(t, chancy+"clock=virtual prefetch=1,10 repeat=2"))
		if err != nil {
			t.Fatal(err)
		}
		for i := range file.Runs {
			file.Runs[i].Started = time.Time{}
		}
		return file.Runs
	}
	runs := figures(1)
	if !reflect.DeepEqual(runs, figures(4)) {
		t.Error("the figures depend on the number of cores")
	}
	load := func(r result.Run) [2]int64 { return [2]int64{r.Audit.Published, r.Audit.Requeued} }
	if load(runs[0]) != load(runs[2]) || load(runs[1]) != load(runs[3]) || load(runs[0]) == load(runs[1]) {
		t.Errorf("cells must share each repeat's load, and repeats not: %v %v %v %v",
			load(runs[0]), load(runs[1]), load(runs[2]), load(runs[3]))
	}
}

func TestBothClocksGiveTheSameFigures(t *testing.T) {
	virtual, wall := simulated(t, chancy+"prefetch=3", nil), onFakeClock(t, chancy+"prefetch=3", nil)
	if !reflect.DeepEqual(virtual.Audit, wall.Audit) || virtual.Latency.P99 != wall.Latency.P99 || virtual.Done.Mean != wall.Done.Mean {
		t.Errorf("simulated %+v, %v and %v; on the wall clock %+v, %v and %v",
			virtual.Audit, virtual.Latency.P99, virtual.Done.Mean, wall.Audit, wall.Latency.P99, wall.Done.Mean)
	}
}

func TestTTLsAndDelaysFollowTheSimulatedClock(t *testing.T) {
	near(t, "p99 lateness behind a long TTL, in s", simulated(t, "workload=delay-ttl duration=20s", nil).Latency.P99.Seconds(), 0.49, 0.01)
	near(t, "worst lateness in a delayed exchange, in s", simulated(t, "workload=delay-exchange duration=20s", nil).Latency.Max.Seconds(),
		0, 0.001)
}

func TestSimulationThatCannotEndIsRefused(t *testing.T) {
	for settings, reason := range map[string]string{
		"workload=simple":                                                    "cannot advance",
		"workload=simple rtt=1ms prefetch=0":                                 "cannot advance",
		"workload=simple rate=1 requeue=100%":                                "retried without end",
		"workload=simple rate=1 queue-type=stream prefetch=0":                "is a stream",
		"workload=simple rate=1 queue-type=quorum prefetch=0 ack-every=3000": "would stall",
	} {
		if err := new(Runner).Check(matrixOf(t, "clock=virtual "+settings)); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: got %v, want %q", settings, err, reason)
		}
	}
}

func TestBacklogPastTheLimitEndsASimulationAndKeepsIt(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a backlog of five million")
	}
	run, err := new(Runner).Run(t.Context(), matrixOf(t, "clock=virtual workload=pubsub queues=50 work=1s rate=10000 duration=1h").Cells[0])
	if !errors.Is(err, engine.ErrBacklog) || !strings.Contains(run.Incomplete, "5,000,000") || !run.Load.Overloaded ||
		run.Audit.Faults() > 0 {
		t.Fatalf("got %v", err)
	}
	near(t, "simulated seconds", run.Measured, 8, 2)
}

func TestInterruptedSimulationKeepsItsFigures(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	broker := rewriting(func(nth int, send target.Send) []target.Send {
		if nth == 5000 {
			interrupt()
		}
		return []target.Send{send}
	})
	run, err := (&Runner{Open: broker.open}).Run(ctx, matrixOf(t, "clock=virtual workload=simple work=5ms rate=100 duration=24h").Cells[0])
	if !errors.Is(err, context.Canceled) || run.Incomplete != "interrupted" || run.Audit.Faults() > 0 {
		t.Fatalf("got %v", err)
	}
	near(t, "simulated seconds", run.Measured, 55, 6)
	within(t, "deliver rate", run.DeliverRate, 100, 0.01)
}

func TestSizesFillAQueuesByteLimit(t *testing.T) {
	run := simulated(t, "workload=simple queue-arg=x-max-length-bytes=100000 size=100@50%+1900@50% work=1ms backlog=1000 count=1000", nil)
	within(t, "messages kept", float64(run.Audit.Delivered), 100, 0.2)
	if form := run.Forms[0]; form.Setting != "size" || math.Round(form.Mean) != 1000 || form.P99 != 1900 {
		t.Errorf("got %+v", form)
	}
}
