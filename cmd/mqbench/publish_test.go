package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/mqbench/mqbench/internal/brokertest"
	"github.com/mqbench/mqbench/workloads/result"
)

// startSide starts publish or consume with the given flags, and then any that may hold spaces.
func startSide(t *testing.T, url, line string, more ...string) *process {
	t.Helper()
	return startProcess(t, exec.Command("mqbench",
		slices.Concat(strings.Fields(line), []string{"--format", "json", "--url", url}, more)...))
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fileOf(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	succeed(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// A usersQueue is one that a test declares, as a user would have. It is reached by plain use of the library.
type usersQueue struct {
	t         *testing.T
	url, name string
	ch        *amqp.Channel
}

func newUsersQueue(t *testing.T, url string, arguments amqp.Table) usersQueue {
	return usersQueue{t: t, url: url, name: brokertest.Queue(t, url, arguments)}.reconnected()
}

func (q usersQueue) reconnected() usersQueue {
	q.ch = brokertest.Channel(q.t, q.url)
	succeed(q.t, q.ch.Confirm(false))
	return q
}

// bind has amq.direct route the queue's name, and any further keys, to it.
func (q usersQueue) bind(keys ...string) {
	for _, key := range append(keys, q.name) {
		succeed(q.t, q.ch.QueueBind(q.name, key, "amq.direct", false, nil))
	}
}

func (q usersQueue) put(messages ...amqp.Publishing) {
	q.t.Helper()
	var confirms []*amqp.DeferredConfirmation
	for _, m := range messages {
		confirm, err := q.ch.PublishWithDeferredConfirm("", q.name, false, false, m)
		succeed(q.t, err)
		confirms = append(confirms, confirm)
	}
	if slices.ContainsFunc(confirms, func(c *amqp.DeferredConfirmation) bool { return !c.Wait() }) {
		q.t.Fatal("the broker refused a message")
	}
}

func (q usersQueue) state() amqp.Queue {
	q.t.Helper()
	state, err := q.ch.QueueDeclarePassive(q.name, true, false, false, false, nil)
	succeed(q.t, err)
	return state
}

// drain takes all messages, once there are at least so many.
func (q usersQueue) drain(least int) (all []amqp.Delivery) {
	q.t.Helper()
	eventually(q.t, fmt.Sprint(least, " messages in the queue"), func() bool { return q.state().Messages >= least })
	count := q.state().Messages
	deliveries, err := q.ch.Consume(q.name, "drain", true, false, false, false, nil)
	succeed(q.t, err)
	for range count {
		all = append(all, <-deliveries)
	}
	succeed(q.t, q.ch.Cancel("drain", false))
	for d := range deliveries {
		all = append(all, d)
	}
	return all
}

// serve runs a service that works on one message at a time. reply, if given, returns a correlation-id or, for no reply, false.
// took returns how long the service has really been busy with each message, and how long after the one before it began.
func (q usersQueue) serve(work time.Duration, reply func(d *amqp.Delivery) (string, bool)) (took func() (busy, apart []time.Duration)) {
	ch := brokertest.Channel(q.t, q.url)
	succeed(q.t, ch.Qos(2, 0, false))
	deliveries, err := ch.Consume(q.name, "", false, false, false, false, nil)
	succeed(q.t, err)
	var mu sync.Mutex
	var busy, apart []time.Duration
	go func() {
		var last time.Time
		for d := range deliveries {
			began := time.Now()
			time.Sleep(work) // the work itself
			mu.Lock()
			busy, apart, last = append(busy, time.Since(began)), append(apart, began.Sub(last)), began
			mu.Unlock()
			if reply != nil {
				if id, wanted := reply(&d); wanted {
					_ = ch.Publish("", d.ReplyTo, false, false, amqp.Publishing{CorrelationId: id, Body: d.Body})
				}
			}
			_ = d.Ack(false) // if it fails, deliveries ends too
		}
	}()
	return func() (_, _ []time.Duration) {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(busy), slices.Clone(apart[1:])
	}
}

func TestPublishSendsMessagesAsGiven(t *testing.T) {
	t.Parallel()
	q := newUsersQueue(t, brokertest.URL(t), nil)
	q.bind()
	const odd = "\xef\xbb\xbf\xff\x00{{other}}\r\n"
	startSide(t, q.url, "publish --count 20 --persistent --exchange amq.direct -k "+q.name+" -H tenant=acme -H tries:=3 --priority 4 "+
		"--content-type application/json --content-encoding identity --message-id {{uuid}} --correlation-id c{{seq}} --reply-to answers "+
		"--expiration 60000 --type order --app-id shop --timestamp", "--body", fileOf(t, "body", odd+"{{seq}} {{uuid}} {{now}}")).result(0)
	got, ids := q.drain(20), map[string]bool{}
	for i, d := range got {
		now, isGiven := strings.CutPrefix(string(d.Body), fmt.Sprintf("%s%d %s ", odd, i+1, d.MessageId))
		if at, err := time.Parse(time.RFC3339, now); !isGiven || err != nil || at.Sub(d.Timestamp).Abs() > time.Minute {
			t.Errorf("body %d is %q", i, d.Body)
		}
		ids[d.MessageId] = true
		properties := fmt.Sprintln(d.Headers["tenant"], d.Headers["tries"], len(d.Headers), d.Priority, d.DeliveryMode, d.ContentType,
			d.ContentEncoding, d.CorrelationId, d.ReplyTo, d.Expiration, d.Type, d.AppId)
		if want := fmt.Sprintf("acme 3 3 4 2 application/json identity c%d answers 60000 order shop\n", i+1); properties != want {
			t.Errorf("got  %swant %s", properties, want)
		}
	}
	if len(got) != 20 || len(ids) != 20 {
		t.Errorf("%d messages with %d ids", len(got), len(ids))
	}
}

func TestPublishTakesBodiesFromTraffic(t *testing.T) {
	t.Parallel()
	q := newUsersQueue(t, brokertest.URL(t), nil)
	var traffic string
	for _, rest := range []string{`, "body": "text"`, `, "body": {"b": 1.50, "a":"<"}`, `, "body": ""`, `, "size": 20`, ``} {
		traffic += fmt.Sprintf(`{"routing_key": %q%s}`+"\n", q.name, rest)
	}
	startSide(t, q.url, "publish --count 200", "--traffic", fileOf(t, "t.jsonl", traffic), "--body", fileOf(t, "body", "file")).result(0)
	bodies := map[string]bool{}
	for _, d := range q.drain(200) {
		bodies[string(d.Body)] = true
	}
	want := []string{"", string(make([]byte, 20)), "file", "text", `{"b": 1.50, "a":"<"}`}
	if got := slices.Sorted(maps.Keys(bodies)); !slices.Equal(got, want) {
		t.Errorf("bodies %q, want %q", got, want)
	}
}

func TestPublishNamesUnroutableMessages(t *testing.T) {
	t.Parallel()
	q := newUsersQueue(t, brokertest.URL(t), nil)
	q.bind()
	a := startSide(t, q.url, "publish --count 301 -x 3 --exchange amq.direct -k nowhere -k "+q.name).result(0).Runs[0].Audit
	missing := int64(301 - len(q.drain(1)))
	want := []result.KeyCount{{Exchange: "amq.direct", RoutingKey: "nowhere", Count: missing}}
	if a.Unroutable != missing || !slices.Equal(a.UnroutableKeys, want) {
		t.Errorf("%d are missing; audit %+v", missing, a)
	}
}

func TestSidesRefuse(t *testing.T) {
	t.Parallel()
	url := brokertest.URL(t)
	for line, cause := range map[string]string{
		"publish --count 1 --exchange test-absent -k a": "no exchange 'test-absent'",
		"publish --count 1 -k a --watch test-absent":    "no queue 'test-absent'",
		"consume --queue test-absent":                   "no queue 'test-absent'",
	} {
		startSide(t, url, line).refusal(cause)
	}
}

func TestSidesCheckTheirFlags(t *testing.T) {
	t.Parallel()
	noBroker, err := net.Listen("tcp", "127.0.0.1:0")
	succeed(t, err)
	defer noBroker.Close()
	for line, cause := range map[string]string{
		"publish -k a":                                   "--rate or --count",
		"publish --count 1":                              "say where",
		"publish -k a --count 1 --max-depth 5":           "needs --watch",
		"publish -k a --count 1 --watch a -c 0":          "needs confirms",
		"publish -k a --count 1 --reply --reply-to b":    "cannot be used with --reply",
		"publish -k a --count 1 --body absent":           "absent",
		"consume":                                        "--queue",
		"consume --queue a --auto-ack":                   "needs --take-all",
		"consume --queue a --take-all -a --count 5":      "cannot be kept",
		"consume --queue a --take-all --reject 1%":       "cannot be used with --take-all",
		"consume --queue amq.rabbitmq.reply-to --idle 1": "must name a queue",
	} {
		said := startSide(t, fmt.Sprintf("amqp://ann:s3cret@%s/", noBroker.Addr()), line).wait(2).stderr.String()
		if !strings.Contains(said, cause) || strings.Contains(said, "s3cret") {
			t.Errorf("%s: want %q, got %s", line, cause, said)
		}
	}
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func TestPublishTimesReplies(t *testing.T) {
	t.Parallel()
	q := newUsersQueue(t, brokertest.URL(t), nil)
	took := q.serve(20*time.Millisecond, func(d *amqp.Delivery) (string, bool) { return d.CorrelationId, true })
	run := startSide(t, q.url, "publish --reply --rate 10 -z 2s -k "+q.name).result(0).Runs[0]
	busy, _ := took()
	t.Logf("the median reply took %v, and the service %v", run.Latency.P50, median(busy))
	// A busy machine can only add to it.
	if a := run.Audit; a.Delivered != 20 || !a.Clean() || run.Latency.Min < 20*time.Millisecond || run.Latency.Min > 10*median(busy) {
		t.Errorf("latency %+v, audit %+v", run.Latency, a)
	}
}

func TestPublishCountsMissingReplies(t *testing.T) {
	t.Parallel()
	q, n := newUsersQueue(t, brokertest.URL(t), nil), 0
	q.serve(0, func(d *amqp.Delivery) (string, bool) {
		if n++; n%10 == 1 {
			return "of its own", true
		}
		return d.CorrelationId, n%10 != 0
	})
	run := startSide(t, q.url, "publish --reply --reply-timeout 2s --rate 200 --count 100 -x 2 -k "+q.name).result(1).Runs[0]
	if a := run.Audit; a.Delivered != 80 || a.Lost != 20 || a.Foreign != 10 || run.Latency.P90 < 2*time.Second {
		t.Errorf("latency %+v, audit %+v", run.Latency, a)
	}
}

func TestPublishWatchesAService(t *testing.T) {
	t.Parallel()
	slow, quick := newUsersQueue(t, brokertest.URL(t), nil), newUsersQueue(t, brokertest.URL(t), nil)
	slow.bind()
	quick.bind(slow.name)
	took := slow.serve(20*time.Millisecond, nil)
	quick.serve(0, nil)
	line := fmt.Sprintf("publish --rate 150 -z 2s --exchange amq.direct -k %s --watch %[1]s --watch %s", slow.name, quick.name)
	watched := startSide(t, slow.url, line).result(0).Runs[0].Live.Watched
	_, apart := took()
	truth := 1 / median(apart).Seconds()
	t.Logf("it drained %.1f msg/s, and by its own count %.1f", watched[0].DrainRate, truth)
	if w := watched[0]; w.KeptUp || !w.Saturated || w.Consumers != 1 || w.DrainRate < truth/2 || w.DrainRate > 55 || !watched[1].KeptUp {
		t.Errorf("the service takes %.1f msg/s, but watched: %+v", truth, watched)
	}
}

func TestPublishStopsAtMaxDepth(t *testing.T) {
	t.Parallel()
	for flags, most := range map[string]int{"--count 50000 -x 3": 10_000, "--rate 2000 -z 1m --max-depth 300": 300} {
		q := newUsersQueue(t, brokertest.URL(t), nil)
		line := fmt.Sprintf("publish -k %s --watch %[1]s %s", q.name, flags)
		run := startSide(t, q.url, line).result(3).Runs[0]
		if depth := q.state().Messages; depth > most || depth < most*99/100 || !strings.Contains(run.Incomplete, "--max-depth") {
			t.Errorf("%s: the queue holds %d; it ended as %q", flags, depth, run.Incomplete)
		}
		startSide(t, q.url, line).refusal("--max-depth")
	}
}

// testSidesAsAUser has a user who may configure nothing, and whose password must show nowhere.
func (n ownNode) testSidesAsAUser(t *testing.T) {
	n.ctl(t, "add_user", "cy", "s3cret")
	n.ctl(t, "set_permissions", "cy", "^$", `^amq\.direct$`, "^test-")
	q, url, folder := newUsersQueue(t, n.URL, nil), strings.Replace(n.URL, "guest:guest", "cy:s3cret", 1), t.TempDir()
	q.bind()
	var shown strings.Builder
	for i, line := range []string{"publish --count 10 --exchange amq.direct -k %s --watch %[1]s", "consume --count 10 --queue %s"} {
		page := filepath.Join(folder, fmt.Sprint(i, ".html"))
		p := startSide(t, url, fmt.Sprintf(line, q.name), "-o", page)
		file := p.result(0)
		saved, err := os.ReadFile(page)
		succeed(t, err)
		succeed(t, json.NewEncoder(&shown).Encode(file))
		fmt.Fprint(&shown, &p.stderr, string(saved))
	}
	if leak := regexp.MustCompile(`.{0,40}s3cret`).FindString(shown.String()); leak != "" {
		t.Errorf("the password shows in %q", leak)
	}
}
