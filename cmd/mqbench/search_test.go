package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/internal/brokertest"
	"github.com/mqbench/mqbench/workloads/result"
)

// searchOnRabbitMQ runs a search with --url, and expects that the broker made every probe that it reports.
func searchOnRabbitMQ(t *testing.T, line string) *result.File {
	t.Helper()
	args := append(strings.Fields(line), "--format", "json", "--url", brokertest.URL(t))
	file := startProcess(t, exec.Command("mqbench", args...)).result(0)
	for _, run := range file.Runs {
		if run.Simulated() || run.Audit.Delivered == 0 {
			t.Errorf("%v: clock %q, audit %+v", run.Params, run.Clock, run.Audit)
		}
	}
	return file
}

func TestRabbitMQTune(t *testing.T) {
	t.Parallel()
	// Prefetch 2 gives 80% of the best rate, and 3 has 10 ms to spare for a busy machine.
	answer := searchOnRabbitMQ(t, "tune --workload simple --rtt 30ms --work 20ms --warmup 200ms").Answer
	if answer.Prefetch < 3 || answer.Prefetch > 4 {
		t.Errorf("got %s", answer.Summary)
	}
}

func TestRabbitMQCapacityOfASingleActiveConsumer(t *testing.T) {
	t.Parallel()
	file := searchOnRabbitMQ(t, "capacity --workload simple --queue-arg x-single-active-consumer=true -y 4 --work 2ms --max-p99 1s")
	if rate := file.Answer.Rate; rate < 400 || rate > 500 {
		t.Errorf("got %s", file.Answer.Summary)
	}
}
