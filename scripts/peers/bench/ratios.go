package main

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/perf/benchfmt"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// A series is one figure of one Go benchmark, with a value for each round.
type series struct {
	benchmark, unit string
	// cell is the benchmark's settings, such as "bindings=100 keys=hot", but for these two.
	cell        string
	impl, bound string
	values      []float64
}

func (s *series) estimate() result.Estimate { return result.NewEstimate(slices.Clone(s.values)) }

type samples []*series

// rounds runs a test binary n times. Each process times every side, so drift in
// the machine's speed falls on all alike.
func (l *lab) rounds(n int, binary, flags string) samples {
	var all samples
	for round := range pick(l, n, 1) {
		all.read(l.do(job{line: binary + " -test.run ^$ " + flags, round: round}).stdout)
	}
	return all
}

func (all *samples) read(output []byte) {
	reader := benchfmt.NewReader(bytes.NewReader(output), "")
	for reader.Scan() {
		r, ok := reader.Result().(*benchfmt.Result)
		if !ok {
			continue
		}
		name, parts := r.Name.Parts()
		s := series{benchmark: string(name)}
		for _, part := range parts {
			switch key, value, _ := strings.Cut(string(part), "="); {
			case key == "/impl":
				s.impl = value
			case key == "/bound":
				s.bound = value
			case part[0] == '/':
				s.cell = strings.TrimSpace(s.cell + " " + string(part[1:]))
			}
		}
		for _, v := range r.Values {
			s.unit = cmp.Or(v.OrigUnit, v.Unit)
			all.add(s, cmp.Or(v.OrigValue, v.Value))
		}
	}
	must(reader.Err())
}

func (all *samples) add(s series, value float64) {
	for _, known := range all.find(s.benchmark+" "+s.cell, s.unit, s.impl) {
		if known.bound == s.bound && known.cell == s.cell {
			known.values = append(known.values, value)
			return
		}
	}
	s.values = []float64{value}
	*all = append(*all, &s)
}

// find takes a benchmark's name and any settings of its cells, such as "Match
// keys=hot", and one or more implementations, such as "gsl sublist".
func (all samples) find(query, unit, impls string) samples {
	words := strings.Fields(query)
	return slices.DeleteFunc(slices.Clone(all), func(s *series) bool {
		lacks := func(setting string) bool { return !slices.Contains(strings.Fields(s.cell), setting) }
		return s.benchmark != words[0] || s.unit != unit || !slices.Contains(strings.Fields(impls), s.impl) ||
			slices.ContainsFunc(words[1:], lacks)
	})
}

var formats = map[string]format{
	"ns/op": units.Nanoseconds, "max-ns": units.Nanoseconds, "p99-ns": units.Nanoseconds,
	"msg/s": perSecond, "msg/cpu-s": units.Number, "msg/publish-cpu-s": units.Number, "msg/consume-cpu-s": units.Number,
	"B/binding": func(n float64) string { return units.Number(n) + " B" },
}

// A duel sets one of our series against the peer with the best median in its cell.
type duel struct {
	ours, peer *series
	ratios     []float64 // by round; above 1 we are ahead
}

func (d duel) ratio() result.Estimate { return result.NewEstimate(slices.Clone(d.ratios)) }

func byRatio(a, b duel) int { return cmp.Compare(a.ratio().Median, b.ratio().Median) }

// medians writes our figure and the peer's.
func (d duel) medians() (ours, peer string) {
	write := formats[d.ours.unit]
	return write(d.ours.estimate().Median), write(d.peer.estimate().Median)
}

// A claim is a row of ratios: what to find, and the least geometric mean and
// worst cell that meet its target. Zero sets no target.
type claim struct {
	title                    string
	query, unit, ours, peers string
	mean, worst              float64
}

func (c claim) duels(all samples) []duel {
	lead := func(a, b float64) float64 {
		if strings.HasPrefix(c.unit, "msg/") {
			return a / b
		}
		return b / a
	}
	var duels []duel
	for _, ours := range all.find(c.query, c.unit, c.ours) {
		d := duel{ours: ours}
		for _, peer := range all.find(ours.benchmark+" "+ours.cell, c.unit, c.peers) {
			if d.peer == nil || lead(peer.estimate().Median, d.peer.estimate().Median) > 1 {
				d.peer = peer
			}
		}
		if d.peer == nil {
			fail("%s %s has no figure for %s", ours.benchmark, ours.cell, c.peers)
		}
		for round, value := range ours.values {
			d.ratios = append(d.ratios, lead(value, d.peer.values[round]))
		}
		duels = append(duels, d)
	}
	if len(duels) == 0 {
		fail("no benchmark gave %s of %s for %q", c.unit, c.ours, c.query)
	}
	return duels
}

// geometricMean is over the duels, for each round.
func geometricMean(duels []duel) result.Estimate {
	means := make([]float64, len(duels[0].ratios))
	for round := range means {
		var logs float64
		for _, d := range duels {
			logs += math.Log(d.ratios[round])
		}
		means[round] = math.Exp(logs / float64(len(duels)))
	}
	return result.NewEstimate(means)
}

// judge writes the target, and whether the medians meet it.
func (c claim) judge(duels []duel) (target, verdict string) {
	var parts []string
	if c.mean > 0 {
		parts = append(parts, fmt.Sprintf("%g×", c.mean))
	}
	if c.worst > 0 {
		parts = append(parts, fmt.Sprintf("no cell under %g×", c.worst))
	}
	if parts == nil {
		return "", ""
	}
	return strings.Join(parts, ", "), met(geometricMean(duels).Median >= c.mean && slices.MinFunc(duels, byRatio).ratio().Median >= c.worst)
}

// sideBySide tabulates claims of one cell each.
func sideBySide(all samples, ours, peer string, claims []claim) string {
	t := newTable("", ours, peer, "Ratio", "Target", "Met")
	for _, c := range claims {
		duels := c.duels(all)
		if len(duels) > 1 {
			fail("%q names %d cells", c.query, len(duels))
		}
		ours, peer := duels[0].medians()
		if best := duels[0].peer; best.bound != "" {
			peer += fmt.Sprintf(" (%s, at %s)", best.impl, cellName("bound="+best.bound))
		}
		target, verdict := c.judge(duels)
		t.row(c.title, ours, peer, spread(duels[0].ratio(), times), target, verdict)
	}
	return t.String()
}
