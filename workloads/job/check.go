package job

import (
	"errors"
	"fmt"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/timer"
	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/scenario"
)

const (
	// maxPairs bounds the pairs of a producer and a consumer or queue that it reaches: the audit keeps state for each.
	maxPairs = 10_000_000
	// lateStart is how far past its whole length a --start-at time is still taken for a late start.
	lateStart = time.Minute
)

// check refuses settings that cannot work on the planned topology.
func (j *Job) check(s *scenario.Scenario) error {
	p, backlog := j.Plan, j.BacklogCopies()
	for i := range j.Services {
		if err := j.checkService(&j.Services[i]); err != nil {
			return err
		}
	}
	switch {
	case p.Unmodelled != nil && !j.Broker.Remote:
		return p.Unmodelled
	case len(j.Services) == 0 && s.Side == "":
		return errors.New("every queue is a holding queue, so nothing would be consumed: choose them with --holding")
	case j.Consumers() > scenario.MaxConsumers:
		return fmt.Errorf("there would be %s consumers in all, and the limit is %s",
			units.Count(j.Consumers()), units.Count(scenario.MaxConsumers))
	case j.pairs() > maxPairs:
		return fmt.Errorf("producers times consumers, or times queues, must be at most %s", units.Count(maxPairs))
	case j.OpenLoop && !j.Virtual && j.Producers() > timer.Most():
		return fmt.Errorf("%d paced producers each need an open file, and this process has room for %d: raise ulimit -n",
			j.Producers(), timer.Most())
	case j.Virtual && !j.OpenLoop && !j.Expect(time.Hour).Limited:
		return errors.New("a closed loop whose consumers take no time cannot advance the simulated clock: give --work or --rtt, " +
			"and a prefetch, or give --rate")
	case backlog > scenario.MaxInFlight:
		return fmt.Errorf("--backlog %d makes %d copies, and the limit is %s", j.Backlog, backlog, units.Count(scenario.MaxInFlight))
	case s.InFlight > 0 && int64(s.InFlight) < backlog:
		return fmt.Errorf("--in-flight %d cannot hold the %d copies of --backlog %d", s.InFlight, backlog, j.Backlog)
	case s.InFlight > 0 && s.InFlight < p.Fanout:
		return fmt.Errorf("--in-flight %d cannot hold one message, which makes up to %d copies", s.InFlight, p.Fanout)
	case !j.StartAt.IsZero() && time.Since(j.StartAt) > j.Warmup+j.Duration+lateStart:
		return fmt.Errorf("--start-at %s has passed", j.StartAt.Format(time.RFC3339))
	case j.Churn > 0:
		_, err := p.Churn()
		return err
	}
	return nil
}

func (j *Job) pairs() (pairs int) {
	for i := range j.Flows {
		for _, lane := range j.Flows[i].Lanes {
			readers := 0
			for _, service := range j.ServicesOf[lane.Queue] {
				readers += j.Services[service].Consumers
			}
			pairs += j.Flows[i].Producers * max(readers, 1)
		}
	}
	return pairs
}

// checkService refuses what a service's queue would refuse or ignore.
func (j *Job) checkService(s *Service) error {
	var reason string
	switch stream := j.Plan.Queues[s.Queue].Type == core.Stream; {
	case s.Window > 0 && s.AckEvery > s.Window:
		reason = fmt.Sprintf("is a quorum queue, where prefetch 0 means %d, so ack-every %d would stall", s.Window, s.AckEvery)
	case stream && s.Unlimited():
		reason = "is a stream, which needs acknowledgements and a prefetch above 0"
	case stream && s.Fails():
		reason = "is a stream, which delivers nothing again, so reject and requeue would have no effect"
	case stream && s.ConsumerSteps != nil:
		reason = "is a stream, and where a consumer that joins would resume is not modelled, so it takes no consumer-steps"
	case s.longestStay() <= s.RTT+s.WorkOf(0).Quantile(0.01):
		reason = "loses its consumers before they can finish a message: lengthen the consumer-steps"
	default:
		return nil
	}
	return fmt.Errorf("queue %q %s", j.Plan.Topology.Queues[s.Queue].Name, reason)
}
