package verdict

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// costFactor is how much more memory or time to bind counts as a cost.
const costFactor = 1.5

// OfMatch judges matcher timings. Matchers compete only on equal bindings and keys.
func OfMatch(swept []string, cells []*result.MatchCell) (Verdict, map[*result.MatchCell]Mark) {
	others, marks := without(swept, "matcher"), map[*result.MatchCell]Mark{}
	groups := result.Group(cells, func(c *result.MatchCell) result.Params { return c.Params.Only(others) })
	// A matcher that was alone on its bindings, as after an interruption, has won nothing.
	groups = slices.DeleteFunc(groups, func(group []*result.MatchCell) bool { return len(group) == 1 })
	if len(groups) == 0 {
		times := result.Estimated(cells, func(c *result.MatchCell) float64 { return c.NsPerMatch.Median }).Values
		took := slices.Compact([]string{units.Nanoseconds(times[0]), units.Nanoseconds(times[len(times)-1])})
		return Verdict{Headline: fmt.Sprintf("%s takes %s a match. Give --matcher a list to compare it with others.",
			matcher(cells[0]), strings.Join(took, " to "))}, marks
	}
	repeats := math.MaxInt
	for _, c := range cells {
		repeats = min(repeats, len(c.NsPerMatch.Values))
	}
	v := Verdict{Caveats: []string{certainty(repeats, matchTime.tie(cells))}}
	var winners []string
	won, tied := map[string]int{}, false
	for _, group := range groups {
		r := rank(group, matchTime)
		mark(marks, r, repeats)
		if winner := matcher(r.best()); len(r.leaders) == 1 {
			won[winner]++
			if won[winner] == 1 {
				winners = append(winners, winner)
			}
		} else {
			tied = true
		}
		if len(group) == len(cells) {
			v.Headline = contest(r, repeats)
			return v, marks
		}
		if len(v.Effects) < maxEffects {
			v.Effects = append(v.Effects, group[0].Params.Label(others)+": "+contest(r, repeats))
		}
	}
	slices.SortStableFunc(winners, func(a, b string) int { return won[b] - won[a] })
	cases, verb := units.Plural(len(groups), "case", "cases"), " is fastest"
	for i, winner := range winners {
		winners[i], verb = fmt.Sprintf("%s%s in %d", winner, verb, won[winner]), ""
	}
	v.Headline = fmt.Sprintf("Of %s, none has a clearly fastest matcher.", cases)
	if winners != nil {
		v.Headline = fmt.Sprintf("Of %s, %s.", cases, enumerate(winners))
		if tied {
			v.Headline += " Elsewhere the lead is shared."
		}
	}
	if len(v.Effects) < len(groups) {
		v.Effects = append(v.Effects, fmt.Sprintf("The table marks the other %d.", len(groups)-len(v.Effects)))
	}
	return v, marks
}

func matcher(c *result.MatchCell) string { return c.Params["matcher"].Text }

// contest says how the matchers fared on one set of bindings and keys.
func contest(r ranking[*result.MatchCell], repeats int) string {
	best := r.best()
	var leaders, gaps, costs []string
	for _, c := range r.leaders {
		leaders = append(leaders, matcher(c))
	}
	verb := " takes "
	for _, c := range r.rest {
		lead := matchTime.lead(best, c)
		gap := units.Factor(lead) + " as long"
		if lead < 2 {
			gap = units.Percent(lead-1) + " longer"
		}
		gaps, verb = append(gaps, matcher(c)+verb+gap), " "
	}
	words := fmt.Sprintf("%s %s at %s a match", leaders[0], wins(repeats), units.Nanoseconds(best.NsPerMatch.Median))
	if len(leaders) > 1 {
		words = fmt.Sprintf("%s tie at about %s a match", enumerate(leaders), units.Nanoseconds(best.NsPerMatch.Median))
	}
	if gaps == nil {
		return words + "."
	}
	words += "; " + enumerate(gaps) + "."
	if next := r.rest[0]; len(leaders) == 1 {
		if next.BytesPerBinding > 0 && best.BytesPerBinding > costFactor*next.BytesPerBinding {
			costs = append(costs, units.Factor(best.BytesPerBinding/next.BytesPerBinding)+" the memory")
		}
		if next.NsPerBind > 0 && best.NsPerBind > costFactor*next.NsPerBind {
			costs = append(costs, units.Factor(best.NsPerBind/next.NsPerBind)+" the time to bind")
		}
		if costs != nil {
			words += fmt.Sprintf(" Against %s, it costs %s.", matcher(next), enumerate(costs))
		}
	}
	return words
}
