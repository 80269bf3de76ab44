package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/pflag"
)

// A command is one of mqbench's subcommands.
type command struct {
	name     string
	operands string // as the usage line shows them
	summary  string // one line, for the list of commands
	details  string // optional paragraphs for the command's own help
	examples []string
	// measures says that the action watches its context, and ends in good order when interrupted.
	measures bool
	// declare adds the command's flags and returns what runs once they are parsed.
	declare func(flags *pflag.FlagSet) action
}

// An action's error is printed as one line. It means bad usage or input unless
// it is, or wraps, an exitError.
type action func(ctx context.Context, std streams, operands []string) error

// untilInterrupted runs a job that cannot be stopped, and leaves it to the
// process's exit if ctx ends first.
func untilInterrupted(ctx context.Context, job func() error) error {
	done := make(chan error, 1)
	go func() { done <- job() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// streams are the process's standard files: results go to out, the rest to err.
type streams struct {
	in       io.Reader
	out, err io.Writer
	// args are the arguments after the program's name.
	args []string
}

// The exit statuses besides 0.
const (
	exitFinding     = 1
	exitUsage       = 2
	exitUnfinished  = 3
	exitInterrupted = 130
)

// An exitError ends the process with its status.
type exitError struct {
	status int
	error
}

func (e exitError) Unwrap() error { return e.error }

// errFinding ends the process with exitFinding and no message, as the output has told it.
var errFinding = exitError{exitFinding, errors.New("")}

// unfinished marks a non-nil err as a job that could not finish, such as a failed write.
func unfinished(err error) error {
	if err == nil {
		return nil
	}
	return exitError{exitUnfinished, err}
}

// unwritten marks an error from writing to stdout, if there is one.
func unwritten(err error) error {
	if err == nil {
		return nil
	}
	return unfinished(fmt.Errorf("cannot write the output: %w", err))
}
