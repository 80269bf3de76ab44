package result

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/internal/units"
)

// A Tally is one of an Audit's counts, under its name in the result file.
type Tally struct {
	Name  string
	Count *int64
}

// Tallies lists every count of a.
func (a *Audit) Tallies() []Tally {
	return []Tally{
		{"published", &a.Published}, {"unsent", &a.Unsent}, {"unroutable", &a.Unroutable},
		{"expected", &a.Expected}, {"delivered", &a.Delivered}, {"dropped", &a.Dropped},
		{"undrained", &a.Undrained}, {"unaccepted", &a.Unaccepted}, {"lost", &a.Lost},
		{"duplicated", &a.Duplicated}, {"misrouted", &a.Misrouted}, {"reordered", &a.Reordered},
		{"redelivered", &a.Redelivered}, {"dead_lettered", &a.DeadLettered},
		{"confirmed", &a.Confirmed}, {"nacked", &a.Nacked}, {"unconfirmed", &a.Unconfirmed},
		{"returned", &a.Returned},
		{"rejected", &a.Rejected}, {"requeued", &a.Requeued}, {"abandoned", &a.Abandoned}, {"foreign", &a.Foreign},
		{"held", &a.Held}, {"repeated", &a.Repeated},
	}
}

// SumAudits adds up audits. A key's count covers only the audits that list that key.
func SumAudits(audits []Audit) Audit {
	var sum Audit
	totals := sum.Tallies()
	keys := map[KeyCount]int64{}
	for _, a := range audits {
		for i, tally := range a.Tallies() {
			*totals[i].Count += *tally.Count
		}
		sum.Unverified = cmp.Or(sum.Unverified, a.Unverified)
		for _, k := range a.UnroutableKeys {
			keys[KeyCount{Exchange: k.Exchange, RoutingKey: k.RoutingKey}] += k.Count
		}
	}
	sum.UnroutableKeys = CommonestKeys(keys)
	return sum
}

// CommonestKeys returns the MaxUnroutableKeys with the highest counts, the commonest first.
func CommonestKeys(counts map[KeyCount]int64) (keys []KeyCount) {
	for key, count := range counts {
		key.Count = count
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b KeyCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Exchange, b.Exchange), cmp.Compare(a.RoutingKey, b.RoutingKey))
	})
	return slices.Clone(keys[:min(len(keys), MaxUnroutableKeys)])
}

// FaultList writes the faults as "3 lost, 1 reordered". It is empty for a clean audit.
func (a Audit) FaultList() string {
	var list []string
	for _, fault := range []Tally{{"lost", &a.Lost}, {"duplicated", &a.Duplicated}, {"misrouted", &a.Misrouted},
		{"reordered", &a.Reordered}} {
		if *fault.Count != 0 {
			list = append(list, units.Count(*fault.Count)+" "+fault.Name)
		}
	}
	return strings.Join(list, ", ")
}
