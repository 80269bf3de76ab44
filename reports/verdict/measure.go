package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// A measure is a figure that cells of type T are ranked by.
type measure[T any] struct {
	name  string
	of    func(T) result.Estimate
	lower bool // less is better
	// margin is the fraction that a gap must exceed where repeats are too few for a test.
	margin func(T) float64
	// floor is the least difference that counts without a test.
	floor time.Duration
	// alike, if set, says that two cells did the same job, so that any gap is noise.
	alike func(a, b T) bool
}

// negligible is the factor below which even a significant gap is of no use to anyone.
const negligible = 1.02

// processorNoise is how far single runs that keep a processor busy commonly differ.
const processorNoise = 0.2

var (
	throughput = measure[*result.Cell]{
		name: "throughput", of: func(c *result.Cell) result.Estimate { return c.DeliverRate }, alike: sameJob,
		margin: func(c *result.Cell) float64 {
			// A cell near its predicted rate is paced by simulated time, which repeats closely.
			if predicted := c.Typical.PredictedRate; predicted > 0 && c.DeliverRate.Median > 0.8*predicted {
				return 0.05
			}
			return processorNoise
		},
	}
	tail = measure[*result.Cell]{
		name: "p99", of: func(c *result.Cell) result.Estimate { return c.Latency.P99.Estimate }, lower: true,
		margin: func(*result.Cell) float64 { return 0.5 }, floor: 2 * time.Millisecond, alike: sameJob,
	}
	matchTime = measure[*result.MatchCell]{
		name: "time", of: func(c *result.MatchCell) result.Estimate { return c.NsPerMatch }, lower: true,
		margin: func(*result.MatchCell) float64 { return processorNoise },
	}
)

// sameJob reports whether two cells differ only in a matcher that neither used.
func sameJob(a, b *result.Cell) bool {
	return matcherUnused(a) && matcherUnused(b) && slices.Equal(a.Params.Differing(b.Params), []string{"matcher"})
}

// tie describes the gaps among cells that count for nothing without a test.
func (m measure[T]) tie(cells []T) string {
	margins := result.Estimated(cells, m.margin).Values
	least, most := margins[0], margins[len(margins)-1]
	words := "a gap in " + m.name + " under " + units.Percent(most)
	if least < most {
		words += " (" + units.Percent(least) + " where simulated time sets the pace)"
	}
	if m.floor > 0 {
		words += " or " + m.floor.String()
	}
	return words
}

// score is the figure in a form where more is better, and above zero.
func (m measure[T]) score(c T) float64 {
	if m.lower {
		return 1 / max(m.of(c).Median, 1e-3)
	}
	return m.of(c).Median
}

// lead returns by what factor a is better than b.
func (m measure[T]) lead(a, b T) float64 { return m.score(a) / m.score(b) }

// beats reports whether a is clearly better than b.
func (m measure[T]) beats(a, b T) bool {
	x, y := m.of(a), m.of(b)
	switch {
	case x.LowerBound || m.lead(a, b) < negligible || m.alike != nil && m.alike(a, b):
		return false
	case min(len(x.Values), len(y.Values)) >= result.RepeatsForTest:
		return x.P(y) < result.Significance
	}
	return m.lead(a, b) > 1+max(m.margin(a), m.margin(b)) && max(x.Low-y.High, y.Low-x.High) > float64(m.floor)
}

// A ranking is cells from best to worst, split where the best one's lead becomes clear.
type ranking[T any] struct {
	leaders, rest []T
}

func rank[T any](cells []T, m measure[T]) ranking[T] {
	sorted := slices.SortedStableFunc(slices.Values(cells), func(a, b T) int { return cmp.Compare(m.score(b), m.score(a)) })
	r := ranking[T]{leaders: sorted[:1:1]}
	for _, c := range sorted[1:] {
		if m.beats(sorted[0], c) {
			r.rest = append(r.rest, c)
		} else {
			r.leaders = append(r.leaders, c)
		}
	}
	return r
}

func (r ranking[T]) best() T { return r.leaders[0] }

// mark marks the leaders, unless that would be every cell.
func mark[T comparable](marks map[T]Mark, r ranking[T], repeats int) {
	if len(r.rest) == 0 {
		return
	}
	for _, c := range r.leaders {
		marks[c] = Tied
	}
	if len(r.leaders) == 1 {
		marks[r.best()] = Best
		if repeats < result.RepeatsForTest {
			marks[r.best()] = Ahead
		}
	}
}

// wins returns the verb for a clear lead, as strong as the repeats allow.
func wins(repeats int) string {
	if repeats < result.RepeatsForTest {
		return "leads"
	}
	return "wins"
}

// times writes a factor above 1 to stand before a noun: "35% more than" or "2.4× as much as".
func times(factor float64) string {
	if factor < 2 {
		return units.Percent(factor-1) + " more than"
	}
	return units.Factor(factor) + " as much as"
}
