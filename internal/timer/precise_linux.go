package timer

import (
	"fmt"
	"math"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// shortestWait outlasts the system calls that start a wait. A shorter one would be
	// over before the goroutine parks, which spins a core and starves those that it woke.
	shortestWait = 20 * time.Microsecond
	// backupDelay keeps the read deadline from waking a second thread when the timerfd is on time.
	backupDelay = 200 * time.Microsecond
)

// Precise returns the most exact Timer that the system has: here, a timerfd
// watched by Go's poller, which holds no thread while it waits.
func Precise() (Timer, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("creating a timer (each paced producer needs an open file): %w", err)
	}
	t := &timerfd{file: os.NewFile(uintptr(fd), "timerfd")}
	t.poller, _ = t.file.SyscallConn() // fails only for a nil file
	t.step = t.armOnce
	return t, nil
}

// Most returns how many Precise timers can exist at once: here, each is an open file.
func Most() int {
	const otherFiles = 64
	var files unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &files) // cannot fail with these arguments
	return max(0, int(min(files.Cur, math.MaxInt32))-otherFiles)
}

type timerfd struct {
	file   *os.File
	poller syscall.RawConn
	step   func(fd uintptr) bool // armOnce, bound once so that a sleep allocates nothing
	woken  atomic.Bool

	setting unix.ItimerSpec
	armed   bool
}

func (t *timerfd) SleepUntil(deadline time.Time) {
	for {
		wait := time.Until(deadline)
		if wait <= 0 {
			return
		}
		// A process with no idle core polls its files only every 10 ms, but checks
		// deadlines at each goroutine switch. Whichever comes first ends the wait,
		// so an error from either only leaves the other to do it.
		_ = t.file.SetReadDeadline(deadline.Add(backupDelay))
		if t.woken.Swap(false) {
			return
		}
		t.setting.Value, t.armed = unix.NsecToTimespec(int64(max(wait, shortestWait))), false
		_ = t.poller.Read(t.step)
		if t.woken.Swap(false) {
			return
		}
	}
}

func (t *timerfd) Wake() {
	t.woken.Store(true)
	_ = t.file.SetReadDeadline(time.Unix(1, 0))
}

// armOnce sets the timer and has the poller wait for it. Setting it clears the
// last expiry, so nothing needs reading.
func (t *timerfd) armOnce(fd uintptr) (done bool) {
	if t.armed {
		return true
	}
	_ = unix.TimerfdSettime(int(fd), 0, &t.setting, nil)
	t.armed = true
	return false
}

func (t *timerfd) Close() { _ = t.file.Close() }
