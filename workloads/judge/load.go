package judge

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/mqbench/mqbench/workloads/result"
)

const (
	// heldShare is the least share of the scheduled messages that a run which held its rate has sent in the window.
	heldShare = 0.98
	// growthShare is the share of the offered copies that may pile up without being overload.
	growthShare = 0.01
	// shedShare is the share of a queue's copies that may expire or overflow without being overload.
	shedShare = 0.002
	// saturated is the share of its time past which a consumer or processor counts as the limit.
	saturated = 0.9
	// jitterCopies is the growth of a backlog that chance explains at any rate.
	jitterCopies = 16
	// jitterLag is how late a last message may be sent by chance.
	jitterLag = 25 * time.Millisecond
	// shortestCPUSpan is the shortest time over which processor use says anything.
	shortestCPUSpan = 200 * time.Millisecond
)

// load says whether an open loop kept up, and if not, what gave way.
func (e *evidence) load(out *result.Run) *result.Load {
	messages, copies := e.job.Offered(e.span)
	load := &result.Load{Offered: messages / e.span.Seconds()}
	var times, backlogs []float64
	for _, point := range e.Points {
		times, backlogs = append(times, point.Time), append(backlogs, point.Backlog)
	}
	growth, over := e.growth(times, backlogs)
	if growth > 0 {
		// These look like a backlog, and no consumer could have taken them.
		growth = max(0, growth-float64(e.Audit.Lost+e.Audit.Unaccepted)-e.longDelayed(e.span))
	}
	load.BacklogGrowth = ratio(growth, over)
	load.Overloaded = growth > growthShare*copies+e.job.UnderWay()+jitterCopies || e.fellBehind() ||
		slices.ContainsFunc(out.Queues, func(q result.Queue) bool { return q.Overloaded })
	if load.Overloaded {
		load.Limit = e.limit(out)
	}
	return load
}

// queueOverloaded reports whether a queue of an open loop is overloaded: in theory, as the run may be too short
// to show it; by a backlog that grew; or by dropping messages to keep its backlog down.
func (e *evidence) queueOverloaded(queue int) bool {
	j, seen := e.job, &e.Queues[queue]
	if !j.OpenLoop || e.span <= 0 {
		return false
	}
	var times, backlogs []float64
	for _, point := range seen.Series {
		times, backlogs = append(times, point.Time), append(backlogs, float64(point.Backlog))
	}
	growth, _ := e.growth(times, backlogs)
	entered := seen.InRate * e.Length.Seconds()
	allowed := growthShare*entered + seen.InRate*j.Slowest.Seconds() + jitterCopies
	return e.theory.Queues[queue].Unsustainable() || growth > allowed && !e.swings(queue) ||
		float64(seen.Shed-j.BacklogCopies()) > shedShare*entered && !e.failsOut(queue)
}

// swings reports whether a rise in a queue's backlog is only chance: its load is random, steady and below
// its capacity in theory, and it did empty. A limit that theory does not know shows in the whole run's backlog.
func (e *evidence) swings(queue int) bool {
	const roomy = 0.98
	return e.job.Random && e.job.Steady() && e.theory.Queues[queue].PeakLoad < roomy && e.Queues[queue].EmptyAt < e.Length
}

// failsOut reports whether a queue drops copies only for passing its delivery limit, which is their failure and not its own.
func (e *evidence) failsOut(queue int) bool {
	q := &e.job.Plan.Queues[queue]
	return q.DeliveryLimit >= 0 && e.Queues[queue].Requeued >= e.Queues[queue].Shed && !q.Bounded() && !q.HasTTL
}

// growth returns how far a backlog rose while messages fell due, and over how many seconds. Both are 0 if there are too few samples.
// The lowest backlog of the first and last quarters tells growth from a passing stall.
func (e *evidence) growth(times, backlogs []float64) (copies, seconds float64) {
	n := len(times)
	for n > 1 && (times[n-1]+times[n-2])/2 > e.span.Seconds() {
		n--
	}
	if n < 2 {
		return 0, 0
	}
	quarter := max(1, n/4)
	return slices.Min(backlogs[n-quarter:n]) - slices.Min(backlogs[:quarter]), times[n-quarter] - times[0]
}

// fellBehind reports whether the producers ended the window short of their schedule.
func (e *evidence) fellBehind() bool {
	var lag time.Duration
	sent, late := int64(0), e.Audit.Unsent
	for _, p := range e.Producers {
		lag, sent, late = max(lag, p.Lag), sent+p.Sent, late+p.AfterWindow
	}
	if e.job.Count > 0 {
		return lag > jitterLag && float64(lag) > (1-heldShare)*float64(e.Length)
	}
	// Each producer's last message may fall just past the end.
	return e.Audit.Unsent > 0 && e.Failure == nil || late > int64(len(e.Producers)) && float64(sent) < heldShare*float64(sent+late)
}

// fullShare returns the share of the measured window that producers spent waiting for in-flight room.
func (e *evidence) fullShare() (share float64) {
	for _, p := range e.Producers {
		share += ratio(float64(p.Waited), float64(e.Length)) / float64(len(e.Producers))
	}
	return share
}

// windowTooSmall reports whether producers waited on an in-flight window that even a healthy run would fill.
func (e *evidence) windowTooSmall() bool {
	return e.fullShare() > growthShare && float64(e.job.Window.Copies) < e.job.UnderWay()
}

// limit names what gave way in an overloaded run.
func (e *evidence) limit(out *result.Run) result.Limit {
	busy := slices.ContainsFunc(out.Consumers, func(c result.Consumer) bool { return c.Utilization >= saturated })
	heldUp := e.fullShare() + ratio(float64(e.Report.HeldUp)/float64(len(e.Producers)), float64(e.job.Warmup+e.Length))
	switch {
	case len(out.Outages) > 0 || out.Blocked > 0 || e.Failure != nil && !e.job.Virtual && !errors.Is(e.Failure, context.Canceled):
		return result.LimitBroker
	case busy || e.theory.Peaks:
		return result.LimitConsumers
	case e.windowTooSmall() || e.generatorSaturated() || e.fellBehind() && heldUp < 0.5:
		return result.LimitGenerator
	case e.job.Virtual || e.job.Live.Reply:
		return result.LimitConsumers // a simulated broker costs nothing, and a real one little beside a service
	}
	return result.LimitBroker
}

// generatorSaturated reports whether this process ran out of processor while driving a real broker.
func (e *evidence) generatorSaturated() bool {
	return e.job.Broker.Remote && e.CPUSpan >= shortestCPUSpan && float64(e.CPU) >= saturated*float64(e.Cores)*float64(e.CPUSpan)
}
