package core_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mqbench/mqbench/core"
)

func TestAcks(t *testing.T) {
	type ack struct {
		tag      uint64
		multiple bool
		code     int
	}
	for name, c := range map[string]struct {
		acks []ack
		left string
	}{
		"single":                {[]ack{{2, false, 0}}, "1r 3r 4r"},
		"multiple":              {[]ack{{3, true, 0}}, "4r"},
		"multiple over a gap":   {[]ack{{2, false, 0}, {3, true, 0}}, "4r"},
		"multiple behind a gap": {[]ack{{4, false, 0}, {2, true, 0}}, "3r"},
		"all":                   {[]ack{{3, false, 0}, {0, true, 0}, {0, true, 0}}, ""},
		"twice":                 {[]ack{{1, false, 0}, {1, false, 406}}, "2r 3r 4r"},
		"unknown":               {[]ack{{5, false, 406}, {5, true, 406}, {0, false, 406}}, "1r 2r 3r 4r"},
		"multiple on a gap":     {[]ack{{3, false, 0}, {3, true, 406}}, "1r 2r 4r"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, core.Options{})
			f.queue("q", nil)
			f.fill("q", 1, 4)
			consumer := f.consume("q", 0)
			f.gets(consumer, "1 2 3 4")
			for _, a := range c.acks {
				f.refused(a.code, consumer.Ack(a.tag, a.multiple))
			}
			f.refused(406, consumer.Nack(9, false, true))
			consumer.Close()
			f.is(consumer.Ack(4, false), core.ErrClosed)
			f.gets(f.consume("q", 0), c.left)
		})
	}
}

func TestPrefetch(t *testing.T) {
	f := newFixture(t, core.Options{})
	f.queue("q", nil)
	a, b := f.consume("q", 1), f.consume("q", 3)
	f.fill("q", 1, 5000)
	f.gets(a, "1")
	f.gets(b, "2 3 4")
	f.counts("q", 4996, 4)
	f.consume("q", 0)
	f.counts("q", 0, 5000)
	for _, prefetch := range []int{-1, core.MaxPrefetch + 1} {
		f.refused(406, second(f.Consume("q", core.ConsumeOptions{Prefetch: prefetch})))
	}
}

func TestAutoAck(t *testing.T) {
	f := newFixture(t, core.Options{})
	f.queue("q", nil)
	c, err := f.Consume("q", core.ConsumeOptions{Prefetch: 1, AutoAck: true})
	f.ok(err)
	f.fill("q", 1, 3)
	f.equal(f.gets(c, "1 2 3")[2].Tag, 3)
	f.counts("q", 0, 0)
	f.refused(406, c.Ack(3, false))
	f.fill("q", 4, 4)
	c.Close()
	f.gets(f.consume("q", 0), "4r")
}

func TestReceiveWaits(t *testing.T) {
	for name, c := range map[string]struct {
		event func(fixture, *core.Consumer)
		n     int
		err   error
	}{
		"for a message":   {func(f fixture, _ *core.Consumer) { f.fill("q", 1, 1) }, 1, nil},
		"for its context": {func(fixture, *core.Consumer) {}, 0, context.DeadlineExceeded},
		"for a cancel":    {func(_ fixture, c *core.Consumer) { c.Cancel() }, 0, core.ErrCancelled},
		"for a close":     {func(_ fixture, c *core.Consumer) { c.Close() }, 0, core.ErrClosed},
		"for a deletion": {func(f fixture, _ *core.Consumer) {
			f.ok(second(f.DeleteQueue("q", core.DeleteOptions{})))
		}, 0, core.ErrCancelled},
		"for a broker stop": {func(f fixture, _ *core.Consumer) { f.Close() }, 0, core.ErrClosed},
		"alone": {func(f fixture, c *core.Consumer) {
			f.refused(-1, second(c.Receive(f.t.Context(), make([]core.Delivery, 1))))
			f.fill("q", 1, 1)
		}, 1, nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, core.Options{})
				f.queue("q", nil)
				consumer := f.consume("q", 0)
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				time.AfterFunc(time.Second, func() { c.event(f, consumer) })
				n, err := consumer.Receive(ctx, make([]core.Delivery, 4))
				f.equal(n, c.n)
				f.is(err, c.err)
				synctest.Wait()
			})
		})
	}
}
