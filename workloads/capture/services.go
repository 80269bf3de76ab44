package capture

import (
	"cmp"
	"math"
	"strconv"

	"github.com/mqbench/mqbench/workloads/scenario"
)

// services returns a service for each way in which the queue's consumers are set up.
func (t *queueTally) services(queue string) []Service {
	groups := t.consumers()
	shared := Service{
		Name: queue, Queue: queue, Arrivals: t.rate(t.arrived()), Served: t.rate(t.served()), FellBehind: t.fellBehind(),
		Held: ratio(t.held.mean(), t.rate(t.attempts())),
	}
	work, isConcurrent := t.work(groups)
	reject, requeue := t.failures()
	services := make([]Service, len(groups))
	for i, g := range groups {
		s := shared
		s.AutoAck = g.autoAck || g.mark == unseenPrefetch && t.delivered == 0 && t.autoAcked > 0
		s.Consumers, s.Prefetch = Figure{Value: float64(g.consumers)}, Figure{Value: float64(g.prefetch), Mark: g.mark}
		if g.mark == polling {
			s.Consumers.Mark = polling
		} else if len(t.consumerSets) > 1 {
			s.Consumers.Mark = variedCount
		}
		suffix := "-auto-ack"
		if s.Work.Mark = autoAckWork; !s.AutoAck {
			suffix = "-prefetch-" + strconv.Itoa(g.prefetch)
			s.Work, s.Reject, s.Requeue = work, share(reject, rejectShare), share(requeue, requeueShare)
		}
		switch {
		case s.Work.Value == 0 || g.prefetch == 1:
		case !isConcurrent:
			s.Concurrency = Figure{Value: 1, Mark: serial}
		case g.prefetch > 0:
			s.Concurrency = Figure{Value: s.Prefetch.Value, Mark: concurrent}
		default:
			s.Concurrency = Figure{Value: min(math.Ceil(4*t.held.mean()/t.active.mean()), scenario.MaxConcurrency), Mark: concurrent}
		}
		if len(groups) > 1 {
			s.Name += suffix
		}
		services[i] = s
	}
	return services
}

// share leaves out what would be written as 0%.
func share(value float64, mark Mark) Figure {
	if value < 0.00005 {
		return Figure{}
	}
	return Figure{Value: value, Mark: mark}
}

// work estimates the mean time of an attempt: by Little's law, the mean number in progress over their rate.
// The broker shows only how many messages are unacknowledged, which includes those that wait in a consumer's prefetch.
func (t *queueTally) work(groups []group) (_ Figure, isConcurrent bool) {
	held, consumers := t.held.mean(), t.active.mean()
	if t.seconds == 0 || held == 0 && t.busy.sum == 0 {
		return Figure{Mark: unseenWork}, false
	}
	// Channels renew their statistics in step with a paced publisher, so those then tell little.
	working, seesChannels := t.workingByQueue(groups), t.busy.n > t.held.n/2 && consumers > 0 && !t.paced()
	switch {
	case consumers == 0: // clients poll
		working, consumers = Figure{held, t.held.margin(), heldWork}, 1
	case t.backlogged.mean() > 0.9 && t.occupied.mean() > 0.9*consumers:
		working = Figure{Value: consumers, Mark: fullWork}
	case t.looksConcurrent(seesChannels):
		working, isConcurrent = Figure{held, t.held.margin(), heldWork}, true
	case seesChannels && (working.Mark == heldWork || held <= 1.2*working.Value):
		// The queue's gauge needs next to no model here. Each of the two counts by its precision.
		a, b := t.occupied.margin(), t.busy.marginAt(working.Value)
		if t.occupied.sum == 0 {
			a = t.occupied.marginAt(t.busy.mean())
		}
		working = Figure{(working.Value*b*b + t.busy.mean()*a*a) / (a*a + b*b), a * b / math.Hypot(a, b), busyWork}
	case seesChannels:
		working = Figure{min(t.busy.mean(), t.occupied.mean()), t.busy.margin(), busyWork}
	}
	if !isConcurrent && working.Mark != fullWork && !t.fellBehind() {
		working.Value = min(working.Value, 0.95*consumers) // they kept up, so they must in the scenario too
	}
	if working.Value == 0 {
		return Figure{Mark: unseenWork}, false
	}
	// A value that rests on a few samples can be too low by far more than too high. This is Wilson's bound on a count.
	working.Margin *= working.Margin/2 + math.Hypot(working.Margin/2, 1)
	working.Value = min(working.Value/t.rate(max(t.attempts(), 1)), scenario.MaxWork.Seconds()/100)
	return working, isConcurrent
}

// workingByQueue estimates from the queue's gauge alone how many serial consumers were at work in the mean.
func (t *queueTally) workingByQueue(groups []group) Figure {
	consumers, prefetch := t.active.mean(), 1.0
	for _, g := range groups {
		if !g.autoAck {
			prefetch = max(prefetch, cmp.Or(float64(g.prefetch), math.Inf(1)))
		}
	}
	if prefetch == 1 || consumers <= 1 {
		return Figure{t.occupied.mean(), t.occupied.margin(), heldWork}
	}
	// Constant work keeps the messages spread evenly, and the fit is for exponential work. With random arrivals
	// this weight is about equally wrong for both. With paced ones, only uneven work makes the gauge vary.
	weight, nth := 0.6, consumers
	if t.paced() {
		weight, nth = min(ratio(max(t.unacked.variance()-0.25, 0), t.held.mean()), 1), 1000
	}
	fitted := min(consumers*fittedLoad(t.held.mean()/consumers, nth, prefetch), t.occupied.mean())
	return Figure{Value: weight*fitted + (1-weight)*t.occupied.mean(), Mark: fittedWork}
}

// looksConcurrent reports whether the consumers held several messages each, steadily, with none left waiting. Random arrivals
// that are all worked on at once give a number whose variance is its mean; behind busy serial consumers it swings far more.
func (t *queueTally) looksConcurrent(seesChannels bool) bool {
	held, consumers := t.held.mean(), t.active.mean()
	return t.unacked.n >= 10 && t.held.n > 5 && t.backlogged.mean() < 0.05 && !t.fellBehind() &&
		held >= 2*consumers && t.unacked.variance() <= 1.6*held && (!seesChannels || t.busy.mean() >= 0.9*consumers)
}

// fittedLoad returns the share of the time that a serial consumer works, if it holds so many messages in the mean.
//
// If it gets every nth of random arrivals, and its work is exponential, it is an Erlang/M/1 queue: it holds at least
// k messages with the probability load × decay^(k-1), up to its prefetch. A large n stands for paced arrivals.
func fittedLoad(held, n, prefetch float64) (load float64) {
	for low, high := -50*n, 0.0; high-low > 1e-9; { // the logarithm of the decay
		middle := (low + high) / 2
		load = -math.Expm1(middle) / (n * math.Expm1(-middle/n))
		if load*math.Expm1(middle*prefetch)/math.Expm1(middle) < held {
			low = middle
		} else {
			high = middle
		}
	}
	return load
}
