package rabbitmq

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/mqbench/mqbench/internal/text"
)

const (
	// closeTimeout is how long a broker gets to answer a connection's close.
	closeTimeout = time.Second
	// A list of calls gets a channel for every callsPerChannel, up to parallelCalls. Brokers
	// write the changes that arrive together to disk together.
	callsPerChannel = 8
	parallelCalls   = 32
)

// errUnreachable marks a failed dial that no setting of the user's explains.
var errUnreachable = errors.New("unreachable")

// A session is one AMQP connection, from its handshake to its end.
type session struct {
	conn          *amqp.Connection
	socket        *socket
	tap           *tap         // nil if it was dialled before client.stamps was set
	name, address string       // fit to print
	fewChannels   *atomic.Bool // the client's
	blocked       atomic.Bool  // by a resource alarm

	mu   sync.Mutex
	idle []*amqp.Channel // for call
}

// dial connects and logs in. The broker lists the connection by the run's prefix and name.
func (c *client) dial(ctx context.Context, e endpoint, name string) (*session, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, e.dialTimeout, fmt.Errorf("no answer within %v", e.dialTimeout))
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", e.address)
	if err != nil {
		return nil, e.dialError(ctx, err, nil)
	}
	s := &session{name: name, address: e.address, fewChannels: &c.fewChannels, socket: newSocket(conn.(*net.TCPConn), e.tls)}
	stop := context.AfterFunc(ctx, func() { s.socket.abort(context.Cause(ctx)) })
	defer stop()
	var stream io.ReadWriteCloser = s.socket
	if c.stamps != 0 {
		s.tap = newTap(s.socket, c.stamps)
		stream = s.tap
	}
	s.conn, err = amqp.Open(stream, amqp.Config{
		SASL:       e.logins,
		Vhost:      e.uri.Vhost,
		ChannelMax: e.uri.ChannelMax,
		Heartbeat:  e.heartbeat,
		Locale:     "en_US",
		Properties: amqp.Table{"product": "mqbench", "connection_name": c.prefix + " " + name},
	})
	if err != nil {
		err = e.dialError(ctx, err, s.socket.err())
		s.abort()
		return nil, err
	}
	// Up to two heartbeat intervals can pass between two frames of an idle broker.
	s.socket.limitSilence(s.conn.Config.Heartbeat * 5 / 2)
	return s, nil
}

// dialError names the cause of a failed dial, from the library's error and the socket's.
func (e endpoint) dialError(ctx context.Context, err, socketErr error) error {
	var unverified *tls.CertificateVerificationError
	var notTLS tls.RecordHeaderError
	unreachable := false
	switch {
	case refusal(err) != nil:
		err = plain(err)
	case errors.Is(context.Cause(ctx), context.DeadlineExceeded):
		unreachable, err = true, plainError{"no answer in time", context.DeadlineExceeded}
	case ctx.Err() != nil:
		unreachable, err = true, context.Cause(ctx)
	case errors.As(socketErr, &unverified):
		err = fmt.Errorf("%s; give --ca-file to trust its issuer, or --insecure to skip the check", text.Printable(unverified.Err.Error()))
	case errors.As(socketErr, &notTLS):
		err = errors.New("it does not speak TLS; try amqp://, or its TLS port")
	case errors.Is(err, amqp.ErrCredentials):
		err = fmt.Errorf("login as %q was refused; check the user and the password (in the URL or MQBENCH_PASSWORD)", e.uri.Username)
	case errors.Is(err, amqp.ErrVhost):
		err = fmt.Errorf("virtual host %q is missing or closed to user %q", e.uri.Vhost, e.uri.Username)
	case errors.Is(err, amqp.ErrSASL):
		err = errors.New("it offers none of the URL's login mechanisms; set auth_mechanism")
	case socketErr == nil:
		unreachable, err = true, plain(err)
	case e.tls != nil && !errors.Is(socketErr, net.ErrClosed):
		err = fmt.Errorf("the TLS handshake failed (%w); is that a TLS port, and does it want --cert-file?", plain(socketErr))
	default:
		unreachable, err = true, errors.New("it did not answer as an AMQP 0-9-1 broker; check the port, and use amqps:// for TLS")
	}
	if unreachable {
		err = plainError{err.Error(), errors.Join(err, errUnreachable)}
	}
	return fmt.Errorf("cannot connect to %s: %w", e.address, err)
}

// refusal returns the broker's own error within err, or nil.
func refusal(err error) *amqp.Error {
	if refused, ok := errors.AsType[*amqp.Error](err); ok && refused.Server {
		return refused
	}
	return nil
}

// A plainError gives an error of the library or the network in fewer words.
type plainError struct {
	words string
	error
}

func (e plainError) Error() string { return e.words }
func (e plainError) Unwrap() error { return e.error }

func plain(err error) error {
	words := err.Error()
	if errors.Is(err, amqp.ErrChannelMax) {
		words = "the broker allows no more channels on one connection; raise --connections"
	} else if e, ok := errors.AsType[*amqp.Error](err); ok {
		words = e.Reason
		if e.Code == amqp.NotAllowed && strings.Contains(words, "connection limit") {
			words += "; --connections makes producers and consumers share fewer"
		}
	} else if e, ok := errors.AsType[*net.OpError](err); ok {
		words = e.Err.Error()
	} else if errors.Is(err, io.EOF) {
		words = "closed by the other end"
	}
	return plainError{text.Printable(words), err}
}

// explain returns the best account of an error from one of the session's channels.
func (s *session) explain(err error) error {
	if err == nil {
		return nil
	}
	switch lost := s.socket.err(); {
	case lost != nil && refusal(err) == nil:
		return fmt.Errorf("connection to %s lost: %w", s.address, plain(lost))
	case s.conn.IsClosed():
		return fmt.Errorf("connection to %s lost: %w", s.address, plain(err))
	}
	return plain(err)
}

func (s *session) server() server {
	return server{product: fmt.Sprint(s.conn.Properties["product"]), version: fmt.Sprint(s.conn.Properties["version"])}
}

// channel opens a channel. Past a user's or a node's limit, the broker closes the connection instead.
func (s *session) channel() (*amqp.Channel, error) {
	ch, err := s.conn.Channel()
	if refused := refusal(err); refused != nil && refused.Code == amqp.NotAllowed {
		s.fewChannels.Store(true)
	}
	return ch, s.explain(err)
}

// call lends use a channel. Like all the library's calls it waits for an answer
// or for the session's end, whichever comes first.
func (s *session) call(use func(*amqp.Channel) error) error {
	var ch *amqp.Channel
	s.mu.Lock()
	if last := len(s.idle) - 1; last >= 0 {
		ch, s.idle = s.idle[last], s.idle[:last]
	}
	s.mu.Unlock()
	if ch == nil {
		var err error
		if ch, err = s.channel(); err != nil {
			return err
		}
	}
	if err := use(ch); err != nil {
		_ = ch.Close() // the broker has, as a rule, closed it already
		return s.explain(err)
	}
	s.mu.Lock()
	s.idle = append(s.idle, ch)
	s.mu.Unlock()
	return nil
}

// callEach calls use for every index below n, several at a time, until one fails or ctx ends.
func (s *session) callEach(ctx context.Context, n int, use func(ch *amqp.Channel, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	channels := min(n/callsPerChannel, parallelCalls, int(s.conn.Config.ChannelMax)/4)
	if s.fewChannels.Load() {
		channels = 1
	}
	for range max(channels, 1) {
		group.Go(func() error {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := s.call(func(ch *amqp.Channel) error { return use(ch, i) }); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// close sends connection.close, unless the broker is not listening.
func (s *session) close(ctx context.Context) {
	if !s.blocked.Load() {
		ctx, cancel := context.WithTimeout(ctx, closeTimeout)
		defer cancel()
		defer context.AfterFunc(ctx, s.abort)()
		_ = s.conn.Close() // abort follows either way
	}
	s.abort()
}

func (s *session) abort() {
	s.socket.abort(net.ErrClosed)
	<-s.socket.ended
}
