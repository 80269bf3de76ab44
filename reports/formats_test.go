package reports

import (
	"encoding/csv"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"golang.org/x/perf/benchfmt"

	"github.com/mqbench/mqbench/workloads/result"
	rt "github.com/mqbench/mqbench/workloads/result/resulttest"
)

const markup = "=1+1|<img src=x>[a](http://b)\x1b[2J\r\n"

// hostile has markup in every place that holds a user's text.
func hostile() *result.File {
	fill := func(r *result.Run) {
		r.Params[markup] = result.Value{Text: markup + r.Params["q"].Text}
		r.Consumers[0].Queue, r.Notes, r.Warnings = markup[:16], []string{markup}, []string{markup}
		r.Audit.Unroutable, r.Audit.UnroutableKeys = 1, []result.KeyCount{{Exchange: markup, RoutingKey: markup, Count: 1}}
	}
	f := rt.File(rt.Run("q=a", 100, ms, fill), rt.Run("q=b", 200, ms, fill),
		rt.Run("q=c", 1, ms, fill, func(r *result.Run) { r.Incomplete = markup }))
	f.Swept, f.Command = []string{markup}, []string{"mqbench", markup}
	f.Environment = result.Environment{Version: markup, Go: markup, OS: markup, Arch: markup, CPU: markup, Broker: markup}
	return f
}

// hostileShop has markup in every name of a system.
func hostileShop(others int) *result.File {
	r := rt.Shop(others)
	rt.Stalled(&r)
	r.Flows[0].Name, r.Forms[0].Text, r.Stalls[0].Queues[0], r.Audit.Unverified, r.Latency.Doubt = markup, markup, markup, markup, markup
	long := func(name string) string { return markup + strings.Repeat("W広", 40) + name }
	for i := range r.Flows[0].Queues {
		r.Flows[0].Queues[i] = long(r.Flows[0].Queues[i])
	}
	for i := range r.Queues {
		r.Queues[i].Name = long(r.Queues[i].Name)
	}
	for i := range r.Services {
		r.Services[i].Name, r.Services[i].Queue = long(r.Services[i].Name), long(r.Services[i].Queue)
	}
	return rt.File(r)
}

func TestEveryFormatSaysWhatIsSimulatedOrDoubted(t *testing.T) {
	for _, format := range Formats() {
		got := strings.Join(strings.Fields(html.UnescapeString(render(t, format.Name, simulated()))), " ")
		if !strings.Contains(got, simulatedRemark) && !strings.Contains(got, `"clock": "virtual"`) {
			t.Errorf("%s does not say that it is simulated", format.Name)
		}
		if !strings.Contains(got, string(result.SlowQueue)) && !strings.Contains(got, "p99-doubted-ns") {
			t.Errorf("%s does not mark the doubted p99", format.Name)
		}
	}
}

func TestReleasedCSVColumnsKeepTheirPlaces(t *testing.T) {
	const released = "repeat,measured_s,publish_rate,deliver_rate,predicted_rate,offered_rate,overloaded,limit," +
		"min_ns,p50_ns,p90_ns,p99_ns,p999_ns,max_ns,lower_bounds,lateness," +
		"confirm_min_ns,confirm_p50_ns,confirm_p90_ns,confirm_p99_ns,confirm_p999_ns,confirm_max_ns,fairness_messages,fairness_busy," +
		"published,unsent,unroutable,expected,delivered,dropped,undrained,unaccepted,lost,duplicated,misrouted,reordered," +
		"redelivered,dead_lettered,confirmed,nacked,unconfirmed,returned,generator_cores,outages,blocked_s,incomplete,warnings,"
	if got := render(t, "csv", rt.File(rt.Run("q=1", 1, ms))); !strings.HasPrefix(got, "q,"+released) {
		t.Errorf("got %s", got)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	single := hostile()
	single.Runs = single.Runs[:1]
	for _, f := range []*result.File{hostile(), single, hostileShop(6)} {
		for _, format := range Formats() {
			if strings.ContainsAny(render(t, format.Name, f), "\x1b\r") {
				t.Errorf("%s has a control character", format.Name)
			}
		}
		if page := render(t, "html", f); strings.Contains(page, "<img") || !strings.Contains(page, "&lt;img src=x&gt;") {
			t.Error("HTML does not escape a tag")
		}
		page := render(t, "markdown", f)
		if strings.Contains(page, "1|") || strings.Contains(page, "[a]") || !strings.Contains(page, `=1+1\|\<img src=x\>\[a\](http\://b)`) {
			t.Errorf("Markdown is not escaped:\n%s", page)
		}
		rows, err := csv.NewReader(strings.NewReader(render(t, "csv", f))).ReadAll()
		if err != nil || len(rows) != 1+len(f.Runs) {
			t.Fatalf("%d rows (%v)", len(rows), err)
		}
		for _, row := range rows {
			for _, cell := range row {
				if strings.Contains(cell, "=1+1") && !strings.HasPrefix(cell, "'=") && !strings.HasPrefix(cell, "queue.") {
					t.Errorf("a spreadsheet would run %q", cell)
				}
			}
		}
	}
}

func TestMarkdownParagraphsOpenNoBlock(t *testing.T) {
	for _, note := range []string{"+ a", "1. a", "===", "---"} {
		f := rt.File(rt.Run("q=1", 1, ms, func(r *result.Run) { r.Notes = []string{note} }))
		if page := render(t, "markdown", f); strings.Contains(page, "\n"+note+"\n") ||
			!strings.Contains(strings.ReplaceAll(page, `\`, ""), "\n"+note+"\n") {
			t.Errorf("%q is missing, or not escaped, in\n%s", note, page)
		}
	}
}

func TestBenchstatReadsTheSameFigures(t *testing.T) {
	f := matrix()
	reader := benchfmt.NewReader(strings.NewReader(render(t, "benchstat", f)), "test")
	runs := f.Runs
	for reader.Scan() {
		switch record := reader.Result().(type) {
		case *benchfmt.SyntaxError:
			t.Fatal(record)
		case *benchfmt.Result:
			rate, _ := record.Value("delivered/s")
			p99, _ := record.Value("p99-sec")
			run := runs[0]
			if runs = runs[1:]; rate != run.DeliverRate || (time.Duration(p99*1e9)-run.Latency.P99).Abs() > 1 {
				t.Errorf("%s: %v/s and %v s", record.Name, rate, p99)
			}
			if want := "Run/" + strings.ReplaceAll(run.Params.Label(f.Swept), " ", "/"); record.Name.String() != want {
				t.Errorf("name %s, want %s", record.Name, want)
			}
		}
	}
	if len(runs) > 0 {
		t.Errorf("%d runs are missing", len(runs))
	}
}

func TestIntervalLogHoldsEachRun(t *testing.T) {
	later := func(r *result.Run) { r.Started = r.Started.Add(2500 * ms) }
	for tags, f := range map[string]*result.File{
		",":                 rt.File(rt.Run("q=1", 1, ms), rt.Run("q=1", 1, 7*ms, later)),
		"q=1;w=1_2,q=2;w=3": rt.File(rt.Run("q=1 w=1,2", 1, ms), rt.Run("q=2 w=3", 1, 7*ms, later, rt.Unfinished)),
	} {
		reader := hdrhistogram.NewHistogramLogReader(strings.NewReader(render(t, "hlog", f)))
		for i, tag := range strings.Split(tags, ",") {
			h, err := reader.NextIntervalHistogram()
			if err != nil || h == nil {
				t.Fatalf("interval %d: %v", i, err)
			}
			run := f.Runs[i]
			if h.Tag() != tag || h.ValueAtPercentile(99) != int64(run.Latency.P99) || h.StartTimeMs() != run.Started.UnixMilli() ||
				h.EndTimeMs()-h.StartTimeMs() != 2000 {
				t.Errorf("interval %d: tag %q, p99 %d, from %d to %d", i, h.Tag(), h.ValueAtPercentile(99), h.StartTimeMs(), h.EndTimeMs())
			}
		}
	}
}

func TestMetricsCountAcrossRuns(t *testing.T) {
	m := NewMetrics()
	wantLines := func(lines ...string) {
		t.Helper()
		response := httptest.NewRecorder()
		m.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		body, _ := io.ReadAll(response.Body)
		for _, line := range lines {
			if !strings.Contains(string(body), "\nmqbench_"+line+"\n") {
				t.Errorf("no %q in:\n%s", line, body)
			}
		}
	}
	m.Simulated.Store(true)
	wantLines("published_total 0", "simulated 1")
	first, second := rt.Params("key-dist=zipf prefetch=1"), rt.Params("key-dist=zipf prefetch=2")
	m.Observe(first, result.Point{}, 10, 20)
	m.Observe(first, result.Point{DeliverRate: 7, P99: 250 * ms, Depth: 3}, 30, 60)
	wantLines("published_total 30", "delivered_total 60", "deliver_rate 7", "latency_p99_seconds 0.25", "queue_depth 3",
		`run_info{key_dist="zipf",prefetch="1"} 1`)
	m.Observe(first, result.Point{}, 30, 60, result.QueueLevel{Name: "a\"b", Depth: 4, DeliverRate: 9, P99: time.Second})
	wantLines(`queue_ready{queue="a\"b"} 4`, `queue_deliver_rate{queue="a\"b"} 9`, `queue_latency_p99_seconds{queue="a\"b"} 1`)
	m.Observe(rt.Params("1st.ack-every=2"), result.Point{}, 0, 0)
	wantLines(`run_info{x1st_ack_every="2"} 1`)
	m.Observe(first, result.Point{}, 5, 5)      // a repeat
	m.Observe(second, result.Point{}, 100, 100) // another cell
	wantLines("published_total 135", "delivered_total 165", `run_info{key_dist="zipf",prefetch="2"} 1`)
}
