package core

import (
	"math"
	"strconv"
	"sync"
	"time"
)

// MaxDelay is the longest that a delayed exchange holds a message.
const MaxDelay = math.MaxUint32 * time.Millisecond

// Delay returns how long a delayed exchange holds m: its x-delay header, a number of
// milliseconds, which may be written as a string. It is zero if the header is
// absent, unreadable, negative or over MaxDelay.
func (m *Message) Delay() time.Duration {
	var ms int64
	switch value := m.Headers["x-delay"].(type) {
	case string:
		ms, _ = strconv.ParseInt(value, 10, 64)
	case float64:
		ms = int64(value)
	case float32:
		ms = int64(value)
	default:
		ms, _ = asInteger(value)
	}
	if ms < 0 || ms > MaxDelay.Milliseconds() {
		return 0
	}
	return time.Duration(ms) * time.Millisecond
}

// Released returns m as a delayed exchange lets it go: with its x-delay negated, so
// that no exchange holds it again.
func (m *Message) Released() *Message {
	delay := m.Delay()
	if delay == 0 {
		return m
	}
	released := *m
	released.Headers = m.Headers.With("x-delay", -delay.Milliseconds())
	return &released
}

// A delayLine holds the messages of a delayed exchange until they are due.
type delayLine struct {
	broker   *Broker
	exchange *exchange

	releaseMu sync.Mutex // keeps releases in order; taken before mu
	// released spares a message that is published many times a copy for each. Guarded by releaseMu.
	released map[*Message]*Message

	mu      sync.Mutex
	waiting entryHeap // ordered by the time they are due
	next    ordinal   // the least ordinal of the next arrival
	alarm   earliestAlarm
	stopped bool
}

// A delayed publishing is on its way into a delay line.
type delayed struct {
	line *delayLine
	Publishing
	delay time.Duration
}

func newDelayLine(b *Broker, x *exchange) *delayLine {
	l := &delayLine{broker: b, exchange: x, released: map[*Message]*Message{}}
	l.alarm.ring = l.release
	return l
}

// holdAll puts each publishing into its line.
func holdAll(arrivals []delayed) {
	for len(arrivals) > 0 {
		line, n := arrivals[0].line, 1
		for n < len(arrivals) && arrivals[n].line == line {
			n++
		}
		line.hold(arrivals[:n])
		arrivals = arrivals[n:]
	}
}

func (l *delayLine) hold(arrivals []delayed) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped {
		return
	}
	l.broker.inTransit.Add(int64(len(arrivals)))
	now := l.broker.now()
	l.next = max(l.next, ordinalAt(now))
	for _, a := range arrivals {
		l.waiting.push(entry{a.Publishing, l.next + ordinal(a.delay)*ordinalStep})
		l.next += ordinalStep
	}
	l.alarm.set(l.broker.options.Clock, l.waiting[0].ordinal.time())
}

// release routes the messages that are due.
func (l *delayLine) release() {
	p := l.broker.publishers.Get().(*Publisher)
	defer l.broker.publishers.Put(p)
	l.releaseMu.Lock()
	defer l.releaseMu.Unlock()
	for {
		if p.own = l.takeDue(p.own); len(p.own) == 0 {
			return
		}
		for i := range p.own {
			p.own[i].Message = l.negated(p.own[i].Message)
		}
		released := len(p.own)
		p.sendOwn(origin{releasedBy: l.exchange})
		l.broker.inTransit.Add(-int64(released))
		p.forwardDropped()
	}
}

// maxReleased bounds the messages that a delay line keeps alive for reuse.
const maxReleased = 1024

func (l *delayLine) negated(m *Message) *Message {
	released := l.released[m]
	if released == nil {
		if len(l.released) == maxReleased {
			clear(l.released)
		}
		released = m.Released()
		l.released[m] = released
	}
	return released
}

// takeDue appends a batch of the messages that are due, or sets the alarm for the next.
func (l *delayLine) takeDue(due []Publishing) []Publishing {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.broker.now()
	for len(l.waiting) > 0 && l.waiting[0].ordinal.time() <= now && len(due) < forwardBatch {
		due = append(due, l.waiting.pop().Publishing)
	}
	if len(due) == 0 {
		l.alarm.rang()
		if len(l.waiting) > 0 {
			l.alarm.set(l.broker.options.Clock, l.waiting[0].ordinal.time())
		}
	}
	return due
}

// stop discards what l holds. It does nothing on a nil line.
func (l *delayLine) stop() {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.broker.inTransit.Add(-int64(len(l.waiting)))
	l.waiting, l.stopped = nil, true
	l.alarm.stop()
}
