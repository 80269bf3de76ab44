package rabbitmq

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/mqbench/mqbench/workloads/target"
)

func second(n int64) time.Time { return time.Unix(n, 0) }

func TestOverlappingOutagesAreJoined(t *testing.T) {
	var f faults
	f.lost(second(1), errors.New("first"))
	f.lost(second(2), errors.New("second"))
	f.restored(second(3))
	f.restored(second(4))

	f.lost(second(6), errors.New("noticed early"))
	f.restored(second(7))
	f.lost(second(5), errors.New("noticed late"))
	f.restored(second(8))

	f.lost(second(9), errors.New("for good"))
	want := []target.Outage{
		{Start: second(1), End: second(4), Cause: "first"},
		{Start: second(5), End: second(8), Cause: "noticed late"},
		{Start: second(9), Cause: "for good"},
	}
	if got := f.report().Outages; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestBlockedTimeCountsOnce(t *testing.T) {
	var f faults
	f.block(second(1), "low on memory")
	f.block(second(2), "low on memory")
	f.unblock(second(3))
	f.unblock(second(4))
	f.block(second(10), "low on disk")
	f.unblock(second(11))
	report := f.report()
	if report.Blocked != 4*time.Second || len(report.Warnings) != 1 ||
		!strings.Contains(report.Warnings[0], "(low on memory, low on disk)") {
		t.Errorf("got %v and %q", report.Blocked, report.Warnings)
	}
}
