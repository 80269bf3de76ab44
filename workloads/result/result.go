// Package result defines what a benchmark measured, and the JSON file that stores it.
//
// A [File] holds one [Run] for each cell of a matrix and each repeat. Rates are
// messages per second. Fields whose JSON names end in _ns are nanoseconds, and
// in _s seconds. [File.Cells] groups repeats and gives their medians,
// [File.Findings] and [File.EndedEarly] say what should fail a job, [Read] loads
// a saved file, and [Merge] adds up the files of several instances.
package result

import "time"

// Format is the version of the file layout that this release writes.
const Format = 1

// A File is the outcome of one command.
type File struct {
	Format      int         `json:"format"`
	Environment Environment `json:"environment"`
	// Command reproduces the result: the program's name and arguments, without secrets.
	Command []string `json:"command"`
	// Swept names the params that differ between cells, the slowest-changing first.
	Swept []string `json:"swept,omitempty"`
	// Instance is set where this process drove one share of the load.
	Instance *Instance `json:"instance,omitempty"`
	// Merged is how many instances were added up to make this file.
	Merged int `json:"merged,omitempty"`
	// Incomplete says why the command stopped before it had made all its runs,
	// which may be between two of them. [File.EndedEarly] also looks at the runs.
	Incomplete string `json:"incomplete,omitempty"`
	// Search names the command whose probes the runs are, such as "tune".
	Search string `json:"search,omitempty"`
	// Answer is set by a search that ran to its end.
	Answer *Answer `json:"answer,omitempty"`
	// Thresholds are the limits that each cell was asked to meet.
	Thresholds Thresholds `json:"thresholds,omitzero"`
	// Runs are in the order of the flags' values, a cell's repeats together.
	Runs []Run `json:"runs"`
}

// Environment describes the machine that generated the load.
type Environment struct {
	Version string `json:"mqbench"`
	Go      string `json:"go"`
	OS      string `json:"os"`
	Arch    string `json:"arch"`
	CPU     string `json:"cpu"`
	Cores   int    `json:"cores"`
	Broker  string `json:"broker"` // "embedded", or product and version
}

// Embedded reports whether the broker ran in the same process as the load.
func (e Environment) Embedded() bool { return e.Broker == "embedded" }

// An Instance is share Index of Count, counted from 1.
type Instance struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// Thresholds are limits on each cell's median. Zero means no limit.
type Thresholds struct {
	MaxP99      time.Duration `json:"max_p99_ns,omitempty"`
	MinRate     float64       `json:"min_rate,omitempty"`     // on DeliverRate
	MinFairness float64       `json:"min_fairness,omitempty"` // on Fairness.Busy
}

// A Run is one measurement of one cell.
type Run struct {
	// Params are the cell's settings. Runs with equal Params are repeats.
	// A run is open loop if it has "rate" above 0 or "rate-steps".
	Params  Params    `json:"params"`
	Started time.Time `json:"started"` // the start of the measured window
	// Clock is absent in older files, which are all Real.
	Clock Clock `json:"clock,omitempty"`
	// Incomplete says why the run ended early; empty if it did not.
	Incomplete string `json:"incomplete,omitempty"`
	// Rejected says in a word or two why a search ruled this probe out, such as "backlog grew".
	Rejected string `json:"rejected,omitempty"`
	// MatcherUnused says that the topology has no topic binding, so the matcher played no part.
	MatcherUnused bool `json:"matcher_unused,omitempty"`

	Measured    float64 `json:"measured_s"`
	PublishRate float64 `json:"publish_rate"`
	DeliverRate float64 `json:"deliver_rate"`
	// RateDoubt says why DeliverRate decides nothing, if it does not.
	RateDoubt Doubt `json:"rate_doubt,omitempty"`
	// PredictedRate is the DeliverRate that queuing theory gives for the
	// consumers' work, round trip and prefetch; absent without simulated time.
	PredictedRate float64 `json:"predicted_rate,omitempty"`
	// Load is set for an open-loop run.
	Load *Load `json:"load,omitempty"`

	// Latency runs from a message's scheduled time to the start of the first attempt at each copy.
	Latency Latency `json:"latency_ns"`
	// Done runs from that time to the end of the last attempt.
	Done Latency `json:"done_ns,omitzero"`
	// Lateness says that each message's requested delay was taken off Latency.
	Lateness bool `json:"lateness,omitempty"`
	// Confirm runs from a message's scheduled time to its publisher confirm.
	Confirm *Latency `json:"confirm_latency_ns,omitempty"`
	// Throughput is the spread of DeliverRate over the window's intervals.
	Throughput Throughput `json:"throughput"`

	// Queues are in the topology's order. Those that no message can reach are left out.
	Queues   []Queue   `json:"queues,omitempty"`
	Services []Service `json:"services,omitempty"`
	Flows    []Flow    `json:"flows,omitempty"`
	// Steps are given if a rate or a count of consumers changes.
	Steps  []Step  `json:"steps,omitempty"`
	Stalls []Stall `json:"stalls,omitempty"`
	// Forms describe the settings whose values vary.
	Forms []Form `json:"forms,omitempty"`
	// Assumed lists what the scenario leaves out, where consumers spend simulated time.
	Assumed []Assumption `json:"assumed,omitempty"`

	// Live is set by publish, by consume, and by a merge of their files.
	Live *Live `json:"live,omitempty"`

	Fairness  Fairness   `json:"fairness"`
	Consumers []Consumer `json:"consumers"`
	Audit     Audit      `json:"audit"`

	// Churned is how many binds and unbinds a second were made.
	Churned   float64   `json:"churn_rate,omitempty"`
	Generator Generator `json:"generator"`
	// Reference is set on the wall clock where a cell is repeated.
	Reference Reference `json:"reference,omitzero"`
	Outages   []Outage  `json:"outages,omitempty"`
	// Blocked is the time for which a resource alarm held up publishers.
	Blocked float64 `json:"blocked_s,omitempty"`

	// Series covers the measured window in at most MaxPoints points.
	Series []Point `json:"series"`
	// Notes say how the run was set up; Warnings what weakens its figures.
	Notes    []string `json:"notes,omitempty"`
	Warnings []string `json:"warnings"`
}

// Unmeasured reports whether the run ended before its window began. Only its audit then means anything.
func (r *Run) Unmeasured() bool { return r.Incomplete != "" && r.Measured == 0 }

// Load says whether an open-loop run kept up with its schedule.
type Load struct {
	Offered float64 `json:"offered_rate"`
	// Overloaded says that sends fell behind the schedule or that a backlog grew.
	Overloaded bool `json:"overloaded"`
	// Limit is what gave way in an overloaded run.
	Limit Limit `json:"limit,omitempty"`
	// BacklogGrowth is how fast due but unconsumed copies piled up, per second.
	BacklogGrowth float64 `json:"backlog_growth"`
}

// A Limit is the part of a system that could not keep up.
type Limit string

// The limits that a run tells apart.
const (
	LimitGenerator Limit = "generator"
	LimitBroker    Limit = "broker"
	LimitConsumers Limit = "consumers"
)

// Throughput sums up the deliveries per second of each interval.
type Throughput struct {
	Min       int64   `json:"min"`
	P50       int64   `json:"p50"`
	Max       int64   `json:"max"`
	Histogram Encoded `json:"histogram,omitempty"`
}

// Fairness is Jain's index among the consumers of the worst queue: 1 is even,
// and 1/n is one consumer of n doing everything.
type Fairness struct {
	Messages float64 `json:"messages"`
	// Busy is over busy time. Without simulated work it equals Messages.
	Busy float64 `json:"busy"`
}

// A Consumer is one consumer's part in the measured window.
type Consumer struct {
	Queue       string        `json:"queue"`
	Service     string        `json:"service,omitempty"`
	Instance    int           `json:"instance,omitempty"` // in a merged file, whose queue it is
	Work        time.Duration `json:"work_ns,omitempty"`  // simulated, for the mean message
	Delivered   int64         `json:"delivered"`
	Utilization float64       `json:"utilization"`
	// SingleActive says that its queue serves one consumer at a time, so that the others only stand by.
	SingleActive bool `json:"single_active,omitempty"`
	// Latency has no histogram, and is absent where consumers share histograms.
	Latency *Latency `json:"latency_ns,omitempty"`
}

// Audit accounts for every message of a run, warm-up and drain included.
// Expected = Delivered + Dropped + Undrained + Unaccepted + Lost.
type Audit struct {
	// These count messages.
	Published  int64 `json:"published"`
	Unsent     int64 `json:"unsent"`     // scheduled, but never sent
	Unroutable int64 `json:"unroutable"` // published, and bound for no queue

	// These count copies: a message has one for each queue that it reaches.
	Expected     int64 `json:"expected"`
	Delivered    int64 `json:"delivered"`
	Dropped      int64 `json:"dropped"`              // left a queue unconsumed, as the topology asks, and reached no other
	Undrained    int64 `json:"undrained"`            // still on the broker at the end
	Unaccepted   int64 `json:"unaccepted,omitempty"` // missing, but their message was nacked or unconfirmed
	Lost         int64 `json:"lost"`                 // missing; with confirms, confirmed and then lost
	Duplicated   int64 `json:"duplicated"`
	Misrouted    int64 `json:"misrouted"`
	Reordered    int64 `json:"reordered"`
	Redelivered  int64 `json:"redelivered,omitempty"`   // deliveries that the broker flagged so
	DeadLettered int64 `json:"dead_lettered,omitempty"` // moves from one queue to the next
	// Repeated counts the Redelivered copies that consume had taken before, as when an acknowledgement is lost.
	Repeated int64 `json:"repeated,omitempty"`

	// These count what simulated consumers did with attempts that failed.
	Rejected  int64 `json:"rejected,omitempty"`
	Requeued  int64 `json:"requeued,omitempty"`  // also by leaving
	Abandoned int64 `json:"abandoned,omitempty"` // acknowledged after the last attempt allowed
	// Held counts the Undrained copies that wait on purpose, in a queue without consumers or a delayed exchange.
	Held int64 `json:"held,omitempty"`
	// Foreign counts messages that mqbench did not send.
	Foreign int64 `json:"foreign,omitempty"`

	// These count what a real broker told publishers, in messages.
	Confirmed   int64 `json:"confirmed,omitempty"`
	Nacked      int64 `json:"nacked,omitempty"`
	Unconfirmed int64 `json:"unconfirmed,omitempty"` // fate unknown
	Returned    int64 `json:"returned,omitempty"`

	// Unverified says why the counts cannot be vouched for. Such an audit is not clean.
	Unverified string `json:"unverified,omitempty"`

	// UnroutableKeys are the commonest keys among Unroutable, the commonest first.
	UnroutableKeys []KeyCount `json:"unroutable_keys,omitempty"`
}

// Faults returns how many copies the broker got wrong.
func (a Audit) Faults() int64 { return a.Lost + a.Duplicated + a.Misrouted + a.Reordered }

// Clean reports whether every copy is known to have gone where it should.
func (a Audit) Clean() bool { return a.Faults() == 0 && a.Unverified == "" && a.Undrained <= a.Held }

// MaxUnroutableKeys bounds Audit.UnroutableKeys.
const MaxUnroutableKeys = 5

// A KeyCount is how many messages were published with one key.
type KeyCount struct {
	Exchange   string `json:"exchange"`
	RoutingKey string `json:"routing_key"`
	Count      int64  `json:"count"`
}

// Generator is this process's use of the processor in the measured window.
// With the embedded broker it includes the broker.
type Generator struct {
	CPU   float64 `json:"cpu_s"`
	Cores float64 `json:"cores"` // CPU over the measured time
}

// A Reference is how long a fixed load took beside a run, which tells how fast the machine was.
type Reference struct {
	Wall time.Duration `json:"wall_ns"`
	CPU  time.Duration `json:"cpu_ns"`
}

// An Outage is a time without a connection, from the start of the measured window.
type Outage struct {
	Start     float64 `json:"start_s"`
	Duration  float64 `json:"duration_s"`
	Recovered bool    `json:"recovered"`
	Cause     string  `json:"cause"`
}

// MaxPoints bounds Run.Series.
const MaxPoints = 600

// A Point describes the interval that ends at Time, from the start of the measured window.
// In a merged file, P50 and P99 are those of the instance where each was highest.
type Point struct {
	Time        float64       `json:"time_s"`
	PublishRate float64       `json:"publish_rate"`
	DeliverRate float64       `json:"deliver_rate"`
	P50         time.Duration `json:"p50_ns"` // of the deliveries in the interval; 0 if none
	P99         time.Duration `json:"p99_ns"`
	Depth       int           `json:"depth"` // ready messages in all queues
	Unacked     int           `json:"unacked"`
	Consumers   int           `json:"consumers"`
}
