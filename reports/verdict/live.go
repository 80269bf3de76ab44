package verdict

import (
	"fmt"
	"slices"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// live says how publish or consume fared, or both together.
func (j *judge) live(c *result.Cell) {
	run, a := c.Typical, c.Audit
	messages := func(n int64) string { return units.Plural(n, "message", "messages") }
	latency := waits(c.Latency.P99, false)
	switch live := run.Live; {
	case live.Replies:
		j.headline("%s of %s requests were answered, at %s",
			units.Count(a.Delivered), units.Count(a.Published), units.Rate(run.DeliverRate))
		if a.Delivered > 0 {
			j.Headline += fmt.Sprintf(": the median reply took %s", units.Duration(run.Latency.P50))
		}
		if j.Headline += "."; c.Overloaded() {
			j.detail("The system does not keep up with %s.", offered(c))
		}
	case live.Side == result.Publishing:
		j.headline("%s published, at %s.", messages(a.Published), units.Rate(run.PublishRate))
	case live.Side == result.Consuming && (run.Measured == 0 || run.RateDoubt != ""):
		j.headline("%s taken%s.", messages(a.Delivered+live.Others), latency)
	case live.Side == result.Consuming:
		j.headline("%s taken, at %s%s.", messages(a.Delivered+run.Live.Others), units.Rate(run.DeliverRate), latency)
	default:
		j.headline("%s published, and %s of %s copies delivered%s.",
			messages(a.Published), units.Count(a.Delivered), units.Count(a.Expected), latency)
	}
	if run.Live.End != "" {
		j.detail("It ended as %s.", run.Live.End)
	}
	if a.Repeated > 0 {
		j.Headline += fmt.Sprintf(" %s came again as redelivered, after being taken.", units.Count(a.Repeated))
	}
	if run.Live.Replies && a.Foreign > 0 {
		j.detail("%s lacked the correlation-id of a request, which the service must copy.", units.Plural(a.Foreign, "reply", "replies"))
	}
	if a.Unroutable > 0 {
		j.Headline += fmt.Sprintf(" %s reached no queue.", units.Count(a.Unroutable))
	}
	j.Headline += worstWatched(run.Live.Watched)
	j.watchCaveats(run.Live)
}

// mostNamed is how many watched queues a verdict speaks of.
const mostNamed = 3

// worstWatched speaks of the queues that fell furthest behind, and counts the rest.
func worstWatched(all []result.Watched) (words string) {
	lag := func(w result.Watched) int {
		if w.KeptUp {
			return -1
		}
		return max(0, w.EndDepth-w.StartDepth)
	}
	all = slices.SortedStableFunc(slices.Values(all), func(a, b result.Watched) int { return lag(b) - lag(a) })
	for _, w := range all[:min(len(all), mostNamed)] {
		words += " " + watched(w)
	}
	if len(all) > mostNamed {
		behind := slices.DeleteFunc(slices.Clone(all), func(w result.Watched) bool { return w.KeptUp })
		words += fmt.Sprintf(" Of all %s queues, %s kept up.", units.Count(len(all)), units.Count(len(all)-len(behind)))
	}
	return words
}

// watched says what the user's consumers did with a queue.
func watched(w result.Watched) string {
	depths := fmt.Sprintf("went from %s to %s", units.Count(w.StartDepth), units.Plural(w.EndDepth, "message", "messages"))
	consumers := units.Plural(w.Consumers, "consumer", "consumers")
	switch {
	case w.Consumers == 0 && w.DrainRate == 0 || w.Consumers == 0 && w.EndDepth == 0:
		return fmt.Sprintf("Queue %s has no consumers, and %s.", w.Queue, depths)
	case !w.KeptUp:
		return fmt.Sprintf("Queue %s did not keep up: it %s, and drains at %s with %s.",
			w.Queue, depths, units.Rate(w.DrainRate), consumers)
	}
	return fmt.Sprintf("Queue %s kept up, and drained at %s with %s.", w.Queue, units.Rate(w.DrainRate), consumers)
}

func (j *judge) watchCaveats(live *result.Live) {
	var assumed []string
	hidden := false
	for _, w := range live.Watched {
		if hidden = hidden || w.KeptUp && w.Consumers > 0; w.Assumed && w.Consumers > 0 {
			assumed = append(assumed, w.Queue)
		}
	}
	if len(assumed) > mostNamed {
		assumed = []string{"each of " + units.Count(len(assumed)) + " queues"}
	}
	if assumed != nil {
		j.caveat("The rate of %s assumes that it got every message, as no backlog was there to show the rate.", text.Enumerate(assumed))
	}
	if hidden && !live.Replies {
		j.caveat("A depth leaves out what consumers have prefetched, so a large prefetch can hide a backlog.")
	}
}
