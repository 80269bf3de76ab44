package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/internal/brokertest"
)

func TestRabbitMQCapacityOfASingleActiveConsumer(t *testing.T) {
	t.Parallel()
	args := strings.Fields("capacity --workload simple --queue-arg x-single-active-consumer=true " +
		"-y 4 --work 2ms --max-p99 1s --format json")
	file := startProcess(t, exec.Command("mqbench", append(args, "--url", brokertest.URL(t))...)).result(0)
	if rate := file.Answer.Rate; rate < 400 || rate > 500 {
		t.Errorf("got %s", file.Answer.Summary)
	}
	for _, run := range file.Runs {
		if run.Simulated() || run.PredictedRate > 500 {
			t.Errorf("%v: clock %q, predicted %v", run.Params, run.Clock, run.PredictedRate)
		}
	}
}
