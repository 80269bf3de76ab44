package main

import (
	"slices"

	"github.com/spf13/pflag"

	"github.com/mqbench/mqbench/internal/secret"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// settingFlags are the flags that stand for a scenario's settings.
type settingFlags struct {
	flags  *pflag.FlagSet
	values scenario.Values
	// Once readScenario has read a file: the file, and the values of the command line alone.
	file  *scenario.File
	typed *scenario.Values
	// system says that the file has flows or services. Those then take the settings named in defaults, which have no flag.
	system   bool
	defaults []string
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
	more = append(more, "workload", "queues", "bindings", "definitions", "vhost", "seed")
	return declareSettings(flags, false, named(append(more, scenario.TLSSettings...)...))
}

func named(names ...string) func(*scenario.Setting) bool {
	return func(s *scenario.Setting) bool { return slices.Contains(names, s.Name) }
}

func allBut(names ...string) func(*scenario.Setting) bool {
	return func(s *scenario.Setting) bool { return s.Serves("") && !slices.Contains(names, s.Name) }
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

// commandLine returns the command that repeats a measurement, without passwords.
// A scenario file is spelled out as flags, or named if it has flows or services.
func (f *settingFlags) commandLine() []string {
	line, values := []string{"mqbench", f.flags.Name()}, &f.values
	if values.HasMembers() {
		line, values = append(line, f.file.Path), f.typed
	}
	for _, g := range values.All() {
		flag := "--" + g.Setting.Name
		for _, value := range g.Uses() {
			switch {
			case g.Owner != "":
				line = append(line, "--"+scenario.SetFlag, g.Name()+"="+value)
			case f.flags.Lookup(g.Setting.Name) == nil: // the command itself sets it
			case g.Setting.Operand != "":
				line = append(line, flag, secret.Strip(value))
			case value == "true":
				line = append(line, flag)
			default:
				line = append(line, flag+"="+value)
			}
		}
	}
	return line
}
