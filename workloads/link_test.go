package workloads

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mqbench/mqbench/internal/timer"
	"github.com/mqbench/mqbench/workloads/target"
)

// An error of the link's own would race with the broker's to be the run's first failure.
func TestLinkAddsNoErrorToTheBrokers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cause := errors.New("the queue was deleted")
		far := meddledSubscription{receive: func(context.Context, []target.Delivery, target.Subscription) (int, error) { return 0, cause }}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		link, err := newLink(ctx, far, time.Millisecond, timer.Standard)
		if err != nil {
			t.Fatal(err)
		}
		if err := link.carryDeliveries(ctx); !errors.Is(err, cause) {
			t.Errorf("the carrier ended with %v", err)
		}
		if _, err := link.Receive(ctx, make([]target.Delivery, 1)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the consumer got %v", err)
		}
	})
}
