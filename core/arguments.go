package core

import (
	"math"
	"slices"
	"strings"
)

// Validate returns the error that declaring q would give for its arguments.
func (q Queue) Validate() error {
	if q.Name == "" {
		return invalid("a queue has no name")
	}
	if _, err := q.Limits(); err != nil {
		return err
	}
	arguments := argumentReader{kind: "queue", name: q.Name, table: q.Arguments}
	arguments.choice(argQueueType, string(Classic), string(Quorum), string(Stream))
	arguments.integer(argExpires, 1, MaxTTL.Milliseconds())
	arguments.integer(argMaxPriority, 0, math.MaxUint8)
	if arguments.err != nil {
		return arguments.err
	}
	return checkName("queue name", q.Name)
}

// An argumentReader reads the arguments of one object, and keeps the first fault.
type argumentReader struct {
	kind, name string
	table      Table
	err        error
}

func (r *argumentReader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = invalid("%s %q: "+format, append([]any{r.kind, r.name}, args...)...)
	}
}

// integer returns -1 if the argument is absent.
func (r *argumentReader) integer(name string, least, most int64) int64 {
	value, present := r.table[name]
	if !present {
		return -1
	}
	n, ok := asInteger(value)
	if !ok || n < least || n > most {
		r.fail("%s must be an integer from %d to %d, not %s", name, least, most, describe(value))
		return -1
	}
	return n
}

func (r *argumentReader) text(name string) (string, bool) {
	value, present := r.table[name]
	text, ok := asText(value)
	if present && !ok {
		r.fail("%s must be a string, not %s", name, describe(value))
	}
	return text, ok
}

// choice returns the first of the choices if the argument is absent.
func (r *argumentReader) choice(name string, choices ...string) string {
	text, ok := r.text(name)
	if !ok {
		return choices[0]
	}
	if !slices.Contains(choices, text) {
		r.fail("%s must be one of %s, not %q", name, strings.Join(choices, ", "), text)
	}
	return text
}
