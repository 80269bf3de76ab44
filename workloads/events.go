package workloads

import (
	"sync"

	"github.com/mqbench/mqbench/workloads/target"
)

// events passes a target's news to the audit and the window, and times confirms.
type events struct {
	run *run

	mu       sync.Mutex
	confirms latencies
}

func (e *events) Via(deaths []target.Death) target.Via {
	path := make([]int, len(deaths))
	for i, death := range deaths {
		path[len(path)-1-i] = death.Queue
	}
	return e.run.ledger.Via(path)
}

func (e *events) Died(deaths []target.Death, stamp target.Stamp) {
	e.run.window.release(e.run.ledger.Dropped(deaths[0].Queue, e.Via(deaths[1:]), stamp))
}

func (e *events) Refused(queue int, via target.Via, stamp target.Stamp) {
	e.run.window.release(e.run.ledger.Refused(queue, via, stamp))
}

func (e *events) Confirmed(stamps []target.Stamp) {
	e.run.ledger.Confirmed(len(stamps))
	now, t := e.run.now(), e.run.timeline.Load()
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, stamp := range stamps {
		if t.times(stamp.Time) {
			e.confirms.add(now-stamp.Time, 1, false)
		}
	}
}

func (e *events) Nacked(stamp target.Stamp) { e.run.window.release(e.run.ledger.Nacked(stamp)) }

func (e *events) Unconfirmed(stamp target.Stamp) { e.run.ledger.Unconfirmed(stamp) }

func (e *events) Returned(target.Stamp) { e.run.ledger.Returned() }
