package reports

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mqbench/mqbench/reports/regression"
	"github.com/mqbench/mqbench/workloads/result"
	rt "github.com/mqbench/mqbench/workloads/result/resulttest"
)

var update = flag.Bool("update", false, "rewrite the golden files in testdata")

const ms = time.Millisecond

func render(t testing.TB, format string, f *result.File) string {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, format, f); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func golden(t *testing.T, name, format, got string) {
	t.Helper()
	path := filepath.Join("testdata", name+find(format).Extensions[0])
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || got != strings.ReplaceAll(string(want), "\r\n", "\n") {
		t.Errorf("%s differs (%v); -update rewrites it to:\n%s", path, err, got)
	}
	if format == "text" {
		for line := range strings.Lines(got) {
			if width := terminal.StringWidth(line); width > pageWidth {
				t.Errorf("%s: %d columns: %s", path, width, line)
			}
		}
	}
}

// troubled is one run on a real broker in which everything that can go wrong did.
func troubled() *result.File {
	f := rt.File(rt.Run("workload=work-queue rate=2000 prefetch=0 work=1ms/10ms confirm=100 churn=0", 1100, 900*ms, rt.Overloaded,
		rt.Stalled, func(r *result.Run) {
			r.PublishRate, r.PredictedRate, r.Churned, r.Blocked = 1900, 1100, 50, 0.25
			r.Throughput = result.Throughput{Min: 0, P50: 1100, Max: 1150}
			r.Confirm = new(rt.Latency(4 * ms))
			r.Consumers = []result.Consumer{
				{Queue: "注文.新規", Work: ms, Delivered: 2000, Utilization: 1, Latency: new(rt.Latency(3 * ms))},
				{Queue: "注文.新規", Work: 10 * ms, Delivered: 150, Utilization: 0.75, Latency: &r.Latency},
				{Queue: "billing.invoices.europe-west.retry-after-30s", Work: ms, Delivered: 50, Utilization: 0.025},
			}
			r.Fairness = result.NewFairness(r.Consumers)
			r.Audit = result.Audit{
				Published: 3800, Unsent: 200, Unroutable: 38, Expected: 3762, Delivered: 3700, Dropped: 20, Undrained: 30, Unaccepted: 9,
				Lost:      3,
				Reordered: 1, Redelivered: 12, Confirmed: 3791, Nacked: 4, Unconfirmed: 5, Returned: 38,
				UnroutableKeys: []result.KeyCount{{Exchange: "events", RoutingKey: "order.Created", Count: 30},
					{RoutingKey: "gone", Count: 8}},
			}
			r.Outages = []result.Outage{{Start: 0.5, Duration: 0.4, Recovered: true, Cause: "EOF"},
				{Start: 1.9, Duration: 0.1, Cause: "EOF"}}
			r.Notes, r.Warnings = []string{"Two queues were left out."}, []string{"A connection was down."}
			r.Incomplete = "the broker did not come back"
		}))
	f.Environment.Broker, f.Thresholds.MaxP99 = "RabbitMQ 4.2.5", 50*ms
	return f
}

func matrix() *result.File {
	var runs []result.Run
	for i, matcher := range []string{"trie", "regex"} {
		for _, prefetch := range []float64{1, 100} {
			for repeat := range 6 {
				rate := (4e6 + 2e4*prefetch + 3e4*float64(repeat)) / float64(1+3*i)
				runs = append(runs, rt.Run(fmt.Sprintf("workload=topic matcher=%s prefetch=%v", matcher, prefetch), rate,
					time.Duration(100+20*int(prefetch)+repeat)*time.Microsecond))
			}
		}
	}
	for i := range 3 {
		runs[18+i].Warnings = []string{fmt.Sprintf("The generator used %d%% of its cores.", 97+i)}
	}
	f := rt.File(runs...)
	f.Thresholds.MinRate = 1e6
	return f
}

// simulated sweeps the prefetch once on the virtual clock, and has one cell with a doubted p99.
func simulated() *result.File {
	even := func(r *result.Run) { r.Assumed = []result.Assumption{result.EvenArrivals, result.NoRoundTrip} }
	cell := func(prefetch int, p99 time.Duration, change func(*result.Run)) result.Run {
		return rt.Run(fmt.Sprint("workload=work-queue rate=120 prefetch=", prefetch), 120, p99, rt.Simulated, even, change)
	}
	slow := func(r *result.Run) { r.Latency.Doubt, r.Latency.Needs = result.SlowQueue, 600 }
	return rt.File(cell(1, 184*ms, rt.Within(0.05)), cell(5, 839*ms, rt.Within(0.1)), cell(50, 100*ms, slow))
}

// unequal has a fast and a slow consumer.
func unequal() *result.File {
	took := func(fast, slow int64) func(*result.Run) {
		return func(r *result.Run) {
			r.Consumers = []result.Consumer{
				{Work: 5 * ms, Delivered: fast, Utilization: float64(fast) / 400},
				{Work: 50 * ms, Delivered: slow, Utilization: float64(slow) / 40},
			}
			r.Fairness = result.NewFairness(r.Consumers)
		}
	}
	return rt.File(rt.Run("prefetch=0", 40, time.Second, took(40, 40)), rt.Run("prefetch=1", 220, 140*ms, took(400, 40)))
}

// wide has more columns than fit.
func wide() *result.File {
	f := matrix()
	for i := range f.Runs {
		r := &f.Runs[i]
		r.Confirm, r.Fairness.Busy, r.PublishRate, r.Audit.Published = &r.Latency, 0.8, r.PublishRate/2, r.Audit.Published/2
	}
	return f
}

func search() *result.File {
	predicted := func(rate float64) func(*result.Run) { return func(r *result.Run) { r.PredictedRate = rate } }
	f := rt.File(rt.Run("prefetch=1", 9.5, 3*time.Second, predicted(9.6), rt.Unfinished),
		rt.Run("prefetch=26", 248, 210*ms, predicted(250)),
		rt.Run("prefetch=26", 250, 212*ms, predicted(250)), rt.Run("prefetch=64", 250, 510*ms, predicted(250)))
	f.Answer = &result.Answer{Prefetch: 26, Summary: "Use prefetch 26. It is within 5% of the best throughput."}
	return f
}

// stoppedSearch was interrupted in the warm-up of its last probe.
func stoppedSearch() *result.File {
	creeping := func(r *result.Run) { r.Rejected = "backlog grew" }
	f := rt.File(rt.Run("rate=0", 4000, ms), rt.Run("rate=4020", 4000, ms, creeping), rt.Run("rate=4020", 4020, ms),
		rt.Run("rate=4100", 4100, ms, rt.Unmeasured))
	f.Search = "capacity"
	return f
}

// unmeasured was interrupted in its warm-up.
func unmeasured() *result.File {
	f := rt.File(rt.Run("rate=1000", 1000, ms, rt.Unmeasured))
	f.Thresholds.MinRate = 900
	return f
}

// crowd has consumers spread evenly over queues, and only the last queue's last consumer is idle.
func crowd(queues, consumers int) *result.File {
	return rt.File(rt.Run("workload=routing", 1e6, ms, func(r *result.Run) {
		r.Consumers = make([]result.Consumer, consumers)
		for i := range r.Consumers {
			r.Consumers[i] = result.Consumer{Queue: fmt.Sprint("queue-", 1+i*queues/consumers), Delivered: int64(1000 + i%97)}
		}
		r.Consumers[consumers-1].Delivered = 0
		r.Fairness = result.NewFairness(r.Consumers)
	}))
}

func TestGoldenReports(t *testing.T) {
	// Charts and styles are checked by the package chart and in a browser.
	svg := regexp.MustCompile(`(?s)<(svg|style).*?</(svg|style)>`)
	for name, c := range map[string]struct {
		file    *result.File
		formats string
	}{
		"troubled":   {troubled(), "text markdown csv benchstat hgrm html"},
		"matrix":     {matrix(), "text markdown csv benchstat"},
		"shop":       {rt.File(rt.Shop(2)), "text markdown csv html"},
		"many":       {rt.File(rt.Shop(1000)), "text"},
		"simulated":  {simulated(), "text benchstat"},
		"wide":       {wide(), "text"},
		"unequal":    {unequal(), "text"},
		"repeats":    {rt.File(matrix().Runs[:6]...), "text"},
		"search":     {search(), "text"},
		"stopped":    {stoppedSearch(), "text"},
		"unmeasured": {unmeasured(), "text csv"},
		"consumers":  {crowd(1, 1000), "text"},
		"queues":     {crowd(10_000, 10_000), "text"},
		"both":       {crowd(5000, 20_000), "text"},
	} {
		for format := range strings.FieldsSeq(c.formats) {
			golden(t, name, format, svg.ReplaceAllString(render(t, format, c.file), "<$1/>"))
		}
	}
}

func TestGoldenMatch(t *testing.T) {
	f := &result.MatchFile{Format: result.Format, Environment: matrix().Environment, Swept: []string{"matcher", "bindings"}}
	for i, matcher := range []string{"trie", "regex"} {
		for _, bindings := range []int{100, 10_000} {
			scale := float64(1 + 9*i)
			f.Runs = append(f.Runs, result.MatchRun{
				Params: rt.Params(fmt.Sprintf("keys=512 matcher=%s bindings=%d", matcher, bindings)), Bindings: bindings, Keys: 512,
				NsPerMatch: scale * float64(70+bindings/250), BytesPerBinding: 90 * scale, NsPerBind: 400 * scale, NsPerUnbind: 300,
				MatchesPerKey: 1.5,
			})
		}
	}
	for _, format := range []string{"text", "csv", "benchstat"} {
		var out strings.Builder
		if err := WriteMatch(&out, format, f); err != nil {
			t.Fatal(err)
		}
		golden(t, "match", format, out.String())
	}
}

func TestGoldenComparison(t *testing.T) {
	after := matrix()
	after.Environment.Cores = 8
	after.Runs = after.Runs[:18]
	for i := range 6 {
		after.Runs[i].DeliverRate *= 0.6
		after.Runs[12+i].DeliverRate *= 1.5
	}
	for _, format := range []string{"text", "markdown"} {
		var out strings.Builder
		if err := WriteComparison(&out, format, regression.Compare(matrix(), after, regression.DefaultTolerance)); err != nil {
			t.Fatal(err)
		}
		golden(t, "comparison", format, out.String())
	}
}

func TestSavedResultReadsTheSame(t *testing.T) {
	for _, f := range []*result.File{troubled(), matrix(), search(), stoppedSearch(), unmeasured(), simulated(), rt.File(rt.Shop(2))} {
		saved, err := result.Parse([]byte(render(t, "json", f)))
		if err != nil {
			t.Fatal(err)
		}
		for _, format := range Formats() {
			if render(t, format.Name, saved.Runs) != render(t, format.Name, f) {
				t.Errorf("%s differs after saving", format.Name)
			}
		}
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, io.ErrShortWrite }

func TestWriteErrorsAreReturned(t *testing.T) {
	for _, format := range Formats() {
		if err := Write(fullDisk{}, format.Name, troubled()); !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("%s: got %v", format.Name, err)
		}
	}
}

func TestWhatEndedEarlyNeverPasses(t *testing.T) {
	during, between := rt.File(rt.Run("rate=1000", 1000, ms, rt.Interrupted)), rt.File(rt.Run("rate=1000", 1000, ms))
	between.Incomplete = "interrupted"
	for _, f := range []*result.File{during, between} {
		f.Thresholds.MinRate = 900
		for _, format := range []string{"text", "markdown", "html"} {
			if got := render(t, format, f); strings.Contains(got, "Passed") || !strings.Contains(got, "Untested") ||
				!strings.Contains(got, "interrupted") {
				t.Errorf("%s:\n%s", format, got)
			}
		}
	}
}

func TestAlerts(t *testing.T) {
	want := []string{
		"warning: Deliveries stalled for 500 ms, from 1.00 s into the run: p99 was 1.00 ms before, 490 ms during it and 2.00 ms after.",
		"warning: The run ended early: the broker did not come back", "warning: A connection was down.",
		"failed: the audit found faults: 3 lost, 1 reordered", "failed: p99 is 900 ms or more, so --max-p99 50ms is not met",
	}
	if got := Alerts(troubled()); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestProgress(t *testing.T) {
	point := result.Point{Time: 1.5, DeliverRate: 12_345_678, P99: 2 * ms}
	if got, want := Progress(2, 9, "prefetch=10", "measuring", point),
		"[2/9] prefetch=10  measuring 1.5 s  12,345,678 msg/s  p99 2.00 ms"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := Progress(1, 1, "", "warming up", result.Point{Time: -0.2, DeliverRate: 100}), "warming up  100 msg/s"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	got := Progress(1000, 10_000, strings.Repeat("広\x1b", 60), "measuring", point)
	if terminal.StringWidth(got) >= 80 || strings.Contains(got, "\x1b") || !strings.HasSuffix(got, "p99 2.00 ms") {
		t.Errorf("got %q", got)
	}
}

// FuzzSavedResult takes whatever the reader accepts through every format, a comparison and a merge.
func FuzzSavedResult(f *testing.F) {
	instance := troubled()
	instance.Instance = &result.Instance{Index: 1, Count: 1}
	for _, file := range []*result.File{instance, search(), hostile(), rt.File(rt.Shop(1)), rt.File(matrix().Runs[5:13]...)} {
		var compact bytes.Buffer
		if err := json.Compact(&compact, []byte(render(f, "json", file))); err != nil {
			f.Fatal(err)
		}
		f.Add(compact.Bytes())
	}
	f.Add([]byte(`{"format":1,"swept":["rate","q"],"runs":[{"params":{"rate":1,"q":2},"deliver_rate":1,"latency_ns":{"count":1},"load":{}},
		{"params":{"rate":2,"q":1},"load":{"overloaded":true}}]}`))
	f.Add([]byte(`{"format":1,"swept":["matcher"],"runs":[{"params":{"matcher":"a"},"ns_per_match":1},
		{"params":{"matcher":"b"},"ns_per_match":9}]}`))
	f.Fuzz(showEverything)
}

func showEverything(t *testing.T, data []byte) {
	saved, err := result.Parse(data)
	if err != nil {
		return
	}
	var out bytes.Buffer
	// A file may lack what one format needs, so errors are expected.
	for _, format := range Formats() {
		if saved.Match != nil {
			_ = WriteMatch(&out, format.Name, saved.Match)
		} else {
			_ = Write(&out, format.Name, saved.Runs)
		}
	}
	if f := saved.Runs; f != nil {
		c := regression.Compare(f, f, regression.DefaultTolerance)
		for _, format := range ComparisonFormats() {
			if err := WriteComparison(&out, format, c); err != nil {
				t.Error(err)
			}
		}
		if merged, err := result.Merge([]*result.File{f}); err == nil {
			_ = Write(&out, "text", merged)
		}
	}
	if bytes.ContainsAny(out.Bytes(), "\x00\x1b\r") {
		t.Errorf("a control character in the output for %s", data)
	}
}

// Mutating bytes seldom leaves valid JSON, so this swaps whole values for awkward ones.
func TestAwkwardValues(t *testing.T) {
	value := regexp.MustCompile(`: (-?[\d.e+]+|"[^"\\]*"|true|false)`)
	numbers := []string{"0", "0", "1", "-1", "2", "1e-320", "1e15", "9223372036854775807"}
	texts := []string{`""`, `"0"`, `"1s"`, `"rate"`, `"\u001b"`}
	random := rand.New(rand.NewPCG(3, 4))
	ladder := rt.File(rt.Run("rate=1 y=1", 1, ms), rt.Run("rate=2 y=1", 1, ms, rt.Overloaded), rt.Run("rate=1 y=2", 1, ms),
		rt.Run("rate=0 y=2", 2, ms))
	for _, f := range []*result.File{troubled(), search(), ladder, simulated(), rt.File(rt.Shop(1))} {
		valid := render(t, "json", f)
		for range *awkwardRounds {
			showEverything(t, []byte(value.ReplaceAllStringFunc(valid, func(old string) string {
				switch {
				case random.IntN(40) > 0:
					return old
				case old[2] == '"':
					return ": " + texts[random.IntN(len(texts))]
				}
				return ": " + numbers[random.IntN(len(numbers))]
			})))
		}
	}
}

var awkwardRounds = flag.Int("awkward", 25, "how many files TestAwkwardValues makes from each sample")

func BenchmarkReport(b *testing.B) {
	grid := func(side, repeats int) *result.File {
		var runs []result.Run
		for i := range side * side * repeats {
			cell := i / repeats
			run := rt.Run(fmt.Sprintf("consumers=%d prefetch=%d", 1+cell/side, 1+cell%side), float64(1000+50*cell+i%repeats),
				time.Duration(1+cell)*ms)
			run.Series = slices.Repeat(run.Series, 5)
			runs = append(runs, run)
		}
		return rt.File(runs...)
	}
	for _, c := range []struct {
		name string
		file *result.File
	}{{"one", troubled()}, {"100-cells", grid(10, 6)}, {"900-cells", grid(30, 1)}, {"40-repeats", grid(5, 40)},
		{"20000-consumers", crowd(5000, 20_000)}} {
		data := []byte(render(b, "json", c.file))
		b.Run("input="+c.name+"/format=read", func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				if _, err := result.Parse(data); err != nil {
					b.Fatal(err)
				}
			}
		})
		for _, format := range Formats() {
			b.Run("input="+c.name+"/format="+format.Name, func(b *testing.B) {
				for b.Loop() {
					if err := Write(io.Discard, format.Name, c.file); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
