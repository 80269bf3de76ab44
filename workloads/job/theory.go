package job

import (
	"iter"
	"math"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/dist"
)

// A Theory is what queuing theory expects of a job. Its rates are this instance's, a second.
type Theory struct {
	Queues []QueueTheory
	// Attempts is the rate of deliveries. It is +Inf in a closed loop that no simulated time limits.
	Attempts float64
	// Limited says that simulated time bounds the rate of some queue that has traffic.
	Limited bool
	// Unsustainable says that some queue is offered more than it can take over the whole window, and Peaks at some time in it.
	Unsustainable, Peaks bool
	// Cycle is the longest mean of round trip and work. Settles is how long a closed loop takes to reach its steady rate.
	Cycle, Settles time.Duration
}

// A QueueTheory is one queue's part of a Theory.
type QueueTheory struct {
	// Offered and Capacity are mean rates of attempts. With work that varies, Capacity is an upper bound.
	Offered, Capacity float64
	// PeakLoad is the highest ratio of the two in any step that has consumers.
	PeakLoad float64
	// Unattended says that messages come in some step that has none.
	Unattended bool
	// Swing is how slowly the backlog of a steady open loop fluctuates, in seconds: a run of that length would have a
	// histogram.Tail.Error of 1. It grows as the queue nears its capacity. A short run's own samples cannot show it.
	Swing float64
}

// rounding keeps a rate that equals the consumers' capacity from seeming to pass it.
const rounding = 1e-9

// Unsustainable reports whether the queue is offered more than it can take.
func (q QueueTheory) Unsustainable() bool { return q.Offered > q.Capacity*(1+rounding) }

// Expect returns the theory of a window of some length. In a closed loop,
// the queue with the least room fills the in-flight window and so paces the rest.
func (j *Job) Expect(length time.Duration) Theory {
	t := Theory{Queues: make([]QueueTheory, len(j.Plan.Queues))}
	offered := make([]float64, len(t.Queues))
	for at, weight := range j.stretches(length) {
		j.offer(offered, at)
		for queue, rate := range offered {
			if rate == 0 && j.Steps == nil {
				continue
			}
			q, capacity := &t.Queues[queue], j.capacity(queue, at, j.service)
			q.Offered, q.Capacity = q.Offered+weight*rate, q.Capacity+weight*capacity
			if capacity > 0 {
				q.PeakLoad = max(q.PeakLoad, rate/capacity)
			} else if j.OpenLoop && rate > 0 {
				q.Unattended = true
			}
			t.Peaks = t.Peaks || j.OpenLoop && rate > capacity
		}
	}
	for i := range j.Services {
		s := &j.Services[i]
		for _, work := range s.Work {
			t.Cycle = max(t.Cycle, s.RTT+time.Duration(work.Mean()))
		}
	}
	pace := math.Inf(1) // of a closed loop's messages
	for _, q := range t.Queues {
		if q.Offered > 0 {
			t.Limited, pace = t.Limited || !math.IsInf(q.Capacity, 1), min(pace, q.Capacity/q.Offered)
		}
	}
	for i := range t.Queues {
		q := &t.Queues[i]
		if !j.OpenLoop && q.Offered > 0 {
			q.Offered, q.PeakLoad = q.Offered*pace, 0
		}
		if load := q.Offered / q.Capacity; j.OpenLoop && load < 1 {
			// This is the variance of the time that reflected Brownian motion spends in its last hundredth.
			q.Swing = 2 * load * j.variability(i) / (q.Capacity * (1 - load) * (1 - load) * 0.01)
		}
		t.Attempts += min(q.Offered, q.Capacity)
		t.Unsustainable = t.Unsustainable || q.Unsustainable()
	}
	if !j.OpenLoop && t.Limited {
		t.Settles = j.settles(&t)
	}
	return t
}

// variability returns the squared coefficients of variation of a queue's arrivals and of its work, added up.
func (j *Job) variability(queue int) (sum float64) {
	for _, i := range j.ServicesOf[queue] {
		sum = max(sum, j.Services[i].variability)
	}
	if j.poisson {
		sum++
	}
	return sum
}

// variabilityOf returns the greatest squared coefficient of variation of some forms of work.
func variabilityOf(forms []dist.Dist[time.Duration]) (most float64) {
	const strata = 512
	for _, work := range forms {
		var squares float64
		for i := uint64(0); i < strata && work.Varies(); i++ {
			off := float64(work.Draw((2*i+1)*(math.MaxUint64/strata/2)))/work.Mean() - 1
			squares += off * off
		}
		most = max(most, squares/strata)
	}
	return most
}

// stretches yields when each step of a window begins, and its share of the window.
func (j *Job) stretches(length time.Duration) iter.Seq2[time.Duration, float64] {
	steps := j.Steps
	if steps == nil {
		steps = []time.Duration{0, length}
	}
	length = min(length, steps[len(steps)-1])
	return func(yield func(time.Duration, float64) bool) {
		for i := 0; i+1 < len(steps) && steps[i] < length; i++ {
			if !yield(steps[i], float64(min(steps[i+1], length)-steps[i])/float64(length)) {
				return
			}
		}
	}
}

// CapacityWith returns a queue's QueueTheory.Capacity if each of its services, by index, were as the function says.
func (j *Job) CapacityWith(queue int, length time.Duration, service func(int) *Service) (mean float64) {
	for at, weight := range j.stretches(length) {
		mean += weight * j.capacity(queue, at, service)
	}
	return mean
}

func (j *Job) service(index int) *Service { return &j.Services[index] }

// AttemptRate returns how many attempts a second a flow of an open loop makes for all consumers, in the mean.
func (f *Flow) AttemptRate() (rate float64) {
	for _, share := range f.attempts {
		rate += f.Schedule.meanRate() * share.attempts
	}
	return rate
}

// offer sets each queue's rate of attempts at a time in the window. A closed loop counts as one message a second.
func (j *Job) offer(rates []float64, at time.Duration) {
	clear(rates)
	for i := range j.Flows {
		rate := 1.0
		if j.OpenLoop {
			rate, _ = j.Flows[i].Schedule.RateAt(at)
			rate /= float64(j.Instance.Count)
		}
		for _, share := range j.Flows[i].attempts {
			rates[share.queue] += rate * share.attempts
		}
	}
}

// capacity returns the attempts a second that a queue's consumers can make at a time in the window.
func (j *Job) capacity(queue int, at time.Duration, service func(int) *Service) float64 {
	limits := &j.Plan.Queues[queue]
	sum, slowest, count, inTurn := 0.0, math.Inf(1), 0, true
	for _, i := range j.ServicesOf[queue] {
		s := service(i)
		consumers, _ := s.ConsumersAt(at)
		if consumers > 0 && limits.SingleActive {
			return s.ConsumerRate(0)
		}
		for n := range min(consumers, len(s.Work)) {
			alike := (consumers - n + len(s.Work) - 1) / len(s.Work)
			sum, slowest = sum+float64(alike)*s.ConsumerRate(n), min(slowest, s.ConsumerRate(n))
		}
		// A closed loop has too little in flight to fill the prefetch that a quorum queue imposes.
		count, inTurn = count+consumers, inTurn && (s.Window == 0 || s.Unlimited() && !j.OpenLoop)
	}
	if count > 0 && (inTurn || limits.Type == core.Stream) {
		return slowest * float64(count) // each gets as many as the slowest
	}
	return sum
}

// ConsumerRate returns the most attempts a second that the service's nth consumer can make. It is +Inf without simulated time.
func (s *Service) ConsumerRate(n int) float64 {
	work := s.WorkOf(n).Mean() / 1e9
	rate := float64(s.Concurrency) / work
	if s.Window == 0 {
		return rate
	}
	// An acknowledgement makes room for a group of messages. What is left of the prefetch
	// after whole groups is worked on ahead, so the next one follows that much sooner.
	ahead := s.Window % s.AckEvery
	return min(rate, float64(s.Window-ahead)/(s.RTT.Seconds()+float64(s.AckEvery-ahead)*work))
}

// settles returns how long a closed loop runs above its steady rate. Its first window
// of messages is spread over all queues, and those with room to spare then work theirs off.
func (j *Job) settles(t *Theory) (longest time.Duration) {
	const noticeable = 0.01 // of the whole rate
	for _, q := range t.Queues {
		if spare := q.Capacity - q.Offered; q.Offered > 0 && spare > noticeable*t.Attempts {
			longest = max(longest, TimeFor(float64(j.Window.Copies)*q.Offered/t.Attempts, spare))
		}
	}
	return longest
}

// Offered returns how many of this instance's messages fall due in the first span of the window,
// and how many copies those make for consumers.
func (j *Job) Offered(span time.Duration) (messages, copies float64) {
	for i := range j.Flows {
		f := &j.Flows[i]
		due := (f.Schedule.CountBy(j.Warmup+span) - f.Schedule.CountBy(j.Warmup)) / float64(j.Instance.Count)
		each, _ := f.MeanCopies()
		messages, copies = messages+due, copies+due*each
	}
	return messages, copies
}

// UnderWay returns the most copies that a healthy open loop has on their way to being consumed.
func (j *Job) UnderWay() (copies float64) {
	for i := range j.Flows {
		consumed, held := j.Flows[i].MeanCopies()
		copies += j.Flows[i].Schedule.PeakRate() * (consumed + held)
	}
	return copies / float64(j.Instance.Count) * (j.Slowest + min(j.Hold, maxWait)).Seconds()
}
