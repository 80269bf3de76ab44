package verdict

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mqbench/mqbench/workloads/result"
	rt "github.com/mqbench/mqbench/workloads/result/resulttest"
)

const ms = time.Millisecond

func sentences(v Verdict) string {
	return strings.Join(slices.Concat([]string{v.Headline}, v.Details, v.Effects, v.Caveats), "\n")
}

func TestVerdicts(t *testing.T) {
	type runs = []result.Run
	paced := func(r *result.Run) { r.PredictedRate = r.DeliverRate }
	unfair := func(r *result.Run) { r.Fairness.Busy = 0.6 }
	late := func(r *result.Run) { r.Lateness = true }
	unused := func(r *result.Run) { r.MatcherUnused = true }
	untimed := func(r *result.Run) { r.Latency = result.Latency{} }
	fourCopies := func(r *result.Run) { r.PublishRate, r.Audit.Published = r.PublishRate/4, r.Audit.Published/4 }
	for name, c := range map[string]struct {
		runs  runs
		marks string // of each cell, in order
		says  []string
	}{
		"closed loop goes by rate, and names the cost": {
			runs{rt.Run("q=1", 100, ms), rt.Run("q=10", 1000, ms), rt.Run("q=100", 1500, 50*ms, unfair)}, ",,ahead",
			[]string{
				"q=100 leads with 1,500 msg/s, 50% more than the next (q=10) and 15× as much as the slowest (q=1).",
				"p99 50.0 ms, against 1.00 ms with q=1", "fairness 0.600, against 1.000", "single run",
			},
		},
		"a lower bound is not free of cost": {
			runs{rt.Run("q=1", 100, 50*ms), rt.Run("q=2", 900, 40*ms, rt.Unfinished)}, ",ahead", []string{"unknown cost in latency (p99 at least 40.0 ms)"},
		},
		"nor does it hide another cell's cost": {
			runs{rt.Run("q=1", 100, ms, rt.Unfinished), rt.Run("q=2", 100, 5*ms), rt.Run("q=3", 900, 90*ms)}, ",,ahead", []string{"against 5.00 ms with q=2"},
		},
		"a small gap in single runs is a tie": {
			runs{rt.Run("q=1", 1000, ms), rt.Run("q=2", 1100, ms)}, ",", []string{"No clear winner", "under 20%"},
		},
		"simulated time repeats closely": {
			runs{rt.Run("q=1", 1000, ms, paced), rt.Run("q=2", 1100, ms, paced)}, ",ahead", []string{"10% more than q=1", "under 5%"},
		},
		"latency parts tied leaders": {
			runs{rt.Run("q=1", 100, ms), rt.Run("q=10", 990, 5*ms), rt.Run("q=100", 1000, 90*ms)}, ",tied,tied",
			[]string{"q=100 and q=10 tie for the lead", "q=10 has the lowest latency"},
		},
		"faulty and incomplete cells never win": {
			runs{rt.Run("q=1", 100, ms), rt.Run("q=2", 200, ms), rt.Run("q=3", 900, ms, rt.Lossy), rt.Run("q=4", 900, ms, rt.Interrupted)}, ",ahead,,",
			[]string{"q=2 leads", "Not ranked: q=3 (audit faults) and q=4 (ended early).", "may be missing"},
		},
		"nothing to rank": {
			runs{rt.Run("q=1", 0, ms), rt.Run("q=2", 200, ms, rt.Lossy)}, ",", []string{"No cell can be ranked.", "q=1 (delivered nothing)"},
		},
		"fan-out is pointed out": {
			runs{rt.Run("w=simple", 1000, ms), rt.Run("w=pubsub", 2000, ms, fourCopies)}, ",ahead",
			[]string{"Fan-out inflates deliveries", "By messages published, w=simple is highest, at 1,000 msg/s."},
		},
		"repeats confirm a small gap": {
			slices.Concat(rt.Repeats("q=1", ms, 100, 101, 102, 103), rt.Repeats("q=2", ms, 105, 106, 107, 108)), ",best",
			[]string{"q=2 wins", "noise of 4 repeats"},
		},
		"repeats expose a large gap as noise": {
			slices.Concat(rt.Repeats("q=1", ms, 100, 100, 110, 300, 120, 310), rt.Repeats("q=2", ms, 90, 200, 210, 220, 230, 105)), ",",
			[]string{"No clear winner"},
		},
		"a significant but useless gap is a tie": {
			slices.Concat(rt.Repeats("q=1", ms, 1000, 1001, 1002, 1003), rt.Repeats("q=2", ms, 1005, 1006, 1007, 1008)), ",",
			[]string{"No clear winner"},
		},
		"three repeats name no winner": {
			slices.Concat(rt.Repeats("q=1", ms, 100, 101, 102), rt.Repeats("q=2", ms, 200, 201, 202)), ",ahead",
			[]string{"q=2 leads", "3 repeats are too few"},
		},
		"one offered rate goes by p99": {
			runs{rt.Run("rate=1000 w=ttl", 1001, 500*ms, late), rt.Run("rate=1000 w=exchange", 999, ms, late)}, ",ahead",
			[]string{"At 1,000 msg/s, w=exchange leads with p99 lateness 1.00 ms.", "500× as high"},
		},
		"microseconds do not part single runs": {
			runs{rt.Run("rate=10 q=1", 10, ms/20), rt.Run("rate=10 q=2", 10, ms/2)}, ",", []string{"No clear winner: every cell held 10.0 msg/s"},
		},
		"an overloaded cell cannot win on p99": {
			runs{rt.Run("rate=100 q=1", 50, ms, rt.Overloaded), rt.Run("rate=100 q=2", 100, 80*ms)}, ",ahead",
			[]string{"Only q=2 held 100 msg/s", "Overloaded at that rate: q=1."},
		},
		"nor can a lower bound": {
			runs{rt.Run("rate=100 q=1", 100, ms, rt.Unfinished), rt.Run("rate=100 q=2", 100, 80*ms)}, ",", []string{"No clear winner", "p99 at least"},
		},
		"no cell held": {
			runs{rt.Run("rate=100 q=1", 20, ms, rt.Overloaded), rt.Run("rate=100 q=2", 50, ms, rt.Overloaded)}, ",ahead",
			[]string{"No cell held 100 msg/s", "q=2 leads with 50.0 msg/s"},
		},
		"a sweep of the rate": {
			runs{rt.Run("rate=400", 300, time.Second, rt.Overloaded), rt.Run("rate=100", 100, ms), rt.Run("rate=200", 200, 9*ms), rt.Run("rate=0", 310, ms)},
			",,highest,", []string{"Held up to 200 msg/s, with p99 9.00 ms. At 400 msg/s the consumers could not keep up", "rate=0 delivered 310 msg/s"},
		},
		"a faulty rate is not one that held": {
			runs{rt.Run("rate=100", 100, ms), rt.Run("rate=200", 200, ms, rt.Lossy)}, "highest,", []string{"Held every ranked rate up to 100 msg/s", "rate=200 (audit faults)"},
		},
		"nor is a faulty cell among all those that held": {
			runs{rt.Run("rate=10 q=1", 10, ms), rt.Run("rate=10 q=2", 10, ms), rt.Run("rate=10 q=3", 1, ms, rt.Overloaded, rt.Lossy)}, ",,",
			[]string{"every ranked cell held"},
		},
		"a cell without latency may still have delivered": {
			runs{rt.Run("q=1", 100, ms), rt.Run("q=2", 200, ms, untimed)}, ",", []string{"q=2 (no latency measured)"},
		},
		"the top of a range may be a lower bound": {
			runs{rt.Run("rate=10 q=1", 10, ms), rt.Run("rate=10 q=2", 10, 2*ms, rt.Unfinished)}, ",", []string{"p99 1.00 ms to at least 2.00 ms"},
		},
		"the next cell is the tied one": {
			runs{rt.Run("q=1", 100, ms), rt.Run("q=2", 500, ms), rt.Run("q=3", 990, ms), rt.Run("q=4", 1000, ms)}, ",,tied,tied",
			[]string{"2.0× as much as q=2 and 10× as much as q=1"},
		},
		"an unused matcher is not ranked": {
			runs{rt.Run("matcher=trie", 900, ms, unused), rt.Run("matcher=regex", 100, ms, unused)}, ",", []string{"No matcher is ranked"},
		},
		"nor does it win beside another setting": {
			runs{
				rt.Run("matcher=trie q=1", 200, ms, unused), rt.Run("matcher=trie q=9", 900, ms, unused),
				rt.Run("matcher=regex q=1", 100, ms, unused), rt.Run("matcher=regex q=9", 600, ms, unused),
			},
			",tied,,tied", []string{"matcher: no clear effect.", "the matcher plays no part"},
		},
		"a rate that holds above an overload": {
			runs{rt.Run("rate=100", 90, ms, rt.Overloaded), rt.Run("rate=200", 200, ms)}, ",", []string{"Did not hold even 100 msg/s", "held again"},
		},
		"a sweep of the rate and more": {
			runs{rt.Run("rate=1 y=1", 1, ms), rt.Run("rate=1 y=2", 1, ms), rt.Run("rate=2 y=1", 1, ms, rt.Overloaded), rt.Run("rate=2 y=2", 2, ms)},
			",,,highest", []string{"y=2 held the highest rate: 2.00 msg/s", "y=1 held up to 1.00 msg/s"},
		},
		"each setting's effect": {
			runs{rt.Run("m=a q=1", 100, ms), rt.Run("m=a q=9", 400, ms), rt.Run("m=b q=1", 102, ms), rt.Run("m=b q=9", 408, ms)}, ",tied,,tied",
			[]string{"m: no clear effect.", "q: 9 did best. On average, throughput was 75% lower with 1."},
		},
		"an effect that reverses": {
			runs{rt.Run("m=a q=1", 100, ms), rt.Run("m=a q=9", 900, ms), rt.Run("m=b q=1", 150, ms), rt.Run("m=b q=9", 200, ms)}, ",ahead,,",
			[]string{"m: a did best.", "With q=1, though, b beat a."},
		},
		"one cell with faults": {runs{rt.Run("q=1", 100, ms, rt.Lossy)}, "", []string{"The audit found faults: 3 lost."}},
	} {
		t.Run(name, func(t *testing.T) {
			f := rt.File(c.runs...)
			cells := f.Cells()
			v, marks := Of(f, cells)
			var got []string
			for _, cell := range cells {
				got = append(got, string(marks[cell]))
			}
			if strings.Join(got, ",") != c.marks {
				t.Errorf("marks %q, want %q", got, c.marks)
			}
			for _, want := range c.says {
				if !strings.Contains(sentences(v), want) {
					t.Errorf("no %q in:\n%s", want, sentences(v))
				}
			}
		})
	}
}

func TestMatchersCompeteOnEqualBindings(t *testing.T) {
	run := func(settings string, ns, bytes float64) result.MatchRun {
		return result.MatchRun{Params: rt.Params(settings), NsPerMatch: ns, BytesPerBinding: bytes}
	}
	f := result.MatchFile{Runs: []result.MatchRun{
		run("matcher=trie n=1", 50, 100), run("matcher=cached n=1", 52, 100), run("matcher=trie n=2", 500, 100), run("matcher=cached n=2", 100, 300),
		run("matcher=trie n=3", 900, 100), // alone, and so no case
	}}
	cells := f.Cells()
	v, marks := OfMatch([]string{"matcher", "n"}, cells)
	for _, want := range []string{
		"Of 2 cases, cached is fastest in 1.", "n=1: trie and cached tie", "n=2: cached leads at 100 ns a match; trie takes 5.0× as long.", "3.0× the memory",
	} {
		if !strings.Contains(sentences(v), want) {
			t.Errorf("no %q in:\n%s", want, sentences(v))
		}
	}
	if len(marks) != 1 || marks[cells[3]] != Ahead {
		t.Errorf("marks %v", marks)
	}
}
