package workloads

import (
	"strings"
	"testing"
)

func TestDefaultInFlight(t *testing.T) {
	for settings, want := range map[string]int64{
		"workload=work-queue work=1ms prefetch=100":       600,
		"workload=work-queue work=1ms prefetch=1":         32,
		"workload=simple work=4ms rtt=100ms prefetch=0":   52,
		"workload=pubsub work=1ms prefetch=10":            160,
		"workload=simple size=1MB url=amqp://127.0.0.1:1": 64,
		"workload=simple size=1MB rate=10":                1_000_000,
		"workload=simple rate=10 url=amqp://127.0.0.1:1":  100_000,
		"workload=simple in-flight=7":                     7,
	} {
		j, err := new(Runner).Compile(matrixOf(t, settings).Cells[0])
		if err != nil {
			t.Fatal(err)
		}
		if j.Window.Copies != want {
			t.Errorf("%s: in-flight %d, want %d", settings, j.Window.Copies, want)
		}
	}
}

func TestCheckRefusesWhatCannotWork(t *testing.T) {
	for settings, reason := range map[string]string{
		"workload=pubsub in-flight=3":                      "cannot hold one message",
		"workload=pubsub backlog=100 in-flight=200":        "cannot hold the 400 copies",
		"workload=simple churn=10":                         "only the default exchange",
		deadLetterTopology(t, "", "") + "consumers=100000": "in all",
		"workload=simple consumers=2000 producers=10000":   "producers times consumers",
		"workload=simple start-at=2001-01-01T00:00:00Z":    "has passed",
		"workload=simple queues=1001 url=amqp://127.0.0.1": "--force",
		"exchange=nowhere":                                 "--traffic",
	} {
		if err := new(Runner).Check(matrixOf(t, settings)); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: got %v, want %q", settings, err, reason)
		}
	}
}
