package search_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/mqbench/mqbench/workloads"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
	"github.com/mqbench/mqbench/workloads/search"
)

// base returns the start of a search from a scenario's text. More files, by name and text, are written beside it.
func base(t testing.TB, name, text string, files ...string) scenario.Scenario {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("%v in\n%s", err, text)
		}
	}
	folder := t.TempDir()
	files = append(files, "scenario.yaml", text)
	for i := 0; i < len(files); i += 2 {
		check(os.WriteFile(filepath.Join(folder, files[i]), []byte(files[i+1]), 0o600))
	}
	file, err := scenario.ReadFile(filepath.Join(folder, "scenario.yaml"), nil)
	check(err)
	stored, values := file.Values(), &scenario.Values{}
	for _, entry := range file.Entries {
		check(stored.Add(entry))
	}
	values.Inherit(stored)
	s, err := search.Base(values, name)
	check(err)
	return s
}

func find(t testing.TB, name, text string, files ...string) search.Outcome {
	t.Helper()
	return findWith(t, new(workloads.Runner), name, base(t, name, text, files...))
}

func findWith(t testing.TB, runner search.Runner, name string, s scenario.Scenario) search.Outcome {
	t.Helper()
	searcher := search.Scale
	switch name {
	case result.Tune:
		searcher = search.Tune
	case result.Capacity:
		searcher = search.Capacity
	}
	outcome, err := searcher(t.Context(), s, runner)
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

// A queue has Poisson arrivals and exponential work or, if even, neither varies. It is behind a holding queue if hold is above 0.
// Times are seconds.
type queue struct {
	rate, work, hold, limit float64
	consumers               int
	even                    bool
}

// wait returns the p99 of the time in the queue itself, by Erlang's C formula.
func (q queue) wait(consumers int, factor float64) float64 {
	load, c := factor*q.rate*q.work, float64(consumers)
	if load >= c {
		return math.Inf(1)
	}
	if q.even {
		return 0
	}
	blocked := 1.0
	for n := 1.0; n <= c; n++ {
		blocked = load * blocked / (n + load*blocked)
	}
	waits := c * blocked / (c - load*(1-blocked))
	return max(0, math.Log(100*waits)*q.work/(c-load))
}

// fewest returns how many consumers keep p99 within a share of the limit, and themselves at most so busy.
func (q queue) fewest(share, busy float64) (consumers int) {
	for consumers = 1; q.hold+q.wait(consumers, 1) > q.limit*share || q.rate*q.work > busy*float64(consumers); {
		consumers++
	}
	return consumers
}

func (q queue) capacity() float64 {
	low, high := 0.0, float64(q.consumers)/(q.rate*q.work)
	for range 50 {
		if middle := (low + high) / 2; q.hold+q.wait(q.consumers, middle) <= q.limit {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}

func logUniform(random *rand.Rand, low, high float64) float64 {
	return low * math.Pow(high/low, random.Float64())
}

func span(seconds float64) string { return strconv.FormatInt(int64(seconds*1e9), 10) + "ns" }

// randomSystem returns one to four queues with work from 100 µs to 10 s, each with a flow of its own, and their scenario and definitions.
func randomSystem(random *rand.Rand) (queues []queue, text, definitions string) {
	var flows, services, declared []string
	even, arrival, form := random.IntN(3) > 0, "poisson", "exp:"
	if even {
		arrival, form = "fixed", ""
	}
	for i := range 1 + random.IntN(4) {
		q := queue{work: logUniform(random, 100e-6, 10), even: even}
		load := logUniform(random, 0.5, 30)
		q.rate, q.consumers, q.limit = load/q.work, int(load*(0.8+random.Float64()))+1, q.work*logUniform(random, 0.5, 20)
		key := fmt.Sprint("q", i)
		declared = append(declared, fmt.Sprintf(`{"name": %q}`, key))
		if ttl := math.Floor(q.limit * 500 * random.Float64()); ttl > 0 && random.IntN(3) == 0 {
			q.hold, q.limit = ttl/1000, q.limit+ttl/1000
			declared = append(declared, fmt.Sprintf(holding, key+".hold", int(ttl), key))
			key += ".hold"
		}
		flows = append(flows, fmt.Sprintf("  f%d: {routing-key: %s, rate: %f, arrival: %s}\n", i, key, q.rate, arrival))
		services = append(services,
			fmt.Sprintf("  q%d: {consumers: %d, work: '%s', max-p99: %s}\n", i, q.consumers, form+span(q.work), span(q.limit)))
		queues = append(queues, q)
	}
	text = fmt.Sprintf("definitions: d.json\nprefetch: 1\nseed: %d\nflows:\n%sservices:\n%s",
		random.IntN(1000), strings.Join(flows, ""), strings.Join(services, ""))
	return queues, text, `{"queues": [` + strings.Join(declared, ",") + `]}`
}

const holding = `{"name": %q, "arguments": {"x-message-ttl": %d, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": %q}}`

// eachSystem tests a few seeded systems, or as many as MQBENCH_TEST_SYSTEMS says.
func eachSystem(t *testing.T, quick []int, test func(*testing.T, *rand.Rand)) {
	if testing.Short() {
		t.Skip("simulates hours")
	}
	if count, err := strconv.Atoi(os.Getenv("MQBENCH_TEST_SYSTEMS")); err == nil {
		quick = nil
		for seed := range count {
			quick = append(quick, seed)
		}
	}
	for _, seed := range quick {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			test(t, rand.New(rand.NewPCG(uint64(seed), 0)))
		})
	}
}

func TestTuneAgreesWithTheory(t *testing.T) {
	eachSystem(t, []int{0, 1, 2, 3, 4, 5}, func(t *testing.T, random *rand.Rand) {
		work := logUniform(random, 100e-6, 10)
		rtt := min(work*logUniform(random, 0.1, 200), 60)
		declared := []string{fmt.Sprintf(holding, "hold", int(min(work*logUniform(random, 10, 1000), 600)*1000)+1, "q0")}
		traffic := fmt.Sprintf(`{"routing_key": "hold", "weight": %d}`, 1+random.IntN(5))
		for i := range 1 + random.IntN(5) {
			declared = append(declared, fmt.Sprintf(`{"name": "q%d"}`, i))
			traffic += fmt.Sprintf("\n"+`{"routing_key": "q%d", "weight": %d}`, i, 1+random.IntN(50))
		}
		text := fmt.Sprintf("{definitions: d.json, traffic: t.jsonl, consumers: %d, work: %s, rtt: %s}",
			1+random.IntN(4), span(work), span(rtt))
		answer := find(t, result.Tune, text, "d.json", `{"queues": [`+strings.Join(declared, ",")+`]}`, "t.jsonl", traffic).Answer
		want := math.Ceil(0.95 * (rtt + work) / work)
		t.Logf("prefetch %d for %v in %d probes", answer.Prefetch, want, answer.Probes)
		if math.Abs(float64(answer.Prefetch)-want) > max(1, 0.05*want) || answer.Prefetch == 0 {
			t.Errorf("got %+v, want %v for %s", answer, want, text)
		}
	})
}

func TestCapacityAgreesWithTheory(t *testing.T) {
	eachSystem(t, []int{193, 197, 199}, func(t *testing.T, random *rand.Rand) {
		queues, text, definitions := randomSystem(random)
		answer, want := find(t, result.Capacity, text, "d.json", definitions).Answer, math.Inf(1)
		for _, q := range queues {
			want = min(want, q.capacity())
		}
		t.Logf("factor off by %.3f in %d probes, even: %t", answer.Factor/want-1, answer.Probes, queues[0].even)
		first, _ := strconv.Atoi(strings.TrimPrefix(answer.Queue, "q"))
		if math.Abs(answer.Factor/want-1) > 0.05 || queues[first].capacity() > 1.05*want {
			t.Errorf("got %v and %s (next %+v), want %v for\n%s", answer.Factor, answer.Queue, answer.Next, want, text)
		}
	})
}

func TestScaleAgreesWithTheory(t *testing.T) {
	eachSystem(t, []int{193, 197, 199}, func(t *testing.T, random *rand.Rand) {
		queues, text, definitions := randomSystem(random)
		answer := find(t, result.Scale, text, "d.json", definitions).Answer
		for i, q := range queues {
			// Under chance, a p99 within a tenth of its limit or a load above 96% is on a boundary, where more consumers are right too.
			got := answer.Services[fmt.Sprint("q", i)]
			want, most := q.fewest(1, 1), q.fewest(0.9, 0.96)
			if q.even {
				most = want
			}
			t.Logf("consumers off by %d, on a boundary: %t", got.Consumers-want, most > want)
			if got.Consumers < want || got.Consumers > most || got.Prefetch != 1 {
				t.Errorf("q%d: got %+v and %+v, want %d for\n%s", i, got, got.Fewer, want, text)
			}
		}
	})
}
