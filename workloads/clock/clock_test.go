package clock

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mqbench/mqbench/internal/timer"
)

const ms = time.Millisecond

// onBothClocks runs a test on the virtual clock, and on the wall clock in fake time.
func onBothClocks(t *testing.T, test func(t *testing.T, c Clock)) {
	t.Run("virtual", func(t *testing.T) { test(t, new(Virtual)) })
	t.Run("wall", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			c := NewWall(timer.Standard)
			defer c.Stop()
			test(t, c)
		})
	})
}

// sleep expects a Sleep to end at a time.
func sleep(t *testing.T, c Clock, until, want time.Duration) {
	t.Helper()
	if err := c.Sleep(t.Context(), until); err != nil || c.Now() != want {
		t.Fatalf("a sleep until %v ended at %v, want %v: %v", until, c.Now(), want, err)
	}
}

// A script is a Step that returns its deadlines in turn, and records when it was called.
type script struct {
	clock     Clock
	deadlines []time.Duration
	called    []time.Duration
}

func (s *script) step() time.Duration {
	if s.called = append(s.called, s.clock.Now()); len(s.called) > len(s.deadlines) {
		return Never
	}
	return s.deadlines[len(s.called)-1]
}

func (s *script) expect(t *testing.T, want ...time.Duration) {
	t.Helper()
	if s.clock.Stop(); !slices.Equal(s.called, want) {
		t.Errorf("stepped at %v, want %v", s.called, want)
	}
}

func TestATaskStepsFromItsFirstWakeAndAtEachDeadline(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c Clock) {
		s := script{clock: c, deadlines: []time.Duration{5 * ms, Again, 3 * ms, 9 * ms, time.Hour}}
		task := c.NewTask(s.step)
		sleep(t, c, 2*ms, 2*ms)
		task.Wake()
		sleep(t, c, time.Second, time.Second)
		s.expect(t, 2*ms, 5*ms, 5*ms, 5*ms, 9*ms)
	})
}

func TestAWakeReplacesTheDeadline(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c Clock) {
		s := script{clock: c, deadlines: []time.Duration{5 * ms, 8 * ms}}
		task := c.NewTask(s.step)
		for _, until := range []time.Duration{ms, 20 * ms, 30 * ms} {
			task.Wake()
			sleep(t, c, until, until)
		}
		s.expect(t, 0, ms, 8*ms, 20*ms)
	})
}

func TestAWakeDuringAStepIsNotLost(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c Clock) {
		s := script{clock: c, deadlines: []time.Duration{Never, time.Hour}}
		var task Task
		task = c.NewTask(func() time.Duration {
			if len(s.called) < 2 {
				task.Wake()
			}
			return s.step()
		})
		task.Wake()
		sleep(t, c, ms, ms)
		s.expect(t, 0, 0, 0)
	})
}

func TestRouseEndsOneSleep(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c Clock) {
		c.NewTask(func() time.Duration {
			if c.Now() < 3*ms {
				return 3 * ms
			}
			c.Rouse()
			return Never
		}).Wake()
		sleep(t, c, time.Second, 3*ms)
		c.Rouse()
		sleep(t, c, time.Second, 3*ms)
		sleep(t, c, time.Second, time.Second)
	})
}

func TestSleepEndsWithItsContext(t *testing.T) {
	onBothClocks(t, func(t *testing.T, c Clock) {
		ctx, cancel := context.WithCancel(t.Context())
		c.NewTask(func() time.Duration {
			cancel()
			return c.Now() + ms
		}).Wake()
		if err := c.Sleep(ctx, time.Hour); err != nil || c.Now() > 2*time.Second {
			t.Errorf("slept until %v: %v", c.Now(), err)
		}
	})
}

func TestVirtualMeetsEveryDeadlineOfManyTasks(t *testing.T) {
	const tasks, steps = 300, 50
	var c Virtual
	random, made := rand.New(rand.NewPCG(1, 2)), 0
	for range tasks {
		due, left := time.Duration(0), steps
		c.NewTask(func() time.Duration {
			if made++; c.Now() != due {
				t.Fatalf("a step that was due at %v came at %v", due, c.Now())
			}
			if left--; left == 0 {
				return Never
			}
			due += time.Duration(random.IntN(100))
			return due
		}).Wake()
	}
	if sleep(t, &c, ms, ms); made != tasks*steps {
		t.Errorf("%d steps, want %d", made, tasks*steps)
	}
}

func TestVirtualAlarmRingsOnceForItsLatestSetting(t *testing.T) {
	var c Virtual
	var rang []time.Duration
	alarm := c.NewAlarm(func() { rang = append(rang, c.Now()) })
	alarm.Set(9 * ms)
	alarm.Set(4 * ms)
	sleep(t, &c, 10*ms, 10*ms)
	alarm.Set(15 * ms)
	alarm.Stop()
	if sleep(t, &c, 20*ms, 20*ms); !slices.Equal(rang, []time.Duration{4 * ms}) {
		t.Errorf("rang at %v", rang)
	}
}

func TestVirtualReportsALoopThatTakesNoTime(t *testing.T) {
	c := Virtual{steps: mostStepsAtOnce - 1000}
	c.NewTask(func() time.Duration { return Again }).Wake()
	if err := c.Sleep(t.Context(), time.Second); !errors.Is(err, ErrStuck) {
		t.Errorf("got %v", err)
	}
}

func TestWallReportsATimerThatCannotBeMade(t *testing.T) {
	refusal := errors.New("too many open files")
	c := NewWall(func() (timer.Timer, error) { return nil, refusal })
	defer c.Stop()
	c.NewTask(func() time.Duration { return time.Hour }).Wake()
	if err := c.Sleep(t.Context(), time.Minute); !errors.Is(err, refusal) {
		t.Errorf("got %v", err)
	}
}

func TestWallLosesNoWakeBetweenRacingTasks(t *testing.T) {
	const rounds = 20_000
	c := NewWall(timer.Standard)
	defer c.Stop()
	var turn atomic.Int64
	var tasks [2]Task
	// One task parks between its turns, and the other sleeps on a timer.
	for i, idle := range []time.Duration{Never, time.Hour} {
		tasks[i] = c.NewTask(func() time.Duration {
			if n := turn.Load(); n == rounds {
				c.Rouse()
			} else if int(n%2) == i {
				turn.Add(1)
				tasks[1-i].Wake()
			}
			return idle
		})
	}
	tasks[0].Wake()
	if err := c.Sleep(t.Context(), time.Minute); err != nil || turn.Load() != rounds {
		t.Errorf("%d of %d turns: %v", turn.Load(), rounds, err)
	}
}
