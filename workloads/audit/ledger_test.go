package audit

import (
	"reflect"
	"testing"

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
	ledger := New(p, []uint64{0})
	ledger.Sent(0, 5)
	return ledger
}

func delivery(sequence uint64, redelivered bool) target.Delivery {
	return target.Delivery{Stamp: target.NewStamp(0, sequence, 0), Redelivered: redelivered}
}

func TestFlaggedRedeliveriesAreNeitherDuplicatesNorOutOfOrder(t *testing.T) {
	ledger := fiveSent(t)
	settled := ledger.Reader(0).Record([]target.Delivery{
		delivery(0, false), delivery(2, false), delivery(0, true), delivery(1, true), delivery(3, false), delivery(4, false),
	})
	got := ledger.Balance(func(int) bool { return true }, nil)
	if want := (result.Audit{Published: 5, Expected: 5, Delivered: 5, Redelivered: 2}); settled != 5 || !reflect.DeepEqual(got, want) {
		t.Errorf("settled %d with %+v", settled, got)
	}
}

func TestMissingCopiesAreLostOnlyFromAnEmptyQueue(t *testing.T) {
	for _, empty := range []bool{true, false} {
		ledger := fiveSent(t)
		ledger.Reader(0).Record([]target.Delivery{delivery(0, false), delivery(3, false)})
		ledger.Nacked(target.NewStamp(0, 2, 0))
		var waiting []uint64
		got := ledger.Balance(func(int) bool { return empty }, func(_ int, sequence uint64) { waiting = append(waiting, sequence) })
		want, wantWaiting := result.Audit{Published: 5, Expected: 5, Delivered: 2, Nacked: 1, Unaccepted: 1, Lost: 2}, []uint64(nil)
		if !empty {
			want.Lost, want.Undrained, wantWaiting = 0, 2, []uint64{1, 4}
		}
		if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(waiting, wantWaiting) {
			t.Errorf("empty=%v: %+v, waiting %v", empty, got, waiting)
		}
	}
}

func TestDeadLetterPathThatThePlanLacksIsMisrouted(t *testing.T) {
	ledger := fiveSent(t)
	d := delivery(0, false)
	d.Via = ledger.Via([]int{0})
	ledger.Reader(0).Record([]target.Delivery{d})
	if got := ledger.Balance(func(int) bool { return true }, nil); got.Misrouted != 1 || got.Delivered != 0 {
		t.Errorf("got %+v", got)
	}
}

// A consumer whose connection broke may read its buffer after another has had the redelivery.
func TestOriginalThatTrailsItsRedeliveryIsNoDuplicate(t *testing.T) {
	ledger := fiveSent(t)
	ledger.Reader(0).Record([]target.Delivery{delivery(0, true), delivery(1, true)})
	ledger.Reader(0).Record([]target.Delivery{delivery(0, false), delivery(1, false), delivery(1, false)})
	if got := ledger.Balance(func(int) bool { return true }, nil); got.Delivered != 2 || got.Redelivered != 2 || got.Duplicated != 1 {
		t.Errorf("got %+v", got)
	}
}
