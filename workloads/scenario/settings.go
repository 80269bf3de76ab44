package scenario

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/matchers"
	"github.com/mqbench/mqbench/workloads/preset"
	"github.com/mqbench/mqbench/workloads/result"
)

// A Setting is one thing that a user can choose, by flag or in a scenario file.
type Setting struct {
	Name    string
	Short   string
	Group   string
	Operand string // what help calls the value; empty for a switch
	Help    string
	Default string // empty where there is none, or it depends on the workload
	Kind    Kind

	field field
	// notParam keeps the setting out of a result's params.
	notParam bool
	// omitted is a value that params leave out, so that results from before the setting existed still pair.
	omitted string
	// scope says whether a flow or a service may have its own value.
	scope scope
	// thousands marks a Sweep whose values run to thousands, where 2,500 is ambiguous.
	thousands bool
	// excludes names the settings that cannot be given with this one.
	excludes []string
	// unused says why a cell, or the view of a flow or service, has no use for the setting, or returns "".
	unused func(*Scenario) string
}

// A scope is a part of a scenario that has settings of its own, as errors call it.
type scope string

const (
	flowScope    scope = "flow"
	serviceScope scope = "service"
)

// SetFlag names the setting that gives a value to one flow or service.
const SetFlag = "set"

// queueKey is the one key that only a service has.
var queueKey = &Setting{Name: "queue", scope: serviceScope, field: one(someText, func(s *Scenario) *string { return &s.queue })}

// A Kind says what several values of a Setting mean, and what a value is.
type Kind int

// The kinds of Setting.
const (
	Single Kind = iota // the last value counts
	Path               // as Single; in a scenario file, relative to that file
	Sweep              // each value, or item of a comma list, makes a cell
	List               // all values count
	Joined             // one comma list, which a scenario file may write as a sequence
)

func (s *Setting) unusedBy(cell *Scenario) string {
	switch {
	case !s.Serves(cell.Side):
		return "this command does not take it"
	case s.unused == nil:
		return ""
	}
	return s.unused(cell)
}

// Find returns the setting with the given name, or nil.
func Find(name string) *Setting {
	if i := slices.IndexFunc(Settings(), func(s *Setting) bool { return s.Name == name }); i >= 0 {
		return Settings()[i]
	}
	return nil
}

// exclusive reports whether two settings cannot both be given.
func exclusive(a, b *Setting) bool {
	return slices.Contains(a.excludes, b.Name) || slices.Contains(b.excludes, a.Name)
}

// Settings returns every setting, in the order that help lists them. Callers must not change them.
func Settings() []*Setting { return allSettings() }

var allSettings = sync.OnceValue(func() []*Setting {
	return slices.Concat(
		group("Topology", topologySettings()), group("Traffic", trafficSettings()),
		group(contentGroup, contentSettings()), group(serviceGroup, serviceSettings()), group(takingGroup, takingSettings()),
		group("Embedded broker", embeddedSettings()), group("Producers", producerSettings()),
		group("Consumers", consumerSettings()), group("Length", lengthSettings()),
		group("Real broker", brokerSettings()), group("Thresholds", thresholdSettings()),
		group("Several machines", instanceSettings()))
})

func group(name string, settings []*Setting) []*Setting {
	for _, s := range settings {
		s.Group = name
	}
	return settings
}

func unless(used func(*Scenario) bool, reason string) func(*Scenario) string {
	return func(s *Scenario) string {
		if used(s) {
			return ""
		}
		return reason
	}
}

var (
	needsDefinitions = unless(func(s *Scenario) bool { return s.Definitions != "" }, "it needs --definitions")
	noDefinitions    = unless(func(s *Scenario) bool { return s.Definitions == "" }, "the definitions file gives the topology")
	needsPreset      = unless(func(s *Scenario) bool { return s.Workload != "" }, "the definitions file or the services give the topology")
	needsEmbedded    = unless((*Scenario).Embedded, "it sets up the embedded broker, and --url names a real one")
	needsURL         = unless(func(s *Scenario) bool { return !s.Embedded() }, "it needs a real broker: give --url")
)

func topologySettings() []*Setting {
	return []*Setting{{
		Name: "workload", Operand: "NAME", Kind: Sweep, Default: "topic",
		Help:  "built-in topology and traffic: " + strings.Join(preset.Names(), ", "),
		field: one(choice[string](preset.Names()...), func(s *Scenario) *string { return &s.Workload }), unused: needsPreset,
	}, {
		Name: "queues", Operand: "N", Kind: Sweep, Help: "queues with consumers (default 1 for simple and work-queue, else 4)",
		field: one(whole(1, MaxQueues), func(s *Scenario) *int { return &s.Queues }), unused: needsPreset, thousands: true,
	}, {
		Name: "bindings", Operand: "N", Kind: Sweep, Help: "bindings over all queues (default 1000 for topic, 100 for routing and headers)",
		field: one(whole(1, MaxBindings), func(s *Scenario) *int { return &s.Bindings }), thousands: true,
		unused: unless(func(s *Scenario) bool { return s.preset().Defaults.Bindings > 0 }, "this topology's bindings are fixed"),
	}, {
		Name: "definitions", Operand: "FILE", Kind: Path,
		Help:  "take the topology from a RabbitMQ definitions file (- is stdin), or from the management API at a URL",
		field: one(fileOrURL, func(s *Scenario) *string { return &s.Definitions }), excludes: []string{"workload", "queues", "bindings"},
	}, {
		Name: "vhost", Operand: "NAME", Help: "virtual host of the definitions file (default / or the only one)",
		field: one(someText, func(s *Scenario) *string { return &s.Vhost }), unused: needsDefinitions,
	}, {
		Name: "holding", Operand: "QUEUE", Kind: List,
		Help:  `a queue that gets no consumers; repeatable; "" for none (default: those that look like delay queues)`,
		field: many(anyText, func(s *Scenario) *[]string { return &s.Holding }),
		unused: func(s *Scenario) string {
			if s.Services != nil {
				return "with services, a queue that none names has no consumers"
			}
			return needsDefinitions(s)
		},
	}, {
		Name: "queue-type", Operand: "NAME", Kind: Sweep, Help: "classic, quorum or stream (default: as the topology declares)",
		field: one(choice[string]("classic", "quorum", "stream"), func(s *Scenario) *string { return &s.QueueType }),
	}, {
		Name: "queue-arg", Operand: "NAME=VALUE", Kind: List, Help: "an argument for a workload's queues, or NAME:=JSON; repeatable",
		field: tableField(parseQueueArg, func(s *Scenario) *core.Table { return &s.QueueArgs }), unused: noDefinitions,
	}, {
		Name: SetFlag, Operand: "NAME.KEY=VALUES", Kind: List, notParam: true,
		Help: "override or sweep a key of one flow or service of the scenario file; repeatable",
	}}
}

func trafficSettings() []*Setting {
	return []*Setting{{
		Name: "keys", Operand: "N", Kind: Sweep, Help: "distinct routing keys, at most (default 10000; 1000 header sets for headers)",
		field: one(whole(1, MaxKeys), func(s *Scenario) *int { return &s.Keys }), thousands: true,
		unused: unless(func(s *Scenario) bool { return s.derivesKeys() && s.preset().Defaults.Keys > 0 },
			"this traffic's keys are fixed"),
	}, {
		Name: "key-dist", Operand: "NAME", Kind: Sweep, Help: "popularity of keys: uniform or zipf (default zipf for topic, else uniform)",
		field:  one(choice[string](Uniform, Zipf), func(s *Scenario) *string { return &s.KeyDist }),
		unused: unless((*Scenario).derivesKeys, "the traffic file or the routing keys give the weights"),
	}, {
		Name: "traffic", Operand: "FILE", Kind: Path, Help: "messages to send: JSON Lines, or a .txt with one key per line",
		field: one(someText, func(s *Scenario) *string { return &s.Traffic }), scope: flowScope, excludes: []string{"keys", "key-dist"},
	}, {
		Name: "routing-key", Short: "k", Operand: "KEY", Kind: List, Help: "a routing key to send; repeatable, for equal shares",
		field: many(routingKey, func(s *Scenario) *[]string { return &s.RoutingKeys }), scope: flowScope,
		excludes: []string{"traffic", "keys", "key-dist"},
	}, {
		Name: "exchange", Operand: "NAME", Help: "exchange for keys that come without one",
		field: one(anyText, func(s *Scenario) *string { return &s.Exchange }), scope: flowScope,
	}, {
		Name: "priority", Operand: "N", Kind: Sweep, Help: "priority of messages that come without one",
		field: one(whole(0, 255), func(s *Scenario) *int { return &s.Priority }), scope: flowScope, omitted: "0",
	}, {
		Name: "size", Short: "s", Operand: "BYTES", Kind: Sweep, Default: "16", Help: "body size, such as 1024, 4KiB or p50=1KB:p99=200KB",
		field: sizeField, scope: flowScope, thousands: true,
	}, {
		Name: "seed", Operand: "N", Default: "1", Help: "seed of the generated bindings, keys, arrivals, sizes, work and failures",
		field: one(whole[int64](0, 1e15), func(s *Scenario) *int64 { return &s.Seed }),
	}}
}

func embeddedSettings() []*Setting {
	return []*Setting{{
		Name: "matcher", Operand: "NAME", Kind: Sweep, Default: "trie", Help: "topic matcher: " + strings.Join(matchers.Names(), ", "),
		field: one(matcherName, func(s *Scenario) *string { return &s.Matcher }), unused: needsEmbedded,
	}, {
		Name: "shards", Operand: "N", Kind: Sweep, Default: whole(0, 0).format(core.DefaultShards),
		Help:  "locks that the queues are spread over",
		field: one(whole(1, core.MaxShards), func(s *Scenario) *int { return &s.Shards }), unused: needsEmbedded,
	}}
}

func producerSettings() []*Setting {
	return []*Setting{{
		Name: "producers", Short: "x", Operand: "N", Kind: Sweep, Default: "1", Help: "producers",
		field: one(whole(1, MaxProducers), func(s *Scenario) *int { return &s.Producers }), scope: flowScope,
	}, {
		Name: "rate", Short: "r", Operand: "N", Kind: Sweep,
		Help:  "messages a second in all, on a schedule (default: as fast as possible; 1000 for the delay workloads)",
		field: one(rate, func(s *Scenario) *float64 { return &s.Rate }), scope: flowScope, thousands: true,
		unused: unless(func(s *Scenario) bool { return s.RateSteps == nil }, "--rate-steps gives the rate"),
	}, {
		Name: "arrival", Operand: "NAME", Default: Fixed, Help: "gaps between scheduled messages: fixed or poisson",
		field: one(choice[string](Fixed, Poisson), func(s *Scenario) *string { return &s.Arrival }), scope: flowScope,
		unused: unless(func(s *Scenario) bool { return s.Flow.OpenLoop() }, "it needs --rate or --rate-steps"),
	}, {
		Name: "rate-steps", Operand: "STEPS", Kind: Joined,
		Help:  "rates in turn, such as 1000:10s,0:5s; they repeat to fill --duration or --count",
		field: one(joined(rateStep, ","), func(s *Scenario) *[]Step { return &s.RateSteps }), scope: flowScope, excludes: []string{"rate"},
	}, {
		Name: "batch", Operand: "N", Kind: Sweep, Default: "64", Help: "most messages in one call to the broker",
		field: one(whole(1, MaxBatch), func(s *Scenario) *int { return &s.Batch }),
	}, {
		Name: "in-flight", Operand: "N", Help: "most copies published and not yet consumed (default: fitted to the run)",
		field: one(whole(1, MaxInFlight), func(s *Scenario) *int { return &s.InFlight }),
	}, {
		Name: "churn", Operand: "N", Kind: Sweep, Help: "binds and unbinds a second, of bindings that change no route",
		field: one(rate, func(s *Scenario) *float64 { return &s.Churn }), thousands: true,
	}}
}

func consumerSettings() []*Setting {
	settings := []*Setting{{
		Name: "consumers", Short: "y", Operand: "N", Kind: Sweep,
		Help:  "consumers on each queue (default 1 for simple, 3 for work-queue, else 2)",
		field: one(whole(1, MaxConsumers), func(s *Scenario) *int { return &s.Consumers }),
	}, {
		Name: "prefetch", Short: "q", Operand: "N", Kind: Sweep, Default: "100",
		Help:  "most unacknowledged messages at each consumer; 0 is unlimited",
		field: one(whole(0, MaxPrefetch), func(s *Scenario) *int { return &s.Prefetch }),
	}, {
		Name: "ack-every", Short: "A", Operand: "N", Kind: Sweep, Default: "1", Help: "messages that one acknowledgement covers",
		field: one(whole(1, MaxPrefetch), func(s *Scenario) *int { return &s.AckEvery }),
	}, {
		Name: "auto-ack", Short: "a", Help: "send no acknowledgements; the broker then ignores --prefetch",
		field: one(boolean, func(s *Scenario) *bool { return &s.AutoAck }),
	}, {
		Name: "work", Operand: "TIME", Kind: Sweep, Default: "0s",
		Help:  "time for each message, such as 80ms or p50=80ms:p99=900ms; 1ms/1ms/10ms gives consumers different speeds",
		field: workField,
	}, {
		Name: "rtt", Operand: "TIME", Kind: Sweep, Default: "0s", Help: "round trip added between broker and consumer",
		field: one(span(0, MaxWait), func(s *Scenario) *time.Duration { return &s.RTT }),
	}, {
		Name: "concurrency", Operand: "N", Kind: Sweep, Default: "1",
		Help:  "messages that a consumer works on at once, within its prefetch",
		field: one(whole(1, MaxConcurrency), func(s *Scenario) *int { return &s.Concurrency }), omitted: "1",
		unused: unless(func(s *Scenario) bool { return s.works() || s.Concurrency == 1 }, "it needs --work"),
	}, {
		Name: "reject", Operand: "SHARE", Kind: Sweep, Help: "attempts that are rejected after their work, such as 2%",
		field: one(percent, func(s *Scenario) *float64 { return &s.Reject }), omitted: "0%",
	}, {
		Name: "requeue", Operand: "SHARE", Kind: Sweep, Help: "attempts that are requeued after their work",
		field: one(percent, func(s *Scenario) *float64 { return &s.Requeue }), omitted: "0%",
	}, {
		Name: "max-attempts", Operand: "N", Kind: Sweep, Help: "the attempt after which a failing message is acknowledged and given up",
		field: one(whole(0, MaxAttempts), func(s *Scenario) *int { return &s.MaxAttempts }), omitted: "0",
		unused: unless(func(s *Scenario) bool { return s.Fails() || s.MaxAttempts == 0 }, "it needs --reject or --requeue"),
	}, {
		Name: "consumer-steps", Operand: "STEPS", Kind: Joined,
		Help:     "numbers of consumers in turn, such as 12:10m,0:2m; one that leaves returns what it holds",
		field:    one(joined(consumerStep, ","), func(s *Scenario) *[]ConsumerStep { return &s.ConsumerSteps }),
		excludes: []string{"consumers"},
	}}
	for _, s := range settings {
		s.scope = serviceScope
	}
	return append(settings, &Setting{
		Name: "backlog", Operand: "N", Help: "publish this many first; consumers then join one by one",
		field: one(whole(0, MaxInFlight), func(s *Scenario) *int { return &s.Backlog }),
	})
}

func lengthSettings() []*Setting {
	const measuresAll = "a --count run measures every message"
	return []*Setting{{
		Name: "clock", Operand: "NAME", Help: "real to measure, or virtual to simulate", notParam: true,
		field: one(choice[result.Clock](string(result.Real), string(result.Virtual)), func(s *Scenario) *result.Clock { return &s.Clock }),
	}, {
		Name: "duration", Short: "z", Operand: "TIME", Default: "2s", Help: "length of the measured window",
		field: one(runTime, func(s *Scenario) *time.Duration { return &s.Duration }), omitted: "0s",
		unused: unless(func(s *Scenario) bool { return s.Count == 0 }, measuresAll),
	}, {
		Name: "warmup", Operand: "TIME", Help: "unmeasured load before the window (default 500ms; none with --count, steps or --backlog)",
		field:  one(span(0, MaxDuration), func(s *Scenario) *time.Duration { return &s.Warmup }),
		unused: unless(func(s *Scenario) bool { return s.Count == 0 || s.Warmup == 0 }, measuresAll),
	}, {
		Name: "count", Operand: "N", Help: "send this many messages in all, and end when they are consumed",
		field: one(whole[int64](1, MaxCount), func(s *Scenario) *int64 { return &s.Count }), excludes: []string{"duration"},
		unused: unless(func(s *Scenario) bool { return s.Count > 0 }, "the run is timed"),
	}, {
		Name: "repeat", Operand: "N", Default: "1", Help: "runs of each cell, interleaved; 6 gives intervals and a tested verdict",
		field: one(whole(1, MaxRuns), func(s *Scenario) *int { return &s.Repeat }), notParam: true,
	}}
}

func brokerSettings() []*Setting {
	settings := []*Setting{{
		Name: "url", Operand: "URL", Kind: List,
		Help:  "amqp:// or amqps:// address of a RabbitMQ; repeatable; the password may be in MQBENCH_PASSWORD",
		field: many(someText, func(s *Scenario) *[]string { return &s.URLs }), notParam: true, excludes: []string{"matcher", "shards"},
	}, {
		Name: "confirm", Short: "c", Operand: "N", Kind: Sweep,
		Help:  "use publisher confirms, with this many outstanding for each producer",
		field: one(whole(0, 1_000_000), func(s *Scenario) *int { return &s.Confirm }),
	}, {
		Name: "persistent", Help: "publish persistent messages",
		field: one(boolean, func(s *Scenario) *bool { return &s.Persistent }),
	}, {
		Name: "connections", Operand: "N", Help: "connections that producers share, and as many for consumers (default: one each)",
		field: one(whole(1, MaxProducers), func(s *Scenario) *int { return &s.Connections }),
	}, {
		Name: "ca-file", Operand: "FILE", Kind: Path, Help: "PEM certificates to trust for amqps (default: the system's)",
		field: one(someText, func(s *Scenario) *string { return &s.CAFile }), notParam: true,
	}, {
		Name: "cert-file", Operand: "FILE", Kind: Path, Help: "PEM client certificate",
		field: one(someText, func(s *Scenario) *string { return &s.CertFile }), notParam: true,
	}, {
		Name: "key-file", Operand: "FILE", Kind: Path, Help: "PEM key of the client certificate",
		field: one(someText, func(s *Scenario) *string { return &s.KeyFile }), notParam: true,
	}, {
		Name: "insecure", Help: "do not verify the broker's certificate",
		field: one(boolean, func(s *Scenario) *bool { return &s.Insecure }), notParam: true,
	}, {
		Name: "force", Help: "allow over 1,000 queues or 10,000 bindings on a real broker",
		field: one(boolean, func(s *Scenario) *bool { return &s.Force }), notParam: true,
	}}
	for _, s := range settings {
		if s.unused = needsURL; slices.Contains(TLSSettings, s.Name) {
			s.unused = unless(func(s *Scenario) bool { return !s.Embedded() || s.DefinitionsOverTLS() },
				"it needs a real broker: give --url")
		}
	}
	return settings
}

func thresholdSettings() []*Setting {
	return []*Setting{{
		Name: "max-p99", Operand: "TIME", Help: "highest acceptable 99th percentile of latency; 0 for no limit", notParam: true,
		field: one(span(0, result.MaxLatency), func(s *Scenario) *time.Duration { return &s.Thresholds.MaxP99 }), scope: serviceScope,
	}, {
		Name: "min-rate", Operand: "N", Help: "lowest acceptable deliveries a second", notParam: true,
		field: one(number(0, 1e12), func(s *Scenario) *float64 { return &s.Thresholds.MinRate }),
	}, {
		Name: "min-fairness", Operand: "N", Help: "lowest acceptable fairness of busy time, from 0 to 1", notParam: true,
		field: one(number(0, 1), func(s *Scenario) *float64 { return &s.Thresholds.MinFairness }),
	}}
}

func instanceSettings() []*Setting {
	return []*Setting{{
		Name: "instance", Operand: "I/N", Default: "1/1",
		Help: "drive share I of N of the rate and count, for merge to add up", notParam: true,
		field: one(share, func(s *Scenario) *result.Instance { return &s.Instance }),
	}, {
		Name: "start-at", Operand: "WHEN", Help: "set up, then start the load at this RFC 3339 time", notParam: true,
		field: one(moment, func(s *Scenario) *time.Time { return &s.StartAt }),
	}}
}
