package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// byLoad judges a sweep of the offered rate, for each combination of the other settings.
func (j *judge) byLoad(cells []*result.Cell) {
	others := without(j.swept, "rate")
	var ladders []ladder
	for _, group := range result.Group(cells, func(c *result.Cell) result.Params { return c.Params.Only(others) }) {
		ladders = append(ladders, newLadder(group, others, j.ranked))
	}
	slices.SortStableFunc(ladders, func(a, b ladder) int { return cmp.Compare(b.height(), a.height()) })
	top := ladders[0]
	j.Chosen = top.held
	if len(ladders) == 1 {
		j.Headline = strings.TrimSpace(top.label+" "+top.String()) + "."
		if top.label == "" {
			j.Headline = strings.ToUpper(j.Headline[:1]) + j.Headline[1:]
		}
		if top.held != nil {
			j.marks[top.held] = Highest
		}
		if top.failed == nil {
			j.detail(fmt.Sprintf("None of these %srates overloaded it. mqbench capacity searches for the limit.", j.ranked))
		}
		return
	}
	var highest []*result.Cell
	for i, l := range ladders {
		if l.held != nil && l.height() == top.height() {
			highest = append(highest, l.held)
		}
		if i < maxEffects {
			j.Effects = append(j.Effects, l.label+" "+l.String()+".")
		} else if i == maxEffects {
			j.Effects = append(j.Effects, fmt.Sprintf("%d more held no higher rate.", len(ladders)-i))
		}
	}
	switch len(highest) {
	case 0:
		j.Headline = "No setting held even its lowest " + j.ranked + "rate."
	case 1:
		j.Headline = fmt.Sprintf("%s held the highest rate: %s, with %s.", top.label, units.Rate(top.height()), p99(top.held))
		j.marks[top.held] = Highest
	default:
		r := rank(highest, tail)
		j.Chosen, j.tie = r.best(), tail.tie(highest)
		j.Headline = fmt.Sprintf("The highest rate held is %s, by %d of %d settings.", units.Rate(top.height()), len(highest), len(ladders))
		for _, c := range highest {
			j.marks[c] = Highest
		}
		if len(r.leaders) == 1 {
			j.detail(fmt.Sprintf("There, %s %s with %s.", r.best().Params.Label(others), wins(fewestRepeats(cells)), p99(r.best())))
			j.slowerTails(r)
		} else {
			j.detail("None of them has a clearly lowest p99 there.")
		}
	}
}

// A ladder is the cells that differ only in their offered rate.
type ladder struct {
	label  string
	ranked string // as the judge's
	// held is the last cell before the first overloaded one, which is failed. Either may be nil.
	held, failed *result.Cell
	// erratic says that a rate above failed's held.
	erratic bool
}

func offered(c *result.Cell) float64 {
	rate, _ := c.Params["rate"].Number()
	return rate
}

func newLadder(cells []*result.Cell, others []string, ranked string) ladder {
	l := ladder{label: cells[0].Params.Label(others), ranked: ranked}
	slices.SortFunc(cells, func(a, b *result.Cell) int { return cmp.Compare(offered(a), offered(b)) })
	for _, c := range cells {
		switch {
		case l.failed != nil:
			l.erratic = l.erratic || !c.Overloaded()
		case c.Overloaded():
			l.failed = c
		default:
			l.held = c
		}
	}
	return l
}

func (l ladder) height() float64 {
	if l.held == nil {
		return 0
	}
	return offered(l.held)
}

func (l ladder) String() string {
	var words string
	switch {
	case l.held == nil:
		words = fmt.Sprintf("did not hold even %s: %s", units.Rate(offered(l.failed)), overload(l.failed))
	case l.failed == nil:
		words = fmt.Sprintf("held every %srate up to %s, where it had %s", l.ranked, units.Rate(l.height()), p99(l.held))
	default:
		words = fmt.Sprintf("held up to %s, with %s. At %s %s", units.Rate(l.height()), p99(l.held), units.Rate(offered(l.failed)), overload(l.failed))
	}
	if l.erratic {
		words += ". A higher rate held again, so that overload may be a passing stall"
	}
	return words
}
