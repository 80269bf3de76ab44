package target

import (
	"encoding/binary"
	"time"
)

// StampSize is how many bytes a Stamp takes at the start of a body.
const StampSize = 16

const sequenceBits = 48

// A Stamp says who sent a message, which one it is, and when it was due.
type Stamp struct {
	ID   uint64        // producer in the top 16 bits, sequence below
	Time time.Duration // on the run's own clock
}

// NewStamp returns the stamp of a producer's message with the given sequence.
func NewStamp(producer int, sequence uint64, at time.Duration) Stamp {
	return Stamp{ID: uint64(producer)<<sequenceBits | sequence, Time: at}
}

// Producer returns the sender's index.
func (s Stamp) Producer() int { return int(s.ID >> sequenceBits) }

// Sequence returns the message's place in its producer's stream.
func (s Stamp) Sequence() uint64 { return s.ID & (1<<sequenceBits - 1) }

// Put writes the stamp over the first StampSize bytes of body.
func (s Stamp) Put(body []byte) {
	binary.BigEndian.PutUint64(body, s.ID)
	binary.BigEndian.PutUint64(body[8:], uint64(s.Time))
}

// ReadStamp returns the stamp at the start of body. A body too short to hold
// one gives a stamp that no producer has, which the audit counts as misrouted.
func ReadStamp(body []byte) Stamp {
	if len(body) < StampSize {
		return Stamp{ID: 1<<64 - 1}
	}
	return Stamp{ID: binary.BigEndian.Uint64(body), Time: time.Duration(binary.BigEndian.Uint64(body[8:]))}
}
