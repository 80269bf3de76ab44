package verdict

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// fairnessMargin is the least loss of fairness that counts as a cost.
const fairnessMargin = 0.05

// contest ranks cells by one figure. Where rates are level, latency decides.
func (j *judge) contest(all []*result.Cell, by measure[*result.Cell]) {
	cells := j.undoubted(all, by)
	if len(cells) < 2 {
		j.headline("No winner can be named: too few cells have a %s that can be trusted.", by.name)
		return
	}
	leaders, rest := by.rank(cells)
	best, last := leaders[0], leaders[len(leaders)-1]
	tie := by.name == byRate.name && !slices.ContainsFunc(leaders, func(c *result.Cell) bool { return !level(best, c) })
	quickest, slower := byP99.rank(leaders)
	switch {
	case len(leaders) == 1:
		j.choose(best, Best)
		j.headline("%s wins, with %s.", best.Label, by.write(best))
	case tie && len(quickest) == 1:
		j.choose(quickest[0], Best)
		j.headline("%s tie in rate, at about %s, and %s wins on latency, with %s.", j.group(leaders), rate(best), j.Chosen.Label,
			p99(j.Chosen))
		j.behind(j.Chosen, slower, byP99)
	case tie:
		j.headline("%s tie in rate, at about %s.", j.group(leaders), rate(best))
		if leaders = quickest; slower != nil {
			j.behind(quickest[0], slower, byP99)
		}
	default:
		j.headline("No clear winner: %s cannot be told apart, though they range from %s to %s.", j.group(leaders), by.write(best),
			by.write(last))
		if len(best.Counted) < result.RepeatsForTest {
			leaders = nil // a rerun would mark others
			j.caveat("A rerun may not repeat the gaps between them. Add --repeat 6 to test them.")
		}
	}
	if len(cells) < len(all) {
		j.Headline = "Not every cell can be ranked. " + j.Headline
	}
	if j.Chosen == nil && len(leaders) < len(cells) {
		for _, c := range leaders {
			j.Marks[c] = Tied
		}
	}
	if rest != nil {
		j.behind(best, rest, by)
	}
	if j.Chosen != nil {
		j.costs(cells)
	}
	if by.name == byRate.name {
		j.fanOut(cells)
	}
	j.effects(cells, by)
}

// undoubted leaves out the cells whose figure is doubted or missing, and says what would mend that.
func (j *judge) undoubted(all []*result.Cell, by measure[*result.Cell]) []*result.Cell {
	var doubt result.Doubt
	needs := 0.0
	cells := j.leaveOut(all, func(c *result.Cell) string {
		t := c.Latency.P99
		if by.name == byRate.name {
			t = result.Tail{Estimate: sustained(c)}
		}
		if len(t.Values) == 0 {
			return "no latency measured"
		}
		doubt, needs = cmp.Or(doubt, t.Doubt), max(needs, t.Needs)
		return string(t.Doubt)
	})
	if capped, _ := partition(cells, func(c *result.Cell) bool { return sustained(c).Doubt != c.DeliverRate.Doubt }); capped != nil {
		j.caveat("The rate of %s was not steady, so what the consumers can sustain stands in for it.", list(capped, label))
	}
	if doubt != "" {
		j.caveat("To rank them, %s.", result.Remedy(doubt, needs, all[0].Typical.Simulated()))
	}
	return cells
}

// group names cells, by their number and what they share if they are many.
func (j *judge) group(cells []*result.Cell) string {
	if len(cells) <= 3 {
		return list(cells, label)
	}
	shared, _ := partition(j.Swept, func(name string) bool {
		return !slices.ContainsFunc(cells, func(c *result.Cell) bool { return c.Params[name] != cells[0].Params[name] })
	})
	if shared != nil {
		return fmt.Sprintf("%d leading cells with %s", len(cells), cells[0].Params.Label(shared))
	}
	return fmt.Sprintf("%d leading cells", len(cells))
}

// behind compares the first and the last of the rest with the best.
func (j *judge) behind(best *result.Cell, rest []*result.Cell, by measure[*result.Cell]) {
	j.detail("Against %s, %s is %s.", best.Label, by.name,
		list(slices.Compact([]*result.Cell{rest[0], rest[len(rest)-1]}), func(c *result.Cell) string {
			gap := by.worse(by.score(best)/by.score(c)) + " with " + c.Label
			if by.name == byP99.name && c.Latency.P99.LowerBound {
				return "at least " + gap
			}
			return gap
		}))
}

// costs says what the chosen cell gives up against the others, if anything.
func (j *judge) costs(cells []*result.Cell) {
	chosen := j.Chosen
	var costs []string
	if better, _ := partition(cells, func(c *result.Cell) bool { return quicker(c, chosen) }); better != nil {
		quickest, _ := byP99.rank(better)
		costs = append(costs, fmt.Sprintf("%s, against %s with %s", p99(chosen), units.Nanoseconds(quickest[0].Latency.P99.Median),
			quickest[0].Label))
	}
	fairest := slices.MaxFunc(cells, func(a, b *result.Cell) int { return cmp.Compare(a.FairBusy.Median, b.FairBusy.Median) })
	if mine, most := chosen.FairBusy.Median, fairest.FairBusy.Median; most-mine > fairnessMargin {
		costs = append(costs, fmt.Sprintf("fairness %s, against %s with %s", units.Index(mine), units.Index(most), fairest.Label))
	}
	if shed := chosen.Typical.ShedShare(); shed > 0 {
		costs = append(costs, units.Percent(shed)+" of its copies are dropped")
	}
	for _, cost := range costs {
		j.detail("%s comes at a cost: %s.", chosen.Label, cost)
	}
}

// fanOut warns where cells deliver different numbers of copies for each message.
func (j *judge) fanOut(cells []*result.Cell) {
	copies := result.Estimated(cells, (*result.Cell).FanOut).Values
	if least, most := copies[0], copies[len(copies)-1]; most > 1.05*least {
		j.caveat("These cells make %s to %s copies of a message, and each copy counts as a delivery.",
			units.Number(least), units.Number(most))
	}
}

// effects names, for each of several swept settings, the values that lose to its best one with all else equal.
func (j *judge) effects(cells []*result.Cell, by measure[*result.Cell]) {
	if len(j.Swept) < 2 {
		return
	}
	for _, name := range j.Swept {
		values := result.Group(cells, func(c *result.Cell) result.Params { return c.Params.Only([]string{name}) })
		top, _ := by.rank(cells)
		best, partners := top[0].Params[name], map[string]*result.Cell{}
		others := without(j.Swept, name)
		for _, c := range cells {
			if c.Params[name] == best {
				partners[c.Params.Only(others).Key()] = c
			}
		}
		var losses []string
		for _, value := range values {
			var pairs, beaten, logGap float64
			for _, c := range value {
				if partner := partners[c.Params.Only(others).Key()]; partner != nil {
					pairs, logGap = pairs+1, logGap+math.Log(by.score(partner)/by.score(c))
					if by.beats(partner, c) {
						beaten++
					} else if by.beats(c, partner) {
						beaten = math.Inf(-1)
					}
				}
			}
			if 2*beaten > pairs && logGap > 0 {
				losses = append(losses, by.worse(math.Exp(logGap/pairs))+" with "+value[0].Params[name].Text)
			}
		}
		if losses != nil {
			j.Effects = append(j.Effects,
				fmt.Sprintf("Against %s=%s, all else equal, %s is %s.", name, best.Text, by.name, text.Enumerate(losses)))
		}
	}
}
