package rabbitmq

import (
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/mqbench/mqbench/internal/machine"
)

const (
	// ballast is untouched memory that spaces collections at least this far
	// apart. The library makes kilobytes of garbage for each message.
	ballast = 64 << 20

	governorPeriod = 100 * time.Millisecond
	// Processors double when they are busier than raiseAbove, and halve when half
	// of them would have stayed under lowerBelow for calmPeriods in a row.
	raiseAbove  = 0.7
	lowerBelow  = 0.5
	calmPeriods = 10
)

// Tune sets the whole process up for runs on RabbitMQ, until restore is called.
// It collects garbage less often, and uses only as many processors as the load
// needs: the library hands each message through several goroutines, and waking
// an idle processor for each costs more than the message. GOGC and GOMAXPROCS
// in the environment turn these off.
func Tune() (restore func()) {
	var weight []byte
	if os.Getenv("GOGC") == "" {
		weight = make([]byte, ballast)
	}
	stop := make(chan struct{})
	var governing sync.WaitGroup
	if os.Getenv("GOMAXPROCS") == "" {
		g := governor{procs: 1, most: runtime.GOMAXPROCS(1)}
		governing.Go(func() { g.run(stop) })
	}
	return func() {
		close(stop)
		governing.Wait()
		runtime.KeepAlive(weight)
	}
}

// A governor fits the number of processors to their use.
type governor struct {
	procs, most int
	calm        int // periods in a row in which fewer would have done
}

func (g *governor) run(stop <-chan struct{}) {
	defer runtime.GOMAXPROCS(g.most)
	ticker := time.NewTicker(governorPeriod)
	defer ticker.Stop()
	for {
		from, cpu := time.Now(), machine.CPUTime()
		select {
		case <-stop:
			return
		case <-ticker.C:
			g.observe(float64(machine.CPUTime()-cpu) / float64(time.Since(from)))
			runtime.GOMAXPROCS(g.procs)
		}
	}
}

// observe takes the cores that one period used.
func (g *governor) observe(cores float64) {
	fewer := (g.procs + 1) / 2
	switch g.calm++; {
	case cores > raiseAbove*float64(g.procs):
		g.procs, g.calm = min(2*g.procs, g.most), 0
	case cores > lowerBelow*float64(fewer):
		g.calm = 0
	case g.calm >= calmPeriods:
		g.procs, g.calm = fewer, 0
	}
}
