package workloads

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/target"
)

func queueNamed(t *testing.T, run *result.Run, name string) result.Queue {
	t.Helper()
	i := slices.IndexFunc(run.Queues, func(q result.Queue) bool { return q.Name == name })
	if i < 0 {
		t.Fatalf("the run has no queue %q", name)
	}
	return run.Queues[i]
}

func TestBurstBuildsItsBacklogInOneQueue(t *testing.T) {
	run := simulatedFile(t, `
arrival: fixed
flows:
  burst: {routing-key: orders, rate-steps: ["100:60s", "300:60s", "100:180s"]}
  steady: {routing-key: emails, rate: 50}
services:
  orders: {consumers: 2, prefetch: 1, work: 10ms}
  emails: {consumers: 1, prefetch: 1, work: 10ms}`)
	orders, emails := queueNamed(t, run, "orders"), queueNamed(t, run, "emails")
	within(t, "peak depth", float64(orders.PeakDepth), 6000, 0.03)
	within(t, "recovery", *orders.Recovery, 60, 0.03)
	t.Logf("peak %d, recovery %v s", orders.PeakDepth, *orders.Recovery)
	near(t, "peak load", orders.PeakLoad, 1.5, 1e-9)
	if emails.PeakDepth != 0 || emails.Latency.Max != 0 || orders.Overloaded || run.Load.Overloaded {
		t.Errorf("emails had %d waiting for up to %v; load %+v", emails.PeakDepth, emails.Latency.Max, run.Load)
	}
	for i, want := range []float64{150, 250, 150 + 100.0/3} {
		within(t, fmt.Sprint("deliveries in step ", i), run.Steps[i].DeliverRate, want, 0.01)
	}
	wantClean(t, run)
}

// retryLoops has the queues s0, s1, … on a fanout "all". Each rejects into a queue that sends
// back after 100 ms: through the fanout if shared, and else to it alone.
func retryLoops(t *testing.T, count int, shared bool, arguments string) string {
	var queues, bindings []string
	for i := range count {
		back := fmt.Sprintf(`"", "x-dead-letter-routing-key": "s%d"`, i)
		if shared {
			back = `"all"`
		}
		queues = append(queues, fmt.Sprintf(`{"name": "s%[1]d", "arguments": {%[3]s"x-dead-letter-exchange": "",
			"x-dead-letter-routing-key": "s%[1]d.retry"}},
			{"name": "s%[1]d.retry", "arguments": {"x-message-ttl": 100, "x-dead-letter-exchange": %[2]s}}`, i, back, arguments))
		bindings = append(bindings, fmt.Sprintf(`{"source": "all", "destination": "s%d"}`, i))
	}
	return "exchange=all definitions=" + writeFile(t, "definitions.json",
		`{"exchanges": [{"name": "all", "type": "fanout"}], "queues": [`+strings.Join(queues, ",")+
			`], "bindings": [`+strings.Join(bindings, ",")+`]}`) + " "
}

// silent hides the deaths that a real broker would not tell of.
type silent struct {
	target.Events
	discards []int
}

func (s silent) Died(deaths []target.Death, stamp target.Stamp) {
	if slices.Contains(s.discards, deaths[0].Queue) {
		s.Events.Died(deaths, stamp)
	}
}

func likeARealBroker() *meddler {
	return &meddler{setup: func(s *target.Setup) { s.Events = silent{s.Events, s.Discards} }}
}

func TestAttemptsFollowFromTheFailureShares(t *testing.T) {
	const quorum = `"x-queue-type": "quorum", "x-delivery-limit": 1, `
	for name, test := range map[string]struct {
		settings                       string
		attempts, delivered, abandoned float64 // for each message
	}{
		"retry queue":     {retryLoops(t, 1, false, "") + "reject=20%", 1.25, 1, 0},
		"requeue":         {retryLoops(t, 1, false, "") + "requeue=20%", 1.25, 1, 0},
		"given up":        {retryLoops(t, 1, false, "") + "reject=25% requeue=25% max-attempts=3", 1.75, 1, 0.125},
		"shared exchange": {retryLoops(t, 2, true, "") + "reject=20%", 2 / 0.6, 0.8 * 2 / 0.6, 0},
		"delivery limit":  {retryLoops(t, 1, false, quorum) + "requeue=50%", 1.5, 0.75, 0},
		"no retry":        {"workload=simple reject=20%", 1, 0.8, 0},
	} {
		for _, open := range []target.Opener{nil, likeARealBroker().open} {
			run := simulated(t, test.settings+" rate=200 work=1ms duration=100s", open)
			published := float64(run.Audit.Published)
			within(t, name+": attempts", run.DeliverRate/run.PublishRate, test.attempts, 0.02)
			within(t, name+": predicted attempts", run.PredictedRate/200, test.attempts, 0.001)
			within(t, name+": delivered", float64(run.Audit.Delivered)/published, test.delivered, 0.02)
			within(t, name+": abandoned", float64(run.Audit.Abandoned)/published, test.abandoned, 0.05)
			if !strings.Contains(name, "shared") && run.Latency.Count != 20000 || run.Load.Overloaded {
				t.Errorf("%s: %d first attempts, load %+v", name, run.Latency.Count, run.Load)
			}
			wantClean(t, run)
		}
	}
}

func TestDoneRunsToTheEndOfTheLastAttempt(t *testing.T) {
	run := simulated(t, retryLoops(t, 1, false, "")+"reject=100% max-attempts=3 work=10ms rate=1 duration=10s", nil)
	near(t, "longest wait in s", run.Latency.Max.Seconds(), 0, 0)
	near(t, "time to done in s", run.Done.Mean.Seconds(), 0.23, 0.001)
}

func TestLoopThatMultipliesMessagesIsRefused(t *testing.T) {
	for settings, refused := range map[string]bool{"reject=25%": true, "reject=15%": false, "reject=25% max-attempts=2": false} {
		err := new(Runner).Check(matrixOf(t, retryLoops(t, 5, true, "")+"rate=1 "+settings))
		if (err != nil && strings.Contains(err.Error(), "multiplies messages without end")) != refused {
			t.Errorf("%s: got %v", settings, err)
		}
	}
}

// tampering returns a broker whose consumers get what change makes of each delivery.
func tampering(change func(target.Delivery) []target.Delivery) *meddler {
	m := likeARealBroker()
	m.receive = func(buf []target.Delivery, next target.Subscription) (int, error) {
		n, err := next.Poll(buf[:len(buf)/2])
		var changed []target.Delivery
		for _, d := range buf[:n] {
			if made := change(d); made != nil {
				changed = append(changed, made...)
			} else {
				err = next.Ack([]uint64{d.Tag}, false)
			}
		}
		return copy(buf, changed), err
	}
	m.lenient = true
	return m
}

func TestAuditCountsLostAndRepeatedRetriesExactly(t *testing.T) {
	for name, test := range map[string]struct {
		failure string
		copies  int
	}{"requeued copy lost": {"requeue=20%", 0}, "retry lost": {"reject=20%", 0}, "retry repeated": {"reject=20%", 2}} {
		seen := 0
		broker := tampering(func(d target.Delivery) []target.Delivery {
			if d.Redelivered || d.Via != target.Direct {
				if seen++; seen%10 == 0 && seen <= 70 {
					return slices.Clip(append([]target.Delivery(nil), slices.Repeat([]target.Delivery{d}, test.copies)...))
				}
			}
			return []target.Delivery{d}
		})
		a := simulated(t, retryLoops(t, 1, false, "")+"count=1000 rate=500 work=1ms "+test.failure, broker.open).Audit
		if want := int64(test.copies) / 2 * 7; a.Duplicated != want || a.Lost != 7-want || a.Faults() != 7 || a.Delivered != 1000-a.Lost {
			t.Errorf("%s: %+v", name, a)
		}
	}
}

func TestConsumersThatLeaveReturnWhatTheyHold(t *testing.T) {
	const deploy = "workload=work-queue rate=100 work=30ms prefetch=5 consumer-steps=4:10s,0:5s,8:15s "
	for _, settings := range []string{"", "rtt=20ms", "ack-every=3", "concurrency=2", "queue-type=quorum requeue=5%"} {
		for _, run := range []*result.Run{simulated(t, deploy+settings, nil), onFakeClock(t, deploy+settings, nil)} {
			q := run.Queues[0]
			within(t, settings+": peak depth", float64(q.PeakDepth), 500, 0.04)
			if a := run.Audit; a.Requeued == 0 || a.Delivered != 3000 || run.Latency.Count != 3000 || run.Steps[1].DeliverRate > 0.5 ||
				q.Recovery == nil || run.Stalls != nil {
				t.Errorf("%s: %+v, %d latencies, %v msg/s without consumers", settings, a, run.Latency.Count, run.Steps[1].DeliverRate)
			}
			wantClean(t, run)
		}
	}
	if a := simulated(t, "workload=simple rate=100 work=20ms auto-ack=true consumer-steps=1:2s,0:1s,4:5s", nil).Audit; a.Abandoned < 99 ||
		a.Abandoned > 101 {
		t.Errorf("an auto-ack consumer that held 100 left with %+v", a)
	}
}

func TestQueueFeaturesDecideCapacity(t *testing.T) {
	for settings, want := range map[string]float64{
		"consumers=4 work=2ms queue-arg=x-single-active-consumer=true": 500,
		"consumers=3 work=1ms/1ms/4ms queue-type=stream":               750,
		"consumers=1 rtt=500ms prefetch=0 queue-type=quorum":           4000,
		"consumers=2 work=10ms concurrency=5 prefetch=3":               600,
	} {
		run := simulated(t, "workload=work-queue warmup=5s duration=20s "+settings, nil)
		within(t, settings+": predicted rate", run.PredictedRate, want, 0.001)
		within(t, settings+": deliver rate", run.DeliverRate, want, 0.01)
		wantClean(t, run)
	}
	if load := simulated(t, "workload=simple queue-type=quorum prefetch=0 rtt=500ms rate=6000 duration=2s", nil).Load; !load.Overloaded {
		t.Errorf("prefetch 0 on a quorum queue: %+v", load)
	}
}

func TestHeldCopiesDoNotFillTheWindow(t *testing.T) {
	settings := "work=1ms definitions=" + writeFile(t, "definitions.json", `{"queues": [{"name": "jobs"},
		{"name": "jobs.retry", "arguments": {"x-message-ttl": 30000, "x-dead-letter-exchange": "",
			"x-dead-letter-routing-key": "jobs"}}]}`) +
		" traffic=" + writeFile(t, "traffic.jsonl", `{"routing_key":"jobs","weight":95}`+"\n"+`{"routing_key":"jobs.retry","weight":5}`)
	for _, prefetch := range []string{"1", "100"} {
		run := onFakeClock(t, settings+" prefetch="+prefetch, nil)
		within(t, "deliver rate", run.DeliverRate, 2000, 0.001)
		if !run.Audit.Clean() || run.Audit.Held == 0 || run.RateDoubt != "" {
			t.Errorf("got %+v, %q", run.Audit, run.RateDoubt)
		}
	}
}

func TestClosedLoopThroughAHoldingQueueIsBoundedAndBusy(t *testing.T) {
	settings := "work=1ms duration=60s routing-key=jobs.wait definitions=" + writeFile(t, "definitions.json", `{"queues": [{"name": "jobs"},
		{"name": "jobs.wait", "arguments": {"x-message-ttl": 2000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "jobs"}}]}`)
	run := simulated(t, settings, nil)
	within(t, "deliver rate", run.DeliverRate, 2000, 0.001)
	const heldAtFullRate = 2 * 2000
	for _, point := range run.Series {
		if point.Depth > 5*heldAtFullRate {
			t.Fatalf("%d copies wait after %g s", point.Depth, point.Time)
		}
	}
}

func TestDeadLettersAreRoutedByTheirReason(t *testing.T) {
	settings := "backlog=200 count=200 exchange=in definitions=" + writeFile(t, "definitions.json", `{
	"exchanges": [{"name": "in", "type": "fanout"}, {"name": "dlx", "type": "headers"}],
	"queues": [{"name": "jobs", "arguments": {"x-max-length": 10, "x-dead-letter-exchange": "dlx"}}, {"name": "overflowed"},
		{"name": "stale"}],
	"bindings": [{"source": "in", "destination": "jobs"},
		{"source": "dlx", "destination": "overflowed", "arguments": {"x-match": "all-with-x", "x-first-death-reason": "maxlen"}},
		{"source": "dlx", "destination": "stale", "arguments": {"x-match": "all-with-x", "x-first-death-reason": "expired"}}]}`)
	wantAudit(t, onFakeClock(t, settings, likeARealBroker().open),
		result.Audit{Published: 200, Expected: 200, Delivered: 200, DeadLettered: 190})
}

func TestServicesShareAQueueAndOthersAreNamed(t *testing.T) {
	cell := matrixOfFile(t, `
workload: pubsub
queues: 2
rate: 100
duration: 20s
services:
  fast: {queue: subscriber-1, consumers: 1, prefetch: 1, work: 10ms}
  slow: {queue: subscriber-1, consumers: 2, prefetch: 1, work: 100ms}`)
	var warned string
	runner := Runner{Warn: func(warning string) { warned += warning }}
	if err := runner.Check(cell); err != nil || !strings.Contains(warned, `"subscriber-2", which nothing drains`) {
		t.Fatalf("got %v and %q", err, warned)
	}
	run, err := runner.Run(context.Background(), cell.Cells[0])
	if err != nil || !run.Audit.Clean() || run.Load.Overloaded {
		t.Fatalf("got %v, %+v", err, run.Audit)
	}
	within(t, "the services' deliveries", run.Services[0].DeliverRate+run.Services[1].DeliverRate, 100, 0.01)
	if served, idle := run.Queues[0], run.Queues[1]; served.Latency.Count != 2000 || !idle.Holding || idle.PeakDepth < 2000 ||
		idle.Recovery != nil {
		t.Errorf("got %+v and %+v", served.Latency, idle)
	}
	misspelt := matrixOfFile(t, "workload: pubsub\nrate: 1\nservices:\n  mail: {queue: subscribr-1}")
	if err := new(Runner).Check(misspelt); err == nil || !strings.Contains(err.Error(), "line 4") ||
		!strings.Contains(err.Error(), `"subscriber-1"`) {
		t.Errorf("got %v", err)
	}
}

func TestSoundBrokerShowsNoFaultThroughAnyFailures(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 1))
		settings := randomTopology(t, random) + " count=150 rate=1000 producers=2 prefetch=3 work=exp:2ms "
		for _, choices := range [][]string{{"reject=30% max-attempts=2", "requeue=30%", "reject=10% requeue=20% max-attempts=3"},
			{"", "consumer-steps=2:20ms,0:9ms,1:7ms"}, {"", "rtt=1ms concurrency=2"}} {
			settings += choices[random.IntN(len(choices))] + " "
		}
		run, err := (&Runner{Open: []target.Opener{nil, likeARealBroker().open}[seed%2]}).Run(t.Context(),
			matrixOf(t, "clock=virtual "+settings).Cells[0])
		if err != nil && !strings.Contains(err.Error(), "cannot tell the second copy") || err == nil && !run.Audit.Clean() {
			t.Errorf("seed %d: %v, %+v", seed, err, cmp.Or(run, new(result.Run)).Audit)
		}
	}
}

func TestSingleActiveConsumerIsNotUnfair(t *testing.T) {
	run := simulated(t, "workload=work-queue rate=100 work=2ms duration=5s queue-arg=x-single-active-consumer=true", nil)
	if run.Fairness != (result.Fairness{Messages: 1, Busy: 1}) || !strings.Contains(fmt.Sprint(run.Notes), "stand by: tasks-1") {
		t.Errorf("fairness %+v, notes %q", run.Fairness, run.Notes)
	}
}

func TestOnlyARejectThatComesBackIsARetry(t *testing.T) {
	const load = "rate=100 work=1ms reject=20% duration=5s"
	looped, plain := simulated(t, retryLoops(t, 1, false, "")+load, nil).Queues[0], simulated(t, "workload=simple "+load, nil).Queues[0]
	if looped.Rejected == 0 || looped.Retried() != looped.Rejected || looped.Dropped() != 0 {
		t.Errorf("with a retry loop: %d rejected, %d retried, %d dropped", looped.Rejected, looped.Retried(), looped.Dropped())
	}
	if plain.Rejected == 0 || plain.Retried() != 0 || plain.Dropped() != plain.Rejected {
		t.Errorf("without: %d rejected, %d retried, %d dropped", plain.Rejected, plain.Retried(), plain.Dropped())
	}
}

func TestQueueWithoutConsumersForATimeFellBehind(t *testing.T) {
	for settings, want := range map[string]bool{
		"consumer-steps=2:5s,0:5s,2:10s": true, "backlog=500 duration=20s": true, "consumer-steps=3:5s,2:5s": false,
	} {
		q := simulated(t, "workload=work-queue rate=100 work=10ms prefetch=1 "+settings, nil).Queues[0]
		if q.FellBehind() != want || q.Overloaded || q.Recovery == nil {
			t.Errorf("%s: fell behind %t, overloaded %t, recovery %v", settings, q.FellBehind(), q.Overloaded, q.Recovery)
		}
	}
}

func TestStreamThatOutrunsItsRetentionIsNotCalledClean(t *testing.T) {
	// The consumer ends 1,000 messages, or 1 MB and 20 s, behind.
	const slow = "workload=simple queue-type=stream rate=100 work=20ms size=1000 duration=20s "
	const small = "queue-arg=x-stream-max-segment-size-bytes:=100000 "
	for settings, overtaken := range map[string]bool{
		small + "queue-arg=x-max-length-bytes:=500000":  true,
		small + "queue-arg=x-max-age=5s":                true,
		small + "queue-arg=x-max-length-bytes:=2000000": false,
		small + "queue-arg=x-max-age=1m":                false,
		small:                                           false,
		"queue-arg=x-max-age=5s":                        false, // it is all in one segment
	} {
		if reason := simulated(t, slow+settings, nil).Audit.Unverified; strings.Contains(reason, "retention") != overtaken {
			t.Errorf("%s: unverified %q", settings, reason)
		}
	}
}

func TestQuorumQueueOfAnotherVersionIsNoted(t *testing.T) {
	for version, noted := range map[string]bool{"3.13.7": true, "4.1.0": false} {
		run := simulated(t, "rate=10 requeue=5% duration=1s definitions="+writeFile(t, "definitions.json", `{"rabbit_version": "`+version+
			`", "queues": [{"name": "q", "durable": true, "arguments": {"x-queue-type": "quorum"}}]}`), nil)
		if strings.Contains(fmt.Sprint(run.Notes), "follow RabbitMQ 4.2") != noted {
			t.Errorf("%s: notes %q", version, run.Notes)
		}
	}
}

func TestNoCopyIsDoneBeforeItStarts(t *testing.T) {
	run := onFakeClock(t, "workload=simple rate=100 prefetch=1 rtt=500ms duration=2s", nil)
	if run.Latency.Unfinished == 0 || run.Done.Max < run.Latency.Max {
		t.Errorf("%d unfinished; the longest wait is %v, and done %v", run.Latency.Unfinished, run.Latency.Max, run.Done.Max)
	}
}
