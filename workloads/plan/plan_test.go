package plan

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/matchers"
	"github.com/mqbench/mqbench/workloads/preset"
	"github.com/mqbench/mqbench/workloads/scenario"
)

func tryPlan(t *testing.T, settings, stdin string) (*Plan, error) {
	t.Helper()
	values, err := scenario.Parse(strings.Fields(settings)...)
	if err != nil {
		t.Fatal(err)
	}
	s, err := values.Single()
	if err != nil {
		t.Fatal(err)
	}
	return (&Planner{Stdin: strings.NewReader(stdin)}).Plan(s)
}

func planOf(t *testing.T, settings, stdin string) *Plan {
	t.Helper()
	p, err := tryPlan(t, settings, stdin)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestEveryPresetRoutesEveryKeyAndFeedsEveryQueue(t *testing.T) {
	for _, name := range preset.Names() {
		for _, queues := range []string{"1", "4", "50"} {
			p := planOf(t, "workload="+name+" queues="+queues, "")
			for i := range p.Messages {
				if len(p.Route(uint32(i))) == 0 {
					t.Fatalf("%s: %+v is unroutable", name, p.Messages[i])
				}
			}
			if i := slices.IndexFunc(p.Queues, func(q Queue) bool { return !q.Reached }); i >= 0 {
				t.Errorf("%s with %s queues: nothing reaches queue %d", name, queues, i)
			}
		}
	}
}

func TestSameSeedGivesTheSameTraffic(t *testing.T) {
	a, b, other := planOf(t, "seed=1", ""), planOf(t, "seed=1", ""), planOf(t, "seed=2", "")
	if !slices.Equal(a.Flows[0].Stream, b.Flows[0].Stream) || a.Messages[7].RoutingKey != b.Messages[7].RoutingKey ||
		slices.Equal(a.Flows[0].Stream, other.Flows[0].Stream) {
		t.Error("the traffic does not follow the seed")
	}
}

func TestLanesAndCopiesAgreeWithTheRoutes(t *testing.T) {
	p := planOf(t, "bindings=50 keys=200", "")
	f := &p.Flows[0]
	ranks, copies := make([]uint64, len(f.Lanes)), int64(0)
	for sequence := range uint64(2*len(f.Stream) + 100) {
		route := p.Route(f.MessageAt(sequence))
		for queue := range f.Lanes {
			rank, takes := f.Lanes[queue].Rank(sequence)
			if rank != ranks[queue] || takes != slices.Contains(route, int32(queue)) || takes && f.Lanes[queue].Sequence(rank) != sequence {
				t.Fatalf("queue %d has rank %d, %v for message %d", queue, rank, takes, sequence)
			}
			if takes {
				ranks[queue]++
			}
		}
		copies += int64(len(route))
		if got, _ := f.Copies(0, int(sequence)+1); got != copies {
			t.Fatalf("the copies up to message %d differ", sequence)
		}
	}
}

func TestWeightsAreMetEvenlyThroughTheStream(t *testing.T) {
	stream := weightedStream([]float64{7, 0, 2, 1, 1e-9}, 1000, 1)
	counts := make([]int, 5)
	for _, message := range stream[:100] {
		counts[message]++
	}
	if counts[0] < 68 || counts[0] > 72 || counts[3] < 9 || counts[3] > 11 || slices.Contains(stream, 1) || !slices.Contains(stream, 4) {
		t.Errorf("the first hundred have %v", counts)
	}
}

func TestTrafficFaultsNameTheirLine(t *testing.T) {
	_, err := tryPlan(t, "traffic=-", `{"exchange":"events","routing_key":"a"}`+"\n\n"+`{"exchange":"evnts","routing_key":"a"}`)
	if err == nil || !strings.Contains(err.Error(), "line 3") || !strings.Contains(err.Error(), `"evnts"; did you mean "events"?`) {
		t.Errorf("got %v", err)
	}
}

const queuesOfEveryKind = `{"exchanges": [{"name": "jobs", "type": "direct"}, {"name": "dlx", "type": "fanout"}], "queues": [
	{"name": "work", "arguments": {"x-message-ttl": 60000, "x-dead-letter-exchange": "dlx"}},
	{"name": "work.retry", "arguments": {"x-message-ttl": 3600000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "work"}},
	{"name": "in-5s", "arguments": {"x-message-ttl": 5000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "work"}},
	{"name": "cache", "arguments": {"x-message-ttl": 100}},
	{"name": "by-policy"}, {"name": "graveyard"}],
	"policies": [{"name": "p", "pattern": "^by-", "definition": {"message-ttl": 1000, "dead-letter-exchange": "jobs"}}],
	"bindings": [{"source": "jobs", "destination": "work", "routing_key": "now", "destination_type": "queue"},
		{"source": "jobs", "destination": "in-5s", "routing_key": "soon", "destination_type": "queue"},
		{"source": "dlx", "destination": "graveyard", "destination_type": "queue"}]}`

func TestHoldingQueuesAreGuessedOrChosen(t *testing.T) {
	for settings, want := range map[string][]int{"": {1, 2}, "holding=": nil, "holding=cache holding=work": {0, 3}} {
		if got := planOf(t, "definitions=- "+settings, queuesOfEveryKind).Holding(); !slices.Equal(got, want) {
			t.Errorf("%q: holding %v, want %v", settings, got, want)
		}
	}
	if _, err := tryPlan(t, "definitions=- holding=cahce", queuesOfEveryKind); err == nil || !strings.Contains(err.Error(), `"cache"`) {
		t.Errorf("got %v", err)
	}
}

func TestDerivedTrafficLeavesOutLongWaitsAndSaysSo(t *testing.T) {
	p := planOf(t, "definitions=-", queuesOfEveryKind)
	if slices.ContainsFunc(p.Messages, func(m core.Message) bool { return m.RoutingKey == "soon" }) ||
		!strings.Contains(strings.Join(p.Notes, " "), "jobs soon") {
		t.Errorf("messages %v, notes %q", p.Messages, p.Notes)
	}
}

// deaf is a matcher that misses every binding with a wildcard.
type deaf struct{ matchers.Matcher }

func (d deaf) Bind(pattern string, dest uint32) {
	if !strings.Contains(pattern, "*") {
		d.Matcher.Bind(pattern, dest)
	}
}

func TestCrossCheckCatchesAWrongMatcher(t *testing.T) {
	trie, _ := matchers.New("trie")
	check := newCrossCheck(nil, 2)
	m := check.wrap(deaf{trie})
	m.Bind("a.b", 1)
	m.Bind("c.*", 2)
	if m.Match("a.b", nil); check.err != nil {
		t.Fatal(check.err)
	}
	if m.Match("c.d", nil); check.err == nil {
		t.Error("a missed match went unnoticed")
	}
}

func TestChurnRemovesOnlyWhatItMadeAndStaysBounded(t *testing.T) {
	churn, err := planOf(t, "", "").Churn()
	if err != nil {
		t.Fatal(err)
	}
	live := map[string]bool{}
	for n := range uint64(1000) {
		binding, bind := churn.Step(n)
		if live[binding.RoutingKey] == bind {
			t.Fatalf("step %d: bind=%v for %s", n, bind, binding.RoutingKey)
		}
		if live[binding.RoutingKey] = true; !bind {
			delete(live, binding.RoutingKey)
		}
	}
	if len(live) != churnLive {
		t.Errorf("%d bindings are live", len(live))
	}
}

// delayedAndDirect sends the key "slow" through a delayed exchange, "now" past it, and "both" both ways.
const delayedAndDirect = `{"exchanges": [{"name": "in", "type": "direct"},
	{"name": "later", "type": "x-delayed-message", "arguments": {"x-delayed-type": "direct"}}],
	"queues": [{"name": "prompt"}, {"name": "late"}, {"name": "wait", "arguments": {"x-message-ttl": 100,
		"x-dead-letter-exchange": "later", "x-dead-letter-routing-key": "slow"}}],
	"bindings": [{"source": "in", "destination": "prompt", "routing_key": "now", "destination_type": "queue"},
		{"source": "in", "destination": "later", "routing_key": "slow", "destination_type": "exchange"},
		{"source": "later", "destination": "late", "routing_key": "slow", "destination_type": "queue"},
		{"source": "later", "destination": "wait", "routing_key": "twice", "destination_type": "queue"},
		{"source": "in", "destination": "later", "routing_key": "twice", "destination_type": "exchange"},
		{"source": "in", "destination": "late", "routing_key": "both", "destination_type": "queue"},
		{"source": "in", "destination": "later", "routing_key": "both", "destination_type": "exchange"},
		{"source": "later", "destination": "late", "routing_key": "both", "destination_type": "queue"}]}`

func TestDelayCountsOnlyWhereAMessagePassesADelayedExchange(t *testing.T) {
	path := filepath.Join(t.TempDir(), "definitions.json")
	if err := os.WriteFile(path, []byte(delayedAndDirect), 0o600); err != nil {
		t.Fatal(err)
	}
	settings := "traffic=- definitions=" + path
	line := func(key string) string {
		return `{"exchange": "in", "routing_key": "` + key + `", "headers": {"x-delay": 1000}}`
	}
	for key, hold := range map[string]time.Duration{"now": 0, "slow": time.Second, "twice": 1100 * time.Millisecond} {
		if p := planOf(t, settings, line(key)); p.Hold(time.Hour) != hold || p.Flows[0].Lanes[0].Ordered != (key == "now") {
			t.Errorf("%s: held for %v, in lanes %+v", key, p.Hold(time.Hour), p.Flows[0].Lanes)
		}
	}
	if _, err := tryPlan(t, settings, line("both")); err == nil || !strings.Contains(err.Error(), `reaches "late" both`) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyPathsThatMessagesCanTakeArePlanned(t *testing.T) {
	var queues, bindings []string
	for i := range 50 {
		queues = append(queues, fmt.Sprintf(`{"name": "s%[1]d", "arguments": {"x-dead-letter-exchange": "",
			"x-dead-letter-routing-key": "s%[1]d.retry"}},
			{"name": "s%[1]d.retry", "arguments": {"x-message-ttl": 100, "x-dead-letter-exchange": "all"}}`, i))
		bindings = append(bindings, fmt.Sprintf(`{"source": "all", "destination": "s%d"}`, i))
	}
	definitions := `{"exchanges": [{"name": "all", "type": "fanout"}], "queues": [` + strings.Join(queues, ",") + `], "bindings": [` +
		strings.Join(bindings, ",") + `]}`
	for settings, retried := range map[string]bool{"": false, "reject=1%": true} {
		p := planOf(t, "definitions=- exchange=all "+settings, definitions)
		if p.Queues[0].Retries != retried || p.Queues[1].Reached != retried || p.Hold(time.Hour) > 0 != retried {
			t.Errorf("%q: got %+v and %+v", settings, p.Queues[0], p.Queues[1])
		}
	}
}

func TestQueueThatCouldBeEitherKindIsNotGuessed(t *testing.T) {
	for target, unsure := range map[string]bool{"graveyard": false, "billing": true} {
		definitions := `{"exchanges": [{"name": "next", "type": "fanout"}],
			"bindings": [{"source": "next", "destination": "` + target + `"}],
			"queues": [{"name": "orders", "arguments": {"x-message-ttl": 60000, "x-dead-letter-exchange": "next"}},
				{"name": "` + target + `"}]}`
		p, err := tryPlan(t, "definitions=- routing-key=orders", definitions)
		if unsure && (err == nil || !strings.Contains(err.Error(), `"orders"`) || !strings.Contains(err.Error(), "--holding")) ||
			!unsure && (err != nil || p.Queues[0].Holding) {
			t.Errorf("dead letters to %s: got %v", target, err)
		}
	}
}

func TestManyProducersCoverTheKeysAtOnce(t *testing.T) {
	f, reached := &planOf(t, "workload=simple queues=1000", "").Flows[0], map[uint32]bool{}
	for producer := range 1000 {
		reached[f.MessageAt(f.Start(producer, 1000))] = true
	}
	if len(reached) != 1000 {
		t.Errorf("the first messages reach %d queues", len(reached))
	}
}

func TestOnlyWholeWordsNameADelayQueue(t *testing.T) {
	for name, want := range map[string]bool{
		"jobs.retry-5s": true, "jobsRetry": true, "JOBS_DELAYED": true, "wait30s": true, "retryqueue": true,
		"shareholders": false, "threshold-alerts": false, "waitlist": false, "collateral": false,
	} {
		if hasWord(name, delayWord) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}

func TestDerivedTrafficLoadsEachBindingAlike(t *testing.T) {
	p := planOf(t, "definitions=- exchange=events", `{"exchanges": [{"name": "events", "type": "topic"}], "queues": [{"name": "one"},
		{"name": "many"}], "bindings": [
		{"source": "events", "destination": "one", "routing_key": "paid", "destination_type": "queue"},
		{"source": "events", "destination": "many", "routing_key": "order.*.*", "destination_type": "queue"}]}`)
	if share := float64(len(p.Flows[0].Lanes[0].Places)) / float64(len(p.Flows[0].Stream)); share < 0.4 || share > 0.6 {
		t.Errorf("the literal binding gets %v of the traffic", share)
	}
}

func TestBareKeysThatNameNoQueueAskForAnExchange(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys.txt")
	if err := os.WriteFile(path, []byte("now\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := tryPlan(t, "definitions=- traffic="+path, queuesOfEveryKind); err == nil ||
		!strings.Contains(err.Error(), "give --exchange") {
		t.Errorf("got %v", err)
	}
}
