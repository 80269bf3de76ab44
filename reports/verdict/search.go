package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// ofSearch words what a search found, and marks the longest probe of that setting.
func ofSearch(f *result.File, cells []*result.Cell) (v Verdict) {
	a := f.Answer
	switch {
	case a == nil:
		return Verdict{Headline: "The search ended early, so it has no answer."}
	case len(a.Services) > 0:
		v = sizingVerdict(f)
	case a.Chosen == nil:
		v.Headline = a.Summary
	case f.Search == result.Capacity:
		v = capacityVerdict(f)
	default:
		v = prefetchVerdict(f)
	}
	name, found := "rate", a.Rate
	if a.Prefetch > 0 {
		name, found = "prefetch", float64(a.Prefetch)
	}
	for _, c := range cells {
		value, _ := c.Params[name].Number()
		if found > 0 && value == found && (v.Chosen == nil || c.Typical.Measured > v.Chosen.Typical.Measured) {
			v.Chosen, v.Marks = c, map[*result.Cell]Mark{c: Answer}
		}
	}
	return v
}

func prefetchVerdict(f *result.File) (v Verdict) {
	a, open := f.Answer, f.Runs[0].Load != nil
	fared := func(t *result.Trial) string {
		if open || t.Shortfall != "" {
			return describeTrial(t)
		}
		return "gives " + units.Rate(t.DeliverRate)
	}
	switch {
	case a.Obstacle == result.Undecided:
		v.Headline = "The best prefetch cannot be told: " + whyDoubted(a.Chosen, f) + "."
		return v
	case a.Prefetch == 0:
		v.Headline = "No prefetch meets the target: " + obstacle(a.Obstacle, a.Chosen, "", f) + "."
		if a.Chosen.Runs > 0 {
			v.Details = []string{fmt.Sprintf("Prefetch %d came nearest, and %s.", a.Chosen.Prefetch, fared(a.Chosen))}
		}
		return v
	case open:
		v.Headline = fmt.Sprintf("Use prefetch %d: it holds the rate with a p99 of %s.", a.Prefetch, units.Duration(a.Chosen.P99))
		v.Details = []string{"It is the smallest within 10% of the lowest p99."}
	default:
		v.Headline = fmt.Sprintf("Use prefetch %d: it gives %s.", a.Prefetch, units.Rate(a.Chosen.DeliverRate))
		v.Details = []string{"It is the smallest within 5% of the best throughput."}
	}
	for _, t := range []*result.Trial{a.Next, a.Best} {
		if t != nil && t.Prefetch != a.Prefetch {
			v.Details[0] += fmt.Sprintf(" Prefetch %d %s.", t.Prefetch, fared(t))
		}
	}
	return v
}

func capacityVerdict(f *result.File) (v Verdict) {
	a := f.Answer
	rate := func(rate float64) string {
		if len(f.Runs[0].Steps) > 1 {
			return "a mean of " + units.Rate(rate)
		}
		return units.Rate(rate)
	}
	if a.Rate == 0 {
		v.Headline = "No rate meets the target: " + obstacle(a.Obstacle, a.Chosen, "", f) + "."
		v.Details = []string{fmt.Sprintf("At %s, the lowest tried, %s %s.",
			rate(a.Chosen.Rate), cmp.Or(a.Queue, "the run"), describeTrial(a.Chosen))}
		if a.Obstacle == result.Undecided || a.Obstacle == result.Unbounded {
			v.Headline, v.Details = "The capacity cannot be told: "+obstacle(a.Obstacle, a.Chosen, "", f)+".", nil
		}
		return v
	}
	next := cmp.Or(a.Next, &result.Trial{})
	bound := ""
	if next.Shortfall == result.Doubted || next.Shortfall == result.TooClose || next.Shortfall == "" || a.Limit == result.LimitGenerator {
		bound = "at least "
	}
	switch factor := units.Decimal(a.Factor) + "×"; {
	case a.Factor == 0:
		v.Headline = fmt.Sprintf("The capacity is %s%s, with a p99 of %s.", bound, rate(a.Rate), units.Duration(a.Chosen.P99))
	case a.Factor >= 1:
		v.Headline = fmt.Sprintf("All traffic can grow to %s%s today's, or %s, and still meet every target.", bound, factor, rate(a.Rate))
	default:
		v.Headline = fmt.Sprintf("Today's traffic is too much: the targets hold up to %s%s of it, or %s.", bound, factor, rate(a.Rate))
	}
	at := rate(next.Rate)
	switch {
	case a.Limit == result.LimitGenerator:
		v.Details = []string{"At " + at +
			" mqbench itself was the limit, so the broker may take more. Spread the load with run --instance."}
	case next.Shortfall == result.Doubted:
		v.Details = []string{"Whether it holds " + at + " cannot be told: " + whyDoubted(next, f) + "."}
	case a.Limit == result.LimitBroker:
		v.Details = []string{"The broker gives way first: at " + at + " it " + describeTrial(next) + "."}
	case a.Queue != "":
		v.Details = []string{a.Queue + " gives way first: at " + at + " it " + describeTrial(next) + "."}
	default:
		v.Details = []string{"At " + at + " it " + describeTrial(next) + "."}
	}
	return v
}

// describeTrial says how a setting did, as a predicate.
func describeTrial(t *result.Trial) string {
	p99 := "has a p99 of " + units.Duration(t.P99)
	if t.WorstP99 > t.P99 && t.Shortfall != "" {
		p99 = "has a p99 of up to " + units.Duration(t.WorstP99)
	}
	switch t.Shortfall {
	case result.FallsBehind, result.Creeps:
		return "falls behind"
	case result.TooLate:
		if t.Runs == 0 {
			return "misses the target"
		}
		return p99 + ", which misses the target"
	case result.TooClose:
		return p99 + ", which is too close to the target to tell"
	case result.TooSlow:
		return "gives " + units.Rate(t.DeliverRate) + ", below --min-rate"
	case result.Unfair:
		return "misses --min-fairness"
	case result.Doubted:
		return "cannot be judged (" + string(t.Doubt) + ")"
	}
	return p99
}

func whyDoubted(t *result.Trial, f *result.File) string {
	if f.Simulated() && (t.Doubt == result.FewSamples || t.Doubt == result.SlowQueue) {
		return "even the longest simulation is doubted (" + string(t.Doubt) + ")"
	}
	doubt := cmp.Or(t.Doubt, result.Unsteady)
	return fmt.Sprintf("the probes are doubted (%s); %s", doubt, result.Remedy(doubt, 0, true))
}

// obstacle says why a target cannot be met and what would help, as a clause.
func obstacle(o result.Obstacle, nearest *result.Trial, key string, f *result.File) string {
	switch o {
	case result.SingleActive:
		return "its queue has a single active consumer, so the others only stand by; split the queue, or shorten the work"
	case result.HotKey:
		return fmt.Sprintf("the key %q is most of its load, a hash sends a key to one queue, and that has a single active consumer; "+
			"split the key", key)
	case result.Stream:
		return "each consumer of a stream reads every message, so more of them share no work; split the stream, or shorten the work"
	case result.NoConsumers:
		return "messages wait out a step without consumers; keep some running through it"
	case result.RoundTrip:
		return "the way to a consumer, half of the round trip, alone takes longer"
	case result.Held:
		return "the topology holds messages back for longer before they reach a consumer"
	case result.TooFewConsumers:
		return "the consumers fall behind at any prefetch; mqbench scale finds how many it takes"
	case result.Unbounded:
		return "nothing that is simulated limits the rate; give --work"
	case result.Undecided:
		return whyDoubted(nearest, f)
	}
	if f.Search == result.Scale {
		return "nothing up to " + units.Plural(nearest.Consumers, "consumer", "consumers") + " met it, and the search ended there"
	}
	return "nothing that was tried met it"
}

// A Sizing is one service's answer under its name.
type Sizing struct {
	Name string
	result.Sizing
}

// Sizings returns the answers, those that need attention first.
func Sizings(a *result.Answer) (all []Sizing) {
	for _, name := range slices.Sorted(maps.Keys(a.Services)) {
		all = append(all, Sizing{name, a.Services[name]})
	}
	urgency := func(s Sizing) int {
		return slices.Index([]bool{s.Obstacle != "", s.Today.Shortfall != "", s.changes(), true}, true)
	}
	slices.SortStableFunc(all, func(a, b Sizing) int { return cmp.Compare(urgency(a), urgency(b)) })
	return all
}

func (s Sizing) changes() bool {
	return s.Consumers != s.Today.Consumers || s.Prefetch != s.Today.Prefetch
}

func sizingVerdict(f *result.File) (v Verdict) {
	const maxObstacles = 12
	var advice, blocked, missing, untargeted []string
	var before, after, loads int
	for _, s := range Sizings(f.Answer) {
		if s.Obstacle != "" {
			blocked = append(blocked, s.Name)
			nearest := cmp.Or(s.Nearest, &result.Trial{})
			if len(blocked) <= maxObstacles {
				v.Effects = append(v.Effects, s.Name+": "+obstacle(s.Obstacle, nearest, s.Key, f)+".")
			}
			continue
		}
		if before, after = before+s.Today.Consumers, after+s.Consumers; s.Today.Shortfall != "" {
			missing = append(missing, s.Name)
		}
		if s.MaxP99 == 0 && s.Kept != result.NoTraffic {
			untargeted = append(untargeted, s.Name)
		} else if s.Runs > 1 && (loads == 0 || s.Runs < loads) {
			loads = s.Runs
		}
		switch {
		case s.Kept != "":
		case f.Search == result.Scale:
			advice = append(advice, fmt.Sprintf("%s %s at prefetch %d",
				s.Name, units.Plural(s.Consumers, "consumer", "consumers"), s.Prefetch))
		default:
			advice = append(advice, fmt.Sprintf("%s prefetch %d", s.Name, s.Prefetch))
		}
	}
	var sentences []string
	if blocked != nil {
		what := "prefetch"
		if f.Search == result.Scale {
			what = "number of consumers"
		}
		sentences = append(sentences, fmt.Sprintf("No %s was found that meets the target of %s.", what, text.Enumerate(blocked)))
	}
	switch {
	case advice == nil && blocked == nil:
		sentences = append(sentences, "There is nothing to change.")
	case advice == nil:
	case f.Search != result.Scale:
		sentences = append(sentences, "Give "+text.Enumerate(advice)+".")
		v.Details = []string{"Each is the smallest within 5% of the service's best throughput."}
		if f.Runs[0].Load != nil {
			v.Details = []string{"Each is the smallest that holds the rate within 10% of the service's lowest p99."}
		}
	case blocked != nil:
		sentences = append(sentences, "Give "+text.Enumerate(advice)+".")
	default:
		sentences = append(sentences, fmt.Sprintf("Every target is met with %s, against %s today: give %s.",
			units.Plural(after, "consumer", "consumers"), units.Count(before), text.Enumerate(advice)))
	}
	v.Headline = strings.Join(sentences, " ")
	if missing != nil {
		v.Details = append(v.Details, "Today's setting falls short for "+text.Enumerate(missing)+".")
	}
	if f.Search == result.Scale && loads > 0 {
		v.Caveats = append(v.Caveats, fmt.Sprintf("Each answer met its target on every one of at least %d different loads.", loads))
	}
	if f.Search == result.Scale && untargeted != nil {
		v.Caveats = append(v.Caveats,
			"Without a max-p99, "+text.Enumerate(untargeted)+" only must keep up, and is never given fewer consumers.")
	}
	return v
}
