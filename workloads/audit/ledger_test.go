package audit

import (
	"reflect"
	"testing"

	"github.com/mqbench/mqbench/core"
	"github.com/mqbench/mqbench/workloads/plan"
	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
	"github.com/mqbench/mqbench/workloads/target"
)

// fiveSent returns the ledger of one queue whose producer has sent messages 0 to 4.
func fiveSent(t *testing.T) *Ledger {
	values, _ := scenario.Parse("workload=simple")
	s, _ := values.Single()
	p, err := new(plan.Planner).Plan(s)
	if err != nil {
		t.Fatal(err)
	}
	ledger := New(p, []Producer{{Flow: &p.Flows[0]}}, anyWindow{})
	ledger.Sent(0, 5)
	return ledger
}

type anyWindow struct{}

func (anyWindow) Add(target.Stamp, int64, bool) {}

// record has a new consumer receive deliveries, and returns how many were due.
func record(l *Ledger, batch ...target.Delivery) (due int) {
	for reader := l.Reader(0, 0); len(batch) > 0; {
		n, receipt := reader.Record(batch)
		if batch = batch[n:]; !receipt.Surplus {
			due += n
		}
	}
	return due
}

func balanceEmpty(l *Ledger) result.Audit {
	a, _ := l.Balance(Ending{Ready: []int{0}}, nil)
	return a
}

func delivery(sequence uint64, redelivered bool) target.Delivery {
	return target.Delivery{Stamp: target.NewStamp(0, sequence, 0), Redelivered: redelivered}
}

func TestFlaggedRedeliveriesAreNeitherDuplicatesNorOutOfOrder(t *testing.T) {
	ledger := fiveSent(t)
	settled := record(ledger,
		delivery(0, false), delivery(2, false), delivery(0, true), delivery(1, true), delivery(3, false), delivery(4, false),
	)
	got := balanceEmpty(ledger)
	if want := (result.Audit{Published: 5, Expected: 5, Delivered: 5, Redelivered: 2}); settled != 5 || !reflect.DeepEqual(got, want) {
		t.Errorf("settled %d with %+v", settled, got)
	}
}

func TestMissingCopiesAreLostOnlyBeyondWhatTheQueueHolds(t *testing.T) {
	for _, test := range []struct {
		ready []int
		lost  int64
	}{{[]int{0}, 2}, {[]int{1}, 1}, {[]int{2}, 0}, {nil, 0}} {
		ledger := fiveSent(t)
		record(ledger, delivery(0, false), delivery(3, false))
		ledger.Nacked(target.NewStamp(0, 2, 0))
		var waiting []uint64
		got, _ := ledger.Balance(Ending{Ready: test.ready}, func(_, _ int, sequence uint64) { waiting = append(waiting, sequence) })
		want := result.Audit{Published: 5, Expected: 5, Delivered: 2, Nacked: 1, Unaccepted: 1, Lost: test.lost, Undrained: 2 - test.lost}
		if !reflect.DeepEqual(got, want) || test.lost < 2 != reflect.DeepEqual(waiting, []uint64{1, 4}) {
			t.Errorf("ready=%v: %+v, waiting %v", test.ready, got, waiting)
		}
	}
}

func TestDeadLetterPathThatThePlanLacksIsMisrouted(t *testing.T) {
	ledger := fiveSent(t)
	d := delivery(0, false)
	d.Via = ledger.Via([]target.Death{{Queue: 0, Reason: core.Rejected, Count: 1}})
	record(ledger, d)
	if got := balanceEmpty(ledger); got.Misrouted != 1 || got.Delivered != 0 {
		t.Errorf("got %+v", got)
	}
}

// A consumer whose connection broke may read its buffer after another has had the redelivery.
func TestOriginalThatTrailsItsRedeliveryIsNoDuplicate(t *testing.T) {
	ledger := fiveSent(t)
	record(ledger, delivery(0, true), delivery(1, true))
	record(ledger, delivery(0, false), delivery(1, false), delivery(1, false))
	if got := balanceEmpty(ledger); got.Delivered != 2 || got.Redelivered != 2 || got.Duplicated != 1 {
		t.Errorf("got %+v", got)
	}
}
