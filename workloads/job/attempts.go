package job

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/workloads/plan"
)

// negligible is a number of copies of one message that no longer counts.
const negligible = 1e-9

// A queueAttempts is how many attempts the consumers of one queue make for a flow's average message.
type queueAttempts struct {
	queue    int
	attempts float64
}

// A failureRates is what the consumers of a queue do with the average attempt.
type failureRates struct {
	reject, requeue float64
	maxAttempts     int // 0 for none
}

func (j *Job) failureOf(queue int) (f failureRates) {
	consumers, bounded := 0.0, true
	for _, i := range j.ServicesOf[queue] {
		s := &j.Services[i]
		consumers += float64(s.Consumers)
		f.reject += s.Reject * float64(s.Consumers)
		f.requeue += s.Requeue * float64(s.Consumers)
		f.maxAttempts, bounded = max(f.maxAttempts, s.MaxAttempts), bounded && (s.MaxAttempts > 0 || !s.Fails())
	}
	if !bounded {
		f.maxAttempts = 0
	}
	f.reject, f.requeue = f.reject/consumers, f.requeue/consumers
	return f
}

// countAttempts works out each flow's shares, and refuses failures that never let a message go.
func (j *Job) countAttempts() error {
	p := j.Plan
	fails := slices.ContainsFunc(j.Services, func(s Service) bool { return s.Fails() })
	attempts := map[int32]float64{}
	for i := range j.Flows {
		f := &j.Flows[i]
		for n, weight := range f.Shares {
			message := f.First + uint32(n)
			route, stays := p.Route(message), p.Stays(message)
			if stays == nil && !fails {
				for _, queue := range route {
					attempts[queue] += weight
				}
				continue
			}
			for k := len(stays); k < len(route); k++ {
				stays = append(stays, plan.Stay{Queue: route[k]})
			}
			// A loop is endless however slow, but loads the queues only if it comes round within a run.
			if fails {
				if err := j.walk(stays, len(route), never, func(int32, float64) {}); err != nil {
					return err
				}
			}
			_ = j.walk(stays, len(route), j.HoldLimit, func(queue int32, count float64) { attempts[queue] += weight * count })
		}
		for _, queue := range slices.Sorted(maps.Keys(attempts)) {
			f.attempts = append(f.attempts, queueAttempts{int(queue), attempts[queue] * float64(p.Queues[queue].Readers)})
		}
		clear(attempts)
	}
	return nil
}

// A cohort is the expected number of copies of one message that enter a stay after so many failed attempts.
type cohort struct {
	stay, failed int
	copies       float64
}

// walk follows one message from its first stays, hop by hop, and reports the attempts that are made at it.
// It assumes that queues keep up, and that no copy leaves a holding queue which keeps it for longer than horizon.
func (j *Job) walk(stays []plan.Stay, first int, horizon time.Duration, attempted func(queue int32, count float64)) error {
	const mostHops, mostCopies = 100_000, 1e6
	var now, next []cohort
	for i := range first {
		now = append(now, cohort{i, 0, 1})
	}
	index := map[[2]int]int{}
	pass := func(to []int, failed int, copies float64) {
		for _, stay := range to {
			i, found := index[[2]int{stay, failed}]
			if !found {
				i, index[[2]int{stay, failed}], next = len(next), len(next), append(next, cohort{stay, failed, 0})
			}
			next[i].copies += copies
		}
	}
	for hop := 0; len(now) > 0; hop++ {
		for _, c := range now {
			stay := &stays[c.stay]
			queue := &j.Plan.Queues[stay.Queue]
			switch {
			case c.copies < negligible:
			case !queue.Holding && (c.copies > mostCopies || hop > mostHops):
				return j.endless(stays, c.copies > mostCopies)
			case !queue.Holding:
				f := j.failureOf(int(stay.Queue))
				if f.requeue >= 1 && f.maxAttempts == 0 && queue.DeliveryLimit < 0 {
					return j.endless(stays, false)
				}
				attempted(stay.Queue, f.attempt(c, queue.DeliveryLimit, func(reason core.Reason, failed int, copies float64) {
					pass(stay.Next[reason], failed, copies)
				}))
			case stay.Life <= horizon && hop <= 2*mostHops && !j.closesCycle(hop, stays):
				pass(stay.Next[core.Expired], c.failed, c.copies)
			}
		}
		now, next = next, now[:0]
		clear(index)
	}
	return nil
}

// closesCycle reports whether a copy that no consumer rejects has gone round. The broker drops it then.
func (j *Job) closesCycle(hop int, stays []plan.Stay) bool {
	return hop >= len(stays) && !slices.ContainsFunc(stays, func(s plan.Stay) bool { return s.Next[core.Rejected] != nil })
}

// attempt returns how many attempts a cohort takes through its requeues, and tells leave of the copies that die.
func (f failureRates) attempt(c cohort, deliveryLimit int64,
	leave func(reason core.Reason, failed int, copies float64)) (attempts float64) {
	for returns := int64(0); c.copies >= negligible; returns++ {
		attempts += c.copies
		if f.maxAttempts > 0 {
			if c.failed++; c.failed >= f.maxAttempts {
				break
			}
		}
		leave(core.Rejected, c.failed, c.copies*f.reject)
		if c.copies *= f.requeue; returns == deliveryLimit {
			leave(core.DeliveryLimit, c.failed, c.copies)
			break
		}
	}
	return attempts
}

func (j *Job) endless(stays []plan.Stay, multiplies bool) error {
	var failing []int32
	for _, stay := range stays {
		if f := j.failureOf(int(stay.Queue)); f.reject+f.requeue > 0 && !slices.Contains(failing, stay.Queue) {
			failing = append(failing, stay.Queue)
		}
	}
	queues := text.Some(j.Plan.Names(failing), strconv.Quote)
	if multiplies {
		return fmt.Errorf("the retry loop of %s multiplies messages without end, as each retry comes back to more than one queue: "+
			"route retries to their own queue alone, lower reject, or set max-attempts", queues)
	}
	return fmt.Errorf("messages in %s would be retried without end: lower reject and requeue, or set max-attempts", queues)
}
