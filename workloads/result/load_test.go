package result_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/mqbench/mqbench/workloads/result"
	rt "github.com/mqbench/mqbench/workloads/result/resulttest"
)

func encode(t *testing.T, file any) string {
	t.Helper()
	data, err := json.Marshal(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestReadGivesBackWhatWasWritten(t *testing.T) {
	want := rt.File(rt.Run(`rate=10 on=true name="]}\`, 5, ms, rt.Overloaded, rt.Simulated, rt.Stalled), rt.Shop(2))
	data := "\uFEFF" + strings.Replace(encode(t, want), "{", `{"added_later": [1, 2],`, 1)
	if got, err := result.Read("-", strings.NewReader(data)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v (%v)\nwant %+v", got, err, want)
	}
}

func TestMatchFilesAreToldApart(t *testing.T) {
	want := &result.MatchFile{Format: 1, Runs: []result.MatchRun{{Params: rt.Params("matcher=trie"), NsPerMatch: 70}}}
	if got, err := result.Parse([]byte(encode(t, want))); err != nil || got.Runs != nil || !reflect.DeepEqual(got.Match, want) {
		t.Errorf("got %+v (%v)", got, err)
	}
	if _, err := result.Read("-", strings.NewReader(encode(t, want))); err == nil || !strings.Contains(err.Error(), "matcher timings") {
		t.Errorf("got %v", err)
	}
}

func TestParseRefuses(t *testing.T) {
	changed := func(change func(*result.Run)) string { return encode(t, rt.File(rt.Run("q=1", 1, ms, change))) }
	histogram := func(h *hdrhistogram.Histogram, count int64) string {
		if err := h.RecordValues(1, count); err != nil {
			t.Fatal(err)
		}
		return changed(func(r *result.Run) { r.Latency.Histogram, _ = result.Encode(h) })
	}
	for _, c := range [][2]string{
		{"", "not a JSON result file"},
		{"matcher,prefetch\n", "not a JSON result file"},
		{`[1]`, "holds a JSON array"},
		{`{"queues": []}`, `has no "format"`},
		{`{"format": 1, "runs": []}`, "holds no runs"},
		{`{"format": 2, "runs": {"laid": "out anew"}}`, "has result format 2, and this mqbench reads format 1"},
		{"{\n\"format\": 1,\n\"runs\": [{", "line 3: unexpected end"},
		{"{\"format\": 1,\n\"runs\": [{\"deliver_rate\": \"high\"}]}", "line 2: runs.deliver_rate cannot be a JSON string"},
		{`{"format": 1, "runs": [{"started": "noon"}]}`, `"started" is "noon", not an RFC 3339 time`},
		{`{"format": 1, "runs": [{}]}`, `run 1: has no "params"`},
		{`{"format": 1, "swept": [` + strings.Repeat(`"q",`, result.MaxSwept) + `"q"], "runs": [{}]}`, "sweeps more than 16"},
		{`{"format": 1, "swept": ["q", "q"], "runs": [{}]}`, `sweeps "q" twice`},
		{changed(func(r *result.Run) {
			for i := range result.MaxParams {
				r.Params[strconv.Itoa(i)] = result.Value{Text: "x"}
			}
		}), "more than 120000 params"},
		{`{"format": 1, "runs": [{"params": {"q": []}}]}`, "a param must be"},
		{`{"format": 1, "instance": {"index": 4, "count": 3}, "runs": [{}]}`, "no instance 4/3"},
		{strings.Repeat("[", 1000), "nests deeper"},
		{`{"runs": [` + strings.Repeat("{},", result.MaxRuns), "more than 10,000 runs"},
		{`{"runs": [{"consumers": [` + strings.Repeat("0,", result.MaxEntries), "more than 5,000,000"},
		{`{"runs": [{"queues": [` + strings.Repeat("{},", result.MaxParts), "more than 1,000,000 queues"},
		{changed(func(r *result.Run) { r.DeliverRate = 1e300 }), "out of range"},
		{changed(func(r *result.Run) { r.Audit.Lost = -1 }), "audit.lost is out of range"},
		{changed(func(r *result.Run) { r.Latency.P99 = -1 }), "latency is negative"},
		{changed(func(r *result.Run) { r.Series = make([]result.Point, result.MaxPoints+1) }), "more than 600 points"},
		{changed(func(r *result.Run) { r.Latency.Histogram = r.Latency.Histogram[:40] }), "decoding a histogram"},
		{changed(func(r *result.Run) { r.Clock = "sundial" }), `its clock is "sundial"`},
		{encode(t, rt.File(rt.Run("q=1", 1, ms), rt.Run("q=1", 1, ms, rt.Simulated))), "different clocks"},
		{changed(func(r *result.Run) { r.Queues = []result.Queue{{Recovery: new(-1.0)}} }), "out of range"},
		{changed(func(r *result.Run) { r.Services = []result.Service{{Done: result.Latency{Mean: -1}}} }), "latency is negative"},
		{changed(func(r *result.Run) { r.Steps = make([]result.Step, result.MaxSteps+1) }), "more than 100 steps"},
		{histogram(hdrhistogram.New(1, 1000, 1), 1), "does not cover 1 ns to 1 h"},
		{histogram(result.NewHistogram(), 1<<62), "holds more than"},
	} {
		if _, err := result.Parse([]byte(c[0])); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.60q: got %v, want %q", c[0], err, c[1])
		}
	}
}

// A file that a release wrote must lose nothing when a later one reads it.
func TestFormat1OpensWhole(t *testing.T) {
	paths, _ := filepath.Glob("testdata/format1*.json")
	if len(paths) == 0 {
		t.Fatal("no recorded files")
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		f, err := result.Read(path, nil)
		if err != nil {
			t.Fatal(err)
		}
		var recorded, kept any
		if err := errors.Join(json.Unmarshal(data, &recorded), json.Unmarshal([]byte(encode(t, f)), &kept)); err != nil {
			t.Fatal(err)
		}
		wantAll(t, path, recorded, kept)
		for _, run := range f.Runs {
			h, err := run.Latency.Histogram.Decode()
			if err != nil {
				t.Fatal(err)
			}
			want := run.Latency
			want.Histogram, want.Mean = "", time.Duration(h.Mean()) // these files have no mean
			if got := result.NewLatency(h, want.Unfinished, want.UnfinishedFrom); !reflect.DeepEqual(got, want) {
				t.Errorf("%s: the histogram gives %+v, but the file says %+v", path, got, want)
			}
		}
	}
}

// wantAll checks that got has every value of the JSON tree want. It may have more fields.
func wantAll(t *testing.T, path string, want, got any) {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, value := range want {
			wantAll(t, path+"."+name, value, fields[name])
		}
	case []any:
		elements, _ := got.([]any)
		if len(elements) != len(want) {
			t.Fatalf("%s has %d elements, want %d", path, len(elements), len(want))
		}
		for i := range want {
			wantAll(t, path, want[i], elements[i])
		}
	default:
		if got != want {
			t.Errorf("%s is %v, want %v", path, got, want)
		}
	}
}
