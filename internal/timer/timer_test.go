package timer

import (
	"testing"
	"time"
)

func eachKind(t *testing.T, test func(t *testing.T, timer Timer)) {
	for name, factory := range map[string]Factory{"precise": Precise, "standard": Standard} {
		t.Run(name, func(t *testing.T) {
			timer, err := factory()
			if err != nil {
				t.Fatal(err)
			}
			defer timer.Close()
			test(t, timer)
		})
	}
}

func TestNeverWakesEarly(t *testing.T) {
	eachKind(t, func(t *testing.T, timer Timer) {
		for wait := -time.Millisecond; wait < time.Millisecond; wait += 50 * time.Microsecond {
			deadline := time.Now().Add(wait)
			if timer.SleepUntil(deadline); time.Now().Before(deadline) {
				t.Fatalf("a sleep of %v ended early", wait)
			}
		}
	})
}

func TestWakeEndsThisSleepOrTheNext(t *testing.T) {
	eachKind(t, func(t *testing.T, timer Timer) {
		deadline := time.Now().Add(time.Minute)
		timer.Wake()
		timer.SleepUntil(deadline)
		time.AfterFunc(time.Millisecond, timer.Wake)
		if timer.SleepUntil(deadline); time.Now().After(deadline) {
			t.Fatal("a woken sleep ran to its deadline")
		}
	})
}

func BenchmarkOvershoot(b *testing.B) {
	timer, err := Precise()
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
