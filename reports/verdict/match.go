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
	if len(groups) == len(cells) {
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
			if won[winner]++; won[winner] == 1 {
				winners = append(winners, winner)
			}
		} else {
			tied = true
		}
		if v.Headline = contest(r, repeats); len(v.Effects) < maxListed*2 {
			v.Effects = append(v.Effects, group[0].Params.Label(others)+": "+v.Headline)
		}
	}
	if len(groups) == 1 {
		v.Effects = nil
		return v, marks
	}
	slices.SortStableFunc(winners, func(a, b string) int { return won[b] - won[a] })
	for i, winner := range winners {
		winners[i] = fmt.Sprintf("%s in %d", winner, won[winner])
	}
	v.Headline = fmt.Sprintf("No matcher is clearly fastest in any of the %d cases.", len(groups))
	if winners != nil {
		v.Headline = fmt.Sprintf("Of %d cases, %s.", len(groups), strings.Replace(enumerate(winners), " in ", " is fastest in ", 1))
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
	for _, c := range r.rest {
		if lead := matchTime.lead(best, c); lead < 2 {
			gaps = append(gaps, fmt.Sprintf("%s %s longer", matcher(c), units.Percent(lead-1)))
		} else {
			gaps = append(gaps, fmt.Sprintf("%s %s as long", matcher(c), units.Factor(lead)))
		}
	}
	words := fmt.Sprintf("%s %s at %s a match", leaders[0], wins(repeats), units.Nanoseconds(best.NsPerMatch.Median))
	if len(leaders) > 1 {
		words = fmt.Sprintf("%s tie at about %s a match", enumerate(leaders), units.Nanoseconds(best.NsPerMatch.Median))
	}
	if gaps == nil {
		return words + "."
	}
	gaps[0] = strings.Replace(gaps[0], " ", " takes ", 1)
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
