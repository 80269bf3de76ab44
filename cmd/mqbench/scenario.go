package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/pflag"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/workloads/scenario"
)

// readScenario takes what the command line leaves open from the scenario file
// among the operands, if there is one. A file written for run serves the other
// commands too: they pass over the keys that they have no flag for.
func (f *settingFlags) readScenario(operands []string, stdin io.Reader) error {
	if len(operands) == 0 {
		return nil
	}
	if len(operands) > 1 {
		return fmt.Errorf("expected flags and at most one scenario file, but got %q and %q; a list has no spaces after its commas",
			operands[0], operands[1])
	}
	file, err := scenario.ReadFile(operands[0], stdin)
	if err != nil {
		return err
	}
	inherited := file.Values()
	f.system = slices.ContainsFunc(file.Entries, func(e scenario.Entry) bool { return e.IsSection() })
	for _, entry := range file.Entries {
		if err := f.apply(entry, inherited); err != nil {
			return fmt.Errorf("%s: %w", operands[0], err)
		}
	}
	f.file, f.typed = file, f.values.Clone()
	f.values.Inherit(inherited)
	return nil
}

// apply gives a setting, the flows or the services to inherited, and sets any other flag that the command line has not.
func (f *settingFlags) apply(entry scenario.Entry, inherited *scenario.Values) error {
	name := entry.Name
	if entry.IsSection() {
		name = scenario.SetFlag // the commands that take flows and services are those that can change them
	}
	switch {
	case scenario.Find(name) == nil:
		if err := f.setFlag(entry); err != nil {
			return fmt.Errorf("line %d: %w", entry.Line, err)
		}
	case f.flags.Lookup(name) != nil, f.system && slices.Contains(f.defaults, name):
		return inherited.Add(entry)
	}
	return nil
}

// setFlag sets a flag that is no setting, such as --output.
func (f *settingFlags) setFlag(entry scenario.Entry) error {
	flag := f.flags.Lookup(entry.Name)
	switch {
	case flag == nil && entry.Name != metricsFlag:
		return f.unknownKey(entry.Name)
	case slices.Contains(profileFlagNames, entry.Name):
		return fmt.Errorf("--%s can only be given on the command line", entry.Name)
	case flag == nil || flag.Changed:
		return nil
	}
	if _, repeatable := flag.Value.(pflag.SliceValue); !repeatable && len(entry.Values) > 1 {
		return errors.New(entry.Name + " takes one value, not a list")
	}
	for _, value := range entry.Values {
		if err := flag.Value.Set(value); err != nil {
			return fmt.Errorf("%s %.200q: %w", entry.Name, value, err)
		}
	}
	return nil
}

func (f *settingFlags) unknownKey(key string) error {
	meant := key
	if len(key) == 1 && f.flags.ShorthandLookup(key) != nil {
		meant = f.flags.ShorthandLookup(key).Name
	}
	return fmt.Errorf("unknown key %q%s", key, text.Suggestion(meant, append(flagNames(f.flags), "flows", "services")))
}
