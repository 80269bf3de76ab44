// Mqbench benchmarks routing and load on AMQP-style brokers: its own embedded
// one, or a real RabbitMQ. Run "mqbench help" for its commands.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/mqbench/mqbench/internal/secret"
	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/workloads"
)

func commands() []command {
	return []command{
		runCommand, simulateCommand,
		matchCommand,
		tuneCommand,
		capacityCommand,
		scaleCommand,
		publishCommand, consumeCommand,
		captureCommand,
		reportCommand,
		compareCommand,
		mergeCommand,
		routeCommand,
		checkCommand,
		listCommand,
	}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal ends the run in good order, and a second one kills the process.
	context.AfterFunc(ctx, stop)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		// A terminal that closes sends this one more than once, so it never kills.
		ctx, _ = signal.NotifyContext(ctx, syscall.SIGHUP)
	}
	// A closed pipe is then an error from Write, after which files are still written.
	signal.Ignore(syscall.SIGPIPE)
	os.Exit(execute(ctx, streams{in: os.Stdin, out: os.Stdout, err: os.Stderr, args: os.Args[1:]}))
}

// execute runs a command line and returns its exit status.
func execute(ctx context.Context, std streams) int {
	out := secret.NewWriter(std.out)
	std.out, std.err = out, diagnosticWriter{std.err, std.args}
	err := dispatch(ctx, std)
	err = cmp.Or(err, unfinished(out.Flush()))
	if err == nil {
		return 0
	}
	failure := exitError{exitUsage, err}
	errors.As(err, &failure)
	message := err.Error()
	if errors.Is(err, context.Canceled) {
		failure.status, message = exitInterrupted, "interrupted"
	}
	if message != "" {
		fmt.Fprintln(std.err, "mqbench:", text.Printable(strings.ReplaceAll(strings.TrimSpace(message), "\n", "; ")))
	}
	return failure.status
}

func dispatch(ctx context.Context, std streams) error {
	if len(std.args) == 0 {
		_, _ = io.WriteString(std.err, overview())
		return exitError{exitUsage, errors.New("")}
	}
	name, args := std.args[0], std.args[1:]
	switch name {
	case "--version", "-v", "-V", "version":
		return show(std, "mqbench "+workloads.Version()+"\n")
	case "help", "--help", "-h":
		if len(args) == 0 {
			return show(std, overview())
		}
		name, args = args[0], []string{"--help"}
	}
	i := slices.IndexFunc(commands(), func(c command) bool { return c.name == name })
	if i < 0 {
		return unknownCommand(name)
	}
	c := commands()[i]
	flags := pflag.NewFlagSet(c.name, pflag.ContinueOnError)
	flags.SortFlags = false
	flags.Usage = func() {}
	act := c.declare(flags)
	profiles := profileFlags(flags)
	if err := flags.Parse(args); errors.Is(err, pflag.ErrHelp) {
		return show(std, c.help(flags))
	} else if err != nil {
		return flagError(c, flags, err)
	}
	job := func() error { return act(ctx, std, flags.Args()) }
	if c.measures {
		return profiles.around(job)
	}
	return profiles.around(func() error { return untilInterrupted(ctx, job) })
}

func show(std streams, page string) error {
	_, err := io.WriteString(std.out, page)
	return unfinished(err)
}

func unknownCommand(name string) error {
	if strings.HasPrefix(name, "-") {
		return errors.New(`a command comes before the flags, as in "mqbench run --prefetch 10"; see "mqbench help"`)
	}
	var names []string
	for _, c := range commands() {
		names = append(names, c.name)
	}
	if suggestion := text.Suggestion(name, names); suggestion != "" {
		return fmt.Errorf("unknown command %q%s", name, suggestion)
	}
	return fmt.Errorf("unknown command %q; the commands are %s", name, strings.Join(names, ", "))
}

// flagError rewords pflag's error to name the flag first, or the one that was meant.
func flagError(c command, flags *pflag.FlagSet, err error) error {
	var invalid *pflag.InvalidValueError
	if errors.As(err, &invalid) {
		return fmt.Errorf("--%s %q: %w", invalid.GetFlag().Name, invalid.GetValue(), invalid.Unwrap())
	}
	var unknown *pflag.NotExistError
	if errors.As(err, &unknown) && unknown.GetSpecifiedShortnames() == "" {
		if nearest, found := text.Nearest(unknown.GetSpecifiedName(), flagNames(flags)); found {
			return fmt.Errorf("%w; did you mean --%s?", err, nearest)
		}
	}
	return fmt.Errorf(`%w; see "mqbench help %s"`, err, c.name)
}

func flagNames(flags *pflag.FlagSet) (names []string) {
	flags.VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	return names
}
