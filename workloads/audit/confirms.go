package audit

import (
	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/target"
)

// Confirmed records messages that the broker took charge of.
func (l *Ledger) Confirmed(stamps []target.Stamp) { l.confirmed.Add(int64(len(stamps))) }

// Returned records a message that came back as unroutable.
func (l *Ledger) Returned(target.Stamp) { l.returned.Add(1) }

// Unconfirmed records a message whose fate the publisher never learned.
func (l *Ledger) Unconfirmed(stamp target.Stamp) {
	l.unconfirmed.Add(1)
	l.markUnconfirmed(stamp)
}

// Nacked records a message that the broker refused. Where just one of its
// queues refuses publishes when it is full, that queue has dropped it.
func (l *Ledger) Nacked(stamp target.Stamp) {
	l.nacked.Add(1)
	var refusing []int32
	for _, queue := range l.plan.Route(l.messageOf(stamp)) {
		if l.plan.Queues[queue].Refuses() {
			refusing = append(refusing, queue)
		}
	}
	switch {
	case len(refusing) != 1:
		l.markUnconfirmed(stamp)
	case l.plan.Queues[refusing[0]].Overflow != core.RejectPublishDLX: // whose dead letter will tell
		l.Refused(int(refusing[0]), target.Direct, stamp)
	}
}

func (l *Ledger) markUnconfirmed(stamp target.Stamp) {
	p := &l.producers[stamp.Producer()]
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unconfirmed = extend(p.unconfirmed, stamp.Sequence())
}
