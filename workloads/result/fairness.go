package result

import "slices"

// NewFairness returns Jain's indexes of the worst of the [JudgedGroups], each figure by itself.
func NewFairness(consumers []Consumer) Fairness {
	worst := Fairness{Messages: 1, Busy: 1}
	for _, queue := range JudgedGroups(consumers) {
		worst.Messages = min(worst.Messages, queue.Fairness.Messages)
		worst.Busy = min(worst.Busy, queue.Fairness.Busy)
	}
	return worst
}

// JudgedGroups is [GroupConsumers] without those that had too few messages to share out, unless all had.
func JudgedGroups(consumers []Consumer) []ConsumerGroup {
	queues := GroupConsumers(consumers)
	if judged := slices.DeleteFunc(slices.Clone(queues), ConsumerGroup.sparse); len(judged) > 0 {
		return judged
	}
	return queues
}

// A ConsumerGroup is the consumers that compete for the same messages.
type ConsumerGroup struct {
	Consumers []*Consumer
	Delivered int64
	Fairness  Fairness // even, if nothing was delivered or only one is meant to get it
}

// sparse reports whether no consumer got over two messages. One more or less then decides the index.
func (q ConsumerGroup) sparse() bool {
	return !slices.ContainsFunc(q.Consumers, func(c *Consumer) bool { return c.Delivered > 2 })
}

// GroupConsumers groups consumers by instance and queue, in order of first appearance.
func GroupConsumers(consumers []Consumer) []ConsumerGroup {
	type identity struct {
		instance int
		name     string
	}
	var queues []ConsumerGroup
	index := map[identity]int{}
	for i := range consumers {
		c := &consumers[i]
		at, known := index[identity{c.Instance, c.Queue}]
		if !known {
			at = len(queues)
			index[identity{c.Instance, c.Queue}] = at
			queues = append(queues, ConsumerGroup{})
		}
		queues[at].Consumers = append(queues[at].Consumers, c)
		queues[at].Delivered += c.Delivered
	}
	for i := range queues {
		q := &queues[i]
		q.Fairness = Fairness{Messages: 1, Busy: 1}
		if q.Delivered > 0 && !q.Consumers[0].SingleActive {
			q.Fairness.Messages = q.jain(func(c *Consumer) float64 { return float64(c.Delivered) }, 1)
			q.Fairness.Busy = q.jain(func(c *Consumer) float64 { return c.Utilization }, q.Fairness.Messages)
		}
	}
	return queues
}

// jain returns the index of the consumers' amounts, or ifNone where all are zero.
func (q *ConsumerGroup) jain(amount func(*Consumer) float64, ifNone float64) float64 {
	var sum, squares float64
	for _, c := range q.Consumers {
		x := amount(c)
		sum, squares = sum+x, squares+x*x
	}
	if squares == 0 {
		return ifNone
	}
	return min(1, sum*sum/(float64(len(q.Consumers))*squares))
}
