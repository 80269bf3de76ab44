package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/pflag"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/workloads/rabbitmq"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// settingFlags are the flags that stand for a scenario's settings.
type settingFlags struct {
	flags  *pflag.FlagSet
	values scenario.Values
}

// declareSettings adds a flag for each setting that is wanted. With matrix, help marks those that take lists.
func declareSettings(flags *pflag.FlagSet, matrix bool, wanted func(*scenario.Setting) bool) *settingFlags {
	f := &settingFlags{flags: flags}
	for _, s := range scenario.Settings() {
		if !wanted(s) {
			continue
		}
		operand := s.Operand
		if matrix && s.Kind == scenario.Sweep {
			operand += ",..."
		}
		flag := flags.VarPF(settingValue{&f.values, s, operand}, s.Name, s.Short, s.Help)
		flag.Annotations = map[string][]string{groupAnnotation: {s.Group}}
		if s.Operand == "" {
			flag.NoOptDefVal = "true"
		}
	}
	return f
}

// topologyFlags declares the settings that choose a topology, and more by name.
func topologyFlags(flags *pflag.FlagSet, more ...string) *settingFlags {
	return declareSettings(flags, false, named(append(more, "workload", "queues", "bindings", "definitions", "vhost", "seed")...))
}

func named(names ...string) func(*scenario.Setting) bool {
	return func(s *scenario.Setting) bool { return slices.Contains(names, s.Name) }
}

func allBut(names ...string) func(*scenario.Setting) bool {
	return func(s *scenario.Setting) bool { return !slices.Contains(names, s.Name) }
}

// A settingValue is a pflag.Value that hands its text to the scenario.
type settingValue struct {
	values  *scenario.Values
	setting *scenario.Setting
	operand string
}

func (v settingValue) Set(value string) error { return v.values.Set(v.setting.Name, value) }

func (v settingValue) String() string { return v.setting.Default }

func (v settingValue) Type() string {
	if v.operand == "" {
		return "bool"
	}
	return v.operand
}

func (f *settingFlags) single() (scenario.Scenario, error) { return f.values.Single() }

// readScenario applies the scenario file among the operands, if there is one,
// to the flags that the command line neither set nor ruled out. It passes over
// the settings that the command has no flag for.
func (f *settingFlags) readScenario(operands []string, stdin io.Reader) error {
	if len(operands) == 0 {
		return nil
	}
	if len(operands) > 1 {
		return fmt.Errorf("expected flags and at most one scenario file, but got %q and %q; a list has no spaces after its commas", operands[0], operands[1])
	}
	entries, err := scenario.ReadFile(operands[0], stdin)
	if err != nil {
		return err
	}
	onCommandLine := slices.Clone(f.values.All())
	for _, entry := range entries {
		if err := f.apply(entry, onCommandLine); err != nil {
			return fmt.Errorf("%s: line %d: %w", operands[0], entry.Line, err)
		}
	}
	return nil
}

// commandLineOnly are the flags that a scenario file cannot set, as they act before it is read.
var commandLineOnly = []string{"cpuprofile", "memprofile", "mutexprofile"}

func (f *settingFlags) apply(entry scenario.Entry, onCommandLine []scenario.Given) error {
	flag, setting := f.flags.Lookup(entry.Name), scenario.Find(entry.Name)
	switch {
	case flag == nil && setting == nil:
		return fmt.Errorf("unknown key %q%s", entry.Name, text.Suggestion(entry.Name, flagNames(f.flags)))
	case slices.Contains(commandLineOnly, entry.Name):
		return fmt.Errorf("--%s can only be given on the command line", entry.Name)
	case flag == nil || flag.Changed:
		return nil
	case setting != nil && slices.ContainsFunc(onCommandLine, func(g scenario.Given) bool { return scenario.Exclusive(g.Setting, setting) }):
		return nil
	}
	for _, value := range entry.Values {
		var invalid *pflag.InvalidValueError
		if err := f.flags.Set(entry.Name, value); errors.As(err, &invalid) {
			return errors.New(hideSecrets(fmt.Sprintf("%s %q: %v", entry.Name, value, invalid.Unwrap()), entry.Values))
		}
	}
	return nil
}

// commandLine returns the command that repeats a measurement, with any scenario
// file spelled out and without passwords.
func (f *settingFlags) commandLine() []string {
	line := []string{"mqbench", f.flags.Name()}
	for _, g := range f.values.All() {
		flag := "--" + g.Setting.Name
		for _, value := range g.Uses() {
			switch {
			case g.Setting.Name == "url":
				line = append(line, flag, rabbitmq.Redact(value))
			case g.Setting.Operand != "":
				line = append(line, flag, value)
			case value == "true":
				line = append(line, flag)
			default:
				line = append(line, flag+"="+value)
			}
		}
	}
	return line
}
