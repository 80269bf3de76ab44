package verdict

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// effects says what each of several swept settings did.
func (j *judge) effects(cells []*result.Cell, m measure[*result.Cell]) {
	if len(j.swept) < 2 {
		return
	}
	for _, name := range j.swept {
		if effect := effect(name, without(j.swept, name), cells, m); effect != "" {
			j.Effects = append(j.Effects, name+": "+effect+".")
		}
	}
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
}

// effect compares a setting's values with all else equal, and averages over
// the combinations of the other settings in which every value was ranked.
func effect(name string, others []string, cells []*result.Cell, m measure[*result.Cell]) string {
	cells = slices.DeleteFunc(slices.Clone(cells), func(c *result.Cell) bool { return c.Params[name].Text == "" })
	logScores := map[string]float64{}
	var values []string
	for _, c := range cells {
		value := c.Params[name].Text
		if _, known := logScores[value]; !known {
			logScores[value], values = 0, append(values, value)
		}
	}
	groups := result.Group(cells, func(c *result.Cell) result.Params { return c.Params.Only(others) })
	groups = slices.DeleteFunc(groups, func(group []*result.Cell) bool { return len(group) != len(values) })
	if len(values) < 2 || len(groups) == 0 {
		return ""
	}
	bounded := map[string]bool{}
	for _, c := range slices.Concat(groups...) {
		logScores[c.Params[name].Text] += math.Log(m.score(c)) / float64(len(groups))
		bounded[c.Params[name].Text] = bounded[c.Params[name].Text] || m.of(c).LowerBound
	}
	slices.SortStableFunc(values, func(a, b string) int { return cmp.Compare(logScores[b], logScores[a]) })
	best := values[0]

	beaten := map[string]int{} // in how many groups the best value clearly beat each other
	var exception *result.Cell
	for _, group := range groups {
		at := slices.IndexFunc(group, func(c *result.Cell) bool { return c.Params[name].Text == best })
		if at < 0 {
			return ""
		}
		for _, c := range group {
			if m.beats(group[at], c) {
				beaten[c.Params[name].Text]++
			} else if exception == nil && m.beats(c, group[at]) {
				exception = c
			}
		}
	}
	if len(beaten) == 0 && exception == nil {
		return "no clear effect"
	}
	margin := result.Estimated(cells, m.margin).Median
	level, behind := []string{best}, []string(nil)
	for _, value := range values[1:] {
		lead := math.Exp(logScores[best] - logScores[value])
		mostly := 2*beaten[value] > len(groups)
		if beaten[value] == 0 || lead < negligible || !mostly && lead < 1+margin {
			level = append(level, value)
			continue
		}
		gap := worse(m, lead)
		if bounded[value] && !bounded[best] {
			gap = "at least " + gap
		}
		where := ""
		if !mostly {
			where = fmt.Sprintf(" (clear in only %d of %d pairs)", beaten[value], len(groups))
		}
		behind = append(behind, gap+" with "+value+where)
	}
	words := "no clear effect on average"
	if behind != nil {
		how := "best"
		if len(level) > 1 {
			how = "about equally well"
		}
		words = fmt.Sprintf("%s did %s. On average, %s was %s", enumerate(level), how, m.name, enumerate(behind))
	}
	if exception != nil {
		words += fmt.Sprintf(". With %s, though, %s beat %s", exception.Params.Label(others), exception.Params[name].Text, best)
	}
	return words
}

// worse writes how a figure compares with one that is better by the factor lead.
func worse[T any](m measure[T], lead float64) string {
	switch {
	case m.lower && lead < 2:
		return units.Percent(lead-1) + " higher"
	case m.lower:
		return units.Factor(lead) + " as high"
	case lead < 10:
		return units.Percent(1-1/lead) + " lower"
	}
	return units.Factor(lead) + " lower"
}
