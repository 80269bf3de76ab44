package result

import "time"

// The values of File.Search.
const (
	Tune     = "tune"
	Capacity = "capacity"
	Scale    = "scale"
)

// An Answer is what a search found. What it found nothing for is absent, and an Obstacle says why.
type Answer struct {
	// Prefetch is tune's answer for a scenario without services.
	Prefetch int `json:"prefetch,omitempty"`
	// Rate is capacity's answer: the messages a second of all flows, in the mean.
	// Factor is that over the scenario's own rates, if it has any.
	Rate   float64 `json:"rate,omitempty"`
	Factor float64 `json:"factor,omitempty"`
	// Services holds scale's answers, and tune's for a scenario with services. Without services, scale's are named by queue.
	Services map[string]Sizing `json:"services,omitempty"`

	// Chosen is how Prefetch or Rate fared or, with an Obstacle, the setting that came nearest.
	Chosen *Trial `json:"chosen,omitempty"`
	// Next is the nearest setting that was ruled out: a lower prefetch, or a higher rate.
	Next *Trial `json:"next,omitempty"`
	// Best is the prefetch that Chosen was measured against.
	Best *Trial `json:"best,omitempty"`
	// Queue gives way first above Rate. Limit is set instead if the broker or the generator does.
	Queue    string   `json:"queue,omitempty"`
	Limit    Limit    `json:"limit,omitempty"`
	Obstacle Obstacle `json:"obstacle,omitempty"`

	// Probes counts the search's runs, of which the file may keep only some. It is absent in files that have only a Summary.
	Probes int `json:"probes,omitempty"`
	// Summary gives the finding in plain sentences.
	Summary string `json:"summary"`
}

// Found reports whether every target can be met.
func (a *Answer) Found() bool {
	for _, s := range a.Services {
		if s.Obstacle != "" {
			return false
		}
	}
	return a.Prefetch > 0 || a.Rate > 0 || len(a.Services) > 0
}

// A Trial is one setting that a search tried, and how it fared.
type Trial struct {
	// Consumers is the largest step, if the count changes.
	Consumers int     `json:"consumers,omitempty"`
	Prefetch  int     `json:"prefetch,omitempty"`
	Rate      float64 `json:"rate,omitempty"`

	// Runs is how many the figures rest on: 0 if queuing theory, or the trend of other runs, ruled the setting out.
	Runs        int     `json:"runs,omitempty"`
	DeliverRate float64 `json:"deliver_rate,omitempty"`
	// P99 is the median over the runs, and WorstP99 the highest. Both are absent under overload.
	P99      time.Duration `json:"p99_ns,omitempty"`
	WorstP99 time.Duration `json:"worst_p99_ns,omitempty"`
	// Load is, in theory, the rate of attempts over what the consumers can take, in the busiest step.
	Load      float64   `json:"load,omitempty"`
	Shortfall Shortfall `json:"shortfall,omitempty"`
	// Doubt says why the figures decide nothing, if they do not.
	Doubt Doubt `json:"doubt,omitempty"`
}

// A Sizing is one service's answer. With an Obstacle, its Trial is empty.
type Sizing struct {
	Trial
	Queue  string        `json:"queue"`
	MaxP99 time.Duration `json:"max_p99_ns,omitempty"`
	// Today is the scenario's own setting, and Fewer the best with one consumer fewer, if there can be fewer.
	Today Trial  `json:"today"`
	Fewer *Trial `json:"one_fewer,omitempty"`
	// Headroom is about the share by which all traffic can grow before a typical run misses MaxP99, up to MaxHeadroom.
	Headroom *float64 `json:"headroom,omitempty"`
	// Kept says why the service was left as it is, if it was.
	Kept Kept `json:"kept,omitempty"`

	Obstacle Obstacle `json:"obstacle,omitempty"`
	// Nearest is the setting that came nearest despite the Obstacle, and Key the routing key of a HotKey.
	Nearest *Trial `json:"nearest,omitempty"`
	Key     string `json:"key,omitempty"`
}

// MaxHeadroom is the greatest Sizing.Headroom that a search looks for.
const MaxHeadroom = 9

// A Shortfall says why a setting was ruled out. Run.Rejected holds one too.
type Shortfall string

// The shortfalls.
const (
	FallsBehind Shortfall = "overloaded"
	Creeps      Shortfall = "backlog grew"
	TooLate     Shortfall = "p99 too high"
	TooSlow     Shortfall = "too slow"
	Unfair      Shortfall = "unfair"
	TooClose    Shortfall = "too close to tell"
	Doubted     Shortfall = "cannot tell"
)

// Kept says why a search left a service as it is.
type Kept string

// The reasons to keep a service.
const (
	NoTarget  Kept = "no target"
	NoTraffic Kept = "no traffic"
	// NoEffect means that it acknowledges nothing or takes no time, so that no prefetch is better than another.
	NoEffect Kept = "prefetch has no effect"
)

// An Obstacle is why a search has no answer.
type Obstacle string

// The obstacles.
const (
	SingleActive Obstacle = "single active consumer"
	// HotKey is SingleActive where one routing key, which a hash cannot split, is most of the queue's load.
	HotKey Obstacle = "hot key"
	// Stream means that each consumer reads every message.
	Stream Obstacle = "stream"
	// NoConsumers means that messages wait out a step without any.
	NoConsumers Obstacle = "no consumers"
	// RoundTrip means that the way to a consumer alone takes longer than the target, and Held that the topology's delays do.
	RoundTrip Obstacle = "round trip"
	Held      Obstacle = "held"
	// TooFewConsumers means that they fall behind at any prefetch.
	TooFewConsumers Obstacle = "too few consumers"
	// OutOfRange means that nothing the search tried met the target, for none of the other reasons.
	OutOfRange Obstacle = "nothing tried"
	// Unbounded means that even the highest rate that mqbench can send met it.
	Unbounded Obstacle = "no limit found"
	// Undecided means that the figures are doubted.
	Undecided Obstacle = "cannot tell"
)
