package workloads

import (
	"runtime"
	"slices"
	"time"

	"github.com/mqbench/mqbench/workloads/result"
)

const (
	// heldShare is the least share of the scheduled messages that a run which held its rate has sent in the window.
	heldShare = 0.98
	// growthShare is the share of the offered copies that may pile up without being overload.
	growthShare = 0.01
	// shedShare is the share of the copies that may expire or overflow without being overload.
	shedShare = 0.002
	// saturated is the share of its time past which a consumer or processor counts as the limit.
	saturated = 0.9
	// rounding keeps a rate that equals the consumers' capacity from seeming to pass it.
	rounding = 1e-9
	// jitterCopies is the growth of a backlog that chance explains at any rate.
	jitterCopies = 16
	// jitterLag is how late a last message may be sent by chance.
	jitterLag = 25 * time.Millisecond
)

// processors is read once, as a run on a real broker lowers GOMAXPROCS while the load is light.
var processors = runtime.GOMAXPROCS(0)

// backlog returns the copies that are due and unconsumed, apart from those that wait on purpose.
func (r *run) backlog(now time.Duration) float64 {
	copies := float64(r.window.used.Load() - int64(r.watcher.latest.Load().held))
	if r.schedule == nil {
		return copies
	}
	start := r.timeline.Load().start
	for _, p := range r.producers {
		if since := time.Duration(p.dueSince.Load()); since < now {
			copies += (r.schedule.countBy(now-start) - r.schedule.countBy(since-start)) / float64(p.turns) * r.plan.MeanCopies()
		}
	}
	return copies
}

// judgeLoad says whether an open loop kept up, and if not, what gave way.
// capacity is what theory allows the consumers. It is nil if the schedule never ran.
func (r *run) judgeLoad(out *result.Run, length time.Duration, capacity float64) *result.Load {
	s := &r.scenario
	span := length
	if s.Count > 0 {
		// Past the end of its schedule, a count run only drains.
		span = min(span, r.schedule.timeOf(float64(s.Count-int64(s.Backlog))))
	}
	if span <= 0 {
		return nil
	}
	instances, copies := float64(s.Instance.Count), r.plan.MeanCopies()
	scheduled := (r.schedule.countBy(s.Warmup+span) - r.schedule.countBy(s.Warmup)) / instances
	load := &result.Load{Offered: scheduled / span.Seconds()}

	growth, over := r.backlogGrowth(out, span, load.Offered)
	if over > 0 {
		load.BacklogGrowth = growth / over.Seconds()
	}
	// A run may be too short or too slow for its backlog to show what theory knows.
	consumed := consumedCopies(r.plan)
	unsustainable := load.Offered*consumed > capacity*(1+rounding)
	grew := growth > growthShare*scheduled*copies+r.underWay()+jitterCopies
	behind := r.fellBehind(out)
	load.Overloaded = unsustainable || grew || behind || r.sheds(out)
	if load.Overloaded {
		load.Limit = r.limit(out, length, behind, r.peakRate()*consumed > capacity)
	}
	return load
}

// peakRate returns the most messages a second that this instance offers.
func (r *run) peakRate() float64 { return r.schedule.peakRate() / float64(r.scenario.Instance.Count) }

// underWay returns the most copies that a healthy run has on their way. It may have had none at first.
func (r *run) underWay() float64 {
	s := &r.scenario
	return r.peakRate() * r.plan.MeanCopies() * (s.RTT + s.LongestWork() + r.plan.Hold).Seconds()
}

// sheds reports whether queues kept their backlog down by dropping what was sent on schedule.
func (r *run) sheds(out *result.Run) bool {
	shed := r.ledger.Shed() - int64(backlogCopies(r.scenario, r.plan))
	return float64(shed) > shedShare*float64(out.Audit.Expected)
}

// fullShare returns the share of the measured window that producers spent waiting for in-flight room.
func (r *run) fullShare(out *result.Run) float64 {
	var waited time.Duration
	for _, p := range r.producers {
		waited += p.waited / time.Duration(len(r.producers))
	}
	return waited.Seconds() / out.Measured
}

// windowTooSmall reports whether producers waited on an in-flight window that even a healthy run would fill.
func (r *run) windowTooSmall(out *result.Run) bool {
	return r.fullShare(out) > growthShare && float64(r.scenario.InFlight) < r.underWay()
}

// backlogGrowth returns how many copies piled up in the first span of the
// window, and over what time. That is 0 if there are too few samples.
func (r *run) backlogGrowth(out *result.Run, span time.Duration, offered float64) (copies float64, over time.Duration) {
	backlogs, points := r.sampler.backlogsUntil(span), r.sampler.points
	if len(backlogs) < 2 {
		return 0, 0
	}
	// The lowest backlog of the first and last quarters tells growth from a passing stall.
	quarter := max(1, len(backlogs)/4)
	last := len(backlogs) - quarter
	copies = slices.Min(backlogs[last:]) - slices.Min(backlogs[:quarter])
	over = time.Duration((points[last].Time - points[0].Time) * float64(time.Second))
	if copies > 0 {
		// These look like a backlog, and no consumer could have taken them.
		away := float64(out.Audit.Lost+out.Audit.Unaccepted) + offered*r.plan.LongDelayed(span)
		copies = max(0, copies-away)
	}
	return copies, over
}

// fellBehind reports whether the producers ended the window short of their schedule.
func (r *run) fellBehind(out *result.Run) bool {
	if r.scenario.Count > 0 {
		var lag time.Duration // of each producer's last message
		for _, p := range r.producers {
			lag = max(lag, p.lastSend-p.marks.latest(p.sequence))
		}
		return lag > jitterLag && lag.Seconds() > (1-heldShare)*out.Measured
	}
	if out.Audit.Unsent > 0 && out.Incomplete == "" {
		return true
	}
	sent, late := int64(0), out.Audit.Unsent
	for _, p := range r.producers {
		sent += p.measured
		late += p.afterWindow
	}
	// Each producer's last message may fall just past the end.
	return late > int64(len(r.producers)) && float64(sent) < heldShare*float64(sent+late)
}

// limit names what gave way in an overloaded run.
func (r *run) limit(out *result.Run, length time.Duration, behind, pastCapacity bool) result.Limit {
	var heldUp time.Duration // on average
	for _, p := range r.producers {
		heldUp += p.heldUp / time.Duration(len(r.producers))
	}
	busy := slices.ContainsFunc(out.Consumers, func(c result.Consumer) bool { return c.Utilization >= saturated })
	switch {
	case len(out.Outages) > 0 || out.Blocked > 0:
		return result.LimitBroker
	case busy || pastCapacity:
		return result.LimitConsumers
	case r.windowTooSmall(out), r.generatorSaturated(out), behind && heldUp < length/2:
		return result.LimitGenerator
	}
	return result.LimitBroker
}

// generatorSaturated reports whether this process ran out of processor while driving a real broker.
func (r *run) generatorSaturated(out *result.Run) bool {
	return !r.scenario.Embedded() && out.Generator.Cores >= saturated*float64(processors)
}
