package timer

import (
	"context"
	"testing"
	"time"
)

func eachKind(t *testing.T, test func(t *testing.T, timer Timer, cancel func())) {
	for name, factory := range map[string]Factory{"precise": Precise, "standard": Standard} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			timer, err := factory(ctx)
			if err != nil {
				t.Fatal(err)
			}
			defer timer.Close()
			test(t, timer, cancel)
		})
	}
}

func TestNeverWakesEarly(t *testing.T) {
	eachKind(t, func(t *testing.T, timer Timer, _ func()) {
		for wait := -time.Millisecond; wait < time.Millisecond; wait += 50 * time.Microsecond {
			deadline := time.Now().Add(wait)
			if !timer.SleepUntil(deadline) || time.Now().Before(deadline) {
				t.Fatalf("a sleep of %v ended early", wait)
			}
		}
	})
}

func TestEndOfContextCutsEverySleepShort(t *testing.T) {
	eachKind(t, func(t *testing.T, timer Timer, cancel func()) {
		time.AfterFunc(time.Millisecond, cancel)
		for range 2 {
			if timer.SleepUntil(time.Now().Add(time.Hour)) {
				t.Fatal("an interrupted sleep reported its deadline")
			}
		}
	})
}

func BenchmarkOvershoot(b *testing.B) {
	timer, err := Precise(b.Context())
	if err != nil {
		b.Fatal(err)
	}
	defer timer.Close()
	var late time.Duration
	for b.Loop() {
		deadline := time.Now().Add(100 * time.Microsecond)
		timer.SleepUntil(deadline)
		late += time.Since(deadline)
	}
	b.ReportMetric(float64(late)/float64(b.N), "late-ns/op")
}
