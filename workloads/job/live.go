package job

import (
	"cmp"
	"time"

	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
)

const (
	// A watched queue may by default grow to safeDepth messages, or safeBytes of bodies.
	safeDepth = 10_000
	safeBytes = 256_000_000
	// Without a length, consume waits firstIdle for a message, and then laterIdle for each next one.
	firstIdle = time.Minute
	laterIdle = 5 * time.Second
	// restartTime is how much longer than a run publish waits for a broker that is away, as it has no topology to lose.
	restartTime = 45 * time.Second
	// livePoll spares a user's queues a drain's quick polls.
	livePoll = 50 * time.Millisecond
)

// Live is what publish and consume add to a job, with the defaults settled.
type Live struct {
	scenario.Live
	// Contents has each flow's.
	Contents []scenario.Content
	// Consume ends after Deliveries or Length, or once it has waited FirstIdle, or later Idle. Each is 0 for never.
	Deliveries        int64
	Length, FirstIdle time.Duration
}

// fitLive finishes the job of publish or consume.
func (j *Job) fitLive(s scenario.Scenario) (*Job, error) {
	j.Live, j.Broker.DrainPoll, j.Broker.Settle = Live{Live: s.Live}, livePoll, restartTime
	j.Grace = j.usualGrace()
	if s.Side == result.Publishing {
		j.fitPublishing(&s)
	} else {
		j.Live.Deliveries, j.Live.Length, j.Count, j.Duration = j.Count, j.Duration, 0, 0
		if j.Live.FirstIdle = s.Idle; s.Idle == 0 && s.Duration == 0 {
			j.Live.FirstIdle, j.Live.Idle = firstIdle, laterIdle
		}
		j.Random = false // how its messages arrive is not known
	}
	if err := j.check(&s); err != nil {
		return nil, err
	}
	j.describe(s)
	j.Params["side"], j.Undrained, j.Assumed = result.Value{Text: string(s.Side)}, nil, nil
	if s.Side == result.Publishing {
		j.Notes = j.Plan.Notes // the others are about consumers
	}
	if !s.Reply {
		delete(j.Params, "in-flight")
	}
	return j, nil
}

func (j *Job) fitPublishing(s *scenario.Scenario) {
	size := 1.0
	for i, f := range s.AllFlows() {
		j.Live.Contents, size = append(j.Live.Contents, f.Content), max(size, j.meanSize(&j.Flows[i]))
		if j.OpenLoop {
			j.Flows[i].Schedule.lead(j.Warmup)
		}
	}
	for _, body := range j.Plan.Bodies {
		size = max(size, float64(len(body)))
	}
	safe := min(safeDepth, int(safeBytes/size))
	s.MaxDepth = cmp.Or(s.MaxDepth, safe)
	j.Live.MaxDepth = s.MaxDepth
	if !j.OpenLoop {
		safe = j.Producers()
	}
	j.Window = Window{Copies: int64(cmp.Or(s.InFlight, safe)), Refill: 1}
	if s.Reply {
		j.Broker.Settle = s.ReplyTimeout
		j.Services[0].AutoAck, j.Services[0].Window = true, 0
	}
}
