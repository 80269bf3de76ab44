package regression

import (
	"math"

	"github.com/mqbench/mqbench/workloads/result"
)

// How far two processes still differ in a rate that the processor sets, beyond the default
// tolerance: where both timed the reference load, and where one did not.
const (
	referencedDrift = 1.06
	unknownDrift    = 1.3
)

// steadySpread is the widest scatter in the use of the processor on a machine that is otherwise idle.
const steadySpread = 0.1

// waitingFactor is the least change in the use of the processor that one more busy program does not explain.
const waitingFactor = 1.25

// throughDrift tests a rate that the processor set, of which raw is the plain test. Such a rate
// follows the machine's speed, and the share of it that other programs leave.
func (t tester) throughDrift(raw Test, before, after *result.Cell) Test {
	both, embedded := []*result.Cell{before, after}, before.Embedded && after.Embedded
	referenced := all(both, func(r *result.Run) bool { return min(r.Reference.CPU, r.Reference.Wall) > 0 })
	f := samplePair{before: raw.Old, after: raw.New, worse: -1, drift: 1}
	switch {
	case !embedded && referenced: // the broker may be on this machine, and as slow as it
		slower := level(after, referenceWall) / level(before, referenceWall)
		f.drift = max(slower, 1/slower)
		return t.test(f)
	case !embedded || !all(both, func(r *result.Run) bool { return r.Generator.Cores > 0 }):
		return raw
	}
	// A run that took far less of a machine that was as free as before has waited, and that counts too.
	waited := referenced && steady(before) && steady(after) && far(level(after, cores)/level(before, cores), waitingFactor) &&
		!far(level(after, referenceCores)/level(before, referenceCores), 1+steadySpread/2)
	adjusted := func(c *result.Cell) result.Estimate {
		scale := 1.0
		if referenced {
			scale = slowness(c)
		}
		return result.Estimated(c.Counted, func(r *result.Run) float64 {
			if waited {
				return r.DeliverRate * scale
			}
			return r.DeliverRate * scale / r.Generator.Cores
		})
	}
	f.before, f.after, f.drift = adjusted(before), adjusted(after), unknownDrift
	if referenced {
		f.drift = referencedDrift
	}
	out := t.test(f)
	out.Old, out.New, out.Change, out.Adjusted = raw.Old, raw.New, raw.Change, new(out.Change)
	// Another setting may buy its rate with more processor time, or save some at a cost in rate.
	if (out.Outcome == Regressed || out.Outcome == Improved) && raw.Change**out.Adjusted < 0 && before.Params.Key() != after.Params.Key() {
		out.Outcome = Noise
	}
	return out
}

// slowness returns a number in proportion to how slow the machine was, from the reference load's processor time.
// That load is more bound by memory than a run is, so only part of its change is applied: the square root of
// the change in its best time, and a smaller power of what other programs added to that.
func slowness(c *result.Cell) float64 {
	const ofBest, ofAdded = 0.5, 0.2 // exponents, fitted to repeated runs on a shared machine
	cpu := func(r *result.Run) float64 { return r.Reference.CPU.Seconds() }
	best := result.Estimated(c.Counted, cpu).Values[0]
	return math.Pow(best, ofBest) * math.Pow(level(c, cpu)/best, ofAdded)
}

func far(ratio, factor float64) bool { return max(ratio, 1/ratio) > factor }

func cores(r *result.Run) float64 { return r.Generator.Cores }

func referenceWall(r *result.Run) float64 { return r.Reference.Wall.Seconds() }

func referenceCores(r *result.Run) float64 { return r.Reference.CPU.Seconds() / referenceWall(r) }

// level returns the geometric mean of a figure over a cell's repeats.
func level(c *result.Cell, of func(*result.Run) float64) float64 {
	sum := 0.0
	for _, r := range c.Counted {
		sum += math.Log(of(r))
	}
	return math.Exp(sum / float64(len(c.Counted)))
}

func steady(c *result.Cell) bool {
	return result.Estimated(c.Counted, cores).Spread() <= steadySpread
}
