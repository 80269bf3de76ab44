package job

import (
	"math"
	"slices"
	"time"

	"github.com/mqbench/mqbench/workloads/scenario"
)

const (
	// defaultBodyBytes bounds the bodies in a default window on a real broker.
	defaultBodyBytes = 64_000_000
	// leastInFlight keeps a small closed loop from being limited by its window.
	leastInFlight = 32

	// MostBacklog is the most copies that a simulated open loop may have waiting, beyond any --backlog.
	MostBacklog = 5_000_000
	// MostDeadLetters is the most dead letters that a simulation may have waiting. Each has headers of its own.
	MostDeadLetters = 1_000_000
)

// A Window bounds what is published and not yet consumed.
type Window struct {
	// Copies are those in queues with consumers. Those in holding queues are bounded apart, by Held.
	Copies, Held int64
	// Bytes bounds the bodies of Copies where sizes vary, and is otherwise 0.
	Bytes int64
	// Refill is how much room wakes a producer that waits.
	Refill int64
	// Ample says that the run seeks the embedded broker's peak, and has room to move messages in bulk.
	Ample bool
	// Final says that the limit is the simulator's, so that reaching it ends the run.
	Final bool
}

// fitWindow sets the window from --in-flight, or from what the job needs if that is 0.
func (j *Job) fitWindow(inFlight int) {
	w, size := &j.Window, j.MeanBody()
	bytes := int64(scenario.MaxHeldBytes)
	w.Copies, w.Held = int64(inFlight), int64(inFlight)
	if inFlight == 0 {
		most := int64(j.Broker.MostInFlight)
		if w.Final = j.Virtual && j.OpenLoop; w.Final {
			most = MostBacklog
		}
		w.Copies, w.Held, bytes = j.neededInFlight(most), most+j.BacklogCopies(), defaultBodyBytes
		if consumed, held := j.Flows[0].MeanCopies(); !j.OpenLoop && consumed == 0 && held > 0 {
			// Only its window paces a closed loop whose every message is held, and what that lets through arrives a hold later.
			w.Copies = int64(min(float64(w.Copies)+2*j.heldAtFullRate(), float64(most)))
			w.Held = w.Copies + j.BacklogCopies()
		}
	}
	if j.Broker.Remote {
		fitting := max(1, int64(float64(bytes)/size))
		w.Copies, w.Held = min(w.Copies, fitting), min(w.Held, fitting)
		if float64(j.LongestBody()) > size || len(j.Flows) > 1 {
			w.Bytes = bytes
		}
	}
	// A flat-out producer sleeps once for many batches; any other must send as soon as it can.
	if w.Refill = 1; !j.OpenLoop && !j.Timed && j.Hold == 0 {
		w.Refill = max(1, min(w.Copies/4, int64(max(j.Broker.Refill, j.Batch*j.Plan.Fanout))))
	}
	w.Ample = !j.Broker.Remote && w.Refill >= int64(j.Broker.Refill)/2
}

// MeanBody returns the mean size of the bodies in the flow where that is greatest.
func (j *Job) MeanBody() (size float64) {
	for i := range j.Flows {
		size = max(size, j.meanSize(&j.Flows[i]))
	}
	return size
}

func (j *Job) meanSize(f *Flow) float64 {
	if j.Plan.Sizes == nil {
		return f.Size.Mean()
	}
	mean := 0.0
	for i, share := range f.Shares {
		if own := j.Plan.Sizes[int(f.First)+i]; own > 0 {
			mean += share * float64(own)
		} else {
			mean += share * f.Size.Mean()
		}
	}
	return mean
}

func (j *Job) neededInFlight(most int64) int64 {
	if j.OpenLoop {
		return most + j.BacklogCopies()
	}
	if j.Plan.Delaying() {
		return most
	}
	t := j.Expect(max(j.Duration, time.Second))
	var buffered, needed float64
	for i := range j.Services {
		s := &j.Services[i]
		if q := t.Queues[s.Queue]; q.Offered > 0 {
			buffered += s.buffered()
			if !math.IsInf(q.Capacity, 1) {
				needed += s.buffered() * q.Offered / q.Capacity
			}
		}
	}
	switch {
	case t.Limited:
		// Any more, and the slowest consumer's backlog would still be building when the run ends.
		return int64(min(max(math.Round(2*needed), leastInFlight), float64(most)))
	case slices.ContainsFunc(j.Services, func(s Service) bool { return s.TakesTime() }):
		return most
	}
	consumed, _ := j.Flows[0].MeanCopies()
	publishing := math.Ceil(float64(j.Producers()*(2*j.Batch+j.Confirm)) * consumed)
	return min(int64(max(float64(j.Broker.PeakInFlight), min(2*buffered, float64(j.Broker.SpreadInFlight))+publishing)), most)
}

// heldAtFullRate returns the most copies that the topology holds back while the consumers are busy.
func (j *Job) heldAtFullRate() float64 {
	const peakRate = 5e6 // of dead letters, on any broker
	rate := min(j.Expect(max(j.Duration, time.Second)).Attempts, peakRate)
	return max(rate, 1) * float64(j.Plan.Fanout) * j.Plan.Hold(math.MaxInt64).Seconds()
}

// buffered adds up the prefetch of the service's consumers. An unlimited one counts as what would keep that consumer busy.
func (s *Service) buffered() (copies float64) {
	if !s.Unlimited() {
		return float64(s.Consumers * s.Prefetch)
	}
	for n := range s.Consumers {
		switch work := s.WorkOf(n).Mean(); {
		case work > 0:
			copies += min(math.Ceil(float64(s.RTT)/work)+1, scenario.MaxInFlight) * float64(s.Concurrency)
		case s.RTT > 0:
			copies += float64(s.Window)
		default:
			copies++
		}
		copies += float64(s.AckEvery - 1)
	}
	return copies
}

// BacklogCopies returns about how many copies this instance's share of the backlog makes.
func (j *Job) BacklogCopies() int64 {
	copies := 0.0
	for i := range j.Flows {
		consumed, held := j.Flows[i].MeanCopies()
		copies += float64(j.Flows[i].Backlog) * (consumed + held)
	}
	return int64(math.Ceil(copies / float64(j.Instance.Count)))
}
