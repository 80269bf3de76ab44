package plan

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/mqbench/mqbench/internal/topicgen"
	"github.com/mqbench/mqbench/workloads/scenario"
)

func (p *Plan) streamFor(s scenario.Scenario) []uint32 {
	length, seed := streamLength(p.Fanout), uint64(s.Seed)
	switch {
	case s.Traffic == "" && s.KeyDist == scenario.Zipf:
		return topicgen.Zipf(len(p.Messages), max(length, zipfLength(len(p.Messages))), seed)
	case p.weights != nil:
		return weightedStream(p.weights, length, seed)
	}
	return uniformStream(len(p.Messages), length, seed)
}

// streamLength returns a period too long for a processor's branch predictor to
// learn, unless a wide fan-out would make its index too large.
func streamLength(fanout int) int {
	return min(1<<16, max(1<<10, maxCopies/8/max(fanout, 1)))
}

// zipfLength gives the rare keys of a zipf stream a chance to appear.
func zipfLength(keys int) int { return min(8*keys, 1<<23) }

func uniformStream(messages, length int, seed uint64) []uint32 {
	return topicgen.Uniform(messages, roundUp(length, messages), seed)
}

// weightedStream spreads each message evenly over the stream, in proportion to
// its weight and at least once unless that is 0.
func weightedStream(weights []float64, length int, seed uint64) []uint32 {
	if slices.Min(weights) == slices.Max(weights) {
		return uniformStream(len(weights), length, seed)
	}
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
