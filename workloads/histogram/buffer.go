package histogram

import "time"

// bufferSize is how many samples of each kind a Buffer holds.
const bufferSize = 256

// A Buffer holds samples back, and adds them to their histograms many at a time. Where those are too
// many for the processor's cache, the misses then overlap.
type Buffer struct {
	// Bypassed adds each sample at once, which is quicker for a few histograms.
	Bypassed bool

	plain []buffered[Histogram]
	timed []buffered[Timed]
}

type buffered[H Histogram | Timed] struct {
	to     *H
	sample Sample
	due    time.Duration
}

// Add is h.Add, by the next Flush at the latest.
func (b *Buffer) Add(h *Histogram, s *Sample) {
	if b.Bypassed {
		h.Add(s)
	} else if b.plain = append(b.plain, buffered[Histogram]{to: h, sample: *s}); len(b.plain) == bufferSize {
		b.Flush()
	}
}

// AddAt is t.AddAt, by the next Flush at the latest.
func (b *Buffer) AddAt(t *Timed, s *Sample, due time.Duration) {
	if b.Bypassed {
		t.AddAt(s, due)
	} else if b.timed = append(b.timed, buffered[Timed]{t, *s, due}); len(b.timed) == bufferSize {
		b.Flush()
	}
}

// Flush empties the buffer.
func (b *Buffer) Flush() {
	for i := range b.plain {
		b.plain[i].to.Add(&b.plain[i].sample)
	}
	for i := range b.timed {
		b.timed[i].to.AddAt(&b.timed[i].sample, b.timed[i].due)
	}
	b.plain, b.timed = b.plain[:0], b.timed[:0]
}
