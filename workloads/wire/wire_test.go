package wire

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
	"github.com/mqbench/mqbench/workloads/target"
)

func newWire(epoch int64) *Wire {
	w := New(result.Instance{Index: 2, Count: 3})
	w.Epoch = time.Unix(epoch, 0)
	return w
}

func TestStampsCrossToAnotherClock(t *testing.T) {
	first, second, consumer := newWire(1000), newWire(1000), newWire(1003)
	stamp, marks := target.NewStamp(7, 1<<40, 5*time.Second), consumer.Reader()
	for index, w := range []*Wire{first, second} {
		for _, reader := range []Reader{marks, marks, consumer.Reader()} {
			if got := reader.Stamp(w.Mark(stamp)); got != target.NewStamp(index, 1<<40, 2*time.Second) {
				t.Errorf("run %d: got %+v", index, got)
			}
		}
		if got := consumer.Source(index); got != (Source{w.Run, 7}) {
			t.Errorf("source %d is %+v", index, got)
		}
	}
	if first.Own(first.Mark(stamp)) != stamp || first.Own(second.Mark(stamp)).ID != Foreign {
		t.Error("a run must know its own marks, and no others")
	}
}

func TestTooManySourcesAreForeign(t *testing.T) {
	sender, marks := newWire(1), newWire(1).Reader()
	for run := range uint64(mostSources + 2) {
		sender.Run = run
		if got := marks.Stamp(sender.Mark(target.Stamp{})); (got.ID == Foreign) != (run >= mostSources) {
			t.Fatalf("run %d: got %+v", run, got)
		}
	}
}

// FuzzMark checks that only what Mark can write counts as sent by publish.
func FuzzMark(f *testing.F) {
	valid := newWire(1).Mark(target.NewStamp(1, 2, 3))
	for _, mark := range []string{valid, valid[1:], valid + "0", "g" + valid[1:], "", strings.Repeat("0", 48), strings.Repeat("f", 48)} {
		f.Add(mark)
	}
	f.Fuzz(func(t *testing.T, mark string) {
		w := newWire(1_800_000_000)
		stamp := w.Reader().Stamp(mark)
		if stamp.ID == Foreign {
			return
		}
		source := w.Source(stamp.Producer())
		w.Run = source.Run
		again := w.Mark(target.NewStamp(source.Producer, stamp.Sequence(), stamp.Time))
		if !strings.EqualFold(again, mark) || source.Producer >= scenario.MaxProducers {
			t.Errorf("%q was read as %q", mark, again)
		}
	})
}

func TestPlaceholdersChangeWithEachMessage(t *testing.T) {
	const uuid = `[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}`
	form := regexp.MustCompile(`^(\d+) (` + uuid + `) \d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$`)
	filling, template, last := newWire(1).Filling(), NewTemplate([]byte("{{seq}} {{uuid}} {{now}}")), ""
	for _, seq := range []string{"2", "5", "8"} { // instance 2 of 3
		filling.Next()
		got := form.FindStringSubmatch(string(filling.Fill(template, new([]byte))))
		if got == nil || got[1] != seq || got[2] == last {
			t.Fatalf("message %s: got %q", seq, got)
		}
		last = got[2]
	}
}

// FuzzTemplate checks that all but the placeholders is sent byte for byte.
func FuzzTemplate(f *testing.F) {
	for _, text := range []string{"", "{{seq}}", "{{{seq}}}{{seq}}", "{{ now }}{{NOW}}{{now}", "\xff{{uuid}}\x00{{now}}\r\n{{uuid}}"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		filling, template := newWire(1).Filling(), NewTemplate([]byte(text))
		got := string(filling.Fill(template, new([]byte)))
		want := strings.NewReplacer("{{seq}}", "2", "{{uuid}}", string(filling.uuid), "{{now}}", string(filling.now)).Replace(text)
		if got != want || len(got) > template.Longest() {
			t.Errorf("got %q, want %q within %d bytes", got, want, template.Longest())
		}
	})
}
