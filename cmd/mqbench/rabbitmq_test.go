package main

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/internal/brokertest"
	"github.com/mqbench/mqbench/workloads/result"
)

// startRun starts mqbench run on a broker with the given flags, and then any that may hold spaces.
func startRun(t *testing.T, url, flags string, more ...string) *process {
	t.Helper()
	args := slices.Concat([]string{"run", "--format", "json", "--url", url}, strings.Fields(flags), more)
	return startProcess(t, exec.Command("mqbench", args...))
}

// refusal expects the process to end with status 3 and one line that holds cause.
func (p *process) refusal(cause string) {
	p.t.Helper()
	if said := p.wait(3).stderr.String(); p.stdout.Len() > 0 || strings.Count(said, "\n") != 1 || !strings.Contains(said, cause) {
		p.t.Errorf("%v: want one line with %q, got\n%s", p.cmd.Args, cause, said)
	}
}

func expectAllAccounted(t *testing.T, run result.Run) {
	t.Helper()
	a := run.Audit
	if a.Delivered == 0 || a.Delivered+a.Dropped != a.Expected || a.Faults() > 0 || a.Returned > a.Unroutable || run.Outages != nil {
		t.Errorf("%v: audit %+v, outages %v", run.Params, a, run.Outages)
	}
}

func hasWarning(run result.Run, words string) bool {
	return strings.Contains(strings.Join(run.Warnings, "\n"), words)
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for limit := time.Now().Add(30 * time.Second); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func awaitDeliveries(t *testing.T, proxy *brokertest.Proxy, count int) {
	t.Helper()
	eventually(t, "deliveries", func() bool { return proxy.Deliveries() >= count })
}

func TestRabbitMQStallShowsInLatency(t *testing.T) {
	t.Parallel()
	proxy := brokertest.NewProxy(t, brokertest.URL(t), nil)
	r := startRun(t, proxy.URL, "--workload simple --rate 1000 --warmup 0s --duration 5s --confirm 100")
	awaitDeliveries(t, proxy, 500)
	proxy.Freeze()
	time.Sleep(time.Second) // the stall itself
	proxy.Thaw()
	run := r.result(0).Runs[0]
	expectAllAccounted(t, run)
	// Of 5,000 messages, the worst 50 were due in the first 50 ms of the stall.
	if least := 900 * time.Millisecond; run.Latency.P99 < least || run.Confirm.P99 < least || run.Audit.Confirmed != 5000 {
		t.Errorf("p99 %v, of confirms %v; audit %+v", run.Latency.P99, run.Confirm.P99, run.Audit)
	}
}

func TestRabbitMQConnectionThatDropsBytes(t *testing.T) {
	for _, name := range []string{"producer 0", "control 0"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy := brokertest.NewProxy(t, brokertest.URL(t), nil)
			r := startRun(t, proxy.URL, "--workload simple --rate 500 --warmup 0s --duration 3s")
			awaitDeliveries(t, proxy, 500)
			proxy.Mute(name, true)
			whole := name == "control 0"
			run := r.result(map[bool]int{true: 0, false: exitUnfinished}[whole]).Runs[0]
			if len(run.Outages) != 1 || !strings.HasPrefix(run.Outages[0].Cause, name) || run.Audit.Faults() > 0 ||
				run.Audit.Clean() != whole {
				t.Errorf("audit %+v, outages %+v", run.Audit, run.Outages)
			}
		})
	}
}

func TestRabbitMQGoneForGood(t *testing.T) {
	t.Parallel()
	proxy := brokertest.NewProxy(t, brokertest.URL(t), nil)
	// The queues that this leaves behind expire by themselves.
	r := startRun(t, proxy.URL, "--workload simple --rate 1000 --warmup 0s --duration 3s")
	awaitDeliveries(t, proxy, 500)
	proxy.Close()
	run := r.result(3).Runs[0]
	if a := run.Audit; a.Delivered == 0 || a.Unsent == 0 || a.Faults() > 0 || !strings.Contains(run.Incomplete, "refused") ||
		len(run.Outages) != 1 || run.Outages[0].Recovered {
		t.Errorf("audit %+v, incomplete %q, outages %+v", a, run.Incomplete, run.Outages)
	}
}

func TestRabbitMQKeepsASlowConsumerWithoutPrefetch(t *testing.T) {
	t.Parallel()
	// The broker would drop a connection that missed two of these heartbeats.
	run := startRun(t, brokertest.URL(t)+"?heartbeat=2",
		"--workload simple --backlog 5000 --size 1024 --prefetch 0 --work 500ms --rate 1 --duration 6s").result(0).Runs[0]
	expectAllAccounted(t, run)
	if run.Audit.Redelivered > 0 || run.DeliverRate > 2.5 {
		t.Errorf("%v msg/s, audit %+v", run.DeliverRate, run.Audit)
	}
}

func TestRabbitMQPasswordStaysOutOfErrors(t *testing.T) {
	t.Parallel()
	u, err := url.Parse(brokertest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	u.User = url.UserPassword("nobody", "s3cret")
	r := startRun(t, u.String(), "")
	if r.refusal(`login as "nobody" was refused`); strings.Contains(r.stderr.String(), "s3cret") {
		t.Errorf("the password shows in %s", &r.stderr)
	}
}

// ownNode is a broker that one test may list, configure and break.
type ownNode struct{ *brokertest.Node }

func (n ownNode) ctl(t *testing.T, args ...string) string {
	t.Helper()
	return n.Do(t, append([]string{"ctl", "--silent"}, args...)...)
}

func (n ownNode) holdsOurs(t *testing.T) bool {
	t.Helper()
	return strings.Contains(n.ctl(t, "list_queues", "name")+n.ctl(t, "list_exchanges", "name"), "mqbench")
}

func (n ownNode) expectNothingOfOurs(t *testing.T) {
	t.Helper()
	if n.holdsOurs(t) {
		t.Errorf("left on the broker:\n%s\n%s", n.ctl(t, "list_queues"), n.ctl(t, "list_exchanges"))
	}
}

// awaitConsumers waits for so many consumers, counting one for each run's sink.
func (n ownNode) awaitConsumers(t *testing.T, count int) {
	t.Helper()
	eventually(t, "consumers", func() bool { return len(strings.Fields(n.ctl(t, "list_consumers", "queue_name"))) >= count })
}

// TestRabbitMQOnItsOwnNode takes its steps in turn, as each has the whole broker.
func TestRabbitMQOnItsOwnNode(t *testing.T) {
	t.Parallel()
	n := ownNode{brokertest.StartNode(t)}
	t.Run("presets", n.testPresets)
	t.Run("user's objects and policies", n.testUsersObjects)
	t.Run("interrupt and kill", n.testInterruptAndKill)
	t.Run("a user with limits", n.testLimits)
	t.Run("memory alarm", n.testAlarm)
	t.Run("restart", n.testRestart)
	t.Run("publish and consume as a user", n.testSidesAsAUser)
	t.Run("publish and consume across a restart", n.testSidesAcrossARestart)
}

func (n ownNode) testPresets(t *testing.T) {
	n.ctl(t, "add_user", "ann", "s3cret")
	n.ctl(t, "set_permissions", "ann", "^mqbench-", "^mqbench-", "^mqbench-")
	ann := strings.Replace(n.URL, "guest:guest", "ann:s3cret", 1)
	const presets = "--workload simple,work-queue,pubsub,routing,topic,headers,delay-ttl --warmup 0s --duration 300ms"
	together := []*process{
		startRun(t, ann, presets+" --queue-type classic"), startRun(t, ann, presets+" --queue-type quorum --confirm 100 --persistent"),
	}
	for _, r := range together {
		file := r.result(0)
		for _, run := range file.Runs {
			expectAllAccounted(t, run)
		}
		if len(file.Runs) != 7 || strings.Contains(fmt.Sprint(*file, &r.stderr), "s3cret") {
			t.Errorf("%d runs, or the password shows", len(file.Runs))
		}
	}
	churned := startRun(t, ann, "--workload topic --bindings 50 --churn 50 --connections 1 --rate 500 --duration 1s").result(0).Runs[0]
	if expectAllAccounted(t, churned); churned.Churned == 0 {
		t.Error("no binding was churned")
	}
	startRun(t, ann, "--workload delay-exchange").refusal("rabbitmq_delayed_message_exchange")
	n.expectNothingOfOurs(t)
}

// The topology and the traffic name the user's queues in every way that AMQP has.
const (
	usersDefinitions = `{
	"queues": [
		{"name": "orders"}, {"name": "audit"},
		{"name": "retry", "arguments": {"x-message-ttl": 10, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "orders"}},
		{"name": "later", "arguments": {"x-message-ttl": 10, "x-dead-letter-exchange": "amq.fanout"}},
		{"name": "full", "arguments": {"x-max-length": 0}}],
	"exchanges": [{"name": "shop", "type": "direct"}],
	"bindings": [
		{"source": "shop", "destination": "orders", "destination_type": "queue", "routing_key": "order"},
		{"source": "amq.fanout", "destination": "audit", "destination_type": "queue", "routing_key": ""}]}`
	usersTraffic = `{"exchange": "shop", "routing_key": "order"}
{"exchange": "shop", "routing_key": "unroutable"}
{"exchange": "amq.fanout", "routing_key": ""}
{"exchange": "", "routing_key": "orders", "headers": {"CC": ["audit"], "BCC": ["caught"]}}
{"exchange": "", "routing_key": "caught"}
{"exchange": "", "routing_key": "retry"}
{"exchange": "", "routing_key": "later"}
{"exchange": "", "routing_key": "full"}`
)

func (n ownNode) testUsersObjects(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	definitions, traffic := filepath.Join(t.TempDir(), "definitions.json"), filepath.Join(t.TempDir(), "traffic.jsonl")
	check(os.WriteFile(definitions, []byte(usersDefinitions), 0o600))
	check(os.WriteFile(traffic, []byte(usersTraffic), 0o600))
	ch := brokertest.Channel(t, n.URL)
	check(ch.Confirm(false))
	check(ch.ExchangeDeclare("shop", "direct", true, false, false, false, nil))
	check(ch.ExchangeDeclare("catch-all", "fanout", true, false, false, false, nil))
	queues := map[string]string{
		"orders": "shop", "audit": "amq.fanout", "caught": "catch-all", "retry": "amq.direct", "later": "amq.direct", "full": "amq.direct",
	}
	for queue, exchange := range queues {
		_, err := ch.QueueDeclare(queue, true, false, false, false, nil)
		check(err)
		check(ch.QueueBind(queue, "order", exchange, false, nil))
		confirm, err := ch.PublishWithDeferredConfirm("", queue, true, false, amqp.Publishing{Body: []byte(queue)})
		check(err)
		confirm.Wait()
	}
	policy := func(more string) {
		n.ctl(t, "set_policy", "all", ".*", fmt.Sprintf(`{"alternate-exchange": "catch-all", "dead-letter-exchange": "catch-all"%s}`, more))
	}
	defer n.ctl(t, "clear_policy", "all")
	copyRun := func(flags string) *process {
		return startRun(t, n.URL, "--count 800 --consumers 1 --prefetch 1 --work 1ms --rate 8000 "+flags,
			"--definitions", definitions, "--traffic", traffic)
	}

	policy("")
	for _, run := range copyRun("--queue-type classic,quorum").result(0).Runs {
		if expectAllAccounted(t, run); run.Audit.Returned == 0 || run.Audit.DeadLettered == 0 || run.Audit.Dropped == 0 {
			t.Errorf("some way out went untried: %+v", run.Audit)
		}
	}

	policy(`, "max-length": 50`)
	run := startRun(t, n.URL, "--workload simple --rate 500 --work 10ms --prefetch 1 --warmup 0s --duration 500ms").result(0).Runs[0]
	if expectAllAccounted(t, run); run.Audit.Dropped == 0 || !hasWarning(run, "look for a policy") {
		t.Errorf("under a length limit: audit %+v, warnings %q", run.Audit, run.Warnings)
	}

	policy(`, "dead-letter-routing-key": "caught"`)
	copyRun("").refusal("a policy on the broker")

	for queue := range queues {
		d, _, err := ch.Get(queue, true)
		check(err)
		if string(d.Body) != queue || d.Redelivered || d.MessageCount != 0 {
			t.Errorf("the user's queue %q holds %q and %d more", queue, d.Body, d.MessageCount)
		}
	}
	n.expectNothingOfOurs(t)
}

func (n ownNode) testInterruptAndKill(t *testing.T) {
	const long = "--workload delay-ttl --rate 100 --warmup 0s --duration 60s"
	if signal.Ignored(syscall.SIGHUP) { // under nohup; a child inherits that, unless its parent has a handler
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGHUP} {
		proxy := brokertest.NewProxy(t, n.URL, nil)
		r := startRun(t, proxy.URL, long)
		awaitDeliveries(t, proxy, 10)
		if err := r.cmd.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		if run := r.result(130).Runs[0]; run.Audit.Delivered == 0 || run.Audit.Faults() > 0 || run.Incomplete == "" {
			t.Errorf("%v: audit %+v, incomplete %q", signal, run.Audit, run.Incomplete)
		}
		n.expectNothingOfOurs(t)
	}

	r := startRun(t, n.URL, long)
	n.awaitConsumers(t, 9)
	if err := r.cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	r.wait(-1)
	if leases := strings.Count(n.ctl(t, "list_queues", "arguments"), `"x-expires",60000`); leases != 6 {
		t.Errorf("%d of 6 queues have a lease", leases)
	}
	// The lower expiry wins, which saves waiting for the minute to pass.
	n.ctl(t, "set_policy", "hurry", "^mqbench-", `{"expires": 100}`)
	defer n.ctl(t, "clear_policy", "hurry")
	eventually(t, "the killed run's objects to go", func() bool { return !n.holdsOurs(t) })
}

func (n ownNode) testLimits(t *testing.T) {
	n.ctl(t, "add_user", "bob", "s3cret")
	n.ctl(t, "set_permissions", "bob", "^mqbench-", "^mqbench-", "^mqbench-")
	n.ctl(t, "set_user_limits", "bob", `{"max-channels": 30, "max-connections": 40}`)
	bob := strings.Replace(n.URL, "guest:guest", "bob:s3cret", 1)
	expectAllAccounted(t, startRun(t, bob, "--rate 500 --duration 500ms --consumers 6").result(0).Runs[0])
	startRun(t, bob, "--workload simple --consumers 35 --connections 1").refusal("limit of (30)")
	n.ctl(t, "set_user_limits", "bob", `{"max-connections": 5}`)
	startRun(t, bob, "--workload simple --consumers 10").refusal("--connections")
	n.expectNothingOfOurs(t)
}

func (n ownNode) testAlarm(t *testing.T) {
	n.ctl(t, "set_vm_memory_high_watermark", "absolute", "1MB")
	run := startRun(t, n.URL, "--workload simple --rate 1000 --duration 1s").result(0).Runs[0]
	if run.Blocked < 1 || !hasWarning(run, "low on memory") || run.Audit.Faults() > 0 || run.Audit.Undrained == 0 {
		t.Errorf("blocked for %v s, audit %+v, warnings %q", run.Blocked, run.Audit, run.Warnings)
	}
	n.ctl(t, "set_vm_memory_high_watermark", "0.6")
	n.expectNothingOfOurs(t)
}

func (n ownNode) testRestart(t *testing.T) {
	const backlog = "--workload simple --backlog 3000 --work 10ms --prefetch 10 --rate 20 --confirm 100 --duration 15s"
	persistent, transient := startRun(t, n.URL, backlog+" --persistent"), startRun(t, n.URL, backlog)
	n.awaitConsumers(t, 4)
	n.Do(t, "restart")
	kept, lost := persistent.result(0).Runs[0], transient.result(1).Runs[0]
	for _, run := range []result.Run{kept, lost} {
		if len(run.Outages) != 1 || !run.Outages[0].Recovered {
			t.Errorf("outages: %+v", run.Outages)
		}
	}
	if a := kept.Audit; a.Delivered < a.Confirmed || a.Confirmed < 3000 {
		t.Errorf("persistent: %+v", a)
	}
	if a := lost.Audit; a.Lost < 1000 || a.Delivered+a.Lost+a.Unaccepted != a.Expected {
		t.Errorf("transient: %+v", a)
	}
	n.expectNothingOfOurs(t)
}
