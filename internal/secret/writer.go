package secret

import (
	"bytes"
	"io"
	"sync"
)

// A Writer applies Hide to a stream, wherever its writes are cut. It is safe for concurrent use.
type Writer struct {
	to   io.Writer
	mu   sync.Mutex
	word []byte // the end of what was written, which the next write may continue
}

// NewWriter returns a Writer that needs a Flush at its end.
func NewWriter(to io.Writer) *Writer { return &Writer{to: to} }

func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	end := bytes.LastIndexAny(p, " \n") + 1
	if end > 0 {
		w.word = append(w.word, p[:end]...)
		if err := w.flush(); err != nil {
			return 0, err
		}
	}
	w.word = append(w.word, p[end:]...)
	return len(p), nil
}

// Flush writes the last word. It does not wait for a Write that is stuck on a full pipe.
func (w *Writer) Flush() error {
	if !w.mu.TryLock() {
		return nil
	}
	defer w.mu.Unlock()
	return w.flush()
}

func (w *Writer) flush() (err error) {
	if len(w.word) > 0 {
		_, err = w.to.Write(Hide(w.word))
	}
	w.word = w.word[:0]
	return err
}
