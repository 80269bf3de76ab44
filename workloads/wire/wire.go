// Package wire says what publish puts in a message, and how consume knows it again.
//
// The body is the user's, so the stamp travels in a header as 48 hexadecimal digits: 16 for
// the run, 4 for the producer, 12 for the sequence, and 16 for the scheduled time in Unix nanoseconds.
package wire

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mqbench/mqbench/workloads/result"
	"github.com/mqbench/mqbench/workloads/scenario"
	"github.com/mqbench/mqbench/workloads/target"
)

// Header is the name of the stamp's header. Headers exchanges ignore it, as it starts with x-.
const Header = "x-mqbench"

// Foreign is the stamp's ID for a message that publish did not send.
const Foreign = 1<<64 - 1

// DeadLetter is the Via of a message that has an x-death header.
const DeadLetter target.Via = 1

const (
	markBytes = 24
	// mostSources leaves the last producer's number to Foreign.
	mostSources = 1<<16 - 1
)

// A Wire serves one run of publish or consume. It is safe for concurrent use.
type Wire struct {
	Run uint64
	// Epoch is the real time from which stamps count.
	Epoch time.Time
	// Messages adds to each of the target's Setup.Messages.
	Messages []Message
	// Reply has each message ask for one. The target's first queue then delivers them.
	Reply bool
	// Careful says that foreign messages must stay in their queues.
	Careful bool

	instance result.Instance
	numbered atomic.Int64

	mu      sync.Mutex
	sources []Source
	indexes map[Source]int
}

// A Message is the content of one of a plan's messages.
type Message struct {
	*scenario.Content
	// Body is nil where only a size is given.
	Body, MessageID, CorrelationID Template
}

// A Source is one producer of one run of publish.
type Source struct {
	Run      uint64
	Producer int
}

// New returns the wire of a new run. Instances number their messages in turn.
func New(instance result.Instance) *Wire {
	return &Wire{Run: rand.Uint64(), instance: instance, indexes: map[Source]int{}}
}

// Mark returns a stamp as it travels.
func (w *Wire) Mark(stamp target.Stamp) string {
	var raw [markBytes]byte
	var digits [2 * markBytes]byte
	binary.BigEndian.PutUint64(raw[:], w.Run)
	stamp.Time += time.Duration(w.Epoch.UnixNano())
	stamp.Put(raw[8:])
	hex.Encode(digits[:], raw[:])
	return string(digits[:])
}

func (w *Wire) read(mark string) (run uint64, stamp target.Stamp, valid bool) {
	var raw [markBytes]byte
	if len(mark) != 2*markBytes {
		return 0, stamp, false
	}
	_, err := hex.Decode(raw[:], []byte(mark))
	stamp = target.ReadStamp(raw[8:])
	valid = err == nil && stamp.Time > 0 && stamp.Producer() < scenario.MaxProducers
	stamp.Time -= time.Duration(w.Epoch.UnixNano())
	return binary.BigEndian.Uint64(raw[:]), stamp, valid
}

// Own returns the stamp of a mark that this run made, and otherwise a foreign one.
func (w *Wire) Own(mark string) target.Stamp {
	if run, stamp, valid := w.read(mark); valid && run == w.Run {
		return stamp
	}
	return target.Stamp{ID: Foreign}
}

// A Reader reads the marks of any run, for one goroutine.
type Reader struct {
	wire    *Wire
	indexes map[Source]int // the part of the wire's that it has needed
}

// Reader returns a new one.
func (w *Wire) Reader() Reader { return Reader{w, map[Source]int{}} }

// Stamp returns a mark's stamp, whose producer is a number for [Wire.Source], or else a foreign one.
func (r Reader) Stamp(mark string) target.Stamp {
	run, stamp, valid := r.wire.read(mark)
	if !valid {
		return target.Stamp{ID: Foreign}
	}
	source := Source{run, stamp.Producer()}
	index, known := r.indexes[source]
	if !known {
		if index = r.wire.index(source); index == mostSources {
			return target.Stamp{ID: Foreign}
		}
		r.indexes[source] = index
	}
	return target.NewStamp(index, stamp.Sequence(), stamp.Time)
}

// index numbers a source, or returns mostSources once there are too many.
func (w *Wire) index(source Source) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	index, known := w.indexes[source]
	if !known {
		if index = len(w.sources); index < mostSources {
			w.indexes[source], w.sources = index, append(w.sources, source)
		}
	}
	return index
}

// Source returns who sent the messages whose stamps, from a Reader, have the given producer.
func (w *Wire) Source(producer int) Source {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.sources[producer]
}
