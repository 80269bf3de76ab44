package capture

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	mock "github.com/mqbench/mqbench/topology/management/managementtest"
	"github.com/mqbench/mqbench/workloads/scenario"
)

const ms = time.Millisecond

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance*want) {
		t.Errorf("%s is %.4g, want %.4g within %g%%", what, got, want, 100*tolerance)
	}
}

func noted(s *System, note string) bool {
	return slices.ContainsFunc(s.Notes, func(n string) bool { return strings.Contains(n, note) })
}

// reread saves a system, and reads it as simulate would.
func reread(t *testing.T, s *System) (scenario.Scenario, *definitions.File) {
	t.Helper()
	files, err := FilesAt(filepath.Join(t.TempDir(), "my: shop.yaml"))
	if err == nil {
		err = s.Save(files)
	}
	if err != nil {
		t.Fatal(err)
	}
	file, err := scenario.ReadFile(files.Scenario, nil)
	if err != nil {
		t.Fatal(err)
	}
	if bytes.Contains(file.Data, []byte(mock.User)) || bytes.Contains(file.Data, []byte(mock.Password)) {
		t.Errorf("the scenario has credentials:\n%s", file.Data)
	}
	values := file.Values()
	for _, entry := range file.Entries {
		if err := values.Add(entry); err != nil {
			t.Fatal(err)
		}
	}
	cell, err := values.Single()
	if err != nil {
		t.Fatal(err)
	}
	topology, err := definitions.Load(cell.Definitions, cell.Vhost, nil)
	if err != nil {
		t.Fatal(err)
	}
	return cell, topology
}

func TestServicesMatchTheApplication(t *testing.T) {
	workers := []worker{
		{queue: "one at a time", consumers: 8, prefetch: 1, work: 500 * ms, requeue: 0.1},
		{queue: "deep prefetch", consumers: 8, prefetch: 20, work: 600 * ms, reject: 0.1},
		{queue: "no prefetch", consumers: 8, work: 600 * ms},
		{queue: "one consumer", consumers: 1, prefetch: 20, work: 75 * ms},
		{queue: "overloaded", consumers: 4, prefetch: 5, work: 500 * ms},
		{queue: "overloaded without prefetch", consumers: 4, work: 500 * ms},
		{queue: "concurrent", consumers: 2, prefetch: 50, work: 2000 * ms, concurrent: true},
		{queue: "auto-ack", consumers: 3, autoAck: true},
	}
	for name, a := range map[string]*app{"own channels": {}, "one channel": {sharedChannel: true}, "without the tag": {unlisted: true}} {
		t.Run(name, func(t *testing.T) {
			for _, w := range workers {
				a.Queues, a.senders = append(a.Queues, queues(w.queue)...), append(a.senders, sender{key: w.queue, rate: 10})
			}
			a.workers = workers
			s := a.capture(t, DefaultDuration)
			cell, _ := reread(t, s)
			if len(cell.Flows) != len(workers) || len(cell.Services) != len(workers) {
				t.Fatalf("%s", s.Scenario(""))
			}
			for _, flow := range cell.Flows {
				if near(t, flow.Name, flow.Rate, 10, 0.05); flow.Arrival != scenario.Poisson {
					t.Errorf("%s's arrivals are %s", flow.Name, flow.Arrival)
				}
				if flow.Name != "to-auto-ack" {
					near(t, flow.Name+"'s size", flow.Size.Mean(), bodySize, 0)
				}
			}
			for i, got := range cell.Services {
				w := workers[slices.IndexFunc(workers, func(w worker) bool { return w.queue == got.Queue })]
				if got.Consumers != w.consumers || got.AutoAck != w.autoAck || !w.autoAck && got.Prefetch != w.prefetch ||
					(got.Concurrency > 1) != w.concurrent || s.Services[i].FellBehind != strings.HasPrefix(w.queue, "overloaded") {
					t.Errorf("%+v became %+v", w, s.Services[i])
				}
				tolerance := 0.15
				if s.Services[i].Work.Mark == fittedWork {
					tolerance = 0.25
				}
				near(t, w.queue+"'s work", got.LongestWork().Seconds(), w.work.Seconds(), tolerance)
				near(t, w.queue+"'s rejects", got.Reject, w.reject, 0.2)
				near(t, w.queue+"'s requeues", got.Requeue, w.requeue, 0.2)
				if marked := s.Services[i].Work.Basis; marked == Measured || (marked == Unknown) != w.autoAck {
					t.Errorf("%s's work is marked %q", w.queue, marked)
				}
			}
		})
	}
}

// The statistics of a paced publisher's queue are all taken at one point of its cycle.
func TestPacedArrivals(t *testing.T) {
	a := app{workers: []worker{
		{queue: "alone", consumers: 1, prefetch: 20, work: 40 * ms, constant: true},
		{queue: "constant", consumers: 4, prefetch: 5, work: 320 * ms, constant: true},
		{queue: "varying", consumers: 4, prefetch: 20, work: 200 * ms},
	}}
	for _, w := range a.workers {
		a.Queues, a.senders = append(a.Queues, queues(w.queue)...), append(a.senders, sender{key: w.queue, rate: 10, paced: true})
	}
	cell, _ := reread(t, a.capture(t, DefaultDuration))
	for _, w := range a.workers {
		got := cell.Services[slices.IndexFunc(cell.Services, func(s scenario.NamedService) bool { return s.Queue == w.queue })]
		near(t, w.queue+"'s work", got.LongestWork().Seconds(), w.work.Seconds(), 0.12)
		flow := cell.Flows[slices.IndexFunc(cell.Flows, func(f scenario.NamedFlow) bool { return f.RoutingKeys[0] == w.queue })]
		if w.constant && flow.Arrival != scenario.Fixed {
			t.Errorf("%s's arrivals are %s", w.queue, flow.Arrival)
		}
	}
}

func TestPollingAndASharedPrefetchAreAssumptions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := steady(2, func(seconds int, q mock.Object) {
			if q["name"] == "tenant.queue.1" {
				q["name"], q["consumers"], q["message_stats"] = "polled", 0, mock.Object{"publish": seconds, "get": seconds, "ack": seconds}
			}
		})
		list := api.List
		api.List = func(name string) []mock.Object {
			if name == "channels" {
				return []mock.Object{{"name": "tenant.queue.2", "global_prefetch_count": 16}}
			}
			return list(name)
		}
		s := watch(t.Context(), t, api, DefaultDuration)
		if shared, polled := s.Services[0], s.Services[1]; shared.Prefetch != (Figure{Value: 16, Mark: globalPrefetch}) ||
			polled.Consumers != (Figure{Value: 1, Mark: polling}) || math.Abs(polled.Work.Value-0.5) > 0.01 {
			t.Errorf("%+v", s.Services)
		}
	})
}

func TestFlows(t *testing.T) {
	retry := core.Topology{
		Queues: []core.Queue{
			{Name: "a", Arguments: core.Table{"x-dead-letter-exchange": "amq.fanout"}},
			{Name: "wait", Arguments: core.Table{"x-dead-letter-exchange": "amq.topic", "x-message-ttl": 3000}},
		},
		Bindings: slices.Concat(bindings("amq.topic", "order.*", "a"), bindings("amq.fanout", "", "wait")),
	}
	topic := func(pairs ...string) core.Topology {
		return core.Topology{Queues: queues("a", "b", "c"), Bindings: bindings("amq.topic", pairs...)}
	}
	to := func(key string, rate float64) sender { return sender{exchange: "amq.topic", key: key, rate: rate} }
	for name, c := range map[string]struct {
		topology core.Topology
		senders  []sender
		want     map[string]float64 // by exchange and queues
		note     string
	}{
		"a key that two patterns share": {
			topic("eu.*", "a", "*.paid", "b"), []sender{to("eu.new", 10), to("eu.paid", 20), to("us.paid", 10)},
			map[string]float64{"amq.topic [a]": 10, "amq.topic [a b]": 20, "amq.topic [b]": 10}, "",
		},
		"every message to every queue": {
			topic("eu.*", "a", "*.paid", "b", "#", "c"), []sender{to("eu.paid", 20)}, map[string]float64{"amq.topic [a b c]": 20}, "",
		},
		"fan-out and the default exchange": {
			topic("k", "a", "k", "b"), []sender{to("k", 10), {key: "b", rate: 15}},
			map[string]float64{"amq.topic [a b]": 10, " [b]": 15}, "",
		},
		"several answers": {
			topic("eu.*", "a", "*.paid", "b", "#", "c"), []sender{to("eu.new", 10), to("us.paid", 10)},
			map[string]float64{" [a]": 10, " [b]": 10, "amq.topic [c]": 20}, lostFanout,
		},
		"a retry loop makes its own arrivals": {retry, []sender{to("order.new", 20)}, map[string]float64{"amq.topic [a]": 20}, ""},
		"arrivals that are not counted": {
			topic(), []sender{{key: "a", rate: 10}, {key: "a", rate: 10, uncounted: true}}, map[string]float64{" [a]": 20}, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := app{Topology: c.topology, senders: c.senders}
			a.workers = []worker{{queue: "a", consumers: 4, prefetch: 1, work: 20 * ms, reject: 0.3}}
			s := a.capture(t, DefaultDuration)
			got := map[string]float64{}
			for _, flow := range s.Flows {
				got[fmt.Sprint(flow.Exchange, " ", flow.Queues)] += flow.Rate.Value
			}
			if !maps.EqualFunc(got, c.want, func(a, b float64) bool { return math.Abs(a-b) < 0.05*b }) || noted(s, overfed) ||
				noted(s, lostFanout) != (c.note != "") {
				t.Errorf("got %v, want %v; the notes are %q", got, c.want, s.Notes)
			}
		})
	}
}

func TestEachSetupOfAQueueIsAService(t *testing.T) {
	const queue = "no: \"plain\" #name\n\u202e"
	a := app{Topology: core.Topology{Queues: queues(queue, "to-x", "x", "null")}}
	a.senders = []sender{{key: queue, rate: 5}, {key: "x", rate: 1}}
	a.workers = []worker{
		{queue: queue, consumers: 2, prefetch: 1}, {queue: queue, consumers: 3, prefetch: 9}, {queue: queue, consumers: 1, autoAck: true},
		{queue: "to-x", consumers: 1, prefetch: 4}, {queue: "null", consumers: 1, prefetch: 2},
	}
	s := a.capture(t, time.Minute)
	cell, _ := reread(t, s)
	var got []string
	for _, service := range cell.Services {
		got = append(got, fmt.Sprint(service.Queue, " ", service.Consumers, service.Prefetch, service.AutoAck))
	}
	want := []string{queue + " 1 100 true", queue + " 2 1 false", queue + " 3 9 false", "null 1 2 false", "to-x 1 4 false"}
	if !slices.Equal(got, want) || cell.Flows[0].RoutingKeys[0] != queue || !noted(s, unconsumed+`: "x"`) {
		t.Errorf("got %q from:\n%s", got, s.Scenario(""))
	}
}

// steady returns an API with queues that each have a consumer, and pass on as many messages a second as their number.
// edit may change a queue's statistics, given the seconds that have passed.
func steady(count int, edit func(seconds int, queue mock.Object)) *mock.API {
	start, lists, listedAt := time.Now(), map[string][]mock.Object{}, -1
	return &mock.API{List: func(name string) []mock.Object {
		if seconds := int(time.Since(start).Seconds()); seconds != listedAt {
			clear(lists)
			listedAt = seconds
			for i := 1; i <= count; i++ {
				name, n := fmt.Sprint("tenant.queue.", i), i*(1000+seconds)
				q := mock.Object{
					"name": name, "messages_ready": 0, "messages_unacknowledged": seconds % 2, "message_bytes": seconds % 2 * bodySize,
					"consumers": 1, "message_stats": mock.Object{"publish": n, "deliver": n, "ack": n},
				}
				if edit != nil {
					edit(seconds, q)
				}
				for list, item := range map[string]mock.Object{
					"queues": q, "channels": {"name": name, "messages_unacknowledged": seconds % 2},
					"bindings":  {"source": "amq.topic", "destination": name, "destination_type": "queue", "routing_key": name + ".#"},
					"consumers": {"queue": mock.Object{"name": name}, "channel_details": mock.Object{"name": name}, "ack_required": true},
				} {
					lists[list] = append(lists[list], item)
				}
			}
			n := count * (count + 1) / 2 * seconds
			lists["exchanges"] = []mock.Object{{"name": "amq.topic", "message_stats": mock.Object{"publish_in": n, "publish_out": n}}}
		}
		return lists[name]
	}}
}

// Whatever statistics a broker gives for a queue, a capture must refuse them or write a scenario that opens.
func FuzzStatistics(f *testing.F) {
	f.Add(`{"messages_ready":5,"consumers":2,"message_bytes":100}`, `{"message_stats":{"publish":9000,"ack":1,"redeliver":7}}`)
	f.Add(`{"type":"quorum","arguments":{"x-message-ttl":5}}`,
		`{"messages_unacknowledged":900,"message_stats":{"deliver_no_ack":3,"get":2}}`)
	f.Fuzz(func(t *testing.T, first, then string) {
		var fields [2]mock.Object
		if json.Unmarshal([]byte(first), &fields[0]) != nil || json.Unmarshal([]byte(then), &fields[1]) != nil {
			return
		}
		synctest.Test(t, func(t *testing.T) {
			api := steady(1, func(seconds int, queue mock.Object) { maps.Copy(queue, fields[min(seconds/10, 1)]) })
			if s, err := tryWatch(t.Context(), api, 20*time.Second); err == nil {
				reread(t, s)
			}
		})
	})
}

func TestUpsetsLeaveTheRateTrue(t *testing.T) {
	for name, edit := range map[string]func(int, mock.Object){
		"the counters start again": func(seconds int, q mock.Object) {
			if seconds > 20 {
				q["message_stats"] = mock.Object{"publish": seconds - 20, "deliver": seconds - 20, "ack": seconds - 20}
			}
		},
		"the counters are away": func(seconds int, q mock.Object) {
			if seconds == 20 {
				q["message_stats"] = []int{}
			}
		},
		"the queue's node is down": func(seconds int, q mock.Object) {
			if seconds < 20 {
				clear(q)
				q["name"] = "tenant.queue.1"
			}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			near(t, name+": the rate", watch(t.Context(), t, steady(1, edit), time.Minute).Flows[0].Rate.Value, 1, 1e-9)
		})
	}
}

func TestFailedSamplesAreSkipped(t *testing.T) {
	for until, fails := range map[time.Duration]bool{20 * time.Second: false, time.Hour: true} {
		synctest.Test(t, func(t *testing.T) {
			api, start := steady(1, nil), time.Now()
			api.Intercept = func(w http.ResponseWriter, _ *http.Request) (down bool) {
				if down = time.Since(start) > 0 && time.Since(start) < until; down {
					w.WriteHeader(http.StatusServiceUnavailable)
				}
				return down
			}
			s, err := tryWatch(t.Context(), api, time.Minute)
			if (err != nil) != fails || !fails && (s.Flows[0].Rate.Value != 1 || !noted(s, "3 samples failed")) {
				t.Errorf("down for %v: %+v, %v", until, s, err)
			}
		})
	}
}

func TestAnInterruptKeepsWhatWasSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 32*time.Second)
		defer cancel()
		s := watch(ctx, t, steady(1, nil), DefaultDuration)
		if s.Watched != 30*time.Second || s.Flows[0].Rate.Value != 1 || len(s.Notes) != 1 || !noted(s, "off by 17%") {
			t.Errorf("%+v", s)
		}
	})
}

func TestASlowBrokerIsAskedLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, busy := steady(1, nil), time.Duration(0)
		api.Intercept = func(_ http.ResponseWriter, r *http.Request) bool {
			if strings.Contains(r.URL.Path, "consumers") {
				busy += 7 * time.Second
				time.Sleep(7 * time.Second)
			}
			return false
		}
		if s := watch(t.Context(), t, api, DefaultDuration); busy > DefaultDuration/2 || s.Flows[0].Rate.Value != 1 {
			t.Errorf("the broker was busy for %v, and the flows are %+v", busy, s.Flows)
		}
	})
}

func TestWithoutTrafficTheRateIsAMarkedPlaceholder(t *testing.T) {
	for note, overview := range map[string]mock.Object{
		"statistics are off": {"disable_stats": true}, "counts no messages": {"rates_mode": "none"}, "": nil,
	} {
		synctest.Test(t, func(t *testing.T) {
			api, start := steady(2, func(_ int, q mock.Object) { delete(q, "message_stats") }), time.Now()
			api.Overview = overview
			s := watch(t.Context(), t, api, DefaultDuration)
			cell, topology := reread(t, s)
			if waited := time.Since(start) > 0; waited != (note == "") || !waited && !noted(s, note) ||
				len(topology.Topology.Queues) != 2 ||
				(cell.Services == nil) != (overview["disable_stats"] != nil) || !cell.OpenLoop() ||
				!bytes.Contains(s.Scenario(""), []byte(PlaceholderRate.Why)) {
				t.Errorf("after %v:\n%s", time.Since(start), s.Scenario(""))
			}
		})
	}
}

func TestQueuesThatAreNotTheUsersOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := steady(3, func(seconds int, q mock.Object) {
			q["name"] = map[any]string{
				"tenant.queue.1": "amq.gen-a", "tenant.queue.2": "mqbench-abcdefg234.q", "tenant.queue.3": fmt.Sprint("reply-", seconds/30),
			}[q["name"]]
		})
		s := watch(t.Context(), t, api, 50*time.Second)
		var got []string
		for _, flow := range s.Flows {
			got = append(got, fmt.Sprint(flow.Queues, flow.Rate.Value))
		}
		if !slices.Equal(got, []string{"[reply-1] 3", "[amq-gen-a] 1"}) || !noted(s, gone+`: "reply-0"`) ||
			!noted(s, partlySeen+`: "reply-1"`) {
			t.Errorf("got %q; the notes are %q", got, s.Notes)
		}
		if _, err := tryWatch(t.Context(), steady(0, nil), DefaultDuration); err == nil || !strings.Contains(err.Error(), "has no queues") {
			t.Error(err)
		}
	})
}

func TestTheQuietestQueuesGiveWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := watch(t.Context(), t, steady(scenario.MaxMembers+1, nil), interval)
		cell, topology := reread(t, s)
		if len(cell.Flows) != scenario.MaxMembers || len(topology.Topology.Queues) != scenario.MaxMembers ||
			!noted(s, `out: "tenant.queue.1".`) {
			t.Errorf("%d flows and %d queues; the notes are %q", len(cell.Flows), len(topology.Topology.Queues), s.Notes)
		}
	})
}

func TestOnlyACapturesDefinitionsAreReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "shop.yaml")
		files, _ := FilesAt(path)
		if err := watch(t.Context(), t, steady(1, nil), interval).Save(files); err != nil {
			t.Fatal(err)
		}
		if _, err := FilesAt(path); err != nil {
			t.Error(err)
		}
		if err := os.WriteFile(files.Definitions, []byte(`{"queues": []}`), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := FilesAt(path); err == nil {
			t.Error("the user's own file would be replaced")
		}
	})
}

func TestMarginCoversTheWorkOfIdleConsumers(t *testing.T) {
	const count, work = 100, 12 * ms
	a := &app{}
	for i := range count {
		name := fmt.Sprint("q", i)
		a.Queues, a.senders = append(a.Queues, queues(name)...), append(a.senders, sender{key: name, rate: 3})
		a.workers = append(a.workers, worker{queue: name, consumers: 1, prefetch: 7, work: work, constant: true})
	}
	var estimated, missed int
	for _, s := range a.capture(t, time.Minute).Services {
		if s.Work.Value > 0 {
			if estimated++; math.Abs(work.Seconds()-s.Work.Value) > s.Work.Margin*s.Work.Value {
				missed++
			}
		}
	}
	if t.Logf("%d of %d margins miss", missed, estimated); estimated < count/2 || missed > estimated/8 {
		t.Error("too few estimates, or too many misses")
	}
}
