//go:build unix

package main

import (
	"cmp"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/mqbench/mqbench/internal/brokertest"
	"github.com/mqbench/mqbench/workloads/result"
)

// observe joins a run's queue as a plain consumer that hands every message back.
// longestGap waits for the queue's end, and returns the longest time between two deliveries.
func observe(t *testing.T, url, queue string) (longestGap func() time.Duration) {
	t.Helper()
	ch := brokertest.Channel(t, url)
	if err := ch.Qos(1, 0, false); err != nil {
		t.Fatal(err)
	}
	deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
	if err != nil {
		t.Fatal(err)
	}
	gap := make(chan time.Duration, 1)
	d := <-deliveries
	go func() {
		var longest time.Duration
		for last, open := time.Now(), true; open; {
			longest, last = max(longest, time.Since(last)), time.Now()
			_ = d.Reject(true) // if it fails, deliveries ends too
			d, open = <-deliveries
		}
		gap <- longest
	}()
	return func() time.Duration { return <-gap }
}

// TestFailover breaks the node of a quorum queue's leader, which is the first URL's.
func TestFailover(t *testing.T) {
	nodes := brokertest.StartCluster(t)
	for _, fault := range []struct {
		name    string
		signals []syscall.Signal // 2 s apart
	}{
		{"frozen", []syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT}},
		{"stopped", []syscall.Signal{syscall.SIGTERM}},
		{"killed", []syscall.Signal{syscall.SIGKILL}},
	} {
		t.Run(fault.name, func(t *testing.T) {
			nodes[0].Do(t, "start") // if the fault before stopped it
			leader, proxy := nodes[0].Process(t), brokertest.NewProxy(t, nodes[0].URL, nil)
			// The observer's requeues must not take a message over the delivery limit.
			r := startRun(t, proxy.URL, "--workload simple --queue-type quorum --queue-arg x-delivery-limit:=100000 "+
				"--persistent --confirm 100 --producers 3 --consumers 3 --rate 200 --warmup 0s --duration 4s",
				"--url", nodes[1].URL, "--url", nodes[2].URL)
			eventually(t, "the control connection, which follows the set-up", func() bool { return proxy.Prefix() != "" })
			longestGap := observe(t, nodes[1].URL, proxy.Prefix()+".messages-1")
			for i, signal := range fault.signals {
				time.Sleep(time.Duration(i) * 2 * time.Second)
				if err := leader.Signal(signal); err != nil {
					t.Fatal(err)
				}
			}
			run := r.result(0).Runs[0]
			if a := run.Audit; a.Lost > 0 || a.Undrained > 0 || a.Confirmed == 0 || a.Delivered < a.Confirmed || a.Dropped > 0 {
				t.Errorf("audit %+v", a)
			}
			stall := slices.MaxFunc(append(run.Stalls, result.Stall{}),
				func(a, b result.Stall) int { return cmp.Compare(a.Duration, b.Duration) })
			truth := longestGap().Seconds()
			t.Logf("the observer's gap: %.3f s; stalls %+v; outages %+v; audit %+v", truth, run.Stalls, run.Outages, run.Audit)
			// A gap of a few hundred milliseconds may be too short to count as a stall.
			// The observer's own node stays up, while those of the run's clients that lose theirs may take longer to reconnect.
			longest := truth
			for _, outage := range run.Outages {
				longest = max(longest, outage.Start+outage.Duration-stall.Start)
			}
			if miss := max(stall.Duration-longest, truth-stall.Duration); miss > max(truth/10, 0.3) {
				t.Errorf("the longest stall took %.3f s, but the observer waited %.3f s", stall.Duration, truth)
			}
		})
	}
}
