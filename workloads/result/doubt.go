package result

// A Doubt is why a run does not trust one of its own figures. A figure with a
// doubt decides nothing: no verdict, threshold or search rests on it.
type Doubt string

// Doubts about a Latency's p99.
const (
	// FewSamples means that too few samples lie in the tail.
	FewSamples Doubt = "too few samples"
	// SlowQueue means that the run saw too few of the queue's swings.
	SlowQueue Doubt = "too short for its queue"
	// Survivors means that the run was overloaded, or shed or lost over 1% of its
	// copies. The figure then understates what messages met, or grows with the run's length.
	Survivors Doubt = "overloaded"
)

// Doubts about a Run's DeliverRate.
const (
	// Unsteady means that the window was still filling, or the topology's delays were.
	Unsteady Doubt = "not steady"
	// FewDeliveries means that one message more or less moves the rate by over 2%.
	FewDeliveries Doubt = "too few deliveries"
	// HarnessLimit means that mqbench's own window or processor set the rate.
	HarnessLimit Doubt = "limited by mqbench"
)
