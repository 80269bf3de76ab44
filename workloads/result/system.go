package result

import "time"

// A Clock is the time that a run was made in.
type Clock string

// The clocks. On the virtual one the broker's own cost counts as nothing.
const (
	Real    Clock = "real"
	Virtual Clock = "virtual"
)

// Simulated reports whether the run was made on the virtual clock.
func (r *Run) Simulated() bool { return r.Clock == Virtual }

// A Queue is one queue's part in the measured window. Its latencies have two digits and no histogram.
type Queue struct {
	Name     string `json:"name"`
	Instance int    `json:"instance,omitempty"` // in a merged file, whose queue it is
	// Holding says that the queue has no consumers.
	Holding bool `json:"holding,omitempty"`
	// DeadLettersTo names the queues that this one's dead letters can reach.
	DeadLettersTo []string `json:"dead_letters_to,omitempty"`

	InRate float64 `json:"in_rate"` // copies that entered, retries included
	// DeliverRate counts every attempt.
	DeliverRate float64 `json:"deliver_rate"`
	// Utilization is the share of their time that its consumers' workers were busy.
	Utilization float64 `json:"utilization"`
	// PeakLoad is, in theory, the highest rate of attempts that is offered over what its
	// consumers can take at that time. Above 1 a backlog grows. It is absent in a closed
	// loop and without simulated time, and leaves out any time without consumers.
	PeakLoad float64 `json:"peak_load,omitempty"`
	// Unattended says that an open loop's messages came while it had no consumers: in such a step, or as the backlog.
	Unattended bool `json:"unattended,omitempty"`
	// Overloaded says that the queue did not keep up over the whole window, or shed its load.
	Overloaded bool `json:"overloaded"`
	// PeakDepth is the most ready messages seen, PeakAt seconds into the window.
	PeakDepth int     `json:"peak_depth"`
	PeakAt    float64 `json:"peak_at_s,omitempty"`
	// Recovery runs from that peak until none was ready. It is nil if that never happened.
	Recovery *float64 `json:"recovery_s,omitempty"`

	Latency Latency `json:"latency_ns,omitzero"`
	Done    Latency `json:"done_ns,omitzero"`

	// These count as the Audit's fields do, over the whole run.
	Rejected  int64 `json:"rejected,omitempty"`
	Requeued  int64 `json:"requeued,omitempty"`
	Abandoned int64 `json:"abandoned,omitempty"`
	Lost      int64 `json:"lost,omitempty"`
	// Shed counts the copies that expired, overflowed or passed the delivery limit in a queue with consumers.
	Shed int64 `json:"shed,omitempty"`
	// Discarded counts those of Rejected that have no way back to a consumer of this queue.
	Discarded int64 `json:"discarded,omitempty"`

	// Series has at most MaxQueuePoints points, and is kept for the MaxQueueSeries busiest queues.
	Series []QueuePoint `json:"series,omitempty"`
}

// FellBehind reports whether the queue was at some time offered more than its consumers could take.
func (q *Queue) FellBehind() bool { return q.PeakLoad > 1 || q.Unattended }

// Retried counts the failed attempts whose copies were sent round again.
func (q *Queue) Retried() int64 { return q.Rejected - q.Discarded + q.Requeued }

// Dropped counts the copies that left the queue for good without a successful attempt.
func (q *Queue) Dropped() int64 { return q.Shed + q.Abandoned + q.Discarded }

// Bounds on Queue.Series.
const (
	MaxQueuePoints = 120
	MaxQueueSeries = 200
)

// A QueuePoint describes the interval that ends at Time, from the start of the measured window.
type QueuePoint struct {
	Time  float64       `json:"time_s"`
	Depth int           `json:"depth"`  // the most ready messages seen
	P99   time.Duration `json:"p99_ns"` // of the first attempts that started; 0 if none
}

// A QueueLevel is one queue's state while a run is under way.
type QueueLevel struct {
	Name        string
	Depth       int // ready messages
	DeliverRate float64
	P99         time.Duration
}

// A Service is a named group of one queue's consumers. A run lists them if its scenario does.
type Service struct {
	Name  string `json:"name"`
	Queue string `json:"queue"`
	// Instance says, in a merged file, whose service it is.
	Instance int `json:"instance,omitempty"`
	// Consumers is the most that it had at once.
	Consumers   int `json:"consumers"`
	Prefetch    int `json:"prefetch"`
	Concurrency int `json:"concurrency"`
	// MaxP99 is its limit on Latency.P99, or 0.
	MaxP99 time.Duration `json:"max_p99_ns,omitempty"`

	DeliverRate float64 `json:"deliver_rate"`
	Utilization float64 `json:"utilization"`
	Latency     Latency `json:"latency_ns,omitzero"`
	Done        Latency `json:"done_ns,omitzero"`
}

// A Flow is a named source of messages. A run lists them if its scenario does.
type Flow struct {
	Name string `json:"name"`
	// Queues names those that its messages are routed to.
	Queues      []string `json:"queues,omitempty"`
	PublishRate float64  `json:"publish_rate"`
	Latency     Latency  `json:"latency_ns,omitzero"`
}

// A Step is a stretch of the window in which no rate and no count of consumers changes.
type Step struct {
	Start    float64 `json:"start_s"`
	Duration float64 `json:"duration_s"`
	// Offered and Consumers are the sums over all flows and services.
	Offered   float64 `json:"offered_rate"`
	Consumers int     `json:"consumers"`

	PublishRate float64 `json:"publish_rate"`
	DeliverRate float64 `json:"deliver_rate"`
	PeakDepth   int     `json:"peak_depth"` // in all queues that have consumers
	// Latency is that of the messages scheduled in the step.
	Latency Latency `json:"latency_ns,omitzero"`
}

// MaxSteps bounds Run.Steps. Steps that repeat past it are left out.
const MaxSteps = 100

// A Stall is a gap in deliveries or confirms while messages were due.
type Stall struct {
	Start    float64 `json:"start_s"` // from the start of the measured window
	Duration float64 `json:"duration_s"`
	// Queues names those whose consumers got nothing. It is empty if only confirms stalled.
	Queues []string `json:"queues,omitempty"`
	// These are over the messages scheduled before, in and after the stall; 0 if there were none.
	P99Before time.Duration `json:"p99_before_ns,omitempty"`
	P99During time.Duration `json:"p99_during_ns,omitempty"`
	P99After  time.Duration `json:"p99_after_ns,omitempty"`
}

// A Form is what a value that varies stands for.
type Form struct {
	// Setting is its name among the params, such as "work" or "payments.work".
	Setting string `json:"setting"`
	Text    string `json:"text"`
	Unit    Unit   `json:"unit"`

	Mean float64 `json:"mean"`
	P50  float64 `json:"p50"`
	P99  float64 `json:"p99"`
}

// A Unit is that of a Form's figures.
type Unit string

// The units of work and of size.
const (
	Nanoseconds Unit = "ns"
	Bytes       Unit = "bytes"
)

// An Assumption is something that a scenario leaves out, and that makes an answer look better than it will be.
type Assumption string

// The assumptions.
const (
	ConstantWork Assumption = "constant work"
	EvenArrivals Assumption = "even arrivals"
	NoRoundTrip  Assumption = "no round trip"
)
