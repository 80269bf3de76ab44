package main

import (
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/mqbench/mqbench/internal/brokertest"
	"github.com/mqbench/mqbench/workloads/result"
)

func TestInstancesOnEmbeddedBrokers(t *testing.T) {
	t.Parallel()
	testThreeInstances(t)
}

func TestInstancesOnOneRabbitMQ(t *testing.T) {
	t.Parallel()
	testThreeInstances(t, "--url", brokertest.URL(t), "--confirm", "100")
}

func testThreeInstances(t *testing.T, broker ...string) {
	const messages, queues = 1000, 2 // three instances cannot share the messages evenly
	folder := t.TempDir()
	start := func(args ...string) *process {
		cmd := exec.Command("mqbench", args...)
		cmd.Dir = folder
		return startProcess(t, cmd)
	}
	startAt := time.Now().Add(time.Second)
	instance := func(share, file string, more ...string) *process {
		return start(slices.Concat([]string{
			"run", "--workload", "pubsub", "--queues", strconv.Itoa(queues), "--count", strconv.Itoa(messages), "--rate", "3000",
			"--instance", share, "--start-at", startAt.Format(time.RFC3339Nano), "--format", "json", "-o", file,
		}, broker, more)...)
	}
	otherPrefetch, otherCount := instance("3/3", "prefetch.json", "--prefetch", "7"), instance("3/4", "of-four.json")
	var parts []*result.Run
	for _, p := range []*process{instance("1/3", "1.json"), instance("2/3", "2.json"), instance("0/3", "3.json")} {
		part := &p.result(0).Runs[0]
		if sent := part.Audit.Published; sent != messages/3 && sent != messages/3+1 {
			t.Errorf("an instance published %d of %d messages", sent, messages)
		}
		if early := startAt.Sub(part.Started); early > time.Millisecond {
			t.Errorf("an instance started %v before --start-at", early)
		}
		parts = append(parts, part)
	}
	otherPrefetch.wait(0)
	otherCount.wait(0)

	total := &start("merge", "3.json", "1.json", "2.json", "--format", "json").result(0).Runs[0]
	if a := total.Audit; a.Published != messages || a.Expected != messages*queues || a.Delivered != a.Expected || a.Faults() != 0 {
		t.Errorf("the audit of %d messages to %d queues is %+v", messages, queues, a)
	}
	if total.Latency.Count != messages*queues || math.Round(total.Load.Offered) != 3000 ||
		len(total.Consumers) != 3*len(parts[0].Consumers) {
		t.Errorf("the sum has %d latencies, %v msg/s offered and %d consumers",
			total.Latency.Count, total.Load.Offered, len(total.Consumers))
	}
	if want := parts[0].DeliverRate + parts[1].DeliverRate + parts[2].DeliverRate; total.DeliverRate != want {
		t.Errorf("the summed rate is %v, want %v", total.DeliverRate, want)
	}
	if got, want := latencyBuckets(t, total), latencyBuckets(t, parts...); !maps.Equal(got, want) {
		t.Errorf("the merged histogram is %v, want %v", got, want)
	}

	for files, refusal := range map[string]string{
		"1.json 3.json":               "instance 2/3 is missing",
		"1.json 2.json 2.json":        "instance 2/3 is given twice",
		"1.json 2.json 3.json 1.json": "instance 1/3 is given twice",
		"1.json 2.json prefetch.json": "prefetch is 100 and 7",
		"1.json 2.json of-four.json":  "instances 1/3 and 3/4 are from different jobs",
	} {
		p := start(strings.Fields("merge " + files)...).wait(exitUsage)
		if !strings.Contains(p.stderr.String(), refusal) || p.stdout.Len() > 0 {
			t.Errorf("merge %s printed %q and %q, want only %q", files, &p.stdout, &p.stderr, refusal)
		}
	}
}

// latencyBuckets adds up the runs' histograms, by each bucket's lowest value.
func latencyBuckets(t *testing.T, runs ...*result.Run) map[int64]int64 {
	counts := map[int64]int64{}
	for _, run := range runs {
		h, err := result.Pool([]result.Latency{run.Latency})
		if err != nil {
			t.Fatal(err)
		}
		for _, bar := range h.Distribution() {
			if bar.Count > 0 {
				counts[bar.From] += bar.Count
			}
		}
	}
	return counts
}

// TestJobManifest runs the Job's command for each index, as its pods would, and
// merges the results that their logs end with.
func TestJobManifest(t *testing.T) {
	t.Parallel()
	manifest, err := os.ReadFile(filepath.Join(repositoryRoot(t), "scripts", "kubernetes", "job.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	var job struct {
		Spec struct {
			Completions, Parallelism int
			Template                 struct {
				Spec struct {
					Containers []struct{ Command, Args []string }
				}
			}
		}
	}
	if err := yaml.Unmarshal(manifest, &job); err != nil {
		t.Fatal(err)
	}
	if job.Spec.Parallelism != job.Spec.Completions {
		t.Errorf("only %d of %d pods would run at once", job.Spec.Parallelism, job.Spec.Completions)
	}
	container := job.Spec.Template.Spec.Containers[0]
	if _, err := exec.LookPath(container.Command[0]); err != nil {
		t.Skip(err)
	}
	folder := t.TempDir()
	// No run meets this threshold: a pod that exits 1 must still hand over its result.
	if err := os.WriteFile(filepath.Join(folder, "scenario.yaml"), []byte("count: 1000\nmax-p99: 1ns\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	merge := []string{"merge", "--format", "json"}
	for index := range job.Spec.Completions {
		pod := strings.NewReplacer("$(JOB_COMPLETION_INDEX)", strconv.Itoa(index), "$(START_AT)", time.Now().Format(time.RFC3339),
			"/scenario/", folder+"/")
		words := slices.Concat(container.Command, container.Args)
		for i := range words {
			words[i] = pod.Replace(words[i])
		}
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Dir = t.TempDir()
		_, saved, _ := strings.Cut(startProcess(t, cmd).wait(exitFinding).stdout.String(), "\n{\n")
		part := filepath.Join(folder, fmt.Sprintf("part-%d.json", index))
		if err := os.WriteFile(part, []byte("{\n"+saved), 0o600); err != nil {
			t.Fatal(err)
		}
		merge = append(merge, part)
	}
	if total := startProcess(t, exec.Command("mqbench", merge...)).result(exitFinding); total.Runs[0].Audit.Published != 1000 {
		t.Errorf("the pods published %d messages, want 1000", total.Runs[0].Audit.Published)
	}
}
