package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/internal/brokertest"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/wire"
)

// others returns messages that publish did not send.
func others(count int) (messages []amqp.Publishing) {
	for i := range count {
		messages = append(messages, amqp.Publishing{Body: fmt.Append(nil, "other ", i)})
	}
	return messages
}

// expectOthers checks that a queue holds each of them once, and returns how many were delivered before.
func (q usersQueue) expectOthers(count int) (touched int) {
	q.t.Helper()
	var got, want []string
	for _, d := range q.drain(count) {
		if got = append(got, string(d.Body)); d.Redelivered {
			touched++
		}
	}
	for _, m := range others(count) {
		want = append(want, string(m.Body))
	}
	slices.Sort(want)
	if slices.Sort(got); !slices.Equal(got, want) {
		q.t.Errorf("the queue holds %q", got)
	}
	return touched
}

// fill has publish send to the queue, and returns its result file.
func (q usersQueue) fill(flags string) string {
	q.t.Helper()
	path := filepath.Join(q.t.TempDir(), "sent.json")
	startSide(q.t, q.url, "publish -k "+q.name+" "+flags, "-o", path).wait(0)
	return path
}

// startConsume also returns where its result file will be.
func (q usersQueue) startConsume(flags string) (*process, string) {
	path := filepath.Join(q.t.TempDir(), "taken.json")
	return startSide(q.t, q.url, "consume --queue "+q.name+" "+flags, "-o", path), path
}

func (q usersQueue) consume(flags string) string {
	q.t.Helper()
	p, path := q.startConsume(flags)
	p.wait(0)
	return path
}

func (q usersQueue) awaitConsumer() {
	eventually(q.t, "a consumer", func() bool { return q.state().Consumers > 0 })
}

func merged(t *testing.T, status int, paths ...string) result.Run {
	t.Helper()
	return startProcess(t, exec.Command("mqbench", append([]string{"merge", "--format", "json"}, paths...)...)).result(status).Runs[0]
}

// oneReturn is a queue that drops a message at its second return.
var oneReturn = amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 1}

func TestConsumeLeavesOtherMessages(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		arguments amqp.Table
		touched   int
	}{
		"classic": {nil, 1}, "quorum": {oneReturn, 1},
		"single active": {amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 1, "x-single-active-consumer": true}, 50},
	} {
		t.Run(name, func(t *testing.T) {
			q := newUsersQueue(t, brokertest.URL(t), c.arguments)
			q.put(others(50)...)
			p, _ := q.startConsume("-y 4 -A 10")
			if run := p.result(3).Runs[0]; run.Audit.Foreign == 0 || !strings.Contains(p.stderr.String(), "--take-all") {
				t.Errorf("audit %+v; it said %s", run.Audit, &p.stderr)
			}
			if touched := q.expectOthers(50); touched > c.touched {
				t.Errorf("%d were returned", touched)
			}
		})
	}
}

func TestConsumeLeavesAnAutoDeleteQueueOfOtherMessages(t *testing.T) {
	t.Parallel()
	q := newUsersQueue(t, brokertest.URL(t), nil)
	q.name += "-auto"
	_, err := q.ch.QueueDeclare(q.name, true, true, false, false, amqp.Table{"x-expires": 60_000})
	succeed(t, err)
	q.put(others(5)...)
	p, _ := q.startConsume("")
	p.wait(3)
	q.expectOthers(5)
}

func TestConsumeCountsReturnsTowardsADeliveryLimit(t *testing.T) {
	t.Parallel()
	q := newUsersQueue(t, brokertest.URL(t), amqp.Table{"x-queue-type": "quorum"})
	q.put(others(1)...)
	for i := range 2 {
		eventually(t, "the message", func() bool { return q.state().Messages == 1 })
		p, _ := q.startConsume("")
		if run := p.result(3).Runs[0]; hasWarning(run, "returned 2 times") != (i == 1) {
			t.Errorf("run %d warns %q", i, run.Warnings)
		}
	}
}

func TestConsumeStopsAtAMessageThatItCannotRead(t *testing.T) {
	t.Parallel()
	q := newUsersQueue(t, brokertest.URL(t), amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 1})
	q.put(amqp.Publishing{Headers: amqp.Table{"long": slices.Repeat([]any{true}, 10_000)}})
	p, _ := q.startConsume("--idle 10s")
	p.wait(3)
	eventually(t, "the message", func() bool { return q.state().Messages == 1 })
}

// TestConsumeAmongOtherMessages puts them behind, and among, those of publish.
func TestConsumeAmongOtherMessages(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{
		"-A 7 -q 0", "-A 7 -y 3 -q 20 --work 1ms", "--concurrency 8 --work 2ms --reject 50%", "--reject 90% --max-attempts 1 -A 3",
		"--consumer-steps 2:10ms,0:10ms -z 20s -q 5",
	} {
		t.Run(flags, func(t *testing.T) {
			q, beside := newUsersQueue(t, brokertest.URL(t), nil), newUsersQueue(t, brokertest.URL(t), oneReturn)
			q.fill("--count 60")
			own := q.drain(60)
			for i, d := range own {
				if q.put(copyOf(d)); i >= 40 {
					q.put(others(20)[i-40])
				}
			}
			if !strings.Contains(flags, "steps") {
				beside.put(copyOf(own[0]))
				beside.put(others(20)...)
				flags += " --queue " + beside.name
				defer beside.expectOthersAmongOwn(20)
			}
			p, _ := q.startConsume(flags)
			p.wait(3)
			q.expectOthersAmongOwn(20)
		})
	}
}

// expectOthersAmongOwn is expectOthers for a queue that may also hold messages of publish.
func (q usersQueue) expectOthersAmongOwn(count int) {
	q.t.Helper()
	found := map[string]bool{}
	eventually(q.t, "every other message", func() bool {
		for _, d := range q.drain(0) {
			if d.Headers[wire.Header] == nil {
				found[string(d.Body)] = true
			}
		}
		return len(found) == count
	})
}

func copyOf(d amqp.Delivery) amqp.Publishing {
	return amqp.Publishing{Headers: amqp.Table{wire.Header: d.Headers[wire.Header]}, DeliveryMode: d.DeliveryMode, Body: d.Body}
}

func TestConsumeMeetsOtherMessagesLater(t *testing.T) {
	t.Parallel()
	q := newUsersQueue(t, brokertest.URL(t), oneReturn)
	p, _ := q.startConsume("-y 2 -A 50 -z 1m")
	q.awaitConsumer()
	q.fill("--count 30")
	eventually(t, "their delivery", func() bool { return q.state().Messages == 0 })
	q.put(others(30)...)
	p.wait(3)
	q.expectOthersAmongOwn(30)
}

func TestConsumeTakesItsCountAndNoMore(t *testing.T) {
	t.Parallel()
	q := newUsersQueue(t, brokertest.URL(t), nil)
	q.put(others(50)...)
	p, _ := q.startConsume("--take-all --count 23 -y 3 -A 5")
	if run := p.result(0).Runs[0]; run.Live.Others != 23 || run.RateDoubt == "" || len(q.drain(27)) != 27 {
		t.Errorf("live: %+v", run.Live)
	}
	q.put(others(50)...)
	p, _ = q.startConsume("--take-all --auto-ack --idle 1s")
	if run := p.result(0).Runs[0]; run.Live.Others != 50 || q.state().Messages != 0 {
		t.Errorf("live: %+v", run.Live)
	}
}

func TestConsumeInterruptedLeavesAnExactRecord(t *testing.T) {
	t.Parallel()
	q := newUsersQueue(t, brokertest.URL(t), nil)
	sent := q.fill("--count 2000 --size 300KB@1%+100@99%")
	p, first := q.startConsume("-y 2 -A 7 -q 20 --work 50ms")
	eventually(t, "an acknowledgement", func() bool { return q.state().Messages < 1950 })
	succeed(t, p.cmd.Process.Signal(os.Interrupt))
	left := 2000 - p.result(0).Runs[0].Audit.Delivered
	if a := merged(t, 3, sent, first).Audit; a.Undrained != left || a.Faults() > 0 {
		t.Errorf("%d are left; audit %+v", left, a)
	}
	second := q.consume("--requeue 10% --idle 1s")
	if a := merged(t, 0, second, sent, first).Audit; a.Delivered != 2000 || a.Repeated > 0 || a.Requeued == 0 || !a.Clean() {
		t.Errorf("audit %+v", a)
	}
}

func TestMergeFollowsEachRoute(t *testing.T) {
	t.Parallel()
	// One key feeds both queues, and one only the second. The first loses all but 30.
	short, long := newUsersQueue(t, brokertest.URL(t), amqp.Table{"x-max-length": 30}), newUsersQueue(t, brokertest.URL(t), nil)
	short.bind()
	long.bind(short.name)
	sent := short.fill("--count 300 -x 2 --exchange amq.direct -k nowhere -k " + long.name)
	routed := int64(long.state().Messages)
	run := merged(t, 1, sent, short.consume("--idle 1s --queue "+long.name))
	if a := run.Audit; a.Unroutable != 300-routed || a.Delivered != 30+routed || a.Lost != 70 || a.Faults() != a.Lost {
		t.Errorf("%d were routed; audit %+v", routed, a)
	}
}

func TestOneScenarioServesBothSides(t *testing.T) {
	t.Parallel()
	q, other, folder := newUsersQueue(t, brokertest.URL(t), nil), newUsersQueue(t, brokertest.URL(t), nil), t.TempDir()
	scenario := fileOf(t, "both.yaml", fmt.Sprintf(`
flows:
  orders: {routing-key: %s, rate: 200, body: %q}
  mail: {routing-key: %s, rate: 100, size: 2KB}
services:
  %[1]s: {consumers: 2, work: 1ms}
  mailer: {queue: %[3]s, requeue: 20%%, max-attempts: 2}`, q.name, fileOf(t, "body", "{}"), other.name))
	sent, taken := filepath.Join(folder, "sent.json"), filepath.Join(folder, "taken.json")
	startSide(t, q.url, "publish --set mailer.prefetch=5", scenario).wait(2)
	startSide(t, q.url, "publish --count 300", scenario, "-o", sent).wait(0)
	startSide(t, q.url, "consume --idle 1s", scenario, "-o", taken).wait(0)
	if run := merged(t, 0, sent, taken); !run.Audit.Clean() || run.Audit.Delivered != 300 || len(run.Flows) != 2 || len(run.Services) != 2 {
		t.Errorf("audit %+v, flows %+v, services %+v", run.Audit, run.Flows, run.Services)
	}
}

// TestMergeReportsClocksThatDisagree passes messages on with their times shifted, as if their publisher's clock were.
func TestMergeReportsClocksThatDisagree(t *testing.T) {
	t.Parallel()
	for shift, words := range map[time.Duration]string{time.Hour: "ahead", -time.Minute: "too high"} {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			q, beyond := newUsersQueue(t, brokertest.URL(t), nil), newUsersQueue(t, brokertest.URL(t), nil)
			sent := q.fill("--count 20")
			p, taken := beyond.startConsume("--count 20")
			beyond.awaitConsumer()
			for _, d := range q.drain(20) {
				mark := d.Headers[wire.Header].(string)
				at, err := strconv.ParseInt(mark[32:], 16, 64)
				succeed(t, err)
				beyond.put(amqp.Publishing{Headers: amqp.Table{wire.Header: fmt.Sprintf("%s%016x", mark[:32], at+int64(shift))}})
			}
			p.wait(0)
			run := merged(t, 0, sent, taken)
			if !hasWarning(run, "clocks disagree") || !hasWarning(run, words) || run.Audit.Delivered != 20 ||
				(run.Latency.Count == 0) != (shift > 0) {
				t.Errorf("warnings %q, audit %+v, latency %+v", run.Warnings, run.Audit, run.Latency)
			}
		})
	}
}

// testSidesAcrossARestart knows what is lost and doubled by counting for itself, in a second queue that gets and suffers the same.
func (n ownNode) testSidesAcrossARestart(t *testing.T) {
	q, twin := newUsersQueue(t, n.URL, nil), newUsersQueue(t, n.URL, nil)
	q.bind()
	twin.bind(q.name)
	publish := func(flags string) string {
		return q.fill("--exchange amq.direct --message-id {{uuid}} " + flags)
	}
	files := []string{publish("--count 1000 -x 2 --persistent"), publish("--count 300")}
	// double sends some of the first messages once more, as a publisher would that retries.
	double := func(skip, count int) {
		reader := twin.reconnected()
		for i := range skip + count {
			d, _, err := reader.ch.Get(twin.name, false)
			if succeed(t, err); i >= skip {
				again := copyOf(d)
				again.MessageId = d.MessageId
				q.put(again)
				twin.put(again)
			}
		}
		succeed(t, reader.ch.Close())
	}
	double(0, 7)
	n.Do(t, "restart")
	q, twin = q.reconnected(), twin.reconnected()
	files = append(files, publish("--count 200"))
	double(7, 5)
	files = append(files, q.consume("--count 500 -y 2"), q.consume("--idle 2s"))

	copies, distinct := twin.drain(1), map[string]bool{}
	for _, d := range copies {
		distinct[d.MessageId] = true
	}
	lost, doubled := int64(1500-len(distinct)), int64(len(copies)-len(distinct))
	a := merged(t, 1, files...).Audit
	t.Logf("by its own count %d lost and %d doubled; audit %+v", lost, doubled, a)
	if lost == 0 || doubled == 0 || a.Lost != lost || a.Duplicated+a.Repeated != doubled || a.Reordered > 0 || a.Unverified != "" {
		t.Error("they differ")
	}
}
