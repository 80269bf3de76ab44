package main

import (
	"github.com/spf13/pflag"

	"github.com/mqbench/mqbench/workloads/result"
)

var consumeCommand = command{
	name:     "consume",
	operands: "[SCENARIO.yaml]",
	summary:  "Take what publish sent from queues that exist",
	details: `Taking a message destroys it, so consume acknowledges only what publish sent. At any other message it
returns that and all after it, and stops. It ends by --duration, --count, --idle or Ctrl-C.
A scenario file gives its services. Latency needs the clocks of both machines to agree.`,
	examples: []string{
		"mqbench consume --url amqp://localhost --queue loadtest -o taken.json",
		"mqbench consume --url amqp://localhost --queue loadtest --consumers 4 --prefetch 10 --work 20ms -z 1m",
	},
	measures: true,
	declare:  func(flags *pflag.FlagSet) action { return sideAction(flags, result.Consuming) },
}
