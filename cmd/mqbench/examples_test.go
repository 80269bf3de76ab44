package main

import (
	"bytes"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mqbench/mqbench/workloads/result"
)

// examples holds a check for each scenario file, and the flags that shorten it. One without any is simulated.
// The checks rest on counts and on bounds that a slow machine cannot break.
var examples = map[string]struct {
	flags  string
	status int
	check  func(t *testing.T, f *result.File)
}{
	"matchers.yaml": {"--count 20000 --repeat 1", 0, func(t *testing.T, f *result.File) {
		for _, dist := range []string{"key-dist=zipf", "key-dist=uniform"} {
			want := cellRun(t, f, dist+" matcher=trie").Audit.Delivered
			for _, matcher := range []string{"matcher=cached", "matcher=regex"} {
				if got := cellRun(t, f, dist+" "+matcher).Audit.Delivered; got != want || got < 20000 {
					t.Errorf("%s %s delivered %d copies of 20000 messages, and trie %d", dist, matcher, got, want)
				}
			}
		}
	}},
	"slow-consumer.yaml": {"--count 300", 0, func(t *testing.T, f *result.File) {
		// The slow consumer's 100 messages are due within 0.2 s and take it 1 s.
		roomy, tight := cellRun(t, f, "prefetch=100"), cellRun(t, f, "prefetch=1")
		if slow := roomy.Consumers[2]; slow.Delivered != 100 || roomy.Latency.Max < 750*time.Millisecond {
			t.Errorf("at prefetch 100 the slow consumer got %d of 300, and the longest wait was %v", slow.Delivered, roomy.Latency.Max)
		}
		if slow := tight.Consumers[2]; slow.Delivered >= 100 {
			t.Errorf("at prefetch 1 the slow consumer still got %d of 300", slow.Delivered)
		}
	}},
	"long-link.yaml": {"--duration 400ms --warmup 200ms", 0, func(t *testing.T, f *result.File) {
		for cell, want := range map[string]int{"prefetch=1": 9, "prefetch=13": 125, "prefetch=26": 250, "prefetch=100": 250} {
			if got := cellRun(t, f, cell).PredictedRate; int(got+0.01) != want {
				t.Errorf("%s is predicted to give %v msg/s, want %d", cell, got, want)
			}
		}
		if starved, fed := cellRun(t, f, "prefetch=1").DeliverRate, cellRun(t, f, "prefetch=26").DeliverRate; starved > 15 ||
			fed <= 2*starved {
			t.Errorf("prefetch 1 gave %v msg/s, and prefetch 26 gave %v", starved, fed)
		}
	}},
	"burst.yaml": {"--count 1140 --consumers 2", 0, func(t *testing.T, f *result.File) {
		// The first 300 ms of the burst bring 540 messages, which take two consumers 540 ms.
		if wait := f.Runs[0].Latency.Max; wait < 230*time.Millisecond {
			t.Errorf("with two consumers the longest wait was %v", wait)
		}
	}},
	"ttl-head-of-line.yaml": {"--count 200", 0, func(t *testing.T, f *result.File) {
		queue, exchange := cellRun(t, f, "workload=delay-ttl"), cellRun(t, f, "workload=delay-exchange")
		if queue.Audit.DeadLettered != 200 || queue.Latency.P90 < 400*time.Millisecond {
			t.Errorf("the TTL queue dead-lettered %d of 200, with a p90 lateness of %v", queue.Audit.DeadLettered, queue.Latency.P90)
		}
		if exchange.Latency.P50 >= queue.Latency.P90 {
			t.Errorf("the delayed exchange's median lateness was %v", exchange.Latency.P50)
		}
	}},
	"ci-gate.yaml": {"--work 10ms --count 100 --repeat 1", exitFinding, func(t *testing.T, f *result.File) {
		// Workers ten times slower carry 400 msg/s at most.
		if findings := strings.Join(f.Findings(), "\n"); !strings.Contains(findings, "max-p99") || !strings.Contains(findings, "min-rate") {
			t.Errorf("slower workers should miss the limits on p99 and rate, but the findings are:\n%s", findings)
		}
	}},
	"black-friday.yaml": {"", exitFinding, func(t *testing.T, f *result.File) {
		// For ten minutes payments get 122 attempts a second and make 87; then 41 come.
		payments, emails := f.Runs[0].Queues[0], f.Runs[0].Queues[2]
		if payments.PeakDepth < 19_000 || payments.PeakDepth > 23_000 || *payments.Recovery < 400 || *payments.Recovery > 500 ||
			emails.PeakDepth > 100 {
			t.Errorf("payments peaked at %d and recovered in %v s, and emails peaked at %d",
				payments.PeakDepth, *payments.Recovery, emails.PeakDepth)
		}
	}},
	"own-topology.yaml": {"--count 1000", 0, func(t *testing.T, f *result.File) {
		reached := map[string]bool{}
		for _, c := range cellRun(t, f, "rate=20000").Consumers {
			if c.Delivered > 0 {
				reached[c.Queue] = true
			}
		}
		want := []string{"audit", "billing", "charges", "courier", "email", "freight", "refunds", "sms"}
		if got := slices.Sorted(maps.Keys(reached)); !slices.Equal(got, want) {
			t.Errorf("the traffic reached %v, want %v", got, want)
		}
	}},
}

func TestExampleScenarios(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(filepath.Join(repositoryRoot(t), "examples", "*.yaml"))
	if err != nil || len(paths) != len(examples) {
		t.Fatalf("found %d scenario files for %d checks: %v", len(paths), len(examples), err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			example, found := examples[filepath.Base(path)]
			if !found {
				t.Fatal("this file has no check")
			}
			args := append([]string{"run", path, "--format", "json"}, strings.Fields(example.flags)...)
			if example.flags == "" {
				args[0] = "simulate"
			}
			example.check(t, startProcess(t, exec.Command("mqbench", args...)).result(example.status))
		})
	}
}

// cellRun returns the first run of the cell with a label such as "prefetch=10".
func cellRun(t *testing.T, f *result.File, label string) *result.Run {
	t.Helper()
	i := slices.IndexFunc(f.Runs, func(r result.Run) bool { return r.Params.Label(f.Swept) == label })
	if i < 0 {
		t.Fatalf("no cell has %s", label)
	}
	return &f.Runs[i]
}

// A process is a program that a test started.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr bytes.Buffer
}

func startProcess(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	return p
}

// wait fails the test unless the process ends with the given status.
func (p *process) wait(status int) *process {
	p.t.Helper()
	if err := p.cmd.Wait(); p.cmd.ProcessState.ExitCode() != status {
		p.t.Fatalf("%v: %v, want exit status %d\n%s%.2000s", p.cmd.Args, err, status, &p.stderr, &p.stdout)
	}
	return p
}

// result waits for the process, and returns the result file that it printed.
func (p *process) result(status int) *result.File {
	p.t.Helper()
	f, err := result.Read("-", &p.wait(status).stdout)
	if err != nil {
		p.t.Fatal(err)
	}
	return f
}
