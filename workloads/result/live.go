package result

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mqbench/mqbench/internal/units"
)

// A Side is the half of a run that one process makes on a user's own topology.
type Side string

// The sides.
const (
	Publishing Side = "publish"
	Consuming  Side = "consume"
	BothSides  Side = "both" // merged
)

// OneSided is the Audit.Unverified of a side that did all that it can alone.
const OneSided = "only one side was seen: merge the files of publish and consume"

// Live is what publish and consume know beyond a run's usual figures.
type Live struct {
	Side Side `json:"side"`
	// ID is random for each process. Publish puts it in its messages. A merged run has none.
	ID string `json:"id,omitempty"`
	// Replies says that the run's latency and deliveries are those of replies.
	Replies bool `json:"replies,omitempty"`
	// End says why consume ended.
	End string `json:"end,omitempty"`
	// Early counts the messages that arrived before they were due, by up to EarlyBy. They are in no latency.
	Early   int64         `json:"early,omitempty"`
	EarlyBy time.Duration `json:"early_by_ns,omitempty"`
	// Quickest is the least latency in the queues that were empty when consume began.
	Quickest time.Duration `json:"quickest_ns,omitempty"`
	// Others counts the foreign messages that consume took.
	Others int64 `json:"foreign_taken,omitempty"`
	// Untraced counts the messages that reached none of the consumed queues, and need not have.
	Untraced int64 `json:"untraced,omitempty"`

	Watched []Watched `json:"watched,omitempty"`
	Sent    *Sent     `json:"sent,omitempty"`
	Taken   []Taken   `json:"taken,omitempty"`
}

// IsLive reports whether the file is from publish or consume.
func (f *File) IsLive() bool {
	return slices.ContainsFunc(f.Runs, func(r Run) bool { return r.Live != nil })
}

// ClockWarning says that the clocks disagree, or is empty.
func (l *Live) ClockWarning() string {
	if l.Early == 0 {
		return ""
	}
	return fmt.Sprintf("The clocks disagree: %s arrived before being sent, so the publisher's clock is at least %s ahead. "+
		"Those are in no latency, and the others' is too low by as much.",
		units.Plural(l.Early, "message", "messages"), units.Duration(l.EarlyBy))
}

// lagWarning says that the publishers' clocks may be behind, or is empty. A consumer that waits at an
// empty queue has its first message about when that is confirmed, which its publisher timed on one clock.
func lagWarning(consumer *Live, confirms *Latency) string {
	const transit = 100 * time.Millisecond // allows for a distant consumer, and a busy one
	if confirms == nil || confirms.Count == 0 || consumer.Quickest <= confirms.Max+transit {
		return ""
	}
	return fmt.Sprintf("The clocks disagree, unless something on the way holds every message back: consume waited at an empty queue, "+
		"and yet none took under %s, though all were confirmed within %s. Every latency may be too high by the difference.",
		units.Duration(consumer.Quickest), units.Duration(confirms.Max))
}

// Watched adds to a queue of the run, whose consumers are the user's.
type Watched struct {
	Queue     string `json:"queue"`
	Consumers int    `json:"consumers"` // as the window ended
	// Depths are ready messages, as the window began and ended.
	StartDepth int `json:"start_depth"`
	EndDepth   int `json:"end_depth"`
	// DrainRate is how fast they took messages. With Saturated some were waiting, so that is all that they can do.
	DrainRate float64 `json:"drain_rate"`
	Saturated bool    `json:"saturated"`
	// Assumed says that the rate holds only if every message that was routed reached this queue.
	Assumed bool `json:"assumed,omitempty"`
	KeptUp  bool `json:"kept_up"`
}

// Sent is which messages publish sent.
type Sent struct {
	Ended time.Time `json:"ended"` // when the last went
	All   Set       `json:"all"`
	// Unroutable came back, and Doubted were nacked or never confirmed.
	Unroutable Set `json:"unroutable,omitzero"`
	Doubted    Set `json:"doubted,omitzero"`
	// Ordered says that no priority or delay lets one message pass another.
	Ordered bool `json:"ordered"`

	// A route is an exchange, a key and headers. Hashes has one for each, by which other runs know it.
	// So has Queues: the queue that it names through the default exchange, or else nothing.
	Hashes Packed[[]uint64] `json:"route_hashes"`
	Queues Packed[[]string] `json:"queues"`
	Flows  []SentFlow       `json:"flows"`
}

// A SentFlow is the next so many producers. Message n of each took route Routes[n % len(Routes)].
type SentFlow struct {
	Producers int           `json:"producers"`
	Routes    Packed[[]int] `json:"routes"`
}

// Taken is what consume took from one queue.
type Taken struct {
	Queue string `json:"queue"`
	// Ended is when the queue was last seen, and Left what it held then, with all that consume returned.
	Ended time.Time `json:"ended"`
	Left  int64     `json:"left"`
	// Consumers is the most that this process had on it, and Seen the most that the queue had.
	Consumers int `json:"consumers"`
	Seen      int `json:"consumers_seen"`
	// Runs is by the ID of publish.
	Runs map[string]*TakenRun `json:"runs,omitempty"`
}

// A TakenRun is the messages of one publish in one queue.
type TakenRun struct {
	// All were delivered and not given back.
	All Set `json:"all"`
	// Irregular are in just one of All and the messages that came without a redelivered flag or an x-death header.
	Irregular Set `json:"irregular,omitzero"`
	// DeadLetters came with that header.
	DeadLetters Set `json:"dead_letters,omitzero"`
	// Reordered came after a later one of their producer.
	Reordered Set `json:"reordered,omitzero"`
}

var errDamagedRoutes = errors.New("the routes of what was sent are damaged")

func (l *Live) validate() error {
	switch {
	case l == nil:
		return nil
	case !slices.Contains([]Side{Publishing, Consuming, BothSides}, l.Side):
		return fmt.Errorf("its side is %q, not %s, %s or %s", l.Side, Publishing, Consuming, BothSides)
	case min(l.Early, int64(l.EarlyBy), l.Untraced) < 0:
		return errors.New("a count in live is negative")
	}
	for _, t := range l.Taken {
		for _, run := range t.Runs {
			if run == nil || t.Left < 0 {
				return fmt.Errorf("what was taken from %q is damaged", t.Queue)
			}
		}
	}
	if l.Sent == nil {
		return nil
	}
	if len(l.Sent.Hashes.Value) != len(l.Sent.Queues.Value) {
		return errDamagedRoutes
	}
	var producers uint64
	for _, f := range l.Sent.Flows {
		unknown := func(route int) bool { return route < 0 || route >= len(l.Sent.Queues.Value) }
		producers += uint64(uint16(f.Producers))
		if f.Producers>>16 != 0 || len(f.Routes.Value) == 0 || slices.ContainsFunc(f.Routes.Value, unknown) {
			return errDamagedRoutes
		}
	}
	if all := &l.Sent.All; producers > 1<<16 || !all.IsEmpty() && all.Maximum()>>sequenceBits >= producers {
		return errors.New("what was sent does not fit its producers")
	}
	return nil
}
