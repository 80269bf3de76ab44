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
	// saturated is the share of its time past which a consumer or processor counts as the limit.
	saturated = 0.9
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
// capacity is what theory allows the consumers.
func (r *run) judgeLoad(out *result.Run, length time.Duration, capacity float64) *result.Load {
	s, t := &r.scenario, r.timeline.Load()
	instances := float64(s.Instance.Count)
	scheduled := (r.schedule.countBy(t.from+length-t.start) - r.schedule.countBy(t.from-t.start)) / instances
	load := &result.Load{Offered: scheduled / length.Seconds()}

	// The lowest backlog of the first and last quarters tells growth from a passing stall.
	var growth float64
	if backlogs := r.sampler.sending(r.lastSend() - t.from); len(backlogs) >= 2 {
		quarter := max(1, len(backlogs)/4)
		growth = slices.Min(backlogs[len(backlogs)-quarter:]) - slices.Min(backlogs[:quarter])
		points := r.sampler.points
		if span := points[len(backlogs)-quarter].Time - points[0].Time; span > 0 {
			load.BacklogGrowth = (growth - float64(out.Audit.Lost+out.Audit.Unaccepted)) / span
			growth = load.BacklogGrowth * span
		}
	}
	// A healthy run has up to this many on their way, and may have had none at first.
	underWay := r.schedule.peakRate() / instances * r.plan.MeanCopies() * (s.RTT + s.LongestWork() + r.plan.Hold).Seconds()
	grew := growth > growthShare*scheduled*r.plan.MeanCopies()+underWay+leastInFlight/2
	behind := r.fellBehind(out)
	if load.Overloaded = grew || behind; load.Overloaded {
		load.Limit = r.limit(out, length, behind, load.Offered*r.plan.MeanCopies() > capacity)
	}
	return load
}

// sending returns the backlogs up to the end of sending, past which a count run only drains.
func (s *sampler) sending(end time.Duration) []float64 {
	n := len(s.points)
	for s.run.scenario.Count > 0 && n > 0 && s.points[n-1].Time > end.Seconds() {
		n--
	}
	return s.backlogs[:n]
}

func (r *run) lastSend() (last time.Duration) {
	for _, p := range r.producers {
		last = max(last, p.lastSend)
	}
	return last
}

// fellBehind reports whether the producers ended the window short of their schedule.
func (r *run) fellBehind(out *result.Run) bool {
	var sent, late int64
	for _, p := range r.producers {
		sent, late = sent+p.measured, late+p.afterWindow
	}
	if r.scenario.Count > 0 {
		var lag time.Duration
		for _, p := range r.producers {
			lag = max(lag, p.lastSend-p.marks.latest(p.sequence))
		}
		return lag > pollInterval/4 && lag.Seconds() > (1-heldShare)*out.Measured
	}
	late += out.Audit.Unsent
	gaveUp := out.Audit.Unsent > 0 && out.Incomplete == ""
	return gaveUp || late > int64(len(r.producers)) && float64(sent) < heldShare*float64(sent+late)
}

func (r *run) limit(out *result.Run, length time.Duration, behind, pastCapacity bool) result.Limit {
	var heldUp time.Duration
	for _, p := range r.producers {
		heldUp += p.heldUp
	}
	busy := slices.ContainsFunc(out.Consumers, func(c result.Consumer) bool { return c.Utilization >= saturated })
	switch {
	case len(out.Outages) > 0 || out.Blocked > 0:
		return result.LimitBroker
	case busy || pastCapacity:
		return result.LimitConsumers
	case r.generatorSaturated(out), behind && heldUp < time.Duration(len(r.producers))*length/2:
		return result.LimitGenerator
	}
	return result.LimitBroker
}

// generatorSaturated reports whether this process ran out of processor while driving a real broker.
func (r *run) generatorSaturated(out *result.Run) bool {
	return !r.scenario.Embedded() && out.Generator.Cores >= saturated*float64(processors)
}
