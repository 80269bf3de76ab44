package core_test

import (
	"archive/zip"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/matchers"
	"github.com/mqbench/mqbench/topology/traffic"
)

func TestRoutesAsRabbitMQDid(t *testing.T) {
	archive, err := zip.OpenReader("testdata/routing.zip")
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	root := t.TempDir()
	if err := os.CopyFS(root, archive); err != nil {
		t.Fatal(err)
	}
	cases, err := fs.ReadDir(archive, ".")
	if err != nil {
		t.Fatal(err)
	}
	messages := 0
	for _, c := range cases {
		file, err := definitions.Load(filepath.Join(root, c.Name(), "definitions.json"), "", nil)
		if err != nil {
			t.Fatal(err)
		}
		lines, err := traffic.Load(filepath.Join(root, c.Name(), "messages.jsonl"), "", nil)
		if err != nil {
			t.Fatal(err)
		}
		messages += len(lines)
		for _, matcher := range matchers.Names() {
			t.Run(c.Name()+"/"+matcher, func(t *testing.T) { replay(newFixture(t, withMatcher(t, matcher)), file.Topology, lines) })
		}
		t.Run(c.Name()+"/resolved", func(t *testing.T) {
			f := newFixture(t, core.Options{Shards: 1})
			resolved, err := file.Topology.Resolved()
			f.ok(err)
			replay(f, resolved, lines)
		})
	}
	if len(cases) != 101 || messages != 4218 {
		t.Errorf("checked %d cases and %d messages, want 101 and 4218", len(cases), messages)
	}
}

// replay checks each line by Route, by Trace, and by publishing all as one batch.
func replay(f fixture, topology core.Topology, lines []traffic.Line) {
	f.ok(f.Declare(topology))
	batch := make([]core.Publishing, len(lines))
	for i := range lines {
		batch[i] = core.Publishing{Message: &lines[i].Message, ID: core.ID{Lo: uint64(i)}}
	}
	p := f.NewPublisher()
	f.ok(second(p.PublishBatch(batch)))
	delivered := make([][]string, len(lines))
	for _, q := range f.Queues() {
		for _, d := range dispatched(f.consume(q.Name, 0)) {
			delivered[d.ID.Lo] = append(delivered[d.ID.Lo], q.Name)
		}
	}
	for i, line := range lines {
		routed, err := f.Route(&line.Message, nil)
		f.ok(err)
		trace, err := f.Trace(&line.Message)
		f.ok(err)
		var explained []string
		for _, hop := range trace.Hops {
			for _, binding := range hop.Matched {
				if !binding.ToExchange {
					explained = append(explained, binding.Destination)
				}
			}
		}
		slices.Sort(routed)
		slices.Sort(explained)
		for way, got := range map[string][]string{
			"publishing": delivered[i], "Route": routed, "Trace": trace.Queues, "Trace's bindings": slices.Compact(explained),
		} {
			if !slices.Equal(got, line.Queues) {
				f.t.Errorf("line %d by %s: got %q, want %q", line.Number, way, got, line.Queues)
			}
		}
		if outcome := p.Outcomes()[i]; (outcome == core.Unroutable) != (len(line.Queues) == 0) {
			f.t.Errorf("line %d: outcome %d for the queues %q", line.Number, outcome, line.Queues)
		}
	}
}
