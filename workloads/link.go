package workloads

import (
	"context"
	"time"

	"github.com/mqbench/mqbench/internal/timer"
	"github.com/mqbench/mqbench/workloads/target"
)

// linkBatch is the most deliveries or acknowledgements that a link moves at once.
const linkBatch = 64

// A link is a Subscription that is a round trip away: deliveries take half of
// it to come, and acknowledgements half to go back.
type link struct {
	far        target.Subscription
	deliveries *delayLine[target.Delivery]
	acks       *delayLine[uint64]
}

// newLink returns a link whose delays last until simulating ends.
func newLink(simulating context.Context, far target.Subscription, rtt time.Duration, timers timer.Factory) (*link, error) {
	inbound, err := timers(simulating)
	if err != nil {
		return nil, err
	}
	outbound, err := timers(simulating)
	if err != nil {
		inbound.Close()
		return nil, err
	}
	return &link{far, newDelayLine[target.Delivery](rtt/2, inbound), newDelayLine[uint64](rtt-rtt/2, outbound)}, nil
}

// carryDeliveries runs until ctx ends.
func (l *link) carryDeliveries(ctx context.Context) error {
	defer l.deliveries.close()
	buf := make([]target.Delivery, linkBatch)
	for {
		n, err := l.far.Receive(ctx, buf)
		l.deliveries.put(buf[:n])
		if err != nil {
			return unlessEnded(ctx, err)
		}
	}
}

// carryAcks runs until hangUp.
func (l *link) carryAcks(ctx context.Context, multiple bool) error {
	defer l.acks.sleeper.Close()
	tags := make([]uint64, linkBatch)
	for n := l.acks.take(tags); n > 0; n = l.acks.take(tags) {
		if err := l.far.Ack(tags[:n], multiple); err != nil {
			return unlessEnded(ctx, err)
		}
	}
	return nil
}

// hangUp is for the consumer to call when it has ended.
func (l *link) hangUp() {
	l.acks.close()
	l.deliveries.sleeper.Close()
}

// Receive has no error of its own: that of the far end is carryDeliveries' to
// report, which ends ctx.
func (l *link) Receive(ctx context.Context, buf []target.Delivery) (int, error) {
	if n := l.deliveries.take(buf); n > 0 {
		return n, nil
	}
	<-ctx.Done()
	return 0, ctx.Err()
}

func (l *link) Ack(tags []uint64, _ bool) error {
	l.acks.put(tags)
	return nil
}
