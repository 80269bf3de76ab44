package workloads

import (
	"context"
	"fmt"
	"reflect"
	"testing"

	"github.com/mqbench/mqbench/workloads/preset"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/target"
)

func wantAudit(t *testing.T, run *result.Run, want result.Audit) {
	t.Helper()
	if !reflect.DeepEqual(run.Audit, want) {
		t.Errorf("audit\n got %+v\nwant %+v", run.Audit, want)
	}
}

func TestAuditCountsEachFaultExactly(t *testing.T) {
	// Every hundredth message of 1,000 suffers.
	suffering := func(fate func(target.Send) []target.Send) *meddler {
		return rewriting(func(nth int, send target.Send) []target.Send {
			if nth%100 == 50 {
				return fate(send)
			}
			return []target.Send{send}
		})
	}
	var held target.Send
	for name, test := range map[string]struct {
		settings string
		broker   *meddler
		want     result.Audit
	}{
		"lost": {"workload=pubsub", suffering(func(target.Send) []target.Send { return nil }),
			result.Audit{Expected: 4000, Delivered: 3960, Lost: 40}},
		"lost past the window": {"workload=simple in-flight=3", suffering(func(target.Send) []target.Send { return nil }),
			result.Audit{Expected: 1000, Delivered: 990, Lost: 10}},
		"duplicated": {"workload=work-queue", suffering(func(s target.Send) []target.Send { return []target.Send{s, s} }),
			result.Audit{Expected: 1000, Delivered: 1000, Duplicated: 10}},
		"misrouted": {"workload=simple queues=2",
			suffering(func(s target.Send) []target.Send { return []target.Send{{Stamp: s.Stamp, Message: 1 - s.Message}} }),
			result.Audit{Expected: 1000, Delivered: 990, Lost: 10, Misrouted: 10}},
		"invented": {"workload=simple", suffering(func(s target.Send) []target.Send {
			return []target.Send{s, {Stamp: target.NewStamp(0, 1<<40, 0)}, {Stamp: target.ReadStamp(nil)}}
		}), result.Audit{Expected: 1000, Delivered: 1000, Misrouted: 20}},
		"reordered": {"workload=simple", rewriting(func(nth int, send target.Send) []target.Send {
			switch nth % 100 {
			case 50:
				held = send
				return nil
			case 53:
				return []target.Send{send, held}
			}
			return []target.Send{send}
		}), result.Audit{Expected: 1000, Delivered: 1000, Reordered: 10}},
	} {
		t.Run(name, func(t *testing.T) {
			run := onFakeClock(t, "count=1000 "+test.settings, test.broker.open)
			test.want.Published = 1000
			wantAudit(t, run, test.want)
			if file := (result.File{Runs: []result.Run{*run}}); len(file.Findings()) == 0 {
				t.Error("the faults are no finding")
			}
		})
	}
}

func TestAuditTellsAPublishersDoubtsFromLoss(t *testing.T) {
	var broker *meddler
	broker = rewriting(func(nth int, send target.Send) []target.Send {
		switch nth {
		case 10, 11:
			broker.events.Nacked(send.Stamp)
			return nil
		case 20, 21, 22:
			broker.events.Unconfirmed(send.Stamp)
			if nth > 20 {
				return nil
			}
		case 30:
			broker.events.Confirmed([]target.Stamp{send.Stamp})
			return nil
		}
		return []target.Send{send}
	})
	cell := "workload=simple count=100 warmup=0s"
	wantAudit(t, onFakeClock(t, cell, broker.open), result.Audit{
		Published: 100, Expected: 100, Delivered: 95, Unaccepted: 4, Lost: 1, Confirmed: 1, Nacked: 2, Unconfirmed: 3,
	})
}

// Only the clock is fake: producers and consumers truly race.
func TestEveryPresetAuditsCleanUnderConcurrency(t *testing.T) {
	for _, workload := range preset.Names() {
		for _, settings := range []string{"producers=4 consumers=3 prefetch=7", "producers=2 auto-ack=true batch=1 shards=1",
			"ack-every=16 in-flight=50 rtt=100us"} {
			if preset.Find(workload).Rate > 0 {
				settings += " rate=0 in-flight=20000"
			}
			t.Run(workload+" "+settings, func(t *testing.T) {
				t.Parallel()
				run := onFakeClock(t, fmt.Sprintf("count=3000 workload=%s %s", workload, settings), nil)
				wantClean(t, run)
				if a := run.Audit; a.Published != 3000 || a.Unroutable != 0 || a.Delivered != a.Expected ||
					run.Latency.Count != a.Delivered {
					t.Errorf("audit %+v with %d latencies", a, run.Latency.Count)
				}
			})
		}
	}
}

func TestUnroutableMessagesAreCountedByKey(t *testing.T) {
	traffic := writeFile(t, "traffic.jsonl", `{"exchange":"commands","routing_key":"invoice.issue.tenant-1","weight":5}
{"exchange":"commands","routing_key":"invoice.isue.tenant-1","weight":3}
{"exchange":"","routing_key":"nowhere","weight":2}`)
	run := onFakeClock(t, "workload=routing count=65540 traffic="+traffic, nil)
	wantAudit(t, run, result.Audit{Published: 65540, Unroutable: 32770, Expected: 32770, Delivered: 32770,
		UnroutableKeys: []result.KeyCount{
			{Exchange: "commands", RoutingKey: "invoice.isue.tenant-1", Count: 19662}, {RoutingKey: "nowhere", Count: 13108},
		}})
}

// deadLetterTopology has a fanout "in" to the queue "first", and a fanout "out" to "a" and "b".
func deadLetterTopology(t *testing.T, first, b string) string {
	return "definitions=" + writeFile(t, "definitions.json", `{
	"exchanges": [{"name": "in", "type": "fanout"}, {"name": "out", "type": "fanout"}],
	"queues": [{"name": "first", "arguments": {`+first+`}}, {"name": "a"}, {"name": "b", "arguments": {`+b+`}}],
	"bindings": [
		{"source": "in", "destination": "first", "destination_type": "queue"},
		{"source": "out", "destination": "a", "destination_type": "queue"},
		{"source": "out", "destination": "b", "destination_type": "queue"}]}`) + " exchange=in "
}

func TestAuditFollowsExpiryOverflowAndDeadLetters(t *testing.T) {
	const (
		onward = `"x-dead-letter-exchange": "out"`
		// All 100 messages are queued before the one consumer of each queue joins.
		backlog = "count=100 backlog=100 consumers=1 prefetch=1 "
	)
	for name, test := range map[string]struct {
		first, b, settings string
		want               result.Audit
	}{
		"delayed and fanned out": {`"x-message-ttl": 200, ` + onward, "", "count=100 holding=first",
			result.Audit{Expected: 200, Delivered: 200, DeadLettered: 100}},
		"delayed past the end": {`"x-message-ttl": 60000, ` + onward, "", "count=100 holding=first",
			result.Audit{Expected: 100, Undrained: 100, Held: 100}},
		"expired while waiting": {`"x-message-ttl": 95`, "", backlog + "work=10ms",
			result.Audit{Expected: 100, Delivered: 10, Dropped: 90}},
		"head dropped": {`"x-max-length": 30`, "", backlog,
			result.Audit{Expected: 100, Delivered: 30, Dropped: 70}},
		"head dead-lettered": {`"x-max-length": 30, ` + onward, "", backlog,
			result.Audit{Expected: 170, Delivered: 170, DeadLettered: 70}},
		"refused despite a dead-letter exchange": {`"x-max-length": 30, "x-overflow": "reject-publish", ` + onward, "", backlog,
			result.Audit{Expected: 100, Delivered: 30, Dropped: 70}},
		"refused and dead-lettered into a full queue": {`"x-max-length": 30, "x-overflow": "reject-publish-dlx", ` + onward,
			`"x-max-length": 5`, backlog,
			result.Audit{Expected: 170, Delivered: 105, Dropped: 65, DeadLettered: 70}},
		"cycle cut short": {`"x-message-ttl": 10, ` + onward, `"x-message-ttl": 10, "x-dead-letter-exchange": "in"`,
			"count=100 holding=first holding=b",
			result.Audit{Expected: 200, Delivered: 100, Dropped: 100, DeadLettered: 100}},
	} {
		t.Run(name, func(t *testing.T) {
			test.want.Published = 100
			wantAudit(t, onFakeClock(t, deadLetterTopology(t, test.first, test.b)+test.settings, nil), test.want)
		})
	}
}

func TestAuditSeesADeadLetterThatReachesOnlyOneOfItsQueues(t *testing.T) {
	unbound := &meddler{setup: func(s *target.Setup) { s.Topology.Bindings = s.Topology.Bindings[:2] }}
	run := onFakeClock(t, deadLetterTopology(t, `"x-message-ttl": 20, "x-dead-letter-exchange": "out"`, "")+"count=100 holding=first",
		unbound.open)
	wantAudit(t, run, result.Audit{Published: 100, Expected: 200, Delivered: 100, Lost: 100, DeadLettered: 100})
}

func TestAuditFollowsWhatHeadersDoToARoute(t *testing.T) {
	topology := "definitions=" + writeFile(t, "definitions.json", `{
	"exchanges": [{"name": "in", "type": "direct"}, {"name": "spare", "type": "fanout"},
		{"name": "later", "type": "x-delayed-message", "arguments": {"x-delayed-type": "direct", "alternate-exchange": "spare"}}],
	"queues": [{"name": "a"}, {"name": "b"}, {"name": "rest"},
		{"name": "wait", "arguments": {"x-message-ttl": 100, "x-dead-letter-exchange": "later"}}],
	"bindings": [
		{"source": "in", "destination": "wait", "routing_key": "wait", "destination_type": "queue"},
		{"source": "in", "destination": "a", "routing_key": "a", "destination_type": "queue"},
		{"source": "later", "destination": "a", "routing_key": "a", "destination_type": "queue"},
		{"source": "later", "destination": "b", "routing_key": "b", "destination_type": "queue"},
		{"source": "later", "destination": "wait", "routing_key": "wait", "destination_type": "queue"},
		{"source": "spare", "destination": "rest", "destination_type": "queue"}]}`)
	for line, want := range map[string]struct{ delivered, deadLettered int64 }{
		`"in", "routing_key": "wait", "headers": {"CC": ["a"], "BCC": ["b"]}`:                        {30, 10},
		`"in", "routing_key": "a", "headers": {"x-death": [{"queue": "wait", "reason": "expired"}]}`: {10, 0},
		`"in", "routing_key": "wait", "headers": {"CC": ["b"], "x-death": [{"queue": "elsewhere"}]}`: {10, 10},
		`"later", "routing_key": "a", "headers": {"x-delay": 300}`:                                   {20, 0},
		`"later", "routing_key": "wait", "headers": {"x-delay": 3900, "CC": ["b"]}`:                  {30, 10},
	} {
		run := onFakeClock(t, topology+" count=10 traffic="+writeFile(t, "traffic.jsonl", `{"exchange": `+line+`}`), nil)
		wantAudit(t, run, result.Audit{Published: 10, Expected: want.delivered, Delivered: want.delivered, DeadLettered: want.deadLettered})
	}
}

func TestMatrixInterleavesRepeatsAndFilesThemByCell(t *testing.T) {
	var order []string
	runner := Runner{Progress: func(p Progress) {
		if p.Run > len(order) {
			order = append(order, p.Params["prefetch"].Text)
		}
	}}
	file, err := runner.RunMatrix(context.Background(), matrixOf(t, "workload=simple count=10 prefetch=5,1 repeat=2"))
	if err != nil {
		t.Fatal(err)
	}
	var saved []string
	for _, run := range file.Runs {
		saved = append(saved, run.Params["prefetch"].Text)
	}
	if got := fmt.Sprint(order, saved, file.Swept, file.Environment.Broker); got != "[5 1 5 1] [5 5 1 1] [prefetch]embedded" {
		t.Errorf("got %s", got)
	}
}
