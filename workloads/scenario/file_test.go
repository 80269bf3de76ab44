package scenario

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The file was stored with the first release, and must read the same in every later one.
func TestStoredScenarioOpensWhole(t *testing.T) {
	file, err := ReadFile("testdata/format-1.yaml", nil)
	if err != nil {
		t.Fatal(err)
	}
	var values Values
	for _, entry := range file.Entries {
		for _, value := range entry.Values {
			if err := values.Set(entry.Name, value); err != nil {
				t.Fatalf("%s: %v", entry.Name, err)
			}
		}
	}
	m, err := values.Expand()
	if err != nil {
		t.Fatal(err)
	}
	got := describe(m, "matcher", "prefetch")
	if want := "trie/10 trie/100 cached/10 cached/100"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	s := m.Cells[0]
	got = fmt.Sprintln(s.Workload, s.Queues, s.Bindings, s.Keys, s.KeyDist, s.Size, s.Seed, s.Shards, s.Producers,
		s.Arrival, s.RateSteps, s.Batch, s.InFlight, s.Churn, s.Consumers, s.AckEvery, s.AutoAck, s.Work, s.RTT,
		s.Backlog, s.Duration, s.Warmup, s.Repeat, s.Thresholds, s.Instance)
	want := "topic 8 500 2000 uniform 1024 7 16 2 poisson [{1000 2s} {0 1s}] 32 5000 10 3 5 false [1ms 1ms 10ms] 2ms 100 6s 1s 3 " +
		"{250ms 100 0.5} 1/2\n"
	if got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestPathsAreRelativeToTheFile(t *testing.T) {
	file, err := parseFile("folder/s.yaml", []byte("definitions: a.json\ntraffic: '-'"))
	if err != nil || file.Entries[0].Values[0] != filepath.Join("folder", "a.json") || file.Entries[1].Values[0] != "-" {
		t.Errorf("got %v, %v", file, err)
	}
}

func TestBadFilesNameTheCause(t *testing.T) {
	for content, reason := range map[string]string{
		"# nothing":             "empty",
		"- a":                   "line 1: a scenario is a mapping",
		"rate: 1\nrate: 2":      "line 2: \"rate\" is already set on line 1",
		"rate:":                 "needs a plain value",
		"rate: {a: 1}":          "needs a plain value",
		"rate: []":              "needs from 1",
		"seed: [1, 2]":          "one value",
		"rate: 1\n---\nrate: 2": "one YAML document",
		"rate: 1\n  x: [":       "line 2",
	} {
		if _, err := parseFile("s.yaml", []byte(content)); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%q: got %v, want %q", content, err, reason)
		}
	}
}

func FuzzScenarioFile(f *testing.F) {
	stored, err := os.ReadFile("testdata/format-1.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(stored)
	f.Add([]byte(shop))
	f.Add([]byte("rate: &a [1, 2]\nchurn: *a\n---\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if strings.Contains(string(data), "file:") {
			return
		}
		file, values, err := read("s.yaml", string(data), "")
		if err != nil {
			return
		}
		if written, err := Rewrite(file, &Values{}, nil, "."); err != nil {
			t.Error(err)
		} else if _, _, err := read("s.yaml", string(written), ""); err != nil {
			t.Errorf("%v in\n%s", err, written)
		}
		if m, err := values.Expand(); err == nil && (len(m.Cells) == 0 || len(m.Cells) > MaxCells) {
			t.Errorf("%d cells", len(m.Cells))
		}
	})
}
