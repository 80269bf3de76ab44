package core

// This file holds what a quorum queue does unlike a classic one, as of RabbitMQ 4.2.

const (
	defaultDeliveryLimit = 20
	quorumPrefetch       = 2000 // stands in for a prefetch of 0
	quorumHighPriority   = 5    // the least priority of the higher of the two levels
)

// A requeueCount is what a quorum queue remembers of a copy that it got back.
type requeueCount struct {
	count    int64
	original *Message // as it arrived
	arrived  ordinal  // the copy's first, which holds its time of arrival
}

// requeues returns the zero value unless a quorum queue has got e back.
func (e *entry) requeues() requeueCount {
	if e.ordinal&redelivered == 0 || e.Message.history == nil {
		return requeueCount{}
	}
	return e.Message.history.requeues
}

// Requeues returns how often the quorum queue that made this delivery has got the copy back,
// which RabbitMQ writes in x-delivery-count. Other queues do not count, and give 0.
func (d Delivery) Requeues() int64 {
	if !d.Redelivered || d.Message.history == nil {
		return 0
	}
	return d.Message.history.requeues.count
}

// requeueCounted takes back a dispatched entry, unless that passes the delivery limit. It
// goes to the front, behind those returned earlier. Only without a limit does a nack send
// it to the back, where it loses its priority.
func (q *queue) requeueCounted(e entry, f settlement) {
	requeues := e.requeues()
	if requeues.count == 0 {
		requeues.original, requeues.arrived = e.Message, e.ordinal
	}
	requeues.count++
	limit := q.limits.DeliveryLimit
	if limit >= 0 && requeues.count > limit {
		q.drop(e, DeliveryLimit, true)
		return
	}
	// An entry has no room for the count, so the copy gets a message of its own.
	own := &struct {
		message Message
		history history
	}{message: *e.Message}
	if e.Message.history != nil {
		own.history = *e.Message.history
	}
	own.history.requeues, own.message.history = requeues, &own.history
	q.last += ordinalStep
	e.Message, e.ordinal = &own.message, q.last|e.ordinal&expirable|redelivered
	q.push(e, 0, limit >= 0 || f == abandoned)
}

// normalGoesFirst reports whether the head is of normal priority although high ones wait.
// Returned entries lead, and every third turn goes to the older of the two levels' heads.
func (q *queue) normalGoesFirst() bool {
	normal, high := &q.normal.ready, &q.higher[0].ready
	return len(q.normal.returned) > 0 || q.taken%3 == 2 && normal.len > 0 && normal.at(0).ordinal < high.at(0).ordinal
}

// reviewRefusal decides whether a quorum queue with reject-publish refuses messages. It
// begins to once it is over a limit, and goes on until it is down to 80% of each.
func (q *queue) reviewRefusal() {
	high := func(used, limit int64) bool { return limit >= 0 && float64(used) > 0.8*float64(limit) }
	q.refusing = q.exceeds(0, 0) || q.refusing && (high(int64(q.depth), q.limits.MaxLength) || high(q.bytes, q.limits.MaxBytes))
}
