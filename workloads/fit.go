package workloads

import (
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mqbench/mqbench/workloads/plan"
	"github.com/mqbench/mqbench/workloads/scenario"
)

const (
	// maxPairs bounds producers times consumers, and times lanes: the audit keeps state for each pair.
	maxPairs = 10_000_000
	// lateStart is how far past its whole length a --start-at time is still taken for a late start.
	lateStart = time.Minute
)

// checkFit refuses settings that cannot work on the planned topology.
// mostTimers is how many precise timers this process can have.
func checkFit(s scenario.Scenario, p *plan.Plan, mostTimers int) error {
	consumers := len(p.Consumed()) * s.Consumers
	backlog := backlogCopies(s, p)
	switch {
	case consumers == 0:
		return errors.New("every queue is a holding queue, so nothing would be consumed: choose them with --holding")
	case consumers > scenario.MaxConsumers:
		return fmt.Errorf("%d consumers on each of %d queues are more than %s in all", s.Consumers, len(p.Consumed()), humanize.Comma(scenario.MaxConsumers))
	case s.Producers*max(consumers, len(p.Lanes)) > maxPairs:
		return fmt.Errorf("producers times consumers, or times queues, must be at most %s", humanize.Comma(maxPairs))
	case timersFor(s, p) > mostTimers:
		return fmt.Errorf("pacing and simulating take %d timers, each an open file, and this process has room for %d: raise ulimit -n", timersFor(s, p), mostTimers)
	case backlog > scenario.MaxInFlight:
		return fmt.Errorf("--backlog %d makes %d copies, and the limit is %s", s.Backlog, backlog, humanize.Comma(scenario.MaxInFlight))
	case s.InFlight > 0 && s.InFlight < backlog:
		return fmt.Errorf("--in-flight %d cannot hold the %d copies of --backlog %d", s.InFlight, backlog, s.Backlog)
	case s.InFlight > 0 && s.InFlight < p.Fanout:
		return fmt.Errorf("--in-flight %d cannot hold one message, which makes up to %d copies", s.InFlight, p.Fanout)
	case !s.StartAt.IsZero() && time.Since(s.StartAt) > s.Warmup+s.Duration+lateStart:
		return fmt.Errorf("--start-at %s has passed", s.StartAt.Format(time.RFC3339))
	case s.Churn > 0:
		_, err := p.Churn()
		return err
	}
	return nil
}

// timersFor returns how many precise timers a run has at once.
func timersFor(s scenario.Scenario, p *plan.Plan) (timers int) {
	for n := range s.Consumers {
		if s.WorkOf(n).Max() > 0 {
			timers++
		}
		if s.RTT > 0 {
			timers += 2 // one each way
		}
	}
	timers *= len(p.Consumed())
	if s.OpenLoop() {
		timers += s.Producers
	}
	if s.Churn > 0 {
		timers++
	}
	return timers
}
