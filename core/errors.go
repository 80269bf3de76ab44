package core

import (
	"errors"
	"fmt"
)

// The reply codes that an Error carries.
const (
	NoRoute            = 312
	AccessRefused      = 403
	NotFound           = 404
	PreconditionFailed = 406
	NotImplemented     = 540
)

// An Error is a refusal, with the reply code that RabbitMQ gives for it.
type Error struct {
	Code   int
	Reason string
}

func (e *Error) Error() string { return fmt.Sprintf("%s (reply code %d)", e.Reason, e.Code) }

// A SlowPatternError means that the patterns of some policies backtracked for too
// long, and were taken not to match. The call has otherwise had its effect.
type SlowPatternError struct{ Policies []string }

func (e *SlowPatternError) Error() string { return e.Unwrap().Error() }

// Unwrap returns an [*Error] that names the first policy.
func (e *SlowPatternError) Unwrap() error {
	return invalid("policy %q: its pattern takes too long to match", e.Policies[0])
}

// Failures that have no reply code.
var (
	// ErrClosed means that the broker or the consumer has been closed.
	ErrClosed = errors.New("the broker or consumer is closed")
	// ErrCancelled means that a consumer was cancelled, or its queue deleted, and
	// that it has received all that was dispatched to it.
	ErrCancelled = errors.New("the consumer is cancelled")
	// ErrNacked means that a full queue refused the message.
	ErrNacked = errors.New("a full queue refused the message")
)

func refuse(code int, format string, args ...any) error {
	return &Error{Code: code, Reason: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error {
	return refuse(PreconditionFailed, format, args...)
}

func noQueue(name string) error    { return refuse(NotFound, "no queue %q", name) }
func noExchange(name string) error { return refuse(NotFound, "no exchange %q", name) }

// checkName refuses a name or key that AMQP could not carry.
func checkName(what, name string) error {
	if len(name) > MaxNameBytes {
		return invalid("%s %.40q... has %d bytes; the limit is %d", what, name, len(name), MaxNameBytes)
	}
	return nil
}
