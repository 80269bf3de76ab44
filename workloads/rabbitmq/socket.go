package rabbitmq

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// socketBuffer is how many bytes one system call moves at most, large bodies aside.
const socketBuffer = 64 << 10

// A socket lies between the library and the network. The library flushes after
// every message and blocks where no context reaches it. Here a Write only
// appends to a buffer, which a goroutine sends as soon as it can, so that
// writes coalesce under load and never wait. Bulk writers ask full first.
//
// A socket has no SetReadDeadline, which the library would call for every
// frame. It watches for a silent peer itself, once for each system call.
type socket struct {
	tcp     *net.TCPConn
	stream  net.Conn // tcp, or TLS over it
	in      *bufio.Reader
	silence atomic.Int64 // how many nanoseconds the peer may say nothing; 0 is for ever
	heard   atomic.Int64 // when it last spoke, in Unix nanoseconds

	wake   chan struct{} // tells send that out has data
	closed chan struct{}
	ended  chan struct{} // closed when send has returned

	mu    sync.Mutex
	out   []byte
	corks int
	room  chan struct{} // non-nil while someone waits for room; closed when there is some
	cause error         // why the socket closed
}

func newSocket(tcp *net.TCPConn, config *tls.Config) *socket {
	s := &socket{tcp: tcp, stream: newRawConn(tcp), wake: make(chan struct{}, 1), closed: make(chan struct{}), ended: make(chan struct{})}
	if config != nil {
		s.stream = tls.Client(s.stream, config)
	}
	s.in = bufio.NewReaderSize(readerFunc(s.receive), socketBuffer)
	go s.send()
	return s
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (s *socket) Read(p []byte) (int, error) { return s.in.Read(p) }

// limitSilence makes the socket fail once the peer has said nothing for this long, or never for 0.
func (s *socket) limitSilence(limit time.Duration) {
	s.silence.Store(int64(limit))
	s.renewDeadline(time.Now())
}

func (s *socket) renewDeadline(now time.Time) {
	if limit := time.Duration(s.silence.Load()); limit > 0 {
		_ = s.tcp.SetReadDeadline(now.Add(limit)) // on a closed socket the Read fails too
	}
}

func (s *socket) receive(p []byte) (int, error) {
	now := time.Now()
	s.heard.Store(now.UnixNano())
	s.renewDeadline(now)
	n, err := s.stream.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("%w for %v", errSilent, time.Duration(s.silence.Load()))
	}
	if err != nil && n == 0 {
		s.abort(err)
	}
	return n, err
}

var errSilent = errors.New("no word from the broker")

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cause != nil {
		return 0, net.ErrClosed
	}
	if len(s.out) == 0 && s.corks == 0 {
		signal(s.wake)
	}
	s.out = append(s.out, p...)
	return len(p), nil
}

// cork keeps writes from waking send until uncork, so that a batch takes one system call.
func (s *socket) cork() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.corks++
}

func (s *socket) uncork() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.corks--; len(s.out) > 0 {
		signal(s.wake)
	}
}

// full returns nil if there is room to write, and otherwise a channel that is
// closed when there may be.
func (s *socket) full() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.out) < socketBuffer || s.cause != nil {
		return nil
	}
	if s.room == nil {
		s.room = make(chan struct{})
	}
	return s.room
}

func (s *socket) send() {
	defer close(s.ended)
	var batch []byte
	for {
		select {
		case <-s.wake:
		case <-s.closed:
			return
		}
		s.mu.Lock()
		batch, s.out = s.out, batch[:0]
		s.makeRoom()
		s.mu.Unlock()
		if _, err := s.stream.Write(batch); err != nil {
			// Leave the reader time to find the broker's reason for closing.
			select {
			case <-s.closed:
			case <-time.After(time.Second):
				s.abort(err)
			}
			return
		}
		if cap(batch) > 4*max(len(batch), socketBuffer) {
			batch = nil // it grew for a rare long body
		}
	}
}

func (s *socket) makeRoom() {
	if s.room != nil {
		close(s.room)
		s.room = nil
	}
}

// Close is the library's way out.
func (s *socket) Close() error {
	s.abort(net.ErrClosed)
	return nil
}

// abort closes the socket at once. What is unsent is discarded, in the kernel
// too, so that it cannot arrive after the run has given up on it.
func (s *socket) abort(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cause != nil {
		return
	}
	s.cause = cause
	s.makeRoom()
	close(s.closed)
	_ = s.tcp.SetLinger(0)
	_ = s.tcp.Close()
}

// err returns why the socket closed, or nil.
func (s *socket) err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cause
}

// signal wakes the receiver of a channel with a buffer of one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
