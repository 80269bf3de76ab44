package preset

import (
	"strconv"
	"time"

	"github.com/mqbench/mqbench/core"
)

// delays are mixed so that short ones queue behind long ones. The longest fits
// in the default warm-up.
var delays = []time.Duration{10 * time.Millisecond, 50 * time.Millisecond, 200 * time.Millisecond, 500 * time.Millisecond}

// delayTTL waits out each message's expiration in one holding queue, which
// dead-letters it onward. Only a queue's head can expire, so short delays arrive late.
var delayTTL = Preset{
	Name: "delay-ttl", Defaults: Shape{Queues: 4}, Consumers: 2, Rate: 1000,
	Build: func(s Shape) Workload {
		w := delayedJobs(s, core.Exchange{Name: "due", Type: core.Direct}, func(m *core.Message, delay time.Duration) {
			m.Exchange, m.Expiration = "later", strconv.FormatInt(delay.Milliseconds(), 10)
		})
		t := &w.Topology
		t.Exchanges = append(t.Exchanges, core.Exchange{Name: "later", Type: core.Fanout, Durable: true})
		t.Queues = append(t.Queues, core.Queue{Name: "waiting", Durable: true, Arguments: core.Table{"x-dead-letter-exchange": "due"}})
		t.Bindings = append(t.Bindings, core.Binding{Source: "later", Destination: "waiting"})
		w.Holding = []string{"waiting"}
		return w
	},
}

// delayExchange leaves the waiting to a delayed-message exchange, which times each message alone.
var delayExchange = Preset{
	Name: "delay-exchange", Defaults: Shape{Queues: 4}, Consumers: 2, Rate: 1000,
	Build: func(s Shape) Workload {
		x := core.Exchange{Name: "later", Type: core.Delayed, Arguments: core.Table{"x-delayed-type": string(core.Direct)}}
		return delayedJobs(s, x, func(m *core.Message, delay time.Duration) {
			m.Headers = core.Table{"x-delay": delay.Milliseconds()}
		})
	},
}

// delayedJobs binds each queue to x by its name, and makes a message for each
// queue and delay. request writes the delay into the message.
func delayedJobs(s Shape, x core.Exchange, request func(*core.Message, time.Duration)) Workload {
	w := numberedQueues("jobs", s.Queues)
	queueName := func(i int) (string, core.Table) { return w.Topology.Queues[i%s.Queues].Name, nil }
	w.addExchange(x, s.Queues, queueName)
	w.addMessages(x.Name, s.Queues*len(delays), queueName)
	for i := range w.Messages {
		delay := delays[i/s.Queues]
		request(&w.Messages[i], delay)
		w.Delays = append(w.Delays, delay)
	}
	return w
}
