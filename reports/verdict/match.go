package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// costFactor is how much more time or memory counts as a difference without a test.
const costFactor = 1.5

var byMatchTime = measure[*result.MatchCell]{
	score: func(c *result.MatchCell) float64 { return 1 / max(c.NsPerMatch.Median, 1e-3) },
	beats: func(a, b *result.MatchCell) bool {
		return exceeds(b.NsPerMatch, a.NsPerMatch, margin{factor: tieFactor}, margin{factor: costFactor})
	},
}

// OfMatch judges matcher timings. Matchers compete only on equal bindings and keys.
func OfMatch(swept []string, cells []*result.MatchCell) (Verdict, map[*result.MatchCell]Mark) {
	const maxCases = 12
	others, marks := without(swept, "matcher"), map[*result.MatchCell]Mark{}
	// A matcher that was alone on its bindings, as after an interruption, has won nothing.
	cases, _ := partition(result.Group(cells, func(c *result.MatchCell) result.Params { return c.Params.Only(others) }),
		func(group []*result.MatchCell) bool { return len(group) > 1 })
	if len(cases) == 0 {
		times := result.Estimated(cells, func(c *result.MatchCell) float64 { return c.NsPerMatch.Median }).Values
		took := strings.Join(slices.Compact([]string{units.Nanoseconds(times[0]), units.Nanoseconds(times[len(times)-1])}), " to ")
		return Verdict{Headline: matcher(cells[0]) + " takes " + took + " a match. Give --matcher a list to compare it with others."}, marks
	}
	var v Verdict
	var winners []string
	won := map[string]int{}
	for _, group := range cases {
		leaders, rest := byMatchTime.rank(group)
		if winner := matcher(leaders[0]); len(leaders) == 1 {
			marks[leaders[0]] = Best
			if won[winner]++; won[winner] == 1 {
				winners = append(winners, winner)
			}
		} else if len(leaders[0].NsPerMatch.Values) < result.RepeatsForTest {
			v.Caveats = []string{"A rerun may not repeat a gap under " + units.Percent(costFactor-1) + ". Add --repeat 6 to test it."}
		}
		for _, c := range leaders {
			if len(leaders) > 1 && rest != nil {
				marks[c] = Tied
			}
		}
		if v.Headline = matchContest(leaders, rest); len(group) == len(cells) {
			return v, marks
		}
		if len(v.Effects) < maxCases {
			v.Effects = append(v.Effects, group[0].Params.Label(others)+": "+v.Headline)
		}
	}
	slices.SortStableFunc(winners, func(a, b string) int { return won[b] - won[a] })
	fastest := list(winners, func(winner string) string { return fmt.Sprintf("%s is fastest in %d", winner, won[winner]) })
	if winners == nil {
		fastest = "none has a clearly fastest matcher"
	}
	v.Headline = fmt.Sprintf("Of %s, %s.", units.Plural(len(cases), "case", "cases"), fastest)
	return v, marks
}

func matcher(c *result.MatchCell) string { return c.Params["matcher"].Text }

// matchContest says how the matchers fared on one set of bindings and keys.
func matchContest(leaders, rest []*result.MatchCell) string {
	best, verb := leaders[0], " wins, at "
	if len(leaders) > 1 {
		verb = " cannot be told apart, at about "
	}
	words := list(leaders, matcher) + verb + units.Nanoseconds(best.NsPerMatch.Median) + " a match"
	if rest == nil {
		return words + "."
	}
	words += "; " + list(rest, func(c *result.MatchCell) string {
		return matcher(c) + " takes " + units.Factor(byMatchTime.score(best)/byMatchTime.score(c)) + " as long"
	}) + "."
	var costs []string
	if next := rest[0]; next.BytesPerBinding > 0 && best.BytesPerBinding > costFactor*next.BytesPerBinding {
		costs = append(costs, units.Factor(best.BytesPerBinding/next.BytesPerBinding)+" the memory")
	}
	if next := rest[0]; next.NsPerBind > 0 && best.NsPerBind > costFactor*next.NsPerBind {
		costs = append(costs, units.Factor(best.NsPerBind/next.NsPerBind)+" the time to bind")
	}
	if costs != nil && len(leaders) == 1 {
		words += fmt.Sprintf(" Against %s, it costs %s.", matcher(rest[0]), text.Enumerate(costs))
	}
	return words
}
