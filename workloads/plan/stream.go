package plan

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/mqbench/mqbench/matchers/topicgen"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// makeStream makes a flow's Stream, of about the given length.
func (f *Flow) makeStream(src *flowMessages, s *scenario.Scenario, length int, seed uint64) {
	messages, even := len(src.messages), true
	weights := make([]float64, len(src.lines))
	for i, line := range src.lines {
		weights[i], even = line.Weight, even && line.Weight == src.lines[0].Weight
	}
	f.pass = 1
	switch {
	case messages == 1:
		f.Stream = make([]uint32, min(length, plainLength))
	case src.generated && s.KeyDist == scenario.Zipf:
		f.Stream = topicgen.Zipf(messages, max(length, zipfLength(messages)), seed)
	case even:
		f.Stream, f.pass = topicgen.Uniform(messages, roundUp(length, messages), seed), messages
	default:
		f.Stream = weightedStream(weights, length, seed)
	}
	// Keys that take turns would give each queue smoother arrivals than the flow has.
	if src.flow.Arrival == scenario.Poisson {
		f.pass = 1
		rand.New(rand.NewPCG(seed, 1)).Shuffle(len(f.Stream), func(i, j int) { f.Stream[i], f.Stream[j] = f.Stream[j], f.Stream[i] })
	}
	for i := range f.Stream {
		f.Stream[i] += f.First
	}
}

// plainLength is the period of a stream of one message. It only has to outlast a few batches.
const plainLength = 1 << 10

// streamLength returns a period too long for a processor's branch predictor to
// learn, unless many flows or a wide fan-out would make the index too large.
func streamLength(fanout, flows int) int {
	return min(1<<16, max(1<<10, maxCopies/8/max(fanout, 1)/flows))
}

// zipfLength gives the rare keys of a zipf stream a chance to appear.
func zipfLength(keys int) int { return min(8*keys, 1<<23) }

// weightedStream spreads each message evenly over the stream, in proportion to
// its weight and at least once unless that is 0.
func weightedStream(weights []float64, length int, seed uint64) []uint32 {
	length = max(length, zipfLength(len(weights)))
	heaviest, total := slices.Max(weights), 0.0
	for _, weight := range weights {
		total += weight / heaviest
	}
	// Small whole weights then come out exact.
	if sum := math.Round(total * heaviest); sum >= 1 && sum <= float64(length) {
		length = roundUp(length, int(sum))
	}
	type turn struct {
		when    float64
		message uint32
	}
	turns := make([]turn, 0, length+len(weights))
	random := rand.New(rand.NewPCG(seed, 0))
	for message, weight := range weights {
		if weight == 0 {
			continue
		}
		count := max(1, math.Round(weight/heaviest/total*float64(length)))
		for n := 0.0; n < count; n++ {
			turns = append(turns, turn{(n + random.Float64()) / count, uint32(message)})
		}
	}
	slices.SortFunc(turns, func(a, b turn) int { return cmp.Compare(a.when, b.when) })
	stream := make([]uint32, len(turns))
	for i, t := range turns {
		stream[i] = t.message
	}
	return stream
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
