package capture

import (
	"cmp"
	"maps"
	"slices"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/core/definitions"
	"github.com/mqbench/mqbench/topology/traffic"
)

// A flowFinder makes up flows that give each queue the arrivals that it had.
type flowFinder struct {
	*poller
	model   *definitions.Model
	broker  *core.Broker
	fanouts map[string]traffic.Fanouts // of the exchanges that were published to
	flows   []Flow
	// lostFanout holds the queues that got flows of their own, although they may share messages with others.
	lostFanout []string
	// overfed holds the queues that get more dead letters from these flows than they had.
	overfed []string
}

func (w *poller) findFlows(model *definitions.Model) (*flowFinder, error) {
	broker, err := model.NewBroker(core.Options{})
	if err != nil {
		return nil, err
	}
	defer broker.Close()
	var used []string
	for _, name := range slices.Sorted(maps.Keys(w.exchanges)) {
		if _, declared := model.Exchange(name); declared && name != "" && w.exchanges[name].in > 0 {
			used = append(used, name)
		}
	}
	f := &flowFinder{poller: w, model: model, broker: broker, fanouts: traffic.FindFanouts(model, broker, used)}
	solved, shared, alone := map[string]bool{}, map[string]bool{}, map[string]traffic.Line{}
	for _, exchanges := range f.overlapping(used) {
		for _, flow := range f.solve(exchanges) {
			f.flows = append(f.flows, flow)
			for _, queue := range flow.Queues {
				solved[queue] = true
			}
		}
	}
	for _, exchange := range used {
		for _, line := range f.possible(exchange) {
			if len(line.Queues) == 1 {
				alone[line.Queues[0]] = line
				continue
			}
			for _, queue := range line.Queues {
				shared[queue] = true
			}
		}
	}
	for _, queue := range slices.Sorted(maps.Keys(w.queues)) {
		if rate := f.published(queue); rate > 0 && !solved[queue] {
			line, bound := alone[queue]
			if !bound {
				line = direct(queue)
			}
			f.flows = append(f.flows, newFlow(line, Figure{Value: rate}, aloneKey))
			if shared[queue] {
				f.lostFanout = append(f.lostFanout, queue)
			}
		}
	}
	f.balance()
	for i := range f.flows {
		f.flows[i].Size = f.size(f.flows[i].Queues)
		// Batches by the clock give steady counts too, but make the unacknowledged messages swing.
		if !slices.ContainsFunc(f.flows[i].Queues, func(queue string) bool {
			t := f.queues[queue]
			return !t.paced() || t.unacked.variance() >= t.unacked.mean()
		}) {
			f.flows[i].Paced = pacedArrivals
		}
	}
	return f, nil
}

// direct returns the message that reaches a queue through the default exchange.
func direct(queue string) traffic.Line {
	return traffic.Line{Message: core.Message{RoutingKey: queue}, Queues: []string{queue}}
}

func newFlow(line traffic.Line, rate Figure, route Mark) Flow {
	return Flow{Exchange: line.Message.Exchange, RoutingKey: line.Message.RoutingKey, Route: route, Queues: line.Queues, Rate: rate}
}

// published returns the rate at which publishers' messages entered a queue.
func (w *poller) published(queue string) float64 {
	if t := w.queues[queue]; t != nil {
		return t.rate(t.published)
	}
	return 0
}

// possible returns the exchange's messages that reach only queues that did get some.
func (f *flowFinder) possible(exchange string) []traffic.Line {
	return slices.DeleteFunc(slices.Clone(f.fanouts[exchange].Lines), func(line traffic.Line) bool {
		return slices.ContainsFunc(line.Queues, func(queue string) bool { return f.published(queue) == 0 })
	})
}

// overlapping splits exchanges into the smallest groups that have no queue in common.
func (f *flowFinder) overlapping(exchanges []string) [][]string {
	parent, feeder := make([]int, len(exchanges)), map[string]int{}
	root := func(i int) int {
		for parent[i] != i {
			parent[i], i = parent[parent[i]], parent[i]
		}
		return i
	}
	for i, exchange := range exchanges {
		parent[i] = i
		for _, line := range f.possible(exchange) {
			for _, queue := range line.Queues {
				if other, fed := feeder[queue]; fed {
					parent[root(other)] = i
				}
				feeder[queue] = i
			}
		}
	}
	groups := make([][]string, len(exchanges))
	for i, exchange := range exchanges {
		groups[root(i)] = append(groups[root(i)], exchange)
	}
	return groups
}

// balance adds the arrivals that queues had besides those of the flows and their dead letters:
// delayed messages, for one, or the dead letters of messages with a TTL of their own.
func (f *flowFinder) balance() {
	expected, own := map[string]float64{}, map[string]int{}
	for i, flow := range f.flows {
		f.spread(flow, expected)
		if len(flow.Queues) == 1 {
			own[flow.Queues[0]] = i
		}
	}
	for _, queue := range slices.Sorted(maps.Keys(f.queues)) {
		t := f.queues[queue]
		switch count := expected[queue] * t.seconds; {
		case t.exceeds(t.kept(), count) && !f.isStream(queue):
			i, has := own[queue]
			if !has {
				i, f.flows = len(f.flows), append(f.flows, newFlow(direct(queue), Figure{}, aloneKey))
			}
			f.flows[i].Rate = Figure{Value: f.flows[i].Rate.Value + t.rate(t.kept()-count), Mark: balancedRate}
		case t.consumers() != nil && t.exceeds(count, t.arrived()) && !t.fellBehind():
			f.overfed = append(f.overfed, queue)
		}
	}
}

func (f *flowFinder) isStream(queue string) bool {
	q, _ := f.model.Queue(queue)
	return q.Type() == core.Stream
}

// spread adds to rates the arrivals that a flow causes in each queue, with those of its dead letters.
func (f *flowFinder) spread(flow Flow, rates map[string]float64) {
	message := &core.Message{Exchange: flow.Exchange, RoutingKey: flow.RoutingKey}
	stays := f.broker.Follow(message, flow.Queues, func(queue string, _ *core.Message) []core.Reason {
		return slices.Sorted(maps.Keys(f.exits(queue)))
	})
	arriving := map[int]float64{}
	for i := range flow.Queues {
		arriving[i] = flow.Rate.Value
	}
	const maxHops = 200
	for hop := 0; hop < maxHops && len(arriving) > 0; hop++ {
		next := map[int]float64{}
		for i, rate := range arriving {
			rates[stays[i].Queue] += rate
			for _, exit := range stays[i].Exits {
				for _, j := range exit.Next {
					if leaving := rate * f.exits(stays[i].Queue)[exit.Reason]; leaving > 1e-6*flow.Rate.Value {
						next[j] += leaving
					}
				}
			}
		}
		arriving = next
	}
}

// exits returns the share of a queue's arrivals that it dead-letters, by reason.
func (f *flowFinder) exits(queue string) map[core.Reason]float64 {
	q, _ := f.model.Queue(queue)
	limits, _ := q.Limits() // a model's queues are valid
	if !limits.HasDeadLetterExchange {
		return nil
	}
	t := cmp.Or(f.queues[queue], &queueTally{})
	shares := map[core.Reason]float64{core.Rejected: ratio(t.rejected(), t.served()) * (1 - t.shed())}
	switch {
	case limits.HasTTL && t.consumers() == nil:
		shares[core.Expired] = 1
	case limits.HasTTL:
		shares[core.Expired] = t.shed()
	case limits.Bounded():
		shares[core.MaxLen] = t.shed()
	}
	return shares
}

// size returns the mean size in the least busy of a flow's queues that shows one, as that has the fewest other flows.
func (f *flowFinder) size(queues []string) Figure {
	size, least := Figure{Mark: unseenSize}, 0.0
	for _, queue := range queues {
		t := f.queues[queue]
		if seen := t.messages.sum; seen > 0 && !f.isStream(queue) && (size.Basis == Unknown || t.published < least) {
			size, least = Figure{Value: t.bytes.sum / seen, Mark: sampledSize}, t.published
		}
	}
	return size
}
