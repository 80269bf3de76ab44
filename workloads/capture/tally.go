package capture

import (
	"cmp"
	"math"
	"slices"

	"github.com/mqbench/mqbench/topology/management"
)

// A moments sums up the samples of a value.
type moments struct{ n, sum, squares float64 }

func (g *moments) add(x float64) { g.n, g.sum, g.squares = g.n+1, g.sum+x, g.squares+x*x }

func (g moments) mean() float64 { return ratio(g.sum, g.n) }

func (g moments) variance() float64 { return max(ratio(g.squares-g.sum*g.mean(), g.n-1), 0) }

// margin returns the relative error of the mean at about 95% confidence, if the samples are independent.
func (g moments) margin() float64 { return ratio(2*math.Sqrt(ratio(g.variance(), g.n)), g.mean()) }

// marginAt is margin, but if the samples were all alike, that of counts with the mean that another gauge has found.
func (g moments) marginAt(mean float64) float64 {
	return cmp.Or(g.margin(), ratio(2, math.Sqrt(g.n*mean)), 1)
}

// ratio returns a/b, or 0 if there is no b.
func ratio(a, b float64) float64 {
	if b <= 0 {
		return 0
	}
	return a / b
}

// A coverage is the time that a tally's counts cover.
type coverage struct {
	seconds, lastAt float64
	started         bool
}

// extend adds the time since the last sample, unless the counters have been reset meanwhile.
func (s *coverage) extend(at float64, reset bool) (step float64) {
	if s.started && !reset {
		step = at - s.lastAt
	}
	s.seconds, s.lastAt, s.started = s.seconds+step, at, true
	return step
}

func (s *coverage) rate(count float64) float64 { return ratio(count, s.seconds) }

// An exchangeTally counts the messages published to an exchange, and their copies.
type exchangeTally struct {
	coverage
	last    management.Exchange
	in, out float64
}

func (t *exchangeTally) add(x management.Exchange, at float64) {
	now, before := x.Counters, t.last.Counters
	// Counters that come back from nothing may be old ones, of a node that was away.
	if t.last = x; t.extend(at, now.In < before.In || before.In == 0 && t.in > 0) > 0 {
		t.in, t.out = t.in+float64(now.In-before.In), t.out+float64(now.Out-before.Out)
	}
}

// A queueTally sums up a queue's samples, in room that does not grow with their number.
type queueTally struct {
	coverage
	last    management.Queue
	counted bool // some counter has been above 0

	published, delivered, autoAcked, acked, redelivered, got float64
	readyGrowth                                              float64
	unackedSteps                                             moments // changes from one sample to the next
	minute, minuteCount, peakRate                            float64
	lastCount                                                float64 // published between the last two samples
	steady                                                   moments // 1 where that count was too near the one before for random arrivals

	messages, backlogged, bytes moments
	unacked                     moments                          // every reading, live ones too
	recent                      struct{ held, occupied moments } // the readings since the last sample
	// held and occupied have one mean of readings for each sample, so that their values are about independent.
	held         moments // unacknowledged messages
	occupied     moments // consumers that would hold one, were they spread evenly
	busy         moments // consumers that hold one, when each has a channel to itself
	active       moments // consumers that could hold one
	lastActive   float64
	consumerSets []consumerSet
	lookedUp     []management.Consumer
}

// add takes a sample, and returns the publish rate since the last.
func (t *queueTally) add(q management.Queue, at float64) (rate float64) {
	if t.started && at == t.lastAt { // on two pages
		return 0
	}
	now, before, none := q.Counters, t.last.Counters, management.Counters{}
	reset := now.Publish < before.Publish || now.Ack < before.Ack || now.Deliver < before.Deliver ||
		now.DeliverNoAck < before.DeliverNoAck || t.counted && before == none
	if step := t.extend(at, reset); step > 0 {
		published := float64(now.Publish - before.Publish)
		t.published += published
		t.delivered += float64(now.Deliver + now.Get - before.Deliver - before.Get)
		t.autoAcked += float64(now.DeliverNoAck + now.GetNoAck - before.DeliverNoAck - before.GetNoAck)
		t.got += float64(now.Get + now.GetNoAck - before.Get - before.GetNoAck)
		t.acked += float64(now.Ack - before.Ack)
		t.redelivered += float64(now.Redeliver - before.Redeliver)
		t.readyGrowth += float64(*q.Ready - *t.last.Ready)
		t.unackedSteps.add(float64(q.Unacked - t.last.Unacked))
		if t.minute, t.minuteCount = t.minute+step, t.minuteCount+published; t.minute > 59 {
			t.peakRate, t.minute, t.minuteCount = max(t.peakRate, t.minuteCount/t.minute), 0, 0
		}
		if published >= 10 {
			t.steady.add(indicator(math.Abs(published-t.lastCount) <= 1+math.Sqrt(published)/4))
		}
		rate, t.lastCount = published/step, published
	}
	t.last, t.counted = q, t.counted || now != none
	t.messages.add(float64(*q.Ready + q.Unacked))
	t.backlogged.add(indicator(*q.Ready > 0))
	t.bytes.add(float64(q.Bytes))
	return rate
}

func indicator(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// addUnacked takes a reading of the unacknowledged messages.
func (t *queueTally) addUnacked(count int64) {
	t.unacked.add(float64(count))
	t.recent.held.add(float64(count))
	t.recent.occupied.add(min(float64(count), t.lastActive))
}

// paced reports whether messages were published by the clock, not at random.
func (t *queueTally) paced() bool { return t.steady.n >= 6 && t.steady.mean() > 0.7 }

// A channel is a channel in one sample.
type channel struct {
	management.Channel
	holders int // its consumers that can hold a message, of any queue
}

// holds reports whether a consumer can have unacknowledged messages.
func holds(c management.Consumer) bool { return c.AckRequired && c.Status != "waiting" }

// A setup is how a consumer takes messages.
type setup struct {
	prefetch int
	autoAck  bool
	mark     Mark // of the prefetch
}

type group struct {
	setup
	consumers int
}

// A consumerSet is all of a queue's consumers, and in how many samples it had just those.
type consumerSet struct {
	groups  []group
	samples int
}

// addConsumers takes a sample of the queue's count consumers, of which some may not be listed.
func (t *queueTally) addConsumers(count int, listed []management.Consumer, channels map[string]*channel) {
	var groups []group
	active, busy, apart := 0, 0, 0
	for _, c := range listed {
		ch, s := channels[c.Channel.Name], setup{prefetch: c.Prefetch}
		switch {
		case !c.AckRequired:
			s = setup{autoAck: true}
		case c.Prefetch == 0 && ch != nil && ch.GlobalPrefetch > 0:
			s = setup{prefetch: ch.GlobalPrefetch, mark: globalPrefetch}
		}
		if i := slices.IndexFunc(groups, func(g group) bool { return g.setup == s }); i >= 0 {
			groups[i].consumers++
		} else {
			groups = append(groups, group{s, 1})
		}
		if !holds(c) {
			continue
		}
		if active++; ch != nil && ch.holders == 1 {
			apart, busy = apart+1, busy+int(min(ch.Unacked, 1))
		}
	}
	if len(listed) == 0 && count > 0 {
		groups, active = []group{{setup{mark: unseenPrefetch}, count}}, count
	}
	if t.lastActive = float64(active); t.recent.held.n == 0 {
		t.addUnacked(t.last.Unacked)
	}
	t.held.add(t.recent.held.mean())
	t.occupied.add(t.recent.occupied.mean())
	t.recent.held, t.recent.occupied = moments{}, moments{}
	if t.active.add(float64(active)); apart == active {
		t.busy.add(float64(busy))
	}
	slices.SortFunc(groups, func(a, b group) int { return cmp.Or(a.prefetch-b.prefetch, a.consumers-b.consumers) })
	if i := slices.IndexFunc(t.consumerSets, func(l consumerSet) bool { return slices.Equal(l.groups, groups) }); i >= 0 {
		t.consumerSets[i].samples++
	} else {
		t.consumerSets = append(t.consumerSets, consumerSet{groups, 1})
	}
}

// consumers returns the queue's commonest consumers, apart from none at all.
func (t *queueTally) consumers() []group {
	var commonest consumerSet
	for _, l := range t.consumerSets {
		if l.groups != nil && l.samples >= commonest.samples {
			commonest = l
		}
	}
	if commonest.groups == nil && t.got > 0 {
		return []group{{setup{prefetch: 1, autoAck: t.delivered == 0, mark: polling}, 1}}
	}
	return commonest.groups
}

// rejected returns the deliveries that nothing else accounts for, or 0 if noise could. RabbitMQ does not count rejections.
func (t *queueTally) rejected() float64 {
	rest := t.delivered - t.acked - t.redelivered - t.unackedSteps.sum
	// The counters and the gauge are not of one instant, so each end is off by as much as the gauge moves between samples.
	if noise := math.Sqrt(2 * ratio(t.unackedSteps.squares, t.unackedSteps.n)); rest > 3*noise+3 {
		return rest
	}
	return 0
}

// served returns the messages that consumers were done with.
func (t *queueTally) served() float64 { return t.acked + t.rejected() + t.autoAcked }

// kept returns the arrivals that were served or are still there. It includes dead letters, which the broker does not count.
func (t *queueTally) kept() float64 { return max(t.served()+t.readyGrowth+t.unackedSteps.sum, 0) }

func (t *queueTally) arrived() float64 { return max(t.published, t.kept()) }

// exceeds reports whether count a is above b by more than chance, and than a counter that lags by one sample, explain.
func (t *queueTally) exceeds(a, b float64) bool {
	return a-b > max(chance(a), a*t.rate(interval.Seconds()))
}

// chance returns how far a count of random events may be off.
func chance(count float64) float64 { return max(3*math.Sqrt(count)+3, 0.02*count) }

// fellBehind reports whether the queue grew, or shed messages.
func (t *queueTally) fellBehind() bool { return t.kept()-t.served() > chance(t.kept()) || t.shed() > 0 }

// shed returns the share of published messages that left without a consumer.
func (t *queueTally) shed() float64 {
	if !t.exceeds(t.published, t.kept()) {
		return 0
	}
	return 1 - t.kept()/t.published
}

// failures returns the shares of attempts that were rejected and requeued. Some attempt must succeed for a simulation to end.
func (t *queueTally) failures() (reject, requeue float64) {
	attempts := max(t.attempts(), (t.rejected()+t.redelivered)/0.99)
	if t.acked == 0 && t.redelivered == 0 {
		attempts = t.rejected()
	}
	return ratio(t.rejected(), attempts), ratio(t.redelivered, attempts)
}

// attempts returns the deliveries whose work has ended.
func (t *queueTally) attempts() float64 { return t.acked + t.rejected() + t.redelivered }
