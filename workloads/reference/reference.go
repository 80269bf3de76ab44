// Package reference times a fixed load, to tell how fast the machine is at the moment.
//
// The load resembles a run on the embedded broker: it looks keys up, fills batches
// and takes them into a histogram, and a quarter of the batches cross from one goroutine
// to another. It uses none of mqbench's own code, so a change there cannot hide by slowing both alike.
// Files are compared by it across releases, so it must never change.
package reference

import (
	"fmt"
	"math/bits"
	"sync"
	"time"

	"github.com/mqbench/mqbench/internal/machine"
	"github.com/mqbench/mqbench/workloads/result"
)

const (
	keyCount  = 10_000
	batchSize = 64
	inFlight  = 256 // batches
	// Some batches pass between two goroutines, and the others stay with one.
	passed, kept = 8_000, 24_000
)

type message struct {
	key   string
	queue int
	stamp [4]uint64
}

type batch [batchSize]message

type fixedLoad struct {
	keys   []string
	queues map[string]int
	memory [inFlight]batch
	counts [4][65]uint64
}

var shared = sync.OnceValue(func() *fixedLoad {
	l := &fixedLoad{queues: map[string]int{}}
	for i := range keyCount {
		key := fmt.Sprintf("service-%d.region-%d.event-%d", i%97, i%7, i)
		l.keys, l.queues[key] = append(l.keys, key), i%len(l.counts)
	}
	l.pass(inFlight) // the first touch of memory is slow
	return l
})

var running sync.Mutex // guards the load

// Measure runs the load, which takes a few tens of milliseconds. The process should be otherwise idle.
func Measure() result.Reference {
	running.Lock()
	defer running.Unlock()
	l := shared()
	start, cpu := time.Now(), machine.CPUTime()
	l.pass(passed / 2)
	random := uint64(1)
	for i := range kept {
		b := &l.memory[i%inFlight]
		l.fill(b, &random)
		l.take(b)
	}
	l.pass(passed / 2)
	return result.Reference{Wall: time.Since(start), CPU: machine.CPUTime() - cpu}
}

// pass fills batches on one goroutine and takes them on another.
func (l *fixedLoad) pass(count int) {
	empty, full := make(chan *batch, inFlight), make(chan *batch, inFlight)
	for i := range l.memory {
		empty <- &l.memory[i]
	}
	go func() {
		defer close(full)
		random := uint64(1)
		for range count {
			b := <-empty
			l.fill(b, &random)
			full <- b
		}
	}()
	for b := range full {
		l.take(b)
		empty <- b
	}
}

func (l *fixedLoad) fill(b *batch, random *uint64) {
	for i := range b {
		*random = *random*6364136223846793005 + 1442695040888963407
		key := l.keys[(*random>>33)%keyCount]
		b[i] = message{key: key, queue: l.queues[key], stamp: [4]uint64{*random}}
	}
}

func (l *fixedLoad) take(b *batch) {
	for i := range b {
		l.counts[b[i].queue][bits.Len64(b[i].stamp[0]>>len(b[i].key))]++
	}
}
