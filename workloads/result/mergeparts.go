package result

import (
	"cmp"
	"slices"
	"time"
)

// addParts adds one instance's parts to a merged run. Its queues, services and
// consumers stay its own; its flows and steps are shares of those of all.
func (sum *Run) addParts(r *Run, instance int) {
	for _, c := range r.Consumers {
		c.Instance = instance
		sum.Consumers = append(sum.Consumers, c)
	}
	for _, q := range r.Queues {
		q.Instance = instance
		sum.Queues = append(sum.Queues, q)
	}
	for _, s := range r.Services {
		s.Instance = instance
		sum.Services = append(sum.Services, s)
	}
	for i, f := range r.Flows {
		if i == len(sum.Flows) {
			sum.Flows = append(sum.Flows, Flow{Name: f.Name, Queues: f.Queues})
		}
		total := &sum.Flows[i]
		total.PublishRate, total.Latency = total.PublishRate+f.PublishRate, highest(total.Latency, f.Latency)
	}
	for i, s := range r.Steps {
		if i == len(sum.Steps) {
			sum.Steps = append(sum.Steps, Step{Start: s.Start, Duration: s.Duration})
		}
		total := &sum.Steps[i]
		total.Offered += s.Offered
		total.Consumers += s.Consumers
		total.PublishRate += s.PublishRate
		total.DeliverRate += s.DeliverRate
		total.PeakDepth += s.PeakDepth
		total.Latency = highest(total.Latency, s.Latency)
	}
}

// highest joins latencies without their histograms. Each percentile is the highest
// among the parts, which that of all their samples cannot exceed, and the interval spans theirs.
func highest(parts ...Latency) Latency {
	var sum Latency
	for _, l := range parts {
		if l.Count == 0 {
			continue
		}
		if sum.Count == 0 {
			sum, sum.Histogram = l, ""
			continue
		}
		sum.Count += l.Count
		sum.Mean += time.Duration(float64(l.Mean-sum.Mean) * float64(l.Count) / float64(sum.Count))
		sum.Min, sum.Max = min(sum.Min, l.Min), max(sum.Max, l.Max)
		sum.P50, sum.P90, sum.P99, sum.P999 = max(sum.P50, l.P50), max(sum.P90, l.P90), max(sum.P99, l.P99), max(sum.P999, l.P999)
		if sum.P99High == 0 || l.P99High == 0 {
			sum.P99Low, sum.P99High = 0, 0
		} else {
			sum.P99Low, sum.P99High = min(sum.P99Low, l.P99Low), max(sum.P99High, l.P99High)
		}
		sum.Doubt, sum.Needs = moreSevere(sum.Doubt, l.Doubt), max(sum.Needs, l.Needs)
		if l.Unfinished > 0 && (sum.Unfinished == 0 || l.UnfinishedFrom < sum.UnfinishedFrom) {
			sum.UnfinishedFrom, sum.LowerBounds = l.UnfinishedFrom, l.LowerBounds
		}
		sum.Unfinished += l.Unfinished
		if sum.Doubt == FewSamples && sum.Count >= TailSamples {
			sum.Doubt, sum.Needs = "", 0
		}
	}
	return sum
}

// joinStalls returns the instances' stalls in order, timed from start. Those that overlap are one stall of the broker.
func joinStalls(parts []*Run, start time.Time) []Stall {
	var all, joined []Stall
	for _, r := range parts {
		for _, s := range r.Stalls {
			if !r.Simulated() {
				s.Start += r.Started.Sub(start).Seconds()
			}
			all = append(all, s)
		}
	}
	slices.SortStableFunc(all, func(a, b Stall) int { return cmp.Compare(a.Start, b.Start) })
	for _, s := range all {
		if n := len(joined); n == 0 || s.Start > joined[n-1].Start+joined[n-1].Duration {
			joined = append(joined, s)
			continue
		}
		last := &joined[len(joined)-1]
		last.Duration = max(last.Duration, s.Start+s.Duration-last.Start)
		last.Queues = slices.Compact(slices.Sorted(slices.Values(slices.Concat(last.Queues, s.Queues))))
		last.P99Before, last.P99After = max(last.P99Before, s.P99Before), max(last.P99After, s.P99After)
		last.P99During = max(last.P99During, s.P99During)
	}
	return joined
}
