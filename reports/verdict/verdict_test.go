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
	run, repeats, virtual := rt.Run, rt.Repeats, rt.Simulated
	paced := func(r *result.Run) { r.PredictedRate = r.DeliverRate }
	unfair := func(r *result.Run) { r.Fairness.Busy = 0.6 }
	late := func(r *result.Run) { r.Lateness = true }
	unused := func(r *result.Run) { r.MatcherUnused = true }
	unsteady := func(r *result.Run) { r.RateDoubt = result.Unsteady }
	slow := func(r *result.Run) { r.Latency.Doubt, r.Latency.Needs = result.SlowQueue, 50 }
	crowdedOut := func(r *result.Run) { r.Generator.Cores /= 3 }
	fourCopies := func(r *result.Run) { r.PublishRate, r.Audit.Published = r.PublishRate/4, r.Audit.Published/4 }
	staff := func(n int) func(*result.Run) { return func(r *result.Run) { r.Consumers = make([]result.Consumer, n) } }
	calm := rt.Shop(2)
	calm.Queues, calm.Services = calm.Queues[:3], calm.Services[:2]
	level := calm
	level.Steps = nil
	swamped := rt.Shop(2)
	swamped.Queues[1].Overloaded, swamped.Queues[1].DeliverRate = true, 50
	payments := func(change func(*result.Queue)) runs {
		shop := rt.Shop(2)
		change(&shop.Queues[3])
		return runs{shop}
	}
	for name, c := range map[string]struct {
		runs   runs
		target time.Duration
		marks  string // of each cell, in order
		says   []string
	}{
		"closed loop goes by rate, and names the cost": {
			runs: runs{run("q=1", 100, ms), run("q=10", 1000, ms), run("q=100", 2500, 50*ms, unfair)}, marks: ",,best",
			says: []string{"q=100 wins, with 2,500 msg/s", "60% lower with q=10 and 96% lower with q=1", "50.0 ms, against 1.00 ms",
				"fairness 0.600"},
		},
		"one run on a processor names no leader on a gap that a rerun may not repeat": {
			runs: runs{run("q=1", 1000, ms), run("q=2", 1800, 90*ms)}, marks: ",", says: []string{"No clear winner", "--repeat 6"},
		},
		"nor on one that other programs explain": {runs: runs{run("q=1", 1000, ms, crowdedOut), run("q=2", 3000, ms)}, marks: ","},
		"simulated time repeats closely":         {runs: runs{run("q=1", 1000, ms, paced), run("q=2", 1100, ms, paced)}, marks: ",best"},
		"latency parts rates that tie": {
			runs: runs{run("q=1", 100, ms, paced), run("q=5", 980, 25*ms, paced), run("q=100", 1000, 250*ms, paced)}, marks: ",best,",
			says: []string{"tie in rate", "q=5 wins on latency", "10× as high with q=100"},
		},
		"a doubted rate ranks nothing": {
			runs: runs{run("q=5", 1000, ms, paced), run("q=100", 1160, ms, paced, unsteady)}, marks: ",",
			says: []string{"No winner can be named", "q=100 (not steady)", "--warmup"},
		},
		"unless the consumers' limit bounds it": {
			runs: runs{run("q=5", 1000, 30*ms, paced),
				run("q=100", 1160, 900*ms, unsteady, rt.Unfinished, func(r *result.Run) { r.PredictedRate = 1000 })},
			marks: "best,", says: []string{"tie in rate, at about 1,000 msg/s", "at least 30× as high with q=100"},
		},
		"faulty and incomplete cells never win": {
			runs:  runs{run("q=1", 100, ms), run("q=2", 300, ms), run("q=3", 900, ms, rt.Lossy), run("q=4", 900, ms, rt.Interrupted)},
			marks: ",best,,", says: []string{"Not ranked: q=3 (audit faults) and q=4 (ended early).", "may be missing"},
		},
		"nothing to rank": {
			runs: runs{run("q=1", 0, ms), run("q=2", 200, ms, rt.Lossy)}, marks: ",", says: []string{"No cell can be ranked."},
		},
		"fan-out is pointed out": {
			runs: runs{run("w=simple", 1000, ms), run("w=pubsub", 3000, ms, fourCopies)}, marks: ",best",
			says: []string{"1.00 to 4.00 copies"},
		},
		"repeats confirm a smaller gap": {
			runs: slices.Concat(repeats("q=1", ms, 100, 101, 102, 103), repeats("q=2", ms, 115, 116, 117, 118)), marks: ",best",
		},
		"repeats expose a large gap as noise": {
			runs:  slices.Concat(repeats("q=1", ms, 100, 100, 110, 300, 120, 310), repeats("q=2", ms, 90, 200, 210, 220, 230, 105)),
			marks: ",", says: []string{"No clear winner"},
		},
		"a gap that another process may not have is a tie": {
			runs: slices.Concat(repeats("q=1", ms, 100, 101, 102, 103), repeats("q=2", ms, 105, 106, 107, 108)), marks: ",",
			says: []string{"tie in rate"},
		},
		"queue types differ in more than speed": {
			runs: runs{run("queue-type=classic", 900, ms), run("queue-type=quorum", 100, ms)}, marks: "best,",
			says: []string{"replicates", "disk"},
		},
		"one offered rate goes by p99": {
			runs: runs{run("rate=1000 w=ttl", 1001, 500*ms, late), run("rate=1000 w=exchange", 999, ms, late)}, marks: ",best",
			says: []string{"w=exchange wins, with p99 lateness 1.00 ms.", "500× as high"},
		},
		"milliseconds do not part single runs": {runs: runs{run("rate=10 q=1", 10, ms), run("rate=10 q=2", 10, 8*ms)}, marks: ","},
		"one simulated run ranks by its intervals": {
			runs:  runs{run("rate=9 q=1", 9, 5*ms, virtual, rt.Within(0.05)), run("rate=9 q=2", 9, 6*ms, virtual, rt.Within(0.05))},
			marks: "best,",
		},
		"unless they overlap": {
			runs:  runs{run("rate=9 q=1", 9, 5*ms, virtual, rt.Within(0.4)), run("rate=9 q=2", 9, 9*ms, virtual, rt.Within(0.4))},
			marks: ",",
		},
		"a doubted p99 ranks nothing": {
			runs: runs{run("rate=9 q=1", 9, ms, slow), run("rate=9 q=2", 9, 90*ms)}, marks: ",",
			says: []string{"q=1 (too short for its queue)", "about 50s, or use mqbench simulate"},
		},
		"an overloaded cell cannot win on p99": {
			runs: runs{run("rate=100 q=1", 50, ms, rt.Overloaded), run("rate=100 q=2", 100, 80*ms)}, marks: ",best",
			says: []string{"Choose q=2: it alone keeps up with 100 msg/s", "q=1 does not keep up"},
		},
		"no cell held": {
			runs: runs{run("rate=100 q=1", 20, ms, rt.Overloaded), run("rate=100 q=2", 50, ms, rt.Overloaded)}, marks: ",best",
			says: []string{"No cell keeps up with 100 msg/s"},
		},
		"a sweep of the rate": {
			runs: runs{run("rate=400", 300, time.Second, rt.Overloaded), run("rate=100", 100, ms), run("rate=200", 200, 9*ms),
				run("rate=0", 310, ms)},
			marks: ",,highest,", says: []string{"rate=200 holds the highest rate", "the consumers are the limit",
				"rate=0 delivers 310 msg/s"},
		},
		"a rate that holds above an overload": {
			runs: runs{run("rate=100", 90, ms, rt.Overloaded), run("rate=200", 200, ms)}, marks: ",",
			says: []string{"Not even 100 msg/s is held"},
		},
		"a sweep of the rate and more": {
			runs: runs{run("rate=1 y=1", 1, ms), run("rate=1 y=2", 1, ms), run("rate=2 y=1", 1, ms, rt.Overloaded),
				run("rate=2 y=2", 2, ms)},
			marks: ",,,highest",
		},
		"with a target, the cheapest that meets it": {
			runs: runs{run("rate=9 y=8", 9, 90*ms, staff(8)), run("rate=9 y=12", 9, 40*ms, staff(12)),
				run("rate=9 y=16", 9, ms, staff(16))},
			target: 50 * ms, marks: ",cheapest,", says: []string{"Choose y=12: it is the cheapest", "y=16 takes more"},
		},
		"an unlimited prefetch is the dearest": {
			runs: runs{run("rate=9 prefetch=0", 9, ms), run("rate=9 prefetch=50", 9, ms)}, target: 50 * ms, marks: ",cheapest",
		},
		"with a target, the highest rate that meets it": {
			runs: runs{run("rate=1", 1, ms), run("rate=2", 2, ms), run("rate=3", 3, 90*ms)}, target: 50 * ms, marks: ",highest,",
		},
		"no cell meets the target": {
			runs: runs{run("rate=9 q=1", 9, ms, slow), run("rate=9 q=2", 9, 90*ms)}, target: 50 * ms, marks: ",",
			says: []string{"No cell is known to meet", "cannot be told for q=1"},
		},
		"an unused matcher is not ranked": {
			runs: runs{run("matcher=trie", 900, ms, unused), run("matcher=regex", 100, ms, unused)}, marks: ",",
			says: []string{"No matcher is ranked"},
		},
		"each setting's effect": {
			runs: runs{run("m=a q=1", 100, ms), run("m=a q=9", 400, ms), run("m=b q=1", 102, ms), run("m=b q=9", 408, ms)}, marks: ",,,",
			says: []string{"Against q=9, all else equal, throughput is 75% lower with 1."},
		},
		"one cell with faults": {runs: runs{run("q=1", 100, ms, rt.Lossy)}, says: []string{"The audit found faults: 3 lost."}},
		"the generator's limit is not the system's": {
			runs: runs{run("rate=100", 50, ms, rt.Overloaded, func(r *result.Run) { r.Load.Limit = result.LimitGenerator })},
			says: []string{"mqbench itself could not drive 100 msg/s"},
		},
		"a stall comes first": {
			runs: runs{run("rate=9", 9, ms, rt.Stalled)},
			says: []string{"Deliveries stalled for 500 ms, from 1.00 s into the run: " +
				"p99 was 1.00 ms before, 490 ms during it and 2.00 ms after. The"},
		},
		"a burst": {
			runs: runs{rt.Shop(2)},
			says: []string{"Queue payments falls behind: its backlog peaks at 18,000 messages after 30 min, " +
				"and takes 5 min to clear. The target is missed."},
		},
		"overload is worse than a burst": {
			runs: runs{swamped}, says: []string{"Queue emails-2 cannot keep up", "Also in trouble: payments."},
		},
		"no step is named where there are none": {runs: runs{level}, says: []string{"at 50% of its capacity."}},
		"a deploy leaves a backlog": {
			runs: payments(func(q *result.Queue) { q.PeakLoad, q.Unattended = 0.5, true }), says: []string{"takes 5 min to clear"},
		},
		"a backlog from the start": {
			runs: payments(func(q *result.Queue) { q.PeakAt = 0 }), says: []string{"starts with a backlog of 18,000 messages, and takes"},
		},
		"a run that ends while the backlog falls": {
			runs: payments(func(q *result.Queue) { q.Overloaded, q.Recovery = true, nil }), says: []string{"has not cleared by the end"},
		},
		"more attempts go out than messages come in": {
			runs: payments(func(q *result.Queue) { q.Overloaded, q.DeliverRate = true, 200 }),
			says: []string{"81.6 msg/s come in and need more than its 200 deliveries a second"},
		},
		"the queue with the least room": {
			runs: runs{calm}, says: []string{"Queue emails-2 has the least room, at 50%", "The target is met."},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := rt.File(c.runs...)
			cells := f.Cells()
			f.Thresholds.MaxP99 = c.target
			v := Of(f, cells)
			var got []string
			for _, cell := range cells {
				got = append(got, string(v.Marks[cell]))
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
		run("matcher=trie n=1", 50, 100), run("matcher=cached n=1", 52, 100), run("matcher=trie n=2", 500, 100),
		run("matcher=cached n=2", 100, 300),
		run("matcher=trie n=3", 900, 100), // alone, and so no case
	}}
	cells := f.Cells()
	v, marks := OfMatch([]string{"matcher", "n"}, cells)
	for _, want := range []string{
		"Of 2 cases, cached is fastest in 1.", "n=1: trie and cached cannot be told apart",
		"n=2: cached wins, at 100 ns a match; trie takes 5.0× as long.", "3.0× the memory",
	} {
		if !strings.Contains(sentences(v), want) {
			t.Errorf("no %q in:\n%s", want, sentences(v))
		}
	}
	if len(marks) != 1 || marks[cells[3]] != Best {
		t.Errorf("marks %v", marks)
	}
}
