package reports

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/reports/verdict"
	"github.com/mqbench/mqbench/workloads/result"
)

// maxShares bounds the consumers that are shown.
const maxShares = 16

// A consumerShare is one consumer's part of the deliveries.
type consumerShare struct {
	*result.Consumer
	number   int // within its queue, from 1; 0 where no queue has several
	fraction float64
}

// A consumerShares is the most telling consumers of a run.
type consumerShares struct {
	shares  []consumerShare
	whole   string // what the fractions are parts of
	omitted string // says which consumers were left out, if any
}

func newConsumerShares(consumers []result.Consumer) consumerShares {
	queues := result.GroupConsumers(consumers)
	s, chosen := consumerShares{whole: "all"}, "the busiest and the idlest"
	switch len(queues) {
	case len(consumers):
		s.shares = sharesOfAll(consumers)
	case 1:
		s.shares = sharesOf(queues[0])
	default:
		if len(consumers) > maxShares {
			slices.SortStableFunc(queues, leastEvenFirst)
		}
		s.whole, s.shares = "its queue", sharesOf(queues[0])
		for _, q := range queues[1:] {
			if len(s.shares)+len(q.Consumers) > maxShares {
				break
			}
			s.shares = append(s.shares, sharesOf(q)...)
		}
		if len(s.shares) > maxShares {
			chosen += " of the least even queue"
		} else {
			chosen = "the least even queues first, then the busiest"
		}
	}
	if n := len(s.shares); n > maxShares {
		slices.SortStableFunc(s.shares, func(a, b consumerShare) int { return cmp.Compare(b.Delivered, a.Delivered) })
		s.shares = slices.Delete(s.shares, maxShares/2, n-maxShares/2)
	}
	if len(s.shares) < len(consumers) {
		s.omitted = fmt.Sprintf("%d of %s consumers on %s: %s.", len(s.shares), units.Count(len(consumers)),
			units.Plural(len(queues), "queue", "queues"), chosen)
		if s.fullBar() < 1 {
			s.omitted += " Bars are relative to the largest share."
		}
		if idle := slices.DeleteFunc(slices.Clone(consumers), func(c result.Consumer) bool { return c.Delivered > 0 }); len(idle) > 0 {
			s.omitted += " " + units.Plural(len(idle), "consumer", "consumers") + " received nothing."
		}
	}
	return s
}

// sharesOf divides a queue's deliveries among its consumers.
func sharesOf(q result.ConsumerGroup) []consumerShare {
	shares := make([]consumerShare, len(q.Consumers))
	for i, c := range q.Consumers {
		shares[i] = consumerShare{c, i + 1, float64(c.Delivered) / float64(max(q.Delivered, 1))}
	}
	return shares
}

// sharesOfAll divides all deliveries among consumers that each have a queue to themselves.
func sharesOfAll(consumers []result.Consumer) []consumerShare {
	var total int64
	for _, c := range consumers {
		total += c.Delivered
	}
	shares := make([]consumerShare, len(consumers))
	for i := range consumers {
		shares[i] = consumerShare{&consumers[i], 0, float64(consumers[i].Delivered) / float64(max(total, 1))}
	}
	return shares
}

// leastEvenFirst orders queues by their fairness in whole percent, and then puts the busiest first.
func leastEvenFirst(a, b result.ConsumerGroup) int {
	evenness := func(q result.ConsumerGroup) float64 {
		return math.Round(100 * min(q.Fairness.Busy, q.Fairness.Messages))
	}
	return cmp.Or(cmp.Compare(evenness(a), evenness(b)), cmp.Compare(b.Delivered, a.Delivered))
}

// fullBar returns the fraction that fills a bar: the whole, unless all shares are slivers of it.
func (s consumerShares) fullBar() float64 {
	largest := 0.0
	for _, share := range s.shares {
		largest = max(largest, share.fraction)
	}
	if largest == 0 || largest >= 1.0/maxShares {
		return 1
	}
	return largest
}

// shares lists consumers in the order of their queues' standings, unless the queues' own rows say all.
func shares(c *result.Cell, queues []verdict.Standing) section {
	run := c.Typical
	if run.Unmeasured() || len(run.Consumers) == 1 || !uneven(c) && (run.Simulated() || isSystem(run)) {
		return section{}
	}
	place := map[string]int{}
	for i, q := range queues {
		place[q.Label] = i
	}
	sharing := newConsumerShares(slices.SortedStableFunc(slices.Values(run.Consumers), func(a, b result.Consumer) int {
		return place[result.Qualified(a.Queue, a.Instance)] - place[result.Qualified(b.Queue, b.Instance)]
	}))
	s := section{Title: "Consumers", Table: sharing.table()}
	if sharing.omitted != "" {
		s.say(sharing.omitted)
	}
	if len(c.Counted) > 1 && s.Table != nil {
		s.say("These are from the run with the middle delivery rate.")
	}
	return s
}

func (s consumerShares) table() table {
	works := slices.ContainsFunc(s.shares, func(s consumerShare) bool { return s.Work > 0 })
	ifWorks := func(write func(consumerShare) string) func(consumerShare) string {
		return func(s consumerShare) string {
			if !works {
				return ""
			}
			return write(s)
		}
	}
	nameWidth, full := maxNameWidth-len("  ##"), s.fullBar()
	if works {
		nameWidth -= len("  work  busy")
	}
	parts := words("share of "+s.whole, s.shares, func(s consumerShare) string { return units.Percent(s.fraction) })
	for _, share := range s.shares {
		parts.Bars = append(parts.Bars, share.fraction/full)
	}
	return newTable(
		words("queue", s.shares, func(s consumerShare) string { return clip(result.Qualified(s.Queue, s.Instance), nameWidth) }),
		figures("#", s.shares, func(s consumerShare) string {
			if s.number == 0 {
				return ""
			}
			return strconv.Itoa(s.number)
		}),
		figures("work", s.shares, ifWorks(func(s consumerShare) string { return brief(s.Work) })),
		figures("delivered", s.shares, func(s consumerShare) string { return units.Count(s.Delivered) }),
		parts,
		figures("busy", s.shares, ifWorks(func(s consumerShare) string { return units.Percent(s.Utilization) })),
		figures("p99", s.shares, func(s consumerShare) string {
			if s.Latency == nil {
				return absent
			}
			return sampled(*s.Latency, s.Latency.P99)
		}),
	)
}

// brief writes a duration as a flag would, to three digits.
func brief(d time.Duration) string {
	return d.Round(time.Duration(math.Pow10(len(strconv.FormatInt(int64(d), 10)) - 3))).String()
}
